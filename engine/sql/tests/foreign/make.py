"""Writes the files beside this script with pyarrow, DuckDB and Spark.

Needs Java 17 and `pip install duckdb pyarrow pyspark`. Every writer gets the rows of `ROWS`, which
`../sql/foreign.rs` expects back.
"""

import os
import shutil
import tempfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import orc, parquet
from pyspark.sql import SparkSession

HERE = Path(__file__).resolve().parent
ZONE = "America/Los_Angeles"

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "name": pa.string(),
        "paid": pa.bool_(),
        "price": pa.decimal128(9, 2),
        "total": pa.decimal128(38, 10),
        "ratio": pa.float64(),
        "born": pa.date32(),
        "seen": pa.timestamp("us"),
        "region": pa.string(),
    }
)
HUGE = "1234567890123456789012345678.0123456789"
ROWS = [
    ("1", "Åsa", "true", "19.99", HUGE, "0.1", "2024-02-29", "2024-07-01 12:30:45.123456", "a/b"),
    ("2", "李", "false", "-0.05", "-1", "-2.5", "0001-01-01", "0001-01-01 00:00:00", "a/b"),
    ("3", 'a"b', "true", "100", "0", "1e100", "1500-03-01", "1965-01-02 03:04:05.678", "west"),
    ("4", "Bo", "false", "0", "0.5", "0", "9999-12-31", "9999-12-31 23:59:59.999999", "west"),
    ("9007199254740993", None, None, None, None, None, None, None, None),
]


def with_pyarrow(folder: Path) -> pa.Table:
    columns = [pa.array(row[at] for row in ROWS).cast(of) for at, of in enumerate(SCHEMA.types)]
    rows = pa.table(columns, schema=SCHEMA)
    parquet.write_table(rows, folder / "int96.parquet", use_deprecated_int96_timestamps=True)
    parquet.write_to_dataset(rows, folder / "parts", ["region"], basename_template="{i}.parquet")
    for codec in ["uncompressed", "zlib", "snappy", "lz4", "zstd"]:
        orc.write_table(rows, folder / f"{codec}.orc", compression=codec)

    noon = datetime.fromisoformat("2024-07-01 12:00:00+09:00")
    odd = pa.table(
        {
            "ID": pa.array([1], pa.int8()),
            "tags": [["x", "y"]],
            "zoned": pa.array([noon], pa.timestamp("ms", "Asia/Tokyo")),
            "fine": pa.array([1_000_000_001], pa.timestamp("ns")),
            "place": [{"born": date(2000, 1, 1), "price": Decimal("1.5")}],
        }
    )
    parquet.write_table(odd, folder / "odd.parquet")
    orc.write_table(odd, folder / "odd.orc")

    # The names that Hive 1 gives to any table's columns, and those of a transactional table.
    orc.write_table(pa.table({"_col0": [7], "_col1": ["seven"]}), folder / "unnamed.orc")
    events = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction"]
    acid = pa.table({name: [0] for name in events}).append_column("row", [[{"id": 1}]])
    orc.write_table(acid, folder / "acid.orc")

    numbers = range(3000)
    many = pa.table({"n": numbers, "word": [f"w{n % 3}" for n in numbers]})
    orc.write_table(
        many,
        folder / "stripes.orc",
        stripe_size=1,
        batch_size=1000,
        compression="zlib",
        dictionary_key_size_threshold=1.0,
    )
    return rows


def with_duckdb(folder: Path, rows: pa.Table) -> None:
    connection = duckdb.connect()
    connection.register("given", rows)
    for name in ["rows.parquet", "rows.csv", "rows.jsonl"]:
        connection.execute("COPY given TO ?", [str(folder / name)])
    odd = """SELECT TIMESTAMPTZ '2024-07-01 12:00:00+09' AS zoned, TIME '01:02:03' AS clock,
        18446744073709551615::UBIGINT AS big"""
    connection.execute(f"COPY ({odd}) TO ?", [str(folder / "odd.parquet")])


def with_spark(folder: Path, scratch: Path) -> None:
    os.environ.update(TZ=ZONE, SPARK_LOCAL_IP="127.0.0.1")
    os.chdir(scratch)
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .enableHiveSupport()
        .getOrCreate()
    )
    types = "long string boolean decimal(9,2) decimal(38,10) double date timestamp string".split()
    texts = spark.createDataFrame(ROWS, SCHEMA.names).coalesce(1)
    casts = [
        f"CAST({name} AS {of}) AS {name}" for name, of in zip(SCHEMA.names, types, strict=True)
    ]

    # ORC holds the time on the writer's clock, and Parquet an instant.
    texts.selectExpr(*casts).write.partitionBy("region").orc(str(folder / "orc"))
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    rows = texts.selectExpr(*casts)
    rows.write.partitionBy("region").parquet(str(folder / "parquet"))
    rows.write.partitionBy("region").json(
        str(folder / "json"), timestampFormat="yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"
    )
    for kind in ["datetime", "int96"]:
        spark.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "LEGACY")
    rows.write.parquet(str(folder / "julian"))

    spark.sql(f"""CREATE TABLE buckets (id BIGINT, name STRING) CLUSTERED BY (id, name)
        INTO 3 BUCKETS STORED AS PARQUET LOCATION '{folder / "buckets"}'""")
    spark.conf.set("spark.sql.parquet.compression.codec", "zstd")
    spark.sql("""INSERT INTO buckets SELECT (id - 10) * 1000000007, concat('é', id)
        FROM range(0, 20, 1, 1)""")
    spark.stop()

    for path in sorted(folder.rglob("*")):
        if path.suffix == ".crc":
            path.unlink()
        elif path.parent.name == "buckets" and path.name != "_SUCCESS":
            path.rename(path.with_name(f"{int(path.name.split('_')[0]):06}_0"))
        elif path.name.startswith("part-"):
            path.rename(path.with_name("part-00000" + "".join(path.suffixes)))


def emptied(name: str) -> Path:
    shutil.rmtree(HERE / name, ignore_errors=True)
    (HERE / name).mkdir()
    return HERE / name


def main() -> None:
    with_duckdb(emptied("by_duckdb"), with_pyarrow(emptied("by_pyarrow")))
    with tempfile.TemporaryDirectory() as scratch:
        with_spark(emptied("by_spark"), Path(scratch))


if __name__ == "__main__":
    main()
