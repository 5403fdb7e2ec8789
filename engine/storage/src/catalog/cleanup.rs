//! Removing the files that nobody needs: those of manifests that nobody reads any more, and those
//! of writes that ended without a commit. Only the trash is judged by its age.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::folders::{Claim, Scratch, WriteId, if_present, names_in, remove_all};
use super::manifest::Manifest;
use super::table::RETIRED_PREFIX;
use crate::disk::LockMode;
use crate::error::At;
use crate::{DataFile, Result, Table, Warehouse};

impl Warehouse {
    /// Removes what dead processes left outside the tables, and trash that has had its day. Every
    /// write does this, and what cannot be removed now waits for the next.
    pub fn sweep(&self) {
        let mut parents = vec![self.path(), self.engine().temp_dir()];
        parents.dedup();
        parents.iter().for_each(|parent| drop(Scratch::remove_abandoned(self.engine(), parent)));
        let _ = self.expire_trash();
    }
}

impl Table {
    /// Removes what nobody needs. Every commit does this too.
    pub fn vacuum(&self) -> Result<()> {
        let (_lock, manifest) = self.lock()?;
        // A commit whose last sync failed could still be undone by a power cut.
        self.engine().disk().sync(&self.metadata_path()).at(self.path())?;
        self.clean_up(&manifest)
    }

    /// Removes what dead writes left, so that a new one has their room.
    pub(crate) fn make_room(&self) {
        self.warehouse().sweep();
        let abandoned = Claim::abandoned(self.engine().disk(), &self.metadata_path());
        if abandoned.is_ok_and(|claims| !claims.is_empty()) {
            let _ = self.vacuum();
        }
    }

    /// The caller holds the table's lock, and `current` is durable.
    pub(super) fn clean_up(&self, current: &Manifest) -> Result<()> {
        let (disk, metadata) = (self.engine().disk(), self.metadata_path());
        let mut needed: HashSet<PathBuf> = current.paths().collect();
        let (mut suspects, mut released) = (Vec::new(), Vec::new());
        let mut oldest_read = current.version;
        for name in disk.list(&metadata).at(&metadata)? {
            let path = metadata.join(&name);
            if name.starts_with(RETIRED_PREFIX) {
                let retired = Manifest::decode(&disk.read(&path).at(&path)?);
                match disk.lock(&path, LockMode::IfFree) {
                    // A damaged one leads to no files, and must not hold up all later clean-ups.
                    Ok(lock) => {
                        suspects.extend(retired.iter().flat_map(Manifest::paths));
                        released.push((path, lock));
                    }
                    Err(_) => {
                        let retired = retired.at(&path)?;
                        oldest_read = oldest_read.min(retired.version);
                        needed.extend(retired.paths());
                    }
                }
            }
        }
        self.remove_replaced(current, oldest_read)?;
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

    /// Files from outside are needed by the trash, and by snapshots from before their replacement.
    fn remove_replaced(&self, current: &Manifest, oldest_read: u64) -> Result<()> {
        let (disk, parent) = (self.engine().disk(), self.replaced_path());
        let in_trash = current.trash.as_ref().and_then(|trash| Some(trash.outside?.0));
        let is_needed = |version: u64| {
            in_trash == Some(version) || (oldest_read < version && version <= current.version)
        };
        let names = names_in(disk, &parent)?;
        let unneeded = names.iter().filter(|name| name.parse().is_ok_and(|at| !is_needed(at)));
        unneeded
            .map(|name| parent.join(name))
            .try_for_each(|path| remove_all(disk, &path).at(&path))
    }

    fn find_files_of(
        &self,
        writes: &HashSet<WriteId>,
        folder: &Path,
        found: &mut Vec<PathBuf>,
    ) -> Result<()> {
        for name in names_in(self.engine().disk(), &self.path().join(folder))? {
            if DataFile::write_in_name(&name).is_some_and(|write| writes.contains(&write)) {
                found.push(folder.join(name));
            } else if name.contains('=') {
                self.find_files_of(writes, &folder.join(name), found)?;
            }
        }
        Ok(())
    }
}
