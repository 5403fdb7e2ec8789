//! JSON Lines: an object on each line, whose keys name columns.
//!
//! Values go to the parser as the text that the file has, so that no digit of a number is lost.

use std::borrow::Cow;
use std::collections::HashMap;

use arrow::array::RecordBatch;
use serde::de::IgnoredAny;
use tenon_format::ColumnType;

use super::source::Blocks;
use crate::columns::{Column, FileColumns};
use crate::error::{Error, Result};
use crate::file::Batches;
use crate::format::can_be_empty;
use crate::values::{Rules, parse};

/// The value of a key.
pub(super) enum Value<'a> {
    Null,
    String(Cow<'a, str>),
    /// A number, a truth value, an array or an object, as it is written.
    Other(&'a str),
}

/// The keys and values of one line.
pub(super) type Members<'a> = [(Cow<'a, str>, Value<'a>)];

/// Calls `visit` with the offset and the members of each object in the current block.
pub(super) fn for_each_object<'a>(
    blocks: &'a Blocks,
    mut visit: impl FnMut(usize, &mut Members<'a>) -> Result<()>,
) -> Result<()> {
    let mut members = Vec::new();
    for (offset, line) in blocks.lines() {
        // Files that were joined end to end have a byte order mark at each seam.
        let line = line.trim_start_matches('\u{feff}');
        if line.trim_ascii().is_empty() {
            continue;
        }
        members.clear();
        let mut scanner = Scanner { line, at: 0 };
        scanner
            .object(&mut members)
            .map_err(|expected| scanner.error(expected))
            .and_then(|()| visit(offset, &mut members))
            .map_err(|error| blocks.error_at(offset, error))?;
    }
    Ok(())
}

/// Reads one line. Its errors say what was expected where it stopped.
struct Scanner<'a> {
    line: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn object(&mut self, members: &mut Vec<(Cow<'a, str>, Value<'a>)>) -> Result<(), &'static str> {
        self.eat(b'{').then_some(()).ok_or("{")?;
        while !self.eat(b'}') {
            (members.is_empty() || self.eat(b',')).then_some(()).ok_or(", or }")?;
            let key = self.string().ok_or("a key in double quotes")?;
            self.eat(b':').then_some(()).ok_or(":")?;
            members.push((key, self.value().ok_or("a whole JSON value")?));
        }
        self.peek().map_or(Ok(()), |_| Err("the end of the line"))
    }

    /// The next byte that is no space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        let rest = self.line.as_bytes()[self.at..].trim_ascii_start();
        self.at = self.line.len() - rest.len();
        rest.first().copied()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        self.peek().filter(|first| *first == b'"')?;
        let inside = &self.line[self.at + 1..];
        let length = memchr::memchr2(b'"', b'\\', inside.as_bytes())?;
        if inside.as_bytes()[length] == b'\\' {
            return self.deserialize().map(Cow::Owned);
        }
        self.at += length + 2;
        Some(inside[..length].into())
    }

    #[inline]
    fn value(&mut self) -> Option<Value<'a>> {
        let (first, start) = (self.peek()?, self.at);
        let rest = &self.line[start..];
        match first {
            b'"' => self.string().map(Value::String),
            b'[' | b'{' => {
                self.deserialize().map(|IgnoredAny| Value::Other(&self.line[start..self.at]))
            }
            _ => {
                let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                let word = &rest[..rest.bytes().take_while(is_part).count()];
                let value = match word {
                    "null" => Value::Null,
                    // Python writes the last three, though JSON lacks them.
                    "true" | "false" | "NaN" | "Infinity" | "-Infinity" => Value::Other(word),
                    _ => serde_json::from_str(word).map(|IgnoredAny| Value::Other(word)).ok()?,
                };
                self.at += word.len();
                Some(value)
            }
        }
    }

    fn deserialize<T: serde::Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(&self.line[self.at..]).into_iter();
        let value = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }

    fn error(&self, expected: &str) -> Error {
        let fix = match self.line.trim_ascii() {
            line if line.starts_with('[') => "To turn an array into lines, use jq -c '.[]'",
            "{" => "To put each object on one line, use jq -c .",
            _ => "Correct the line; the file may be truncated",
        };
        Error::Invalid(format!(
            "expected {expected} at character {}, since JSON Lines has one whole object on each \
             line. {fix}",
            self.line[..self.at].chars().count() + 1
        ))
    }
}

