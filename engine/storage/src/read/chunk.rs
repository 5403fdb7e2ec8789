//! Rows whose columns are decoded only when someone asks for them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::SchemaRef;
use tenon_format::limits::DICTIONARY_ENTRIES_MAX;
use tenon_format::{Codes, Runs, Statistics, VectorLevel, gather_flags, gather_values};

use crate::Result;
use crate::memory::for_keeping;

/// Which rows of a block are meant, and in what order.
#[derive(Clone, Debug)]
pub enum Selection {
    /// Neighbouring rows.
    Range(Range<usize>),
    /// Any rows, perhaps more than once.
    Rows(ScalarBuffer<u32>),
}

impl Selection {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Rows(rows) => rows.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows, listed.
    pub fn rows(&self) -> ScalarBuffer<u32> {
        match self {
            Self::Range(range) => (range.start as u32..range.end as u32).collect(),
            Self::Rows(rows) => rows.clone(),
        }
    }

    /// These rows of an array. Strings stay where they are.
    pub fn of_array(&self, array: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::Range(range) if range.len() == array.len() => array.clone(),
            Self::Range(range) => array.slice(range.start, range.len()),
            Self::Rows(rows) => take(array, &UInt32Array::new(rows.clone(), None), None)?,
        })
    }

    /// These rows of a list of codes or positions.
    pub fn of_numbers(&self, numbers: &ScalarBuffer<u32>) -> ScalarBuffer<u32> {
        match self {
            Self::Range(range) => numbers.slice(range.start, range.len()),
            Self::Rows(rows) => gather_values(VectorLevel::best(), numbers, rows).into(),
        }
    }

    pub(crate) fn of_nulls(&self, nulls: &NullBuffer) -> NullBuffer {
        match self {
            Self::Range(range) => nulls.slice(range.start, range.len()),
            Self::Rows(rows) => gather_flags(VectorLevel::best(), nulls.inner(), rows).into(),
        }
    }

    /// The rows that `inner` picks from among these.
    fn narrow(&self, inner: &Self) -> Self {
        match (self, inner) {
            (_, Self::Range(all)) if all.len() == self.len() => self.clone(),
            (Self::Rows(rows), _) => Self::Rows(inner.of_numbers(rows)),
            (Self::Range(outer), _) if outer.start == 0 => inner.clone(),
            (Self::Range(outer), Self::Range(inner)) => {
                Self::Range(outer.start + inner.start..outer.start + inner.end)
            }
            (Self::Range(outer), Self::Rows(rows)) => {
                let start = outer.start as u32;
                Self::Rows(rows.iter().map(|row| start + row).collect::<Vec<_>>().into())
            }
        }
    }
}

impl From<Vec<u32>> for Selection {
    fn from(rows: Vec<u32>) -> Self {
        Self::Rows(rows.into())
    }
}

/// Something that can produce columns: a stored page, arrays in memory, the pairs of a join.
pub trait Block: Send + Sync {
    /// Some rows of a column.
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef>;

    /// The same as positions in a short array, if the block has them that way.
    fn codes(&self, _column: usize, _rows: &Selection) -> Result<Option<Codes>> {
        Ok(None)
    }

    /// The same as runs of equal values, if the block has them that way.
    fn runs(&self, _column: usize, _rows: &Selection) -> Result<Option<Runs>> {
        Ok(None)
    }

    /// Checks a column's stored bytes, if it has any, and decodes nothing.
    fn verify(&self, _column: usize) -> Result<()> {
        Ok(())
    }

    /// The statistics of some rows that include all of the block's, if they are at hand.
    fn bounds(&self, _column: usize) -> Result<Option<Statistics>> {
        Ok(None)
    }

    /// Which of some rows of a column are NULL.
    fn nulls(&self, column: usize, rows: &Selection) -> Result<Option<NullBuffer>> {
        Ok(self.array(column, rows)?.logical_nulls())
    }
}

/// A selection of a block's rows: what streams yield and sinks take. Cheap to clone.
#[derive(Clone)]
pub struct Chunk {
    block: Arc<dyn Block>,
    selection: Selection,
}

impl Chunk {
    /// All the rows of a block.
    pub fn new(block: impl Block + 'static, rows: usize) -> Self {
        Self { block: Arc::new(block), selection: Selection::Range(0..rows) }
    }

    /// Rows that have no columns. However many there are, they take no memory.
    pub fn counted(rows: usize) -> Self {
        Self::of_arrays(Vec::new(), rows)
    }

