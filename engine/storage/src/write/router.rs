//! Working out each row's partition and bucket, and its place among the batch's other rows.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::row::{RowConverter, SortField};
use tenon_format::Value;

use super::radix::{self, Item};
use super::sort::sort_rows;
use crate::{Arrangement, Partition, Result, Selection, bucket_of, hash_rows};

/// The rows of one batch, grouped by where they go.
pub(super) struct Routes {
    pub partitions: Vec<Partition>,
    /// The rows by destination, and sorted within each.
    pub rows: Selection,
    /// Each partition's number, a bucket in it, and the places in `rows` of those that go there.
    pub groups: Vec<(usize, u32, Range<u32>)>,
}

impl Routes {
    /// Routes at most 65,536 rows. `columns` are the stored ones, which `arrangement` refers to.
    pub fn new(
        columns: &[ArrayRef],
        partition_columns: &[ArrayRef],
        rows: usize,
        arrangement: &Arrangement,
    ) -> Result<Self> {
        let buckets = arrangement.buckets.as_ref();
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
        let mut order = Vec::from_iter(0..rows as u32);
        sort_rows(&mut order, &arrangement.order, |column, tied| {
            let all = tied.len() == rows && tied.is_sorted();
            if all { Selection::Range(0..rows) } else { tied.to_vec().into() }
                .of_array(&columns[column])
        })?;
        // A key is the partition's number times the bucket count, plus the bucket.
        let item = |(row, place): (&u32, u32)| Item::new(keys[*row as usize], place);
        let mut items = Vec::from_iter(order.iter().zip(0..rows as u32).map(item));
        let highest = (partitions.len() as u64 * u64::from(count)).saturating_sub(1);
        if !items.is_sorted() {
            radix::sort(&mut items, u64::BITS - highest.leading_zeros());
            order = items.iter().map(|item| order[item.row() as usize]).collect();
        }
        let (mut groups, mut start) = (Vec::new(), 0);
        while let Some(key) = items.get(start).map(|item| item.key()) {
            let end = start + items[start..].partition_point(|item| item.key() == key);
            groups.push(((key / count) as usize, key % count, start as u32..end as u32));
            start = end;
        }
        let rows = if order.is_sorted() { Selection::Range(0..rows) } else { order.into() };
        Ok(Self { partitions, rows, groups })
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
