//! A table's folder, and the commit that replaces its manifest.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::folders::{WriteId, if_present, move_durably};
use super::manifest::Manifest;
use super::trash::{Disposal, Swap};
use crate::disk::{Lock, LockMode};
use crate::error::{At, invalid};
use crate::{
    DataFile, Engine, Error, Partition, Result, Snapshot, TableDefinition, TableName, Warehouse,
};

/// Holds the manifest, retired manifests that are still read, and the claims of running writes.
pub(super) const METADATA: &str = "_tenon";
const MANIFEST: &str = "manifest";
pub(super) const RETIRED_PREFIX: &str = "retired-";

/// What a commit did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteSummary {
    /// Rows that the table gained.
    pub rows_added: u64,
    /// Rows that it lost.
    pub rows_removed: u64,
}

/// A table's name and place. Its contents at one moment are a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct Table {
    warehouse: Warehouse,
    name: TableName,
    path: PathBuf,
    /// Known to a table that came from a snapshot, which no namesake may stand in for.
    id: Option<WriteId>,
}

impl Table {
    pub(crate) fn new(warehouse: &Warehouse, name: TableName, path: PathBuf) -> Self {
        Self { warehouse: warehouse.clone(), name, path, id: None }
    }

    pub(super) fn known_as(&self, id: WriteId) -> Self {
        Self { id: Some(id), ..self.clone() }
    }

    /// Whether a folder is a table, even one whose manifest is lost.
    pub(super) fn is_at(engine: &Engine, path: &Path) -> Result<bool> {
        Ok(if_present(engine.disk().list(&path.join(METADATA))).at(path)?.is_some())
    }

    /// The table's name.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// The table's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The warehouse that it belongs to.
    pub fn warehouse(&self) -> &Warehouse {
        &self.warehouse
    }

    /// The disk, threads and memory that it uses.
    pub fn engine(&self) -> &Engine {
        self.warehouse.engine()
    }

    /// The same table, with its work done on another engine, such as a cancellable one.
    pub fn with_engine(&self, engine: Engine) -> Self {
        Self { warehouse: self.warehouse.with_engine(engine), ..self.clone() }
    }

