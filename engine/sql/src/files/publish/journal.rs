//! Moving staged files into place, all or none.
//!
//! The moves are listed in a journal first, and made under a lock on the target. Removing the
//! journal commits them. Whoever finds the journal of a dead writer moves everything back, unless
//! it knows better and [`confirm`]s it first.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tenon_text::name_of;

use super::{
    Move, STAGING_PREFIX, Staging, create_folders, exists, folder_of, lock, stays_inside, sync,
};
use crate::error::{Error, Result};
use crate::files::discover::{entries, is_hidden};

pub(super) const JOURNAL: &str = "journal";

/// Files that have been moved, and that nobody can list yet. Dropping it moves them back.
pub struct Publication {
    parts: Vec<Part>,
    /// Last, so that the targets are as they were by the time that they are unlocked.
    _locks: Vec<File>,
}

struct Part {
    staging: Staging,
    removals: Vec<Move>,
    additions: Vec<Move>,
}

impl Publication {
    /// Makes the moves. `keep` is shown each data file that is about to be replaced.
    pub fn begin(
        stagings: Vec<Staging>,
        mut keep: impl FnMut(&Path) -> Result<()>,
    ) -> Result<Self> {
        // Each folder is locked once, and in the order in which other writers would lock it.
        let real =
            |staging: &Staging| staging.target.canonicalize().map_err(Error::io(&staging.target));
        let targets: BTreeSet<_> = stagings.iter().map(real).collect::<Result<_>>()?;
        let _locks = targets.iter().map(|target| lock(target)).collect::<Result<_>>()?;
        targets.iter().try_for_each(|target| recover(target))?;
        let mut publication = Self { parts: Vec::new(), _locks };
        for staging in stagings {
            let (removals, additions) = staging.plan()?;
            let mut data = removals.iter().filter(|(path, _)| !is_hidden(&name_of(path)));
            data.try_for_each(|(path, _)| keep(&staging.target.join(path)))?;
            publication.parts.push_mut(Part { staging, removals, additions }).make_moves()?;
        }
        Ok(publication)
    }

    /// The new files that take the place of others, as opposed to those that are appended.
    pub fn replacements(&self) -> impl Iterator<Item = PathBuf> {
        let replacing = self.parts.iter().filter(|part| !part.staging.replaced.is_empty());
        replacing.flat_map(|part| part.additions.iter().map(|(_, to)| part.staging.target.join(to)))
    }

    /// What to [`confirm`] if the moves are to stand although this process dies before the commit.
    pub fn journals(&self) -> Vec<PathBuf> {
        self.parts.iter().map(Part::journal).collect()
    }

    /// Makes the moves stand.
    pub fn commit(mut self) -> Result<()> {
        for mut part in std::mem::take(&mut self.parts) {
            let journal = part.journal();
            let removed = fs::remove_file(&journal)
                .and_then(|()| File::open(folder_of(&journal))?.sync_all());
            removed
                .map_err(|source| tenon_storage::Error::Unconfirmed { path: journal, source })?;
            part.staging.created.clear();
            part.remove_emptied_folders();
        }
        Ok(())
    }

    /// Leaves it to the next process to undo or confirm the moves.
    pub fn leave_open(mut self) {
        self.parts.clear();
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        for part in self.parts.drain(..).rev() {
            // What cannot be undone now keeps its journal.
            let _ = undo(&part.journal(), &part.moves());
        }
    }
}

impl Part {
    fn journal(&self) -> PathBuf {
        self.staging.target.join(&self.staging.hidden).join(JOURNAL)
    }

    fn moves(&self) -> Vec<Move> {
        [&self.removals[..], &self.additions].concat()
    }

