//! A join's output as a block: two selections of its inputs, side by side.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, SchemaRef};
use tenon_storage::{Block, Chunk, Codes, Result, Selection, Statistics};

use crate::Side;

/// Where each column comes from. A column after these is the mark.
pub(crate) struct Columns(Vec<(Side, usize, DataType)>);

impl Columns {
    pub fn new(columns: &[(Side, usize)], inputs: &[SchemaRef; 2]) -> Arc<Self> {
        let typed = |&(side, column): &(Side, usize)| {
            (side, column, inputs[side].field(column).data_type().clone())
        };
        Arc::new(Self(columns.iter().map(typed).collect()))
    }

    /// Rows that are each a row of the left and the same row of the right.
    pub fn pairs(self: &Arc<Self>, sides: [Chunk; 2]) -> Chunk {
        let rows = sides[0].len();
        Chunk::new(Joined { columns: self.clone(), sides: sides.map(Some), mark: true }, rows)
    }

    /// Rows of one side, with NULL for the other.
    pub fn alone(self: &Arc<Self>, side: Side, rows: Chunk, matched: bool) -> Chunk {
        let count = rows.len();
        Chunk::new(
            Joined { columns: self.clone(), sides: side.pair(Some(rows), None), mark: matched },
            count,
        )
    }
}

struct Joined {
    columns: Arc<Columns>,
    sides: [Option<Chunk>; 2],
    mark: bool,
}

impl Joined {
    /// The input rows and column behind a column, unless it is all NULL or the mark.
    fn input(&self, column: usize, rows: &Selection) -> Option<(Chunk, usize)> {
        let (side, column, _) = self.columns.0.get(column)?;
        Some((self.sides[*side].as_ref()?.select(rows), *column))
    }
}

impl Block for Joined {
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef> {
        match (self.input(column, rows), self.columns.0.get(column)) {
            (Some((input, column)), _) => input.array(column),
            (None, Some((.., data_type))) => Ok(new_null_array(data_type, rows.len())),
            (None, None) => {
                Ok(Arc::new(BooleanArray::from(BooleanBuffer::collect_bool(rows.len(), |_| {
                    self.mark
                }))))
            }
        }
    }

    fn codes(&self, column: usize, rows: &Selection) -> Result<Option<Codes>> {
        self.input(column, rows).map_or(Ok(None), |(input, column)| input.codes(column))
    }

    fn bounds(&self, column: usize) -> Result<Option<Statistics>> {
        let input = self.input(column, &Selection::Range(0..0));
        input.map_or(Ok(None), |(input, column)| input.bounds(column))
    }

    fn nulls(&self, column: usize, rows: &Selection) -> Result<Option<NullBuffer>> {
        match self.input(column, rows) {
            Some((input, column)) => input.nulls(column),
            None => Ok((column < self.columns.0.len()).then(|| NullBuffer::new_null(rows.len()))),
        }
    }
}
