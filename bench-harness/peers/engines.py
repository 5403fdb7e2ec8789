"""Each engine stores the tables sorted, in its own format. Peers run in a warm process, and
Tenon as a whole process each time."""

import os
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from jobs import Table

Rows = list[tuple[object, ...]]


class Engine(ABC):
    def __init__(self, home: Path) -> None:
        self.home = home

    @abstractmethod
    def load(self, table: Table, files: list[Path]) -> None:
        """Stores Parquet or CSV files. Tenon appends each; a peer sorts them all at once."""

    @abstractmethod
    def query(self, sql: str) -> Rows: ...

    @abstractmethod
    def print(self, sql: str) -> None:
        """Writes a query's rows as tab-separated text, to nowhere."""

    @abstractmethod
    def insert(self, table: Table, sql: str) -> None:
        """Stores a query's rows, sorted."""

    def compact(self, table: Table, files: list[Path]) -> None:
        """A peer gets one sorted copy by sorting the rows again."""
        self.load(table, files)


class Tenon(Engine):
    def command(self, sql: str) -> list[str]:
        program = os.environ.get("TENON", "target/release/tenon")
        return [program, "-S", "--warehouse", str(self.home), "-e", sql]

    def query(self, sql: str) -> Rows:
        done = subprocess.run(self.command(sql), stdout=subprocess.PIPE, text=True, check=True)
        return [tuple(line.split("\t")) for line in done.stdout.splitlines()]

    def create(self, table: Table) -> str:
        partitions = f"PARTITIONED BY ({table.partitioned_by})" if table.partitioned_by else ""
        return (
            f"DROP TABLE IF EXISTS {table.name}; CREATE TABLE {table.name} ({table.columns})"
            f" {partitions} CLUSTERED BY (k) SORTED BY ({table.key}) INTO {table.buckets} BUCKETS;"
        )

    def load(self, table: Table, files: list[Path]) -> None:
        loads = (f"LOAD DATA LOCAL INPATH '{file}' INTO TABLE {table.name};" for file in files)
        self.query(self.create(table) + "".join(loads))

    def print(self, sql: str) -> None:
        subprocess.run(self.command(sql), stdout=subprocess.DEVNULL, check=True)

    def insert(self, table: Table, sql: str) -> None:
        self.query(f"{self.create(table)} INSERT INTO {table.name} {sql}")

    def compact(self, table: Table, files: list[Path]) -> None:
        self.query(f"ALTER TABLE {table.name} COMPACT")


class DuckDb(Engine):
    def __init__(self, home: Path) -> None:
        import duckdb

        super().__init__(home)
        self.db = duckdb.connect(home / "tables.db")
        self.db.execute("SET enable_progress_bar = false")

    def load(self, table: Table, files: list[Path]) -> None:
        reader = "read_csv" if files[0].suffix == ".csv" else "read_parquet"
        self.insert(table, f"FROM {reader}({[str(file) for file in files]})")

    def query(self, sql: str) -> Rows:
        return self.db.execute(sql).fetchall()

    def print(self, sql: str) -> None:
        self.db.execute(f"COPY ({sql}) TO '/dev/null' (FORMAT csv, SEP '\t', USE_TMP_FILE false)")

    def insert(self, table: Table, sql: str) -> None:
        self.db.execute(
            f"CREATE OR REPLACE TABLE {table.name} AS FROM ({sql}) ORDER BY {table.key}"
        )
        self.db.execute("CHECKPOINT")


class Polars(Engine):
    def __init__(self, home: Path) -> None:
        import polars

        super().__init__(home)
        self.polars = polars

    def plan(self, sql: str) -> Any:
        stored = (file for file in self.home.glob("*.parquet") if file.stem in sql)
        frames = {file.stem: self.polars.scan_parquet(file).set_sorted("k") for file in stored}
        return self.polars.SQLContext(frames).execute(sql)

    def load(self, table: Table, files: list[Path]) -> None:
        scan = self.polars.scan_csv if files[0].suffix == ".csv" else self.polars.scan_parquet
        scan(files).sort(table.key.split(", ")).sink_parquet(self.home / f"{table.name}.parquet")

    def query(self, sql: str) -> Rows:
        return list(self.plan(sql).collect(engine="streaming").rows())

    def print(self, sql: str) -> None:
        with open(os.devnull, "wb") as nowhere:
            self.plan(sql).sink_csv(nowhere, separator="\t")

    def insert(self, table: Table, sql: str) -> None:
        rows = self.plan(sql).sort(table.key.split(", "))
        rows.sink_parquet(self.home / f"{table.name}.parquet")


class ClickHouse(Engine):
    SETTINGS = "SETTINGS query_plan_join_shard_by_pk_ranges = 1"

    def __init__(self, home: Path) -> None:
        from chdb import session

        super().__init__(home)
        self.session = session.Session(str(home))
        self.session.query("SET schema_inference_make_columns_nullable = 0")

    def load(self, table: Table, files: list[Path]) -> None:
        pattern = files[0] if len(files) == 1 else files[0].parent / "*.parquet"
        self.insert(table, f"SELECT * FROM file('{pattern}')")
        self.session.query(f"OPTIMIZE TABLE {table.name} FINAL")

    def query(self, sql: str) -> Rows:
        text = self.session.query(f"{sql} {self.SETTINGS}", "TSV").bytes().decode()
        return [tuple(line.split("\t")) for line in text.splitlines()]

    def print(self, sql: str) -> None:
        self.session.query(sql, "TSV")

    def insert(self, table: Table, sql: str) -> None:
        self.session.query(
            f"CREATE OR REPLACE TABLE {table.name} ENGINE MergeTree ORDER BY ({table.key})"
            f" SETTINGS old_parts_lifetime = 0 AS {sql} {self.SETTINGS}"
        )


ENGINES: dict[str, type[Engine]] = {
    "tenon": Tenon,
    "duckdb": DuckDb,
    "polars": Polars,
    "clickhouse": ClickHouse,
}
