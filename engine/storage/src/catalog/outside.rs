//! Commits for a table whose rows lie outside it, such as text files that other tools share.
//!
//! A front end moves those files. Storage gives it the table's lock, a moment at which the change
//! counts, and a folder in which the replaced files last as long as a table's own would.

use std::path::PathBuf;

use super::folders::{create_all, remove_all};
use super::manifest::Manifest;
use super::trash::Swaps;
use crate::disk::Lock;
use crate::error::At;
use crate::{Result, Size, Table, TableDefinition};

/// A table that nobody else can change, or look at between commits, until this is dropped.
pub struct OutsideCommit<'a> {
    table: &'a Table,
    manifest: Manifest,
    _lock: Lock,
}

impl Table {
    /// Waits for the table's lock.
    pub fn begin_outside(&self) -> Result<OutsideCommit<'_>> {
        self.lock().map(|(_lock, manifest)| OutsideCommit { table: self, manifest, _lock })
    }

    /// The parent of every folder that [`OutsideCommit::make_folder`] makes.
    pub fn replaced_path(&self) -> PathBuf {
        self.metadata_path().join("replaced")
    }
}

impl OutsideCommit<'_> {
    /// The table's newest definition, to change at will.
    pub fn definition(&mut self) -> &mut TableDefinition {
        &mut self.manifest.definition
    }

    /// The folder whose files are the table's trash, and their size.
    pub fn trash(&self) -> Option<(PathBuf, Size)> {
        let (version, size) = self.manifest.trash.as_ref()?.outside?;
        Some((self.folder(version), size))
    }

    /// Makes a folder for the files that this commit replaces. It stays while it is the trash, and
    /// while a snapshot from before the commit lives.
    pub fn make_folder(&self) -> Result<PathBuf> {
        let (disk, path) = (self.table.engine().disk(), self.folder(self.next_version()));
        // A commit that failed may have left one.
        remove_all(disk, &path).at(&path)?;
        create_all(disk, &path).map(|()| path)
    }

    /// Makes the change count. Given their size, the files in the new folder become the trash.
    pub fn commit(&mut self, kept: Option<Size>) -> Result<()> {
        let outside = kept.map(|size| (self.next_version(), size));
        self.table.put_in_trash(&mut self.manifest, Swaps::new(), outside);
        self.table.replace_manifest(&mut self.manifest)
    }

    /// Has the commit forget the trash that the table has.
    pub fn take_trash(&mut self) {
        self.manifest.trash = None;
    }

    fn next_version(&self) -> u64 {
        self.manifest.version.wrapping_add(1)
    }

    fn folder(&self, version: u64) -> PathBuf {
        self.table.replaced_path().join(version.to_string())
    }
}
