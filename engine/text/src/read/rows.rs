//! From blocks of fields to batches of typed rows.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use tenon_format::ColumnType;

use super::layout::{Layout, SEPARATORS};
use super::source::{Blocks, Syntax};
use super::survey::survey;
use super::tokenize::{Record, Records};
use crate::columns::{Column, FileColumns};
use crate::error::{Error, Result};
use crate::file::Batches;
use crate::format::{RowFormat, can_be_empty};
use crate::options::Purpose;
use crate::values::{Misfit, Rules, Spelling, parse};

const QUOTES_FIX: &str = "Quotes are plain text in Hive's delimited format: to read CSV, leave out ROW FORMAT \
     and name the file .csv, or declare ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'";

/// Reads the rows of one file.
pub(super) struct RowReader {
    layout: Layout,
    columns: FileColumns,
    syntax: Syntax,
    /// The conventions of the whole file, once a value has needed more than its first rows tell.
    surveyed: OnceLock<Spelling>,
}

impl RowReader {
    pub fn new(layout: Layout, columns: FileColumns, syntax: Syntax) -> Self {
        Self { layout, columns, syntax, surveyed: OnceLock::new() }
    }

    pub fn read(self: Arc<Self>, mut blocks: Blocks) -> Batches {
        Box::new(std::iter::from_fn(move || {
            self.next_batch(&mut blocks).map_err(|error| self.advised(error)).transpose()
        }))
    }

    /// Errors tell of a table's types and properties, which a query by path has no place for.
    fn advised(&self, error: Error) -> Error {
        match error {
            Error::Invalid(message) if self.is_undeclared() => Error::Invalid(format!(
                "{message}. To give types or properties, declare a table and LOAD DATA into it"
            )),
            other => other,
        }
    }

    fn next_batch(&self, blocks: &mut Blocks) -> Result<Option<RecordBatch>> {
        while blocks.advance()? {
            let mut rows = std::mem::take(&mut blocks.block.records);
            rows.retain(|row| !self.is_no_row(&blocks.block, row));
            blocks.block.records = rows;
            if !blocks.block.records.is_empty() {
                self.check_widths(blocks)?;
                let read = |position, column: &Column| self.column(blocks, position, column);
                return self
                    .columns
                    .batch(blocks.block.records.len(), &self.layout.positions, read)
                    .map(Some);
            }
        }
        Ok(None)
    }

    fn is_csv(&self) -> bool {
        self.layout.dialect.quote.is_some()
    }

    fn is_undeclared(&self) -> bool {
        self.columns.table.options.purpose == Purpose::Undeclared
    }

    fn is_lenient(&self) -> bool {
        self.columns.table.options.lenient
    }

    /// In Hive's text an empty line is a row where it can be a whole one, or on request. In CSV
    /// of one column, it is how Polars and DuckDB write NULL.
    fn is_no_row(&self, block: &Records, row: &Record) -> bool {
        let is_one_column = self.layout.width == 1;
        let may_be_blank = self.is_csv() && !(is_one_column && self.is_undeclared())
            || block.fields(row).len() == 1 && self.layout.width > 1 && !self.is_lenient();
        let is_blank = may_be_blank && block.is_blank(row);
        if is_blank && (is_one_column || block.fields(row).len() > 1) {
            self.columns.table.options.empty_rows.fetch_add(1, Ordering::Relaxed);
        }
        is_blank
    }

    /// Refuses rows that lack fields, or that have values for which there is no column.
    fn check_widths(&self, blocks: &Blocks) -> Result<()> {
        if self.is_lenient() {
            return Ok(());
        }
        let (block, Layout { width, padded_width, unnamed, .. }) = (&blocks.block, &self.layout);
        for row in &block.records {
            let fields = block.fields(row);
            let is_filled = |at: &usize| !block.value(fields[*at]).is_empty();
            let problem = if !(*width..=*padded_width).contains(&fields.len())
                || (*width..fields.len()).any(|at| is_filled(&at))
            {
                self.wrong_width(&block.values(row))
            } else if let Some(at) = unnamed.iter().copied().find(is_filled) {
                format!(
                    "field {} has a value, but no name in the header. Name or remove it, or \
                     SET tenon.text.lenient = true to leave it out",
                    at + 1
                )
            } else {
                continue;
            };
            return Err(blocks.error_at(row.offset as usize, Error::Invalid(problem)));
        }
        Ok(())
    }

