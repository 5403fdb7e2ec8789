use super::*;

/// A file's columns as `"id bigint, name string"`, and then its rows.
fn explore(name: &str, text: &str) -> Vec<String> {
    let (_folder, file) = saved(name, text.as_bytes());
    let columns = describe_text(&file, || true).unwrap().into_iter();
    let columns = columns.map(|(name, guess)| format!("{name} {}", guess.column_type()));
    let columns = Vec::from_iter(columns).join(", ");
    let options = ReadOptions { purpose: Purpose::Undeclared, ..table(&columns) };
    [vec![columns], load(name, text, &options).unwrap()].concat()
}

#[test]
fn a_type_holds_every_value_of_its_column() {
    for (values, expected) in [
        ("1 -9223372036854775808", "bigint"),
        ("1 9223372036854775808", "decimal(19,0)"),
        ("1 0.30000000000000004 1e-7 NaN", "double"),
        ("0.5 9007199254740993", "decimal(17,1)"),
        ("1.00000000000000000001 22", "decimal(22,20)"),
        ("0E-10 9007199254740993", "decimal(26,10)"),
        ("1e100 9007199254740993", "string"),
        ("1 007", "string"),
        ("+4712345678", "string"),
        ("1e999", "string"),
        ("TRUE false", "boolean"),
        ("2024-01-31", "date"),
        ("2024-01-31 2024-01-31T10:00:00Z", "timestamp"),
        ("2024-02-30", "string"),
        ("2024-01-31 1", "string"),
    ] {
        let mut guess = Guess::default();
        values.split(' ').for_each(|value| guess.merge(Guess::of(value)));
        assert_eq!(guess.column_type().to_string(), expected, "{values}");
    }
}

#[test]
fn a_file_shows_its_own_separator_and_header() {
    let usual = ["id bigint, name string", "1|a,b", "NULL|c"];
    assert_eq!(explore("a.csv", "\u{feff}id,name\r\n1,\"a,b\"\r\n\r\nNULL,c"), usual);
    assert_eq!(explore("a.csv", "Sales\n\nid;name\n1;a,b\n;c\n"), usual);
    assert_eq!(explore("a.txt", "id\tname\n1\ta,b\n\\N\tc\n"), usual);
    assert_eq!(explore("a.csv", "1,a\n2,b\n"), ["_c0 bigint, _c1 string", "1|a", "2|b"]);
    assert_eq!(explore("a.csv", ",n\n0,5\n"), ["_c0 bigint, n bigint", "0|5"]);
    assert_eq!(explore("a.csv", "n\n5\n"), ["n bigint", "5"]);
    assert_eq!(explore("000000_0", "a\x01\"b\n"), ["_c0 string, _c1 string", "a|\"b"]);
    let late = explore("a.csv", &format!("n,m\n{}x,1.5\n", "1,1\n".repeat(20_000)));
    assert_eq!(late[0], "n string, m double");
}

#[test]
fn json_has_a_column_for_every_key() {
    let text = "{\"id\":1,\"zip\":\"12\"}\n{\"day\":\"2024-01-31\",\"tags\":[1],\"id\":null}\n";
    let columns = "id bigint, zip string, day date, tags string";
    assert_eq!(explore("a", text), [columns, "1|12|NULL|NULL", "NULL|NULL|2024-01-31|[1]"]);
}
