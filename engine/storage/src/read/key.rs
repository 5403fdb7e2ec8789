//! Sort keys as single values, for seeking and for cutting work into ranges.

use std::cmp::Reverse;
use std::ops::Range;

use arrow::array::ArrayRef;
use tenon_format::Value;

use crate::OrderedBy;

/// A place in a run's order: the values of its first sort columns. A shorter key comes before
/// every key that starts with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Ascending(Value),
    Descending(Reverse<Value>),
    End,
}

/// The keys from one place up to, and not including, another.
pub type KeyRange = Range<Key>;

impl Key {
    /// The key with these values, under an order.
    pub fn new(values: impl IntoIterator<Item = Value>, order: &[OrderedBy]) -> Self {
        let part = |(value, key): (Value, &OrderedBy)| match key.descending {
            true => Part::Descending(Reverse(value)),
            false => Part::Ascending(value),
        };
        Self(values.into_iter().zip(order).map(part).collect())
    }

    /// The key in a row of the sort columns.
    pub fn at(columns: &[ArrayRef], row: usize, order: &[OrderedBy]) -> Self {
        Self::new(columns.iter().map(|column| Value::at(column, row)), order)
    }

    /// The range of all keys.
    pub fn all() -> KeyRange {
        Self::default().exactly()
    }

    /// The place just after every key that starts with this one.
    pub fn after(&self) -> Self {
        Self(self.0.iter().cloned().chain([Part::End]).collect())
    }

    /// The range of the keys that start with this one.
    pub fn exactly(&self) -> KeyRange {
        self.clone()..self.after()
    }

    /// The key's values.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(|part| match part {
            Part::Ascending(value) | Part::Descending(Reverse(value)) => Some(value),
            Part::End => None,
        })
    }

    /// How many sort columns it takes to compare a row with this key.
    pub(crate) fn depth(&self) -> usize {
        self.values().count()
    }
}

/// What the index says about a page of a sorted run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The key of its first row.
    pub first: Key,
    /// The key of its last row.
    pub last: Key,
    /// The number of rows.
    pub rows: u64,
}

/// The first of `0..length` for which `before` is false. It must be true for a prefix.
pub(crate) fn partition_point<E>(
    length: usize,
    mut before: impl FnMut(usize) -> Result<bool, E>,
) -> Result<usize, E> {
    let (mut low, mut high) = (0, length);
    while low < high {
        let middle = low.midpoint(high);
        if before(middle)? { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

/// How many of the sorted rows come before a place.
pub(crate) fn rows_before(place: &Key, columns: &[ArrayRef], order: &[OrderedBy]) -> usize {
    let before = |row| Ok::<_, std::convert::Infallible>(Key::at(columns, row, order) < *place);
    let Ok(rows) = partition_point(columns.first().map_or(0, |column| column.len()), before);
    rows
}
