"""Tables are filled from other libraries' data."""

import re
import sqlite3
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tenon

COLUMNS = {
    "k": pa.array([1, 2, 3], pa.int32()),
    "flag": pa.array([True, None, False]),
    "x": pa.array([1.5, None, -2.0]),
    "price": pa.array([Decimal("1.25"), None, Decimal("-0.01")], pa.decimal128(9, 2)),
    "s": pa.array(["a string too long to be inline", None, ""]),
    "b": pa.array([b"\0\xff", None, b""]),
    "day": pa.array([date(2024, 1, 31), None, date(1900, 1, 1)]),
    "moment": pa.array([datetime(2024, 1, 31, 1, 2, 3, 4), None, datetime(1969, 1, 1)]),
}
TABLE = pa.table(COLUMNS)
ROWS = [tuple(row.values()) for row in TABLE.to_pylist()]
SOURCES = {
    "table": lambda: TABLE,
    "batch": lambda: TABLE.to_batches()[0],
    "slices": lambda: TABLE.to_reader(max_chunksize=1),
    "polars": lambda: pl.DataFrame(TABLE),
    "lazy": lambda: pl.LazyFrame(TABLE),
    "pandas": TABLE.to_pandas,
    "duckdb": lambda: duckdb.connect().from_arrow(TABLE),
}
KEYS = pa.schema({"k": pa.int64()})


def rows(db, table="t"):
    return db.sql(f"SELECT * FROM {table} ORDER BY 1").fetchall()


def keys(batches):
    """A stream that makes each batch only when it is asked for."""
    return pa.RecordBatchReader.from_batches(KEYS, (pa.record_batch([k], KEYS) for k in batches))


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_every_type_survives(db, source):
    assert db.create_table("t", source(), clustered_by="k", buckets=2) == 3
    assert rows(db) == ROWS
    assert db.insert("t", source()) == 3
    assert rows(db) == [row for row in ROWS for _ in range(2)]
    db.insert("default.T", source(), overwrite=True)
    assert rows(db) == ROWS


def test_created_tables_join_by_merging(db):
    count = 200_000
    db.create_table("a", pl.DataFrame({"K": range(count, 0, -1)}), clustered_by="K", buckets=4)
    db.create_table("b", db.sql("SELECT k * 2 AS k FROM a"), clustered_by=["k"], buckets=2)
    db.sql("SET tenon.join.strategy=smb")
    joined = db.sql("SELECT count(*), sum(a.k) FROM a JOIN b ON a.k = b.k").fetchone()
    assert joined == (count // 2, sum(range(0, count + 1, 2)))


def test_columns_are_matched_by_name_and_converted(db):
    db.sql("CREATE TABLE t (k TINYINT, s VARCHAR(3), d DATE)")
    db.insert("t", pa.table({"D": ["2024-01-31"], "k": [1.0]}))
    for data, words in [
        ({"k": [1, 300]}, "column k: '300' is out of range"),
        ({"s": ["four"]}, "too long"),
        ({"s": [["a"]]}, "column s is VARCHAR(3), and cannot take a value of type ARRAY"),
        ({"dd": [1]}, "column dd does not exist; did you mean d?"),
        ({}, "no columns"),
    ]:
        with pytest.raises(tenon.InvalidError, match=re.escape(words)):
            db.insert("t", pa.table(data), overwrite=True)
    assert rows(db) == [(1, None, date(2024, 1, 31))]


def test_partitions(db):
    one, two = date(2024, 1, 1), date(2024, 1, 2)
    db.create_table("t", pa.table({"day": [one, two], "k": [1, 2]}), partitioned_by="day")
    db.insert("t", pa.table({"day": [two], "k": [3]}), overwrite=True)
    db.insert("t", pa.table({"k": [4]}), partition={"day": one})
    assert rows(db) == [(1, one), (3, two), (4, one)]
    db.insert("t", KEYS.empty_table(), partition={"day": one}, overwrite=True)
    assert rows(db) == [(3, two)]
    with pytest.raises(tenon.Error, match="no column day, by which default.t is partitioned"):
        db.insert("t", pa.table({"k": [5]}))


def test_a_pandas_index_is_written_if_it_has_a_name(db):
    frame = pd.DataFrame({"k": [1, 2, 3], "x": [0.5, float("nan"), 2.0]})
    db.create_table("filtered", frame.iloc[[2, 0, 1]])
    db.create_table("indexed", frame.set_index("k"))
    db.create_table("both", frame.set_index("k", drop=False))
    db.create_table("numbered", frame[["x"]].set_axis(pd.RangeIndex(1, 4, name="k")))
    for table in ["filtered", "indexed", "`both`", "numbered"]:
        assert rows(db, table) == [(1, 0.5), (2, None), (3, 2.0)]
    with pytest.raises(ValueError, match="k, already exists"):
        db.create_table("t", frame.set_axis(pd.Index([7, 8, 9], name="k")))
    with pytest.raises(tenon.InvalidError, match="column month holds periods"):
        db.create_table(
            "t", frame.set_axis(pd.period_range("2024-01", periods=3, freq="M", name="month"))
        )


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"s": pd.Categorical(["b", None, "a", "b"])}),
        pl.DataFrame({"s": ["b", None, "a", "b"]}, {"s": pl.Categorical}),
        pl.DataFrame({"s": ["b", None, "a", "b"]}, {"s": pl.Enum(["b", "a"])}),
    ],
)
def test_categories_are_stored_as_their_values(db, frame):
    db.create_table("t", frame)
    assert rows(db) == [(None,), ("a",), ("b",), ("b",)]


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_column_of_nulls_fills_any_type(db, frame):
    db.sql("CREATE TABLE t (k INT, d DATE)")
    db.insert("t", frame({"k": [1], "d": [None]}))
    assert rows(db) == [(1, None)]


