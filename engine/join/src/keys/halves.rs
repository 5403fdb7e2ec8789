//! Keys of up to 128 bits, kept as two lists so that loops over them are vector code.

use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use tenon_storage::{Repeat, VectorLevel};

use super::KeyList;

/// Keys that are ordered by their high halves, and then by their low ones.
#[derive(Clone, Debug)]
pub(crate) struct Halves {
    pub high: ScalarBuffer<i64>,
    pub low: ScalarBuffer<i64>,
}

impl KeyList for Halves {
    type Key<'a> = (i64, i64);

    #[inline]
    fn key(&self, at: usize) -> (i64, i64) {
        (self.high[at], self.low[at])
    }
}

impl FromIterator<(i64, i64)> for Halves {
    fn from_iter<I: IntoIterator<Item = (i64, i64)>>(keys: I) -> Self {
        let (high, low): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        Self { high: high.into(), low: low.into() }
    }
}

impl Halves {
    pub fn len(&self) -> usize {
        self.high.len()
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let [high, low] = [&self.high, &self.low].map(|half| half.slice(range.start, range.len()));
        Self { high, low }
    }

    /// Numbers that are equal where the keys are.
    pub(super) fn joined(&self) -> Vec<i128> {
        self.pairs(0).map(|(high, low)| i128::from(high) << 64 | i128::from(low as u64)).collect()
    }

    /// Splits sorted keys into the distinct ones and those that repeat.
    pub(super) fn distinct(self) -> (Self, Vec<Repeat>) {
        let neighbours = self.pairs(0).zip(self.pairs(self.len().min(1)));
        let is_repeat = |(a, b): ((i64, i64), (i64, i64))| (a.0 == b.0) & (a.1 == b.1);
        if !VectorLevel::best().widen(|| neighbours.fold(false, |any, pair| any | is_repeat(pair)))
        {
            return (self, Vec::new());
        }
        let (keys, repeats) = Repeat::find(&Vec::from_iter(self.pairs(0)));
        (keys.into_iter().collect(), repeats)
    }

    /// Two sorted lists' keys in 64 bits, if the ranges of their halves allow it.
    pub(super) fn packed(lists: [&Self; 2]) -> Option<[Vec<i64>; 2]> {
        let first = *lists[0].high.first()?.min(lists[1].high.first()?);
        let last = *lists[0].high.last()?.max(lists[1].high.last()?);
        // The bits in which the low halves differ from one of them bound their range.
        let any = lists[0].low[0];
        let [a, b] = lists.map(|list| list.low.iter().fold(0, |bits, low| bits | (low ^ any)));
        let low_bits = i64::BITS - (a | b).leading_zeros();
        (low_bits < last.abs_diff(first).leading_zeros()).then(|| {
            let pack = |(high, low): (i64, i64)| {
                high.wrapping_sub(first) << low_bits | low & !(-1 << low_bits)
            };
            lists.map(|list| list.pairs(0).map(pack).collect())
        })
    }

    #[inline]
    fn pairs(&self, from: usize) -> impl Iterator<Item = (i64, i64)> {
        self.high[from..].iter().copied().zip(self.low[from..].iter().copied())
    }
}
