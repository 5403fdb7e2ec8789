//! What a data file's footer says about it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use tenon_format::Footer;
use tenon_storage::disk::Disk;
use tenon_storage::{ColumnType, Statistics, TableDefinition, Value, read_footer};

use super::check::counted;
use super::layout_clause;
use crate::catalog::partition::text_of;
use crate::session::Rows;
use crate::{Error, Result};

const COLUMNS: [(&str, ColumnType); 11] = [
    ("segment", ColumnType::String),
    ("column", ColumnType::String),
    ("type", ColumnType::String),
    ("rows", ColumnType::BigInt),
    ("nulls", ColumnType::BigInt),
    ("pages", ColumnType::BigInt),
    ("bytes", ColumnType::BigInt),
    ("encodings", ColumnType::String),
    ("min", ColumnType::String),
    ("max", ColumnType::String),
    ("exact", ColumnType::Boolean),
];

/// Lines about the whole file, and a row for each column of each segment. If there are several
/// segments, rows for `all` follow.
pub fn inspect_file(disk: &dyn Disk, path: &Path) -> Result<(Vec<String>, Rows)> {
    let bytes = path.metadata().map_err(Error::io(path))?.len();
    let footer = read_footer(&mut *disk.brief_reader(), &path.into(), bytes)?;
    let (schema, segments) = (footer.schema(), footer.segments().len());
    let mut lines = vec![format!(
        "{}: {}, with {} in {} and {}",
        path.display(),
        counted(bytes, "byte"),
        counted(footer.rows(), "row"),
        counted(segments as u64, "segment"),
        counted(footer.page_rows().len() as u64, "page"),
    )];
    let (columns, layout) = (schema.columns.clone(), schema.layout.clone());
    let clause = layout_clause(&TableDefinition { columns, layout, ..TableDefinition::default() });
    lines.extend(clause.zip(schema.layout.bucketing.as_ref()).map(|(clause, bucketing)| {
        format!("bucket {} of {clause}, by hash version {}", schema.bucket, bucketing.version as u8)
    }));

    let each = (0..segments).map(|segment| (segment.to_string(), segment..segment + 1));
    let mut rows = Vec::new();
    for (label, segments) in each.chain((segments > 1).then(|| ("all".into(), 0..segments))) {
        for column in 0..schema.columns.len() {
            let row = describe(&footer, &label, segments.clone(), column);
            rows.push(row.map_err(|error| error.within(path.display()))?);
        }
    }
    Ok((lines, Rows::of_values(COLUMNS, &rows)?))
}

fn describe(
    footer: &Footer,
    label: &str,
    segments: Range<usize>,
    column: usize,
) -> Result<[Value; COLUMNS.len()]> {
    let (mut statistics, mut encodings) = (Statistics::default(), BTreeSet::new());
    let (mut page_count, mut bytes) = (0, 0);
    for (segment, pages) in footer.segments().enumerate().take(segments.end).skip(segments.start) {
        bytes += footer.codebook(column, segment)?.range().count();
        page_count += pages.len();
        for page in pages {
            let info = footer.page(column, page)?;
            let zstd = if info.decompressed_bytes > 0 { "+zstd" } else { "" };
            encodings.insert(format!("{}{zstd}", info.encoding));
            bytes += info.range().count();
            statistics.merge(&footer.page_statistics(column, page)?);
        }
    }
    let column = &footer.schema().columns[column];
    let bound = |bound: Option<Value>| {
        let text = text_of(column, &bound.unwrap_or(Value::Null))?;
        Ok::<_, Error>(text.as_deref().map_or(Value::Null, Value::from))
    };
    Ok([
        label.into(),
        column.name.as_str().into(),
        column.column_type.to_string().as_str().into(),
        Value::Int(statistics.rows.into()),
        Value::Int(statistics.nulls.into()),
        Value::Int(page_count as i128),
        Value::Int(bytes as i128),
        Vec::from_iter(encodings).join(" ").as_str().into(),
        bound(statistics.min)?,
        bound(statistics.max)?,
        Value::Int(statistics.exact.into()),
    ])
}
