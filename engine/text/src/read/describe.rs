//! The columns of a text file that no table describes.

use std::collections::HashMap;

use tenon_format::ColumnType;

use super::header::Header;
use super::json::{Value, for_each_object};
use super::layout::first_lines;
use super::source::{Blocks, Source, Syntax};
use super::{json_dialect, opens_as_json};
use crate::error::Result;
use crate::file::DataFile;
use crate::format::TextFormat;
use crate::values::Guess;

/// A file's columns in their order, each with what its values show of its type.
pub type Described = Vec<(String, Guess)>;

/// Reads a whole file, unless `goes_on` stops it, to find the columns that it has for
/// [`Purpose::Undeclared`](crate::Purpose::Undeclared).
pub fn describe_text(file: &DataFile, goes_on: impl Fn() -> bool) -> Result<Described> {
    let (format, (source, _)) = (TextFormat::default(), Source::of(file, None)?);
    let (text, terminator) = first_lines(&source, format.terminator)?;
    let syntax = |dialect| Syntax::new(source, dialect, &format, true);
    if file.is_named_json() || opens_as_json(&text) {
        return json_columns(syntax(json_dialect(terminator)).after_lines(0)?, goes_on);
    }
    let Header { dialect, skipped_lines, names } = Header::of(&text, terminator, &file.extension());
    let mut columns = Vec::from_iter(names.into_iter().map(|name| (name, Guess::default())));
    let mut blocks = syntax(dialect).after_lines(skipped_lines)?;
    while goes_on() && blocks.advance()? {
        for row in &blocks.block.records {
            for ((_, guess), field) in columns.iter_mut().zip(blocks.block.fields(row)) {
                match blocks.block.value(*field) {
                    text if guess.is_settled() || text == format.null_text => {}
                    text if text.trim_ascii().is_empty() => {}
                    "NULL" | "null" if dialect.quote.is_some() => {}
                    text => guess.merge(Guess::of(text.trim_ascii())),
                }
            }
        }
    }
    Ok(columns)
}

fn json_columns(mut blocks: Blocks, goes_on: impl Fn() -> bool) -> Result<Described> {
    let (mut columns, mut places) = (Described::new(), HashMap::<String, usize>::new());
    while goes_on() && blocks.fill()? {
        for_each_object(&blocks, |_, members| {
            for (key, value) in members.iter() {
                if !places.contains_key(&**key) {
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
