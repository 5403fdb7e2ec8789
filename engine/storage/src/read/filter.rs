//! Applying predicates to chunks, once for each dictionary entry where that is possible.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use tenon_format::{VectorLevel, gather_flags, set_positions};

use crate::{Chunk, Predicate, Result, Selection};

/// How many dictionaries are remembered. A merge goes back and forth among its runs'.
const REMEMBERED_DICTIONARIES: usize = 64;

/// Work that depends only on a column's value, done once for each entry of its dictionary.
pub struct PerEntry<T> {
    known: VecDeque<(ArrayRef, T)>,
}

impl<T> Default for PerEntry<T> {
    fn default() -> Self {
        Self { known: VecDeque::new() }
    }
}

impl<T> PerEntry<T> {
    /// The column's codes, and what `work` made of their entries. `None` if the column has no
    /// codes, or so many entries that working on the rows is less.
    pub fn get(
        &mut self,
        chunk: &Chunk,
        column: usize,
        work: impl FnOnce(&ArrayRef) -> Result<T>,
    ) -> Result<Option<(ScalarBuffer<u32>, &mut T)>> {
        let Some(coded) = chunk.codes(column)? else { return Ok(None) };
        let known = self.known.iter().position(|(entries, _)| Arc::ptr_eq(entries, &coded.entries));
        if known.is_none() {
            if coded.entries.len() > 4 * chunk.len() {
                return Ok(None);
            }
            let made = work(&coded.entries)?;
            self.known.truncate(REMEMBERED_DICTIONARIES - 1);
            self.known.push_front((coded.entries, made));
        }
        Ok(Some((coded.codes, &mut self.known[known.unwrap_or(0)].1)))
    }
}

/// Predicates that must all hold. Each sees only the rows that passed those before it.
#[derive(Default)]
pub struct Filter {
    tests: Vec<Test>,
}

struct Test {
    predicate: Arc<dyn Predicate>,
    columns: Vec<usize>,
    passes: PerEntry<BooleanBuffer>,
}

impl Filter {
    /// A filter whose predicates name the chunks' own columns.
    pub fn new(predicates: &[Arc<dyn Predicate>]) -> Self {
        Self::renumbered(predicates, |column| column)
    }

    /// A filter for chunks that have each column of a predicate where `position` says.
    pub(crate) fn renumbered(
        predicates: &[Arc<dyn Predicate>],
        position: impl Fn(usize) -> usize,
    ) -> Self {
        let test = |predicate: &Arc<dyn Predicate>| Test {
            columns: predicate.columns().iter().copied().map(&position).collect(),
            predicate: predicate.clone(),
            passes: PerEntry::default(),
        };
        Self { tests: predicates.iter().map(test).collect() }
    }

    /// Whether every row passes, since there is nothing to test.
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// The chunk's rows that pass.
    pub fn apply(&mut self, chunk: &Chunk) -> Result<Chunk> {
        Ok(chunk.select(&self.passing(chunk)?))
    }

    /// The positions in the chunk of the rows that pass.
    pub fn passing(&mut self, chunk: &Chunk) -> Result<Selection> {
        let mut passing = Selection::Range(0..chunk.len());
        for test in &mut self.tests {
            if passing.is_empty() {
                break;
            }
            let passed = test.run(&chunk.select(&passing))?;
            if passed.len() < passing.len() {
                passing = match passing {
                    Selection::Range(_) => passed.into(),
                    Selection::Rows(rows) => {
                        Selection::Rows(Selection::from(passed).of_numbers(&rows))
                    }
                };
            }
        }
        Ok(passing)
    }
}

impl Test {
    fn run(&mut self, chunk: &Chunk) -> Result<Vec<u32>> {
        let judge_entries = |entries: &ArrayRef| {
            self.predicate.evaluate(std::slice::from_ref(entries), entries.len())
        };
        let mask = if let ([column], true) = (&self.columns[..], self.predicate.is_deterministic())
            && let Some((codes, passes)) = self.passes.get(chunk, *column, judge_entries)?
        {
            gather_flags(VectorLevel::best(), passes, &codes)
        } else {
            self.predicate.evaluate(&chunk.arrays(self.columns.iter().copied())?, chunk.len())?
        };
        Ok(set_positions(mask.bit_chunks().iter_padded(), mask.count_set_bits()))
    }
}
