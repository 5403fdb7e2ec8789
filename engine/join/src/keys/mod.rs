//! Join keys of any type and number, reduced to four forms that are quick to compare.

mod encoder;
mod halves;
mod index;
mod strings;

use std::cmp::Ordering;
use std::ops::Range;

use arrow::buffer::ScalarBuffer;
pub(crate) use common::common_keys;
pub(crate) use encoder::KeyEncoder;
use halves::Halves;
pub(crate) use index::{ABSENT, KeyIndex};
use strings::Strings;
use tenon_storage::{Repeat, VectorLevel};

use crate::kernels::first_not;

/// Keys that are ordered, and equal, as the rows that they came from. Lists that meet have come
/// from one encoder, and so have the same form.
#[derive(Clone, Debug)]
pub(crate) enum Keys {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
    Long(Halves),
    Bytes(Strings),
}

/// Runs code that is written once, for two lists of any one form.
macro_rules! with_lists {
    ($a:expr, $b:expr, |$x:ident, $y:ident| $body:expr) => {
        match ($a, $b) {
            (Keys::Narrow($x), Keys::Narrow($y)) => $body,
            (Keys::Wide($x), Keys::Wide($y)) => $body,
            (Keys::Long($x), Keys::Long($y)) => $body,
            (Keys::Bytes($x), Keys::Bytes($y)) => $body,
            _ => unreachable!("keys that meet come from one encoder"),
        }
    };
}

mod common;

trait KeyList {
    type Key<'a>: Ord + Copy
    where
        Self: 'a;

    fn key(&self, at: usize) -> Self::Key<'_>;
}

impl<T: arrow::datatypes::ArrowNativeType + Ord> KeyList for ScalarBuffer<T> {
    type Key<'a> = T;

    #[inline]
    fn key(&self, at: usize) -> T {
        self[at]
    }
}

/// With no early exit, this is vector code.
fn has_equal_neighbours<T: PartialEq>(keys: &[T]) -> bool {
    let neighbours = keys.iter().zip(keys.get(1..).unwrap_or_default());
    VectorLevel::best().widen(|| neighbours.fold(false, |any, (a, b)| any | (a == b)))
}

impl Keys {
    pub fn len(&self) -> usize {
        match self {
            Self::Narrow(keys) => keys.len(),
            Self::Wide(keys) => keys.len(),
            Self::Long(keys) => keys.len(),
            Self::Bytes(keys) => keys.len(),
        }
    }

    pub fn has_vector_kernels(&self) -> bool {
        matches!(self, Self::Narrow(_) | Self::Wide(_))
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Narrow(keys) => Self::Narrow(keys.slice(range.start, range.len())),
            Self::Wide(keys) => Self::Wide(keys.slice(range.start, range.len())),
            Self::Long(keys) => Self::Long(keys.slice(range)),
            Self::Bytes(keys) => Self::Bytes(keys.slice(range)),
        }
    }

    /// One key, as a list.
    pub fn one(&self, at: usize) -> Self {
        self.slice(at..at + 1)
    }

    pub fn compare(&self, at: usize, other: &Self, other_at: usize) -> Ordering {
        with_lists!(self, other, |own, other| own.key(at).cmp(&other.key(other_at)))
    }

    /// The first position in `among` whose key is not below a key of another list.
    pub fn search(&self, among: Range<usize>, other: &Self, other_at: usize) -> usize {
        with_lists!(self, other, |own, other| first_not(among, |at| own.key(at)
            < other.key(other_at)))
    }

    /// The position of another list's key in this sorted one.
    pub fn position(&self, other: &Self, other_at: usize) -> Option<usize> {
        let at = self.search(0..self.len(), other, other_at);
        (at < self.len() && self.compare(at, other, other_at).is_eq()).then_some(at)
    }

    /// Reports each position whose key equals a key of another list, by looking at every one.
    pub fn each_equal(&self, other: &Self, other_at: usize, mut equal: impl FnMut(usize)) {
        fn in_blocks<T: PartialEq + Copy>(keys: &[T], wanted: T, equal: &mut impl FnMut(usize)) {
            const BLOCK: usize = 64;
            for (number, block) in keys.chunks(BLOCK).enumerate() {
                if block.iter().fold(false, |any, key| any | (*key == wanted)) {
                    let found = block.iter().enumerate().filter(|(_, key)| **key == wanted);
                    found.for_each(|(at, _)| equal(number * BLOCK + at));
                }
            }
        }
        match (self, other) {
            (Self::Narrow(own), Self::Narrow(other)) => in_blocks(own, other[other_at], &mut equal),
            (Self::Wide(own), Self::Wide(other)) => in_blocks(own, other[other_at], &mut equal),
            _ => with_lists!(self, other, |own, other| {
                (0..own.len()).filter(|at| own.key(*at) == other.key(other_at)).for_each(equal);
            }),
        }
    }

    /// Splits sorted keys into the distinct ones and those that repeat.
    pub fn distinct(self) -> (Self, Vec<Repeat>) {
        fn of_ints<T: arrow::datatypes::ArrowNativeType>(
            keys: ScalarBuffer<T>,
        ) -> (ScalarBuffer<T>, Vec<Repeat>) {
            if !has_equal_neighbours(&keys) {
                return (keys, Vec::new());
            }
            let (values, repeats) = Repeat::find(&keys);
            (values.into(), repeats)
        }
        match self {
            Self::Narrow(keys) => {
                let (keys, repeats) = of_ints(keys);
                (Self::Narrow(keys), repeats)
            }
            Self::Wide(keys) => {
                let (keys, repeats) = of_ints(keys);
                (Self::Wide(keys), repeats)
            }
            Self::Long(keys) => {
                let (keys, repeats) = keys.distinct();
                (Self::Long(keys), repeats)
            }
            Self::Bytes(keys) => {
                let (keys, repeats) = keys.distinct();
                (Self::Bytes(keys), repeats)
            }
        }
    }
}
