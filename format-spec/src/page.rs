//! Reading a page: all of it, some rows, or its codes or runs without expanding them.

use std::sync::OnceLock;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use bytes::Bytes;

use crate::codebook::Contents;
use crate::encoding::{Encoding, Repeat, calendar, dictionary, numbers, plain, select};
use crate::error::{Error, Result, ensure};
use crate::wire::verify;
use crate::{Codebook, PageInfo, VectorLevel, gather_flags};

/// One column's values in up to 32,768 rows, checked but still encoded.
#[derive(Debug)]
pub struct Page {
    info: PageInfo,
    nulls: Option<NullBuffer>,
    values: Buffer,
    codebook: Codebook,
    code_ends: OnceLock<Vec<u32>>,
}

/// Rows as positions in a short array of entries.
#[derive(Clone, Debug)]
pub struct Codes {
    /// For each row, its entry.
    pub codes: ScalarBuffer<u32>,
    /// The entries, which may include NULL. Pages that share them share this allocation.
    pub entries: ArrayRef,
}

/// Rows as values that differ from their neighbours, plus the few that repeat.
#[derive(Clone, Debug)]
pub struct Runs {
    /// One value for each run of equal rows.
    pub values: ArrayRef,
    /// The runs that are longer than one row, in order.
    pub repeats: Vec<Repeat>,
}

impl Page {
    /// Checks the bytes in [`PageInfo::range`], and undoes zstd.
    pub fn open(info: &PageInfo, bytes: Bytes, codebook: Codebook) -> Result<Self> {
        ensure!(bytes.len() == info.values_start() + info.value_bytes, "it is cut short");
        let nulls = Self::validity(info, bytes.slice(..info.validity_bytes()))?;
        let stored = bytes.slice(info.values_start()..);
        verify(&stored, info.value_checksum)?;
        let values = match info.decompressed_bytes {
            0 => Buffer::from(stored),
            length => decompress(&stored, length)?.into(),
        };
        let all_null = info.nulls == info.rows;
        ensure!(all_null == (info.encoding == Encoding::Null), "its NULL count does not fit it");
        Ok(Self { info: *info, nulls, values, codebook, code_ends: OnceLock::new() })
    }

    /// Checks the bytes in [`PageInfo::validity_range`], and says which rows are NULL.
    pub fn validity(info: &PageInfo, bytes: Bytes) -> Result<Option<NullBuffer>> {
        ensure!(bytes.len() == info.validity_bytes(), "it is cut short");
        if bytes.is_empty() {
            return Ok((info.nulls > 0).then(|| NullBuffer::new_null(info.rows)));
        }
        verify(&bytes, info.validity_checksum)?;
        let nulls = NullBuffer::new(BooleanBuffer::new(bytes.into(), 0, info.rows));
        ensure!(nulls.null_count() == info.nulls, "its NULL count differs from the index's");
        Ok(Some(nulls))
    }

    /// Decodes every row. Plain numbers and strings stay in the bytes that were read.
    pub fn decode(&self) -> Result<ArrayRef> {
        self.decode_selection(None)
    }

    /// Decodes the given rows, in the given order. Strings in other rows are not touched.
    ///
    /// # Panics
    /// If a row is not in the page.
    pub fn decode_rows(&self, rows: &[u32]) -> Result<ArrayRef> {
        self.decode_selection(Some(rows))
    }

    fn decode_selection(&self, selection: Option<&[u32]>) -> Result<ArrayRef> {
        let PageInfo { column_type, rows, encoding, .. } = self.info;
        let nulls = self.nulls.as_ref().map(|nulls| match selection {
            Some(rows) => gather_flags(VectorLevel::best(), nulls.inner(), rows).into(),
            None => nulls.clone(),
        });
        let wanted = Wanted { info: &self.info, selection, nulls };
        match (encoding, &self.codebook.0) {
            (Encoding::Null, _) => {
                Ok(new_null_array(&column_type.data_type(), selection.map_or(rows, <[_]>::len)))
            }
            _ if !column_type.is_bytes() => numbers::decode(&self.values, wanted),
            (Encoding::Plain, _) => plain::decode_strings(&self.values, wanted),
            (Encoding::Calendar, _) => calendar::decode(&self.values, wanted),
            (Encoding::Fsst, Contents::Symbols(symbols)) => {
                symbols.expand(&self.values, &self.code_ends, wanted)
            }
            (Encoding::Dictionary, Contents::Dictionary(entries)) => {
                let codes = dictionary::decode_codes(&self.values, rows, entries)?;
                Ok(dictionary::look_up(entries, &select(codes, selection), wanted.nulls))
            }
            _ => Err(encoding.misplaced(column_type)),
        }
    }

    /// The page's dictionary codes, if it has them.
    pub fn codes(&self) -> Result<Option<Codes>> {
        let (Encoding::Dictionary, Contents::Dictionary(entries)) =
            (self.info.encoding, &self.codebook.0)
        else {
            return Ok(None);
        };
        let codes = dictionary::decode_codes(&self.values, self.info.rows, entries)?;
        Ok(Some(Codes { codes: codes.into(), entries: entries.clone() }))
    }

    /// The page's runs, if its encoding tells them and no row is NULL.
    pub fn runs(&self) -> Result<Option<Runs>> {
        if self.nulls.is_some() || self.info.column_type.is_bytes() {
            return Ok(None);
        }
        numbers::decode_runs(&self.values, &self.info)
    }
}

/// The frame must agree with the index about its length before that much memory is taken.
fn decompress(frame: &[u8], length: usize) -> Result<Vec<u8>> {
    let stated = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten();
    ensure!(stated == Some(length as u64), "it is not a zstd frame of {length} bytes");
    zstd::bulk::decompress(frame, length)
        .map_err(|error| Error::Damaged(format!("zstd reports: {error}")))
}

/// The rows that a decoder is to produce.
pub(crate) struct Wanted<'a> {
    pub info: &'a PageInfo,
    /// Every row, if `None`.
    pub selection: Option<&'a [u32]>,
    /// The validity of the selected rows.
    pub nulls: Option<NullBuffer>,
}
