//! Dealing rows to destinations and sorting them, within the memory budget.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;

use super::buffer::{BATCH_ROWS_MAX, Batches, Buffer, Dealt, Destination};
use super::gather::Kept;
use super::router::Routes;
use super::run_writer::RunWriter;
use super::spill::Spiller;
use crate::{Arrangement, Chunk, Counters, Engine, Partition, Result, Run};

/// A row's address, with the slack of a growing vector.
const ADDRESS_BYTES: usize = 6;
/// The words, items and scratch space for a row whose destination is being sorted.
const SORT_BYTES: usize = 32;

pub(super) type Spills = BTreeMap<Destination, Vec<Arc<dyn Run>>>;

pub(super) struct Sorter {
    pub engine: Engine,
    pub arrangement: Arc<Arrangement>,
    pub counters: Arc<Counters>,
    /// Every partition that has been given rows.
    pub partitions: Mutex<BTreeSet<Partition>>,
    width: usize,
    spiller: Spiller,
    /// Held while it is emptied, which takes all threads, so that producers wait.
    buffer: Mutex<Buffer>,
    spills: Mutex<Spills>,
}

impl Sorter {
    pub fn new(
        engine: &Engine,
        schema: &SchemaRef,
        arrangement: Arrangement,
        counters: &Arc<Counters>,
    ) -> Result<Self> {
        let (arrangement, width) = (Arc::new(arrangement), schema.fields().len());
        Ok(Self {
            spiller: Spiller::new(engine, schema, arrangement.clone(), counters),
            buffer: Mutex::new(Buffer::new(engine, width)),
            spills: Mutex::default(),
            partitions: Mutex::default(),
            engine: engine.clone(),
            counters: counters.clone(),
            arrangement,
            width,
        })
    }

    /// Takes rows, and hands the buffer to `empty` whenever memory runs out or `enough` says so.
    /// Returns the rows' size.
    pub fn push(
        &self,
        rows: &Chunk,
        partition_columns: &[ArrayRef],
        enough: impl Fn(&Buffer) -> bool,
        empty: impl Fn(Buffer) -> Result<()>,
    ) -> Result<usize> {
        let buckets = self.arrangement.buckets.as_ref();
        let being_sorted = self.engine.threads().min(buckets.map_or(1, |b| b.count as usize));
        let sort_bytes = match self.arrangement.order.is_empty() {
            true => 0,
            false => SORT_BYTES * being_sorted / buckets.map_or(1, |b| b.count as usize),
        };
        // When others hold the budget, spilling ever smaller pieces would not help.
        let least_bytes = self.engine.memory().capacity() / 16;
        let mut total = 0;
        for start in (0..rows.len()).step_by(BATCH_ROWS_MAX) {
            self.engine.check_cancelled()?;
            let length = BATCH_ROWS_MAX.min(rows.len() - start);
            let columns = rows.slice(start..start + length).arrays(0..self.width)?;
            let partitions: Vec<_> =
                partition_columns.iter().map(|c| c.slice(start, length)).collect();
            let routes = Routes::new(&columns, &partitions, length, buckets)?;
            self.partitions.lock().expect("no writer panicked").extend(routes.partitions.clone());
            let will_be_sorted = !self.arrangement.order.is_empty();
            let (columns, sizes): (_, Vec<_>) =
                columns.iter().map(|array| Kept::new(array, will_be_sorted)).unzip();
            let bytes = sizes.into_iter().sum::<usize>();
            total += bytes;

            let mut buffer = self.buffer.lock().expect("no writer panicked");
            buffer.push(columns, length, &routes);
            let fits = buffer.batches.memory.grow(bytes + length * (ADDRESS_BYTES + sort_bytes));
            // A file cannot hold rows that have no columns.
            let over = !fits && self.width > 0 && buffer.batches.memory.bytes() >= least_bytes;
            if over || buffer.is_out_of_addresses() || enough(&buffer) {
                empty(std::mem::replace(&mut buffer, Buffer::new(&self.engine, self.width)))?;
            }
        }
        Ok(total)
    }

    pub fn sort(&self, buffer: Buffer) -> Result<(Batches, Dealt)> {
        if !self.arrangement.order.is_empty() {
            self.counters.rows_sorted.add(buffer.batches.rows as u64);
        }
        buffer.sort(&self.engine, &self.arrangement.order)
    }

    /// Sorts the buffer into a temporary run for each destination.
    pub fn spill(&self, buffer: Buffer) -> Result<()> {
        let (batches, dealt) = self.sort(buffer)?;
        let writers = dealt.iter().map(|_| self.spiller.create()).collect::<Result<Vec<_>>>()?;
        let files: Vec<_> = writers.iter().zip(dealt.iter().map(|(_, rows)| &rows[..])).collect();
        RunWriter::write_all(&self.engine, &batches, &files)?;
        let mut spills = self.spills.lock().expect("no writer panicked");
        for (writer, (destination, _)) in writers.into_iter().zip(dealt) {
            let run = self.spiller.finish(writer, destination.bucket)?;
            spills.entry(destination).or_default().push(run);
        }
        Ok(())
    }

    /// Takes the rows that are still in memory.
    pub fn take_buffer(&self) -> Buffer {
        let mut buffer = self.buffer.lock().expect("no writer panicked");
        std::mem::replace(&mut buffer, Buffer::new(&self.engine, self.width))
    }

    pub fn has_spilled(&self) -> bool {
        !self.spills.lock().expect("no writer panicked").is_empty()
    }

    pub fn take_spills(&self) -> Spills {
        std::mem::take(&mut self.spills.lock().expect("no writer panicked"))
    }
}
