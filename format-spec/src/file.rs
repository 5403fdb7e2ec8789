//! Whole files: the magic, the segments and the footer.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use bytes::Bytes;

use crate::error::{Error, Result, ensure};
use crate::footer::{self, MAGIC};
use crate::segment::SegmentIndex;
use crate::wire::Put;
use crate::{Codebook, FileSchema, Footer, Page, Segment, Values, WriteOptions};

/// Lays segments end to end and indexes them. The caller writes the bytes that each call
/// returns, in order.
pub struct FileEncoder {
    schema: FileSchema,
    segments: Vec<SegmentIndex>,
    length: u64,
}

impl FileEncoder {
    /// Starts a file, and returns its first bytes.
    pub fn start(schema: FileSchema) -> Result<(Self, Vec<u8>)> {
        if let Some(problem) = schema.contradiction() {
            return Err(Error::Invalid(problem));
        }
        let mut header = MAGIC.to_vec();
        header.align();
        Ok((Self { schema, segments: Vec::new(), length: header.len() as u64 }, header))
    }

    /// Adds a segment that was encoded with this file's schema.
    pub fn append(&mut self, segment: Segment) -> Vec<u8> {
        self.segments.push(segment.index.moved_to(self.length));
        self.length += segment.bytes.len() as u64;
        segment.bytes
    }

    /// Returns the file's last bytes.
    pub fn finish(self) -> Result<Vec<u8>> {
        footer::encode(&self.schema, &self.segments)
    }
}

/// Encodes columns, which must be in the schema's order, as a file in memory.
pub fn encode_file(
    schema: &FileSchema,
    columns: &[ArrayRef],
    options: &WriteOptions,
) -> Result<Bytes> {
    let (mut encoder, mut file) = FileEncoder::start(schema.clone())?;
    let rows = columns.first().map_or(0, |column| column.len());
    for start in (0..rows).step_by(options.segment_rows()) {
        let length = options.segment_rows().min(rows - start);
        let slices = columns.iter().map(|column| Values::Array(column.slice(start, length)));
        file.extend(encoder.append(Segment::encode(schema, slices.collect(), options)?));
    }
    file.extend(encoder.finish()?);
    Ok(file.into())
}

/// Checks and decodes a file in memory, as a batch for each page.
pub fn decode_file(file: Bytes) -> Result<Vec<RecordBatch>> {
    let footer = Footer::parse(file.clone(), file.len() as u64)?;
    ensure!(file.starts_with(MAGIC), "it does not start as a Tenon file does");
    let bytes = |range: Range<u64>| file.slice(range.start as usize..range.end as usize);
    let schema = footer.schema().arrow();
    let mut batches = Vec::new();
    for (segment, pages) in footer.segments().enumerate() {
        let mut decoded = vec![Vec::new(); pages.len()];
        for (column, description) in footer.schema().columns.iter().enumerate() {
            let info = footer.codebook(column, segment)?;
            let codebook = Codebook::open(&info, description.column_type, bytes(info.range()))
                .map_err(|error| footer.locate_codebook(error, column, segment))?;
            for (page, arrays) in pages.clone().zip(&mut decoded) {
                let info = footer.page(column, page)?;
                let array = Page::open(&info, bytes(info.range()), codebook.clone())
                    .and_then(|page| page.decode());
                arrays.push(array.map_err(|error| footer.locate(error, column, page))?);
            }
        }
        batches.extend(decoded.into_iter().map(|arrays| {
            RecordBatch::try_new(schema.clone(), arrays).expect("pages decode to their type")
        }));
    }
    Ok(batches)
}
