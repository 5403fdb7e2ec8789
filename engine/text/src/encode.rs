//! From rows to lines of text.

use std::io::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, SchemaRef};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tenon_format::ColumnType;

use crate::error::{Error, Result};
use crate::format::{ROW_BYTES_MAX, RowFormat, TextFormat, can_be_empty};
use crate::values::Printer;

const OTHER_NULL_FIX: &str = "Choose another text with NULL DEFINED AS";

/// A file that starts with one of these is not read as plain text: the byte order marks, and the
/// magic of gzip, zip, Parquet, Arrow and SequenceFile.
const SIGNATURES: [&[u8]; 8] = [
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\xfe\xff",
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"PAR1\x15",
    b"ARROW1\0",
    b"SEQ\x06",
];

/// Turns rows into the lines of Hive's delimited text, or of its CSV serde.
pub struct TextEncoder {
    schema: SchemaRef,
    format: TextFormat,
    /// For each byte, whether it cannot stand in a value as it is.
    is_special: Box<[bool; 256]>,
    lines: Vec<u8>,
    /// A value that is being encoded.
    raw: Vec<u8>,
    /// Whether any bytes have been written out.
    is_started: bool,
}

impl TextEncoder {
    /// An encoder of rows with these columns. It starts with the header, if the format has one.
    pub fn new(schema: SchemaRef, format: TextFormat) -> Result<Self> {
        if let Some(encoding) = format.encoding.filter(|it| it.output_encoding() != *it) {
            return Err(Error::unsupported(format!("writing text in {}", encoding.name())));
        }
        let quote = (format.row_format == RowFormat::Csv).then_some(format.quote);
        let ends = [b'\n', b'\r', format.separator, format.terminator];
        let is_special = Box::new(std::array::from_fn(|byte| {
            let byte = byte as u8;
            Some(byte) == format.escape || quote.map_or(ends.contains(&byte), |quote| byte == quote)
        }));
        let mut encoder = Self {
            schema,
            format,
            is_special,
            lines: Vec::new(),
            raw: Vec::new(),
            is_started: false,
        };
        encoder.push_header();
        Ok(encoder)
    }

    /// Readers of the table skip its first and last lines, so there must be some to skip.
    fn push_header(&mut self) {
        if let Some(lines @ 1..) = self.format.header_lines {
            let names: Vec<_> =
                self.schema.fields().iter().map(|field| field.name().as_bytes()).collect();
            let header = names.join(&self.format.separator);
            self.lines.extend(header.into_iter().filter(|byte| *byte != self.format.terminator));
            self.push_empty_lines(lines);
        }
    }

    /// Ends the text.
    pub fn push_footer(&mut self) {
        self.push_empty_lines(self.format.footer_lines);
    }

    fn push_empty_lines(&mut self, count: usize) {
        self.lines.extend(std::iter::repeat_n(self.format.terminator, count));
    }

    /// Appends rows. A value that would not read back as itself is an error.
    pub fn push_rows(&mut self, batch: &RecordBatch) -> Result<()> {
        let schema = self.schema.clone();
        let mut columns = Vec::new();
        for (array, field) in batch.columns().iter().zip(schema.fields()) {
            columns.push((Printer::new(array, field)?, field, ColumnType::of_field(field)));
        }
        let is_csv = self.format.row_format == RowFormat::Csv;
        for row in 0..batch.num_rows() {
            let row_start = self.lines.len();
            for (position, (printer, field, column_type)) in columns.iter().enumerate() {
                self.lines.extend((position > 0).then_some(self.format.separator));
                if printer.is_null(row) {
                    self.push_null(*column_type);
                    continue;
                }
                let start = self.lines.len();
                printer.print(row, &mut self.lines);
                if *column_type == Some(ColumnType::Binary) {
                    let encoded = BASE64_STANDARD.encode(&self.lines[start..]);
                    self.lines.splice(start.., encoded.into_bytes());
                }
                if is_csv && column_type.is_some_and(|of| self.format.spelling.overrides_plain(of))
                {
                    let points = self.lines[start..].iter_mut().filter(|byte| **byte == b'.');
                    points.for_each(|point| *point = b',');
                }
                // Quotes and escapes tell a value from NULL only where it is text.
                let is_marker = self.lines[start..] == *self.format.null_text.as_bytes();
                if is_marker && !column_type.is_none_or(can_be_empty) {
                    self.take_value(start);
                    return Err(self.refusal(field, OTHER_NULL_FIX));
                }
                if is_csv {
                    self.quote_value(start)
                } else {
                    self.escape_value(start, is_marker, field)?
                }
            }
            self.end_row(row_start)?;
        }
        Ok(())
    }

