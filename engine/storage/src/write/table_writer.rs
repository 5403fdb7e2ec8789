//! Writing batches to a table.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::buffer::{Buffer, Destination};
use super::commit::PreparedWrite;
use super::conform::conform;
use super::run_writer::{RunWriter, WrittenFile};
use super::sorter::Sorter;
use super::transaction::Transaction;
use crate::error::invalid;
use crate::{Arrangement, Chunk, Counters, Partition, Result, Snapshot, Source, WriteSummary};

/// What happens to the rows that a table already has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// They stay.
    Append,
    /// They are all removed.
    Overwrite,
    /// They are removed from each partition that gets new rows, and from these in any case.
    OverwritePartitions(Vec<Partition>),
}

/// Partitions, buckets and sorts rows, and adds them to a table all at once or not at all.
///
/// Any number of threads may write at once. Rows are sorted in memory, or in temporary files when
/// the memory limit is reached. Dropping the writer without a commit leaves the table as it was.
pub struct TableWriter {
    mode: WriteMode,
    stored_schema: SchemaRef,
    sorter: Sorter,
    files: Mutex<BTreeMap<Destination, RunWriter>>,
    failed: AtomicBool,
    transaction: Transaction,
}

impl TableWriter {
    pub(crate) fn new(base: Snapshot, mode: WriteMode) -> Result<Self> {
        let table = base.definition();
        if let WriteMode::OverwritePartitions(partitions) = &mode {
            partitions
                .iter()
                .try_for_each(|partition| partition.check(&table.partition_columns))?;
        }
        let stored_schema =
            Arc::new(base.schema().project(&Vec::from_iter(0..table.columns.len()))?);
        let arrangement = Arrangement::of(&table.layout, table);
        Ok(Self {
            sorter: Sorter::new(
                base.table().engine(),
                &stored_schema,
                arrangement,
                &Arc::default(),
            )?,
            transaction: Transaction::begin(base)?,
            files: Mutex::default(),
            failed: AtomicBool::new(false),
            stored_schema,
            mode,
        })
    }

    /// How many rows have been sorted and spilled.
    pub fn counters(&self) -> &Arc<Counters> {
        &self.sorter.counters
    }

    /// How many partitions the rows so far belong to.
    pub fn partition_count(&self) -> usize {
        self.sorter.partitions.lock().expect("no writer panicked").len()
    }

    /// Takes rows that have the table's columns, by position, with the partition columns last.
    pub fn write(&self, batch: &RecordBatch) -> Result<()> {
        let table = self.transaction.base.definition();
        let (given, wanted) = (batch.num_columns(), table.all_columns().count());
        if given != wanted {
            invalid!("the rows have {given} columns, and the table has {wanted}");
        }
        let columns = batch.columns().iter().zip(table.all_columns());
        let mut columns =
            columns.map(|(array, column)| conform(array, column)).collect::<Result<Vec<_>>>()?;
        let partition_columns = columns.split_off(table.columns.len());
        let rows = Chunk::of_arrays(columns, batch.num_rows());
        let pushed = if table.layout.order.is_empty() {
            // With nothing to sort, rows leave as soon as they nearly fill a segment for each file.
            let engine = &self.sorter.engine;
            let enough = |buffer: &Buffer| {
                let rows = engine.write_options().segment_rows();
                buffer.batches.rows
                    >= match buffer.destinations() {
                        1 => 4 * engine.threads() * rows,
                        // Files get unequal shares, and a few rows over would make a segment of their own.
                        files => files.max(4 * engine.threads()) * (rows - rows / 16),
                    }
            };
            self.sorter.push(&rows, &partition_columns, enough, |buffer| self.flush(buffer))
        } else {
            self.sorter.push(
                &rows,
                &partition_columns,
                |_| false,
                |buffer| self.sorter.spill(buffer),
            )
        };
        let pushed = pushed.map(drop).map_err(|error| self.transaction.base.table().explain(error));
        pushed.inspect_err(|_| self.failed.store(true, Ordering::Relaxed))
    }

    /// Writes what is left, makes it durable, and changes the table.
    pub fn commit(self) -> Result<WriteSummary> {
        self.prepare()?.commit()
    }

    /// Writes what is left and makes it durable, so that several writes can all be complete before
    /// any is committed.
    pub fn prepare(self) -> Result<PreparedWrite> {
        let (mode, table) = (self.mode.clone(), self.transaction.base.table().clone());
        let prepared = self.finish().and_then(|(transaction, files)| {
            Ok(PreparedWrite { mode, files: transaction.seal(files)?, transaction })
        });
        prepared.map_err(|error| table.explain(error))
    }

    /// Completes every file.
    pub(super) fn finish(self) -> Result<(Transaction, Vec<(Destination, WrittenFile)>)> {
        if self.failed.load(Ordering::Relaxed) {
            invalid!("an earlier write failed and lost rows, so nothing can be committed");
        }
        let (engine, buffer) = (&self.sorter.engine, self.sorter.take_buffer());
        let files = if self.sorter.has_spilled() {
            self.sorter.spill(buffer)?;
            engine.map(
                self.sorter.take_spills().into_iter().collect(),
                |(destination, runs), worker| {
                    let runs = Source { schema: self.stored_schema.clone(), runs };
                    let file =
                        self.transaction.merge(&destination, runs, self.counters(), worker)?;
                    Ok((destination, file))
                },
            )?
        } else {
            self.flush(buffer)?;
            let files = self.files.into_inner().expect("no writer panicked").into_iter().collect();
            engine.map(files, |(destination, file): (_, RunWriter), _| {
                Ok((destination, file.finish()?))
            })?
        };
        Ok((self.transaction, files))
    }

    /// The transaction, for files that are written by other means.
    pub(super) fn transaction(&self) -> &Transaction {
        &self.transaction
    }

    /// Sorts the buffer straight into the table's new files.
    fn flush(&self, buffer: Buffer) -> Result<()> {
        let (batches, dealt) = self.sorter.deal(buffer);
        let mut files = self.files.lock().expect("no writer panicked");
        for (destination, _) in &dealt {
            if !files.contains_key(destination) {
                files.insert(destination.clone(), self.transaction.create(destination)?);
            }
        }
        let work: Vec<_> =
            dealt.iter().map(|(destination, rows)| (&files[destination], &rows[..])).collect();
        RunWriter::write_all(&self.sorter.engine, &batches, &work)
    }
}
