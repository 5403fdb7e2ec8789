//! Removing the files that nobody needs: those of manifests that nobody reads any more, and those
//! of writes that ended without a commit. Nothing is judged by its age or by a process id.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::folders::{Claim, WriteId, if_present};
use super::manifest::Manifest;
use super::table::RETIRED_PREFIX;
use crate::disk::LockMode;
use crate::error::At;
use crate::{DataFile, Result, Table};

impl Table {
    /// Removes what nobody needs. Every commit does this too.
    pub fn vacuum(&self) -> Result<()> {
        let (_lock, manifest) = self.lock()?;
        // A commit whose last sync failed could still be undone by a power cut.
        self.engine().disk().sync(&self.metadata_path()).at(self.path())?;
        self.clean_up(&manifest)
    }

    /// The caller holds the table's lock, and `current` is durable.
    pub(super) fn clean_up(&self, current: &Manifest) -> Result<()> {
        let (disk, metadata) = (self.engine().disk(), self.metadata_path());
        let mut needed: HashSet<PathBuf> = current.paths().collect();
        let (mut suspects, mut released) = (Vec::new(), Vec::new());
        for name in disk.list(&metadata).at(&metadata)? {
            let path = metadata.join(&name);
            if name.starts_with(RETIRED_PREFIX) {
                let retired = Manifest::decode(&disk.read(&path).at(&path)?).at(&path)?;
                match disk.lock(&path, LockMode::IfFree) {
                    Ok(lock) => {
                        suspects.extend(retired.paths());
                        released.push((path, lock));
                    }
                    Err(_) => needed.extend(retired.paths()),
                }
            }
        }
        let abandoned = Claim::abandoned(disk, &metadata)?;
        if !abandoned.is_empty() {
            let writes = abandoned.iter().map(|claim| claim.id).collect();
            self.find_files_of(&writes, Path::new(""), &mut suspects)?;
        }
        let mut changed_folders = HashSet::new();
        for path in suspects.iter().filter(|path| !needed.contains(*path)) {
            if_present(disk.remove(&self.path().join(path))).at(path)?;
            changed_folders.extend(path.ancestors().skip(1));
            let folders = path.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
            // Only an empty folder can be removed, and a writer that needs it makes it again.
            let _ =
                folders.into_iter().try_for_each(|folder| disk.remove(&self.path().join(folder)));
        }
        // A power cut must not bring back a file once the record that leads to it is gone.
        for folder in changed_folders.into_iter().map(|folder| self.path().join(folder)) {
            if_present(disk.sync(&folder)).at(&folder)?;
        }
        let records =
            released.iter().map(|(path, _)| path).chain(abandoned.iter().map(|c| &c.path));
        records.into_iter().try_for_each(|path| disk.remove(path).at(path))
    }

    fn find_files_of(
        &self,
        writes: &HashSet<WriteId>,
        folder: &Path,
        found: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let path = self.path().join(folder);
        for name in if_present(self.engine().disk().list(&path)).at(&path)?.unwrap_or_default() {
            if DataFile::write_in_name(&name).is_some_and(|write| writes.contains(&write)) {
                found.push(folder.join(name));
            } else if name.contains('=') {
                self.find_files_of(writes, &folder.join(name), found)?;
            }
        }
        Ok(())
    }
}
