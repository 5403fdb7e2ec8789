//! New files of a table, from their creation to the commit that makes them live.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tenon_format::{FileSchema, WriteOptions};

use super::buffer::Destination;
use super::fan_in::{limit_fan_in, merged, row_bytes};
use super::run_writer::{RunWriter, WrittenFile};
use crate::catalog::folders::{Claim, WriteId, create_all, if_present};
use crate::catalog::manifest::Manifest;
use crate::disk::{Lock, LockMode};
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
    /// One for each write id that its files have. Most have only the first.
    claims: Vec<Claim>,
    /// Last, so that the snapshot and the claims are released before it runs.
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
        table.make_room();
        let (_vacuum, claims) = (VacuumOnDrop(table.clone()), vec![claim_in(table)?]);
        Ok(Self { options: WriteOptions { compression, ..usual }, claims, _vacuum, base })
    }

    /// The write id that has a number, from 0, among the transaction's.
    pub fn write_id(&mut self, number: usize) -> Result<WriteId> {
        while self.claims.len() <= number {
            self.claims.push(claim_in(self.base.table())?);
        }
        Ok(self.claims[number].id)
    }

    pub fn engine(&self) -> &Engine {
        self.base.table().engine()
    }

    pub fn create(&self, Destination { partition, bucket }: &Destination) -> Result<RunWriter> {
        let table = self.base.definition();
        partition.check(&table.partition_columns)?;
        let _stays = self.hold_table()?;
        let path = self.base.folder(partition).join(DataFile::name_of(*bucket, self.claims[0].id));
        let schema = FileSchema {
            columns: table.columns.clone(),
            layout: table.layout.clone(),
            bucket: *bucket,
        };
        RunWriter::create(self.engine(), path, schema, self.options)
    }

    /// Moves a complete file to a path in the table that has one of the transaction's write ids.
    pub fn move_in(&self, from: &Path, to: &Path) -> Result<()> {
        let (disk, _stays) = (self.engine().disk(), self.hold_table()?);
        create_all(disk, to.parent().unwrap_or(to))?;
        disk.rename(from, to).at(from)
    }

    /// Keeps the table in its place, and clean-up out of it, while a file is added.
    fn hold_table(&self) -> Result<Lock> {
        let (lock, claim) =
            (self.base.table().lock_folder(LockMode::Shared)?, &self.claims[0].path);
        // The claim moves with the table. Without it, a file would land where nothing cleans up.
        let names = if_present(self.engine().disk().list(claim)).at(claim)?;
        names.map(|_| lock).ok_or_else(|| self.base.table().gone())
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
        for (_, empty) in files.extract_if(.., |(_, file)| file.footer.rows() == 0) {
            self.engine().disk().remove(&empty.path).at(&empty.path)?;
        }
        self.sync(files.iter().map(|(_, file)| &*file.path))?;

        let (layout, mut sealed) =
            (Arc::new(self.base.definition().layout.clone()), NewFiles::new());
        for (Destination { partition, bucket }, file) in files {
            sealed.entry(partition).or_default().push(DataFile {
                bucket,
                layout: layout.clone(),
                rows: file.footer.rows(),
                bytes: file.bytes,
                write: self.claims[0].id,
                tail_bytes: file.tail_bytes,
                checksum: file.footer.checksum(),
            });
        }
        Ok(sealed)
    }

    /// Makes files or folders of the table durable, and the folders that lead to them.
    pub fn sync<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let (engine, table) = (self.engine(), self.base.table());
        // A folder that another process made or moved may not be durable yet, so all are synced.
        let is_own = |path: &&Path| {
            path.starts_with(table.path()) || path.starts_with(table.warehouse().path())
        };
        let paths: BTreeSet<_> =
            paths.flat_map(|path| path.ancestors().take_while(is_own)).collect();
        engine.map(Vec::from_iter(paths), |path, _| engine.disk().sync(path).at(path)).map(drop)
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
        self.claims.iter().for_each(|claim| drop(self.engine().disk().remove(&claim.path)));
    }
}

/// After a power cut, only its claim leads clean-up to a write's files.
fn claim_in(table: &Table) -> Result<Claim> {
    let (disk, metadata) = (table.engine().disk(), table.metadata_path());
    Claim::new(disk, &metadata)
        .and_then(|claim| disk.sync(&metadata).at(&metadata).map(|()| claim))
        .map_err(|error| table.explain(error))
}
