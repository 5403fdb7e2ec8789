//! The separator and the header of a file that no table describes.

use super::layout::{HEADER_ROWS_MAX, SEPARATORS, Sample};
use super::tokenize::{Dialect, Record};
use crate::values::Guess;

/// What a file's first lines say about its fields.
pub(super) struct Header {
    pub dialect: Dialect,
    /// The lines before the first row.
    pub skipped_lines: usize,
    /// A field that has no name is `_c0`, `_c1` and so on.
    pub names: Vec<String>,
}

/// What stands for the name that a field lacks.
pub(super) fn numbered_name(position: usize) -> String {
    format!("_c{position}")
}

impl Header {
    /// `text` is the file's first lines.
    pub fn of(text: &str, terminator: u8, extension: &str) -> Self {
        let usual = match extension {
            "tsv" => b'\t',
            "csv" => b',',
            _ => 1,
        };
        // Of equal candidates the last one wins.
        let samples = SEPARATORS.into_iter().rev().chain([usual]).map(|separator| {
            let quote = (separator != 1).then_some(b'"');
            Sample::new(text, Dialect { separator, terminator, quote, escape: None }, "")
        });
        let fitness = |sample: &Sample| {
            let (rows, width) = commonest_width(sample);
            let is_likely =
                || sample.dialect.separator == usual || !may_be_one_column(sample, width);
            (width > 1 && is_likely()).then_some(rows)
        };
        let sample = samples.max_by_key(fitness).expect("there are separators");
        let (dialect, (_, width)) = (sample.dialect, commonest_width(&sample));

        let header = header_row(&sample, width);
        let mut given = header.map(|row| sample.block.values(row)).unwrap_or_default();
        let skipped_lines = header.map_or(0, |row| sample.lines_through(row));
        given.resize(given.len().max(width), "");
        let names = given.iter().enumerate().map(|(at, name)| match name.trim() {
            "" => numbered_name(at),
            name => name.to_owned(),
        });
        Self { dialect, skipped_lines, names: names.collect() }
    }
}

/// The first row after any titles, if it has nothing but names.
fn header_row(sample: &Sample, width: usize) -> Option<&Record> {
    let is_title = |row: &Record| {
        let values = sample.block.values(row);
        // Excel takes its separator from such a line.
        values[0] == "sep="
            || values.iter().skip(1).all(|value| value.is_empty()) && width > values.len().min(2)
    };
    let first = sample.block.records.iter().find(|row| !is_title(row));
    first.filter(|row| sample.dialect.quote.is_some() && is_all_text(sample, row))
}

/// One column of values like `a|b` looks like a title over a table. Only types tell them apart.
fn may_be_one_column(sample: &Sample, width: usize) -> bool {
    let rows = &sample.block.records;
    rows.first().is_some_and(|first| sample.block.fields(first).len() == 1)
        && (header_row(sample, width).is_none() || rows.iter().all(|row| is_all_text(sample, row)))
}

fn is_all_text(sample: &Sample, row: &Record) -> bool {
    sample.block.values(row).iter().all(|value| Guess::of(value.trim()).is_settled())
}

/// How many of the first rows have the commonest number of fields, and that number.
fn commonest_width(sample: &Sample) -> (usize, usize) {
    let rows = sample.block.records.iter().take(HEADER_ROWS_MAX);
    let widths = rows.map(|row| sample.block.fields(row).len());
    let counted = |width| (widths.clone().filter(|other| *other == width).count(), width);
    widths.clone().map(counted).max().unwrap_or_default()
}
