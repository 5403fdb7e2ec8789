use quickcheck::{Gen, QuickCheck};
use serde_json::json;

use super::*;

#[test]
fn lines_are_read_as_people_save_them() {
    let text = "\u{feff}{\"id\":9007199254740993,\"Unit Price\":12345678901234567890.12}\r\n\r\n  \
                { \"unitPrice\" : \"1e2\", \"ID\" : 2.0, \"note\": \"a\\\"\\u00e9\\ud83d\\ude00\" }\n\
                \u{feff}{\"note\":{\"a\": [1, \"}\"]},\"id\":\"\"}\n{\"note\":1.50,\"id\":null}\n{}";
    let expected = [
        "9007199254740993|12345678901234567890.12|NULL",
        "2|100.00|a\"é😀",
        "NULL|NULL|{\"a\": [1, \"}\"]}",
        "NULL|NULL|1.50",
        "NULL|NULL|NULL",
    ];
    let options = table("id bigint, unit_price decimal(22,2), note string");
    for name in ["a.jsonl", "a.JSON", "a.ndjson", "000000_0"] {
        assert_eq!(load(name, text, &options).unwrap(), expected, "{name}");
    }
    let options = table("at timestamp, ok boolean, raw binary, ratio double");
    let text = r#"{"at":"2024-01-31T10:00:00.5+01:00","ok":true,"raw":"aGk=","ratio":NaN}"#;
    assert_eq!(load("a.json", text, &options).unwrap(), ["2024-01-31 09:00:00.5|true|hi|NaN"]);
}

#[test]
fn errors_give_the_file_the_line_and_the_column() {
    let options = table("id int, name string");
    for (line, phrase) in [
        (r#"{"id":3000000000}"#, "column id: '3000000000' is out of range"),
        (r#"{"id":1.5}"#, "column id: '1.5' has a fraction"),
        (r#"{"id":[1]}"#, "column id: '[1]' is not a valid INT"),
        (r#"{"id":1,"nmae":"x"}"#, "the table has no column nmae"),
        (r#"{"id":1,"ID":2}"#, "two keys stand for column id"),
        (r#"{"name":"é","id":01}"#, "a whole JSON value at character 18"),
        (r#"{"name":"cut"#, "a whole JSON value at character 9"),
        (r#"{"id":1"#, "expected , or } at character 8"),
        (r#"{"id":1,}"#, "a key in double quotes"),
        (r#"{"id":1}{"id":2}"#, "the end of the line at character 9"),
        (r#"[{"id":1}]"#, "jq -c '.[]'"),
        ("{\n\"id\":1}", "jq -c ."),
    ] {
        let text = "{\"id\":0}\n\n".repeat(300) + line;
        assert_fails(load("a.jsonl", text, &options), &["a.jsonl, line 601", phrase]);
    }
}

#[test]
fn keys_may_be_left_out_but_not_a_partition() {
    let text = r#"{"id":1,"day":"x"}"#;
    let scan = ReadOptions { purpose: Purpose::Scan, ..table("id int") };
    assert_eq!(load("a.json", text, &scan).unwrap(), ["1"]);
    let partitioned = ReadOptions { partition_columns: 1, ..table("id int, day string") };
    assert_eq!(load("a.json", text, &partitioned).unwrap(), ["1|x"]);
    assert_fails(load("a.json", r#"{"id":1}"#, &partitioned), &["PARTITION (day = ...)"]);
}

#[test]
fn one_text_column_takes_whole_lines_unless_json_is_declared() {
    let (text, options) = (r#"{"line":"x"}"#, table("line string"));
    assert_eq!(load("a.json", text, &options).unwrap(), [text]);
    let declared = ReadOptions { text: text_format(RowFormat::Json, &[]), ..options };
    assert_eq!(load("a", text, &declared).unwrap(), ["x"]);
}

#[test]
fn what_serde_writes_reads_back_and_no_cut_of_it_panics() {
    fn property(rows: Vec<(i64, String)>, cut: usize) -> bool {
        let lines = rows.iter().map(|(id, name)| format!("{}\n", json!({"id": id, "name": name})));
        let (text, options) = (String::from_iter(lines), table("id bigint, name string"));
        let expected = Vec::from_iter(rows.iter().map(|(id, name)| format!("{id}|{name}")));
        let partial = load("a.json", &text.as_bytes()[..cut % (text.len() + 1)], &options);
        load("a.json", &text, &options).unwrap() == expected
            && partial.ok().is_none_or(|partial| expected.starts_with(&partial))
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(40, 7)).quickcheck(property as fn(_, _) -> _);
}
