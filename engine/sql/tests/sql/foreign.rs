//! The same rows, as pyarrow, DuckDB and Spark wrote them. `../foreign/make.py` makes the files.

use crate::fixture::{fresh, output};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/foreign");

const COLUMNS: &str = "id BIGINT, name STRING, paid BOOLEAN, price DECIMAL(9,2), \
                       total DECIMAL(38,10), ratio DOUBLE, born DATE, seen TIMESTAMP";

const ROWS: &str = "\
1|Åsa|true|19.99|1234567890123456789012345678.0123456789|0.1|2024-02-29|2024-07-01 12:30:45.123456|a/b
2|李|false|-0.05|-1.0000000000|-2.5|0001-01-01|0001-01-01 00:00:00|a/b
3|a\"b|true|100.00|0.0000000000|1.0E100|1500-03-01|1965-01-02 03:04:05.678|west
4|Bo|false|0.00|0.5000000000|0.0|9999-12-31|9999-12-31 23:59:59.999999|west
9007199254740993|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL";

const SOURCES: [&str; 14] = [
    "by_pyarrow/int96.parquet",
    "by_pyarrow/parts",
    "by_pyarrow/uncompressed.orc",
    "by_pyarrow/zlib.orc",
    "by_pyarrow/snappy.orc",
    "by_pyarrow/lz4.orc",
    "by_pyarrow/zstd.orc",
    "by_duckdb/rows.parquet",
    "by_duckdb/rows.csv",
    "by_duckdb/rows.jsonl",
    "by_spark/parquet",
    "by_spark/julian",
    "by_spark/orc",
    "by_spark/json",
];

/// Checks that a table has the rows once a script has run.
async fn check(script: &str, table: &str) {
    let (_folder, mut session) = fresh(Default::default());
    let rows = output(&mut session, &format!("{script}; SELECT * FROM {table} ORDER BY id")).await;
    assert_eq!(rows.replace('\t', "|"), ROWS, "{script}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_writers_files_load_and_are_queried_by_path() {
    let create = format!("CREATE TABLE t ({COLUMNS}) PARTITIONED BY (region STRING)");
    for source in SOURCES {
        let path = format!("'{FOLDER}/{source}'");
        check(&format!("{create}; LOAD DATA LOCAL INPATH {path} INTO TABLE t"), "t").await;
        // Text has no types of its own, so the table's are needed to print it alike.
        match ["csv", "json", "jsonl"].iter().any(|text| source.ends_with(text)) {
            true => check(&format!("{create}; INSERT INTO t SELECT * FROM {path}"), "t").await,
            false => check("", &path).await,
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sparks_folders_are_external_tables_that_one_statement_converts() {
    for (format, folder) in [("PARQUET", "parquet"), ("ORC", "orc"), ("JSONFILE", "json")] {
        let script = format!(
            "CREATE EXTERNAL TABLE e ({COLUMNS}) PARTITIONED BY (region STRING)
             STORED AS {format} LOCATION '{FOLDER}/by_spark/{folder}'
             TBLPROPERTIES ('discover.partitions' = 'false');
             MSCK REPAIR TABLE e;
             CREATE TABLE t PARTITIONED BY (region) CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS
             AS SELECT * FROM e;
             SET tenon.join.strategy = smb"
        );
        check(&script, "(SELECT a.* FROM t a JOIN t b ON a.id = b.id) joined").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn exported_parquet_has_the_buckets_that_spark_gives_a_hive_table() {
    let (folder, mut session) = fresh(Default::default());
    let (ours, theirs) = (folder.path().join("out"), format!("{FOLDER}/by_spark/buckets"));
    let ours = ours.to_str().unwrap();
    let export = format!(
        "CREATE TABLE t CLUSTERED BY (id, name) INTO 3 BUCKETS STORED AS PARQUET
         LOCATION '{ours}' AS SELECT * FROM '{theirs}'"
    );
    output(&mut session, &export).await;
    for bucket in 0..3 {
        let query = |folder| format!("SELECT * FROM '{folder}/00000{bucket}_0' ORDER BY id");
        let expected = output(&mut session, &query(&*theirs)).await;
        assert!(!expected.is_empty());
        assert_eq!(output(&mut session, &query(ours)).await, expected);
    }
}