/// The rows of some blocks of JSON Lines.
pub(super) fn read(columns: FileColumns, mut blocks: Blocks) -> Batches {
    let mut reader = Reader { columns, known: HashMap::new(), usual: Vec::new() };
    Box::new(std::iter::from_fn(move || reader.next_batch(&mut blocks).transpose()))
}

struct Reader {
    columns: FileColumns,
    /// The column that each key so far stands for, if any.
    known: HashMap<String, Option<usize>>,
    /// The same for the key that was last seen at each place in an object.
    usual: Vec<(String, Option<usize>)>,
}

impl Reader {
    fn next_batch(&mut self, blocks: &mut Blocks) -> Result<Option<RecordBatch>> {
        while blocks.fill()? {
            let batch = self.batch(blocks)?;
            if batch.num_rows() > 0 {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    fn batch(&mut self, blocks: &Blocks) -> Result<RecordBatch> {
        let required: Vec<_> = self.columns.needed_partitions().collect();
        // Each column's values, up to the last row that has its key.
        let mut cells = Vec::from_iter(self.columns.table.columns.iter().map(|_| Vec::new()));
        let mut offsets = Vec::new();
        for_each_object(blocks, |offset, members| {
            let row = offsets.len();
            offsets.push(offset);
            for (place, (key, value)) in members.iter_mut().enumerate() {
                let Some(index) = self.column_of(place, key)? else { continue };
                if cells[index].len() > row {
                    let name = &self.columns.table.columns[index].name;
                    return Err(Error::Invalid(format!(
                        "two keys stand for column {name}. Rename or remove one"
                    )));
                }
                cells[index].resize_with(row, || Value::Null);
                cells[index].push(std::mem::replace(value, Value::Null));
            }
            let Some(absent) = required.iter().find(|index| cells[**index].len() <= row) else {
                return Ok(());
            };
            let name = &self.columns.table.columns[*absent].name;
            Err(Error::Invalid(format!(
                "there is no key {name}. Give its value with PARTITION ({name} = ...)"
            )))
        })?;

        let positions = (0..cells.len()).map(|at| (!cells[at].is_empty()).then_some(at)).collect();
        self.columns.batch(offsets.len(), &positions, |index, Column { name, column_type }| {
            let texts = (0..offsets.len()).map(|row| match cells[index].get(row)? {
                Value::Null => None,
                Value::String(text) if text.is_empty() && !can_be_empty(*column_type) => None,
                Value::String(text) => Some(&**text),
                Value::Other(text) => Some(*text),
            });
            // Binary is base64, as in Hive's text.
            let rules =
                if *column_type == ColumnType::Binary { Rules::HiveText } else { Rules::Cast };
            parse(texts, *column_type, rules, self.columns.table.options.lenient)
                .map_err(|misfit| blocks.error_at(offsets[misfit.row], misfit.in_column(name)))
        })
    }

    /// Lines mostly have the same keys in the same order, which spares hashing them.
    #[inline]
    fn column_of(&mut self, place: usize, key: &str) -> Result<Option<usize>> {
        if let Some((_, index)) = self.usual.get(place).filter(|(usual, _)| usual == key) {
            return Ok(*index);
        }
        if !self.known.contains_key(key) {
            self.known.insert(key.into(), self.columns.by_key(key)?);
        }
        self.usual.resize_with(self.usual.len().max(place + 1), Default::default);
        let (usual, index) = &mut self.usual[place];
        key.clone_into(usual);
        *index = self.known[key];
        Ok(*index)
    }
}
