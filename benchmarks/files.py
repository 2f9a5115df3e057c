"""Times the simulator and the readers, in CPU seconds on one core.

    python benchmarks/files.py --rows 3000040     # a simulated CSV file, written and read back
    python benchmarks/files.py FILE...            # your own files

A comma-separated file is also read by Arrow alone, which neither counts lines nor checks quotes.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from carwash.reading import read_chunks
from carwash.simulation import simulate
from carwash.writing import write_table


def report(step: str, rows: int, started: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{step}: {rows:,} rows in {time.process_time() - started:.1f} s; peak memory so far {peak:.0f} MB")


def time_reading(path: Path) -> None:
    started, rows, width = time.process_time(), 0, 0
    for chunk in read_chunks(path):
        rows, width = rows + len(chunk.lines), len(chunk.header)
    report(f"read {path.name} ({path.stat().st_size / 1e6:,.0f} MB)", rows, started)
    if path.suffix != ".csv":
        return
    names = [str(position) for position in range(width)]
    started = time.process_time()
    try:
        batches = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, skip_rows=1),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        report("Arrow alone", sum(map(len, batches)), started)
    except pa.ArrowInvalid:
        print("Arrow alone cannot read it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rows", type=int, default=600_008)
    arguments = parser.parse_args()
    for path in arguments.files:
        time_reading(path)
    if not arguments.files:
        with tempfile.TemporaryDirectory() as folder:
            path, started = Path(folder, "simulated.csv"), time.process_time()
            report("simulate and write", write_table(simulate(arguments.rows), path), started)
            time_reading(path)


if __name__ == "__main__":
    main()
