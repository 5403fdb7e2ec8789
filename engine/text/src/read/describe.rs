//! The columns of a text file that no table describes.

use std::collections::HashMap;

use tenon_format::ColumnType;
use tenon_format::limits::COLUMNS_MAX;

use super::header::{Header, numbered_name};
use super::json::{Value, for_each_object};
use super::layout::first_lines;
use super::margins::{Row, finite_number, refuse_heading, refuse_totals};
use super::source::{Blocks, Source, Syntax};
use super::tokenize::{Record, Records};
use super::{json_dialect, opens_as_json};
use crate::error::{Error, Result};
use crate::file::DataFile;
use crate::format::TextFormat;
use crate::values::Guess;

/// A file's columns in their order, each with what its values show of its type.
pub type Described = Vec<(String, Guess)>;

/// Reads a whole file, unless `goes_on` stops it, to find the columns that it has for
/// [`Purpose::Undeclared`](crate::Purpose::Undeclared).
///
/// Unless `lenient`, it is an error if CSV seems to have a row of units or of totals.
pub fn describe_text(
    file: &DataFile,
    lenient: bool,
    goes_on: impl Fn() -> bool,
) -> Result<Described> {
    let (format, (source, _)) = (TextFormat::default(), Source::of(file, None)?);
    let (text, terminator) = first_lines(&source, format.terminator)?;
    let syntax = |dialect| Syntax::new(source, dialect, &format, true);
    if file.is_named_json() || opens_as_json(&text) {
        return json_columns(syntax(json_dialect(terminator)).after_lines(0)?, goes_on);
    }
    let header = Header::of(&text, terminator, &file.extension());
    let table = Delimited { syntax: syntax(header.dialect), header, goes_on: &goes_on };
    table.columns(lenient)
}

/// A file of fields, whose header is known.
struct Delimited<'a> {
    syntax: Syntax,
    header: Header,
    goes_on: &'a dyn Fn() -> bool,
}

impl Delimited<'_> {
    fn columns(&self, lenient: bool) -> Result<Described> {
        let Header { names, dialect, skipped_lines } = &self.header;
        let mut guesses = vec![Guess::default(); names.len()];
        // The first row and the last are held back, to be compared with the others.
        let (mut first, mut last) = (None, None::<Row>);
        self.for_each_block(|block| {
            let mut rows = block.records.iter().filter(|row| !block.is_blank(row));
            let owned = |row| Vec::from_iter(self.values(block, row).map(|it| it.map(Into::into)));
            first = first.take().or_else(|| rows.next().map(owned));
            if let Some(earlier) = rows.next_back().and_then(|row| last.replace(owned(row))) {
                merge(&mut guesses, earlier.iter().map(Option::as_deref));
            }
            rows.for_each(|row| merge(&mut guesses, self.values(block, row)));
        })?;
        let (first, last): (Row, Row) = (first.unwrap_or_default(), last.unwrap_or_default());
        let with = |row: &Row, mut guesses: Vec<Guess>| {
            merge(&mut guesses, row.iter().map(Option::as_deref));
            guesses
        };
        let (above_last, below_first) = (with(&first, guesses.clone()), with(&last, guesses));

        let has_header = *skipped_lines > 0;
        let is_unnamed = |at: usize| has_header && names[at] == numbered_name(at);
        if !lenient && dialect.quote.is_some() && names.len() > 1 {
            let path = &self.syntax.source.file.path;
            refuse_totals(path, &last, &above_last, || self.sums())?;
            if has_header {
                refuse_heading(path, &first, &below_first, (1..names.len()).any(is_unnamed))?;
            }
        }
        let mut columns = Vec::from_iter(names.iter().cloned().zip(with(&first, below_first)));
        // Some files end every line with a separator.
        while let [.., (_, guess)] = columns[..]
            && guess == Guess::default()
            && is_unnamed(columns.len() - 1)
        {
            columns.pop();
        }
        Ok(columns)
    }

    /// The sum of the numbers in each column.
    fn sums(&self) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.header.names.len()];
        self.for_each_block(|block| {
            for row in &block.records {
                for (sum, value) in sums.iter_mut().zip(self.values(block, row)) {
                    *sum += value.and_then(finite_number).unwrap_or(0.0);
                }
            }
        })?;
        Ok(sums)
    }

    fn for_each_block(&self, mut visit: impl FnMut(&Records)) -> Result<()> {
        let mut blocks = self.syntax.after_lines(self.header.skipped_lines)?;
        while (self.goes_on)() && blocks.advance()? {
            visit(&blocks.block);
        }
        Ok(())
    }

    /// A row's values as [`Guess`] knows them. `None` says nothing of its column's type.
    fn values<'b>(
        &'b self,
        block: &'b Records,
        row: &Record,
    ) -> impl Iterator<Item = Option<&'b str>> {
        let is_csv = self.header.dialect.quote.is_some();
        block.fields(row).iter().map(move |field| match block.value(*field) {
            text if text == self.syntax.null_text => None,
            "NULL" | "null" if is_csv => None,
            // As pandas, Polars and DuckDB write them.
            "inf" | "-inf" | "nan" if is_csv => Some("NaN"),
            text => Some(text.trim_ascii()).filter(|text| !text.is_empty()),
        })
    }
}

fn merge<'a>(guesses: &mut [Guess], values: impl Iterator<Item = Option<&'a str>>) {
    for (guess, value) in guesses.iter_mut().zip(values) {
        if let Some(text) = value.filter(|_| !guess.is_settled()) {
            guess.merge(Guess::of(text));
        }
    }
}

fn json_columns(mut blocks: Blocks, goes_on: impl Fn() -> bool) -> Result<Described> {
    let (mut columns, mut places) = (Described::new(), HashMap::<String, usize>::new());
    while goes_on() && blocks.fill()? {
        for_each_object(&blocks, |_, members| {
            for (key, value) in members.iter() {
                if !places.contains_key(&**key) {
                    if columns.len() == COLUMNS_MAX {
                        return Err(Error::Invalid(format!(
                            "the file has more than {COLUMNS_MAX} different keys. Declare a table \
                             with the columns that you need"
                        )));
                    }
                    places.insert(key.to_string(), columns.len());
                    columns.push((key.to_string(), Guess::default()));
                }
                columns[places[&**key]].1.merge(match value {
                    Value::Null => Guess::default(),
                    Value::Other(text) => Guess::of(text),
                    // JSON has no other way to write a time, but a number in quotes is text.
                    Value::String(text) => match Guess::of(text).column_type() {
                        time @ (ColumnType::Date | ColumnType::Timestamp) => time.into(),
                        _ => ColumnType::String.into(),
                    },
                });
            }
            Ok(())
        })?;
    }
    Ok(columns)
}
