//! Pipes, full disks, signals and temporary files.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::place::{Place, Ran};

const ENDLESS: &str = "range(0, 1000000000000000)";

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

fn press_ctrl_c(child: &Child) {
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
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
    let mut child = place.tenon(&["-e", &script]).spawn().unwrap();
    assert_eq!(first_line(&mut child), "0");
    drop(child.stdout.take());
    let ran = finish(child);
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
    let mut child = place.tenon(&["-e", &script]).spawn().unwrap();
    assert_eq!(first_line(&mut child), "1");
    sleep(Duration::from_millis(200));
    press_ctrl_c(&child);
    let ran = finish(child);
    assert_eq!((ran.status, ran.out.as_str(), ran.err.as_str()), (Some(130), "", "cancelled\n"));
}

#[test]
fn ctrl_c_ends_a_process_whose_reader_has_stalled() {
    let place = Place::new();
    let mut child = place.tenon(&["-e", &format!("SELECT * FROM {ENDLESS}")]).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    sleep(Duration::from_millis(200));
    wait_until(|| {
        press_ctrl_c(&child);
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(130));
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
    let child = place.tenon(&["--memory-limit", "32MiB", "-e", &overwrite]).spawn().unwrap();
    wait_until(|| place.files().len() > before.len() + 2);
    press_ctrl_c(&child);
    finish(child).assert_failed(130, "cancelled");
    assert_eq!(place.files(), before);
    assert_eq!(place.sql("SELECT * FROM t"), "7\n");
}

#[test]
fn spills_go_to_the_temporary_folder_and_are_removed() {
    let place = Place::new();
    let query = format!("SELECT value FROM {ENDLESS} ORDER BY value % 1000");
    let arguments = ["--memory-limit", "64MiB", "--temp-dir", "spills", "-e", &query];
    let child = place.tenon(&arguments).spawn().unwrap();
    wait_until(|| place.files().len() > 1);
    press_ctrl_c(&child);
    finish(child).assert_failed(130, "cancelled");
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
