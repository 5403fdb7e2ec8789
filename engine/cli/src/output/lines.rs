//! The formats for programs, in which each row stands alone: Hive's, CSV and JSON.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use tenon_sql::{Printer, Rows};

use super::csv::Csv;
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
    Csv(Csv),
    /// Holds each column's `"name":`.
    Json(Vec<String>),
}

impl Lines {
    pub fn hive(schema: SchemaRef, headings: Option<&[String]>) -> Self {
        let header = headings.map(|headings| headings.join("\t") + "\n").unwrap_or_default();
        Self { schema, header: header.into(), syntax: Syntax::Hive }
    }

    pub fn csv(schema: SchemaRef, names: &[String], csv: Csv) -> Self {
        let mut header = Vec::from(if csv.is_for_spreadsheet { "\u{feff}" } else { "" });
        separated(names, csv.separator, &mut header, |name, out| csv.heading(name, out));
        header.push(b'\n');
        Self { schema, header, syntax: Syntax::Csv(csv) }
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
            Syntax::Hive | Syntax::Csv(_) => Printer::new,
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
            Syntax::Csv(_) if matches!(printers, [only] if only.is_null(row)) => {
                out.extend_from_slice(Csv::lone_null(self.schema.field(0).data_type()));
            }
            Syntax::Csv(csv) => {
                let columns = printers.iter().zip(self.schema.fields());
                separated(columns, csv.separator, out, |(column, field), out| {
                    csv.value(column, field.data_type(), row, out);
                });
            }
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
