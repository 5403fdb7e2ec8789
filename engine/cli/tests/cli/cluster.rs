//! A real scheduler and executors, on loopback.

use std::net::TcpListener;

use rustix::process::Signal;

use crate::place::{Place, Ran};
use crate::process::{ENDLESS, Running, wait_until};

const TABLES: &str = "
    CREATE TABLE a (k INT, s STRING) CLUSTERED BY (k) SORTED BY (k) INTO 8 BUCKETS;
    CREATE TABLE b (k INT, v INT) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS;
    INSERT INTO a SELECT value, concat('a string of some length ', value % 9) FROM range(0, 4000);
    INSERT INTO b SELECT value * 2, value % 50 FROM range(0, 3000)";
const SMALL_TASKS: &str = "--hiveconf=tenon.cluster.task.rows=500";
const COUNT: &str = "SELECT count(*) FROM a JOIN b USING (k)";

struct Cluster {
    scheduler: Running,
    executors: Vec<Running>,
    address: String,
    place: Place,
}

impl Cluster {
    fn start(executors: usize) -> Self {
        let place = Place::new();
        place.sql(TABLES);
        let mut scheduler = Running::start(&place, &["cluster", "scheduler", "--port", "0"]);
        let address = scheduler.first_note().rsplit(' ').next().unwrap().to_owned();
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        let mut cluster = Self { scheduler, executors: Vec::new(), address, place };
        (0..executors).for_each(|_| cluster.add_executor());
        cluster
    }

    fn add_executor(&mut self) {
        let arguments = ["--threads", "1", "cluster", "executor", "--scheduler", &self.address];
        let mut executor = Running::start(&self.place, &arguments);
        let note = executor.first_note();
        assert!(note.starts_with("the executor on 127.0.0.1:"), "{note}");
        self.executors.push(executor);
    }

    fn submit(&self, sql: &str) -> Running {
        Running::start(&self.place, &["--cluster", &self.address, SMALL_TASKS, "-e", sql])
    }

    fn run(&self, sql: &str) -> Ran {
        self.place.run(&["--cluster", &self.address, SMALL_TASKS, "-e", sql])
    }

    /// Whether a task has begun to write a file with this ending, which is not removed yet.
    fn has_file(&self, ending: &str) -> bool {
        self.place.files().iter().any(|file| file.to_string_lossy().ends_with(ending))
    }

    #[track_caller]
    fn wait_for_file(&self, ending: &str) {
        wait_until(|| self.has_file(ending));
    }
}

#[test]
fn two_executors_give_the_local_answers() {
    let cluster = Cluster::start(2);
    for sql in [
        COUNT,
        "SELECT s, v FROM a FULL JOIN b USING (k) ORDER BY s, v",
        "SELECT s, count(*), sum(b.k) FROM a JOIN b ON a.k = b.v GROUP BY s ORDER BY s",
        "SELECT count(*) FROM (SELECT 1 FROM b LIMIT 2500) t JOIN (SELECT 1 FROM a LIMIT 3) u",
        "SELECT k FROM a WHERE k > (SELECT max(v) FROM b) ORDER BY k LIMIT 3",
        "SELECT k, n FROM a JOIN (SELECT v, count(*) n FROM b GROUP BY v) t ON k < v WHERE k = 0",
        "SELECT k FROM a WHERE s = 'no such string'",
    ] {
        assert_eq!(cluster.run(sql).rows(), cluster.place.sql(sql), "{sql}");
    }
    // With so little memory, the client keeps most of these rows in a file.
    let large = "SELECT repeat(s, 9), k FROM a ORDER BY k";
    let frugal = ["--cluster", &cluster.address, "--memory-limit=2MiB", "-e", large];
    assert_eq!(cluster.place.run(&frugal).rows(), cluster.place.sql(large));
    let plan = cluster.run(&format!("EXPLAIN ANALYZE {COUNT}")).rows();
    assert!(plan.contains("A: 4 tasks over a, b") && plan.contains("rows_sent=4 "), "{plan}");

    let bad = "CREATE TABLE c (k INT); INSERT INTO c SELECT concat('\"é', s) FROM a WHERE k = 7";
    cluster.run(bad).assert_failed(1, "\"éa string of some length 7");
    let other = Place::new();
    other.sql(TABLES);
    other.run(&["--cluster", &cluster.address, "-e", COUNT]).assert_failed(1, "another warehouse");
}

