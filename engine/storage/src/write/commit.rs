//! Committing appends and overwrites.

use std::collections::BTreeSet;

use super::transaction::{NewFiles, Transaction};
use crate::catalog::manifest::Manifest;
use crate::catalog::trash::{Swap, Swaps};
use crate::{DataFile, Partition, Result, Table, WriteMode, WriteSummary};

/// Durable files that are no part of their table yet. Dropping them leaves it as it was.
pub struct PreparedWrite {
    pub(super) mode: WriteMode,
    pub(super) files: NewFiles,
    pub(super) transaction: Transaction,
}

impl PreparedWrite {
    /// The table that the files are for.
    pub fn table(&self) -> &Table {
        self.transaction.base.table()
    }

    /// How many partitions it writes.
    pub fn partition_count(&self) -> usize {
        self.files.len()
    }

    /// Has a partition exist after the commit, even if it gets no rows.
    pub fn add_partition(&mut self, partition: Partition) -> Result<()> {
        partition.check(&self.transaction.base.definition().partition_columns)?;
        self.files.entry(partition).or_default();
        Ok(())
    }

    /// Changes the table.
    pub fn commit(self) -> Result<WriteSummary> {
        Ok(self.table().clone().commit_writes(vec![self])?[0])
    }

    /// Changes a manifest, and adds to `undo` what would bring back the rows that it removes.
    fn apply(&mut self, newest: &mut Manifest, undo: &mut Swaps) -> Result<WriteSummary> {
        self.transaction.check_fits(newest)?;
        let (base, mut new) = (self.transaction.base.manifest(), std::mem::take(&mut self.files));
        let replaced: BTreeSet<Partition> = match &self.mode {
            WriteMode::Append => {
                let rows_added = new.values().flatten().map(|file| file.rows).sum();
                for (partition, files) in new {
                    newest.partitions.entry(partition).or_default().extend(files);
                }
                return Ok(WriteSummary { rows_added, rows_removed: 0 });
            }
            WriteMode::Overwrite => base
                .partitions
                .keys()
                .chain(newest.partitions.keys())
                .chain(new.keys())
                .cloned()
                .collect(),
            WriteMode::OverwritePartitions(named) => {
                named.iter().for_each(|partition| _ = new.entry(partition.clone()).or_default());
                new.keys().cloned().collect()
            }
        };
        let mut swaps = Swaps::new();
        for partition in replaced {
            let old = files_in(base, &partition);
            if old != files_in(newest, &partition) {
                return Err(self.transaction.conflict("overwrite"));
            }
            let files = new.remove(&partition);
            swaps.insert(partition, Swap { files, replaces: old.len() });
        }
        let (summary, mut reverse) = newest.swap(swaps);
        undo.append(&mut reverse);
        Ok(summary)
    }
}

impl Table {
    /// Commits several writes to this table as one, and tells what each did.
    pub fn commit_writes(&self, mut writes: Vec<PreparedWrite>) -> Result<Vec<WriteSummary>> {
        let summaries = self.commit(|newest| {
            let mut undo = Swaps::new();
            let summaries = writes.iter_mut().map(|write| write.apply(newest, &mut undo));
            let summaries = summaries.collect::<Result<_>>()?;
            self.put_in_trash(newest, undo, None);
            Ok(summaries)
        })?;
        writes.into_iter().for_each(|write| write.transaction.end());
        Ok(summaries)
    }
}

fn files_in<'a>(manifest: &'a Manifest, partition: &Partition) -> &'a [DataFile] {
    manifest.partitions.get(partition).map_or(&[], Vec::as_slice)
}
