//! Rows waiting to be written. Each batch is put in order while it is in the cache, so that the
//! rows for one destination are one stretch of it.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use tenon_format::{Value, Values};

use super::cuts::Stretches;
use super::gather::{gather, gather_array};
use super::kept::Kept;
use super::router::Routes;
use super::sort::sort_rows;
use crate::{Engine, OrderedBy, Partition, Reservation, Result};

/// An address is a batch's number and then a row's, in 16 bits each.
pub(super) const BATCH_ROWS_MAX: usize = 1 << 16;
const BATCHES_MAX: usize = (1 << 16) - 1;

/// Where rows go: one file of a table, or one group of a shuffle.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Destination {
    pub partition: Partition,
    pub bucket: u32,
}

/// Where each destination's rows are.
pub(super) type Dealt = Vec<(Destination, Stretches)>;

pub(super) struct Buffer {
    pub batches: Batches,
    stretches: BTreeMap<Partition, BTreeMap<u32, Stretches>>,
}

/// Values, by address.
pub(super) struct Batches {
    /// For each column, its values in each batch.
    columns: Vec<Vec<Kept>>,
    count: usize,
    pub order: Vec<OrderedBy>,
    pub rows: usize,
    pub memory: Reservation,
}

impl Buffer {
    pub fn new(engine: &Engine, columns: usize, order: &[OrderedBy]) -> Self {
        let batches = Batches {
            columns: (0..columns).map(|_| Vec::new()).collect(),
            count: 0,
            order: order.to_vec(),
            rows: 0,
            memory: engine.memory().reservation(),
        };
        Self { batches, stretches: BTreeMap::new() }
    }

    /// Takes a batch whose rows are in the order of their routes.
    pub fn push(&mut self, columns: Vec<Kept>, routes: &Routes) {
        let batches = &mut self.batches;
        let base = (batches.count * BATCH_ROWS_MAX) as u32;
        for (partition, bucket, rows) in &routes.groups {
            let partition = &routes.partitions[*partition];
            let buckets = match self.stretches.get_mut(partition) {
                Some(buckets) => buckets,
                None => self.stretches.entry(partition.clone()).or_default(),
            };
            buckets.entry(*bucket).or_default().push(base + rows.start..base + rows.end);
        }
        batches.columns.iter_mut().zip(columns).for_each(|(kept, array)| kept.push(array));
        batches.count += 1;
        batches.rows += routes.rows.len();
    }

    pub fn is_out_of_addresses(&self) -> bool {
        self.batches.count == BATCHES_MAX
    }

    pub fn destinations(&self) -> usize {
        self.stretches.values().map(BTreeMap::len).sum()
    }

    pub fn deal(self) -> (Batches, Dealt) {
        let dealt = self.stretches.into_iter().flat_map(|(partition, buckets)| {
            let place =
                move |(bucket, rows)| (Destination { partition: partition.clone(), bucket }, rows);
            buckets.into_iter().map(place)
        });
        (self.batches, dealt.collect())
    }
}

impl Batches {
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// About the size of a gathered row, whose strings have views again.
    pub fn row_bytes(&self) -> usize {
        self.memory.bytes() / self.rows.max(1) + size_of::<u128>() * self.width()
    }

    /// How many gathered rows fit in some bytes: at least one, and at most `most`.
    pub fn rows_within(&self, bytes: usize, most: usize) -> usize {
        if self.width() == 0 { most } else { (bytes / self.row_bytes()).min(most).max(1) }
    }

    /// Sorts ascending addresses by their rows' keys.
    pub fn sorted(&self, mut addresses: Vec<u32>) -> Result<Vec<u32>> {
        sort_rows(&mut addresses, &self.order, |column, rows| self.gather(column, rows))?;
        Ok(addresses)
    }

    pub fn value(&self, column: usize, address: u32) -> Result<Value> {
        let (batch, row) = split(address);
        Ok(Value::at(&gather_array(&self.columns[column][batch..=batch], &[row as u32])?, 0))
    }

    /// A column's values at these addresses.
    pub fn gather(&self, column: usize, addresses: &[u32]) -> Result<ArrayRef> {
        gather_array(&self.columns[column], addresses)
    }

    pub fn gather_all(&self, addresses: &[u32]) -> Result<Vec<Values>> {
        self.columns.iter().map(|column| gather(column, addresses)).collect()
    }
}

/// An address's batch and row.
pub(super) fn split(address: u32) -> (usize, usize) {
    (address as usize / BATCH_ROWS_MAX, address as usize % BATCH_ROWS_MAX)
}
