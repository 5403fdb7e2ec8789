//! Fields that are quoted wherever they could be misread.

use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tenon_sql::Printer;

/// What a spreadsheet takes for the start of a formula.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r";

/// One of the forms of CSV.
#[derive(Clone, Copy)]
pub struct Csv {
    pub separator: u8,
    /// Whether it has a byte order mark, and an apostrophe before text that would be a formula.
    pub is_for_spreadsheet: bool,
}

impl Csv {
    pub const COMMAS: Self = Self { separator: b',', is_for_spreadsheet: false };
    pub const TABS: Self = Self { separator: b'\t', ..Self::COMMAS };
    pub const SPREADSHEET: Self = Self { is_for_spreadsheet: true, ..Self::COMMAS };

    /// Appends a column's name.
    pub fn heading(self, name: &str, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(name.as_bytes());
        self.protect(start, true, out);
    }

    /// Appends a row's value. NULL is an empty field.
    pub fn value(self, column: &Printer, of: &DataType, row: usize, out: &mut Vec<u8>) {
        if column.is_null(row) {
            return;
        }
        let start = out.len();
        column.print(row, out);
        if of.is_binary() {
            let encoded = BASE64_STANDARD.encode(&out[start..]);
            out.splice(start.., encoded.into_bytes());
        }
        self.protect(start, !of.is_numeric(), out);
    }

    /// What stands for a NULL that is all of its row, since readers skip an empty line.
    pub fn lone_null(of: &DataType) -> &'static [u8] {
        if of.is_string() || of.is_binary() { b"\\N" } else { b"\"\"" }
    }

    /// Quotes the last field in place, if it could be taken for NULL, for none or for several.
    fn protect(self, start: usize, is_text: bool, out: &mut Vec<u8>) {
        if self.is_for_spreadsheet
            && is_text
            && out.get(start).is_some_and(|it| FORMULA_STARTS.contains(it))
        {
            out.insert(start, b'\'');
        }
        let value = &out[start..];
        let is_special =
            |byte: &u8| *byte == self.separator || matches!(byte, b'"' | b'\n' | b'\r');
        if value == b"\\N" || value.trim_ascii_start().is_empty() || value.iter().any(is_special) {
            let end = out.len();
            out.push(b'"');
            for at in start..end {
                let byte = out[at];
                out.extend((byte == b'"').then_some(b'"'));
                out.push(byte);
            }
            out.push(b'"');
            out.drain(start..end);
        }
    }
}
