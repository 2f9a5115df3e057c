from datetime import datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carwash.db import bulk, files
from carwash.db.connection import Database

TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
TYPES = {"t": bulk.TEXT, "f": pa.float64(), "i": pa.int32(), "n": pa.int64(), "b": pa.bool_(), "d": bulk.MOMENT}
ROWS = st.fixed_dictionaries(
    {
        "t": st.none() | TEXTS,
        "f": st.none() | st.floats(allow_nan=False),
        "i": st.none() | st.integers(-(2**31), 2**31 - 1),
        "n": st.none() | st.integers(-(2**63), 2**63 - 1),
        "b": st.none() | st.booleans(),
        "d": st.none() | st.datetimes(),
    }
)


@pytest.fixture(scope="module")
def connection(cluster, tmp_path_factory):
    with Database(cluster.url, tmp_path_factory.mktemp("home")).begin("bulk") as connection:
        connection.exec_driver_sql("CREATE TABLE x (t text, f float8, i int, n bigint, b bool, d timestamp, l text[])")
        yield connection


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(ROWS, st.lists(TEXTS, max_size=3)), max_size=6))
def test_postgres_and_arrow_agree_on_every_value(connection, examples):
    connection.exec_driver_sql("DELETE FROM x")
    rows = [row | {"l": names} for row, names in examples]
    table = pa.Table.from_pylist(rows[:1] + rows, pa.schema(TYPES | {"l": pa.list_(pa.string())}))
    bulk.write(connection, "x", table.slice(len(rows[:1])))
    assert [dict(row) for row in connection.exec_driver_sql("SELECT * FROM x").mappings()] == rows
    assert bulk.read(connection, "SELECT t, f, i, n, b, d FROM x", TYPES).to_pylist() == [row for row, _ in examples]


def test_a_query_takes_parameters(connection):
    found = bulk.read(
        connection,
        "SELECT %(a)s::text, %(b)s",
        {"a": bulk.TEXT, "b": bulk.MOMENT},
        {"a": "'; --", "b": datetime(1967, 5, 1)},
    )
    assert found.to_pylist() == [{"a": "'; --", "b": datetime(1967, 5, 1)}]


def test_raw_cells_come_back_as_written_and_in_the_order_asked(connection):
    cells = [pa.array(["02116", 'a "b"\n{c},\\']), pa.array(["", "NULL"])]
    files.write_raw(connection, files.encode_raw(1, [2, 5], cells))
    assert [column.to_pylist() for column in files.read_rows(connection, [1, 1], [5, 2], 2)] == [
        ['a "b"\n{c},\\', "02116"],
        ["NULL", ""],
    ]
