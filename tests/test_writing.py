import gzip
import json
import zipfile
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from carwash import writing
from carwash.errors import UsageError
from carwash.writing import check_output, write_table

TYPED = pa.table(
    [
        [5000.0, None],
        [1.5, float("nan")],
        [12345678901234567, 7],
        ["02116", 'a "b", c'],
        [True, None],
        [datetime(2024, 4, 3, 8, 30), None],
        [date(2024, 4, 3), None],
        [["make", "year"], []],
    ],
    names=["price", "price", "id", "zip", "new", "seen", "listed", "imputed"],
)
FORMULAS = ['=HYPERLINK("http://example.com")', "@SUM(A1)", "+A1", "-2+3", " =1+1", "\t=1", "-cmd|x!A0"]
HARMLESS = ["-", "--", "-5", "-73.95", "-1,250.50", "-1e-7", "+49 170 123", "-12 km", "-€500", "a=b", "<script>"]


def sheet_rows(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_csv(tmp_path):
    assert write_table([TYPED[:1], TYPED[:0], TYPED[1:]], tmp_path / "a.CSV.gz") == 2
    assert gzip.decompress((tmp_path / "a.CSV.gz").read_bytes()).decode().splitlines() == [
        "price,price,id,zip,new,seen,listed,imputed",
        '5000,1.5,12345678901234567,02116,true,2024-04-03 08:30:00,2024-04-03,"make, year"',
        ',,7,"a ""b"", c",,,,',
    ]


def test_an_empty_cell_of_a_single_column_is_still_a_row(tmp_path):
    write_table([pa.table({"a": [None, "x"]})], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == 'a\n""\nx\n'


def test_json(tmp_path):
    write_table([TYPED], tmp_path / "a.json")
    write_table([TYPED], tmp_path / "a.jsonl")
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert lines[0] == (
        '{"price": 5000, "price_2": 1.5, "id": 12345678901234567, "zip": "02116", "new": true, '
        '"seen": "2024-04-03T08:30:00", "listed": "2024-04-03", "imputed": ["make", "year"]}'
    )
    assert json.loads(lines[1])["price_2"] is None
    assert json.loads((tmp_path / "a.json").read_text()) == list(map(json.loads, lines))


def test_parquet_keeps_types(tmp_path):
    write_table([TYPED], tmp_path / "a.parquet")
    table = pq.read_table(tmp_path / "a.parquet")
    assert (table.column_names[:2], table.schema.types) == (["price", "price_2"], TYPED.schema.types)


def test_xlsx_keeps_types_and_long_ids(tmp_path):
    write_table([TYPED], tmp_path / "a.xlsx")
    seen, listed = datetime(2024, 4, 3, 8, 30), date(2024, 4, 3)
    assert sheet_rows(tmp_path / "a.xlsx")[1] == [
        5000,
        1.5,
        "12345678901234567",
        "02116",
        True,
        seen,
        listed,
        "make, year",
    ]


def test_no_text_becomes_a_formula_in_csv(tmp_path):
    write_table([pa.table({"=name": FORMULAS[1:] + HARMLESS, "n": [-1.5] * 17})], tmp_path / "a.csv")
    defused = ["'" + cell for cell in FORMULAS[1:]] + [f'"{cell}"' if "," in cell else cell for cell in HARMLESS]
    assert (tmp_path / "a.csv").read_text().splitlines() == ["'=name,n"] + [cell + ",-1.5" for cell in defused]
    write_table([pa.table({"a": FORMULAS[:1]})], tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == 'a\n"\'=HYPERLINK(""http://example.com"")"\n'


def test_no_text_becomes_a_formula_in_xlsx(tmp_path):
    cells = [*FORMULAS, *HARMLESS, "{=A1}", "<r>&</r>"]
    write_table([pa.table({"a": cells})], tmp_path / "a.xlsx")
    assert sheet_rows(tmp_path / "a.xlsx")[1:] == [[cell] for cell in cells]
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        assert b"</f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_what_xlsx_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="at most 1,048,575 rows"):
        check_output(tmp_path / "a.xlsx", rows=1_048_576)
    with pytest.raises(UsageError, match="Row 1 has a cell longer"):
        write_table([pa.table({"a": ["x" * 40_000]})], tmp_path / "a.xlsx")
    monkeypatch.setattr(writing, "XLSX_MAX_ROWS", 3)
    with pytest.raises(UsageError, match="at most 3 rows"):
        write_table([TYPED, TYPED], tmp_path / "a.xlsx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.doc", "end it in"),
        ("a", "end it in"),
        ("a.xlsx.gz", "end it in"),
        ("no/a.csv", "not exist"),
        ("d.csv", "a folder"),
    ],
)
def test_bad_paths_are_refused_before_any_work(tmp_path, name, cause):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(UsageError, match=cause):
        write_table(map(pytest.fail, ["the tables were read"]), tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "json.gz", "parquet", "xlsx"])
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def tables():
        yield TYPED
        raise ConnectionError

    path = tmp_path / f"a.{suffix}"
    assert write_table([], path) == 0
    before = path.read_bytes()
    with pytest.raises(ConnectionError):
        write_table(tables(), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
