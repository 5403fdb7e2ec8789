use arrow::compute::concat_batches;
use tenon_text::{Rules, parse};

use super::*;

/// Writes columns of texts, checks that they read back the same, and returns the file's bytes.
fn written(columns: &str, texts: &[Vec<Option<&str>>], format: FileFormat) -> Result<Vec<u8>> {
    let mut options = ReadOptions { purpose: Purpose::Scan, ..table(columns) };
    let arrays = options.schema.fields().iter().zip(texts).map(|(field, texts)| {
        parse(texts.iter().copied(), ColumnType::of_field(field).unwrap(), Rules::Cast, false)
            .unwrap()
    });
    let batch = RecordBatch::try_new(options.schema.clone(), arrays.collect())?;
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("000000_0");
    let mut writer = FileWriter::create(&path, batch.schema(), &format)?;
    writer.write(&batch)?;
    writer.finish()?;
    if let FileFormat::Text(text) = format {
        options.text = text;
    }
    assert_eq!(concat_batches(&options.schema, &batches(&path, &options).unwrap())?, batch);
    Ok(fs::read(path).unwrap())
}

fn delimited(properties: &[(&str, &str)]) -> FileFormat {
    FileFormat::Text(text_format(
        RowFormat::Delimited,
        &[&[("field.delim", ",")], properties].concat(),
    ))
}

fn csv(properties: &[(&str, &str)]) -> FileFormat {
    FileFormat::Text(text_format(RowFormat::Csv, properties))
}

#[test]
fn every_type_survives_every_format() {
    let columns =
        "a boolean, b bigint, c float, d decimal(4,2), e char(3), f binary, g date, h timestamp";
    let values = ["true", "-1", "1e10", "1.5", "é", "hi", "0001-01-01", "2020-01-02 03:04:05.6"];
    let texts = values.map(|value| vec![Some(value), None]);
    let line = "true,-1,1.0E10,1.50,é  ,aGk=,0001-01-01,2020-01-02 03:04:05.6\n";
    assert!(written(columns, &texts, delimited(&[])).unwrap().starts_with(line.as_bytes()));
    let skips = [("skip.header.line.count", "2"), ("skip.footer.line.count", "1")];
    let latin = [("serialization.encoding", "latin1")];
    for format in [delimited(&skips), delimited(&latin), csv(&[]), csv(&skips), FileFormat::Parquet]
    {
        written(columns, &texts, format).unwrap();
    }
    assert_eq!(written("a int", &[vec![None]], csv(&[])).unwrap(), b"\"\"\n");
}

#[test]
fn a_value_that_would_not_read_back_is_refused() {
    let write = |value, format| written("note string", &[vec![Some(value)]], format);
    for value in ["a,b", "a\nb", "a\r", "\\N"] {
        assert_fails(write(value, delimited(&[])), &["column note", "ESCAPED BY"]);
    }
    let marker = |text| delimited(&[("escape.delim", "\\"), ("serialization.null.format", text)]);
    assert_eq!(write("null", marker("null")).unwrap(), b"n\\ull\n");
    assert_fails(write("", marker("")), &["as NULL"]);
    assert_fails(write("日", delimited(&[("serialization.encoding", "latin1")])), &["'日'"]);
    assert_fails(write("¥", delimited(&[("serialization.encoding", "Shift_JIS")])), &["'¥'"]);
    for start in ["\u{feff}a", "PK\x03\x04", "PAR1\x15", "SEQ\x06"] {
        assert_fails(write(start, delimited(&[])), &["the first value"]);
    }
    assert_fails(write("ÿþ", delimited(&[("serialization.encoding", "latin1")])), &["first value"]);
    assert_fails(written("a int", &[vec![Some("0")]], marker("0")), &["'0' would read back"]);
    let empty = csv(&[("serialization.null.format", "")]);
    assert_fails(written("a string", &[vec![None]], empty), &["blank line"]);
}

#[test]
fn text_is_not_taken_for_another_format_or_spelling() {
    written("a string", &[vec![Some("ORCA"), Some("\u{feff}"), Some("ORC")]], delimited(&[]))
        .unwrap();
    let prices = [vec![Some("1.125")]];
    written("a double", &prices, csv(&[("separatorChar", ";")])).unwrap();
    let commas = csv(&[("tenon.csv.decimal.mark", ",")]);
    assert_eq!(written("a double", &prices, commas).unwrap(), b"\"1,125\"\n");
}

#[test]
fn any_text_survives_escapes_and_quotes() {
    fn property(cells: Vec<Option<Vec<u8>>>) {
        let pieces = ["\\", "N", "n", ",", "\n", "\r", "\"", "\t", "é", " "];
        let text = |picks: &Vec<u8>| -> String {
            picks.iter().take(picks.len() % 5).map(|it| pieces[usize::from(it % 10)]).collect()
        };
        let owned: Vec<_> = cells.iter().map(|cell| cell.as_ref().map(text)).collect();
        let column: Vec<_> = owned.iter().map(Option::as_deref).collect();
        let texts = [column.iter().rev().copied().collect(), column];
        for format in [delimited(&[("escape.delim", "\\")]), csv(&[]), csv(&[("escapeChar", "\\")])]
        {
            written("a string, b string", &texts, format.clone()).unwrap();
            written("a string", &texts, format).unwrap();
        }
    }
    check(property as fn(_));
}
