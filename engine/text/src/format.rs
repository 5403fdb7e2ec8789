//! What a table declares about its files.

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use tenon_format::ColumnType;

use crate::error::{Error, Result};
use crate::values::Spelling;

/// No row of text is longer than this.
pub(crate) const ROW_BYTES_MAX: usize = 128 << 20;

/// The most lines that a header or a footer can have.
const SKIPPED_LINES_MAX: usize = 1_000_000;

/// A table's ROW FORMAT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowFormat {
    /// None is declared: a file is CSV if its name says so, and otherwise Hive's default text.
    #[default]
    Undeclared,
    /// `ROW FORMAT DELIMITED`, or Hive's LazySimpleSerDe.
    Delimited,
    /// Hive's OpenCSVSerde.
    Csv,
    /// Hive's JsonSerDe, or `STORED AS JSONFILE`.
    Json,
}

/// How a table's text files are laid out.
#[derive(Clone, Debug, PartialEq)]
pub struct TextFormat {
    pub(crate) row_format: RowFormat,
    pub(crate) separator: u8,
    pub(crate) terminator: u8,
    /// Only CSV has quotes.
    pub(crate) quote: u8,
    pub(crate) escape: Option<u8>,
    pub(crate) null_text: String,
    pub(crate) header_lines: Option<usize>,
    pub(crate) footer_lines: usize,
    /// `None` is UTF-8.
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) spelling: Spelling,
}

impl Default for TextFormat {
    fn default() -> Self {
        Self {
            row_format: RowFormat::Undeclared,
            separator: 1,
            terminator: b'\n',
            quote: b'"',
            escape: None,
            null_text: "\\N".into(),
            header_lines: None,
            footer_lines: 0,
            encoding: None,
            spelling: Spelling::default(),
        }
    }
}

impl TextFormat {
    /// Reads a table's SERDEPROPERTIES and TBLPROPERTIES, ignoring those that are not about text.
    ///
    /// The clauses of `ROW FORMAT DELIMITED` are given as Hive stores them: `field.delim`,
    /// `escape.delim`, `line.delim` and `serialization.null.format`.
    pub fn new<'a>(
        row_format: RowFormat,
        properties: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let is_csv = row_format == RowFormat::Csv;
        let mut format = Self { row_format, ..Self::default() };
        let (mut separator, mut fallback) = (None, if is_csv { b',' } else { 1 });
        for (key, value) in properties {
            let wrong = |expected: &str| {
                Error::invalid(format!(
                    "'{key}' is '{}', but must be {expected}",
                    value.escape_default()
                ))
            };
            let byte = || delimiter(value, is_csv).ok_or_else(|| wrong("one ASCII character"));
            let count = || {
                let lines = value.trim().parse().ok().filter(|lines| *lines <= SKIPPED_LINES_MAX);
                lines.ok_or_else(|| wrong(&format!("a number of lines up to {SKIPPED_LINES_MAX}")))
            };
            let choice = |yes: &str, no: &str| match value {
                _ if value.eq_ignore_ascii_case(yes) => Ok(Some(true)),
                _ if value.eq_ignore_ascii_case(no) => Ok(Some(false)),
                _ => Err(wrong(&format!("'{yes}' or '{no}'"))),
            };
            match (key.to_lowercase().as_str(), is_csv) {
                ("field.delim", false) | ("separatorchar", true) => separator = Some(byte()?),
                ("escape.delim", false) | ("escapechar", true) => format.escape = Some(byte()?),
                ("serialization.format", false) => fallback = byte()?,
                ("quotechar", true) => format.quote = byte()?,
                ("line.delim", _) => format.terminator = byte()?,
                ("serialization.null.format", _) => format.null_text = value.to_owned(),
                ("skip.header.line.count", _) => format.header_lines = Some(count()?),
                ("skip.footer.line.count", _) => format.footer_lines = count()?,
                ("serialization.encoding", _) => {
                    let encoding = Encoding::for_label_no_replacement(value.as_bytes())
                        .ok_or_else(|| wrong("an encoding such as 'windows-1252' or 'UTF-16LE'"))?;
                    format.encoding = Some(encoding).filter(|encoding| *encoding != UTF_8);
                }
                ("serialization.last.column.takes.rest", false) if value != "false" => {
                    return Err(Error::unsupported(format!("the property '{key}'")));
                }
                ("timestamp.formats", false) => {
                    return Err(Error::unsupported(format!("the property '{key}'")));
                }
                (name, _) if row_format == RowFormat::Json && name.starts_with("mapping.") => {
                    return Err(Error::unsupported(format!("the property '{key}'")));
                }
                ("tenon.csv.date.order", _) => format.spelling.day_first = choice("dmy", "mdy")?,
                ("tenon.csv.decimal.mark", _) => format.spelling.decimal_comma = choice(",", ".")?,
                _ => {}
            }
        }
        format.separator = separator.unwrap_or(fallback);
        if row_format == RowFormat::Undeclared && (format.separator != 1 || format.escape.is_some())
        {
            format.row_format = RowFormat::Delimited;
        }
        // A quote is escaped by doubling it in any case.
        format.escape = format.escape.filter(|escape| !is_csv || *escape != format.quote);
        format.checked()
    }

    /// The ROW FORMAT that the properties belong to.
    pub fn row_format(&self) -> RowFormat {
        self.row_format
    }

    fn checked(self) -> Result<Self> {
        let quote = (self.row_format == RowFormat::Csv).then_some(self.quote);
        let marks = [Some(self.separator), Some(self.terminator), self.escape, quote];
        if (1..marks.len()).any(|at| marks[at].is_some() && marks[..at].contains(&marks[at])) {
            return Err(Error::invalid(
                "the characters that end a field, end a line, escape and quote must all differ",
            ));
        }
        let breaks_field = [Some(self.separator), Some(self.terminator), Some(b'\r'), quote];
        if self.null_text.bytes().any(|byte| breaks_field.contains(&Some(byte)))
            || self.escape.is_some_and(|escape| self.null_text.ends_with(char::from(escape)))
        {
            return Err(Error::invalid(
                "the text for NULL must not hold a quote or a field's or a line's end, nor end \
                 with the escape",
            ));
        }
        Ok(self)
    }
}

/// In Hive's text, a delimiter that is written as a number is the byte with that value.
fn delimiter(text: &str, is_csv: bool) -> Option<u8> {
    let byte = match (text.parse::<u8>(), text.as_bytes()) {
        (Ok(number), _) if !is_csv => number,
        (_, [byte]) => *byte,
        _ => return None,
    };
    byte.is_ascii().then_some(byte)
}

/// Whether an empty field can be a value of this type, rather than NULL.
pub(crate) fn can_be_empty(column_type: ColumnType) -> bool {
    column_type.is_text() || column_type == ColumnType::Binary
}
