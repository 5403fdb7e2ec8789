//! A table at one moment.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::manifest::Manifest;
use crate::disk::{FilePath, Lock, OpenFolder};
use crate::{DataFile, Partition, Result, Scan, Table, TableDefinition, TableWriter, WriteMode};

/// A table's definition and files, which no later commit changes. Cheap to clone.
#[derive(Clone)]
pub struct Snapshot(Arc<Pinned>);

struct Pinned {
    table: Table,
    manifest: Manifest,
    schema: SchemaRef,
    folder: Arc<OpenFolder>,
    /// Absent if another process holds it.
    _lock: Option<Lock>,
}

impl Snapshot {
    pub(super) fn new(
        table: &Table,
        manifest: Manifest,
        folder: OpenFolder,
        lock: Option<Lock>,
    ) -> Self {
        Self(Arc::new(Pinned {
            table: table.known_as(manifest.table_id),
            schema: manifest.definition.schema(),
            manifest,
            folder: Arc::new(folder),
            _lock: lock,
        }))
    }

    /// The table that this is a snapshot of, and never a later one of the same name.
    pub fn table(&self) -> &Table {
        &self.0.table
    }

    /// The table's columns, and the layout of new rows.
    pub fn definition(&self) -> &TableDefinition {
        &self.0.manifest.definition
    }

    /// The Arrow schema of its rows: the stored columns, then the partition columns.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    /// Each partition and its files, in order of value.
    pub fn partitions(&self) -> impl Iterator<Item = (&Partition, &[DataFile])> + Clone {
        self.0.manifest.partitions.iter().map(|(partition, files)| (partition, files.as_slice()))
    }

    /// Every file.
    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.partitions().flat_map(|(_, files)| files)
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.files().map(|file| file.rows).sum()
    }

    /// The size of the files.
    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.bytes).sum()
    }

    /// The folder that holds a partition's files.
    pub fn folder(&self, partition: &Partition) -> PathBuf {
        self.table().path().join(partition.name(&self.definition().partition_columns))
    }

    /// A scan of every column and row, which can then be narrowed.
    pub fn scan(&self) -> Scan {
        Scan::new(self.clone())
    }

    /// Starts a write. An overwrite fails at its commit if what it replaces has changed since
    /// this snapshot, so rows can be read from the snapshot and written back.
    pub fn writer(&self, mode: WriteMode) -> Result<TableWriter> {
        TableWriter::new(self.clone(), mode)
    }

    /// Where to read a file of the table, even once that has been renamed or dropped.
    pub(crate) fn file_path(&self, relative: &Path) -> FilePath {
        FilePath::within(&self.0.folder, relative)
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at version {}", self.table().name(), self.manifest().version)
    }
}
