//! How statements are divided for a cluster. The random joins are run on one too.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tempfile::TempDir;
use tenon_sql::cluster::{Cluster, Finished, Job};
use tenon_sql::{Result, Session};
use tenon_storage::{Options, Warehouse, WriteOptions};

use crate::fixture::{self, output};
use crate::plain_cluster::PlainCluster;

const TABLES: &str = "
    CREATE TABLE a (k INT, v INT, s STRING) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS;
    CREATE TABLE b (k INT, w INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS;
    CREATE TABLE hashed (k INT, h INT) CLUSTERED BY (k) INTO 4 BUCKETS;
    CREATE TABLE small (v INT, name STRING);
    INSERT INTO a SELECT value, value % 7, concat('a string of some length ', value % 11) FROM range(0, 2000);
    INSERT INTO b SELECT value * 2, value % 5 FROM range(0, 1500);
    INSERT INTO hashed SELECT value * 3, value FROM range(0, 1000);
    INSERT INTO small VALUES (0, 'none'), (1, 'one'), (2, 'two');
    CREATE VIEW odd AS SELECT * FROM a WHERE v % 2 = 1";
const TASK_ROWS: usize = 300;

fn options() -> Options {
    Options {
        write: WriteOptions { page_rows: 25, ..WriteOptions::default() },
        ..Options::default()
    }
}

/// A session that runs everything itself, and one whose cluster runs each task twice.
async fn both() -> (TempDir, Session, Session) {
    let (folder, mut local) = fixture::fresh(options());
    output(&mut local, TABLES).await;
    let mut cluster = PlainCluster::new(folder.path(), &options());
    cluster.attempts = 2;
    let remote = cluster.session(folder.path(), TASK_ROWS);
    (folder, local, remote)
}

async fn sorted(session: &mut Session, sql: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(output(session, sql).await.lines().map(String::from));
    if !sql.ends_with("-- in order") {
        lines.sort();
    }
    lines
}

/// The lines of EXPLAIN about a cluster's stages.
async fn stages(session: &mut Session, explain: &str) -> String {
    let plan = output(session, explain).await;
    let (_, stages) = plan.split_once("On the cluster\n").unwrap_or_else(|| panic!("{plan}"));
    Vec::from_iter(stages.lines().map(str::trim)).join("\n")
}

fn files_of(folder: &Path, table: &str) -> usize {
    let warehouse = Warehouse::open(folder.join("warehouse"), Options::default()).unwrap();
    warehouse.table(table).unwrap().snapshot().unwrap().files().count()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_operator_gives_the_local_rows() {
    let (_folder, mut local, mut remote) = both().await;
    for sql in [
        "SELECT count(*), min(k), max(s) FROM a",
        "SELECT 1 FROM a WHERE v = 3",
        "SELECT k, s FROM a ORDER BY k LIMIT 5 -- in order",
        "SELECT k FROM a ORDER BY k DESC LIMIT 5 -- in order",
        "SELECT k FROM a ORDER BY s DESC, k LIMIT 7 OFFSET 3 -- in order",
        "SELECT s, k FROM odd ORDER BY s, k -- in order",
        "SELECT w FROM a JOIN b USING (k) JOIN hashed USING (k) ORDER BY a.k * 3 - b.k - v * h, length(s), h LIMIT 9 -- in order",
        "SELECT s FROM (SELECT s FROM a GROUP BY s ORDER BY sum(k) / count(*) - max(v), s LIMIT 3) t",
        "SELECT count(*) FROM (SELECT k FROM a WHERE v > 0 LIMIT 700) t",
        "SELECT v, sum(k) FROM (SELECT * FROM a ORDER BY s, k LIMIT 500) t GROUP BY v",
        "SELECT upper(s), count(DISTINCT v), avg(k) FROM a GROUP BY upper(s)",
        "SELECT v, s, count(*) FROM a GROUP BY v, s WITH ROLLUP",
        "SELECT k, rank() OVER (PARTITION BY substr(s, -1) ORDER BY v), sum(v) OVER (ORDER BY k) FROM a",
        "SELECT v, count(*) FROM a GROUP BY v UNION ALL SELECT k, w FROM b UNION ALL SELECT w, count(*) FROM b GROUP BY w",
        "SELECT v FROM a UNION SELECT w FROM b",
        "SELECT k FROM a INTERSECT SELECT k FROM b EXCEPT SELECT k FROM hashed",
        "SELECT a.k, name FROM a JOIN small ON a.v = small.v UNION ALL SELECT a.k, name FROM a JOIN small ON a.k = small.v",
        "SELECT a.k FROM a JOIN b ON a.v = b.k UNION ALL SELECT b.k FROM b JOIN hashed ON b.k = hashed.h",
        "SELECT name, n FROM (SELECT v, s, count(*) n FROM a GROUP BY v, s) t JOIN small USING (v)",
        "SELECT count(*) FROM a WHERE k > (SELECT avg(k) FROM b WHERE w < (SELECT max(v) FROM small))",
        "SELECT s, count(*) FROM a WHERE s < (SELECT max(s) FROM a) GROUP BY s HAVING count(*) > (SELECT 181)",
        "SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM b)",
        "SELECT count(*), sum(a.k) FROM a FULL JOIN small ON a.k < small.v",
        "SELECT word, count(*) FROM a LATERAL VIEW explode(split(s, ' ')) t AS word GROUP BY word",
        "SELECT v, sort_array(collect_set(s)) FROM a GROUP BY v",
        "SELECT count(*), sum(k) FROM a TABLESAMPLE (BUCKET 2 OUT OF 8 ON k)",
        "SELECT count(DISTINCT concat(current_timestamp(), substr(s, 1, 1))), max(current_database()) FROM a",
        "SET hivevar:least = 1990; SELECT k FROM a WHERE k > ${least}",
        "SELECT value, w FROM range(0, 900) r JOIN b ON r.value = b.k",
    ] {
        assert_eq!(sorted(&mut remote, sql).await, sorted(&mut local, sql).await, "{sql}");
    }
    let error = fixture::run(&mut remote, "SELECT (SELECT k FROM b), k FROM a").await.unwrap_err();
    assert!(error.to_string().contains("more than one row"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_are_shuffled_only_where_the_layout_does_not_bring_them_together() {
    let (_folder, _, mut remote) = both().await;
    let by_keys = "each with bucket groups or a range of keys; rows are sent to the client";
    let analyzed =
        stages(&mut remote, "EXPLAIN ANALYZE SELECT count(*) FROM a JOIN b USING (k)").await;
    // One partial count from each of the two attempts of each task.
    assert!(
        analyzed.starts_with(&format!("A: 13 tasks over a, b, {by_keys}\n- rows_sent=26 ")),
        "{analyzed}"
    );
    for (sql, expected) in [
        (
            "SELECT v, h FROM a JOIN hashed USING (k)",
            format!("A: 4 tasks over a, hashed, {by_keys}"),
        ),
        ("SELECT k, sum(v) FROM a GROUP BY k", format!("A: 8 tasks over a, {by_keys}")),
        ("SELECT k, count(*) FROM hashed GROUP BY k", format!("A: 2 tasks over hashed, {by_keys}")),
        (
            "SELECT name FROM a JOIN small USING (v)",
            "A: 4 tasks over a, small, each with a stretch of pages; rows are sent to the client"
                .into(),
        ),
        (
            "SELECT s FROM a JOIN b ON a.v = b.w",
            "A: 4 tasks over a, each with a stretch of pages; rows are shuffled to C by key\n\
             B: 1 task over b; rows are shuffled to C by key\n\
             C: 6 tasks over A, B; rows are sent to the client"
                .into(),
        ),
    ] {
        assert_eq!(stages(&mut remote, &format!("EXPLAIN {sql}")).await, expected, "{sql}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_that_run_twice_write_each_row_once() {
    let (folder, mut local, mut remote) = both().await;
    let joined = "SELECT a.k, w, v FROM a JOIN b USING (k)";
    let rows = sorted(&mut local, joined).await;
    let by_key = "CLUSTERED BY (k) SORTED BY (k) INTO 6 BUCKETS";
    for (name, columns, files, shuffles) in [
        ("alike", format!("(k INT, w INT, v INT) {by_key}"), 3, false),
        ("wider", format!("(k BIGINT, w INT, v STRING) {by_key}"), 3, true),
        ("other", "(k INT, w INT, v INT) CLUSTERED BY (w) INTO 5 BUCKETS".into(), 5, true),
        ("days", "(k INT, w INT) PARTITIONED BY (v INT)".into(), 7, true),
        ("heap", "(k INT, w INT, v INT)".into(), 8, false),
    ] {
        output(&mut remote, &format!("CREATE TABLE {name} {columns}")).await;
        let insert = format!("INSERT OVERWRITE TABLE {name} {joined}");
        let plan = stages(&mut remote, &format!("EXPLAIN ANALYZE {insert}")).await;
        assert_eq!(
            (plan.contains("shuffled"), files_of(folder.path(), name)),
            (shuffles, 0),
            "{plan}"
        );
        output(&mut remote, &insert).await;
        let report = output(&mut remote, &insert).await;
        assert_eq!(report, format!("default.{name}: 1000 rows added, 1000 removed"));
        assert_eq!(sorted(&mut local, &format!("SELECT * FROM {name}")).await, rows, "{name}");
        assert_eq!(files_of(folder.path(), name), files, "{name}");
    }
    for (write, read, expected) in [
        ("CREATE TABLE made AS SELECT * FROM odd", "SELECT count(*) FROM made", "857"),
        (
            "CREATE TEMPORARY TABLE t AS SELECT k FROM b",
            "SELECT count(*) FROM t JOIN a USING (k)",
            "1000",
        ),
        (
            "INSERT INTO days PARTITION (v = 9) (w) SELECT w FROM b",
            "SELECT count(k), sum(w) FROM days WHERE v = 9",
            "0\t3000",
        ),
        (
            "INSERT OVERWRITE TABLE days PARTITION (v = 9) SELECT * FROM b WHERE k < 0",
            "SELECT count(*) FROM days",
            "1000",
        ),
        (
            "INSERT OVERWRITE TABLE heap SELECT k, v, v FROM a ORDER BY v, k DESC",
            "SELECT k FROM heap LIMIT 2",
            "1995\n1988",
        ),
        (
            "FROM a INSERT OVERWRITE TABLE heap SELECT k, v, v WHERE v = 0 INSERT INTO made SELECT * WHERE v = 2",
            "SELECT (SELECT count(*) FROM heap), count(*) FROM made",
            "286\t1143",
        ),
    ] {
        assert!(!output(&mut remote, write).await.contains("runs here"), "{write}");
        assert_eq!(output(&mut remote, read).await, expected, "{write}");
    }
    let refused = "SET hive.exec.max.dynamic.partitions=6; INSERT INTO days SELECT k, v, v FROM a";
    let error = fixture::run(&mut remote, refused).await.unwrap_err().to_string();
    assert!(error.contains("more than 6 partitions"), "{error}");

    drop(remote);
    tokio::task::block_in_place(|| {
        local.check(&[], |table| assert!(table.faults.is_empty(), "{table}"))
    })
    .unwrap();
    let left = glob::glob(&format!("{}/**/.tenon-*", folder.path().display())).unwrap();
    assert_eq!(Vec::from_iter(left.flatten()), Vec::<std::path::PathBuf>::new());
}

#[tokio::test(flavor = "multi_thread")]
async fn what_executors_cannot_run_is_run_here_with_a_notice() {
    let (folder, _, mut remote) = both().await;
    let path = folder.path().join("rows.csv");
    std::fs::write(&path, "k\n4\n5\n").unwrap();
    output(&mut remote, "CREATE TABLE x (k INT); CREATE TABLE x2 (k INT); CREATE TABLE y (k INT)")
        .await;
    for (write, reason, rows) in [
        (format!("INSERT OVERWRITE TABLE x SELECT k FROM '{}' f JOIN b USING (k)", path.display()), "Tenon's format", "1"),
        ("INSERT OVERWRITE TABLE x WITH RECURSIVE r AS (SELECT max(v) n FROM small UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT n FROM r".into(), "recursive", "3"),
        ("INSERT OVERWRITE TABLE x SELECT k FROM a TABLESAMPLE (0.01 PERCENT)".into(), "one sequence", "1"),
        ("INSERT OVERWRITE TABLE x SELECT int(rand(1) * 1e9) FROM a".into(), "one sequence", "2000"),
        ("FROM (SELECT collect_list(k)[0] k FROM a GROUP BY v) t INSERT OVERWRITE TABLE x SELECT k INSERT INTO x2 SELECT k".into(), "may vary", "7"),
        ("FROM (SELECT k, rand() r FROM a) t INSERT OVERWRITE TABLE x SELECT k WHERE r < 0.5 INSERT INTO y SELECT k WHERE r >= 0.5".into(), "may vary", "2000"),
    ] {
        let report = output(&mut remote, &write).await;
        assert!(report.contains("runs here") && report.contains(reason), "{report}");
        let all = "SELECT count(DISTINCT k) FROM (SELECT k FROM x UNION ALL SELECT k FROM y) t";
        assert_eq!(output(&mut remote, all).await, rows);
    }
}

/// Runs a script in another session, or changes the order, between a job's planning and its tasks.
struct Meddler {
    cluster: PlainCluster,
    session: tokio::sync::Mutex<Session>,
    plan: Arc<Mutex<(String, [&'static str; 2])>>,
}

#[async_trait]
impl Cluster for Meddler {
    async fn slots(&self) -> Result<u64> {
        self.cluster.slots().await
    }

    async fn run(&self, job: Job) -> Result<Finished> {
        let (script, [from, to]) = self.plan.lock().unwrap().clone();
        let mut session = self.session.lock().await;
        tokio::task::block_in_place(|| {
            tokio::runtime::Handle::current().block_on(output(&mut session, &script))
        });
        assert!(job.order.contains(from), "{}", job.order);
        self.cluster.run(Job { order: job.order.replace(from, to).into(), ..job }).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_read_the_pinned_snapshot_and_nothing_outside_the_warehouse() {
    let (folder, local, mut remote) = both().await;
    let (cluster, plan) =
        (PlainCluster::new(folder.path(), &options()), Arc::<Mutex<_>>::default());
    remote.use_cluster(Arc::new(Meddler { cluster, session: local.into(), plan: plan.clone() }));

    // The second overwrite takes the first one's files out of the trash.
    let overwrites =
        "INSERT OVERWRITE TABLE b VALUES (1, 1); INSERT OVERWRITE TABLE b VALUES (2, 2)";
    *plan.lock().unwrap() = (overwrites.into(), ["", ""]);
    assert_eq!(output(&mut remote, "SELECT sum(w) FROM a JOIN b USING (k)").await, "2000");

    std::fs::create_dir(folder.path().join("elsewhere")).unwrap();
    for (statement, change, refusal) in [
        (
            "SELECT sum(v) FROM a",
            [r#""folder":"a""#, r#""folder":"../elsewhere""#],
            "outside the warehouse",
        ),
        ("SELECT sum(v) FROM a", [r#""folder":"a""#, r#""folder":"/""#], "outside the warehouse"),
        ("SELECT sum(v) FROM a", [r#""folder":"a""#, r#""folder":"b""#], "as the statement saw it"),
        ("SELECT sum(v) FROM a", ["FROM a", "FROM '/rows.csv'"], "only its warehouse's tables"),
        ("SELECT sum(v) FROM a", ["FROM a", "FROM small"], "names no version of default.small"),
        ("SELECT sum(v) FROM a", ["SELECT sum(v) FROM a", "DROP TABLE a"], "only queries"),
        ("SELECT sum(v) FROM a", [r#""300""#, r#""3000""#], "divides the work differently"),
        (
            "INSERT INTO b SELECT k, v FROM a",
            [r#""drafts":""#, r#""drafts":"../elsewhere/"#],
            "no folder of drafts",
        ),
    ] {
        *plan.lock().unwrap() = (String::new(), change);
        let error = fixture::run(&mut remote, statement).await.unwrap_err().to_string();
        assert!(error.contains(refusal), "{change:?}: {error}");
    }
}
