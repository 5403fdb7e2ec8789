"""Statements, parameters, tuples and errors."""

import pickle
import re
import struct
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tenon

AWKWARD = [
    "",
    "it's",
    '"; DROP TABLE t; --',
    "' OR 1=1 --",
    "back\\slash\\",
    "\\u0041 \\n \\% \\101",
    "${x} ${env:PATH}",
    "? :name /* `",
    "line\nbreak\r\0nul\t7",
    "’é漢😀",
]


def value(db, query, *parameters):
    [(only,)] = db.sql(query, parameters).fetchall()
    return only


def test_a_change_is_made_at_once(db, warehouse):
    db.sql("CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (2)")
    written = db.sql("INSERT OVERWRITE TABLE t VALUES (3)")
    assert (written.rows_added, written.rows_removed) == (1, 2)
    assert repr(written) == "default.t: 1 row added, 2 removed"
    assert (written.columns, written.fetchall()) == ([], [])
    assert value(tenon.connect(warehouse), "SELECT k FROM t") == 3


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text(db, text):
    db.sql("SET hivevar:x=1; CREATE TABLE t (s STRING) PARTITIONED BY (p STRING)")
    db.sql("INSERT INTO t PARTITION (p = ?) VALUES (?), ('other')", [f"p{text}", text])
    db.sql("CREATE VIEW v AS SELECT * FROM t WHERE s = :s", {"s": text})
    assert db.sql("SELECT * FROM v").fetchall() == [(text, f"p{text}")]
    assert value(db, "SELECT ?", text) == text


@pytest.mark.parametrize(
    "given",
    [
        None,
        True,
        -(2**63),
        2**63 - 1,
        0.1,
        1.0,
        5e-324,
        -1.7976931348623157e308,
        float("-inf"),
        Decimal("-12345678901234567890.123456789012345678"),
        Decimal("1E-9"),
        b"",
        b"\x00\xff'",
        date(1, 1, 1),
        date(9999, 12, 31),
        datetime(1, 1, 1),
        datetime(1969, 12, 31, 23, 59, 59, 999_999),
        datetime(9999, 12, 31, 23, 59, 59, 999_999),
    ],
)
def test_a_parameter_comes_back_as_it_went(db, given):
    back = value(db, "SELECT ?", given)
    assert (back, type(back)) == (given, type(given))


def test_a_double_keeps_its_bits(db):
    doubles = [-0.0, float("nan"), 0.1 + 0.2]
    back = db.sql("SELECT ?, ?, ?", doubles).fetchone()
    assert struct.pack("3d", *back) == struct.pack("3d", *doubles)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (2**64, Decimal(2**64)),
        (np.int32(7), 7),
        (np.bool_(True), True),
        (pd.NA, None),
        (pd.NaT, None),
        (np.datetime64("2024-01-31T01:02:03", "ns"), datetime(2024, 1, 31, 1, 2, 3)),
        (pd.Timestamp("2024-01-31 01:00+01:00"), datetime(2024, 1, 31)),
        (datetime(2024, 1, 31, 1, tzinfo=timezone(timedelta(hours=1))), datetime(2024, 1, 31)),
    ],
)
def test_other_values_are_converted(db, given, expected):
    assert value(db, "SELECT ?", given) == expected


def test_parameters_stand_where_literals_do(db):
    db.sql("CREATE TABLE t (k INT, d DECIMAL(5, 2))")
    db.sql("INSERT INTO t VALUES ?, ?, ?", [(1, 0.1), (2, Decimal("-1.25")), (3, None)])
    query = "SELECT k-:n, d FROM t WHERE k IN :keys ORDER BY k LIMIT :most"
    rows = db.sql(query, {"n": -1, "keys": {1, 2, 3}, "most": 2}).fetchall()
    assert rows == [(2, Decimal("0.10")), (3, Decimal("-1.25"))]


