//! The fixed-width records of a footer: where each page is, and what it holds.

use std::ops::Range;

use bytes::Bytes;

use crate::encoding::Encoding;
use crate::error::{Error, Result, ensure};
use crate::limits::PAGE_BYTES_MAX;
use crate::wire::{ALIGNMENT, Put, Reader};
use crate::{ColumnType, Statistics, Value};

/// A value in the index: a presence byte, then a number or a range of the heap.
pub(crate) const SLOT_BYTES: usize = 17;
pub(crate) const STATISTICS_BYTES: usize = 9 + 2 * SLOT_BYTES;

pub(crate) fn encode_slot(value: &Value, out: &mut Vec<u8>, heap: &mut Vec<u8>) {
    out.u8((!value.is_null()).into());
    let content = match value {
        Value::Null => 0,
        Value::Int(int) => *int as u128,
        Value::Float(float) => float.to_bits().into(),
        Value::Bytes(bytes) => {
            heap.extend_from_slice(bytes);
            (heap.len() - bytes.len()) as u128 | (bytes.len() as u128) << 64
        }
    };
    out.extend_from_slice(&content.to_le_bytes());
}

pub(crate) fn decode_slot(reader: &mut Reader, of: ColumnType, heap: &Bytes) -> Result<Value> {
    let (present, content) = (reader.u8()?, u128::from_le_bytes(reader.array()?));
    Ok(match of {
        _ if present == 0 => Value::Null,
        ColumnType::Float | ColumnType::Double => Value::Float(f64::from_bits(content as u64)),
        _ if of.is_bytes() => {
            let start = content as u64 as usize;
            let end = start.saturating_add((content >> 64) as usize);
            ensure!(end <= heap.len(), "a string in the index lies outside the footer");
            Value::Bytes(heap.slice(start..end))
        }
        _ => Value::Int(content as i128),
    })
}

impl Statistics {
    pub(crate) fn encode(&self, out: &mut Vec<u8>, heap: &mut Vec<u8>) {
        out.u64(self.nulls);
        out.u8(self.exact.into());
        for bound in [&self.min, &self.max] {
            encode_slot(bound.as_ref().unwrap_or(&Value::Null), out, heap);
        }
    }

    pub(crate) fn decode(record: &[u8], of: ColumnType, rows: u64, heap: &Bytes) -> Result<Self> {
        let mut reader = Reader::new(record);
        let (nulls, exact) = (reader.u64()?, reader.u8()? == 1);
        let mut bound = || Ok(Some(decode_slot(&mut reader, of, heap)?).filter(|v| !v.is_null()));
        let (min, max) = (bound()?, bound()?);
        ensure!(nulls <= rows, "{nulls} of {rows} rows are said to be NULL");
        ensure!(max.is_none() || min <= max, "the minimum is above the maximum");
        Ok(Self { rows, nulls, min, max, exact })
    }
}

/// Where a page is, and how to open it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageInfo {
    /// The type of its column.
    pub column_type: ColumnType,
    /// The number of rows.
    pub rows: usize,
    /// How many of them are NULL.
    pub nulls: usize,
    /// How the values are encoded.
    pub encoding: Encoding,
    /// The length of the values once zstd is undone; 0 if they are not compressed.
    pub decompressed_bytes: usize,
    pub(crate) offset: u64,
    pub(crate) value_bytes: usize,
    pub(crate) validity_checksum: u32,
    pub(crate) value_checksum: u32,
}

impl PageInfo {
    /// The page's statistics follow these fields, and start with its NULL count.
    pub(crate) const LOCATION_BYTES: usize = 25;
    pub(crate) const RECORD_BYTES: usize = Self::LOCATION_BYTES + STATISTICS_BYTES;

    /// The page's bytes in the file.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + (self.values_start() + self.value_bytes) as u64
    }

    /// The bytes that say which rows are NULL. Empty if all or none are.
    pub fn validity_range(&self) -> Range<u64> {
        self.offset..self.offset + self.validity_bytes() as u64
    }

    pub(crate) fn validity_bytes(&self) -> usize {
        if self.nulls == 0 || self.nulls == self.rows { 0 } else { self.rows.div_ceil(8) }
    }

    pub(crate) fn values_start(&self) -> usize {
        self.validity_bytes().next_multiple_of(ALIGNMENT)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.u64(self.offset);
        out.count(self.value_bytes);
        out.count(self.decompressed_bytes);
        out.u32(self.validity_checksum);
        out.u32(self.value_checksum);
        out.u8(self.encoding as u8);
    }

    pub(crate) fn decode(record: &[u8], of: ColumnType, rows: usize, end: u64) -> Result<Self> {
        let mut reader = Reader::new(record);
        let info = Self {
            column_type: of,
            rows,
            offset: reader.u64()?,
            value_bytes: reader.count(PAGE_BYTES_MAX, "bytes")?,
            decompressed_bytes: reader.count(PAGE_BYTES_MAX, "decompressed bytes")?,
            validity_checksum: reader.u32()?,
            value_checksum: reader.u32()?,
            encoding: reader.u8()?.try_into()?,
            nulls: reader.u64()? as usize,
        };
        ensure!(info.nulls <= rows, "{} of {rows} rows are said to be NULL", info.nulls);
        ensure!(info.offset <= end && info.range().end <= end, "it lies outside the file");
        Ok(info)
    }
}

/// What a column's pages share within a segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CodebookKind {
    #[default]
    None = 0,
    Dictionary = 1,
    Symbols = 2,
}

/// Where a column's codebook for one segment is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CodebookInfo {
    pub(crate) offset: u64,
    pub(crate) bytes: usize,
    pub(crate) checksum: u32,
    pub(crate) kind: CodebookKind,
}

impl CodebookInfo {
    pub(crate) const RECORD_BYTES: usize = 17;

    /// The codebook's bytes in the file. Empty if the pages need none.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.bytes as u64
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.u64(self.offset);
        out.count(self.bytes);
        out.u32(self.checksum);
        out.u8(self.kind as u8);
    }

    pub(crate) fn decode(record: &[u8], end: u64) -> Result<Self> {
        let mut reader = Reader::new(record);
        let info = Self {
            offset: reader.u64()?,
            bytes: reader.count(PAGE_BYTES_MAX, "bytes")?,
            checksum: reader.u32()?,
            kind: match reader.u8()? {
                0 => CodebookKind::None,
                1 => CodebookKind::Dictionary,
                2 => CodebookKind::Symbols,
                kind => return Err(Error::Unsupported(format!("codebook kind {kind}"))),
            },
        };
        ensure!(info.offset <= end && info.range().end <= end, "it lies outside the file");
        Ok(info)
    }
}
