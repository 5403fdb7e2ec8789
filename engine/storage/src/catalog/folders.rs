//! Making and removing folders, and claiming a name for as long as a process needs it.

use std::io::ErrorKind;
use std::num::ParseIntError;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, io, process};

use super::table::METADATA;
use crate::disk::{Disk, Lock, LockMode};
use crate::error::At;
use crate::{Engine, Error, Result};

/// Names one write, and tells its time: later writes sort later. A claim makes it unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct WriteId(u64);

impl WriteId {
    pub fn at(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64)
    }

    pub fn time(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.0)
    }
}

impl fmt::Display for WriteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for WriteId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

const CLAIM_PREFIX: &str = ".tenon-";

/// A new, locked folder. One that is found unlocked was left by a process that died.
pub(crate) struct Claim {
    pub id: WriteId,
    pub path: PathBuf,
    _lock: Lock,
}

impl Claim {
    pub fn new(disk: &dyn Disk, parent: &Path) -> Result<Self> {
        loop {
            let (id, path) = Self::name_in(disk, parent);
            match disk.create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                created => created.at(parent)?,
            }
            // Until it is locked it looks abandoned, and another process may remove it.
            if let Some(lock) = if_present(disk.lock(&path, LockMode::Exclusive)).at(&path)? {
                return Ok(Self { id, path, _lock: lock });
            }
        }
    }

    fn name_in(disk: &dyn Disk, parent: &Path) -> (WriteId, PathBuf) {
        let id = WriteId::at(disk.now());
        (id, parent.join(format!("{CLAIM_PREFIX}{id}")))
    }

    /// The name of its folder.
    pub fn name(&self) -> String {
        format!("{CLAIM_PREFIX}{}", self.id)
    }

    /// The id in the name of a claim's folder.
    pub fn id_in_name(name: &str) -> Option<WriteId> {
        name.strip_prefix(CLAIM_PREFIX).filter(|id| id.len() == 16)?.parse().ok()
    }

    /// Takes over the claims in a folder that nobody holds.
    pub fn abandoned(disk: &dyn Disk, parent: &Path) -> Result<Vec<Self>> {
        let take_over = |name: &String| {
            let (id, path) = (Self::id_in_name(name)?, parent.join(name));
            Some(Self { id, _lock: disk.lock(&path, LockMode::IfFree).ok()?, path })
        };
        Ok(disk.list(parent).at(parent)?.iter().filter_map(take_over).collect())
    }
}

/// A claimed folder that is removed, with all that is in it, on drop.
pub struct Scratch {
    pub(crate) claim: Claim,
    engine: Engine,
    /// A forked child leaves its parent's folder alone.
    process: u32,
}

impl Scratch {
    /// Also removes the scratch folders that dead processes left beside it.
    pub(crate) fn new(engine: &Engine, parent: &Path) -> Result<Self> {
        create_all(engine.disk(), parent)?;
        Self::remove_abandoned(engine, parent)?;
        Ok(Self::of(engine, Claim::new(engine.disk(), parent)?))
    }

    /// Turns a locked folder into scratch, all at once. That takes no room on a full disk.
    pub(super) fn adopt(engine: &Engine, parent: &Path, folder: &Path, lock: Lock) -> Result<Self> {
        let (id, path) = Claim::name_in(engine.disk(), parent);
        move_durably(engine.disk(), folder, &path)?;
        Ok(Self::of(engine, Claim { id, path, _lock: lock }))
    }

    pub(super) fn remove_abandoned(engine: &Engine, parent: &Path) -> Result<()> {
        let abandoned = Claim::abandoned(engine.disk(), parent)?;
        if !abandoned.is_empty() {
            // One may be a table whose drop a power cut could still undo.
            engine.disk().sync(parent).at(parent)?;
        }
        abandoned.into_iter().for_each(|claim| drop(Self::of(engine, claim)));
        Ok(())
    }

    fn of(engine: &Engine, claim: Claim) -> Self {
        Self { claim, engine: engine.clone(), process: process::id() }
    }

    /// Whether this was a table, and somebody still has a snapshot of it.
    fn is_read(&self) -> io::Result<bool> {
        let (disk, metadata) = (self.engine.disk(), self.path().join(METADATA));
        let names = if_present(disk.list(&metadata))?.unwrap_or_default();
        Ok(names.iter().any(|name| disk.lock(&metadata.join(name), LockMode::IfFree).is_err()))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.claim.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What is not removed now is abandoned, and the next write removes it.
        if self.process == process::id() && matches!(self.is_read(), Ok(false)) {
            let _ = remove_all(self.engine.disk(), self.path());
        }
    }
}

/// The commit of every change: a rename, and the syncs that make it last.
pub(super) fn move_durably(disk: &dyn Disk, from: &Path, to: &Path) -> Result<()> {
    disk.rename(from, to).at(to)?;
    let mut parents = Vec::from_iter([to, from].into_iter().filter_map(Path::parent));
    parents.dedup();
    parents.into_iter().try_for_each(|parent| {
        disk.sync(parent).map_err(|source| Error::Unconfirmed { path: parent.into(), source })
    })
}

/// The names in a folder; none if it does not exist.
pub(super) fn names_in(disk: &dyn Disk, folder: &Path) -> Result<Vec<String>> {
    Ok(if_present(disk.list(folder)).at(folder)?.unwrap_or_default())
}

/// Makes a folder and any missing parents, durably.
pub(crate) fn create_all(disk: &dyn Disk, path: &Path) -> Result<()> {
    let Some(parent) = path.parent() else { return Ok(()) };
    match disk.create_dir(path) {
        Ok(()) => disk.sync(parent).at(parent),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create_all(disk, parent).and_then(|()| create_all(disk, path))
        }
        failed => failed.at(path),
    }
}

/// Removes a file, or a folder and all that is in it. A symbolic link is not followed.
pub(crate) fn remove_all(disk: &dyn Disk, path: &Path) -> io::Result<()> {
    match disk.remove(path) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            disk.list(path)?.iter().try_for_each(|name| remove_all(disk, &path.join(name)))?;
            disk.remove(path)
        }
        removed => if_present(removed).map(drop),
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
