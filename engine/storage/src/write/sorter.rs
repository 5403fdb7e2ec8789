//! Dealing rows to destinations and sorting them, within the memory budget.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;

use super::buffer::{BATCH_ROWS_MAX, Batches, Buffer, Dealt, Destination};
use super::kept::{Fate, Kept};
use super::router::Routes;
use super::run_writer::RunWriter;
use super::spill::Spiller;
use crate::{Arrangement, Chunk, Counters, Engine, Partition, Result, Run};

/// What a row takes besides its values: its address, or its share of the samples that cut a sort.
const ADDRESS_BYTES: usize = 4;
/// A stretch's bounds, with the slack of a growing vector.
const STRETCH_BYTES: usize = 12;
/// What describes one column of a batch, which counts when batches are tiny.
const COLUMN_BYTES: usize = 160;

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
            buffer: Mutex::new(Buffer::new(engine, width, &arrangement.order)),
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
        let order = &self.arrangement.order;
        let fate = |column: usize| match order.iter().any(|key| key.columns[0] == column) {
            true => Fate::Compared,
            false if order.is_empty() => Fate::Copied,
            false => Fate::Merged,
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
            let routes = Routes::new(&columns, &partitions, length, &self.arrangement)?;
            self.partitions.lock().expect("no writer panicked").extend(routes.partitions.clone());
            let keep = |(column, array)| Kept::new(array, &routes.rows, fate(column));
            let (columns, sizes): (_, Vec<_>) =
                columns.iter().enumerate().map(keep).collect::<Result<_>>()?;
            let bytes = sizes.into_iter().sum::<usize>();
            total += bytes;

            let mut buffer = self.buffer.lock().expect("no writer panicked");
            buffer.push(columns, &routes);
            let overhead = length * ADDRESS_BYTES
                + routes.groups.len() * STRETCH_BYTES
                + self.width * COLUMN_BYTES;
            let fits = buffer.batches.memory.grow(bytes + overhead);
            // A file cannot hold rows that have no columns.
            let over = !fits && self.width > 0 && buffer.batches.memory.bytes() >= least_bytes;
            if over || buffer.is_out_of_addresses() || enough(&buffer) {
                empty(std::mem::replace(&mut buffer, self.empty_buffer()))?;
            }
        }
        Ok(total)
    }

    pub fn deal(&self, buffer: Buffer) -> (Batches, Dealt) {
        if !self.arrangement.order.is_empty() {
            self.counters.rows_sorted.add(buffer.batches.rows as u64);
        }
        buffer.deal()
    }

    /// Sorts the buffer into a temporary run for each destination.
    pub fn spill(&self, buffer: Buffer) -> Result<()> {
        let (batches, dealt) = self.deal(buffer);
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
        std::mem::replace(&mut buffer, self.empty_buffer())
    }

    fn empty_buffer(&self) -> Buffer {
        Buffer::new(&self.engine, self.width, &self.arrangement.order)
    }

    pub fn has_spilled(&self) -> bool {
        !self.spills.lock().expect("no writer panicked").is_empty()
    }

    pub fn take_spills(&self) -> Spills {
        std::mem::take(&mut self.spills.lock().expect("no writer panicked"))
    }
}
