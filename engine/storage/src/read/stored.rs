//! The pages of a file, as the columns that a scan asked for.

use std::any::Any;
use std::sync::Arc;

use arrow::array::ArrayRef;
use tenon_format::{Footer, Statistics, Value};

use super::paged::{PageReader, Pages};
use super::read_ahead::ReadAhead;
use crate::disk::FilePath;
use crate::error::At;
use crate::{Counters, Filter, Predicate, Result};

/// A file whose footer has been read.
pub(crate) struct StoredFile {
    pub path: FilePath,
    pub footer: Footer,
    /// A snapshot or a scratch folder: whatever keeps the file on disk.
    pub _keeper: Arc<dyn Any + Send + Sync>,
}

/// Where a scanned column's values come from.
#[derive(Clone)]
pub(crate) enum Origin {
    /// The file's column at this position.
    Stored(usize),
    /// One value for all rows, as an array of one: a partition's, or NULL for a column that was
    /// added after the file was written.
    Constant(ArrayRef),
}

pub(crate) struct StoredPages {
    pub file: StoredFile,
    pub columns: Vec<Origin>,
    pub predicates: Vec<Arc<dyn Predicate>>,
    /// For each of `columns`, the number by which the predicates know it.
    pub numbers: Arc<[usize]>,
    pub counters: Arc<Counters>,
}

impl StoredPages {
    /// The statistics of one of `columns`, for a page or else for the file.
    pub fn statistics_of(&self, column: usize, page: Option<usize>) -> Result<Statistics> {
        let StoredFile { footer, path, .. } = &self.file;
        match (&self.columns[column], page) {
            (Origin::Stored(at), Some(page)) => footer.page_statistics(*at, page).at(path),
            (Origin::Stored(at), None) => footer.statistics(*at).at(path),
            (Origin::Constant(value), _) => {
                let rows = page.map_or(footer.rows(), |page| self.rows(page) as u64);
                Ok(Statistics::constant(&Value::at(value, 0), rows))
            }
        }
    }

    /// Where the column that predicates know by this number is.
    pub fn position(&self, number: usize) -> usize {
        self.numbers
            .iter()
            .position(|known| *known == number)
            .expect("filtered columns are scanned")
    }
}

impl Pages for StoredPages {
    fn rows(&self, page: usize) -> usize {
        self.file.footer.page_rows()[page] as usize
    }

    /// Strings are taken to be twice their stored size in the first page, plus a view.
    fn row_bytes(&self) -> u64 {
        // Merging filtered runs can leave a temporary file with no rows.
        if self.file.footer.page_rows().is_empty() {
            return 0;
        }
        let bytes = |origin: &Origin| {
            let Origin::Stored(column) = origin else { return Some(16) };
            let page = self.file.footer.page(*column, 0).ok()?;
            let stored = (page.range().count()).max(page.decompressed_bytes) / page.rows;
            Some(page.column_type.data_type().primitive_width().unwrap_or(16 + 2 * stored))
        };
        self.columns.iter().filter_map(bytes).sum::<usize>() as u64
    }

    fn sort_keys(&self, page: usize, depth: usize) -> Result<[Vec<Value>; 2]> {
        self.file.footer.sort_keys(page, depth).at(&self.file.path)
    }

    fn statistics(&self, column: usize, page: usize) -> Result<Option<Statistics>> {
        self.statistics_of(column, Some(page)).map(Some)
    }

    fn filter(&self) -> Filter {
        Filter::renumbered(&self.predicates, |number| self.position(number))
    }

    fn reader(self: Arc<Self>) -> Box<dyn PageReader> {
        Box::new(ReadAhead::new(self))
    }
}
