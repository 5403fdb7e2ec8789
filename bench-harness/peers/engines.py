"""Each engine stores the tables sorted, in its own format. Peers run in a warm process, and
Tenon as a whole process each time."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Rows = list[tuple[object, ...]]


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    """As HiveQL declares them."""
    key: str
    """The columns that it is sorted on, if any."""
    buckets: int = 1
    partitioned_by: str = ""
    nullable: Sequence[str] = ()
    """The columns that hold NULLs."""
    repetitive: Sequence[str] = ()
    """The string columns that have few values."""

    @property
    def key_columns(self) -> list[str]:
        return self.key.split(", ") if self.key else []

    @property
    def order_by(self) -> str:
        return f"ORDER BY {self.key}" if self.key else ""


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Engine(ABC):
    def __init__(
        self,
        home: Path,
        tables: Sequence[Table] = (),
        settings: dict[str, str] | None = None,
        threads: int | None = None,
    ) -> None:
        """Gets ready to query `tables`. Only peers take `settings` and `threads`."""
        self.home, self.tables, self.settings = home, tables, settings or {}
        self.threads = threads or len(os.sched_getaffinity(0))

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
            f"DROP TABLE IF EXISTS {table.name} PURGE; CREATE TABLE {table.name} ({table.columns})"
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


class Peer(Engine):
    package: str
    """What pip installs it as."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.connect()

    @abstractmethod
    def connect(self) -> None:
        """Imports the package, which only this peer needs, and applies the settings."""

    @abstractmethod
    def stored_bytes(self, table: Table) -> int: ...


class DuckDb(Peer):
    package = "duckdb"

    def connect(self) -> None:
        import duckdb

        config: dict[str, Any] = {"threads": self.threads, **self.settings}
        self.db = duckdb.connect(self.home / "tables.db", config=config)
        self.db.execute("SET enable_progress_bar = false")

    def load(self, table: Table, files: list[Path]) -> None:
        reader = "read_csv" if files[0].suffix == ".csv" else "read_parquet"
        self.insert(table, f"FROM {reader}([{', '.join(map(literal, files))}])")

    def query(self, sql: str) -> Rows:
        return self.db.execute(sql).fetchall()

    def print(self, sql: str) -> None:
        self.db.execute(f"COPY ({sql}) TO '/dev/null' (FORMAT csv, SEP '\t', USE_TMP_FILE false)")

    def insert(self, table: Table, sql: str) -> None:
        self.db.execute(f"CREATE OR REPLACE TABLE {table.name} AS FROM ({sql}) {table.order_by}")
        self.db.execute("CHECKPOINT")

    def stored_bytes(self, table: Table) -> int:
        """One file holds every table, and free blocks besides."""
        blocks = (
            "SELECT unnest(list_append(additional_block_ids, block_id)) AS block"
            f" FROM pragma_storage_info('{table.name}')"
        )
        [(size,)] = self.query(
            "SELECT count(DISTINCT block) * (SELECT max(block_size) FROM pragma_database_size())"
            f" FROM ({blocks}) WHERE block >= 0"
        )
        return int(str(size))


class OnParquet(Peer):
    """A peer whose own format is Parquet."""

    def file(self, table: Table) -> Path:
        return self.home / f"{table.name}.parquet"

    def stored_bytes(self, table: Table) -> int:
        return self.file(table).stat().st_size


class Polars(OnParquet):
    """Its one setting is `engine`: streaming or in-memory."""

    package = "polars"

    def connect(self) -> None:
        os.environ["POLARS_MAX_THREADS"] = str(self.threads)
        import polars

        self.polars = polars

    def plan(self, sql: str) -> Any:
        def scan(table: Table) -> Any:
            rows = self.polars.scan_parquet(self.file(table))
            return rows.set_sorted(table.key_columns[0]) if table.key else rows

        frames = {table.name: scan(table) for table in self.tables}
        return self.polars.SQLContext(frames).execute(sql)

    def store(self, table: Table, rows: Any) -> None:
        (rows.sort(table.key_columns) if table.key else rows).sink_parquet(self.file(table))

    def load(self, table: Table, files: list[Path]) -> None:
        scan = self.polars.scan_csv if files[0].suffix == ".csv" else self.polars.scan_parquet
        self.store(table, scan(files))

    def query(self, sql: str) -> Rows:
        engine: Any = self.settings.get("engine", "streaming")
        return list(self.plan(sql).collect(engine=engine).rows())

    def print(self, sql: str) -> None:
        with open(os.devnull, "wb") as nowhere:
            self.plan(sql).sink_csv(nowhere, separator="\t")

    def insert(self, table: Table, sql: str) -> None:
        self.store(table, self.plan(sql))


