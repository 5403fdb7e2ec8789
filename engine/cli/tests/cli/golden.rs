//! A warehouse that an earlier build wrote, and that every later one must read.

use crate::place::Place;

const TYPES: &str = "\
NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL
false|-128|-32768|-2147483648|-9223372036854775808|-Infinity|NaN|-0.0000000001|||a   |low|\
0001-01-01|0001-01-01 00:00:00
true|127|32767|2147483647|9223372036854775807|1.5|1.0E300|1234567890123456789012345678.0123456789|\
Ærø 北京|nine nine|four|high|9999-12-31|9999-12-31 23:59:59.999999
";

/// Runs statements on a copy, since a write would delete trash that is so old.
fn rows(statements: &str) -> String {
    let place = Place::new();
    place.copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/warehouse"), "warehouse");
    let rows = place.sql(statements).replace('\t', "|");
    place.run(&["check"]).rows();
    rows
}

#[test]
fn every_type_is_read_from_files_and_from_partitions() {
    for table in ["types", "types_v2", "parquet"] {
        assert_eq!(rows(&format!("SELECT * FROM {table} ORDER BY i")), TYPES, "{table}");
    }
    let same = ["b", "i", "f", "d", "n", "day", "moment"].map(|c| format!("p.{c} <=> types.{c}"));
    let query =
        format!("SELECT p.t, p.text FROM parts p JOIN types ON {} ORDER BY 1", same.join(" AND "));
    assert_eq!(rows(&query), "NULL|NULL\n-128|\n127|a/b=c\n");
}

#[test]
fn definitions_and_older_layouts_are_read() {
    assert_eq!(
        rows("SHOW PARTITIONS shop.orders"),
        "day=2024-01-31\nday=2024-02-01\nday=2024-02-02\n"
    );
    assert_eq!(rows("SELECT * FROM shop.notes ORDER BY id LIMIT 1"), "996|order 996\n");
    assert!(rows("DESC DATABASE EXTENDED shop").starts_with("shop|described|"));
    assert!(rows("DESC types").contains("any text"));
    let join = "CREATE TABLE new CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS
                  AS SELECT value AS id FROM range(990, 2000);
                SET tenon.join.strategy = smb;
                SELECT count(*), count(note) FROM shop.orders o JOIN new ON o.id = new.id";
    assert_eq!(rows(join), "18|8\n");
}

#[test]
fn every_kind_of_trash_is_restored() {
    let restored =
        |table| rows(&format!("RESTORE TABLE {table}; SELECT * FROM {table} ORDER BY 1"));
    assert_eq!(
        rows("SELECT * FROM overwritten ORDER BY k; SELECT * FROM text"),
        "2|1\n3|2\n4|1\n2|new|1\n"
    );
    assert_eq!(restored("overwritten"), "1|1\n4|1\n");
    assert_eq!(restored("text"), "1|old|1\n");
    assert_eq!(restored("shop.dropped"), "still here\n");
}
