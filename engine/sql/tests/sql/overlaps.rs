//! Statements of two sessions that overlap, on tables of every format.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::TryStreamExt;
use tempfile::TempDir;
use tenon_hiveql::split;
use tenon_sql::{Outcome, Printer, Session};
use tenon_storage::Options;

use crate::fixture::{fresh, open, output, run};

const STORAGES: [&str; 3] = ["", "LOCATION '{dir}/t'", "STORED AS PARQUET LOCATION '{dir}/t'"];

/// A table `t` with the rows 1 and 2 in partitions of their own, and two sessions.
async fn table(storage: &str) -> (TempDir, Session, Session) {
    let (folder, mut session) = fresh(Options::default());
    let storage = storage.replace("{dir}", folder.path().to_str().unwrap());
    let script = format!(
        "CREATE TABLE t (k BIGINT) PARTITIONED BY (p INT) {storage};
         INSERT INTO t VALUES (1, 1), (2, 2)"
    );
    output(&mut session, &script).await;
    let other = open(folder.path(), Options::default());
    (folder, session, other)
}

/// The rows of a query that is planned before a script runs, and read after it.
async fn read_across(
    reader: &mut Session,
    other: &mut Session,
    script: &str,
) -> Result<String, String> {
    let query = split("SELECT sum(k) FROM t");
    let Ok(Outcome::Rows(rows)) = reader.run(query[0]).await else { panic!() };
    output(other, script).await;
    let batches: Vec<_> = rows.try_collect().await.map_err(|error| error.to_string())?;
    Ok(Printer::plain(batches[0].column(0)).unwrap().text(0))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_keeps_its_rows_whatever_is_done_to_its_table() {
    let overwrite = "INSERT OVERWRITE TABLE t SELECT k * 100, p FROM t";
    let purging = format!("ALTER TABLE t SET TBLPROPERTIES ('auto.purge'='true'); {overwrite}");
    let twice = format!("{overwrite}; {overwrite}; PURGE TRASH");
    let replace = "DROP TABLE t PURGE; CREATE TABLE t AS SELECT 7 AS k";
    for storage in STORAGES {
        for script in [&purging, &twice, replace, "ALTER TABLE t RENAME TO u"] {
            let (_folder, mut reader, mut other) = table(storage).await;
            let rows = read_across(&mut reader, &mut other, script).await;
            assert_eq!(rows.as_deref(), Ok("3"), "{storage}: {script}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_replaced_behind_a_tables_back_is_never_read_as_the_old_one() {
    let (folder, mut reader, mut other) = table(STORAGES[1]).await;
    let script = format!("INSERT OVERWRITE DIRECTORY '{}/t/p=2' SELECT 9", folder.path().display());
    match read_across(&mut reader, &mut other, &script).await {
        Ok(sum) => assert_eq!(sum, "3"),
        Err(error) => assert!(error.contains("p=2/000000_0 was replaced"), "{error}"),
    }
}

/// Whether someone is waiting for this file's lock.
fn is_awaited(file: &std::fs::File) -> bool {
    let inode = format!(":{} ", file.metadata().unwrap().ino());
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    locks.lines().any(|lock| lock.contains("->") && lock.contains(&inode))
}

/// Runs a script while an overwrite of partition 1 from itself has read its rows and not committed.
async fn overwrite_across(storage: &str, script: &str) -> (Result<(), String>, String) {
    let (folder, mut slow, mut other) = table(storage).await;
    // The overwrite's commit waits for the lock of the table that its statement writes first.
    output(&mut slow, "CREATE TABLE gate (k BIGINT)").await;
    let gate = std::fs::File::open(folder.path().join("warehouse/gate")).unwrap();
    gate.lock_shared().unwrap();
    let statement = "FROM (SELECT k FROM t WHERE p = 1) source INSERT INTO gate SELECT k
                     INSERT OVERWRITE TABLE t PARTITION (p = 1) SELECT k * 10";
    let overwrite = tokio::spawn(async move { run(&mut slow, statement).await });
    while !is_awaited(&gate) && !overwrite.is_finished() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    output(&mut other, script).await;
    gate.unlock().unwrap();
    let outcome = overwrite.await.unwrap().map(drop).map_err(|error| error.to_string());
    (outcome, output(&mut other, "SELECT k FROM t ORDER BY k").await.replace('\n', " "))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_overwrite_conflicts_with_changes_to_its_partition_and_no_others() {
    let cases = [
        ("INSERT INTO t VALUES (3, 1)", false, "1 2 3"),
        ("INSERT OVERWRITE TABLE t VALUES (3, 1)", false, "2 3"),
        ("ALTER TABLE t DROP PARTITION (p = 1)", false, "2"),
        ("DROP TABLE t; CREATE TABLE t AS SELECT 7 AS k", false, "7"),
        ("INSERT INTO t VALUES (3, 2), (4, 4)", true, "2 3 4 10"),
        ("INSERT OVERWRITE TABLE t VALUES (3, 2)", true, "3 10"),
        ("ALTER TABLE t DROP PARTITION (p = 2)", true, "10"),
        ("ALTER TABLE t ADD COLUMNS (s STRING)", true, "2 10"),
    ];
    for storage in STORAGES {
        for (script, lands, expected) in cases {
            let (outcome, rows) = overwrite_across(storage, script).await;
            assert_eq!(
                (outcome.is_ok(), &*rows),
                (lands, expected),
                "{storage}: {script}: {outcome:?}"
            );
            if let Err(error) = outcome {
                assert!(error.contains("default.gate got the new rows"), "{error}");
                assert!(error.contains("run it again"), "{error}");
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_sees_whole_overwrites() {
    for storage in STORAGES {
        let (_folder, mut reader, mut writer) = table(storage).await;
        let is_done = Arc::new(AtomicBool::new(false));
        let seen = is_done.clone();
        let reading = tokio::spawn(async move {
            while !seen.load(Ordering::Relaxed) {
                let query = "SELECT count(*), max(k) - min(k) FROM t";
                assert_eq!(output(&mut reader, query).await, "2\t1");
            }
        });
        for _ in 0..15 {
            output(&mut writer, "INSERT OVERWRITE TABLE t SELECT k + 5, p FROM t").await;
        }
        is_done.store(true, Ordering::Relaxed);
        reading.await.unwrap();
    }
}
