//! Working out, from a file's name and first lines, how its text maps to the table's columns.

use std::iter::once;

use super::header::Header;
use super::source::Source;
use super::tokenize::{Dialect, Record, Records};
use crate::columns::{FileColumns, Positions};
use crate::error::{Error, Result};
use crate::format::{RowFormat, TextFormat};
use crate::options::Purpose;
use crate::values::{Rules, Spelling, parse};

/// This much of a file is looked at, or more to reach the end of its first line.
const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_BYTES_MAX: usize = 4 << 20;

/// The header is among this many rows.
pub(super) const HEADER_ROWS_MAX: usize = 50;

/// The separators that people use.
pub(super) const SEPARATORS: [u8; 5] = *b",;\t|\x01";

/// How one file's text is read.
pub(super) struct Layout {
    pub dialect: Dialect,
    pub rules: Rules,
    /// The lines before the first row.
    pub skipped_lines: usize,
    pub positions: Positions,
    /// The fields that a row has.
    pub width: usize,
    /// Some files end every row with a separator. Where the first row does not, an empty field too
    /// many is the sign of shifted columns.
    pub padded_width: usize,
    /// Positions under an empty header, which must be empty too.
    pub unnamed: Vec<usize>,
    /// Whether a space follows each separator, and so is no part of the values.
    pub is_spaced: bool,
    /// Whether `1.500` may be fifteen hundred, as it is in the countries that use semicolons.
    pub doubts_points: bool,
}

impl Layout {
    /// `text` is the file's [`first_lines`].
    pub fn of(
        text: String,
        terminator: u8,
        extension: &str,
        columns: &FileColumns,
    ) -> Result<Self> {
        let format = &columns.table.options.text;
        let sampler = Sampler { text, terminator, columns, format };
        let layout =
            sampler.layout(extension).map_err(|error| error.within(columns.path.display()))?;
        let sample = sampler.sample(layout.dialect);
        let first_row =
            sample.rows_after(layout.skipped_lines).first().map(|row| sample.block.values(row));
        let is_split_in_quotes = |value: &&str| value.starts_with('"') && !value.ends_with('"');
        let padded = first_row.filter(|values| !values.iter().any(is_split_in_quotes));
        Ok(Self {
            padded_width: padded.map_or(0, |values| values.len()).max(layout.width),
            ..layout
        })
    }
}

/// The first whole lines, and what ends them: old Macs use a carriage return alone.
pub(super) fn first_lines(source: &Source, declared: u8) -> Result<(String, u8)> {
    let (mut input, mut bytes) = (source.after_lines(0, declared)?.0, Vec::new());
    let mut is_all = false;
    while !is_all && !bytes.contains(&declared) && bytes.len() < SAMPLE_BYTES_MAX {
        is_all = source.read(&mut input, SAMPLE_BYTES.max(bytes.len()), &mut bytes)?;
    }
    let has_returns_only = declared == b'\n' && !bytes.contains(&b'\n') && bytes.contains(&b'\r');
    let terminator = if has_returns_only { b'\r' } else { declared };
    bytes.extend(is_all.then_some(terminator));
    Ok((String::from_utf8_lossy(&bytes).into_owned(), terminator))
}

struct Sampler<'a> {
    text: String,
    terminator: u8,
    columns: &'a FileColumns,
    format: &'a TextFormat,
}

/// The first lines as one dialect reads them, less the blank rows.
pub(super) struct Sample {
    pub dialect: Dialect,
    pub block: Records,
}

impl Sample {
    pub fn new(text: &str, dialect: Dialect, null_text: &str) -> Self {
        let mut block = Records::default();
        block.text = text.into();
        // The reader reports a stray quote, with its line. Here the rows before it are enough.
        let _ = block.tokenize(dialect, null_text);
        let mut records = std::mem::take(&mut block.records);
        records.retain(|record| {
            dialect.quote.is_none() && block.fields(record).len() > 1 || !block.is_blank(record)
        });
        block.records = records;
        Self { dialect, block }
    }

    /// How many lines there are up to the end of a row, whose values may have several.
    pub fn lines_through(&self, record: &Record) -> usize {
        let bytes = self.block.values(record).into_iter().flat_map(str::bytes);
        self.line(record) + 1 + bytes.filter(|byte| *byte == self.dialect.terminator).count()
    }

    /// The line on which a row starts, from 0.
    fn line(&self, record: &Record) -> usize {
        self.block.lines_before(record.offset as usize, self.dialect.terminator)
    }

