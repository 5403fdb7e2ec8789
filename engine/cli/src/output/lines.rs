//! The formats for programs, in which each row stands alone: Hive's, CSV and JSON.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use tenon_sql::{Printer, Rows};

use super::{Writer, rendered};
use crate::failure::Result;

/// A first guess at the size of a value and its separator, which spares most reallocation.
const VALUE_BYTES: usize = 12;

pub struct Lines {
    schema: SchemaRef,
    header: Vec<u8>,
    syntax: Syntax,
}

enum Syntax {
    Hive,
    Csv,
    /// Holds each column's `"name":`.
    Json(Vec<String>),
}

impl Lines {
    pub fn hive(schema: SchemaRef, headings: Option<&[String]>) -> Self {
        let header = headings.map(|headings| headings.join("\t") + "\n").unwrap_or_default();
        Self { schema, header: header.into(), syntax: Syntax::Hive }
    }

    pub fn csv(schema: SchemaRef, names: &[String]) -> Self {
        let mut header = Vec::new();
        separated(names, b',', &mut header, |name, out| {
            csv_field(out, |out| out.extend_from_slice(name.as_bytes()));
        });
        header.push(b'\n');
        Self { schema, header, syntax: Syntax::Csv }
    }

    pub fn json(schema: SchemaRef, names: &[String]) -> Self {
        let label = |name: &String| format!("{}:", serde_json::Value::from(name.as_str()));
        Self { schema, header: Vec::new(), syntax: Syntax::Json(names.iter().map(label).collect()) }
    }

    pub(super) async fn print(mut self, rows: Rows, writer: &mut Writer<'_>) -> Result<usize> {
        let header = std::mem::take(&mut self.header);
        let mut blocks = rendered(rows, move |batch| Ok((self.render(batch)?, batch.num_rows())));
        // A query that fails before its first row prints no header either.
        let mut next = blocks.try_next().await?;
        writer.write(&header)?;
        let mut total = 0;
        while let Some((text, count)) = next {
            writer.write(&text)?;
            total += count;
            next = blocks.try_next().await?;
        }
        Ok(total)
    }

    fn render(&self, batch: &RecordBatch) -> tenon_sql::Result<Vec<u8>> {
        let printer = match self.syntax {
            Syntax::Json(_) => Printer::json,
            Syntax::Hive | Syntax::Csv => Printer::new,
        };
        let columns = batch.columns().iter().zip(self.schema.fields());
        let printers: Vec<_> = columns
            .map(|(array, field)| printer(array, field))
            .collect::<tenon_sql::Result<_, _>>()?;
        let mut out = Vec::with_capacity(batch.num_rows() * printers.len() * VALUE_BYTES);
        for row in 0..batch.num_rows() {
            self.render_row(&printers, row, &mut out);
            out.push(b'\n');
        }
        Ok(out)
    }

    fn render_row(&self, printers: &[Printer], row: usize, out: &mut Vec<u8>) {
        match &self.syntax {
            Syntax::Hive => separated(printers, b'\t', out, |column, out| column.print(row, out)),
            Syntax::Csv => separated(printers, b',', out, |column, out| {
                if !column.is_null(row) {
                    csv_field(out, |out| column.print(row, out));
                }
            }),
            Syntax::Json(labels) => {
                out.push(b'{');
                separated(labels.iter().zip(printers), b',', out, |(label, column), out| {
                    out.extend_from_slice(label.as_bytes());
                    column.print(row, out);
                });
                out.push(b'}');
            }
        }
    }
}

fn separated<T>(
    items: impl IntoIterator<Item = T>,
    separator: u8,
    out: &mut Vec<u8>,
    print: impl Fn(T, &mut Vec<u8>),
) {
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(separator);
        }
        print(item, out);
    }
}

/// Prints a value, then quotes it in place if it could be taken for NULL or for several fields.
fn csv_field(out: &mut Vec<u8>, print: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    print(out);
    let value = &out[start..];
    let is_special = |byte: &u8| matches!(byte, b',' | b'"' | b'\n' | b'\r');
    if matches!(value, b"" | b"\\N") || value.iter().any(is_special) {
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