def test_times_are_microseconds_in_utc(db):
    zoned = pd.to_datetime(["2024-07-01 02:00:00.000001"]).as_unit("ns").tz_localize("Europe/Oslo")
    db.create_table("t", pd.DataFrame({"at": zoned}))
    finer = pd.DataFrame({"at": zoned + pd.Timedelta(1)})
    with pytest.raises(tenon.InvalidError, match="column at: .* finer than"):
        db.insert("t", finer)
    db.sql("SET tenon.text.lenient=true")
    db.insert("t", finer)
    assert rows(db) == [(datetime(2024, 7, 1, 0, 0, 0, 1),)] * 2


@pytest.mark.parametrize(
    ("table", "data", "options", "words"),
    [
        ("t", {"k": [1], "tags": [["a"]]}, {}, "column tags is of type ARRAY"),
        ("t", {"k": [1], "who": [{"a": 1}]}, {}, "column who is of type Struct"),
        ("t", {"k": pa.array([2**63], pa.uint64())}, {}, "out of range for BIGINT"),
        ("t", {"k": [1], "K": [1]}, {}, "k is named twice"),
        ("t", {"a.b": [1]}, {}, "`a.b`: a column's name cannot hold"),
        ("../t", {"k": [1]}, {}, "cannot name a table"),
        ("t` (a INT) --", {"k": [1]}, {}, "cannot name a table"),
        ("t", {"k": [1]}, {"clustered_by": "k"}, "needs clustered_by, and buckets"),
        ("t", {"k": [1]}, {"clustered_by": "id", "buckets": 2}, "id"),
        ("t", {"k": [1]}, {"partitioned_by": "day"}, "column day does not exist"),
    ],
)
def test_a_refused_table_does_not_appear(db, table, data, options, words):
    with pytest.raises(tenon.InvalidError, match=re.escape(words)):
        db.create_table(table, pa.table(data), **options)
    assert db.sql("SHOW TABLES").fetchall() == []


def test_a_column_keeps_an_awkward_name(db):
    db.create_table("t", pa.table({"select": [1], "a `b`, ${c} ?": [2]}))
    assert db.sql("SELECT * FROM t").columns == ["select", "a `b`, ${c} ?"]


def test_a_stream_that_fails_writes_nothing(db):
    def batches():
        yield [2]
        raise OSError("the source broke")

    db.create_table("t", keys([[1]]), clustered_by="k", buckets=2)
    with pytest.raises(tenon.InvalidError, match="the source broke"):
        db.insert("t", keys(batches()), overwrite=True)
    assert rows(db) == [(1,)]


def test_a_stream_is_read_on_the_callers_thread(db):
    cursor = sqlite3.connect(":memory:").execute("VALUES (1), (2)")
    db.create_table("t", keys(map(list, cursor)), clustered_by="k", buckets=2)
    assert rows(db) == [(1,), (2,)]


def test_a_stream_cannot_use_the_connection_that_reads_it(db):
    with pytest.raises(tenon.InvalidError, match="open a second connection"):
        db.create_table("t", keys(list(db.sql("SELECT 1").fetchone()) for _ in range(1)))


def test_a_table_is_overwritten_from_itself(db):
    db.create_table("t", keys([[1], [2]]))
    db.insert("t", db.sql("SELECT k + 1 AS k FROM t"), overwrite=True)
    assert rows(db) == [(2,), (3,)]


def test_an_external_table_gets_files_that_others_read(db, tmp_path):
    folder = tmp_path / "files"
    db.sql("CREATE EXTERNAL TABLE t (k INT) STORED AS PARQUET LOCATION ?", [str(folder)])
    db.insert("t", keys([[1, 2]]))
    assert pl.read_parquet(folder / "0*").rows() == [(1,), (2,)]


LATIN = pa.array([b"ok", None, b"caf\xe9 on the corner"]).view(pa.string())
MISREAD = {
    "latin": (lambda: pa.table({"s": LATIN}), "column s has text that is not UTF-8"),
    "latin codes": (lambda: pa.table({"s": LATIN.dictionary_encode()}), "not UTF-8"),
    "objects": (lambda: pl.Series("o", [object()], pl.Object), "column o is of type Object"),
    "periods": (lambda: pd.Series([pd.Period("2024-01")], dtype="category"), "holds periods"),
    "another schema": (
        lambda: pa.RecordBatchReader.from_batches(KEYS, [pa.record_batch({"k": [1.0]})]),
        "k: double\nbut its reader declares\nk: int64",
    ),
}


@pytest.mark.parametrize(("source", "cause"), MISREAD.values(), ids=MISREAD)
def test_data_that_would_be_stored_wrongly_is_refused(db, source, cause):
    with pytest.raises(tenon.InvalidError, match=cause):
        db.create_table("t", source())
    assert db.sql("SHOW TABLES").fetchall() == []


def test_a_series_is_a_column(db):
    db.create_table("t", pl.Series("k", [1]))
    db.insert("t", pd.Series([2], name="k"))
    assert rows(db) == [(1,), (2,)]
    with pytest.raises(TypeError, match="ChunkedArray is no data frame"):
        db.insert("t", pa.chunked_array([[{"k": 3}, None]]))


def test_runs_and_wide_decimals_make_columns(db):
    runs = pa.RunEndEncodedArray.from_arrays([2], ["a"])
    wide = pa.array([Decimal("1.5"), None], pa.decimal256(9, 1))
    db.create_table("t", pa.table({"wide": wide, "s": runs}))
    assert rows(db) == [(None, "a"), (Decimal("1.5"), "a")]
