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
            (width > 1).then_some(rows)
        };
        let sample = samples.max_by_key(fitness).expect("there are separators");
        let (dialect, (_, width)) = (sample.dialect, commonest_width(&sample));

        let is_title = |row: &&Record| {
            let values = sample.block.values(row);
            values.iter().skip(1).all(|value| value.is_empty()) && width > values.len().min(2)
        };
        let is_name = |value: &&str| Guess::of(value.trim()).is_settled();
        let header = sample.block.records.iter().find(|row| !is_title(row));
        let header = header
            .filter(|row| dialect.quote.is_some() && sample.block.values(row).iter().all(is_name));
        let mut given = header.map(|row| sample.block.values(row)).unwrap_or_default();
        let skipped_lines = header.map_or(0, |row| sample.lines_through(row));
        given.resize(given.len().max(width), "");
        let names = given.iter().enumerate().map(|(at, name)| match name.trim() {
            "" => format!("_c{at}"),
            name => name.to_owned(),
        });
        Self { dialect, skipped_lines, names: names.collect() }
    }
}

/// How many of the first rows have the commonest number of fields, and that number.
fn commonest_width(sample: &Sample) -> (usize, usize) {
    let rows = sample.block.records.iter().take(HEADER_ROWS_MAX);
    let widths = rows.map(|row| sample.block.fields(row).len());
    let counted = |width| (widths.clone().filter(|other| *other == width).count(), width);
    widths.clone().map(counted).max().unwrap_or_default()
}
