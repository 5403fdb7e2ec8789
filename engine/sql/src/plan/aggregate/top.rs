//! The most frequent keys: dropping groups that `ORDER BY count(*) DESC LIMIT n` would not keep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use datafusion::logical_expr::{LogicalPlan, Sort};
use tenon_storage::Repeat;

use crate::plan::expression::bare_column;

/// A sort that keeps only the rows with the highest values in a column, and those tied with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::plan) struct Top {
    pub column: usize,
    pub rows: usize,
}

impl Top {
    pub fn of(sort: &Sort) -> Option<Self> {
        let key = sort.expr.first().filter(|key| !key.asc)?;
        Some(Self { column: bare_column(&key.expr, sort.input.schema())?, rows: sort.fetch? })
    }

    /// The same for a node's input, if the node keeps every row and that column.
    pub fn beneath(self, node: &LogicalPlan) -> Option<Self> {
        match node {
            LogicalPlan::SubqueryAlias(_) => Some(self),
            LogicalPlan::Projection(projection) => {
                let column = bare_column(&projection.expr[self.column], projection.input.schema())?;
                Some(Self { column, ..self })
            }
            _ => None,
        }
    }
}

/// The sizes of the largest groups that one thread has seen.
pub(super) struct Largest {
    sizes: BinaryHeap<Reverse<u32>>,
    wanted: usize,
}

impl Largest {
    pub fn new(top: Top) -> Self {
        Self { sizes: BinaryHeap::new(), wanted: top.rows }
    }

    /// Those of a chunk's runs that could be kept, and their repeats, unless any could. The first
    /// and the last always could, since they may go on in another chunk.
    pub fn contenders(
        &mut self,
        runs: usize,
        repeats: &[Repeat],
    ) -> Option<(Vec<u32>, Vec<Repeat>)> {
        let last = runs as u32 - 1;
        let is_whole = |repeat: &&Repeat| (1..last).contains(&repeat.run);
        for repeat in repeats.iter().filter(is_whole) {
            if self.sizes.len() < self.wanted {
                self.sizes.push(Reverse(repeat.extra));
            } else if let Some(mut least) =
                self.sizes.peek_mut().filter(|least| least.0 < repeat.extra)
            {
                least.0 = repeat.extra;
            }
        }
        let least = self.sizes.peek().filter(|_| self.sizes.len() == self.wanted)?.0;
        let (mut kept, mut kept_repeats) = (vec![0], Vec::new());
        for repeat in repeats.iter().filter(|repeat| repeat.extra >= least || !is_whole(repeat)) {
            kept.extend((repeat.run > 0).then_some(repeat.run));
            kept_repeats.push(Repeat { run: kept.len() as u32 - 1, extra: repeat.extra });
        }
        kept.extend((kept.last() != Some(&last)).then_some(last));
        Some((kept, kept_repeats))
    }
}
