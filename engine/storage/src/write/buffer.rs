//! Rows waiting to be written. Batches are kept whole, and only their rows' addresses are
//! dealt and sorted, so each value is moved once.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use tenon_format::Value;

use super::gather::{Kept, gather, value_at};
use super::router::Routes;
use super::sort::sort_rows;
use crate::{Engine, OrderedBy, Partition, Reservation, Result};

/// An address is a batch's number and then a row's, in 16 bits each.
pub(super) const BATCH_ROWS_MAX: usize = 1 << 16;
const BATCHES_MAX: usize = 1 << 16;

/// Where rows go: one file of a table, or one group of a shuffle.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Destination {
    pub partition: Partition,
    pub bucket: u32,
}

/// The addresses of each destination's rows.
pub(super) type Dealt = Vec<(Destination, Vec<u32>)>;

pub(super) struct Buffer {
    pub batches: Batches,
    addresses: BTreeMap<Partition, BTreeMap<u32, Vec<u32>>>,
}

/// Values, by address.
pub(super) struct Batches {
    /// For each column, its values in each batch.
    columns: Vec<Vec<Kept>>,
    count: usize,
    pub rows: usize,
    pub memory: Reservation,
}

impl Buffer {
    pub fn new(engine: &Engine, columns: usize) -> Self {
        let memory = engine.memory().reservation();
        let batches = Batches {
            columns: (0..columns).map(|_| Vec::new()).collect(),
            count: 0,
            rows: 0,
            memory,
        };
        Self { batches, addresses: BTreeMap::new() }
    }

    pub fn push(&mut self, columns: Vec<Kept>, rows: usize, routes: &Routes) {
        let batches = &mut self.batches;
        let base = (batches.count * BATCH_ROWS_MAX) as u32;
        for (partition, bucket, rows) in routes.groups() {
            let partition = &routes.partitions[partition];
            let buckets = match self.addresses.get_mut(partition) {
                Some(buckets) => buckets,
                None => self.addresses.entry(partition.clone()).or_default(),
            };
            buckets.entry(bucket).or_default().extend(rows.map(|row| base + row));
        }
        batches.columns.iter_mut().zip(columns).for_each(|(kept, array)| kept.push(array));
        batches.count += 1;
        batches.rows += rows;
    }

    pub fn is_out_of_addresses(&self) -> bool {
        self.batches.count == BATCHES_MAX
    }

    pub fn destinations(&self) -> usize {
        self.addresses.values().map(BTreeMap::len).sum()
    }

    /// Sorts each destination's rows, on all threads.
    pub fn sort(self, engine: &Engine, order: &[OrderedBy]) -> Result<(Batches, Dealt)> {
        let dealt = self.addresses.into_iter().flat_map(|(partition, buckets)| {
            let place =
                move |(bucket, rows)| (Destination { partition: partition.clone(), bucket }, rows);
            buckets.into_iter().map(place)
        });
        if order.is_empty() {
            return Ok((self.batches, dealt.collect()));
        }
        let dealt = engine.map(dealt.collect(), |(destination, mut rows): (_, Vec<u32>), _| {
            sort_rows(&mut rows, order, |column, rows| self.batches.gather(column, rows))?;
            Ok((destination, rows))
        })?;
        Ok((self.batches, dealt))
    }
}

impl Batches {
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn value(&self, column: usize, address: u32) -> Result<Value> {
        value_at(&self.columns[column], address)
    }

    /// A column's values at these addresses.
    pub fn gather(&self, column: usize, addresses: &[u32]) -> Result<ArrayRef> {
        gather(&self.columns[column], addresses)
    }

    pub fn gather_all(&self, addresses: &[u32]) -> Result<Vec<ArrayRef>> {
        (0..self.width()).map(|column| self.gather(column, addresses)).collect()
    }
}

/// An address's batch and row.
pub(super) fn split(address: u32) -> (usize, usize) {
    (address as usize / BATCH_ROWS_MAX, address as usize % BATCH_ROWS_MAX)
}
