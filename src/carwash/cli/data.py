"""`carwash export`, `carwash sql` and `carwash simulate`."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from carwash import progress
from carwash.cli.console import Market, Output, progress_bar, say, stored
from carwash.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa


def counted(tables: Iterable["pa.Table"], activity: str, total: int | None = None) -> Iterator["pa.Table"]:
    done = 0
    for table in tables:
        progress.report(activity, done := done + table.num_rows, total)
        yield table


def export(
    table: Annotated[
        str, typer.Argument(help="clean, valuations, repairs, price_history, rejects, raw, batches, drift or models.")
    ],
    output: Output,
    market: Market = None,
) -> None:
    """Write a table as CSV, Parquet or xlsx."""
    from carwash.db.exporting import ORDERS, read_table
    from carwash.settings import load_settings
    from carwash.writing import check_output, write_table

    if table.lower() not in ORDERS:
        raise UsageError(f"There is no table `{table}`. Choose one of: {', '.join(ORDERS)}.")
    check_output(output)
    with stored(load_settings(market=market)) as connection, progress_bar():
        total, pages = read_table(connection, table.lower())
        check_output(output, total)
        rows = write_table(counted(pages, f"Writing {output.name}", total), output)
    say(f"Wrote {rows:,} rows to {output}.")


def sql(
    query: Annotated[str | None, typer.Argument(help="Without one, an interactive session.")] = None,
    market: Market = None,
) -> None:
    """Query the tables with psql."""
    from carwash.db.connection import database, schema_of
    from carwash.db.programs import find_programs
    from carwash.settings import load_settings

    settings = load_settings(market=market)
    with stored(settings):
        server = database(settings)
    psql = (
        shutil.which("psql", path=server.cluster.programs if server.cluster else None) or find_programs(None) / "psql"
    )
    variables = {"PGOPTIONS": f"-c search_path={schema_of(settings.market)}", "PGTZ": "UTC"}
    variables |= {"PGPASSWORD": server.password} if server.password else {}
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's to handle
    command = [str(psql), server.address, *(["--command", query] if query else [])]
    raise typer.Exit(subprocess.run(command, env=os.environ | variables).returncode)


def simulate(
    output: Output,
    rows: Annotated[int, typer.Option(min=1, help="How many listings.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the market.")] = 0,
    night: Annotated[int, typer.Option(min=0, help="Each night has its own listings from that market.")] = 0,
    shift: Annotated[bool, typer.Option("--shift", help="Move the market: other cars, higher prices.")] = False,
) -> None:
    """Write a simulated, dirty feed in the 66-column CarGurus shape."""
    from carwash import simulation
    from carwash.writing import check_output, write_table

    check_output(output, rows)
    with progress_bar():
        written = write_table(counted(simulation.simulate(rows, seed, night, shift), "Simulating", rows), output)
    say(f"Wrote {written:,} simulated rows to {output}.")