    fn end_row(&mut self, start: usize) -> Result<()> {
        let (row, format) = (&self.lines[start..], &self.format);
        if row.len() >= ROW_BYTES_MAX {
            return Err(Error::invalid(
                "a row is longer than the 128 MiB that text can have. Store the rows as Parquet",
            ));
        }
        let is_blank = |byte: &u8| *byte == format.separator || byte.is_ascii_whitespace();
        if format.row_format == RowFormat::Csv
            && !row.contains(&format.quote)
            && row.iter().all(is_blank)
        {
            return Err(Error::invalid(format!(
                "a row of NULLs would be a blank line, which readers skip. {OTHER_NULL_FIX}"
            )));
        }
        self.lines.push(self.format.terminator);
        Ok(())
    }

    /// CSV needs the marker only where an empty value is a value.
    fn push_null(&mut self, column_type: Option<ColumnType>) {
        if self.format.row_format == RowFormat::Csv && !column_type.is_none_or(can_be_empty) {
            self.lines.extend([self.format.quote; 2]);
        } else {
            self.lines.extend_from_slice(self.format.null_text.as_bytes());
        }
    }

    fn take_value(&mut self, start: usize) {
        self.raw.clear();
        self.raw.extend(self.lines.drain(start..));
    }

    fn quote_value(&mut self, start: usize) {
        self.take_value(start);
        self.lines.push(self.format.quote);
        for &byte in &self.raw {
            if self.is_special[usize::from(byte)] {
                self.lines.push(self.format.escape.unwrap_or(self.format.quote));
            }
            self.lines.push(byte);
        }
        self.lines.push(self.format.quote);
    }

    fn escape_value(&mut self, start: usize, is_marker: bool, field: &Field) -> Result<()> {
        let value = &self.lines[start..];
        let has_special = value.iter().any(|byte| self.is_special[usize::from(*byte)]);
        if !has_special && !is_marker {
            return Ok(());
        }
        self.take_value(start);
        let Some(escape) = self.format.escape else {
            return Err(self.refusal(field, "Add ESCAPED BY '\\\\' to the ROW FORMAT"));
        };
        // An escape before any byte but n and r keeps a value apart from the text for NULL.
        let mut must_differ = !has_special;
        for &byte in &self.raw {
            let is_special = self.is_special[usize::from(byte)];
            match byte {
                b'\n' => self.lines.extend([escape, b'n']),
                b'\r' => self.lines.extend([escape, b'r']),
                b'n' | b'r' if !is_special => self.lines.push(byte),
                _ if matches!(byte, b'n' | b'r') || byte == self.format.terminator => {
                    return Err(self.refusal(field, "Choose other delimiters"));
                }
                _ if is_special || std::mem::take(&mut must_differ) => {
                    self.lines.extend([escape, byte])
                }
                _ => self.lines.push(byte),
            }
        }
        if self.lines[start..] == *self.format.null_text.as_bytes() {
            return Err(self.refusal(field, OTHER_NULL_FIX));
        }
        Ok(())
    }

    fn refusal(&self, field: &Field, fix: &str) -> Error {
        let value: String = String::from_utf8_lossy(&self.raw).chars().take(80).collect();
        let problem = if self.raw == self.format.null_text.as_bytes() {
            "would read back as NULL"
        } else {
            "holds the field delimiter or a line break, which would shift the columns"
        };
        Error::invalid(format!(
            "column {}: '{}' {problem}. {fix}, or store the rows as Parquet",
            field.name(),
            value.escape_debug(),
        ))
    }

    /// Writes out the lines so far, in the table's encoding.
    pub fn flush(&mut self, file: &mut impl Write, path: &Path) -> Result<()> {
        if let Some(encoding) = self.format.encoding {
            let text = String::from_utf8_lossy(&self.lines);
            // Some encodings put another character in the place of one that they lack.
            let survives =
                |text: &str, bytes: &[u8]| encoding.decode_without_bom_handling(bytes).0 == text;
            let bytes = encoding.encode(&text).0;
            if !survives(&text, &bytes) {
                let mut characters = text.chars().map(String::from);
                let lacking = characters.find(|it| !survives(it, &encoding.encode(it).0));
                return Err(Error::invalid(format!(
                    "'{}' cannot be written in {}. Change the table's 'serialization.encoding'",
                    lacking.unwrap_or_default(),
                    encoding.name()
                )));
            }
            self.lines = bytes.into_owned();
        }
        if !self.is_started && SIGNATURES.iter().any(|start| self.lines.starts_with(start)) {
            return Err(Error::invalid(format!(
                "the first value starts with '{}', by which readers would take the file for \
                 another encoding or format. Correct the value, or store the rows as Parquet",
                self.lines[..self.lines.len().min(5)].escape_ascii()
            )));
        }
        self.is_started |= !self.lines.is_empty();
        file.write_all(&self.lines).map_err(Error::io(path))?;
        self.lines.clear();
        Ok(())
    }
}