    fn make_moves(&mut self) -> Result<()> {
        let (journal, moves, target) = (self.journal(), self.moves(), &self.staging.target);
        for (_, to) in &self.additions {
            self.staging.created.extend(create_folders(&folder_of(&target.join(to)))?);
        }
        let write_journal = || {
            let draft = journal.with_file_name("draft");
            fs::write(&draft, serde_json::to_vec(&moves)?)?;
            File::open(&draft)?.sync_all()?;
            fs::rename(&draft, &journal)
        };
        io::Result::map_err(write_journal(), Error::io(&journal))?;
        // No file may move, even across a power cut, into a folder or under a journal that is lost.
        let parents = moves
            .iter()
            .flat_map(|(from, to)| from.ancestors().skip(1).chain(to.ancestors().skip(1)));
        let mut folders = BTreeSet::from_iter(parents.map(|folder| target.join(folder)));
        folders.extend(self.staging.created.iter().map(|folder| folder_of(folder)));
        folders.iter().try_for_each(|folder| sync(folder))?;
        for (from, to) in &moves {
            let from = target.join(from);
            fs::rename(&from, target.join(to)).map_err(Error::io(&from))?;
        }
        folders.iter().try_for_each(|folder| sync(folder))
    }

    fn remove_emptied_folders(&self) {
        let Staging { target, replaced, .. } = &self.staging;
        let kept = BTreeSet::from_iter(replaced.iter().flat_map(|path| path.ancestors()));
        for (removed, _) in &self.removals {
            for folder in removed.ancestors().skip(1).take_while(|folder| !kept.contains(folder)) {
                // This fails unless the partition is now empty.
                let _ = fs::remove_dir(target.join(folder));
            }
        }
    }
}

/// Makes the moves of a journal stand, if it is still there.
pub fn confirm(journal: &Path) -> Result<()> {
    if !exists(journal) {
        return Ok(());
    }
    let _target_lock = lock(&target_of(journal))?;
    remove_journal(journal)
}

/// Keeps writers from publishing while a folder is listed, having undone any half-made change.
pub fn lock_for_listing(folder: &Path) -> Result<File> {
    let handle = File::open(folder).map_err(Error::io(folder))?;
    handle.lock_shared().map_err(Error::io(folder))?;
    if staging_folders(folder)?.iter().any(|hidden| exists(&hidden.join(JOURNAL))) {
        handle.lock().map_err(Error::io(folder))?;
        recover(folder)?;
    }
    Ok(handle)
}

/// Undoes the moves of dead writers. The caller holds the target's lock, so there are no others.
fn recover(target: &Path) -> Result<()> {
    for journal in staging_folders(target)?.iter().map(|hidden| hidden.join(JOURNAL)) {
        match fs::read(&journal).and_then(|bytes| Ok(serde_json::from_slice::<Vec<Move>>(&bytes)?))
        {
            Ok(moves) => undo(&journal, &moves)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io(&journal)(error)),
        }
    }
    remove_abandoned(target)
}

/// Removes the hidden folders of dead writers that have no moves to undo or confirm. The caller
/// holds the target's lock.
pub(super) fn remove_abandoned(target: &Path) -> Result<()> {
    for hidden in staging_folders(target)? {
        if File::open(&hidden).is_ok_and(|handle| handle.try_lock().is_ok()) {
            remove_hidden(&hidden);
        }
    }
    Ok(())
}

/// Removes a hidden folder, unless its journal guards old files, or could after a power cut.
pub(super) fn remove_hidden(hidden: &Path) {
    if !exists(&hidden.join(JOURNAL)) && sync(hidden).is_ok() {
        let _ = fs::remove_dir_all(hidden);
    }
}

/// Reverses those of a journal's moves that were made. It can be interrupted and run again.
fn undo(journal: &Path, moves: &[Move]) -> Result<()> {
    let target = target_of(journal);
    for (from, to) in moves.iter().rev().filter(|(from, to)| stays_inside(from) && stays_inside(to))
    {
        let (from, to) = (target.join(from), target.join(to));
        if exists(&to) && !exists(&from) {
            fs::rename(&to, &from).map_err(Error::io(&to))?;
            sync(&folder_of(&from))?;
        }
    }
    remove_journal(journal)
}

fn remove_journal(journal: &Path) -> Result<()> {
    match fs::remove_file(journal) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Error::io(journal)).and_then(|()| sync(&folder_of(journal))),
    }
}

fn target_of(journal: &Path) -> PathBuf {
    folder_of(&folder_of(journal))
}

fn staging_folders(target: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = entries(target)?;
    paths.retain(|path| name_of(path).starts_with(STAGING_PREFIX));
    Ok(paths)
}
