//! How rows are printed.

use serde_json::{Value, json};

use crate::place::Place;

#[track_caller]
fn print(format: &str, query: &str) -> String {
    Place::new().run(&["--format", format, "-e", query]).rows()
}

#[test]
fn hive_has_a_header_only_on_request() {
    let query = "SELECT t.*, 1e7 FROM (SELECT 1 AS k) t";
    assert_eq!(print("hive", query), "1\t1.0E7\n");
    let with_header = format!("SET hive.cli.print.header=true; {query}");
    assert_eq!(print("hive", &with_header), "t.k\t_c1\n1\t1.0E7\n");
}

#[test]
fn csv_quotes_whatever_could_be_misread() {
    let query = r#"SELECT NULL AS a, '' AS b, 'x,y' AS `c,d`, 'say "hi"' AS e, '1\n2' AS f,
        '\r' AS g, '\\N' AS h, ' plain ' AS i, 1.5 AS j"#;
    let text = print("csv", query);
    let row = ",\"\",\"x,y\",\"say \"\"hi\"\"\",\"1\n2\",\"\r\",\"\\N\", plain ,1.5\n";
    assert_eq!(text, format!("a,b,\"c,d\",e,f,g,h,i,j\n{row}"));
    let read = csv::Reader::from_reader(text.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!(read, vec!["", "", "x,y", "say \"hi\"", "1\n2", "\r", "\\N", " plain ", "1.5"]);
}

#[test]
fn csv_and_tsv_load_again_as_the_same_rows() {
    let place = Place::new();
    place.sql(
        r#"CREATE TABLE t (s STRING, b BINARY, d DOUBLE); INSERT INTO t VALUES
        ('a\tb', 'abcd', 1.125), ('c,"d"\r\n', '\n', NULL), (' ', NULL, NULL), ('', '', -1e10),
        ('\\N', NULL, 0), (NULL, '=1', 0), (' s;b|d', 'NULL', 0)"#,
    );
    for (format, columns) in [("csv", "*"), ("tsv", "*"), ("csv", "s"), ("csv", "b"), ("tsv", "d")]
    {
        let query = format!("SELECT {columns} FROM t");
        let text = place.run(&["--format", format, "-e", &query]).rows();
        place.write(&format!("out.{format}"), &text);
        let reloaded = place.sql(&format!(
            "CREATE TEMPORARY TABLE u AS {query} LIMIT 0;
            LOAD DATA LOCAL INPATH 'out.{format}' INTO TABLE u; SELECT * FROM u"
        ));
        assert_eq!(reloaded, place.sql(&query), "{text}");
    }
}

#[test]
fn text_stays_text_in_a_spreadsheet() {
    let query = "SELECT '=1+1' AS `@a`, -5 AS b, '-5,0' AS c, 'é' AS d";
    assert_eq!(print("spreadsheet", query), "\u{feff}'@a,b,c,d\n'=1+1,-5,\"'-5,0\",é\n");
}

#[test]
fn json_is_valid_for_every_kind_of_value() {
    let query = r#"SELECT NULL AS a, 'q"\\\n\001é' AS b, 1.5 AS c, true AS d, 1e7 AS e,
        CAST('NaN' AS DOUBLE) AS f, DATE '2024-02-29' AS g, CAST('hi' AS BINARY) AS h,
        array(CAST('-Infinity' AS DOUBLE), NULL) AS i, map(1, 'x') AS j"#;
    let expected = json!({
        "a": null, "b": "q\"\\\n\u{1}é", "c": 1.5, "d": true, "e": 1e7, "f": "NaN",
        "g": "2024-02-29", "h": "aGk=", "i": ["-Infinity", null], "j": {"1": "x"},
    });
    assert_eq!(serde_json::from_str::<Value>(&print("json", query)).unwrap(), expected);
}

#[test]
fn every_column_has_a_name_of_its_own() {
    let query = "SELECT * FROM (SELECT 1 AS k, 2 AS v) a, (SELECT 3 AS k) b";
    assert_eq!(print("json", query), "{\"a.k\":1,\"v\":2,\"b.k\":3}\n");
    assert_eq!(print("csv", "SELECT k, k, 3 AS k_1 FROM (SELECT 1 AS k) t"), "k,k_2,k_1\n1,1,3\n");
}

#[test]
fn no_rows_leave_only_the_header() {
    for (format, expected) in [("hive", ""), ("csv", "k\n"), ("json", ""), ("table", "k\n-\n")] {
        assert_eq!(print(format, "SELECT 1 AS k FROM range(0, 0)"), expected);
    }
}

#[test]
fn a_table_aligns_wide_text_and_shows_control_characters() {
    let query = r"SELECT '北京市' AS city, 5 AS n, 'a\tb' AS note
        UNION ALL SELECT 'Oslo', 1000, '\033[2J' UNION ALL SELECT NULL, NULL, 'x' ORDER BY n";
    let expected = [
        r"city   |    n | note",
        r"-------+------+--------",
        r"NULL   | NULL | x",
        r"北京市 |    5 | a\tb",
        r"Oslo   | 1000 | \x1b[2J",
    ];
    assert_eq!(print("table", query).lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_table_widens_for_later_rows_and_loses_none() {
    let text = print("table", "SELECT value AS k FROM range(0, 150000) ORDER BY k");
    let numbers: Vec<u32> = text.lines().filter_map(|line| line.trim().parse().ok()).collect();
    assert!(numbers.into_iter().eq(0..150_000));
    assert!(text.contains("\n     k\n------\n"));
}

#[test]
fn many_batches_keep_their_order() {
    let query = "SELECT value FROM range(0, 200000) ORDER BY value DESC";
    let text = Place::new().run(&["--threads", "4", "-e", query]).rows();
    assert!(text.lines().map(|line| line.parse::<u32>().unwrap()).eq((0..200_000).rev()));
}
