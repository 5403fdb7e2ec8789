//! Sources made from other sources chunk by chunk, which keeps their buckets and their order.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::SchemaRef;
use tenon_format::{Codes, Runs, Statistics};

use super::chunk::cached;
use crate::{
    Arrangement, Block, BoxStream, Chunk, Filter, Key, KeyRange, Predicate, Result, Run, Selection,
    Source, Span, Stream, Worker, until_error,
};

/// A column that is computed from others. Equal rows must give equal values.
pub trait Expression: Debug + Send + Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[usize];

    /// Its values, given an array for each of [`columns`](Self::columns).
    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef>;
}

/// A column of a projection.
#[derive(Clone, Debug)]
pub enum Projected {
    /// A column of the input.
    Column(usize),
    /// A value that is computed when it is first asked for.
    Computed(Arc<dyn Expression>),
}

impl Projected {
    /// The input's column that this is, if it is one.
    pub fn origin(&self) -> Option<usize> {
        if let Self::Column(column) = self { Some(*column) } else { None }
    }
}

impl Source {
    /// The rows that meet all the predicates, as these columns, which have this schema.
    pub fn derive(
        &self,
        predicates: &[Arc<dyn Predicate>],
        columns: &[Projected],
        schema: SchemaRef,
    ) -> Self {
        let origins: Vec<_> = columns.iter().map(Projected::origin).collect();
        let (predicates, columns) = (Arc::from(predicates), Arc::from(columns));
        let derive = |input: &Arc<dyn Run>| -> Arc<dyn Run> {
            Arc::new(DerivedRun {
                arrangement: input.arrangement().project(&origins),
                input: input.clone(),
                predicates: Arc::clone(&predicates),
                columns: Arc::clone(&columns),
            })
        };
        Self { schema, runs: self.runs.iter().map(derive).collect() }
    }

    /// The rows that meet all the predicates.
    pub fn filter(&self, predicates: &[Arc<dyn Predicate>]) -> Self {
        let all: Vec<_> = (0..self.schema.fields().len()).map(Projected::Column).collect();
        self.derive(predicates, &all, self.schema.clone())
    }
}

#[derive(Clone)]
struct DerivedRun {
    input: Arc<dyn Run>,
    arrangement: Arrangement,
    predicates: Arc<[Arc<dyn Predicate>]>,
    columns: Arc<[Projected]>,
}

impl Run for DerivedRun {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn bucket(&self) -> u32 {
        self.input.bucket()
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn bytes(&self) -> u64 {
        self.input.bytes()
    }

    fn spans(&self, depth: usize) -> Result<Vec<Span>> {
        self.input.spans(depth)
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let derive = |input| -> BoxStream {
            let (filter, columns) = (Filter::new(&self.predicates), self.columns.clone());
            until_error(DerivedStream { input, filter, columns })
        };
        Ok(self.input.open(keys, parts)?.into_iter().map(derive).collect())
    }

    fn pruned(&self, column: usize, allowed: &dyn Predicate) -> Result<Option<Arc<dyn Run>>> {
        let Some(origin) = self.columns[column].origin() else { return Ok(None) };
        let input = self.input.pruned(origin, allowed)?;
        Ok(input.map(|input| Arc::new(Self { input, ..self.clone() }) as _))
    }
}

struct DerivedStream {
    input: BoxStream,
    filter: Filter,
    columns: Arc<[Projected]>,
}

impl Stream for DerivedStream {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        let Some(chunk) = self.input.next(worker)? else { return Ok(None) };
        let (input, computed) =
            (self.filter.apply(&chunk)?, vec![OnceLock::new(); self.columns.len()]);
        let rows = input.len();
        Ok(Some(Chunk::new(Projection { input, columns: self.columns.clone(), computed }, rows)))
    }

    fn settled(&self) -> bool {
        self.input.settled()
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.input.skip_to(key)
    }
}

struct Projection {
    input: Chunk,
    columns: Arc<[Projected]>,
    computed: Vec<OnceLock<ArrayRef>>,
}

impl Block for Projection {
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef> {
        match &self.columns[column] {
            Projected::Column(origin) => self.input.select(rows).array(*origin),
            Projected::Computed(expression) => {
                rows.of_array(cached(&self.computed[column], || {
                    let arguments = self.input.arrays(expression.columns().iter().copied())?;
                    expression.evaluate(&arguments, self.input.len())
                })?)
            }
        }
    }

    fn codes(&self, column: usize, rows: &Selection) -> Result<Option<Codes>> {
        self.columns[column]
            .origin()
            .map_or(Ok(None), |origin| self.input.select(rows).codes(origin))
    }

    fn runs(&self, column: usize, rows: &Selection) -> Result<Option<Runs>> {
        self.columns[column]
            .origin()
            .map_or(Ok(None), |origin| self.input.select(rows).runs(origin))
    }

    fn bounds(&self, column: usize) -> Result<Option<Statistics>> {
        self.columns[column].origin().map_or(Ok(None), |origin| self.input.bounds(origin))
    }

    fn nulls(&self, column: usize, rows: &Selection) -> Result<Option<NullBuffer>> {
        match self.columns[column].origin() {
            Some(origin) => self.input.select(rows).nulls(origin),
            None => Ok(self.array(column, rows)?.logical_nulls()),
        }
    }
}