    fn rows_after(&self, lines: usize) -> &[Record] {
        &self.block.records[self.block.records.partition_point(|row| self.line(row) < lines)..]
    }

    /// Whether rows are written like `a, b, c`.
    fn is_spaced(&self, rows: &[Record]) -> bool {
        let later = rows.iter().flat_map(|row| &self.block.fields(row)[1..]);
        let bare = later.filter(|field| field.is_bare()).map(|field| self.block.value(*field));
        let mut filled = bare.filter(|value| !value.is_empty()).peekable();
        filled.peek().is_some() && filled.all(|value| value.starts_with(' '))
    }

    /// Whether a row has `width` fields, or more that are empty.
    fn has_width(&self, record: &Record, width: usize) -> bool {
        let values = self.block.values(record);
        values.get(width..).is_some_and(|extra| extra.iter().all(|value| value.is_empty()))
    }
}

impl Sampler<'_> {
    fn layout(&self, extension: &str) -> Result<Layout> {
        let (format, options) = (self.format, &self.columns.table.options);
        let is_strict_load = options.purpose == Purpose::Load && !options.lenient;
        if let [0, 1..=255, 0, 1..=255, ..] | [1..=255, 0, 1..=255, 0, ..] = self.text.as_bytes()
            && (is_strict_load || options.purpose == Purpose::Undeclared)
            && format.separator != 0
        {
            return Err(Error::invalid(
                "the text looks like UTF-16 with no byte order mark. Save it as UTF-8, or set the \
                 table property 'serialization.encoding' to 'UTF-16LE' or 'UTF-16BE'",
            ));
        }
        if options.purpose == Purpose::Undeclared {
            return self.by_own_header(extension);
        }
        let usual = match (format.row_format, extension) {
            (RowFormat::Csv, _) => {
                return Ok(self.with_spelling(self.in_order(self.csv_dialect(format.separator))));
            }
            (RowFormat::Undeclared, "csv") => b',',
            (RowFormat::Undeclared, "tsv") => b'\t',
            // Hive would make a row of a header, so no script can be relying on its reading.
            (_, "csv" | "tsv") if !options.lenient => return self.hive_text_unless_headed(),
            (RowFormat::Undeclared, _) if is_strict_load && !self.text.contains('\x01') => {
                return self.hive_text_unless_headed();
            }
            _ => return Ok(self.hive_text()),
        };
        let samples: Vec<_> = self.samples(usual).collect();
        let full = samples.iter().map(|sample| self.by_full_header(sample));
        let partial = samples.iter().map(|sample| self.by_partial_header(sample));
        Ok(match full.chain(partial).find_map(Result::transpose).transpose()? {
            Some(layout) => self.with_spelling(layout),
            None => match self.dialect_without_header(&samples)? {
                dialect if dialect.separator == format.separator => self.hive_text(),
                dialect => self.with_spelling(self.in_order(dialect)),
            },
        })
    }

    fn by_own_header(&self, extension: &str) -> Result<Layout> {
        let Header { dialect, skipped_lines, names } =
            Header::of(&self.text, self.terminator, extension);
        let (width, in_order) = (names.len(), self.in_order(dialect));
        if names.is_empty() {
            return Ok(in_order);
        }
        let positions = self.columns.by_name(&Vec::from_iter(names.iter().map(String::as_str)))?;
        let layout = Layout { skipped_lines, positions, width, padded_width: width, ..in_order };
        Ok(if dialect.quote.is_some() { self.with_spelling(layout) } else { layout })
    }

    /// CSV if a header names every column, and otherwise what the table declares.
    fn hive_text_unless_headed(&self) -> Result<Layout> {
        let format = self.format;
        // With one column, its name may well be a value too.
        let is_one_word =
            format.row_format == RowFormat::Undeclared && self.columns.needed().count() == 1;
        if format.header_lines.is_some() || format.escape.is_some() || is_one_word {
            return Ok(self.hive_text());
        }
        let headed =
            self.samples(format.separator).find_map(|it| self.by_full_header(&it).transpose());
        Ok(headed
            .transpose()?
            .map_or_else(|| self.hive_text(), |layout| self.with_spelling(layout)))
    }

    /// The first lines as CSV, under the usual separator and then each other that they hold.
    fn samples(&self, usual: u8) -> impl Iterator<Item = Sample> {
        let others = SEPARATORS.into_iter().filter(move |other| {
            *other != usual && *other != self.terminator && self.text.as_bytes().contains(other)
        });
        once(usual).chain(others).map(|separator| self.sample(self.csv_dialect(separator)))
    }

    fn csv_dialect(&self, separator: u8) -> Dialect {
        let TextFormat { quote, escape, .. } = *self.format;
        Dialect { separator, terminator: self.terminator, quote: Some(quote), escape }
    }

    fn sample(&self, dialect: Dialect) -> Sample {
        Sample::new(&self.text, dialect, &self.format.null_text)
    }

    fn hive_text(&self) -> Layout {
        self.in_order(Dialect { quote: None, ..self.csv_dialect(self.format.separator) })
    }

    /// The layout of a file whose fields are the table's columns, in order.
    fn in_order(&self, dialect: Dialect) -> Layout {
        let skipped_lines = self.format.header_lines.unwrap_or(0);
        let mut width = self.columns.needed().count();
        let options = &self.columns.table.options;
        if options.purpose == Purpose::Scan && !options.lenient {
            // A file from before ADD COLUMNS is narrower. One with another separator only looks so.
            let sample = self.sample(dialect);
            match sample
                .rows_after(skipped_lines)
                .first()
                .map(|row| sample.block.values(row))
                .as_deref()
            {
                Some([only]) if only.bytes().any(|byte| SEPARATORS.contains(&byte)) => {}
                Some(values) => width = width.min(values.len()),
                None => {}
            }
        }
        let by_name =
            (skipped_lines > 0 && !options.lenient).then(|| self.by_skipped_header(dialect, width));
        let positions = by_name.flatten().unwrap_or_else(|| self.columns.in_order(width));
        Layout {
            dialect,
            rules: Rules::HiveText,
            skipped_lines,
            positions,
            width,
            padded_width: width,
            unnamed: Vec::new(),
            is_spaced: false,
            doubts_points: false,
        }
    }

    /// Where a skipped line puts the columns, if it names them all and nothing else.
    fn by_skipped_header(&self, dialect: Dialect, width: usize) -> Option<Positions> {
        let (sample, needed) = (self.sample(dialect), self.columns.needed().count());
        let skipped =
            sample.block.records.len() - sample.rows_after(self.format.header_lines?).len();
        let mut rows = sample.block.records[..skipped].iter().rev().take(HEADER_ROWS_MAX);
        let header = rows.find(|row| {
            width == needed
                && sample.block.fields(row).len() == width
                && self.named(&sample, row) == width
        });
        header.map(|row| self.columns.find(&sample.block.values(row)))
    }

    /// The rows that may be the header: with `skip.header.line.count`, the skipped and the next.
    fn header_candidates<'s>(&self, sample: &'s Sample) -> &'s [Record] {
        let rows = &sample.block.records;
        let count = match self.format.header_lines {
            None => HEADER_ROWS_MAX,
            Some(0) => 0,
            Some(lines) => rows.len() - sample.rows_after(lines).len() + 1,
        };
        &rows[..count.min(rows.len())]
    }

    /// How many of the needed columns a row names.
    fn named(&self, sample: &Sample, row: &Record) -> usize {
        let positions = self.columns.find(&sample.block.values(row));
        self.columns.needed().filter(|(index, _)| positions[*index].is_some()).count()
    }

    fn by_full_header(&self, sample: &Sample) -> Result<Option<Layout>> {
        let needed = self.columns.needed().count();
        let candidates = self.header_candidates(sample);
        let found = candidates.iter().position(|row| self.named(sample, row) == needed);
        found.map(|at| self.under_header(sample, at)).transpose()
    }

    /// A header that names only some columns makes a better message than its first bad value.
    fn by_partial_header(&self, sample: &Sample) -> Result<Option<Layout>> {
        if self.format.header_lines.is_some() {
            return Ok(None);
        }
        let candidates = self.header_candidates(sample);
        let Some(at) = candidates.iter().position(|row| self.named(sample, row) > 0) else {
            return Ok(None);
        };
        let in_order = self.in_order(sample.dialect);
        let is_data = |row| self.is_data(sample, row, &in_order);
        let is_header = !candidates[..at].iter().any(is_data)
            && (self.named(sample, &candidates[at]) > 1 || !is_data(&candidates[at]));
        is_header.then(|| self.under_header(sample, at)).transpose()
    }

    fn under_header(&self, sample: &Sample, at: usize) -> Result<Layout> {
        let (titles, header) = (&sample.block.records[..at], &sample.block.records[at]);
        let mut names = sample.block.values(header);
        let line = sample.line(header) + 1;
        while names.pop_if(|name| name.trim().is_empty()).is_some() {}
        let positions = self
            .columns
            .by_name(&names)
            .map_err(|error| error.within(format_args!("by the header on line {line}")))?;
        let layout = Layout {
            dialect: sample.dialect,
            rules: Rules::HiveText,
            skipped_lines: sample.lines_through(header).max(self.format.header_lines.unwrap_or(0)),
            positions,
            width: names.len(),
            padded_width: names.len(),
            is_spaced: false,
            doubts_points: false,
            unnamed: (0..names.len()).filter(|at| names[*at].trim().is_empty()).collect(),
        };
        let is_title = |row: &Record| {
            let filled = sample.block.values(row).iter().filter(|value| !value.is_empty()).count();
            let may_be_text = self.columns.needed().all(|(_, column)| column.column_type.is_text());
            may_be_text && filled == 1 && layout.width > 1 || !self.is_data(sample, row, &layout)
        };
        match titles.iter().find(|row| self.format.header_lines.is_none() && !is_title(row)) {
            None => Ok(layout),
            Some(row) => Err(Error::invalid(format!(
                "line {line} looks like the header, but line {} looks like a row. Set the table \
                 property 'skip.header.line.count' to {line} to skip both, or to 0 to load both",
                sample.line(row) + 1
            ))),
        }
    }

    /// Whether a row would load.
    fn is_data(&self, sample: &Sample, row: &Record, layout: &Layout) -> bool {
        let values = sample.block.values(row);
        let mut columns = self.columns.table.columns.iter().zip(&layout.positions);
        sample.has_width(row, layout.width)
            && columns.all(|(column, position)| {
                let text = position
                    .map(|at| values[at])
                    .filter(|text| !text.is_empty() && *text != self.format.null_text);
                let mut spelling = self.format.spelling;
                spelling.learn(text.unwrap_or_default(), column.column_type);
                spelling.day_first.get_or_insert(true);
                spelling.decimal_comma.get_or_insert(false);
                parse(once(text), column.column_type, Rules::Csv(spelling), false).is_ok()
            })
    }

    /// The separator that gives the rows as many fields as the table has columns.
    fn dialect_without_header(&self, samples: &[Sample]) -> Result<Dialect> {
        let width = self.columns.needed().count();
        let fitting_rows = |sample: &Sample| {
            let rows = sample.rows_after(self.format.header_lines.unwrap_or(0)).iter();
            rows.take(HEADER_ROWS_MAX).filter(|row| sample.has_width(row, width)).count()
        };
        let most = samples.iter().map(fitting_rows).max().unwrap_or(0);
        let mut best = samples.iter().filter(|sample| fitting_rows(sample) == most);
        match (best.next(), best.next()) {
            _ if width == 1 || most == 0 => Ok(samples[0].dialect),
            (Some(one), Some(other)) => Err(Error::invalid(format!(
                "both '{}' and '{}' could separate the fields. Add a header line, or declare \
                 ROW FORMAT DELIMITED FIELDS TERMINATED BY one of them",
                one.dialect.separator.escape_ascii(),
                other.dialect.separator.escape_ascii(),
            ))),
            (one, _) => Ok(one.unwrap_or(&samples[0]).dialect),
        }
    }

    /// Makes a layout CSV's, with the conventions for dates and numbers that the rows reveal.
    fn with_spelling(&self, layout: Layout) -> Layout {
        let sample = self.sample(layout.dialect);
        let (sample, table) = (&sample, &self.columns.table);
        let values = sample.rows_after(layout.skipped_lines).iter().flat_map(|row| {
            table.columns.iter().zip(&layout.positions).filter_map(move |(column, position)| {
                let field = sample.block.fields(row).get((*position)?)?;
                Some((column, sample.block.value(*field)))
            })
        });
        let mut spelling: Spelling = self.format.spelling;
        values.for_each(|(column, text)| spelling.learn(text, column.column_type));
        // The serde's own files have what a writer of the table has put there.
        let is_own =
            self.format.row_format == RowFormat::Csv && table.options.purpose == Purpose::Scan;
        let doubts_points = layout.dialect.separator == b';' && !is_own;
        let is_spaced = self.format.row_format != RowFormat::Csv
            && sample.is_spaced(sample.rows_after(layout.skipped_lines.saturating_sub(1)));
        Layout { rules: Rules::Csv(spelling), is_spaced, doubts_points, ..layout }
    }
}
