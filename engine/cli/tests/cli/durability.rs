//! Real processes that are killed, run out of room, may not write, or write at the same time.

use std::path::PathBuf;
use std::thread::{scope, sleep};
use std::time::Duration;

use rustix::process::Signal;

use crate::place::{Place, Ran};
use crate::process::{ENDLESS, Running, wait_until};

const TEXT: &str = "LOCATION 'warehouse/_files/t'";
const STORAGES: [&str; 3] = ["", TEXT, "STORED AS PARQUET LOCATION 'warehouse/_files/t'"];
const ROWS: &str = "SELECT * FROM t ORDER BY k";

fn with_table(storage: &str) -> Place {
    let place = Place::new();
    place.sql(&format!(
        "CREATE TABLE t (k BIGINT) PARTITIONED BY (p INT) {storage};
         INSERT INTO t VALUES (1, 1), (2, 2)"
    ));
    place
}

/// Anything of a write that has not ended: claims, spills, staged and replaced files.
fn litter(place: &Place) -> Vec<PathBuf> {
    let signs = [".tenon-", "retired-", "replaced/"];
    let mut files = place.files();
    files.retain(|path| signs.iter().any(|sign| path.to_string_lossy().contains(sign)));
    files
}

#[test]
fn a_cancelled_or_killed_write_changes_nothing_and_leaves_nothing_for_long() {
    for storage in STORAGES {
        for signal in [Signal::INT, Signal::KILL] {
            let place = with_table(storage);
            let before = place.files();
            let overwrite =
                format!("INSERT OVERWRITE TABLE t PARTITION (p = 1) SELECT value FROM {ENDLESS}");
            let child = Running::start(&place, &["--memory-limit", "16MiB", "-e", &overwrite]);
            wait_until(|| place.files().len() > before.len());
            child.send(signal);
            let ran = child.finish();
            assert_eq!(place.sql(ROWS), "1\t1\n2\t2\n");
            if signal == Signal::INT {
                ran.assert_failed(130, "cancelled");
                assert_eq!(place.files(), before);
            }
            place.sql("INSERT INTO t VALUES (3, 3)");
            assert_eq!(place.files().len(), before.len() + 1, "{storage}: {:?}", place.files());
        }
    }
}

#[test]
fn a_script_that_is_killed_keeps_every_acknowledged_write_and_no_half_of_another() {
    let step = |n| format!("INSERT OVERWRITE TABLE t SELECT k + 1, p FROM t; SELECT {n};");
    let script = String::from_iter((1..300).map(step));
    for storage in STORAGES {
        for delay in [0, 7, 19, 41] {
            let place = with_table(storage);
            let mut child = Running::start(&place, &["-S", "-e", &script]);
            assert_eq!(child.first_line(), "1");
            sleep(Duration::from_millis(delay));
            child.send(Signal::KILL);
            let acknowledged = child.finish().out.lines().last().map_or(1, |n| n.parse().unwrap());
            let after = |steps: u32| format!("{}\t1\n{}\t2\n", steps + 1, steps + 2);
            let rows = place.sql(&format!("{ROWS}; INSERT INTO t VALUES (0, 0); PURGE TRASH"));
            assert!(rows == after(acknowledged) || rows == after(acknowledged + 1), "{rows}");
            assert_eq!(litter(&place), Vec::<PathBuf>::new());
        }
    }
}

