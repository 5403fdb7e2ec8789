//! The footer: a file's schema and page index, read in place.

use std::ops::Range;

use bytes::Bytes;

use crate::error::{Error, Result, ensure};
use crate::index::{SLOT_BYTES, STATISTICS_BYTES, decode_slot, encode_slot};
use crate::limits::{FOOTER_BYTES_MAX, PAGE_ROWS_MAX};
use crate::segment::SegmentIndex;
use crate::wire::{Put, Reader, verify};
use crate::{CodebookInfo, FileSchema, PageInfo, Statistics, Value};

/// The first and the last eight bytes of every file.
pub(crate) const MAGIC: &[u8; 8] = b"TENON\r\n\x1a";
const VERSION: u32 = 1;

/// Appends the footer and the trailer for these segments.
pub(crate) fn encode(schema: &FileSchema, segments: &[SegmentIndex]) -> Result<Vec<u8>> {
    let (mut out, mut heap) = (Vec::new(), Vec::new());
    out.count(0); // No feature beyond the version's own is required.
    schema.encode(&mut out);
    out.count(segments.len());
    for segment in segments {
        out.count(segment.page_rows.len());
        segment.page_rows.iter().for_each(|rows| out.count(*rows));
    }
    for column in 0..schema.columns.len() {
        let chunks = || segments.iter().map(|segment| &segment.chunks[column]);
        let pages = || chunks().flat_map(|chunk| &chunk.pages);
        let mut whole = Statistics::default();
        pages().for_each(|(_, statistics)| whole.merge(statistics));
        whole.encode(&mut out, &mut heap);
        chunks().for_each(|chunk| chunk.codebook.encode(&mut out));
        for (info, statistics) in pages() {
            info.encode(&mut out);
            statistics.encode(&mut out, &mut heap);
        }
    }
    for value in segments.iter().flat_map(|segment| &segment.sort_keys) {
        encode_slot(value, &mut out, &mut heap);
    }
    out.append(&mut heap);
    if out.len() > FOOTER_BYTES_MAX {
        let problem = "the index of one file would be over 1 GiB; use more buckets or shorter keys";
        return Err(Error::Invalid(problem.into()));
    }
    let (length, checksum) = (out.len(), crc32fast::hash(&out));
    out.count(length);
    out.u32(checksum);
    out.u32(VERSION);
    out.extend_from_slice(MAGIC);
    Ok(out)
}

/// A file's schema and index. Records are decoded, and checked, when they are asked for.
///
/// Columns are named by their position in [`schema`](Self::schema), and pages by their number in
/// the file. Every column breaks into pages at the same rows.
#[derive(Debug)]
pub struct Footer {
    schema: FileSchema,
    sort_positions: Vec<usize>,
    /// The first page of each segment, then the number of pages.
    segment_starts: Vec<usize>,
    page_rows: Vec<u32>,
    rows: u64,
    records: Bytes,
    sort_keys: Bytes,
    heap: Bytes,
    /// Where the segments end and the footer starts.
    data_end: u64,
    checksum: u32,
}

impl Footer {
    /// The bytes after the footer: its length and checksum, the version, the magic.
    pub const TRAILER_BYTES: usize = 20;

    /// How many bytes at the end of a file [`parse`](Self::parse) needs, given at least the last
    /// [`TRAILER_BYTES`](Self::TRAILER_BYTES).
    pub fn tail_bytes(tail: &[u8], file_bytes: u64) -> Result<usize> {
        Ok(read_trailer(tail, file_bytes)?.0 + Self::TRAILER_BYTES)
    }

    /// Checks and parses the footer in the last bytes of a file.
    pub fn parse(tail: Bytes, file_bytes: u64) -> Result<Self> {
        let (length, checksum) = read_trailer(&tail, file_bytes)?;
        let end = tail.len() - Self::TRAILER_BYTES;
        ensure!(length <= end, "the footer is longer than the bytes that were read");
        let data_end = file_bytes - (length + Self::TRAILER_BYTES) as u64;
        Self::decode(tail.slice(end - length..end), checksum, data_end)
            .map_err(|error| error.within(format_args!("the footer at byte {data_end}")))
    }

    fn decode(bytes: Bytes, checksum: u32, data_end: u64) -> Result<Self> {
        verify(&bytes, checksum)?;
        let mut reader = Reader::new(&bytes);
        if reader.u32()? > 0 {
            return Err(Error::Unsupported(format!("the file feature {:?}", reader.text()?)));
        }
        let schema = FileSchema::decode(&mut reader)?;
        let (mut segment_starts, mut page_rows) = (vec![0], Vec::new());
        for _ in 0..reader.u32()? {
            for _ in 0..reader.u32()? {
                let rows = reader.count(PAGE_ROWS_MAX, "rows in a page")?;
                ensure!(rows > 0, "a page has no rows");
                page_rows.push(rows as u32);
            }
            segment_starts.push(page_rows.len());
        }
        let per_column = column_bytes(segment_starts.len() - 1, page_rows.len());
        let key_bytes = page_rows.len() * 2 * schema.layout.order.len() * SLOT_BYTES;
        Ok(Self {
            records: bytes.slice_ref(reader.bytes(per_column * schema.columns.len())?),
            sort_keys: bytes.slice_ref(reader.bytes(key_bytes)?),
            heap: bytes.slice_ref(reader.rest()),
            rows: page_rows.iter().map(|rows| u64::from(*rows)).sum(),
            sort_positions: schema.sort_positions().collect(),
            schema,
            segment_starts,
            page_rows,
            data_end,
            checksum,
        })
    }

