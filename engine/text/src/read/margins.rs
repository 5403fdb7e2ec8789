//! The rows that a spreadsheet has around its data: units under the header, and totals at the end.
//!
//! Nothing marks them, so they are never skipped. Where the signs agree, the user is asked.

use std::path::Path;

use crate::error::{Error, Result};
use crate::values::{Guess, shown};

/// The values of one row, with `None` for an empty field.
pub(super) type Row = Vec<Option<String>>;

const TOTAL_WORDS: [&str; 12] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "totalt",
    "итого",
    "合計",
    "合计",
];
/// What people and programs write for a missing value.
const MISSING_WORDS: [&str; 7] = ["na", "n/a", "#n/a", "none", "unknown", "-", "?"];
/// A total may be that of the values before they were rounded.
const TOTAL_TOLERANCE: f64 = 1e-3;

/// Fails if the last row is a label and totals. `above` is what the other rows show of each column,
/// and `sums` adds up all the rows.
pub(super) fn refuse_totals(
    path: &Path,
    row: &Row,
    above: &[Guess],
    sums: impl FnOnce() -> Result<Vec<f64>>,
) -> Result<()> {
    let Some((label, column)) = filled(row, above).next().filter(|(label, _)| is_text(label))
    else {
        return Ok(());
    };
    let lower = label.to_lowercase();
    let is_named = lower.split(|c: char| !c.is_alphanumeric()).any(|it| TOTAL_WORDS.contains(&it));
    let adds_up = || {
        let is_total = |(value, sum): (&Option<String>, f64)| {
            let total = value.as_deref().and_then(finite_number);
            total.is_some_and(|total| (sum - 2.0 * total).abs() < total.abs() * TOTAL_TOLERANCE)
        };
        sums().map(|sums| row.iter().zip(sums).any(is_total))
    };
    // One sign is not enough: a firm may be called Total, and 3 may follow 1 and 2.
    let is_totals = match (is_named, is_typed(column)) {
        (true, true) => true,
        (true, false) => adds_up()?,
        (false, true) => row.contains(&None) && adds_up()?,
        (false, false) => false,
    };
    if !is_totals {
        return Ok(());
    }
    Err(ambiguous(path, "the last row", label, "totals", "'skip.footer.line.count' = '1'"))
}

/// Fails if the first row holds units, or the names under a header of groups, which `has_gaps`.
/// `below` is what the other rows show of each column.
pub(super) fn refuse_heading(
    path: &Path,
    row: &Row,
    below: &[Guess],
    has_gaps: bool,
) -> Result<()> {
    let values = || filled(row, below);
    let is_word = |text: &str| {
        !text.ends_with(|last: char| last.is_ascii_digit())
            && !MISSING_WORDS.contains(&&*text.to_lowercase())
    };
    match values().find(|(text, column)| is_typed(*column) && is_word(text)) {
        Some((word, _))
            if values().all(|(text, column)| is_text(text) && (has_gaps || is_typed(column))) =>
        {
            let property = "'skip.header.line.count'";
            Err(ambiguous(path, "the row under the header", word, "units or names", property))
        }
        _ => Ok(()),
    }
}

pub(super) fn finite_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn filled<'a>(row: &'a Row, columns: &[Guess]) -> impl Iterator<Item = (&'a str, Guess)> {
    row.iter().zip(columns).filter_map(|(value, column)| Some((value.as_deref()?, *column)))
}

fn is_text(value: &str) -> bool {
    Guess::of(value).is_settled()
}

/// Whether a column has values, and none of them is text.
fn is_typed(column: Guess) -> bool {
    column != Guess::default() && !column.is_settled()
}

fn ambiguous(path: &Path, row: &str, value: &str, kind: &str, property: &str) -> Error {
    Error::Invalid(format!(
        "{}: {row}, with '{}', looks like {kind} and not like data. Remove it, or load the file \
         into a table that has the property {property}, or SET tenon.text.lenient = true to read \
         it as a row",
        path.display(),
        shown(value),
    ))
}
