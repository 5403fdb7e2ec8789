//! Encoding a segment: cutting rows into pages, and laying out each column's chunk.

use std::ops::Range;

use arrow_array::Array;

use crate::codebook::ChunkCoder;
use crate::encoding::{Encoding, as_binary};
use crate::error::{Error, Result};
use crate::limits::{PAGE_BYTES_TARGET, PAGE_ROWS_MAX, VALUE_BYTES_MAX};
use crate::wire::Put;
use crate::{CodebookInfo, Column, FileSchema, PageInfo, Statistics, Value, Values};

/// A merge goes over several pages of keys more than once, so together they should fit in the cache.
const KEY_PAGE_BYTES_TARGET: usize = PAGE_BYTES_TARGET / 4;
const ZSTD_LEVEL: i32 = 1;
/// How much of a chunk zstd is tried on, to learn whether it pays.
const ZSTD_SAMPLE_BYTES: usize = 16 << 10;

/// How hard a writer works to make a file small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// Only what costs almost nothing to write. For temporary files.
    Scratch,
    /// Light encodings, and zstd where it halves what they leave.
    #[default]
    Light,
    /// Light encodings, and zstd wherever it saves anything.
    Zstd,
}

/// Choices that change a file's bytes but not its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteOptions {
    /// Rows in a full page, from 1 to [`PAGE_ROWS_MAX`].
    pub page_rows: usize,
    /// Full pages in a full segment.
    pub segment_pages: usize,
    /// How hard to compress.
    pub compression: Compression,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { page_rows: PAGE_ROWS_MAX, segment_pages: 8, compression: Compression::default() }
    }
}

impl WriteOptions {
    /// Rows in a full segment.
    pub fn segment_rows(&self) -> usize {
        (self.page_rows * self.segment_pages).max(1)
    }
}

/// Some rows, encoded and ready for a [`FileEncoder`](crate::FileEncoder).
pub struct Segment {
    pub(crate) bytes: Vec<u8>,
    pub(crate) index: SegmentIndex,
}

/// What the footer records about a segment.
pub(crate) struct SegmentIndex {
    pub page_rows: Vec<usize>,
    pub chunks: Vec<ChunkIndex>,
    /// For each page, the sort columns of its first row and then of its last.
    pub sort_keys: Vec<Value>,
}

pub(crate) struct ChunkIndex {
    pub codebook: CodebookInfo,
    pub pages: Vec<(PageInfo, Statistics)>,
}

impl SegmentIndex {
    pub fn moved_to(mut self, offset: u64) -> Self {
        for chunk in &mut self.chunks {
            chunk.codebook.offset += offset;
            chunk.pages.iter_mut().for_each(|(info, _)| info.offset += offset);
        }
        self
    }
}

impl Segment {
    /// Encodes values for each of the schema's columns. Their rows must be in its order.
    pub fn encode(
        schema: &FileSchema,
        columns: Vec<Values>,
        options: &WriteOptions,
    ) -> Result<Self> {
        let rows = columns.first().map_or(0, |values| values.carrier().len());
        let fits = |(column, values): (&Column, &Values)| match values {
            Values::Array(array) => {
                array.len() == rows && *array.data_type() == column.column_type.data_type()
            }
            Values::Times(times) => times.seconds.len() == rows && column.column_type.is_bytes(),
        };
        if columns.len() != schema.columns.len() || !schema.columns.iter().zip(&columns).all(fits) {
            return Err(Error::Invalid("the arrays do not match the file's columns".into()));
        }
        let settle = |(at, values): (usize, Values)| match &values {
            Values::Times(times)
                if schema.sort_positions().any(|key| key == at)
                    || times.may_suit_a_dictionary() =>
            {
                times.print(schema.columns[at].column_type).map(Values::Array)
            }
            _ => Ok(values),
        };
        let columns = columns.into_iter().enumerate().map(settle).collect::<Result<Vec<_>>>()?;
        let pages = cut_pages(schema, &columns, rows, options.page_rows.clamp(1, PAGE_ROWS_MAX))?;
        let mut bytes = Vec::new();
        let chunks = (schema.columns.iter().zip(&columns))
            .map(|(column, values)| encode_chunk(column, values, &pages, options, &mut bytes))
            .collect::<Result<_>>()?;
        let keys = Vec::from_iter(schema.sort_positions().map(|at| columns[at].carrier()));
        let sort_keys = (pages.iter().flat_map(|page| [page.start, page.end - 1]))
            .flat_map(|row| keys.iter().map(move |key| Value::at(key, row)))
            .collect();
        let page_rows = pages.iter().map(Range::len).collect();
        Ok(Self { bytes, index: SegmentIndex { page_rows, chunks, sort_keys } })
    }
}

