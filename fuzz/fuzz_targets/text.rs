//! A text file and its table. The first line has the file's name, and then words and `key=value`
//! properties. The second has the columns, such as `id int;name string`. The file follows. After
//! the word `path`, the columns are those that the file shows.
//!
//! A file must load alike whether it is cut into ranges or not. And its rows, once written in the
//! table's format, must read back as themselves.
#![no_main]

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::Schema;
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;
use tenon_format::{ColumnType, Value};
use tenon_text::{
    DataFile, FileColumns, Purpose, ReadOptions, Result, RowFormat, Split, Table, TextEncoder,
    TextFormat, describe_text, text_splits, undeclared_name,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((name, options, content)) = case(input) else { return };
    let loaded = load(name, content, &options);
    if !name.contains(".gz") && !content.starts_with(&[0x1f, 0x8b]) {
        let mut zipped = GzEncoder::new(Vec::new(), Compression::none());
        zipped.write_all(content).unwrap();
        let whole = load(name, &zipped.finish().unwrap(), &options);
        assert_eq!(loaded.as_ref().ok().map(values), whole.as_ref().ok().map(values));
    }
    if let Ok(rows) = loaded
        && options.purpose != Purpose::Undeclared
        && options.text.row_format() != RowFormat::Json
        && let Ok(written) = write(&rows, &options.text)
    {
        let options = ReadOptions { purpose: Purpose::Scan, ..options };
        assert_eq!(values(&load("000000_0", &written, &options).unwrap()), values(&rows));
    }
});

fn case(input: &[u8]) -> Option<(&str, ReadOptions, &[u8])> {
    let mut lines = input.splitn(3, |byte| *byte == b'\n');
    let words: Vec<_> = str::from_utf8(lines.next()?).ok()?.split(' ').collect();
    let field = |column: &str| {
        let (name, of) = column.split_once(' ').filter(|(name, _)| !name.is_empty())?;
        Some(of.parse::<ColumnType>().ok()?.field(name))
    };
    let fields = str::from_utf8(lines.next()?).ok()?.split(';').map(field);
    let row_format = match words.get(1) {
        Some(&"delimited") => RowFormat::Delimited,
        Some(&"serde") => RowFormat::Csv,
        Some(&"json") => RowFormat::Json,
        _ => RowFormat::Undeclared,
    };
    let options = ReadOptions {
        text: TextFormat::new(row_format, words.iter().filter_map(|it| it.split_once('='))).ok()?,
        purpose: if words.contains(&"scan") { Purpose::Scan } else { Purpose::Load },
        lenient: words.contains(&"lenient"),
        ..ReadOptions::new(Arc::new(Schema::new(fields.collect::<Option<Vec<_>>>()?)))
    };
    let is_plain = words[0].bytes().all(|byte| byte == b'.' || byte.is_ascii_alphanumeric());
    let (name, content) = (is_plain && words[0].len() < 20).then_some((words[0], lines.next()?))?;
    let options =
        if words.contains(&"path") { by_path(name, content, options.lenient)? } else { options };
    Some((name, options, content))
}

fn by_path(name: &str, content: &[u8], lenient: bool) -> Option<ReadOptions> {
    let (_stored, file) = store(name, content);
    let columns = describe_text(&file, lenient, 1, || true).ok()?.into_iter();
    let fields = columns.map(|(name, guess)| guess.column_type().field(undeclared_name(&name)));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    Some(ReadOptions { purpose: Purpose::Undeclared, lenient, ..ReadOptions::new(schema) })
}

fn store(name: &str, content: &[u8]) -> (NamedTempFile, DataFile) {
    let mut stored = NamedTempFile::with_suffix(name).unwrap();
    stored.write_all(content).unwrap();
    let file = DataFile::new(stored.path(), &stored.path().metadata().unwrap());
    (stored, file)
}

fn load(name: &str, content: &[u8], options: &ReadOptions) -> Result<RecordBatch> {
    let (_stored, file) = store(name, content);
    let splits = text_splits(&file, FileColumns::new(Arc::new(Table::new(options)?), &file)?)?;
    let batches = splits.iter().flat_map(Split::read).collect::<Result<Vec<_>>>()?;
    Ok(concat_batches(&options.schema, &batches).unwrap())
}

fn write(rows: &RecordBatch, format: &TextFormat) -> Result<Vec<u8>> {
    let (mut encoder, mut text) = (TextEncoder::new(rows.schema(), format.clone())?, Vec::new());
    encoder.push_rows(rows)?;
    encoder.push_footer();
    encoder.flush(&mut text, "memory".as_ref()).map(|()| text)
}

/// Unlike arrays, values hold that NaN equals NaN.
fn values(rows: &RecordBatch) -> Vec<Vec<Value>> {
    let row = |row| rows.columns().iter().map(|array| Value::at(array, row)).collect();
    (0..rows.num_rows()).map(row).collect()
}