    fn wrong_width(&self, values: &[&str]) -> String {
        let (found, width, separator) =
            (values.len(), self.layout.width, self.layout.dialect.separator);
        let count = |other: &u8| values[0].bytes().filter(|byte| byte == other).count();
        let likely = SEPARATORS
            .into_iter()
            .filter(|other| *other != separator && count(other) > 0)
            .max_by_key(count);
        let options = &self.columns.table.options;
        let lacks_partition = found < width
            && width - found <= options.partition_columns
            && self.columns.needed().any(|(index, _)| index + 1 == self.layout.positions.len());
        let fix = match likely {
            Some(other) if found == 1 => format!(
                "Declare the table with ROW FORMAT DELIMITED FIELDS TERMINATED BY '{}'",
                shown(other)
            ),
            _ if !self.is_csv() && found > width && values.iter().any(|v| v.starts_with('"')) => {
                QUOTES_FIX.into()
            }
            _ if lacks_partition => "Give the partition's values in a PARTITION clause".into(),
            _ if found < width && self.is_csv() => {
                "Correct the row, or set 'skip.footer.line.count' if it is a note at the end".into()
            }
            _ if found == 1 => "Check the table's FIELDS TERMINATED BY".into(),
            _ => "Correct the row or the table".to_owned(),
        };
        format!(
            "expected {width} fields separated by '{}', for {}, but found {found}. {fix}, or \
             SET tenon.text.lenient = true to pad and cut rows as Hive does",
            shown(separator),
            self.columns.needed_names(),
        )
    }

    fn column(&self, blocks: &Blocks, position: usize, column: &Column) -> Result<ArrayRef> {
        let (block, format) = (&blocks.block, &self.columns.table.options.text);
        let can_be_empty = can_be_empty(column.column_type);
        let is_saved_by_people = self.is_csv() && format.row_format != RowFormat::Csv;
        let is_spaced = self.layout.is_spaced && position > 0;
        let null_text = format.null_text.as_bytes();
        let texts = block.records.iter().map(
            #[inline(always)]
            |row| {
                let field = *block.fields(row).get(position)?;
                let mut text = block.value(field);
                if is_spaced && field.is_bare() {
                    text = text.strip_prefix(' ').unwrap_or(text);
                }
                // Comparing first bytes spares short values a call to compare memory.
                let is_marker =
                    text.as_bytes().first() == null_text.first() && text.as_bytes() == null_text;
                let is_null = if can_be_empty {
                    field.is_bare() && (is_marker || is_saved_by_people && text.is_empty())
                } else {
                    is_marker
                        || text.trim_ascii_start().is_empty()
                        || is_saved_by_people && matches!(text, "NULL" | "null")
                };
                (!is_null).then_some(text)
            },
        );
        self.parse(texts, column.column_type)
            .map_err(|misfit| self.bad_value(blocks, position, column, &misfit))
    }

    fn parse<'a>(
        &self,
        texts: impl Iterator<Item = Option<&'a str>> + Clone,
        of: ColumnType,
    ) -> Result<ArrayRef, Misfit> {
        let known = match self.layout.rules {
            Rules::Csv(known) if known.is_open_for(of) => known,
            rules => return parse(texts, of, rules, self.is_lenient()),
        };
        let read = |spelling: Spelling, lenient: bool| {
            if self.layout.doubts_points && !lenient {
                spelling.check_marks(texts.clone(), of)?;
            }
            parse(texts.clone(), of, Rules::Csv(spelling), lenient)
        };
        // What keeps a survey from its end is reported by whoever reads that part for its rows.
        let settle = || survey(known, &self.syntax, &self.layout, &self.columns).unwrap_or(known);
        match read(known, false) {
            Err(misfit) if misfit.is_ambiguous() || self.is_lenient() => {
                read(*self.surveyed.get_or_init(settle), self.is_lenient())
            }
            outcome => outcome,
        }
    }

    fn bad_value(
        &self,
        blocks: &Blocks,
        position: usize,
        column: &Column,
        misfit: &Misfit,
    ) -> Error {
        let row = &blocks.block.records[misfit.row];
        let (offset, value) = (row.offset as usize, blocks.block.values(row)[position]);
        let hint = if !self.is_csv() && value.starts_with('"') {
            format!(". {QUOTES_FIX}")
        } else if value.starts_with(char::is_alphabetic) && blocks.is_first_line(offset) {
            ". If the line is a header, set the table property 'skip.header.line.count' to 1".into()
        } else {
            String::new()
        };
        blocks.error_at(offset, Error::Invalid(format!("{}{hint}", misfit.in_column(&column.name))))
    }
}

/// A separator as it is written in HiveQL.
fn shown(separator: u8) -> String {
    match separator {
        b'\t' => "\\t".into(),
        _ if separator.is_ascii_control() => format!("\\{separator:03o}"),
        _ => char::from(separator).into(),
    }
}
