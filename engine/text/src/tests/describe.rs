use super::*;

/// A file's columns as `"id bigint, name string"`, and then its rows.
fn explore(name: &str, text: &str) -> Vec<String> {
    try_exploring(name, text, false).unwrap()
}

fn try_exploring(name: &str, text: &str, lenient: bool) -> Result<Vec<String>> {
    let (_folder, file) = saved(name, text.as_bytes());
    let columns = describe_text(&file, lenient, 2, || true)?.into_iter();
    let columns =
        columns.map(|(name, guess)| format!("{} {}", undeclared_name(&name), guess.column_type()));
    let columns = Vec::from_iter(columns).join(", ");
    let options = ReadOptions { purpose: Purpose::Undeclared, lenient, ..table(&columns) };
    Ok([vec![columns], load(name, text, &options)?].concat())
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

#[test]
fn what_data_frames_write_keeps_its_rows_and_types() {
    assert_eq!(explore("a.csv", "x\n1\n\n3\n"), ["x bigint", "1", "NULL", "3"]);
    assert_eq!(
        explore("a.csv", "x\ninf\n-inf\nnan\n"),
        ["x double", "Infinity", "-Infinity", "NaN"]
    );
    assert_eq!(explore("a.csv", "tags\na|b\nc|d\n"), ["tags string", "a|b", "c|d"]);
    assert_eq!(explore("a.csv", "tags\na;1\nc;2\n"), ["tags string", "a;1", "c;2"]);
    for text in ["sep=;\na;b\n1;2\n", "a,b,\n1,2,\n"] {
        assert_eq!(explore("a.csv", text), ["a bigint, b bigint", "1|2"]);
    }
    let ambiguous = try_exploring("a.csv", "a;b\n1.500;x\n", false);
    assert_fails(ambiguous, &["'1.500' is ambiguous", "declare a table"]);
}

#[test]
fn each_name_has_its_own_column() {
    let keys = "{\"ab\":1}\n{\"a.b\":2,\"\":3}\n";
    assert_eq!(explore("a", keys), ["ab bigint, a_b bigint, _ bigint", "1|NULL|NULL", "NULL|2|3"]);
    let options = ReadOptions { purpose: Purpose::Undeclared, ..table("a_b bigint") };
    assert_fails(load("a.csv", "a.b,a_b\n1,2\n", &options), &["two columns are named a_b"]);
    let endless = String::from_iter((0..=10_000).map(|key| format!("{{\"{key}\":1}}\n")));
    assert_fails(try_exploring("a", &endless, false), &["a: ", "10000 different keys"]);
}

#[test]
fn units_and_totals_are_not_taken_for_rows() {
    let long = format!("name,n\n{}Grand total:,200\n\n", "a,2\n".repeat(100));
    for (text, cause) in [
        ("id,n\n1,5\n2,7\nTotal,\n", "the last row, with 'Total', looks like totals"),
        ("id,name,n\n1,a,0.1\n2,b,0.2\nYhteensä,,0.3\n", "'Yhteensä', looks like totals"),
        (&long, "'Grand total:', looks like totals"),
        ("name,n\n,kg\na,5\nb,7\n", "the row under the header, with 'kg', looks like units"),
        ("Who,,Sales\nid,name,n\n1,a,5\n", "with 'id', looks like units or names"),
    ] {
        assert_fails(try_exploring("a.csv", text, false), &["a.csv", cause]);
        assert_eq!(try_exploring("a.csv", text, true).unwrap().len(), text.trim().lines().count());
    }
}

#[test]
fn an_odd_first_or_last_row_is_still_a_row() {
    for rows in [
        "Shell,5\nBP,7\nTotal,9",
        "a,1\nb,2\nc,3",
        "a,1\nb,2\n,3",
        "1,10\n2,20\nA3,30",
        "NA,NA\n1,2\n3,4",
        "Bo,secret\nAl,3\nCy,4",
        "A1,\n2,a\n3,b",
    ] {
        let read = explore("a.csv", &format!("k,v\n{rows}"));
        assert_eq!(read[1..].join("\n").replace('|', ",").replace("NULL", ""), rows);
    }
}

#[test]
fn a_file_of_many_pieces_is_described_as_a_whole() {
    let lines = |line: fn(usize) -> String| String::from_iter((0..600).map(line));
    let rows = lines(|n| format!("{n},\"a\nb\",{}\n", if n == 333 { "0.5" } else { "1" }));
    let csv = explore("rows.csv", &format!("k,s,v\n{rows}"));
    assert_eq!((&*csv[0], csv.len()), ("k bigint, s string, v double", 601));
    let error = try_exploring("rows.csv", &format!("k,s,v\n{rows}Total,,599.5\n"), false);
    assert!(error.unwrap_err().to_string().contains("total"));

    let objects = lines(|n| match n {
        300 => "{\"late\": true, \"k\": 0.5}\n".into(),
        599 => "{\"last\": \"2024-01-31\"}\n".into(),
        _ => format!("{{\"k\": {n}}}\n"),
    });
    assert_eq!(explore("rows.jsonl", &objects)[0], "k double, late boolean, last date");
}