/// The simulated disk does this for Tenon's format. Shared folders are reached without it.
#[test]
fn a_text_table_survives_a_kill_or_a_failure_at_each_step_of_a_commit() {
    let Some(start) = Place::with_strace() else { return };
    start.sql(&format!(
        "CREATE TABLE t (k BIGINT) PARTITIONED BY (p INT) {TEXT}
           TBLPROPERTIES ('discover.partitions' = 'false');
         ALTER TABLE t ADD PARTITION (p = 2) LOCATION '{}';
         INSERT INTO t VALUES (1, 1), (2, 2)",
        start.path("warehouse/_files/elsewhere").display()
    ));
    let overwrite = "INSERT OVERWRITE TABLE t VALUES (3, 1), (4, 2), (5, 3)";
    let (old, new) = ("1\t1\n2\t2\n", "3\t1\n4\t2\n5\t3\n");
    let try_each = |fault: &str| {
        for call in ["mkdir", "linkat", "rename", "fsync", "unlink"] {
            for number in 1.. {
                let place = Place::new();
                place.copy(start.path("warehouse"), "warehouse");
                let injection = format!("{call}:{fault}:when={number}");
                let arguments = ["-S", "--threads", "1", "-e", overwrite];
                let Some(ran) = place.run_with_fault(&injection, &arguments) else {
                    assert!(number > 1, "{call} is never called");
                    break;
                };
                let allowed: &[&str] = match ran.status {
                    Some(0) => &[new],
                    Some(1) if !ran.err.contains("may or may not stand") => &[old],
                    _ => &[old, new],
                };
                let rows = place.sql(ROWS);
                assert!(allowed.contains(&&*rows), "{injection}: {rows} after {ran:?}");
                let restore = if rows == new { "RESTORE TABLE t;" } else { "" };
                let script = format!("{restore} {ROWS}; {overwrite}; PURGE TRASH; {ROWS}");
                assert_eq!(place.sql(&script), [old, new].concat(), "{injection}");
                assert_eq!(litter(&place), Vec::<PathBuf>::new(), "{injection}");
            }
        }
    };
    scope(|scope| {
        ["signal=KILL", "error=ENOSPC"].map(|fault| _ = scope.spawn(move || try_each(fault)))
    });
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_table_as_it_was() {
    for storage in STORAGES {
        let place = with_table(storage);
        let before = place.files();
        let overwrite = "INSERT OVERWRITE TABLE t SELECT hash(value) * value, value % 2 + 1 FROM range(0, 90000)";
        let ran = place.run_as_user("trap '' XFSZ; ulimit -f 64", &["-e", overwrite]);
        ran.assert_failed(1, "File too large");
        assert_eq!((place.files(), place.sql(ROWS)), (before, "1\t1\n2\t2\n".into()));
    }
}

#[test]
fn a_read_only_folder_is_read_and_left_as_it_was() {
    let statements =
        ["INSERT INTO t VALUES (3, 2)", "INSERT OVERWRITE TABLE t VALUES (3, 1), (4, 2)"];
    for storage in STORAGES {
        let table = if storage.is_empty() { "warehouse/t" } else { "warehouse/_files/t" };
        for folder in ["warehouse", "warehouse/t/_tenon", &format!("{table}/p=2")] {
            let place = with_table(storage);
            let before = place.files();
            let run = |statement| {
                place.run_as_user(&format!("chmod -R a-w {folder}"), &["-e", statement])
            };
            for statement in statements {
                run(statement).assert_failed(1, "Permission denied");
            }
            assert_eq!(run(ROWS).rows(), "1\t1\n2\t2\n");
            assert_eq!(place.files(), before, "{storage}: {folder}");
            place.run_as_user("chmod -R u+w .", &["-e", statements[0]]).rows();
        }
    }
}

#[test]
fn the_appends_of_several_processes_all_land() {
    for storage in STORAGES {
        let place = with_table(storage);
        let compact = if storage.is_empty() { "ALTER TABLE t COMPACT" } else { ROWS };
        let append = "INSERT INTO t VALUES (10, 1), (10, 5);".repeat(8);
        let scripts = [&append, &append, &append, &format!("{compact};").repeat(8)];
        let children = scripts.map(|script| place.tenon(&["-e", script]).spawn().unwrap());
        children
            .into_iter()
            .for_each(|child| _ = Ran::from(child.wait_with_output().unwrap()).rows());
        assert_eq!(place.sql("SELECT count(*), sum(k) FROM t"), "50\t483\n");
    }
}

/// A table with many pages, of which a query needs to have several in flight.
fn with_long_table(place: Place) -> Place {
    place
        .sql("CREATE TABLE t AS SELECT value AS k, hash(value) * value AS v FROM range(0, 400000)");
    place
}

const SUM: &str =
    "SELECT sum(k), count(v) FROM t WHERE v <> 1 OR k = 1; SELECT k FROM t WHERE v = 0 LIMIT 1";
const SUMMED: &str = "79999800000\t400000\n0\n";

#[test]
fn a_user_with_little_or_no_locked_memory_gets_the_same_rows() {
    let place = with_long_table(Place::new());
    for kilobytes in [0, 16, 64] {
        let limit = format!("ulimit -l {kilobytes}");
        assert_eq!(place.run_as_user(&limit, &["--threads", "8", "-e", SUM]).rows(), SUMMED);
        match place.run_as_user(&limit, &["--io", "io_uring", "-e", SUM]) {
            ran if ran.status == Some(0) => assert_eq!(ran.out, SUMMED),
            ran => ran.assert_failed(1, "io_uring is not available here"),
        }
    }
}

#[test]
fn a_refused_or_interrupted_ring_gives_the_same_rows() {
    let Some(place) = Place::with_strace().map(with_long_table) else { return };
    for injection in [
        "io_uring_setup:error=EPERM",
        "io_uring_setup:error=ENOSYS",
        "io_uring_setup:error=ENOMEM:when=2+",
        "io_uring_enter:error=EINTR:when=1+2",
        "io_uring_enter:error=EAGAIN:when=1+2",
        "io_uring_enter:error=EBUSY:when=2+2",
    ] {
        // A machine that has no ring never enters one.
        let ran = place.run_with_fault(injection, &["-e", SUM]);
        ran.into_iter().for_each(|ran| assert_eq!(ran.rows(), SUMMED, "{injection}"));
    }
    let forced =
        place.run_with_fault("io_uring_setup:error=EPERM", &["--io", "io_uring", "-e", SUM]);
    forced.unwrap().assert_failed(1, "io_uring is not available here: Operation not permitted");
}