    /// The table as it is now. Its files can be read for as long as the snapshot lives, even if
    /// the table is dropped or renamed.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let (disk, path) = (self.engine().disk(), self.manifest_path());
        let mut bytes = self.manifest_bytes()?;
        loop {
            // These are the right manifest and folder only if nothing came between the two reads.
            let lock = if_present(disk.lock(&path, LockMode::Shared)).at(&path)?;
            let folder = if_present(disk.open_folder(&self.path)).at(&self.path)?;
            let before = std::mem::replace(&mut bytes, self.manifest_bytes()?);
            if let (Some(lock), Some(folder), true) = (lock, folder, before == bytes) {
                return Ok(Snapshot::new(self, self.decode(&bytes)?, folder, Some(lock)));
            }
        }
    }

    /// Looks at the table as it is now, and holds off commits meanwhile.
    pub fn between_commits<T>(&self, look: impl FnOnce(Snapshot) -> T) -> Result<T> {
        let _no_commits = self.lock_folder(LockMode::Shared)?;
        self.snapshot().map(look)
    }

    /// Changes the definition at once, and no stored row. Columns can be added and renamed, and
    /// the layout, properties and attributes set. A table with no rows can change any stored column.
    pub fn alter(
        &self,
        change: impl FnOnce(TableDefinition) -> Result<TableDefinition>,
    ) -> Result<()> {
        self.commit(|manifest| {
            let (old, new) = (&manifest.definition, change(manifest.definition.clone())?);
            new.check()?;
            if let Some(column) = old.column_lost_in(&new) {
                if manifest.has_rows() {
                    invalid!("column {} cannot be dropped or change its type", column.name);
                }
                manifest.trash = None;
            }
            if old.partition_columns != new.partition_columns {
                invalid!("partition columns cannot be changed");
            }
            manifest.definition = new;
            Ok(())
        })
    }

    /// Adds empty partitions. Those that exist are left as they are.
    pub fn add_partitions(&self, partitions: &[Partition]) -> Result<()> {
        self.commit(|manifest| {
            partitions.iter().try_for_each(|partition| {
                partition.check(&manifest.definition.partition_columns)?;
                manifest.partitions.entry(partition.clone()).or_default();
                Ok(())
            })
        })
    }

    /// Removes the chosen partitions and their rows.
    pub fn drop_partitions(
        &self,
        chosen: impl Fn(&Partition) -> bool,
        disposal: Disposal,
    ) -> Result<WriteSummary> {
        self.clear(chosen, None, disposal)
    }

    /// Moves the rows of the chosen partitions, which stay, to the trash.
    pub fn truncate(&self, chosen: impl Fn(&Partition) -> bool) -> Result<WriteSummary> {
        self.clear(chosen, Some(Vec::new()), Disposal::Trash)
    }

    fn clear(
        &self,
        chosen: impl Fn(&Partition) -> bool,
        left: Option<Vec<DataFile>>,
        disposal: Disposal,
    ) -> Result<WriteSummary> {
        self.commit(|manifest| {
            let cleared = manifest.partitions.iter().filter(|(partition, _)| chosen(partition));
            let swaps = cleared.map(|(partition, files)| {
                (partition.clone(), Swap { files: left.clone(), replaces: files.len() })
            });
            let (summary, undo) = manifest.swap(swaps.collect());
            match disposal {
                Disposal::Trash => self.put_in_trash(manifest, undo, None),
                Disposal::Purge => manifest.trash = None,
            }
            Ok(summary)
        })
    }

    pub(crate) fn initialise(&self, table_id: WriteId, definition: TableDefinition) -> Result<()> {
        let (disk, metadata) = (self.engine().disk(), self.metadata_path());
        disk.create_dir(&self.path).and_then(|()| disk.create_dir(&metadata)).at(&self.path)?;
        let partitions = BTreeMap::new();
        self.publish(&Manifest { table_id, version: 0, definition, partitions, trash: None })?;
        disk.sync(&self.path).at(&self.path)
    }

    /// Applies a change to the newest manifest, and publishes the result: all of it or none.
    pub(crate) fn commit<T>(&self, change: impl FnOnce(&mut Manifest) -> Result<T>) -> Result<T> {
        self.commit_alone(change).inspect(|_| self.warehouse.sweep())
    }

    /// Commits, and looks at nothing else in the warehouse.
    pub(super) fn commit_alone<T>(
        &self,
        change: impl FnOnce(&mut Manifest) -> Result<T>,
    ) -> Result<T> {
        let (_lock, mut manifest) = self.lock()?;
        let outcome = change(&mut manifest)?;
        self.replace_manifest(&mut manifest).map(|()| outcome)
    }

    /// Publishes the newest manifest, as changed, as the next version. The caller holds the lock.
    pub(super) fn replace_manifest(&self, manifest: &mut Manifest) -> Result<()> {
        let disk = self.engine().disk();
        let retired = self.retired_path(manifest.version);
        manifest.version = manifest.version.wrapping_add(1);
        self.engine().check_cancelled()?;
        let purges = manifest.definition.purges();
        manifest.trash.take_if(|trash| purges || self.warehouse.has_expired(trash.time));
        // Readers hold locks on the old manifest, so it keeps a name by which clean-up can ask.
        if_present(disk.remove(&retired)).at(&retired)?;
        disk.link(&self.manifest_path(), &retired).at(&retired)?;
        self.publish(manifest)?;
        // The commit stands. What cannot be cleaned up now waits for the next one.
        let _ = self.clean_up(manifest);
        Ok(())
    }

    /// Keeps other writers out, and reads the newest manifest.
    pub(super) fn lock(&self) -> Result<(Lock, Manifest)> {
        Ok((self.lock_folder(LockMode::Exclusive)?, self.newest()?))
    }

    /// Commits, drops and renames take this lock exclusively.
    pub(crate) fn lock_folder(&self, mode: LockMode) -> Result<Lock> {
        let lock = if_present(self.engine().disk().lock(&self.path, mode)).at(&self.path)?;
        lock.ok_or_else(|| self.gone())
    }

    pub(super) fn newest(&self) -> Result<Manifest> {
        self.decode(&self.manifest_bytes()?)
    }

    fn decode(&self, bytes: &[u8]) -> Result<Manifest> {
        let manifest = Manifest::decode(bytes).at(&self.manifest_path())?;
        match self.id {
            Some(id) if id != manifest.table_id => Err(self.gone()),
            _ => Ok(manifest),
        }
    }

    fn publish(&self, manifest: &Manifest) -> Result<()> {
        let (disk, next) = (self.engine().disk(), self.metadata_path().join("next"));
        if_present(disk.remove(&next)).at(&next)?;
        let written = disk.create(&next, &manifest.encode()).and_then(|()| disk.sync(&next));
        written.at(&next).inspect_err(|_| drop(disk.remove(&next)))?;
        // The retired manifest must outlast a power cut, as only it leads to the files that go.
        disk.sync(&self.metadata_path()).at(&self.metadata_path())?;
        move_durably(disk, &next, &self.manifest_path())
    }

    fn manifest_bytes(&self) -> Result<Vec<u8>> {
        let (disk, path) = (self.engine().disk(), self.manifest_path());
        match if_present(disk.read(&path)).at(&path)? {
            Some(bytes) => Ok(bytes),
            // A table of this name may have been created since the first try.
            None if Self::is_at(self.engine(), &self.path)? => {
                let missing =
                    || Error::Damaged { path: path.clone(), problem: "it is missing".into() };
                if_present(disk.read(&path)).at(&path)?.ok_or_else(missing)
            }
            None => Err(self.gone()),
        }
    }

    /// The error for a table that is not where it was.
    pub(crate) fn gone(&self) -> Error {
        match self.id {
            Some(_) => Error::Conflict(format!("table {} has been dropped or renamed", self.name)),
            None => Error::NotFound(format!("table {}", self.name)),
        }
    }

    /// A write whose files have vanished has most likely lost its table.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match &error {
            Error::Io { source, .. } if source.kind() == ErrorKind::NotFound => self
                .newest()
                .err()
                .filter(|gone| matches!(gone, Error::Conflict(_)))
                .unwrap_or(error),
            _ => error,
        }
    }

    pub(crate) fn metadata_path(&self) -> PathBuf {
        self.path.join(METADATA)
    }

    pub(super) fn manifest_path(&self) -> PathBuf {
        self.metadata_path().join(MANIFEST)
    }

    pub(super) fn retired_path(&self, version: u64) -> PathBuf {
        self.metadata_path().join(format!("{RETIRED_PREFIX}{version}"))
    }
}
