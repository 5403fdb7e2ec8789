//! Where statements come from, and where a script stops.

use tenon_hiveql::{CHAIN_MAX, NESTING_MAX};

use crate::place::Place;

#[test]
fn scripts_run_however_they_were_saved() {
    let place = Place::new();
    let script = "\u{feff}SET hivevar:x=é;\r\n-- note\r\nSELECT '${x}', 'a\r\nb';\r\n";
    let utf16: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let old_mac = script.replace('\n', "");
    for bytes in [script.as_bytes(), &utf16, old_mac.as_bytes()] {
        place.write("a.sql", bytes);
        assert_eq!(place.run(&["-f", "a.sql"]).rows(), "é\ta\nb\n");
        assert_eq!(place.run_with_input(&[], bytes).rows(), "é\ta\nb\n");
    }
    assert_eq!(place.run(&[]).rows(), "");
}

#[test]
fn a_script_that_cannot_be_read_runs_nothing() {
    let place = Place::new();
    place.write("first.sql", "SELECT 1");
    place.write("latin1.sql", b"SELECT 1;\nSELECT '\xe9'");
    for (file, message) in [("latin1.sql", "line 2 is not valid UTF-8"), ("none.sql", "none.sql")] {
        let ran = place.run(&["-i", "first.sql", "-f", file]);
        ran.assert_failed(1, message);
        assert_eq!(ran.out, "");
    }
}

#[test]
fn initial_and_sourced_files_share_the_session() {
    let place = Place::new();
    place.write("a.sql", "SET hivevar:x=1");
    place.write("b.sql", "SELECT ${x}; SET hivevar:x=2");
    let ran = place.run(&["-i", "a.sql", "-i", "b.sql", "-e", "SOURCE b.sql; SELECT 3"]);
    assert_eq!(ran.rows(), "1\n2\n3\n");
}

#[test]
fn a_script_that_sources_itself_fails() {
    let place = Place::new();
    place.write("a.sql", "SOURCE a.sql");
    place.run(&["-f", "a.sql"]).assert_failed(1, "sources itself");
}

#[test]
fn a_script_stops_at_its_first_error_and_shows_the_place() {
    let place = Place::new();
    place.write("a.sql", "SELECT 1;\nSELECT “x”;\nSELECT 3;");
    let ran = place.run(&["-f", "a.sql"]);
    ran.assert_failed(1, "error: a.sql: line 2, column 8");
    assert_eq!(ran.out, "1\n");
}

#[test]
fn errors_can_be_ignored() {
    let place = Place::new();
    let run = |script| place.run(&["--hiveconf", "hive.cli.errors.ignore=true", "-e", script]);
    let ran = run("SELECT nothing; SELECT 2");
    assert!(ran.err.contains("nothing"));
    assert_eq!(ran.rows(), "2\n");
    let ran = run("SELECT 1; SELECT nothing");
    ran.assert_failed(1, "nothing");
    assert_eq!(ran.err.matches("error:").count(), 1);
}

#[test]
fn quit_ends_a_script() {
    let place = Place::new();
    place.write("a.sql", "SELECT 2; EXIT; SELECT 3");
    assert_eq!(place.sql("SELECT 1; SOURCE a.sql; SELECT 4"), "1\n2\n");
    assert_eq!(place.sql("SELECT 1; quit; SELECT 2"), "1\n");
}

#[test]
fn the_deepest_statements_fit_the_stacks() {
    let place = Place::new();
    let (calls, links) = (NESTING_MAX - 5, CHAIN_MAX - 10);
    let nested = format!("{}value{}", "abs(".repeat(calls), ")".repeat(calls));
    assert_eq!(place.sql(&format!("SELECT max({nested}) FROM range(0, 20000)")), "19999\n");
    let chained = " + value".repeat(links);
    let rows = place.sql(&format!("SELECT max(0{chained}) FROM range(0, 3)"));
    assert_eq!(rows, format!("{}\n", 2 * links));
}
