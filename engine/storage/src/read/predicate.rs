//! Conditions on rows, and what an index can say about them.

use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use tenon_format::{ColumnType, HashVersion, Statistics, Value};

use crate::{Buckets, Result, bucket_of, gcd, hash_rows};

/// How many of some rows meet a condition, as far as can be told without reading them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// None do.
    None,
    /// They must be read to know.
    Unknown,
    /// All do.
    All,
}

/// A condition on rows. Storage and joins evaluate no expressions of their own.
pub trait Predicate: Debug + Send + Sync {
    /// The columns that it reads: positions in a table, or in a join's two inputs side by side.
    fn columns(&self) -> &[usize];

    /// Which rows meet it, given an array for each of [`columns`](Self::columns).
    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer>;

    /// Whether equal rows always get the same answer, so that it can be asked once for each
    /// partition or dictionary entry.
    fn is_deterministic(&self) -> bool {
        true
    }

    /// What follows from the statistics of each of [`columns`](Self::columns).
    fn judge(&self, _statistics: &[Statistics]) -> Verdict {
        Verdict::Unknown
    }

    /// What follows from being in a bucket.
    fn judge_bucket(&self, _buckets: &Buckets, _bucket: u32) -> Verdict {
        Verdict::Unknown
    }

    /// Values, if they are known, one of which a column has in every row that meets it.
    fn values_of(&self, _column: usize) -> Option<Vec<Value>> {
        None
    }
}

/// Keeps the rows in which a column has one of some values, or lies in a range.
#[derive(Clone, Debug)]
pub struct ValueFilter {
    column: [usize; 1],
    allowed: Allowed,
}

#[derive(Clone, Debug)]
enum Allowed {
    /// In order.
    Values(Vec<Value>),
    Range(Bound<Value>, Bound<Value>),
}

impl ValueFilter {
    /// Keeps rows with one of these values. NULL equals nothing.
    pub fn one_of(column: usize, values: impl IntoIterator<Item = Value>) -> Self {
        let mut values: Vec<_> = values.into_iter().filter(|value| !value.is_null()).collect();
        values.sort_unstable();
        values.dedup();
        Self { column: [column], allowed: Allowed::Values(values) }
    }

    /// Keeps rows whose value is in the range, and so is not NULL.
    pub fn within(column: usize, range: impl RangeBounds<Value>) -> Self {
        let allowed = Allowed::Range(range.start_bound().cloned(), range.end_bound().cloned());
        Self { column: [column], allowed }
    }

    fn allows(&self, value: &Value) -> bool {
        match &self.allowed {
            Allowed::Values(values) => values.binary_search(value).is_ok(),
            Allowed::Range(low, high) => {
                !value.is_null() && (low.as_ref(), high.as_ref()).contains(value)
            }
        }
    }
}

impl Predicate for ValueFilter {
    fn columns(&self) -> &[usize] {
        &self.column
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        if let Allowed::Range(Bound::Unbounded, Bound::Unbounded) = self.allowed {
            return Ok(arrow::compute::is_not_null(&columns[0])?.into_parts().0);
        }
        Ok(BooleanBuffer::collect_bool(rows, |row| self.allows(&Value::at(&columns[0], row))))
    }

    fn judge(&self, statistics: &[Statistics]) -> Verdict {
        let statistics @ Statistics { min, max, .. } = &statistics[0];
        let (overlaps, contiguous) = match &self.allowed {
            Allowed::Values(values) => {
                let below =
                    values.partition_point(|value| min.as_ref().is_some_and(|min| value < min));
                let within = |value| max.as_ref().is_none_or(|max| value <= max);
                (values.get(below).is_some_and(within), min == max)
            }
            Allowed::Range(low, high) => {
                let (from, to) =
                    ((low.as_ref(), Bound::Unbounded), (Bound::Unbounded, high.as_ref()));
                let reaches = max.as_ref().is_none_or(|max| from.contains(max));
                (reaches && min.as_ref().is_none_or(|min| to.contains(min)), true)
            }
        };
        let allowed =
            |bound: &Option<Value>| bound.as_ref().is_some_and(|value| self.allows(value));
        if !overlaps || statistics.all_null() {
            Verdict::None
        } else if contiguous && statistics.nulls == 0 && allowed(min) && allowed(max) {
            Verdict::All
        } else {
            Verdict::Unknown
        }
    }

    fn values_of(&self, column: usize) -> Option<Vec<Value>> {
        match &self.allowed {
            Allowed::Values(values) if self.column == [column] => Some(values.clone()),
            _ => None,
        }
    }
}

/// Keeps the rows that would be in one bucket, however the table is really bucketed.
#[derive(Clone, Debug)]
pub struct BucketSample {
    /// The hashed columns, in order.
    pub columns: Vec<usize>,
    /// Their types.
    pub types: Vec<ColumnType>,
    /// The hash function.
    pub version: HashVersion,
    /// The bucket to keep, from 0.
    pub bucket: u32,
    /// The number of buckets.
    pub count: u32,
}

impl Predicate for BucketSample {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let typed: Vec<(_, &dyn Array)> =
            self.types.iter().copied().zip(columns.iter().map(AsRef::as_ref)).collect();
        let hashes = hash_rows(self.version, &typed, rows)?;
        Ok(BooleanBuffer::collect_bool(rows, |row| {
            bucket_of(hashes[row], self.count) == self.bucket
        }))
    }

    fn judge_bucket(&self, buckets: &Buckets, bucket: u32) -> Verdict {
        let same_hash = (buckets.version, &buckets.types) == (self.version, &self.types)
            && buckets
                .columns
                .iter()
                .zip(&self.columns)
                .all(|(holders, own)| holders.contains(own));
        let shared = gcd(buckets.count, self.count);
        if same_hash && bucket % shared != self.bucket % shared {
            Verdict::None
        } else if (same_hash && shared == self.count) || self.count == 1 {
            Verdict::All
        } else {
            Verdict::Unknown
        }
    }
}
