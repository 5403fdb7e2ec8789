"""Files that other libraries write are queried by their path."""

import random
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

import tenon


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def rows(db, path):
    return db.sql("SELECT * FROM ?", [path]).fetchall()


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_orc_times_on_both_sides_of_1970(db, folder, zone):
    draw = random.Random(7).randrange
    nanos = [None, -1, -999, -(10**9), -(10**9) - 1, 2**61 - 1]
    nanos += [draw(-(2**62), 2**62) // 10 ** (n % 10) * 10 ** (n % 10) for n in range(20_000)]
    nanos += range(-(10**9) - 600, -(10**9) + 600)
    times = pa.array(nanos, pa.timestamp("ns", zone))
    late = pa.array([10**18] * len(nanos), times.type)
    orc.write_table(pa.table({"late": late, "t": times}), folder / "a.orc")
    db.sql("SET tenon.text.lenient = true")
    cut = [n and datetime(1970, 1, 1) + timedelta(microseconds=n // 1000) for n in nanos]
    assert rows(db, folder) == [(datetime(2001, 9, 9, 1, 46, 40), time) for time in cut]


def test_orc_nanoseconds_before_1970_are_not_cut_silently(db, folder):
    orc.write_table(pa.table({"t": pa.array([-952], pa.timestamp("ns"))}), folder / "a.orc")
    with pytest.raises(tenon.InvalidError, match="column t has times finer"):
        rows(db, folder)


def test_rare_parquet_types_keep_their_values(db, folder):
    wide = pa.array([Decimal("1.5")], pa.decimal256(20, 2))
    coded = pa.array([2**64 - 1], pa.uint64()).dictionary_encode()
    parquet.write_table(pa.table({"wide": wide, "coded": coded, "": [7]}), folder / "a")
    assert rows(db, folder / "a") == [(Decimal("1.5"), 2**64 - 1, 7)]
    pl.DataFrame({"k": [1], "huge": pl.Series([2], dtype=pl.Int128)}).write_parquet(folder / "b")
    assert rows(db, folder / "b") == [(1, (2).to_bytes(16, "little"))]


def test_a_changed_byte_fails_a_parquet_page_that_has_a_checksum(db, folder):
    path, table = folder / "a.parquet", pa.table({"s": ["one value"]})
    parquet.write_table(table, path, compression="none", write_page_checksum=True)
    assert rows(db, path) == [("one value",)]
    path.write_bytes(path.read_bytes().replace(b"one value", b"one valve", 1))
    with pytest.raises(tenon.Error, match="(?s)a.parquet.*checksum"):
        rows(db, path)


WRITERS = {
    "x is an INTERVAL": lambda path: duckdb.sql("SELECT INTERVAL 1 MONTH AS x").to_parquet(path),
    "x is a pandas period": pd.DataFrame({"x": [pd.Period("2024-01")]}).to_parquet,
    "two columns are named a_b": pl.DataFrame({"a.b": [1], "a_b": [2]}).write_parquet,
    "reading Avro": lambda path: Path(path).write_bytes(b"Obj\1\4\x14avro.codec"),
    "reading an Arrow or Feather file": pl.DataFrame({"x": [1]}).write_ipc,
}


@pytest.mark.parametrize("cause", WRITERS)
def test_what_would_be_misread_is_refused(db, folder, cause):
    WRITERS[cause](str(folder / "000000_0"))
    with pytest.raises(tenon.Error, match=cause):
        rows(db, folder)


def test_files_that_disagree_lose_no_digits(db, folder):
    parquet.write_table(pa.table({"k": [2**60]}), folder / "a")
    parquet.write_table(pa.table({"k": [1.5]}), folder / "b")
    assert rows(db, folder) == [(2**60,), (1.5,)]
    parquet.write_table(pa.table({"k": [2**60 + 1]}), folder / "c")
    with pytest.raises(tenon.InvalidError, match=f"cannot hold {2**60 + 1}"):
        rows(db, folder)


def test_folders_of_fractions_stay_apart(db, folder):
    parquet.write_to_dataset(pa.table({"k": [1, 2], "v": ["1.1", "1.10"]}), folder, ["v"])
    assert sorted(rows(db, folder)) == [(1, "1.1"), (2, "1.10")]


def test_first_rows_that_differ_are_no_headers(db, folder):
    (folder / "a.csv").write_text("name,city\nBo,Oslo\n")
    (folder / "b.csv").write_text("name,city,land\nAl,Rome,IT\n")
    assert rows(db, folder) == [("Bo", "Oslo", None), ("Al", "Rome", "IT")]
    (folder / "c.csv").write_text("Cy,Bern\nDi,Graz\n")
    with pytest.raises(tenon.InvalidError, match="c.csv do not start with the same header"):
        rows(db, folder)
