use std::io::Write;

use flate2::write::GzEncoder;

use super::*;

const CLEAN: [&str; 2] = ["7|Ann; \"A\", B|2023-12-25", "8|Björn|NULL"];

fn orders() -> ReadOptions {
    table("id int, buyer string, paid_on date")
}

fn with_text(
    options: ReadOptions,
    row_format: RowFormat,
    properties: &[(&str, &str)],
) -> ReadOptions {
    ReadOptions { text: text_format(row_format, properties), ..options }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn untidy_csv_loads_as_the_clean_file_does() {
    for (name, text) in [
        ("a.csv", "id,buyer,paid_on\n7,@,2023-12-25\n8,Björn,\n"),
        ("a.csv", "7,@,2023-12-25\n8,Björn,"),
        ("A.CSV", "\u{feff}id,buyer,paid_on\r\n\r\n7,@,2023-12-25\r\n,,\r\n8,Björn,\r\n \r\n"),
        ("a.csv", "id,buyer,paid_on\r7,@,2023-12-25\r8,Björn,\r"),
        ("a.csv", "sep=;\n ID ;Buyer;Paid On\n7;@;25.12.2023\n8;Björn;NULL\n"),
        ("a.csv", "id, buyer, paid_on\n7, @, 2023-12-25\n8, Björn, \n"),
        ("a.csv", "7|@|2023-12-25\n8|Björn|\\N\n"),
        (
            "a.csv",
            "Orders,,\nas of,today,\nid,buyer,paid_on,\n\"7\", @ ,2023-12-25,\n8,Björn,\"\",\n",
        ),
        ("a.tsv", "Orders\n\npaid_on\tid\tbuyer\n25 Dec 2023\t7\t@\n\t8\tBjörn"),
    ] {
        let text = text.replace('@', r#""Ann; ""A"", B""#);
        assert_eq!(load(name, &text, &orders()).unwrap(), CLEAN, "{text}");
        assert_eq!(load(&format!("{name}.gz"), gzip(&text), &orders()).unwrap(), CLEAN);
    }
}

#[test]
fn what_does_not_fit_names_file_line_column_and_fix() {
    for (text, phrases) in [
        (
            "id,buyer,paid_on\n1,\"a\nb\",\n\nx,c,\n",
            &["a.csv, line 5", "column id", "'x'", "lenient"][..],
        ),
        ("1,a,05/06/2023\n", &["line 1", "05/06/2023", "tenon.csv.date.order"]),
        ("nr,who,when\n1,a,\n", &["line 1", "skip.header.line.count"]),
        ("id,buyr,paid_on\n1,a,\n", &["no column buyer", "buyr"]),
        ("id,buyer,paid_on,note\n", &["table has no column note"]),
        ("id,buyer,paid_on,ID\n", &["two columns"]),
        (",id,buyer,paid_on\n0,1,a,\n", &["line 2", "field 1"]),
        ("1,a,\n2,b\n", &["line 2", "expected 3 fields", "found 2"]),
        ("1,a,\n2,b,c,\n", &["line 2", "found 4"]),
        ("1,a,\n2,b,,c\n", &["line 2", "found 4"]),
        ("1,a,\n2,\"b,\n3,c,\n", &["line 2", "never closes"]),
        ("1,a,\n2,\"b\"c,\n", &["line 2", "closing quote"]),
        ("1,a,\nid,buyer,paid_on\n2,b,\n", &["line 2 looks like the header"]),
        ("1;2,5;3,5\n", &["could separate"]),
    ] {
        assert_fails(load("a.csv", text, &orders()), phrases);
    }
    let zipped = gzip("1,a,\n");
    for length in 0..zipped.len() {
        assert_fails(load("a.csv.gz", &zipped[..length], &orders()), &["truncated"]);
    }
}

#[test]
fn one_clear_value_settles_a_files_conventions() {
    let options = table("day date, price double");
    let text = "05/06/2023;1.500\n25/06/2023;2,5\n";
    assert_eq!(load("a.csv", text, &options).unwrap(), ["2023-06-05|1500.0", "2023-06-25|2.5"]);
    assert_fails(load("a.csv", ";1.500\n", &options), &["line 1", "tenon.csv.decimal.mark"]);
    let told = [("tenon.csv.date.order", "mdy"), ("tenon.csv.decimal.mark", ".")];
    let options = with_text(options, RowFormat::Undeclared, &told);
    assert_eq!(load("a.csv", "05/06/2023;1.500\n", &options).unwrap(), ["2023-05-06|1.5"]);
}

#[test]
fn a_clear_value_settles_the_conventions_from_anywhere_in_the_file() {
    let options = table("day date, amount int, note string");
    let file = |first: &str, last: &str| {
        let filler = format!(";1;{}\n", "x".repeat(900)).repeat(80);
        format!("day;amount;note\n{first};\n{filler}{last};\n")
    };
    let ends = |text: String, options: &ReadOptions| {
        load("a.csv", text, options).map(|rows| format!("{} {}", rows[0], rows[81]))
    };
    for options in [&options, &ReadOptions { lenient: true, ..options.clone() }] {
        let loaded = ends(file("05/06/2023;2.000", "25/06/2023;3,0"), options);
        assert_eq!(loaded.unwrap(), "2023-06-05|2000|NULL 2023-06-25|3|NULL");
    }
    assert_fails(ends(file(";1", ";2.000"), &options), &["line 83", "tenon.csv.decimal.mark"]);
    let mixed = file("05/06/2023;1", "25/06/2023;1;\n06/25/2023;1");
    assert_fails(ends(mixed, &options), &["line 2", "tenon.csv.date.order"]);
    let tabs = |first| file(first, ";3,0").replace(';', "\t");
    assert_eq!(ends(tabs(";2"), &options).unwrap(), "NULL|2|NULL NULL|3|NULL");
    assert_fails(ends(tabs(";2.000"), &options), &["line 83", "tenon.csv.decimal.mark"]);
}

#[test]
fn a_header_that_names_every_column_decides_under_any_row_format() {
    let names = || table("first string, last string");
    let skip = ("skip.header.line.count", "1");
    for (name, text, row_format, properties) in [
        ("a.txt", "Last\tFirst\nLee\tAnn\n", RowFormat::Undeclared, &[][..]),
        ("a.csv", "Last;First\nLee;Ann\n", RowFormat::Delimited, &[("field.delim", ",")]),
        ("a.txt", "last,first\nLee,Ann\n", RowFormat::Delimited, &[("field.delim", ","), skip]),
        ("a.txt", "\"last\",first\nLee,Ann\n", RowFormat::Csv, &[skip]),
        ("a.txt", "last,given\nAnn,Lee\n", RowFormat::Csv, &[skip]),
    ] {
        let options = with_text(names(), row_format, properties);
        assert_eq!(load(name, text, &options).unwrap(), ["Ann|Lee"], "{text}");
    }
    assert_eq!(load("a.txt", "word\n", &table("word string")).unwrap(), ["word"]);
}

#[test]
fn rows_of_separators_are_counted() {
    let options = orders();
    assert_eq!(load("a.csv", "1,a,\n,,\n\n, ,\n", &options).unwrap(), ["1|a|NULL"]);
    assert_eq!(options.empty_rows.load(std::sync::atomic::Ordering::Relaxed), 2);
}

#[test]
fn other_encodings_need_a_bom_or_the_property() {
    let latin = b"1,a,\n8,Bj\xf6rn,\n";
    assert_fails(load("a.csv", latin, &orders()), &["line 2", "serialization.encoding"]);
    let told =
        with_text(orders(), RowFormat::Undeclared, &[("serialization.encoding", "ISO-8859-1")]);
    assert_eq!(load("a.csv", latin, &told).unwrap()[1], CLEAN[1]);
    assert_eq!(load("a.csv", "\u{feff}8,Björn,\n", &told).unwrap(), [CLEAN[1]]);
    let wide: Vec<_> = "\u{feff}8\tBjörn\t\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_fails(load("a.tsv", &wide[2..], &orders()), &["UTF-16", "serialization.encoding"]);
    assert_eq!(load("a.tsv", wide, &orders()).unwrap(), [CLEAN[1]]);
}

#[test]
fn a_declared_row_format_gives_hives_rows() {
    let commas = with_text(orders(), RowFormat::Delimited, &[("field.delim", ",")]);
    for name in ["a.csv", "a.txt"] {
        let loaded = load(name, "1,\"a\",,\r\n\n,,\n2,\\N,\\N,\n", &commas);
        assert_eq!(loaded.unwrap(), ["1|\"a\"|NULL", "NULL||NULL", "2|NULL|NULL"]);
        assert_fails(load(name, "1,\"a,b\",\n", &commas), &["line 1", "OpenCSVSerde"]);
    }
    let headed = "id,buyer,paid_on\n1,\"a,b\",\n";
    assert_eq!(load("a.csv", headed, &commas).unwrap(), ["1|a,b|NULL"]);
    assert_fails(load("a.txt", "id,buyer,paid_on\n", &commas), &["skip.header.line.count"]);
    assert_fails(load("a.txt", "1\ta\t\n", &orders()), &["TERMINATED BY '\\t'"]);
    let lenient = ReadOptions { lenient: true, ..commas };
    let loaded = load("a.csv", "x,a\n\n1.9,b,2023-02-30,c\n", &lenient);
    assert_eq!(loaded.unwrap(), ["NULL|a|NULL", "NULL|NULL|NULL", "1|b|2023-03-02"]);
}

#[test]
fn escapes_markers_headers_and_footers_follow_the_properties() {
    let properties = [
        ("field.delim", "44"),
        ("escape.delim", "\\"),
        ("skip.header.line.count", "1"),
        ("skip.footer.line.count", "2"),
    ];
    let options = with_text(table("a string, b string"), RowFormat::Delimited, &properties);
    let text = format!("head\n{}sum\nend", "x\\,y\\n,\\\\N\n\\N,\\\\\n".repeat(100));
    assert_eq!(load("0", text, &options).unwrap(), ["x,y\n|\\N", "NULL|\\"].repeat(100));
    let serde = [("separatorChar", "\t"), ("quoteChar", "'"), ("escapeChar", "\\")];
    let options = with_text(options, RowFormat::Csv, &serde);
    assert_eq!(load("0", "'it\\'s\t''\\n'\t\n", &options).unwrap(), ["it's\t'\\n|"]);
    assert_fails(TextFormat::new(RowFormat::Delimited, [("field.delim", "||")]), &["one ASCII"]);
    let endless = [("skip.header.line.count", "99999999999")];
    assert_fails(TextFormat::new(RowFormat::Delimited, endless), &["up to 1000000"]);
}

#[test]
fn a_scan_projects_and_reads_added_columns_as_null() {
    let scan = ReadOptions { purpose: Purpose::Scan, projection: Some(vec![2, 0]), ..orders() };
    assert_eq!(load("0", "1\x01a\n", &scan).unwrap(), ["NULL|1"]);
    assert_fails(load("0", "1,a,\n", &scan), &["TERMINATED BY ','"]);
    let count = ReadOptions { projection: Some(Vec::new()), ..scan };
    assert_eq!(load("0", "1\x01a\n2\x01b\n", &count).unwrap().len(), 2);
}

#[test]
fn ranges_of_a_large_file_give_each_row_once_and_true_lines() {
    let options = table("id int, note string");
    for (name, head, separator, note, lines_per_row) in [
        ("a.csv", "\u{feff}id,note\n", ',', "\"0,x\n1,y\n\"", 3),
        ("a.txt", "", '\x01', "5\" é", 1),
    ] {
        let line = |id| format!("{id}{separator}{note}\n");
        let text = head.to_owned() + &(0..2000).map(line).collect::<String>();
        let loaded = load(name, &text, &options).unwrap();
        assert!(
            loaded.into_iter().eq((0..2000).map(|id| format!("{id}|{}", note.trim_matches('"'))))
        );
        let bad_line = head.lines().count() + 500 * lines_per_row + 1;
        let damaged = text.replace(&format!("\n500{separator}"), &format!("\nx{separator}"));
        assert_fails(load(name, damaged, &options), &[&format!("line {bad_line}:")]);
    }
}

#[test]
fn csv_reads_what_the_csv_library_writes() {
    fn property(cells: Vec<(Vec<u8>, Vec<u8>)>) -> bool {
        let pieces = ["\"", ",", "\n", "\r\n", " ", "é", "word", ";"];
        let text = |picks: &[u8]| {
            picks.iter().map(|it| pieces[usize::from(it % 8)]).collect::<String>() + "."
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["a", "b"]).unwrap();
        cells.iter().for_each(|(a, b)| writer.write_record([text(a), text(b)]).unwrap());
        let loaded = load("a.csv", writer.into_inner().unwrap(), &table("a string, b string"));
        loaded
            .unwrap()
            .into_iter()
            .eq(cells.iter().map(|(a, b)| format!("{}|{}", text(a), text(b))))
    }
    crate::values::tests::check(property as fn(_) -> _);
}