@pytest.mark.parametrize(
    ("text", "parameters", "error", "words"),
    [
        ("SELECT ?, ?", [1], tenon.InvalidError, "statement: 2; parameters given: 1"),
        ("SELECT '?'", [1], tenon.InvalidError, "no quotes around"),
        ("SELECT :a", {"b": 1}, tenon.InvalidError, "no parameter is named a"),
        ("SELECT ?; SELECT 1", [1], tenon.InvalidError, "exactly one statement"),
        ("SELECT 1 IN ?", [[]], tenon.InvalidError, "empty list"),
        ("SELECT ?", [10**38], tenon.InvalidError, "at most 38 digits"),
        ("SELECT ?", [pd.Timestamp(1)], tenon.InvalidError, "finer than"),
        ("SELECT ?", "a", TypeError, "put a single value in a list"),
        ("SELECT ?", [object()], TypeError, "type object"),
        ("SELECT * FROM missing", [], tenon.InvalidError, "line 1, column 15: table"),
        ("SOURCE a.sql", [], tenon.UnsupportedError, "pass the file's text"),
    ],
)
def test_mistakes_are_named(db, text, parameters, error, words):
    with pytest.raises(error, match=re.escape(words)) as caught:
        db.sql(text, parameters)
    assert type(pickle.loads(pickle.dumps(caught.value))) is error
    assert value(db, "SELECT 1") == 1


def test_nested_values_become_lists_and_dicts(db):
    query = "SELECT split('a,b', ','), named_struct('x', 1, 'y', array(2, NULL)), map('k', 1.5)"
    assert db.sql(query).fetchall() == [(["a", "b"], {"x": 1, "y": [2, None]}, {"k": 1.5})]


def test_columns_have_distinct_names(db):
    db.sql("CREATE TABLE a (k INT, x INT); CREATE TABLE b (k INT, y INT)")
    assert db.sql("SELECT * FROM a").columns == ["k", "x"]
    assert db.sql("SELECT * FROM a JOIN b ON a.k = b.k").columns == ["a.k", "x", "b.k", "y"]
    assert db.sql("SELECT k, k, x AS k_1, 1 FROM a").columns == ["k", "k_2", "k_1", "_c3"]


def test_showing_a_result_uses_up_no_rows(db):
    result = db.sql("SELECT value AS n FROM range(0, 20000) ORDER BY n")
    assert repr(result).splitlines()[:4] == ["n", "--", "0", "1"]
    assert repr(result).endswith("19\n(the first 20 rows)")
    assert result.fetchone() == (0,)
    assert list(result) == [(n,) for n in range(1, 20000)]
    assert repr(result) == "<tenon.Result with columns ['n'], read or closed>"


def test_shown_text_is_harmless(db):
    result = db.sql("SELECT ? AS `<i>`", ["<script>\x1b"])
    assert "<th>&lt;i&gt;</th>" in result._repr_html_()
    assert "<td>&lt;script&gt;\\x1b</td>" in result._repr_html_()
    assert repr(result) == "<i>\n------------\n<script>\\x1b\n(1 row)"


def test_a_connection_keeps_its_folder_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tenon.connect("w", settings={"hivevar:n": 6, "tenon.text.lenient": True}) as db:
        monkeypatch.chdir(tmp_path.parent)
        db.sql("CREATE TABLE t (k INT); INSERT INTO t VALUES (${n}), ('x')")
        result = db.sql("SELECT k FROM t ORDER BY k")
    assert (tmp_path / "w" / "t").is_dir()
    assert result.fetchall() == [(None,), (6,)]
    with pytest.raises(tenon.InvalidError, match="closed"):
        db.sql("SELECT 1")


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["totals"].rows() == [("Ada", 29.5)]


def test_a_warehouse_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tenon.connect("~/tables").sql("CREATE TABLE t (k INT)")
    assert (tmp_path / "tables" / "t").is_dir()
    with pytest.raises(tenon.InvalidError, match="is a URL"):
        tenon.connect("s3://bucket/tables")