class DataFusion(OnParquet):
    package = "datafusion"

    def connect(self) -> None:
        import datafusion

        config = datafusion.SessionConfig(self.settings).with_target_partitions(self.threads)
        self.context = datafusion.SessionContext(config)
        for table in self.tables:
            if self.file(table).exists():
                self.declare(table)

    def declare(self, table: Table) -> None:
        order = f"WITH ORDER ({table.key})" if table.key else ""
        self.context.sql(
            f"CREATE OR REPLACE EXTERNAL TABLE {table.name} STORED AS PARQUET {order}"
            f" LOCATION {literal(self.file(table))}"
        )

    def load(self, table: Table, files: list[Path]) -> None:
        source = literal(files[0] if len(files) == 1 else f"{files[0].parent}/")
        kind = "CSV" if files[0].suffix == ".csv" else "PARQUET"
        self.context.sql(
            f"CREATE OR REPLACE EXTERNAL TABLE source STORED AS {kind} LOCATION {source}"
        )
        self.insert(table, "SELECT * FROM source")

    def query(self, sql: str) -> Rows:
        return list(zip(*self.context.sql(sql).to_pydict().values(), strict=True))

    def print(self, sql: str) -> None:
        """It writes text only to files of its own making."""
        target = literal(self.home / "printed.csv")
        self.context.sql(f"COPY ({sql}) TO {target} OPTIONS ('format.delimiter' '\t')").collect()

    def insert(self, table: Table, sql: str) -> None:
        rows = f"SELECT * FROM ({sql}) {table.order_by}"
        self.context.sql(f"COPY ({rows}) TO {literal(self.file(table))}").collect()
        self.declare(table)


class ClickHouse(Peer):
    package = "chdb"

    def connect(self) -> None:
        from chdb import session

        self.session = session.Session(str(self.home))
        usual = {"max_threads": self.threads, "schema_inference_make_columns_nullable": 0}
        for name, value in {**usual, **self.settings}.items():
            self.session.query(f"SET {name} = {literal(value)}")

    def load(self, table: Table, files: list[Path]) -> None:
        source = [literal(files[0] if len(files) == 1 else files[0].parent / "*.parquet")]
        if table.nullable or table.repetitive:
            columns = (self.column(table, *column.split()) for column in table.columns.split(", "))
            source += ["Parquet", literal(", ".join(columns))]
        self.insert(table, f"SELECT * FROM file({', '.join(source)})")
        self.session.query(f"OPTIMIZE TABLE {table.name} FINAL")

    @staticmethod
    def column(table: Table, name: str, hive_type: str) -> str:
        """It is fastest if it is Nullable only where it must be, and has dictionaries that pay."""
        kind = hive_type.replace("STRING", "String")
        kind = f"Nullable({kind})" if name in table.nullable else kind
        return f"{name} LowCardinality({kind})" if name in table.repetitive else f"{name} {kind}"

    def query(self, sql: str) -> Rows:
        text = self.session.query(sql, "TSV").bytes().decode()
        return [tuple(line.split("\t")) for line in text.splitlines()]

    def print(self, sql: str) -> None:
        self.session.query(sql, "TSV")

    def insert(self, table: Table, sql: str) -> None:
        self.session.query(
            f"CREATE OR REPLACE TABLE {table.name} ENGINE MergeTree ORDER BY ({table.key})"
            f" SETTINGS allow_nullable_key = 1, old_parts_lifetime = 0 AS {sql}"
        )

    def stored_bytes(self, table: Table) -> int:
        """Its folder also holds the parts that were merged away, until it gets round to them."""
        parts = f"system.parts WHERE active AND table = '{table.name}'"
        [(size,)] = self.query(f"SELECT sum(bytes_on_disk) FROM {parts}")
        return int(str(size))


PEERS: dict[str, type[Peer]] = {
    "duckdb": DuckDb,
    "polars": Polars,
    "datafusion": DataFusion,
    "clickhouse": ClickHouse,
}
ENGINES: dict[str, type[Engine]] = {"tenon": Tenon, **PEERS}
