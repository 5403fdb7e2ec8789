//! A page that has been read. Each column is checked, and decoded, when it is first needed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use bytes::Bytes;
use tenon_format::limits::PAGE_ROWS_MAX;
use tenon_format::{Codebook, Codes, Encoding, Page, PageInfo, Runs, Statistics};

use super::chunk::cached;
use super::stored::StoredPages;
use crate::error::At;
use crate::{Block, Engine, Result, Selection, Worker};

/// Picking strings from a page costs a pass over it, worth about one row in this many. Only FSST
/// pages remember that pass.
const PASS_SHARE: usize = 4;
/// Under one row in this many, scaled doubles are picked too, which saves dividing the others.
const SPARSE_SHARE: usize = 256;

pub(super) struct PageBlock {
    pub pages: Arc<StoredPages>,
    pub page: usize,
    pub columns: Vec<PageColumn>,
    pub usage: Arc<Usage>,
}

/// What becomes of one stream's pages.
pub(super) struct Usage {
    engine: Engine,
    /// For each of the file's columns.
    pages_decoded: Vec<AtomicUsize>,
    _enrolment: Arc<()>,
}

impl Usage {
    pub fn new(worker: &Worker, columns: usize) -> Arc<Self> {
        let pages_decoded = (0..columns).map(|_| AtomicUsize::new(0)).collect();
        Arc::new(Self {
            engine: worker.engine().clone(),
            pages_decoded,
            _enrolment: worker.enrol(),
        })
    }

    pub fn pages_decoded(&self, column: usize) -> usize {
        self.pages_decoded[column].load(Ordering::Relaxed)
    }
}

pub(super) enum PageColumn {
    Constant(ArrayRef),
    Stored(Box<Encoded>),
}

pub(super) struct Encoded {
    position: usize,
    info: PageInfo,
    /// The page, or only its validity.
    bytes: Bytes,
    codebook: Codebook,
    opened: OnceLock<Page>,
    codes: OnceLock<Option<Codes>>,
    decoded: OnceLock<ArrayRef>,
    /// The work of picking from it so far, in rows.
    picked: AtomicUsize,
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
            picked: AtomicUsize::new(0),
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
        self.located(column, decode(cached(&column.opened, || self.open(column))?))
    }

    fn open(&self, column: &Encoded) -> Result<Page> {
        self.usage.pages_decoded[column.position].fetch_add(1, Ordering::Relaxed);
        let (range, mut bytes) = (column.info.range(), column.bytes.clone());
        if bytes.len() < range.clone().count() {
            let (path, mut reader) =
                (&self.pages.file.path, self.usage.engine.disk().brief_reader());
            let read = reader.start(path, &[range]).at(path)?.remove(0);
            bytes = reader.finish(read).at(path)?.0;
            self.pages.counters.bytes_read.add(bytes.len() as u64);
        }
        self.located(column, Page::open(&column.info, bytes, column.codebook.clone()))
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
        // Strings are decoded row by row, while they are in the cache, until that has cost as
        // much as decoding the page.
        let PageInfo { column_type, encoding, rows: page_rows, .. } = encoded.info;
        let cost = rows.len() + if encoding == Encoding::Fsst { 0 } else { page_rows / PASS_SHARE };
        let is_sparse = rows.len() < page_rows / SPARSE_SHARE;
        if (column_type.is_bytes() || (encoding == Encoding::Scaled && is_sparse))
            && encoded.decoded.get().is_none()
            && (matches!(rows, Selection::Rows(_)) || rows.len() < page_rows / PASS_SHARE)
            && encoded.picked.fetch_add(cost, Ordering::Relaxed) + cost <= page_rows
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
            PageColumn::Stored(encoded) if encoded.info.encoding != Encoding::Dictionary => None,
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

    fn verify(&self, column: usize) -> Result<()> {
        let PageColumn::Stored(encoded) = &self.columns[column] else { return Ok(()) };
        self.decode(encoded, |_| Ok(()))
    }

    fn bounds(&self, column: usize) -> Result<Option<Statistics>> {
        self.pages.statistics_of(column, Some(self.page)).map(Some)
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
