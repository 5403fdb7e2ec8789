"""Tables and jobs of many shapes, each sized by one number of rows."""

import re
from dataclasses import dataclass, field, replace

from engines import Table


@dataclass(frozen=True, kw_only=True)
class Generated(Table):
    select: str
    """Its rows, as a DuckDB select list over `range(rows) r(i)`."""
    share: float = 1.0
    """Its size, as a share of the benchmark's rows."""
    appends: int = 1


@dataclass(frozen=True)
class Job:
    name: str
    sql: str
    tables: list[str]
    kind: str = "query"
    """One of query, cold, print, insert, csv and compact."""
    spellings: dict[str, str] = field(default_factory=dict)
    """The SQL for engines that need their own."""


def _pair(name: str, keys: str, columns: str, key: str) -> list[Generated]:
    """Two tables whose keys, made from `j`, overlap by two thirds."""

    def side(suffix: str, number: str, buckets: int) -> Generated:
        select = f"{keys.format(j=number)}, (hash(i, 7) % 1000)::INT AS v"
        return Generated(f"{name}_{suffix}", f"{columns}, v INT", key, buckets, select=select)

    return [side("a", "i", 8), side("b", "(i + {rows} // 3)", 16)]


_FACT = (
    "(hash(i, 1) % ({rows} // 10))::INT * 3 AS k, (hash(i, 2) % 50000) / 100 AS amount,"
    " (20270101 + hash(i, 3) % 14)::VARCHAR AS day"
)
_FACT_COLUMNS = "k INT, amount DOUBLE"

TABLES = {
    table.name: table
    for table in [
        *_pair("wide", "(hash({j}) >> 1)::BIGINT AS k", "k BIGINT", "k"),
        *_pair("text", "'user-' || hex(hash({j}) >> 16) || '@example.org' AS k", "k STRING", "k"),
        *_pair(
            "pair",
            "({j} // 5 * 7)::BIGINT AS k, ({j} % 5)::INT AS line",
            "k BIGINT, line INT",
            "k, line",
        ),
        Generated(
            "wide_c",
            "k BIGINT, v INT",
            "k",
            8,
            select="(hash(i * 2) >> 1)::BIGINT AS k, i::INT AS v",
            share=0.5,
        ),
        Generated(
            "few",
            "k INT, v INT",
            "k",
            8,
            select="(i * 9973)::INT * 3 AS k, i::INT AS v",
            share=1e-5,
        ),
        Generated("fact", f"{_FACT_COLUMNS}, day STRING", "k", 8, select=_FACT),
        Generated("daily", _FACT_COLUMNS, "k", 8, select=_FACT, partitioned_by="day STRING"),
        Generated("appended", f"{_FACT_COLUMNS}, day STRING", "k", 8, select=_FACT, appends=30),
        Generated(
            "dim",
            "k INT, region STRING",
            "k",
            8,
            select="i::INT * 3 AS k, 'region ' || hash(i, 4) % 40 AS region",
            share=0.1,
        ),
    ]
}


def _wide_sums(sql: str) -> dict[str, str]:
    """Polars would add 32-bit integers in 32 bits."""
    return {"polars": re.sub(r"sum\((.*?)\)", r"sum(CAST(\1 AS BIGINT))", sql)}


def _join(name: str, tables: str, on: str = "a.k = b.k", kind: str = "JOIN") -> Job:
    source = f"{tables}_a a {kind} {tables}_b b ON {on}"
    sql = f"SELECT count(*) AS n, sum(a.v) AS x, sum(b.v) AS y FROM {source}"
    return Job(name, sql, [f"{tables}_a", f"{tables}_b"], spellings=_wide_sums(sql))


def _star(name: str, fact: str) -> Job:
    sql = (
        "SELECT d.region, count(*) AS n, sum(f.amount) AS total"
        f" FROM {fact} f JOIN dim d ON f.k = d.k GROUP BY d.region"
    )
    return Job(name, sql, [fact, "dim"])


_SAMPLED = "SELECT count(*) AS n, sum(amount) AS total FROM fact"
_THREE_WAY = (
    "SELECT count(*) AS n, sum(a.v + b.v + c.v % 7) AS x"
    " FROM wide_a a JOIN wide_b b ON a.k = b.k JOIN wide_c c ON a.k = c.k"
)

JOBS = [
    _join("64-bit keys", "wide"),
    _join("string keys", "text"),
    _join("composite keys", "pair", "a.k = b.k AND a.line = b.line"),
    _join("full outer", "wide", kind="FULL JOIN"),
    Job("three-way", _THREE_WAY, ["wide_a", "wide_b", "wide_c"], spellings=_wide_sums(_THREE_WAY)),
    _star("14 partitions", "daily"),
    _star("30 appends", "appended"),
    Job(
        "small against large",
        "SELECT count(*) AS n, sum(f.amount) AS total FROM fact f JOIN few s ON f.k = s.k",
        ["fact", "few"],
    ),
    Job("point lookup", "SELECT amount, day FROM fact WHERE k = 3003", ["fact"]),
    Job("range lookup", f"{_SAMPLED} WHERE k BETWEEN 3000 AND 6000", ["fact"]),
    Job(
        "bucket sample",
        f"{_SAMPLED} WHERE k % 8 = 2",
        ["fact"],
        spellings={"tenon": f"{_SAMPLED} TABLESAMPLE (BUCKET 3 OUT OF 8)"},
    ),
    replace(_join("cold join", "wide"), kind="cold"),
    Job("print", "SELECT k, amount, day FROM fact LIMIT 10000000", ["fact"], "print"),
    Job(
        "insert a join",
        "SELECT a.k AS k, a.v + b.v AS v FROM wide_a a JOIN wide_b b ON a.k = b.k",
        ["wide_a", "wide_b"],
        "insert",
    ),
    Job("load CSV", "", ["fact"], "csv"),
    Job("compact", "", ["appended"], "compact"),
]
