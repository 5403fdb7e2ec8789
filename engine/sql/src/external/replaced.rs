//! The files that an overwrite takes from a table's folder, kept for its readers and as its trash.
//!
//! They are kept in the warehouse, each under its identity. Left in the table's folder, however
//! hidden, they would be rows to some other tool.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenon_storage::{OutsideCommit, Size, Snapshot, WriteSummary};
use tenon_text::{DataFile, Keeper};

use crate::catalog::relative_to;
use crate::error::invalid;
use crate::files::{link_or_copy, sync};
use crate::{Error, Result};

const RECORD: &str = "record.json";

/// Finds the files that were replaced after a snapshot, which stay for as long as that lives.
#[derive(Debug)]
pub(super) struct KeptFor(pub Snapshot);

impl Keeper for KeptFor {
    fn open(&self, identity: &str) -> Option<File> {
        let mut folders = fs::read_dir(self.0.table().replaced_path()).ok()?.flatten();
        folders.find_map(|folder| File::open(folder.path().join(identity)).ok())
    }
}

/// What an overwrite did. Paths are relative to the table's folder if they lie within it.
#[derive(Default, Serialize, Deserialize)]
pub struct Replaced {
    /// Where each removed file was, and its identity.
    pub removed: Vec<(PathBuf, String)>,
    /// Where each added file is, and its size.
    pub added: Vec<(PathBuf, u64)>,
    pub rows_added: u64,
}

impl Replaced {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(RECORD);
        let record = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        record.map_err(Error::io(&path))
    }

    /// Fails unless the table's folder still has what the overwrite left there.
    pub fn check_stands(&self, root: &Path, kept_in: &Path) -> Result<()> {
        let added = self.added.iter().filter(|(path, bytes)| {
            !file_at(&root.join(path)).is_ok_and(|file| file.bytes == *bytes)
        });
        let removed = self.removed.iter().filter(|(path, identity)| {
            file_at(&root.join(path)).is_ok_and(|file| file.identity == *identity)
        });
        if let Some(path) = added.map(|it| &it.0).chain(removed.map(|it| &it.0)).next() {
            invalid!(
                "{} has changed since the overwrite, so nothing was restored. The replaced files \
                 are in {}, whose {RECORD} has their names",
                root.join(path).display(),
                kept_in.display()
            );
        }
        Ok(())
    }
}

/// Gathers the files that one commit replaces.
pub struct Keeping<'a> {
    root: &'a Path,
    /// Whether the table wants no trash, so that only its readers need the files.
    purges: bool,
    folder: Option<PathBuf>,
    record: Replaced,
    bytes: u64,
}

impl<'a> Keeping<'a> {
    pub fn new(root: &'a Path, purges: bool) -> Self {
        Self { root, purges, folder: None, record: Replaced::default(), bytes: 0 }
    }

    pub fn keep(&mut self, commit: &OutsideCommit, path: &Path) -> Result<()> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(commit.make_folder()?),
        };
        let file = file_at(path)?;
        let kept = folder.join(&file.identity);
        if self.purges {
            // Without a copy, a warehouse with little room does not stand in an overwrite's way.
            let _ = fs::hard_link(path, kept);
        } else if !kept.exists() {
            link_or_copy(path, &kept)?;
        }
        self.bytes += file.bytes;
        self.record.removed.push((relative_to(self.root, path), file.identity));
        Ok(())
    }

    /// Records the files that took their place, and tells the size of what there is to restore.
    pub fn finish(
        mut self,
        added: impl Iterator<Item = PathBuf>,
        summary: WriteSummary,
    ) -> Result<Option<Size>> {
        let Some(folder) = self.folder.filter(|_| !self.purges) else { return Ok(None) };
        for path in added {
            self.record.added.push((relative_to(self.root, &path), file_at(&path)?.bytes));
        }
        self.record.rows_added = summary.rows_added;
        let path = folder.join(RECORD);
        let write = || fs::write(&path, serde_json::to_vec(&self.record)?);
        io::Result::map_err(write(), Error::io(&path))?;
        sync(&path).and_then(|()| sync(&folder))?;
        Ok(Some(Size { rows: summary.rows_removed, bytes: self.bytes }))
    }
}

fn file_at(path: &Path) -> Result<DataFile> {
    path.metadata().map(|metadata| DataFile::new(path, &metadata)).map_err(Error::io(path))
}
