//! Tests that read and write real files.

mod describe;
mod json;
mod read;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tenon_format::ColumnType;

use crate::*;

/// The options to load a table such as `"id int, name string"`.
fn table(columns: &str) -> ReadOptions {
    let words = columns.split(", ").filter_map(|column| column.split_once(' '));
    let fields = words.map(|(name, of)| of.parse::<ColumnType>().unwrap().field(name));
    ReadOptions::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
}

fn text_format(row_format: RowFormat, properties: &[(&str, &str)]) -> TextFormat {
    TextFormat::new(row_format, properties.iter().copied()).unwrap()
}

/// A file, which lasts as long as its folder.
fn saved(name: &str, content: &[u8]) -> (tempfile::TempDir, DataFile) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    (folder, DataFile::new(&path, &path.metadata().unwrap()))
}

fn batches(name: &str, content: &[u8], options: &ReadOptions) -> Result<Vec<RecordBatch>> {
    let (_folder, file) = saved(name, content);
    let columns = FileColumns::new(Arc::new(Table::new(options)?), &file)?;
    text_splits(&file, columns)?.iter().flat_map(Split::read).collect()
}

/// The rows of a file, each with `|` between its values.
fn load(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<String>> {
    let row = |batch: &RecordBatch, row| {
        let values = batch.columns().iter().map(|it| Printer::plain(it).unwrap().text(row));
        values.collect::<Vec<_>>().join("|")
    };
    let batches = batches(name, content.as_ref(), options)?;
    Ok(batches.iter().flat_map(|it| (0..it.num_rows()).map(move |at| row(it, at))).collect())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, phrases: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(
        phrases.iter().all(|it| message.contains(it)),
        "\"{message}\" lacks one of {phrases:?}"
    );
}
