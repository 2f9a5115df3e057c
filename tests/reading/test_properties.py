"""Blocks are made tiny here, so that their edges fall inside cells, quotes, line ends and characters."""

import csv
import io
from contextlib import contextmanager
from unittest.mock import patch

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from carwash.reading import decoding, delimited
from carwash.writing import write_table

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)
NAMES = ["id", "make", "modèle", "price, net", "note"]

cell = st.text("ab 7,;\t|\"'\\\n\réł€😀", max_size=8)
block_sizes = st.sampled_from([64, 100, 4096])


@st.composite
def tables(draw):
    width = draw(st.integers(2, len(NAMES)))
    rows = draw(st.lists(st.lists(cell, min_size=width - 1, max_size=width - 1), min_size=1, max_size=12))
    return NAMES[:width], [[str(100 + number), *row] for number, row in enumerate(rows)]


@contextmanager
def blocks_of(size, head):
    with patch.object(decoding, "BLOCK_BYTES", size), patch.object(delimited, "HEAD_BYTES", head):
        yield


@SEEDED
@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block_sizes,
)
def test_a_table_survives_any_csv_dialect(read, table, separator, quoting, line_end, encoding, block):
    header, rows = table
    text, lines = "", []
    for row in [header, *rows]:
        lines.append(1 + len(text.encode().splitlines()))
        line = io.StringIO(newline="")
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + line_end
    with blocks_of(block, head=150):
        found = read(text.encode(encoding), rows=5)
    assert (list(found.header), found.rows, found.lines, found.rejects) == (header, rows, lines[1:], [])


@SEEDED
@given(tables(), st.sampled_from(["csv", "tsv", "csv.gz", "json", "jsonl", "jsonl.gz", "parquet", "xlsx"]), block_sizes)
def test_a_table_survives_being_written_and_read(read, tmp_path_factory, table, suffix, block):
    header, rows = table
    path = tmp_path_factory.getbasetemp() / f"written.{suffix}"
    written = pa.table(list(map(list, zip(*rows, strict=True))), names=header)
    assert write_table([written[:1], written[1:]], path) == len(rows)
    with blocks_of(block, head=150):
        found = read(path.read_bytes(), path.name, rows=5)
    assert (list(found.header), found.rows, found.rejects) == (header, rows, [])


@settings(SEEDED, max_examples=400)
@given(st.lists(st.text('ab7 ,,""\\', max_size=9), max_size=15), st.sampled_from(["\n", "\r\n", "\r"]), block_sizes)
def test_every_line_of_any_text_is_in_one_row_or_reject(read, junk, line_end, block):
    good = [f"{number},Ford,5000" for number in range(20)]
    marked = [f"<{number}>{line}" for number, line in enumerate(junk, len(good) + 2)]
    with blocks_of(block, head=150):
        found = read(line_end.join(["id,make,price", *good, *marked]), rows=7)
    texts = dict(zip(found.lines, map("".join, found.rows), strict=True))
    texts |= {reject.line: reject.text for reject in found.rejects}
    assert len(texts) == len(found.rows) + len(found.rejects)
    for line in range(len(good) + 2, len(good) + 2 + len(junk)):
        assert [start for start, text in texts.items() if f"<{line}>" in text] == [max(n for n in texts if n <= line)]


@SEEDED
@given(
    st.lists(st.sampled_from(["Golf", '"Golf', 'Golf"', '"', '"Go,lf"', '""', '17" x', "320"]), max_size=12),
    block_sizes,
)
def test_stray_quotes_never_merge_rows(read, models, block):
    rows = [f"{number},Volkswagen,{model},5000" for number, model in enumerate(["Polo", *models])]
    with blocks_of(block, head=40):
        found = read("\n".join(["id,make,model,price", *rows]))
    assert sorted(found.lines + found.rejected_lines) == list(range(2, len(rows) + 2))
    assert [row[0] for row in found.rows] == [str(line - 2) for line in found.lines]