/// Ends each page at `page_rows`, or sooner if a column's strings pass the target size.
fn cut_pages(
    schema: &FileSchema,
    columns: &[Values],
    rows: usize,
    page_rows: usize,
) -> Result<Vec<Range<usize>>> {
    let strings: Vec<_> = (schema.columns.iter().zip(columns))
        .filter_map(|(column, values)| match values {
            Values::Array(array) if column.column_type.is_bytes() => {
                let is_key = schema.layout.order.iter().any(|key| key.column == column.id);
                let target = if is_key { KEY_PAGE_BYTES_TARGET } else { PAGE_BYTES_TARGET };
                Some((column, as_binary(array), target))
            }
            _ => None,
        })
        .collect();
    let (mut pages, mut start) = (Vec::new(), 0);
    while start < rows {
        let mut end = rows.min(start + page_rows);
        for (column, array, target) in &strings {
            let lengths = array.views()[start..end].iter().map(|view| *view as u32 as usize);
            if lengths.sum::<usize>() < *target {
                continue;
            }
            let mut bytes = 0;
            for (row, view) in (start..end).zip(&array.views()[start..]) {
                let length = if array.is_valid(row) { *view as u32 as usize } else { 0 };
                bytes += length;
                if bytes < *target {
                    continue;
                }
                if length > VALUE_BYTES_MAX {
                    let name = &column.name;
                    return Err(Error::Invalid(format!(
                        "column {name} has a value of {length} bytes, and the limit is 64 MiB"
                    )));
                }
                end = row + 1;
                break;
            }
        }
        pages.push(start..end);
        start = end;
    }
    Ok(pages)
}

fn encode_chunk(
    column: &Column,
    values: &Values,
    pages: &[Range<usize>],
    options: &WriteOptions,
    out: &mut Vec<u8>,
) -> Result<ChunkIndex> {
    let (column_type, array) = (column.column_type, values.carrier());
    let coder = ChunkCoder::choose(column_type, values, options.compression);
    let codebook = coder.encode_codebook(out);
    out.align();
    let mut squeezer = Squeezer { compression: options.compression, pays: None };
    let mut encode_page = |rows: &Range<usize>| {
        let page = array.slice(rows.start, rows.len());
        let (offset, nulls) = (out.len(), page.null_count());
        if let Some(validity) = page.nulls().filter(|_| nulls > 0 && nulls < rows.len()) {
            out.extend_from_slice(&validity.inner().sliced()[..rows.len().div_ceil(8)]);
        }
        let validity_checksum = crc32fast::hash(&out[offset..]);
        out.align();
        let start = out.len();
        let encoding =
            if nulls == rows.len() { Encoding::Null } else { coder.encode_page(&page, rows, out) };
        let decompressed_bytes = squeezer.squeeze(out, start, rows.len());
        let info = PageInfo {
            column_type,
            rows: rows.len(),
            nulls,
            encoding,
            decompressed_bytes,
            offset: offset as u64,
            value_bytes: out.len() - start,
            validity_checksum,
            value_checksum: crc32fast::hash(&out[start..]),
        };
        out.align();
        Ok((info, coder.statistics(column_type, &page, rows)?))
    };
    Ok(ChunkIndex { codebook, pages: pages.iter().map(&mut encode_page).collect::<Result<_>>()? })
}

/// Applies zstd to the pages of one chunk.
struct Squeezer {
    compression: Compression,
    /// Whether zstd halved a sample of the chunk, once one has been tried.
    pays: Option<bool>,
}

impl Squeezer {
    /// Replaces `out[start..]` by its compressed form and returns its former length, or returns 0.
    fn squeeze(&mut self, out: &mut Vec<u8>, start: usize, rows: usize) -> usize {
        let values = &out[start..];
        let within = |bytes: &[u8], most: usize| {
            zstd::bulk::compress(bytes, ZSTD_LEVEL).ok().filter(|packed| packed.len() < most)
        };
        let packed = match self.compression {
            Compression::Zstd => within(values, values.len()),
            // Narrow pages decode many times faster than zstd does, and have little to give.
            Compression::Light if values.len() >= ZSTD_SAMPLE_BYTES.max(7 * rows) => {
                let sample = &values[values.len() - ZSTD_SAMPLE_BYTES..];
                let pays =
                    self.pays.get_or_insert_with(|| within(sample, sample.len() / 2).is_some());
                pays.then(|| within(values, values.len() / 2)).flatten()
            }
            _ => None,
        };
        let Some(packed) = packed else { return 0 };
        let length = values.len();
        out.truncate(start);
        out.extend(packed);
        length
    }
}
