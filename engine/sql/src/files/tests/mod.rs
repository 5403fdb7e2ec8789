//! Tests that read and write real files.

mod discover;
mod orc;
mod parquet;
mod write;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use quickcheck::{Gen, QuickCheck, Testable};
use tempfile::TempDir;
use tenon_format::ColumnType;
use tenon_text::Printer;

use super::*;
use crate::error::Result;

/// Checks a property on the same inputs every time.
fn check(property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(30, 7)).quickcheck(property);
}

/// A schema from `"id int, name string"`.
fn schema(columns: &str) -> SchemaRef {
    let field = |column: &str| {
        let (name, type_name) = column.split_once(' ').unwrap();
        type_name.parse::<ColumnType>().unwrap().field(name)
    };
    Arc::new(Schema::new(columns.split(", ").map(field).collect::<Vec<_>>()))
}

fn table(columns: &str) -> ReadOptions {
    ReadOptions::new(schema(columns))
}

fn text_format(row_format: RowFormat, properties: &[(&str, &str)]) -> TextFormat {
    TextFormat::new(row_format, properties.iter().copied()).unwrap()
}

/// A new folder with these files in it.
pub(super) fn folder_with<C: AsRef<[u8]>>(files: &[(&str, C)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn batches(location: &Path, options: &ReadOptions) -> Result<Vec<RecordBatch>> {
    let splits = plan_splits(&find_files(location.to_str().unwrap())?, options)?;
    Ok(splits.iter().flat_map(Split::read).collect::<Result<_, _>>()?)
}

/// The rows at a location, each with `|` between its values.
fn rows(location: &Path, options: &ReadOptions) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for batch in batches(location, options)? {
        let printers: Vec<_> =
            batch.columns().iter().map(|it| Printer::plain(it).unwrap()).collect();
        let values = |row| printers.iter().map(|printer| printer.text(row)).collect::<Vec<_>>();
        rows.extend((0..batch.num_rows()).map(|row| values(row).join("|")));
    }
    Ok(rows)
}

fn load(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<String>> {
    rows(folder_with(&[(name, content)]).path(), options)
}

#[track_caller]
pub(super) fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, phrases: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "\"{message}\" lacks \"{phrase}\"");
    }
}
