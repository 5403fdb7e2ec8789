//! A page that has been read. Each column is checked and decoded at most once, when first needed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use bytes::Bytes;
use tenon_format::limits::PAGE_ROWS_MAX;
use tenon_format::{Codebook, Codes, Page, PageInfo, Runs};

use super::chunk::cached;
use super::stored::StoredPages;
use crate::error::At;
use crate::{Block, Result, Selection};

/// A selection of under one row in this many is decoded by itself.
const SPARSE: usize = 8;
/// Each such decoding costs a pass over the page's lengths, so after a few the page is decoded.
const SPARSE_DECODINGS_MAX: usize = 3;

pub(super) struct PageBlock {
    pub pages: Arc<StoredPages>,
    pub page: usize,
    pub columns: Vec<PageColumn>,
}

pub(super) enum PageColumn {
    Constant(ArrayRef),
    Stored(Box<Encoded>),
}

pub(super) struct Encoded {
    position: usize,
    info: PageInfo,
    bytes: Bytes,
    codebook: Codebook,
    opened: OnceLock<Page>,
    codes: OnceLock<Option<Codes>>,
    decoded: OnceLock<ArrayRef>,
    sparse_decodings: AtomicUsize,
}

impl PageColumn {
    pub fn stored(position: usize, info: PageInfo, bytes: Bytes, codebook: Codebook) -> Self {
        Self::Stored(Box::new(Encoded {
            position,
            info,
            bytes,
            codebook,
            opened: OnceLock::new(),
            codes: OnceLock::new(),
            decoded: OnceLock::new(),
            sparse_decodings: AtomicUsize::new(0),
        }))
    }
}

impl PageBlock {
    fn located<T>(&self, column: &Encoded, result: tenon_format::Result<T>) -> Result<T> {
        let file = &self.pages.file;
        result.map_err(|error| file.footer.locate(error, column.position, self.page)).at(&file.path)
    }

    fn decode<T>(
        &self,
        column: &Encoded,
        decode: impl FnOnce(&Page) -> tenon_format::Result<T>,
    ) -> Result<T> {
        let open = || Page::open(&column.info, column.bytes.clone(), column.codebook.clone());
        self.located(column, decode(cached(&column.opened, || self.located(column, open()))?))
    }
}

impl Block for PageBlock {
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef> {
        let encoded = match &self.columns[column] {
            PageColumn::Stored(encoded) => encoded,
            PageColumn::Constant(value) => {
                return Selection::Rows(zeros(rows.len())).of_array(value);
            }
        };
        if encoded.decoded.get().is_none()
            && encoded.info.column_type.is_bytes()
            && rows.len() * SPARSE < encoded.info.rows
            && encoded.sparse_decodings.fetch_add(1, Ordering::Relaxed) < SPARSE_DECODINGS_MAX
        {
            return self.decode(encoded, |page| page.decode_rows(&rows.rows()));
        }
        rows.of_array(cached(&encoded.decoded, || self.decode(encoded, Page::decode))?)
    }

    fn codes(&self, column: usize, rows: &Selection) -> Result<Option<Codes>> {
        Ok(match &self.columns[column] {
            PageColumn::Constant(value) => {
                Some(Codes { codes: zeros(rows.len()), entries: value.clone() })
            }
            PageColumn::Stored(encoded) => {
                let all = cached(&encoded.codes, || self.decode(encoded, Page::codes))?.as_ref();
                all.map(|all| Codes {
                    codes: rows.of_numbers(&all.codes),
                    entries: all.entries.clone(),
                })
            }
        })
    }

    fn runs(&self, column: usize, rows: &Selection) -> Result<Option<Runs>> {
        let (PageColumn::Stored(encoded), Selection::Range(rows)) = (&self.columns[column], rows)
        else {
            return Ok(None);
        };
        if rows.len() < encoded.info.rows {
            return Ok(None);
        }
        let runs = self.decode(encoded, Page::runs)?;
        if let Some(unique) = runs.as_ref().filter(|runs| runs.repeats.is_empty()) {
            encoded.decoded.get_or_init(|| unique.values.clone());
        }
        Ok(runs)
    }

    fn nulls(&self, column: usize, rows: &Selection) -> Result<Option<NullBuffer>> {
        Ok(match &self.columns[column] {
            PageColumn::Constant(value) => {
                value.is_null(0).then(|| NullBuffer::new_null(rows.len()))
            }
            PageColumn::Stored(encoded) => {
                let validity = encoded.bytes.slice(..encoded.info.validity_range().count());
                let nulls = self.located(encoded, Page::validity(&encoded.info, validity))?;
                nulls.map(|nulls| rows.of_nulls(&nulls))
            }
        })
    }
}

fn zeros(count: usize) -> ScalarBuffer<u32> {
    static PAGE: LazyLock<ScalarBuffer<u32>> = LazyLock::new(|| vec![0; PAGE_ROWS_MAX].into());
    if count <= PAGE_ROWS_MAX { PAGE.slice(0, count) } else { vec![0; count].into() }
}
