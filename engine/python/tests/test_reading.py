"""Other libraries read results."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tenon

ROWS = 30_000
EXPECTED = [(k, None if k % 7 == 0 else f"a string of some length {k}") for k in range(ROWS)]
QUERY = f"""
    SELECT value AS k, if(value % 7 = 0, NULL, concat('a string of some length ', value)) AS s
    FROM range(0, {ROWS}) ORDER BY k"""
FAILING = "SELECT arrow_cast(value, 'Int16') FROM range(0, 100000)"


def of_arrow(table):
    return list(zip(*table.to_pydict().values(), strict=True))


def of_pandas(frame):
    return of_arrow(pa.Table.from_pandas(frame))


def through_duckdb(result):
    return duckdb.connect().sql("SELECT * FROM result ORDER BY 1").fetchall()


READERS = {
    "fetchall": lambda result: result.fetchall(),
    "iteration": list,
    "pyarrow": lambda result: of_arrow(pa.table(result)),
    "polars": lambda result: pl.DataFrame(result).rows(),
    "pandas": lambda result: of_pandas(pd.DataFrame.from_arrow(result)),
    "duckdb": through_duckdb,
    "to_arrow": lambda result: of_arrow(result.to_arrow()),
    "to_polars": lambda result: result.to_polars().rows(),
    "to_pandas": lambda result: of_pandas(result.to_pandas()),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@each_reader
def test_rows_are_read_once(db, read):
    result = db.sql(QUERY)
    assert read(result) == EXPECTED
    with pytest.raises(Exception, match="has been read"):
        read(result)


@each_reader
def test_no_rows(db, read):
    assert read(db.sql(f"{QUERY} LIMIT 0")) == []


@each_reader
def test_a_late_error_reaches_the_reader(db, read):
    with pytest.raises(Exception, match="to type SMALLINT"):
        read(db.sql(FAILING))


def test_a_failed_result_keeps_failing(db):
    result = db.sql(FAILING)
    for read in [result.to_arrow, result.fetchall, result.fetchall]:
        with pytest.raises(tenon.InvalidError, match="to type SMALLINT"):
            read()


def test_half_a_result_never_passes_for_the_whole(db):
    result = db.sql(QUERY)
    first, second = [pa.RecordBatchReader.from_stream(result) for _ in range(2)]
    first.read_next_batch()
    with pytest.raises(pa.ArrowInvalid, match="has been read"):
        second.read_all()
    with pytest.raises(tenon.InvalidError, match="has been read"):
        result.fetchall()


def test_strings_are_views_unless_a_reader_lacks_them(db, warehouse):
    db.sql("CREATE TABLE t AS SELECT 'a,b' AS s, X'00' AS b")
    query = "SELECT s, b, array(s) AS parts FROM t"
    assert pa.table(db.sql(query)).schema.types[:2] == [pa.string_view(), pa.binary_view()]
    plain = pa.table(tenon.connect(warehouse, string_views=False).sql(query))
    assert plain.schema.types == [pa.string(), pa.binary(), pa.list_(pa.string())]
    assert of_arrow(plain) == [("a,b", b"\0", ["a,b"])]


def test_a_requested_schema_is_honoured(db):
    schema = pa.schema({"k": pa.int32(), "s": pa.large_string()})
    table = pa.RecordBatchReader.from_stream(db.sql(QUERY), schema).read_all()
    assert (table.schema, of_arrow(table)) == (schema, EXPECTED)
    with pytest.raises(tenon.InvalidError, match="the result's columns: k, s"):
        pa.RecordBatchReader.from_stream(db.sql(QUERY), pa.schema(reversed(list(schema))))


def test_pandas_keeps_large_integers_beside_nulls(db):
    frame = db.sql("SELECT ? AS k UNION ALL SELECT NULL ORDER BY k", [2**62 + 1]).to_pandas()
    assert frame["k"][0] is pd.NA and frame["k"][1] == 2**62 + 1


def test_a_result_sees_its_table_as_it_was(db):
    db.sql(f"CREATE TABLE t AS {QUERY}")
    result = db.sql("SELECT * FROM t")
    db.sql("INSERT OVERWRITE TABLE t VALUES (1, 'new'); DROP TABLE t")
    assert sorted(result) == EXPECTED
