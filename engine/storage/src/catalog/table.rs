//! A table's folder, and the commit that replaces its manifest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::folders::{WriteId, if_present};
use super::manifest::Manifest;
use crate::disk::{Lock, LockMode};
use crate::error::{At, invalid};
use crate::{DataFile, Engine, Error, Partition, Result, Snapshot, TableDefinition, TableName};

/// Holds the manifest, retired manifests that are still read, and the claims of running writes.
const METADATA: &str = "_tenon";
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
    engine: Engine,
    name: TableName,
    path: PathBuf,
}

impl Table {
    pub(super) fn new(engine: &Engine, name: TableName, path: PathBuf) -> Self {
        Self { engine: engine.clone(), name, path }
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

    /// The disk, threads and memory that it uses.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The same table, with its work done on another engine, such as a cancellable one.
    pub fn with_engine(&self, engine: Engine) -> Self {
        Self { engine, ..self.clone() }
    }

    /// The table as it is now. Its files stay on disk for as long as the snapshot lives, unless
    /// the table is dropped or renamed.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let (disk, path) = (self.engine.disk(), self.manifest_path());
        let mut bytes = self.manifest_bytes()?;
        loop {
            // The lock is on the right manifest only if no commit came between the two reads.
            let lock = disk.lock(&path, LockMode::Shared).at(&path)?;
            let before = std::mem::replace(&mut bytes, self.manifest_bytes()?);
            if before == bytes {
                return Ok(Snapshot::new(self.clone(), Manifest::decode(&bytes).at(&path)?, lock));
            }
        }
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
            let kept = |id| new.position_of_id(id).map(|at| new.columns[at].column_type);
            let lost = old.columns.iter().find(|c| kept(c.id) != Some(c.column_type));
            if let Some(column) = lost.filter(|_| manifest.paths().next().is_some()) {
                invalid!("column {} cannot be dropped or change its type", column.name);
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
    pub fn drop_partitions(&self, chosen: impl Fn(&Partition) -> bool) -> Result<WriteSummary> {
        self.commit(|manifest| {
            let dropped = manifest.partitions.extract_if(.., |partition, _| chosen(partition));
            Ok(removal(dropped.flat_map(|(_, files)| files)))
        })
    }

    /// Removes the rows of the chosen partitions, which stay.
    pub fn truncate(&self, chosen: impl Fn(&Partition) -> bool) -> Result<WriteSummary> {
        self.commit(|manifest| {
            let emptied = manifest.partitions.iter_mut().filter(|(partition, _)| chosen(partition));
            Ok(removal(emptied.flat_map(|(_, files)| std::mem::take(files))))
        })
    }

    pub(super) fn initialise(&self, table_id: WriteId, definition: TableDefinition) -> Result<()> {
        let (disk, metadata) = (self.engine.disk(), self.metadata_path());
        disk.create_dir(&self.path).and_then(|()| disk.create_dir(&metadata)).at(&self.path)?;
        self.publish(&Manifest { table_id, version: 0, definition, partitions: BTreeMap::new() })?;
        disk.sync(&self.path).at(&self.path)
    }

    /// Applies a change to the newest manifest, and publishes the result: all of it or none.
    pub(crate) fn commit<T>(&self, change: impl FnOnce(&mut Manifest) -> Result<T>) -> Result<T> {
        let (_lock, mut manifest) = self.lock()?;
        let retired = self.metadata_path().join(format!("{RETIRED_PREFIX}{}", manifest.version));
        let outcome = change(&mut manifest)?;
        self.engine.check_cancelled()?;
        manifest.version += 1;
        // Readers hold locks on the old manifest, so it keeps a name by which clean-up can ask.
        let disk = self.engine.disk();
        if_present(disk.remove(&retired)).at(&retired)?;
        disk.link(&self.manifest_path(), &retired).at(&retired)?;
        self.publish(&manifest)?;
        // The commit stands. What cannot be cleaned up now waits for the next one.
        let _ = self.clean_up(&manifest);
        Ok(outcome)
    }

    /// Keeps other writers out, and reads the newest manifest.
    pub(super) fn lock(&self) -> Result<(Lock, Manifest)> {
        let locked = if_present(self.engine.disk().lock(&self.path, LockMode::Exclusive));
        let lock = locked.at(&self.path)?.ok_or_else(|| self.not_found())?;
        Ok((lock, Manifest::decode(&self.manifest_bytes()?).at(&self.manifest_path())?))
    }

    fn publish(&self, manifest: &Manifest) -> Result<()> {
        let (disk, metadata) = (self.engine.disk(), self.metadata_path());
        let next = metadata.join("next");
        if_present(disk.remove(&next)).at(&next)?;
        disk.create(&next, &manifest.encode()).and_then(|()| disk.sync(&next)).at(&next)?;
        disk.rename(&next, &self.manifest_path()).and_then(|()| disk.sync(&metadata)).at(&metadata)
    }

    fn manifest_bytes(&self) -> Result<Vec<u8>> {
        let path = self.manifest_path();
        match if_present(self.engine.disk().read(&path)).at(&path)? {
            Some(bytes) => Ok(bytes),
            None if Self::is_at(&self.engine, &self.path)? => {
                Err(Error::Damaged { path, problem: "it is missing".into() })
            }
            None => Err(self.not_found()),
        }
    }

    fn not_found(&self) -> Error {
        Error::NotFound(format!("table {}", self.name))
    }

    pub(crate) fn metadata_path(&self) -> PathBuf {
        self.path.join(METADATA)
    }

    fn manifest_path(&self) -> PathBuf {
        self.metadata_path().join(MANIFEST)
    }
}

fn removal(files: impl Iterator<Item = DataFile>) -> WriteSummary {
    WriteSummary { rows_added: 0, rows_removed: files.map(|file| file.rows).sum() }
}
