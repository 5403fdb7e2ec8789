//! `tenon check` and `tenon inspect`, and what statements make of damage.

use std::fs;
use std::path::PathBuf;

use crate::place::Place;

fn with_table() -> Place {
    let place = Place::new();
    place.sql(
        "CREATE TABLE t (k INT, s STRING) PARTITIONED BY (p INT)
           CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS;
         INSERT INTO t VALUES (1, 'oak', 1), (5, NULL, 1), (2, 'ash', 2), (3, 'elm', 3);
         CREATE TABLE text (k INT) LOCATION 'text'; INSERT INTO text VALUES (1)",
    );
    place
}

fn file_of(place: &Place, partition: &str) -> PathBuf {
    let folder = place.path("warehouse/t").join(partition);
    place.files().into_iter().find(|path| path.starts_with(&folder)).unwrap()
}

#[test]
fn check_reports_each_table_and_names_each_faulty_file() {
    let place = with_table();
    let sound = "default.t: ok, 4 rows in 3 files\ndefault.text: ok, 1 row in 1 file\n";
    assert_eq!(place.run(&["check"]).rows(), sound);
    assert_eq!(place.run(&["check", "-S", "--warehouse", "warehouse", "default.T"]).rows(), "");
    place.run(&["check", "tt"]).assert_failed(1, "table default.tt does not exist");
    place.run(&["--warehouse", "nowhere", "check"]).assert_failed(1, "nowhere: No such file");

    let [cut, lost] = ["p=1", "p=2"].map(|partition| file_of(&place, partition));
    fs::write(&cut, "TENON").and_then(|()| fs::remove_file(&lost)).unwrap();
    place.write("text/000000_0", "one\n");
    let ran = place.run(&["check"]);
    assert_eq!(ran.out, "default.t: 2 faults\ndefault.text: 1 fault\n");
    for path in [cut, lost, "text/000000_0".into()] {
        ran.assert_failed(1, path.to_str().unwrap());
    }
}

#[test]
fn a_damaged_partition_spares_the_others_and_can_be_replaced() {
    let place = with_table();
    let [flipped, lost] = ["p=1", "p=2"].map(|partition| file_of(&place, partition));
    let mut bytes = fs::read(&flipped).unwrap();
    bytes[16] ^= 1;
    fs::write(&flipped, bytes).and_then(|()| fs::remove_file(&lost)).unwrap();
    for (p, path) in [(1, flipped), (2, lost)] {
        let ran = place.run(&["-e", &format!("SELECT * FROM t WHERE p = {p}")]);
        ran.assert_failed(1, path.to_str().unwrap());
    }
    let third = "SELECT a.s FROM t a JOIN t b ON a.k = b.k WHERE a.p = 3 AND b.p > 2";
    assert_eq!(place.sql(third), "elm\n");
    place
        .sql("INSERT OVERWRITE TABLE t VALUES (7, 'yew', 1); ALTER TABLE t DROP PARTITION (p = 2)");
    assert_eq!(place.sql("SELECT s FROM t ORDER BY k"), "elm\nyew\n");
    place.run(&["check"]).rows();
}

#[test]
fn a_table_without_its_manifest_is_neither_read_nor_written() {
    let place = with_table();
    fs::remove_file(place.path("warehouse/t/_tenon/manifest")).unwrap();
    let before = place.files();
    for statement in [
        "SELECT count(*) FROM t",
        "INSERT OVERWRITE TABLE t VALUES (1, 'a', 1)",
        "CREATE TABLE IF NOT EXISTS t (k INT); TRUNCATE TABLE t",
        "PURGE TRASH; ALTER TABLE t COMPACT",
    ] {
        place
            .run(&["-e", statement])
            .assert_failed(1, "t/_tenon/manifest is damaged: it is missing");
    }
    place.run(&["check"]).assert_failed(1, "manifest is damaged");
    assert_eq!(place.files(), before);
    assert_eq!(place.sql("DROP TABLE t; SHOW TABLES"), "text\n");
    assert!(place.sql("SHOW TRASH").starts_with("default.t\ttable\t2"));
}

#[test]
fn inspect_shows_each_column_of_each_segment() {
    let place = with_table();
    let file = file_of(&place, "p=1");
    let ran = place.run(&["inspect", "--format", "csv", file.to_str().unwrap()]);
    assert!(
        ran.err.contains("with 2 rows in 1 segment and 1 page\nbucket 0 of CLUSTERED BY"),
        "{ran:?}"
    );
    let rows = ran.rows();
    let lines = Vec::from_iter(rows.lines());
    assert_eq!(lines[0], "segment,column,type,rows,nulls,pages,bytes,encodings,min,max,exact");
    assert_eq!(lines[1], "0,k,int,2,0,1,8,plain,1,5,true");
    assert!(lines[2].starts_with("0,s,string,2,1,1,") && lines[2].ends_with(",oak,oak,true"));
    for other in ["text/000000_0", "text", "nothing"] {
        place.run(&["inspect", other]).assert_failed(1, other);
    }
}

#[test]
fn a_copy_of_a_warehouse_is_whole_and_apart() {
    let place = with_table();
    place.sql(
        "CREATE EXTERNAL TABLE e (k INT); INSERT INTO e VALUES (1); INSERT OVERWRITE TABLE e VALUES (2);
         CREATE TABLE gone AS SELECT 3 AS k; DROP TABLE gone; TRUNCATE TABLE t PARTITION (p = 1)",
    );
    place.copy("warehouse", "copy");
    let in_copy = |statements| place.run(&["--warehouse", "copy", "-e", statements]).rows();
    let everything = "SELECT count(*) FROM t; SELECT k FROM e ORDER BY k; SHOW TABLES LIKE 'gone'";
    in_copy("RESTORE TABLE t; RESTORE TABLE e; RESTORE TABLE gone; INSERT INTO e VALUES (4)");
    assert_eq!(place.sql(everything), "2\n2\n");
    fs::remove_dir_all(place.path("warehouse")).unwrap();
    assert_eq!(in_copy(everything), "4\n1\n4\ngone\n");
    place.run(&["--warehouse", "copy", "check"]).rows();
}

#[test]
fn bash_completes_options_and_their_values() {
    let place = Place::new();
    place.write("completions", place.run(&["completions", "bash"]).rows());
    let complete = |before: &str, begun: &str| {
        let script = format!(
            ". ./completions; COMP_WORDS=(tenon {before} {begun}); COMP_CWORD=2
             _tenon tenon {begun} {before}; echo ${{COMPREPLY[@]}}"
        );
        place.program("bash").args(["-c", &script]).output().unwrap().stdout
    };
    assert_eq!(complete("-S", "--wareh"), b"--warehouse\n");
    assert_eq!(complete("--format", "js"), b"json\n");
}
