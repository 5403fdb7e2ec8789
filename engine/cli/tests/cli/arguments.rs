//! The command line.

use crate::place::{Place, Ran};

#[test]
fn a_query_prints_only_its_rows_and_creates_nothing() {
    let place = Place::new();
    let ran = place.run(&["-e", "-- a comment first\nSELECT 1, 'a', NULL"]);
    assert_eq!(ran.err, "");
    assert_eq!(ran.rows(), "1\ta\tNULL\n");
    assert!(!place.path("warehouse").exists());
}

#[test]
fn the_version_is_printed() {
    let version = format!("tenon {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(Place::new().run(&["--version"]).rows(), version);
}

#[test]
fn misuse_exits_with_2() {
    let place = Place::new();
    for (arguments, message) in [
        (&["-e", "SELECT 1", "-f", "a.sql"][..], "cannot be used with"),
        (&["SELECT 1"], "unrecognized subcommand"),
        (&["-e", "SELECT 1", "check"], "runs no statements"),
        (&["--format", "xml"], "csv"),
        (&["--threads", "0"], "--threads"),
        (&["--io", "mmap"], "io_uring"),
        (&["--hiveconf", "name"], "then = and a value"),
        (&["--hivevar", "=1"], "then = and a value"),
    ] {
        place.run(arguments).assert_failed(2, message);
    }
    for size in ["", "256", "0G", "-1G", "lots", "2X", "MiB", "1.2.3G"] {
        place.run(&[&format!("--memory-limit={size}")]).assert_failed(2, "256MiB");
    }
}

#[test]
fn resources_can_be_chosen() {
    let place = Place::new();
    for size in ["256MiB", "2G", "1.5 gb", "512m", "300000000"] {
        let resources = ["--memory-limit", size, "--threads", "3", "--io", "pread"];
        assert_eq!(place.run_with_input(&resources, b"SELECT 1").rows(), "1\n");
    }
}

#[test]
fn the_warehouse_is_the_option_then_the_variable_then_the_default() {
    let place = Place::new();
    let create = |table: &str, variable: &str, arguments: &[&str]| {
        let mut command = place.tenon(&["-e", &format!("CREATE TABLE {table} (k INT)")]);
        command.args(arguments).env("TENON_WAREHOUSE", variable);
        Ran::from(command.output().unwrap()).rows();
    };
    create("a", "inherited", &["--warehouse", "given"]);
    create("b", "inherited", &[]);
    create("c", "", &[]);
    for (warehouse, table) in [("given", "a\n"), ("inherited", "b\n"), ("warehouse", "c\n")] {
        assert_eq!(place.run(&["--warehouse", warehouse, "-e", "SHOW TABLES"]).rows(), table);
    }
}

#[test]
fn variables_and_settings_take_every_spelling() {
    let ran = Place::new().run(&[
        "--hivevar=a=1",
        "-hivevar",
        "b=x=y",
        "-d",
        "c=3",
        "--define",
        "d=",
        "--hiveconf",
        "e=5",
        "-hiveconf",
        "f=6",
        "-e",
        "SELECT ${a}, '${hivevar:b}', ${c}, '${d}', ${hiveconf:e}, ${hiveconf:f}",
    ]);
    assert_eq!(ran.rows(), "1\tx=y\t3\t\t5\t6\n");
}

#[test]
fn a_wrong_setting_or_database_runs_nothing() {
    let place = Place::new();
    for (option, value) in [("--hiveconf", "tenon.nothing=1"), ("--database", "nothing")] {
        let ran = place.run(&[option, value, "-e", "SELECT 1"]);
        ran.assert_failed(1, "nothing");
        assert_eq!(ran.out, "");
    }
}

#[test]
fn a_database_can_be_chosen() {
    let place = Place::new();
    place.sql("CREATE DATABASE sales; CREATE TABLE sales.orders (k INT)");
    assert_eq!(place.run(&["--database", "Sales", "-e", "SHOW TABLES"]).rows(), "orders\n");
}

#[test]
fn reports_and_echoes_go_to_standard_error() {
    let place = Place::new();
    place.sql("CREATE TABLE t (k INT)");
    let insert = "INSERT INTO t VALUES (1), (2)";
    let report = "default.t: 2 rows added, 0 removed\n";
    for (flags, expected) in
        [(&[][..], report), (&["-S"], ""), (&["-v"], &format!("{insert};\n{report}"))]
    {
        let ran = place.run(&[flags, &["-e", insert]].concat());
        assert_eq!(ran.err, expected);
        assert_eq!(ran.rows(), "");
    }
}