    /// The file's columns, bucket and order.
    pub fn schema(&self) -> &FileSchema {
        &self.schema
    }

    /// The footer's CRC32. It covers every page's, so it identifies the file's contents.
    pub fn checksum(&self) -> u32 {
        self.checksum
    }

    /// The number of rows in the file.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The number of rows in each page.
    pub fn page_rows(&self) -> &[u32] {
        &self.page_rows
    }

    /// The pages of each segment.
    pub fn segments(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.segment_starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The segment that holds a page.
    pub fn segment_of(&self, page: usize) -> usize {
        self.segment_starts.partition_point(|start| *start <= page) - 1
    }

    /// A column's statistics for the whole file.
    pub fn statistics(&self, column: usize) -> Result<Statistics> {
        let of = self.schema.columns[column].column_type;
        Statistics::decode(self.column_records(column), of, self.rows, &self.heap)
            .map_err(|error| error.within(format_args!("the index of {}", self.name(column))))
    }

    /// Where a column's codebook for a segment is.
    pub fn codebook(&self, column: usize, segment: usize) -> Result<CodebookInfo> {
        let record = &self.column_records(column)[column_bytes(segment, 0)..];
        CodebookInfo::decode(record, self.data_end)
            .map_err(|error| self.locate_codebook(error, column, segment))
    }

    /// Where a page is.
    pub fn page(&self, column: usize, page: usize) -> Result<PageInfo> {
        let (of, rows) = (self.schema.columns[column].column_type, self.page_rows[page] as usize);
        PageInfo::decode(self.page_record(column, page), of, rows, self.data_end)
            .map_err(|error| self.locate(error, column, page))
    }

    /// A column's statistics for one page.
    pub fn page_statistics(&self, column: usize, page: usize) -> Result<Statistics> {
        let (of, rows) = (self.schema.columns[column].column_type, self.page_rows[page].into());
        let record = &self.page_record(column, page)[PageInfo::LOCATION_BYTES..];
        Statistics::decode(record, of, rows, &self.heap)
            .map_err(|error| self.locate(error, column, page))
    }

    /// The first `columns` sort columns of a page's first row and of its last.
    pub fn sort_keys(&self, page: usize, columns: usize) -> Result<[Vec<Value>; 2]> {
        let key = |number: usize| {
            let start = number * self.sort_positions.len() * SLOT_BYTES;
            let mut reader = Reader::new(&self.sort_keys[start..]);
            let columns = self.sort_positions[..columns].iter().map(|at| &self.schema.columns[*at]);
            columns
                .map(|column| decode_slot(&mut reader, column.column_type, &self.heap))
                .collect::<Result<_>>()
                .map_err(|error| error.within(format_args!("the sort key of page {page}")))
        };
        Ok([key(2 * page)?, key(2 * page + 1)?])
    }

    /// Adds to an error from a page the column, segment, page and offset where it arose.
    pub fn locate(&self, error: Error, column: usize, page: usize) -> Error {
        let offset = Reader::new(self.page_record(column, page)).u64().unwrap_or_default();
        let (name, segment) = (self.name(column), self.segment_of(page));
        error.within(format_args!("{name}, segment {segment}, page {page} at byte {offset}"))
    }

    /// Adds to an error from a codebook the column and segment where it arose.
    pub fn locate_codebook(&self, error: Error, column: usize, segment: usize) -> Error {
        error.within(format_args!("{}, codebook of segment {segment}", self.name(column)))
    }

    fn name(&self, column: usize) -> String {
        format!("column {}", self.schema.columns[column].name)
    }

    fn column_records(&self, column: usize) -> &[u8] {
        &self.records[column * column_bytes(self.segments().len(), self.page_rows.len())..]
    }

    fn page_record(&self, column: usize, page: usize) -> &[u8] {
        &self.column_records(column)[column_bytes(self.segments().len(), page)..]
    }
}

/// The length of a column's records: its statistics, then its codebooks, then its pages.
fn column_bytes(segments: usize, pages: usize) -> usize {
    STATISTICS_BYTES + segments * CodebookInfo::RECORD_BYTES + pages * PageInfo::RECORD_BYTES
}

/// The footer's length and checksum.
fn read_trailer(tail: &[u8], file_bytes: u64) -> Result<(usize, u32)> {
    ensure!(
        tail.len() >= Footer::TRAILER_BYTES && tail.ends_with(MAGIC),
        "it does not end as a Tenon file does, so it is cut short or of another kind"
    );
    let mut reader = Reader::new(&tail[tail.len() - Footer::TRAILER_BYTES..]);
    let (length, checksum, version) = (reader.u32()? as usize, reader.u32()?, reader.u32()?);
    if version != VERSION {
        return Err(Error::Unsupported(format!("file format version {version}")));
    }
    let needed = (MAGIC.len() + length + Footer::TRAILER_BYTES) as u64;
    ensure!(
        length <= FOOTER_BYTES_MAX && needed <= file_bytes,
        "the trailer gives a footer of {length} bytes in a file of {file_bytes}"
    );
    Ok((length, checksum))
}
