//! Making and removing folders, and claiming a name for as long as a process needs it.

use std::io::ErrorKind;
use std::num::ParseIntError;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use crate::disk::{Disk, Lock, LockMode};
use crate::error::At;
use crate::{Engine, Result};

/// Names one write. Taken from the clock, so later writes sort later; a claim makes it unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct WriteId(u64);

impl WriteId {
    fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64)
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
            let id = WriteId::now();
            let path = parent.join(format!("{CLAIM_PREFIX}{id}"));
            match disk.create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                created => created.at(parent)?,
            }
            // Until it is locked it looks abandoned, and another process may remove it.
            let locked = disk.lock(&path, LockMode::Exclusive);
            let kept = locked.and_then(|lock| disk.list(&path).map(|_| lock));
            if let Some(lock) = if_present(kept).at(&path)? {
                return Ok(Self { id, path, _lock: lock });
            }
        }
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
}

impl Scratch {
    /// Also removes the scratch folders that dead processes left beside it.
    pub(crate) fn new(engine: &Engine, parent: &Path) -> Result<Self> {
        create_all(engine.disk(), parent)?;
        let own = |claim| Self { claim, engine: engine.clone() };
        Claim::abandoned(engine.disk(), parent)?.into_iter().map(own).for_each(drop);
        Ok(own(Claim::new(engine.disk(), parent)?))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.claim.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now is abandoned, and the next scratch folder's maker removes it.
        let _ = remove_all(self.engine.disk(), &self.claim.path);
    }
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
