//! New files of a table, from their creation to the commit that makes them live.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_format::{FileSchema, WriteOptions};

use super::buffer::Destination;
use super::fan_in::{limit_fan_in, merged, row_bytes};
use super::run_writer::{RunWriter, WrittenFile};
use crate::catalog::folders::{Claim, if_present};
use crate::catalog::manifest::Manifest;
use crate::error::At;
use crate::{
    Arrangement, Counters, DataFile, Engine, Error, Result, Snapshot, Source, Table, Worker,
    WriteSummary,
};

/// Unless it commits, its files are removed: on drop, or after a crash by the next write.
pub(super) struct Transaction {
    pub base: Snapshot,
    options: WriteOptions,
    claim: Claim,
    /// Last, so that the snapshot and the claim are released before it runs.
    _vacuum: VacuumOnDrop,
}

struct VacuumOnDrop(Table);

impl Drop for VacuumOnDrop {
    fn drop(&mut self) {
        // What cannot be removed now is left for the next write.
        let _ = self.0.vacuum();
    }
}

impl Transaction {
    pub fn begin(base: Snapshot) -> Result<Self> {
        let (table, usual) = (base.table(), base.table().engine().write_options());
        let compression = base.definition().compression()?.unwrap_or(usual.compression);
        let metadata = table.metadata_path();
        let transaction = Self {
            options: WriteOptions { compression, ..usual },
            claim: Claim::new(table.engine().disk(), &metadata)?,
            _vacuum: VacuumOnDrop(table.clone()),
            base,
        };
        // After a power cut, only the claim leads clean-up to this write's files.
        transaction.engine().disk().sync(&metadata).at(&metadata)?;
        Ok(transaction)
    }

    pub fn engine(&self) -> &Engine {
        self.base.table().engine()
    }

    pub fn create(&self, Destination { partition, bucket }: &Destination) -> Result<RunWriter> {
        let table = self.base.definition();
        partition.check(&table.partition_columns)?;
        // The claim moves with the table. Without it, a file would land where nothing cleans up.
        let claim = &self.claim.path;
        if_present(self.engine().disk().list(claim)).at(claim)?.ok_or_else(|| self.table_gone())?;
        let path = self.base.folder(partition).join(DataFile::name_of(*bucket, self.claim.id));
        let schema = FileSchema {
            columns: table.columns.clone(),
            layout: table.layout.clone(),
            bucket: *bucket,
        };
        RunWriter::create(self.engine(), path, schema, self.options)
    }

    /// Writes a destination's file by merging runs that are already in the table's order.
    pub fn merge(
        &self,
        destination: &Destination,
        runs: Source,
        counters: &Arc<Counters>,
        worker: &mut Worker,
    ) -> Result<WrittenFile> {
        let order = Arrangement::of(&self.base.definition().layout, self.base.definition()).order;
        let runs =
            if order.is_empty() { runs } else { limit_fan_in(runs, &order, counters, worker)? };
        let writer = self.create(destination)?;
        writer.write_stream(merged(&runs, &order)?, row_bytes(&runs), worker)?;
        writer.finish()
    }

    /// Makes the files durable, and commits them together with what `remove` takes out.
    pub fn commit(
        self,
        mut files: Vec<(Destination, WrittenFile)>,
        remove: impl FnOnce(&Manifest, &mut Manifest) -> Result<Vec<DataFile>>,
    ) -> Result<WriteSummary> {
        let (engine, base) = (self.engine(), self.base.manifest());
        for (_, empty) in files.extract_if(.., |(_, file)| file.footer.rows() == 0) {
            engine.disk().remove(&empty.path).at(&empty.path)?;
        }
        // A folder that another write made may not be durable yet, so all up to the table are synced.
        let within_table = |path: &&std::path::Path| path.starts_with(self.base.table().path());
        let paths =
            files.iter().flat_map(|(_, file)| file.path.ancestors().take_while(within_table));
        let paths: BTreeSet<_> = paths.collect();
        engine.map(paths.into_iter().collect(), |path, _| engine.disk().sync(path).at(path))?;

        let layout = Arc::new(base.definition.layout.clone());
        let summary = self.base.table().commit(|newest| {
            if newest.table_id != base.table_id {
                return Err(self.table_gone());
            }
            let rows_removed = remove(base, newest)?.iter().map(|file| file.rows).sum();
            for (destination, file) in &files {
                newest.partitions.entry(destination.partition.clone()).or_default().push(
                    DataFile {
                        bucket: destination.bucket,
                        layout: layout.clone(),
                        rows: file.footer.rows(),
                        bytes: file.bytes,
                        write: self.claim.id,
                        tail_bytes: file.tail_bytes,
                        checksum: file.footer.checksum(),
                    },
                );
            }
            let rows_added = files.iter().map(|(_, file)| file.footer.rows()).sum();
            Ok(WriteSummary { rows_added, rows_removed })
        })?;
        // With no claim left behind, clean-up need not search the table for this write's files.
        let _ = engine.disk().remove(&self.claim.path);
        Ok(summary)
    }

    fn table_gone(&self) -> Error {
        let name = self.base.table().name();
        Error::Conflict(format!("table {name} was dropped or renamed during the write"))
    }
}