#[test]
fn a_killed_executor_changes_no_answer_and_doubles_no_row() {
    let mut cluster = Cluster::start(3);
    drop(cluster.executors.pop());
    assert_eq!(cluster.run(COUNT).rows(), "2000\n");

    // One dies while rows are on their way to the writers, and another while those write.
    for (table, ending) in [("early", ".arrow"), ("late", "draft/_tenon/manifest")] {
        let insert = cluster.submit(&format!(
            "CREATE TABLE {table} CLUSTERED BY (v) SORTED BY (v) INTO 50 BUCKETS AS \
             SELECT v, s FROM a JOIN b ON a.k % 50 = b.v"
        ));
        cluster.wait_for_file(ending);
        drop(cluster.executors.remove(0));
        assert!(insert.finish().err.contains("240000 rows added"));
        let sums = cluster.place.sql(&format!("SELECT count(*), sum(v) FROM {table}"));
        assert_eq!(sums, "240000\t5880000\n");
        cluster.add_executor();
    }
    cluster.place.run(&["check"]).rows();
}

#[test]
fn a_stage_that_is_rolled_back_leaves_no_thread_taken() {
    let mut cluster = Cluster::start(2);
    // Each executor has rows of the first stage, and a long task of the last, which names its files so.
    let query = cluster.submit(
        "SET tenon.join.strategy=reduce-side; SET mapreduce.job.reduces=2;
         SELECT count(*) FROM a JOIN b ON a.k % 10 = b.v % 10
         WHERE md5(repeat(concat(s, v), 20)) = s",
    );
    wait_until(|| {
        cluster
            .place
            .files()
            .iter()
            .filter(|file| file.to_string_lossy().contains("/data-"))
            .count()
            == 2
    });
    let lost = cluster.executors.remove(0);
    lost.send(Signal::TERM);
    lost.finish();
    drop(query);
    assert_eq!(cluster.submit(COUNT).finish().rows(), "2000\n");
}

#[test]
fn a_job_ends_with_its_client_and_a_lost_scheduler_is_reported() {
    let mut cluster = Cluster::start(1);
    let endless = format!("SELECT max(value % 7) FROM {ENDLESS}");
    for (signal, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let query = cluster.submit(&endless);
        cluster.wait_for_file(".arrow");
        query.send(signal);
        assert_eq!(query.finish().status, status);
        // The executor's one thread is free again, and the tasks' files go with their jobs.
        assert_eq!(cluster.submit(COUNT).finish().rows(), "2000\n");
        wait_until(|| !cluster.has_file(".arrow"));
    }

    let query = cluster.submit(&endless);
    cluster.wait_for_file(".arrow");
    cluster.scheduler.send(Signal::KILL);
    query.finish().assert_failed(1, "cannot reach the scheduler");
    cluster.executors.remove(0).finish().assert_failed(1, "cannot reach the scheduler");
}

#[test]
fn a_wrong_address_is_named() {
    let place = Place::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let run = |address: &str| place.run(&["--cluster", address, "-e", "SELECT 1"]);
    run(&address.to_string()).assert_failed(1, "does not answer");
    let port = address.port().to_string();
    place.run(&["cluster", "scheduler", "--port", &port]).assert_failed(1, "cannot listen on");
    drop(silent);
    run(&address.to_string()).assert_failed(1, &format!("cannot reach the scheduler at {address}"));
    run("localhost").assert_failed(1, "write HOST:PORT");
}
