//! Committing writes to a LOCATION or DIRECTORY, and taking an overwrite back.
//!
//! A table's files move under its lock, and the change counts once its manifest names their
//! journals. So one write is all or nothing across partitions that have LOCATIONs of their own.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tenon_storage::{OutsideCommit, Partition, Table, WriteSummary};

use super::target::TableWrite;
use crate::catalog::partition::to_text;
use crate::catalog::{Details, Folder, Kind};
use crate::error::invalid;
use crate::external::{ExternalTable, Keeping, Replaced, settled_folder};
use crate::files::{Publication, Staging, link_or_copy};
use crate::session::lock;
use crate::{Error, Result};

/// A write's staging folders: the root's, and one for each partition with a LOCATION outside it.
pub struct Areas {
    root: PathBuf,
    stagings: Mutex<BTreeMap<PathBuf, Staging>>,
}

impl Areas {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), stagings: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path at which to create a file that is meant for another.
    pub fn file(&self, wanted: &Path) -> Result<PathBuf> {
        self.in_area(wanted.parent().unwrap_or(wanted), wanted, |staging, path| staging.file(path))
    }

    /// Has all the data in a folder removed.
    pub fn replace(&self, folder: &Path) -> Result<()> {
        self.in_area(folder, folder, Staging::replace)
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        self.in_area(path.parent().unwrap_or(path), path, Staging::replace)
    }

    /// Acts on the staging that serves a folder, with a path made relative to its target.
    fn in_area<T>(
        &self,
        folder: &Path,
        path: &Path,
        act: impl FnOnce(&mut Staging, &Path) -> T,
    ) -> Result<T> {
        let area = if folder.starts_with(&self.root) { &self.root } else { folder };
        let mut stagings = lock(&self.stagings);
        let staging = match stagings.entry(area.into()) {
            Slot::Occupied(slot) => slot.into_mut(),
            Slot::Vacant(slot) => slot.insert(Staging::new(area)?),
        };
        Ok(act(staging, path.strip_prefix(area).unwrap_or(path)))
    }

    fn into_stagings(self) -> impl Iterator<Item = Staging> {
        std::mem::take(&mut *lock(&self.stagings)).into_values()
    }
}

/// Complete files, and what they replace.
pub struct StagedFiles {
    pub areas: Areas,
    pub summary: WriteSummary,
    /// Unless the files are for a DIRECTORY: the write, and the partitions that it fills.
    pub table: Option<(Box<TableWrite>, BTreeSet<Partition>)>,
}

/// Commits writes to one table as one, or with no table, a write to a DIRECTORY.
pub fn publish(table: Option<&Table>, staged: Vec<StagedFiles>) -> Result<Vec<WriteSummary>> {
    let summaries = staged.iter().map(|files| files.summary).collect();
    match table {
        Some(table) => {
            with_lock(table, |commit, folder| publish_to(table, commit, folder, staged))?
        }
        None => {
            let stagings = staged.into_iter().flat_map(|files| files.areas.into_stagings());
            Publication::begin(stagings.collect(), |_| Ok(()))?.commit()?;
        }
    }
    Ok(summaries)
}

fn publish_to(
    table: &Table,
    commit: &mut OutsideCommit,
    newest: Folder,
    staged: Vec<StagedFiles>,
) -> Result<()> {
    let (mut folder, mut stagings) = (newest.clone(), Vec::new());
    let mut overwritten = WriteSummary::default();
    for StagedFiles { areas, summary, table } in staged {
        let (write, partitions) = table.expect("the files are for a table");
        if let Some(before) = write.external.as_ref().filter(|_| write.overwrite) {
            let (entry, name) = (&write.table, &write.table.name);
            let now = ExternalTable::of(entry, newest.clone(), write.lenient, &entry.snapshot)?;
            if !partitions.iter().all(|partition| before.agrees_with(&now, partition)) {
                let conflict = format!("table {name} was changed during the overwrite");
                return Err(tenon_storage::Error::Conflict(conflict).into());
            }
            overwritten.rows_added += summary.rows_added;
            overwritten.rows_removed += summary.rows_removed;
        }
        let columns = &write.table.definition().partition_columns;
        let named = partitions.iter().filter(|_| !columns.is_empty());
        let named = named.map(|partition| Ok((to_text(columns, partition)?, None)));
        folder.add(named.collect::<Result<Vec<_>>>()?);
        stagings.extend(areas.into_stagings());
    }
    move_files(table, commit, folder, stagings, overwritten)
}

/// Brings back the files that a table's last overwrite replaced. Those that it added become the
/// trash in turn.
pub fn restore_files(table: &Table) -> Result<WriteSummary> {
    with_lock(table, |commit, folder| {
        let Some((kept_in, size)) = commit.trash() else {
            invalid!("{} has nothing in the trash", table.name());
        };
        let (replaced, areas) = (Replaced::read(&kept_in)?, Areas::new(&folder.path));
        replaced.check_stands(&folder.path, &kept_in)?;
        for (path, identity) in &replaced.removed {
            link_or_copy(&kept_in.join(identity), &areas.file(&folder.path.join(path))?)?;
        }
        replaced
            .added
            .iter()
            .try_for_each(|(path, _)| areas.remove_file(&folder.path.join(path)))?;
        commit.take_trash();
        let summary = WriteSummary { rows_added: size.rows, rows_removed: replaced.rows_added };
        move_files(table, commit, folder, areas.into_stagings().collect(), summary)
            .map(|()| summary)
    })
}

fn with_lock<T>(
    table: &Table,
    change: impl FnOnce(&mut OutsideCommit, Folder) -> Result<T>,
) -> Result<T> {
    let outcome = {
        let mut commit = table.begin_outside()?;
        let folder = settled_folder(Details::of(commit.definition(), table.warehouse())?)?;
        change(&mut commit, folder)
    };
    // The statement's own snapshots are gone by now. What cannot be removed waits for a later write.
    let _ = table.vacuum();
    table.warehouse().sweep();
    outcome
}

/// `overwritten` counts the rows of the stagings that replace files.
fn move_files(
    table: &Table,
    commit: &mut OutsideCommit,
    folder: Folder,
    stagings: Vec<Staging>,
    overwritten: WriteSummary,
) -> Result<()> {
    let mut keeping = Keeping::new(&folder.path, commit.definition().purges());
    let publication = Publication::begin(stagings, |path| {
        table.engine().check_cancelled()?;
        keeping.keep(commit, path)
    })?;
    let kept = keeping.finish(publication.replacements(), overwritten)?;
    let mut details = Details::of(commit.definition(), table.warehouse())?;
    details.kind = Kind::Folder(Folder { journals: publication.journals(), ..folder });
    details.store_in(commit.definition(), table.warehouse())?;
    match commit.commit(kept) {
        Ok(()) => publication.commit(),
        Err(error) => {
            if matches!(error, tenon_storage::Error::Unconfirmed { .. }) {
                publication.leave_open();
            }
            Err(Error::from(error))
        }
    }
}
