//! Pipes, full disks, signals and temporary files.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, read_to_string};
use std::path::PathBuf;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::place::{Place, Ran, TENON};

pub const ENDLESS: &str = "range(0, 1000000000000000)";

/// A process that would run for ever, and so is killed if its test fails.
pub struct Running(Child);

impl Running {
    pub fn start(place: &Place, arguments: &[&str]) -> Self {
        Self(place.tenon(arguments).spawn().unwrap())
    }

    pub fn first_line(&mut self) -> String {
        first_line_of(self.0.stdout.as_mut().unwrap())
    }

    #[cfg(feature = "cluster")]
    pub fn first_note(&mut self) -> String {
        first_line_of(self.0.stderr.as_mut().unwrap())
    }

    fn press_ctrl_c(&self) {
        self.send(Signal::INT);
    }

    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        wait_until(|| self.has_ended());
        let out = self.0.stdout.take().map(|rest| read_to_string(rest).unwrap());
        let err = read_to_string(self.0.stderr.take().unwrap()).unwrap();
        Ran { status: self.0.wait().unwrap().code(), out: out.unwrap_or_default(), err }
    }
}

fn first_line_of(pipe: impl Read) -> String {
    BufReader::with_capacity(1, pipe).lines().next().unwrap().unwrap()
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline);
        sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_closed_pipe_ends_queries_quietly_but_skips_no_write() {
    let place = Place::new();
    let script = format!(
        "SELECT value FROM {ENDLESS}; SELECT sum(value) FROM {ENDLESS}; CREATE TABLE t (k INT)"
    );
    let mut child = Running::start(&place, &["-e", &script]);
    assert_eq!(child.first_line(), "0");
    drop(child.0.stdout.take());
    let ran = child.finish();
    assert_eq!((ran.status, ran.err.as_str()), (Some(0), ""));
    assert_eq!(place.sql("SHOW TABLES"), "t\n");
}

#[test]
fn a_full_disk_is_an_error() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = Place::new().tenon(&["-e", "SELECT 1"]).stdout(full).output().unwrap();
    Ran::from(output).assert_failed(1, "cannot write the rows: No space left");
}

#[test]
fn ctrl_c_ends_the_script_even_if_errors_are_ignored() {
    let script = format!(
        "SET hive.cli.errors.ignore=true; SELECT 1; SELECT max(value) FROM {ENDLESS}; SELECT 3"
    );
    let place = Place::new();
    let mut child = Running::start(&place, &["-e", &script]);
    assert_eq!(child.first_line(), "1");
    sleep(Duration::from_millis(200));
    child.press_ctrl_c();
    let ran = child.finish();
    assert_eq!((ran.status, ran.out.as_str(), ran.err.as_str()), (Some(130), "", "cancelled\n"));
}

#[test]
fn ctrl_c_ends_a_process_whose_reader_has_stalled() {
    let place = Place::new();
    let mut child = Running::start(&place, &["-e", &format!("SELECT * FROM {ENDLESS}")]);
    assert_eq!(child.first_line(), "0");
    sleep(Duration::from_millis(200));
    wait_until(|| {
        child.press_ctrl_c();
        child.has_ended()
    });
    assert_eq!(child.finish().status, Some(130));
}

#[test]
fn a_cancelled_write_leaves_nothing_behind() {
    let place = Place::new();
    place.sql(
        "CREATE TABLE t (k BIGINT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS;
         INSERT INTO t VALUES (7)",
    );
    let before = place.files();
    let overwrite = format!("INSERT OVERWRITE TABLE t SELECT -value FROM {ENDLESS}");
    let child = Running::start(&place, &["--memory-limit", "32MiB", "-e", &overwrite]);
    wait_until(|| place.files().len() > before.len() + 2);
    child.press_ctrl_c();
    child.finish().assert_failed(130, "cancelled");
    assert_eq!(place.files(), before);
    assert_eq!(place.sql("SELECT * FROM t"), "7\n");
}

#[test]
fn spills_go_to_the_temporary_folder_and_are_removed() {
    let place = Place::new();
    let query = format!("SELECT value FROM {ENDLESS} ORDER BY value % 1000");
    let arguments = ["--memory-limit", "64MiB", "--temp-dir", "spills", "-e", &query];
    let child = Running::start(&place, &arguments);
    wait_until(|| place.files().len() > 1);
    child.press_ctrl_c();
    child.finish().assert_failed(130, "cancelled");
    assert_eq!(place.files(), Vec::<PathBuf>::new());
    assert!(!place.path("warehouse").exists());
}

#[test]
fn temporary_tables_end_with_the_process() {
    let place = Place::new();
    place.sql("CREATE TABLE kept (k INT)");
    let before = place.files();
    let script = "CREATE TEMPORARY TABLE t AS SELECT 1 AS k; SELECT * FROM t";
    assert_eq!(place.sql(script), "1\n");
    place.run(&["-e", &format!("{script}; SELECT nothing")]).assert_failed(1, "nothing");
    assert_eq!(place.files(), before);
}

#[test]
fn a_query_that_stops_early_leaves_no_spills() {
    let place = Place::new();
    let query = "SET tenon.join.strategy=reduce-side;
        SELECT a.value - b.value FROM range(0, 600000) a
        JOIN range(0, 600000) b ON a.value = b.value";
    let mut child = Running::start(&place, &["--memory-limit", "8MiB", "-e", query]);
    assert_eq!(child.first_line(), "0");
    assert_ne!(place.files(), Vec::<PathBuf>::new());
    drop(child.0.stdout.take());
    assert_eq!(child.finish().rows(), "");
    assert_eq!(place.files(), Vec::<PathBuf>::new());
}

#[test]
fn a_write_is_not_held_to_the_soft_limit_on_open_files() {
    let place = Place::new();
    let added = (0..40).map(|p| format!("PARTITION (p = {p}) LOCATION '../outside/{p}' "));
    let script = format!(
        "CREATE TABLE t (k INT) PARTITIONED BY (p INT) LOCATION 't'; ALTER TABLE t ADD {};
        INSERT INTO t SELECT 1, value FROM range(0, 40); SELECT sum(k) FROM t",
        String::from_iter(added)
    );
    let mut shell = place.program("sh");
    shell.args(["-c", r#"ulimit -Sn 40 && exec "$0" -e "$1""#, TENON, &script]);
    assert_eq!(Ran::from(shell.output().unwrap()).rows(), "40\n");
}
