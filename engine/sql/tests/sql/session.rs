//! What a script cannot show: cancelling, progress, memory, and the files left on disk.

use std::time::Duration;

use futures::TryStreamExt;
use tenon_hiveql::split;
use tenon_sql::{Error, Outcome, Session};
use tenon_storage::Options;

use crate::fixture::{fresh, open, output, run};

const ENDLESS: &str = "FROM range(0, 9000000000000000000)";

fn files(folder: &tempfile::TempDir, pattern: &str) -> usize {
    glob::glob(&format!("{}/{pattern}", folder.path().display())).unwrap().count()
}

async fn error(session: &mut Session, script: &str) -> String {
    run(session, script).await.unwrap_err().to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn reading_creates_no_warehouse() {
    let (folder, mut session) = fresh(Options::default());
    let script = "SHOW TABLES; SHOW DATABASES; SET a=1; DROP TABLE IF EXISTS t; EXPLAIN SELECT 1;
                  EXPLAIN CREATE TABLE t AS SELECT 1 AS k; SELECT value FROM range(0, 9) ORDER BY 1";
    output(&mut session, script).await;
    assert!(session.names().contains(&"concat_ws".into()));
    assert_eq!(files(&folder, "*"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_show_their_place_and_the_likely_fix() {
    let (_folder, mut session) = fresh(Options::default());
    output(&mut session, "CREATE TABLE users (id INT, name STRING); SET hivevar:c=id").await;
    assert_eq!(
        error(&mut session, "SELECT 1;\nSELECT ${c}, nmae FROM users").await,
        "line 2, column 14: column nmae does not exist\n  SELECT ${c}, nmae FROM users\n\
         \x20              ^^^^\nhint: did you mean users.name?"
    );
    assert_eq!(
        error(&mut session, "SELECT * FROM usres").await,
        "line 1, column 15: table default.usres does not exist\n  SELECT * FROM usres\n\
         \x20               ^^^^^\nhint: did you mean users?"
    );
    assert_eq!(
        error(&mut session, "SELECT lenght(name) FROM users").await,
        "line 1, column 8: function lenght does not exist\n  SELECT lenght(name) FROM users\n\
         \x20        ^^^^^^\nhint: did you mean length?"
    );
    assert!(error(&mut session, "DESC Usres").await.starts_with("line 1, column 6: table"));
    let late = error(&mut session, "SELECT 1;\n\nINSERT INTO users VALUES (1)").await;
    assert!(late.ends_with("in the statement on line 3: INSERT INTO users VALUES (1)"), "{late}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_query_ends_and_the_session_goes_on() {
    let (_folder, mut session) = fresh(Options::default());
    let script = format!("SELECT max(value % 7) {ENDLESS}");
    let Ok(Outcome::Rows(mut rows)) = session.run(split(&script)[0]).await else { panic!() };
    let control = session.control();
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(20)).await;
        control.cancel();
    });
    assert!(matches!(rows.try_next().await, Err(Error::Cancelled)));
    assert_eq!(output(&mut session, "SELECT 1").await, "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_write_changes_nothing() {
    let (folder, mut session) = fresh(Options::default());
    let setup = "CREATE TABLE t (k BIGINT); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1)";
    output(&mut session, setup).await;
    for script in [
        format!("INSERT OVERWRITE TABLE t SELECT value {ENDLESS}"),
        format!("{ENDLESS} INSERT INTO u SELECT value LIMIT 1 INSERT INTO t SELECT value"),
        format!("CREATE TABLE v AS SELECT value {ENDLESS}"),
    ] {
        let control = session.control();
        tokio::spawn(async move {
            while control.progress().rows < 2 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            control.cancel();
        });
        let outcome = tokio::time::timeout(Duration::from_secs(30), run(&mut session, &script));
        assert!(matches!(outcome.await, Ok(Err(Error::Cancelled))));
        assert_eq!(output(&mut session, "SELECT k FROM t UNION ALL SELECT k FROM u").await, "1");
        assert_eq!(output(&mut session, "SHOW TABLES").await, "t\nu");
        assert_eq!(files(&folder, "warehouse/**/*.tenon"), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn replaced_and_temporary_files_are_deleted() {
    let (folder, mut session) = fresh(Options::default());
    let script = "CREATE TABLE t TBLPROPERTIES ('auto.purge'='true') AS SELECT 1 AS k;
                  INSERT OVERWRITE TABLE t SELECT k + 1 FROM t;
                  CREATE TEMPORARY TABLE scratch AS SELECT * FROM t";
    output(&mut session, script).await;
    assert_eq!(files(&folder, "warehouse/t/*.tenon"), 1);
    drop(session);
    assert_eq!(files(&folder, "warehouse/*"), 1);
    let mut session = open(folder.path(), Options::default());
    output(&mut session, "TRUNCATE TABLE t").await;
    assert_eq!(files(&folder, "warehouse/t/*.tenon"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_exceeds_memory_spills() {
    let (folder, mut session) =
        fresh(Options { memory_limit: Some(4 << 20), ..Options::default() });
    let script = format!(
        "CREATE TABLE sorted (k BIGINT);
         CREATE TABLE dealt (k BIGINT) PARTITIONED BY (p INT)
           CLUSTERED BY (k) SORTED BY (k DESC) INTO 2 BUCKETS LOCATION '{}/dealt';
         FROM range(0, 400000)
           INSERT INTO sorted SELECT value * 7 % 400000 AS k ORDER BY k
           INSERT INTO dealt SELECT value, value % 3",
        folder.path().display()
    );
    output(&mut session, &script).await;
    assert_eq!(
        files(&folder, "warehouse/*/datafusion-*"),
        1,
        "the sort spills under the warehouse"
    );
    assert_eq!(
        output(&mut session, "SELECT count(*), sum(k) FROM sorted").await,
        "400000\t79999800000"
    );
    assert_eq!(output(&mut session, "SELECT k FROM sorted LIMIT 3").await, "0\n1\n2");
    let written = std::fs::read_to_string(folder.path().join("dealt/p=2/000001_0")).unwrap();
    let expected = (0..400_000).rev().filter(|k| k % 3 == 2 && k % 2 == 1);
    assert!(written.lines().map(|line| line.parse::<i32>().unwrap()).eq(expected));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_values_of_mixed_kinds_are_converted_one_by_one() {
    let (_folder, mut session) = fresh(Options::default());
    let row = |n: i32| match n % 100 {
        0 => format!("({n} + 0, concat('', {n}))"),
        rest if rest % 2 == 0 => format!("('{n}', {n})"),
        _ => format!("({n}.0, '{n}')"),
    };
    let rows = Vec::from_iter((0..20_000).map(row)).join(",");
    let script = format!(
        "CREATE TABLE t (k INT, s STRING); INSERT INTO t VALUES {rows};
         SELECT count(DISTINCT k), sum(k) FROM t WHERE s = CAST(k AS STRING)"
    );
    assert_eq!(output(&mut session, &script).await, "20000\t199990000");
}

#[tokio::test(flavor = "multi_thread")]
async fn show_create_table_round_trips() {
    let (folder, mut session) = fresh(Options::default());
    let location = folder.path().join("it is $ here").display().to_string();
    output(&mut session, "CREATE DATABASE d; SET hivevar:x=oops; CREATE TABLE base (k INT)").await;
    for (kind, name, declaration) in [
        ("TABLE", "t", "(k INT)".into()),
        ("TABLE", "d.t", r"(`select` DECIMAL(9,2) COMMENT 'it\'s\n\044{x};', `a b` CHAR(3)) COMMENT '\\'
             PARTITIONED BY (p DATE COMMENT 'day') CLUSTERED BY (`select`) SORTED BY (`a b` DESC, `select`)
             INTO 3 BUCKETS ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\'
             NULL DEFINED AS '' TBLPROPERTIES ('bucketing_version'='2', 'a'='\001')".into()),
        ("TABLE", "digit", "(k INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY '49'".into()),
        ("TABLE", "parquet", format!("(k INT) STORED AS PARQUET LOCATION '{location}'")),
        ("TABLE", "csv", format!(
            "(k INT) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'
             WITH SERDEPROPERTIES ('separatorChar'=';', 'quoteChar'=\"'\") LOCATION '{location}'"
        )),
        ("VIEW", "v", "(a COMMENT 'one', b) COMMENT 'two' AS SELECT k, k + 1 -- next\nFROM base".into()),
    ] {
        let describe = format!("DESC FORMATTED {name}");
        let before = output(&mut session, &format!("CREATE {kind} {name} {declaration}; {describe}")).await;
        let shown = output(&mut session, &format!("SHOW CREATE TABLE {name}")).await;
        let again = format!("DROP {kind} {name}; {shown}; {describe}");
        assert_eq!(output(&mut session, &again).await, before, "{shown}");
    }
}