    /// Rows that are already decoded.
    pub fn of_arrays(arrays: Vec<ArrayRef>, rows: usize) -> Self {
        Self::new(Arrays { arrays, picked_often: false }, rows)
    }

    /// Rows that will be picked from again and again, so that their positions serve as codes.
    pub fn of_entries(arrays: Vec<ArrayRef>, rows: usize) -> Self {
        Self::new(Arrays { arrays, picked_often: rows <= DICTIONARY_ENTRIES_MAX }, rows)
    }

    /// The rows of several chunks with this many columns, one after another.
    pub fn concat(mut chunks: Vec<Self>, columns: usize) -> Self {
        if chunks.len() <= 1 {
            return chunks.pop().unwrap_or_else(|| Self::counted(0));
        }
        let rows = chunks.iter().map(Self::len).sum();
        Self::new(Concatenation { chunks, arrays: vec![OnceLock::new(); columns] }, rows)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.selection.len()
    }

    /// Whether there are no rows. Such a chunk may have no columns either.
    pub fn is_empty(&self) -> bool {
        self.selection.is_empty()
    }

    /// Some of these rows. Nothing is decoded.
    pub fn select(&self, rows: &Selection) -> Self {
        Self { block: self.block.clone(), selection: self.selection.narrow(rows) }
    }

    /// Some neighbouring rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.select(&Selection::Range(rows))
    }

    /// Decodes a column.
    pub fn array(&self, column: usize) -> Result<ArrayRef> {
        self.block.array(column, &self.selection)
    }

    /// Decodes some columns.
    pub fn arrays(&self, columns: impl IntoIterator<Item = usize>) -> Result<Vec<ArrayRef>> {
        columns.into_iter().map(|column| self.array(column)).collect()
    }

    /// A column as positions in a short array, if it can be had that way.
    pub fn codes(&self, column: usize) -> Result<Option<Codes>> {
        self.block.codes(column, &self.selection)
    }

    /// A column as runs of equal values, if it is stored that way and has no NULL.
    pub fn runs(&self, column: usize) -> Result<Option<Runs>> {
        self.block.runs(column, &self.selection)
    }

    /// Checks the checksum of the page that a scan read for a column, and decodes nothing.
    pub fn verify(&self, column: usize) -> Result<()> {
        self.block.verify(column)
    }

    /// Bounds on a column's values, if the index has them. Nothing is decoded.
    pub fn bounds(&self, column: usize) -> Result<Option<Statistics>> {
        self.block.bounds(column)
    }

    /// Which rows of a column are NULL. Stored values are not decoded to learn it.
    pub fn nulls(&self, column: usize) -> Result<Option<NullBuffer>> {
        self.block.nulls(column, &self.selection)
    }

    /// Decodes the first columns, which have this schema.
    pub fn to_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        if self.is_empty() {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.len()));
        let arrays = self.arrays(0..schema.fields().len())?;
        Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
    }

    /// Decodes the first columns so that they keep no more memory alive than they need, and
    /// returns how much that is.
    pub fn to_kept(&self, columns: usize) -> Result<(Vec<ArrayRef>, usize)> {
        let (arrays, sizes): (_, Vec<_>) = self.arrays(0..columns)?.iter().map(for_keeping).unzip();
        Ok((arrays, sizes.into_iter().sum()))
    }
}

impl From<RecordBatch> for Chunk {
    fn from(batch: RecordBatch) -> Self {
        let (_, arrays, rows) = batch.into_parts();
        Self::of_arrays(arrays, rows)
    }
}

struct Arrays {
    arrays: Vec<ArrayRef>,
    picked_often: bool,
}

impl Block for Arrays {
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef> {
        rows.of_array(&self.arrays[column])
    }

    fn codes(&self, column: usize, rows: &Selection) -> Result<Option<Codes>> {
        let codes = || Codes { codes: rows.rows(), entries: self.arrays[column].clone() };
        Ok(self.picked_often.then(codes))
    }

    fn nulls(&self, column: usize, rows: &Selection) -> Result<Option<NullBuffer>> {
        let nulls = self.arrays[column].logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(nulls.map(|nulls| rows.of_nulls(&nulls)))
    }
}

struct Concatenation {
    chunks: Vec<Chunk>,
    arrays: Vec<OnceLock<ArrayRef>>,
}

impl Block for Concatenation {
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef> {
        rows.of_array(cached(&self.arrays[column], || {
            let parts = self.chunks.iter().map(|chunk| chunk.array(column));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
        })?)
    }
}

/// The cell's value, which `make` supplies the first time.
pub(crate) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
