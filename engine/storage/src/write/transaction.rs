//! New files of a table, from their creation to the commit that makes them live.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tenon_format::{FileSchema, WriteOptions};

use super::buffer::Destination;
use super::fan_in::{limit_fan_in, merged, row_bytes};
use super::run_writer::{RunWriter, WrittenFile};
use crate::catalog::folders::{Claim, if_present};
use crate::catalog::manifest::Manifest;
use crate::disk::LockMode;
use crate::error::At;
use crate::{
    Arrangement, Counters, DataFile, Engine, Error, Partition, Result, Snapshot, Source, Table,
    Worker,
};

/// Durable files that are no part of their table yet.
pub(super) type NewFiles = BTreeMap<Partition, Vec<DataFile>>;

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
        let (disk, metadata) = (table.engine().disk(), table.metadata_path());
        table.make_room();
        let _vacuum = VacuumOnDrop(table.clone());
        // After a power cut, only the claim leads clean-up to this write's files.
        let claim = Claim::new(disk, &metadata)
            .and_then(|claim| disk.sync(&metadata).at(&metadata).map(|()| claim))
            .map_err(|error| table.explain(error))?;
        Ok(Self { options: WriteOptions { compression, ..usual }, claim, _vacuum, base })
    }

    pub fn engine(&self) -> &Engine {
        self.base.table().engine()
    }

    pub fn create(&self, Destination { partition, bucket }: &Destination) -> Result<RunWriter> {
        let table = self.base.definition();
        partition.check(&table.partition_columns)?;
        // The claim moves with the table. Without it, a file would land where nothing cleans up.
        let _stays = self.base.table().lock_folder(LockMode::Shared)?;
        let claim = &self.claim.path;
        if_present(self.engine().disk().list(claim))
            .at(claim)?
            .ok_or_else(|| self.base.table().gone())?;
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

    /// Makes the files durable.
    pub fn seal(&self, mut files: Vec<(Destination, WrittenFile)>) -> Result<NewFiles> {
        let (engine, table) = (self.engine(), self.base.table());
        for (_, empty) in files.extract_if(.., |(_, file)| file.footer.rows() == 0) {
            engine.disk().remove(&empty.path).at(&empty.path)?;
        }
        // A folder that another process made or moved may not be durable yet, so all are synced.
        let is_own = |path: &&Path| {
            path.starts_with(table.path()) || path.starts_with(table.warehouse().path())
        };
        let paths = files.iter().flat_map(|(_, file)| file.path.ancestors().take_while(is_own));
        let paths: BTreeSet<_> = paths.collect();
        engine.map(paths.into_iter().collect(), |path, _| engine.disk().sync(path).at(path))?;

        let (layout, mut sealed) =
            (Arc::new(self.base.definition().layout.clone()), NewFiles::new());
        for (Destination { partition, bucket }, file) in files {
            sealed.entry(partition).or_default().push(DataFile {
                bucket,
                layout: layout.clone(),
                rows: file.footer.rows(),
                bytes: file.bytes,
                write: self.claim.id,
                tail_bytes: file.tail_bytes,
                checksum: file.footer.checksum(),
            });
        }
        Ok(sealed)
    }

    /// Fails unless the files still fit the table.
    pub fn check_fits(&self, newest: &Manifest) -> Result<()> {
        let base = self.base.manifest();
        if newest.table_id != base.table_id {
            return Err(self.base.table().gone());
        }
        match base.definition.column_lost_in(&newest.definition) {
            Some(_) => Err(self.conflict("write")),
            None => Ok(()),
        }
    }

    pub fn conflict(&self, during: &str) -> Error {
        let name = self.base.table().name();
        Error::Conflict(format!("table {name} was changed during the {during}"))
    }

    /// Ends a transaction whose files have been committed.
    pub fn end(self) {
        // With no claim left behind, clean-up need not search the table for this write's files.
        let _ = self.engine().disk().remove(&self.claim.path);
    }
}
