"""TPC-H at scale 1: Tenon as a whole process, beside DataFusion on Parquet in a warm one.
The data and the query templates come from the tpchgen crate, and the right answers from DuckDB."""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import datafusion
import duckdb
import pyarrow.parquet

from engines import Rows, Tenon

BUCKETED = {"lineitem": "l_orderkey", "orders": "o_orderkey"}
HIVE_TYPES = {"int64": "BIGINT", "int32": "INT", "date32[day]": "DATE", "string": "STRING"}
# The specification's validation parameters, and its limits on rows.
PARAMETERS = [
    "90", "15|BRASS|EUROPE", "BUILDING|1995-03-15", "1993-07-01", "ASIA|1994-01-01",
    "1994-01-01|0.06|24", "FRANCE|GERMANY", "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", "green",
    "1993-10-01", "GERMANY|0.0001", "MAIL|SHIP|1994-01-01", "special|requests", "1995-09-01",
    "1996-01-01", "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9", "Brand#23|MED BOX", "300",
    "Brand#12|Brand#23|Brand#34|1|10|20", "forest|1994-01-01|CANADA", "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
]  # fmt: skip
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def templates() -> list[str]:
    subprocess.run(["cargo", "info", "-q", "tpchgen@4.0.0"], capture_output=True, check=True)
    cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    path = next(cargo.glob("registry/src/*/tpchgen-4.0.0/src/q_and_a/queries.rs"))
    return re.findall(r'pub const Q\d+: &str = r#"(.*?)"#', path.read_text(), re.DOTALL)


def query(number: int, template: str) -> str:
    values = PARAMETERS[number - 1].split("|")
    sql = re.sub(r":(\d+)", lambda found: values[int(found[1]) - 1], template.replace(":s", ""))
    view = r"\s*create view (.*?) as\s(.*?);(.*?);\s*drop view.*"
    sql = re.sub(view, r"with \1 as (\2) \3", sql, flags=re.DOTALL)
    sql = sql.replace("day (3)", "day").strip().removesuffix(";")
    return f"{sql} limit {LIMITS[number]}" if number in LIMITS else sql


def is_right(rows: Rows, wanted: Rows) -> bool:
    def same(found: object, right: object) -> bool:
        try:
            return math.isclose(float(str(found)), float(str(right)), abs_tol=1e-6)
        except ValueError:
            return found == str(right)

    cells = (zip(row, right, strict=True) for row, right in zip(rows, wanted, strict=True))
    return len(rows) == len(wanted) and all(same(*pair) for row in cells for pair in row)


def load(tenon: Tenon, file: Path) -> None:
    def hive_type(arrow: str) -> str:
        return HIVE_TYPES.get(arrow.removesuffix("_view"), arrow.replace("128", ""))

    schema, key = pyarrow.parquet.read_schema(file), BUCKETED.get(file.stem)
    columns = ", ".join(f"{field.name} {hive_type(str(field.type))}" for field in schema)
    layout = f"CLUSTERED BY ({key}) SORTED BY ({key}) INTO 8 BUCKETS" if key else ""
    tenon.query(
        f"DROP TABLE IF EXISTS {file.stem} PURGE; CREATE TABLE {file.stem} ({columns}) {layout};"
        f" LOAD DATA LOCAL INPATH '{file}' INTO TABLE {file.stem}"
    )


def seconds(run: Callable[[], object], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    once()
    return statistics.median(once() for _ in range(runs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path.home() / ".cache/tenon-tpch")
    options = parser.parse_args()
    source, tenon = options.dir / "source", Tenon(options.dir / "warehouse")
    if not source.exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", "-s", "1", "--output-dir", source], check=True)
    peer = datafusion.SessionContext()
    for file in source.glob("*.parquet"):
        load(tenon, file)
        peer.register_parquet(file.stem, str(file))
        duckdb.read_parquet(str(file)).create_view(file.stem)
    os.sync()

    def on_peer(sql: str) -> object:
        return peer.sql(sql).collect()

    totals, wrong = [0.0, 0.0], 0
    for number, template in enumerate(templates(), 1):
        sql = query(number, template)
        (options.dir / f"{number}.sql").write_text(sql)
        right = is_right(tenon.query(sql), duckdb.execute(sql).fetchall())
        own, other = (seconds(partial(run, sql), options.runs) for run in (tenon.query, on_peer))
        totals, wrong = [totals[0] + own, totals[1] + other], wrong + (not right)
        verdict = "" if right else "  WRONG ANSWER"
        print(
            f"Q{number:<2} tenon {own:.3f}  datafusion {other:.3f} => {other / own:.2f}x{verdict}"
        )
    print(f"all tenon {totals[0]:.3f}  datafusion {totals[1]:.3f} => {totals[1] / totals[0]:.2f}x")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
