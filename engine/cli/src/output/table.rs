//! Aligned columns for people. The first rows set the widths; if later ones need more, the columns
//! widen under a repeated header, so nothing is ever cut.

use std::iter::repeat_n;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::TryStreamExt;
use tenon_sql::{Printer, Rows};
use tokio::time::{Instant, timeout_at};
use unicode_width::UnicodeWidthStr;

use super::{Writer, column_names, rendered};
use crate::failure::Result;

/// How many rows are measured before any is shown, unless they take longer than `PATIENCE`.
const MEASURED_ROWS: usize = 1000;
const PATIENCE: Duration = Duration::from_millis(300);
/// A longer value pushes the rest of its own row aside, rather than widen every row.
const WIDTH_MAX: usize = 100;

pub(super) async fn print(rows: Rows, writer: &mut Writer<'_>) -> Result<usize> {
    let schema = rows.schema().clone();
    let mut table = Table::new(&column_names(rows.headings()), &schema);
    let mut blocks = rendered(rows, move |batch| Cells::of(batch, &schema));

    let mut first = Vec::from_iter(blocks.try_next().await?);
    let mut total = first.iter().map(|cells| cells.rows).sum();
    let deadline = Instant::now() + PATIENCE;
    while total < MEASURED_ROWS
        && let Ok(next) = timeout_at(deadline, blocks.try_next()).await
        && let Some(cells) = next?
    {
        total += cells.rows;
        first.push(cells);
    }
    writer.write(table.lay_out(&first).as_bytes())?;
    while let Some(cells) = blocks.try_next().await? {
        total += cells.rows;
        writer.write(table.lay_out(&[cells]).as_bytes())?;
    }
    Ok(total)
}

/// The text with its control characters spelled out, so that a terminal does not obey them.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    push_visible(text.as_bytes(), &mut shown);
    shown
}

fn push_visible(bytes: &[u8], out: &mut String) {
    let escaped = |byte: u8| byte.escape_ascii().map(char::from);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                ..' ' | '\x7f' => out.extend(escaped(character as u8)),
                // Further controls, line separators, and marks that reverse the text after them.
                '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                    out.extend(character.escape_unicode());
                }
                _ => out.push(character),
            }
        }
        out.extend(chunk.invalid().iter().copied().flat_map(escaped));
    }
}

/// The values of some rows as they are shown, row after row.
struct Cells {
    rows: usize,
    text: String,
    /// Where each value ends in the text, and how many of a terminal's columns it takes.
    ends_and_widths: Vec<(usize, usize)>,
}

impl Cells {
    fn new(rows: usize) -> Self {
        Self { rows, text: String::new(), ends_and_widths: Vec::new() }
    }

    fn of(batch: &RecordBatch, schema: &Schema) -> tenon_sql::Result<Self> {
        let columns = batch.columns().iter().zip(schema.fields());
        let printers = columns.map(|(array, field)| Printer::new(array, field));
        let printers = printers.collect::<tenon_sql::Result<Vec<_>, _>>()?;
        let (mut cells, mut value) = (Self::new(batch.num_rows()), Vec::new());
        for row in 0..batch.num_rows() {
            for printer in &printers {
                value.clear();
                printer.print(row, &mut value);
                cells.push(&value);
            }
        }
        Ok(cells)
    }

    fn push(&mut self, value: &[u8]) {
        let start = self.text.len();
        push_visible(value, &mut self.text);
        self.ends_and_widths.push((self.text.len(), self.text[start..].width()));
    }
}

struct Table {
    header: Cells,
    /// Empty until the header has been shown.
    widths: Vec<usize>,
    /// Numbers line up on the right.
    is_numeric: Vec<bool>,
}

impl Table {
    fn new(names: &[String], schema: &Schema) -> Self {
        let mut header = Cells::new(1);
        names.iter().for_each(|name| header.push(name.as_bytes()));
        let is_numeric = schema.fields().iter().map(|field| field.data_type().is_numeric());
        Self { header, widths: Vec::new(), is_numeric: is_numeric.collect() }
    }

    /// The lines of these rows, under a header if they are the first or need wider columns.
    fn lay_out(&mut self, blocks: &[Cells]) -> String {
        let mut widths = self.widths.clone();
        widths.resize(self.is_numeric.len(), 0);
        for cells in blocks.iter().chain([&self.header]) {
            for (column, (_, width)) in (0..widths.len()).cycle().zip(&cells.ends_and_widths) {
                widths[column] = widths[column].max(WIDTH_MAX.min(*width));
            }
        }
        let mut out = String::new();
        if widths != self.widths {
            out.extend((!self.widths.is_empty()).then_some('\n'));
            self.widths = widths;
            self.push_rows(&self.header, &mut out);
            let rules: Vec<_> = self.widths.iter().map(|width| "-".repeat(*width)).collect();
            out.extend([&rules.join("-+-"), "\n"]);
        }
        blocks.iter().for_each(|cells| self.push_rows(cells, &mut out));
        out
    }

    fn push_rows(&self, cells: &Cells, out: &mut String) {
        let mut start = 0;
        for (column, &(end, width)) in (0..self.widths.len()).cycle().zip(&cells.ends_and_widths) {
            let is_last = column + 1 == self.widths.len();
            let padding = self.widths[column].saturating_sub(width);
            let (before, after) = if self.is_numeric[column] { (padding, 0) } else { (0, padding) };
            out.extend(repeat_n(' ', before));
            out.push_str(&cells.text[start..end]);
            if is_last {
                out.push('\n');
            } else {
                out.extend(repeat_n(' ', after));
                out.push_str(" | ");
            }
            start = end;
        }
    }
}
