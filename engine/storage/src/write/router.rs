//! Working out each row's partition and bucket.

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::row::{RowConverter, SortField};
use tenon_format::Value;

use super::radix::{self, Item};
use crate::{Buckets, Partition, Result, bucket_of, hash_rows};

/// The rows of one batch, grouped by where they go.
pub(super) struct Routes {
    pub partitions: Vec<Partition>,
    /// Sorted by key, which is the partition's number times the bucket count, plus the bucket.
    items: Vec<Item>,
    buckets: u32,
}

impl Routes {
    /// Routes at most 65,536 rows. `columns` are the stored ones, which `buckets` refers to.
    pub fn new(
        columns: &[ArrayRef],
        partition_columns: &[ArrayRef],
        rows: usize,
        buckets: Option<&Buckets>,
    ) -> Result<Self> {
        let (partitions, mut keys) = number_partitions(partition_columns, rows)?;
        let count = buckets.map_or(1, |buckets| buckets.count);
        if let Some(buckets) = buckets.filter(|_| count > 1) {
            // A join may hash an INT as the BIGINT that it will be compared with.
            let hashed = (buckets.columns.iter().zip(&buckets.types))
                .map(|(holders, of)| cast(&columns[holders[0]], &of.data_type()))
                .collect::<Result<Vec<_>, _>>()?;
            let typed: Vec<(_, &dyn Array)> =
                buckets.types.iter().copied().zip(hashed.iter().map(AsRef::as_ref)).collect();
            let hashes = hash_rows(buckets.version, &typed, rows)?;
            keys.iter_mut()
                .zip(hashes)
                .for_each(|(key, hash)| *key = *key * count + bucket_of(hash, count));
        }
        let mut items = keys.into_iter().zip(0..).map(|(key, row)| Item::new(key, row)).collect();
        let highest = (partitions.len() as u64 * u64::from(count)).saturating_sub(1);
        if highest > 0 {
            radix::sort(&mut items, u64::BITS - highest.leading_zeros());
        }
        Ok(Self { partitions, items, buckets: count })
    }

    /// Each partition's number, a bucket in it, and the rows that go there.
    pub fn groups(&self) -> impl Iterator<Item = (usize, u32, impl Iterator<Item = u32>)> {
        let mut rest = &self.items[..];
        std::iter::from_fn(move || {
            let key = rest.first()?.key();
            let group = rest.split_off(..rest.partition_point(|item| item.key() == key))?;
            Some((
                (key / self.buckets) as usize,
                key % self.buckets,
                group.iter().map(|item| item.row()),
            ))
        })
    }
}

/// The distinct partitions, and each row's number among them.
fn number_partitions(columns: &[ArrayRef], rows: usize) -> Result<(Vec<Partition>, Vec<u32>)> {
    if columns.is_empty() {
        return Ok((vec![Partition::default()], vec![0; rows]));
    }
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    let encoded = RowConverter::new(fields.collect())?.convert_columns(columns)?;
    let (mut partitions, mut numbers) = (Vec::new(), hashbrown::HashMap::new());
    let number = |row| {
        *numbers.entry(encoded.row(row).data()).or_insert_with(|| {
            partitions
                .push(Partition(columns.iter().map(|column| Value::at(column, row)).collect()));
            partitions.len() as u32 - 1
        })
    };
    let keys = (0..rows).map(number).collect();
    Ok((partitions, keys))
}
