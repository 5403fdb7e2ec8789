//! Changing a folder that users share, without ever losing a file of theirs.
//!
//! New files are written in a hidden folder, and then moved into place under a lock on the target.
//! The moves are listed in a journal first, and removing the journal commits them. Whoever finds
//! the journal of a dead writer moves everything back.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;

use tenon_text::{DataFile, name_of, parse_folder};

use super::discover::{entries, is_hidden};
use crate::error::{Error, Result};

/// Where LOAD DATA without LOCAL leaves the files that it has read.
pub(super) const LOADED_FOLDER: &str = "_loaded";

const STAGING_PREFIX: &str = ".tenon-staging-";
const JOURNAL: &str = "journal";

/// The names that Hive, Tenon, MapReduce and Spark give to data files.
static DATA_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^
        ( \d{6}_\d{1,2}
        | part-([mr]-)?\d{5,} (-tid-\d+)? (-[0-9a-f]{8}-[0-9a-f-]{27,})? (_\d{5})? ([-.]c\d{3})? )
        (_copy_\d+)* (\.(gz|bz2|deflate|snappy|lz4|zstd?|zlib|parquet|orc|csv|txt|json))* $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A rename, with both paths relative to the target.
type Move = (PathBuf, PathBuf);

/// Files on their way into a folder. Dropping it before publishing leaves the folder as it was.
pub struct Staging {
    target: PathBuf,
    /// The hidden folder's name.
    hidden: PathBuf,
    /// The lock on the hidden folder, which tells other writers that this one is alive.
    _alive: File,
    /// For each staged file, the folder that it is meant for and its bucket.
    staged: Mutex<Vec<(PathBuf, u32)>>,
    /// The folders that were made for this write, outermost first.
    created: Vec<PathBuf>,
}

impl Staging {
    /// Starts a write to a folder, which is created if need be. Clears away what dead writers left.
    pub fn new(target: &Path) -> Result<Self> {
        let created = create_folders(target)?;
        let _target_lock = lock(target)?;
        recover(target)?;
        let hidden = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(target);
        let hidden = hidden.map_err(Error::io(target))?.keep();
        Ok(Self {
            target: target.to_owned(),
            _alive: lock(&hidden)?,
            hidden: name_of(&hidden).into_owned().into(),
            staged: Mutex::default(),
            created,
        })
    }

    /// The path at which to create a file of a bucket. `partition` is the folder that it is meant
    /// for, relative to the target: empty, or `col=value` names.
    pub fn file(&self, partition: &Path, bucket: u32) -> PathBuf {
        let mut staged = self.staged.lock().unwrap_or_else(PoisonError::into_inner);
        staged.push((partition.to_owned(), bucket));
        self.target.join(self.staged_path(staged.len() - 1))
    }

    fn staged_path(&self, number: usize) -> PathBuf {
        self.hidden.join(format!("new-{number}"))
    }

    /// Adds the staged files, and removes all the data in and under the `replaced` folders, which
    /// are relative to the target. The empty path replaces everything.
    pub fn overwrite(mut self, replaced: &[PathBuf]) -> Result<()> {
        let _target_lock = lock(&self.target)?;
        recover(&self.target)?;
        let (removals, additions) = self.plan(replaced)?;
        for (_, to) in &additions {
            self.created.extend(create_folders(&folder_of(&self.target.join(to)))?);
        }
        let moves = [&removals[..], &additions].concat();
        let journal = self.target.join(&self.hidden).join(JOURNAL);
        if let Err(error) = self.commit(&journal, &moves) {
            undo(&self.target, &moves)?;
            let _ = fs::remove_file(&journal);
            return Err(error);
        }
        self.created.clear();
        for (removed, _) in &removals {
            let is_inside = |folder: &&Path| !replaced.iter().any(|kept| kept.starts_with(folder));
            for folder in removed.ancestors().skip(1).take_while(is_inside) {
                // This fails unless the partition is now empty.
                let _ = fs::remove_dir(self.target.join(folder));
            }
        }
        Ok(())
    }

    /// The moves that take old files out, and those that bring new ones in.
    fn plan(&self, replaced: &[PathBuf]) -> Result<(Vec<Move>, Vec<Move>)> {
        let staged = self.staged.lock().unwrap_or_else(PoisonError::into_inner);
        let mut folders = replaced.iter().chain(staged.iter().map(|(folder, _)| folder));
        if let Some(outside) = folders.find(|folder| !stays_inside(folder)) {
            return Err(Error::invalid(format!(
                "{} leads out of the table's folder",
                outside.display()
            )));
        }
        let mut old = BTreeSet::new();
        for folder in replaced {
            old.extend(replaceable_files(&self.target.join(folder))?);
        }
        // Hadoop would check a new file against the checksum file of the old one.
        let checksums =
            old.iter().map(|file| file.with_file_name(format!(".{}.crc", name_of(file))));
        old.extend(checksums.filter(|file| file.exists()).collect::<Vec<_>>());

        let relative = |path: &Path| path.strip_prefix(&self.target).unwrap_or(path).to_owned();
        let aside = |(number, file): (usize, &PathBuf)| {
            (relative(file), self.hidden.join(format!("old-{number}")))
        };
        let (mut additions, mut claimed) = (Vec::new(), HashSet::new());
        for (number, (folder, bucket)) in staged.iter().enumerate() {
            // Undoing relies on each staged file being in one of its two places.
            let source = self.target.join(self.staged_path(number));
            source.metadata().map_err(Error::io(&source))?;
            let wanted = self.target.join(folder).join(format!("{bucket:06}_0"));
            let path = free_name(&wanted, |path| {
                claimed.contains(path) || exists(path) && !old.contains(path)
            });
            additions.push((self.staged_path(number), relative(&path)));
            claimed.insert(path);
        }
        Ok((old.iter().enumerate().map(aside).collect(), additions))
    }

    fn commit(&self, journal: &Path, moves: &[Move]) -> Result<()> {
        let hidden = folder_of(journal);
        let write_journal = || {
            let draft = hidden.join("draft");
            fs::write(&draft, serde_json::to_vec(moves)?)?;
            File::open(&draft)?.sync_all()?;
            fs::rename(&draft, journal)
        };
        io::Result::map_err(write_journal(), Error::io(journal))?;
        sync(&hidden)?;
        sync(&self.target)?;
        let mut changed: BTreeSet<_> =
            self.created.iter().map(|folder| folder_of(folder)).collect();
        for (from, to) in moves {
            let (from, to) = (self.target.join(from), self.target.join(to));
            fs::rename(&from, &to).map_err(Error::io(&from))?;
            changed.extend([folder_of(&from), folder_of(&to)]);
        }
        changed.iter().try_for_each(|folder| sync(folder))?;
        fs::remove_file(journal).map_err(Error::io(journal))?;
        sync(&hidden)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let hidden = self.target.join(&self.hidden);
        // A journal that is still there guards old files that could not be moved back.
        if !exists(&hidden.join(JOURNAL)) {
            let _ = fs::remove_dir_all(hidden);
        }
        for folder in self.created.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// The data files that overwriting a folder would remove, or an error that names the first thing
/// there that is someone's own. Hidden names are no data, and stay.
pub fn replaceable_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let paths = if exists(folder) { entries(folder)? } else { Vec::new() };
    for path in paths.into_iter().filter(|path| !is_hidden(&name_of(path))) {
        let kind = fs::symlink_metadata(&path).map_err(Error::io(&path))?.file_type();
        if kind.is_dir() && parse_folder(&name_of(&path)).is_some() {
            files.extend(replaceable_files(&path)?);
        } else if kind.is_file() && DATA_FILE_NAME.is_match(&name_of(&path)) {
            files.push(path);
        } else {
            return Err(Error::invalid(format!(
                "refusing to overwrite {}: {} is not a data file as Hive, Spark or Tenon name \
                 them. Move or delete it, or write to another folder",
                folder.display(),
                path.display()
            )));
        }
    }
    Ok(files)
}

/// Moves files into a `_loaded` folder beside each, under a new name if theirs is taken.
pub fn move_to_loaded(files: &[DataFile]) -> Result<()> {
    for siblings in files.chunk_by(|one, next| one.path.parent() == next.path.parent()) {
        let folder = folder_of(&siblings[0].path);
        let loaded = folder.join(LOADED_FOLDER);
        create_folders(&loaded)?;
        let _loaded_lock = lock(&loaded)?;
        for file in siblings {
            let destination =
                free_name(&loaded.join(file.path.file_name().unwrap_or_default()), exists);
            fs::rename(&file.path, destination).map_err(Error::io(&file.path))?;
        }
        sync(&loaded)?;
        sync(&folder)?;
    }
    Ok(())
}

/// Keeps writers from publishing while a folder is listed, having undone any half-made change.
pub(super) fn lock_for_listing(folder: &Path) -> Result<File> {
    let handle = File::open(folder).map_err(Error::io(folder))?;
    handle.lock_shared().map_err(Error::io(folder))?;
    if staging_folders(folder)?.iter().any(|hidden| exists(&hidden.join(JOURNAL))) {
        handle.lock().map_err(Error::io(folder))?;
        recover(folder)?;
    }
    Ok(handle)
}

/// Undoes and removes the work of dead writers. The caller holds the target's lock.
fn recover(target: &Path) -> Result<()> {
    for hidden in staging_folders(target)? {
        if !File::open(&hidden).is_ok_and(|handle| handle.try_lock().is_ok()) {
            continue;
        }
        let journal = hidden.join(JOURNAL);
        match fs::read(&journal).and_then(|bytes| Ok(serde_json::from_slice::<Vec<Move>>(&bytes)?))
        {
            Ok(moves) => {
                undo(target, &moves)?;
                fs::remove_file(&journal).map_err(Error::io(&journal))?;
                sync(&hidden)?;
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io(&journal)(error)),
        }
        let _ = fs::remove_dir_all(&hidden);
    }
    Ok(())
}

/// Reverses those of the moves that were made. It can be interrupted and run again.
fn undo(target: &Path, moves: &[Move]) -> Result<()> {
    for (from, to) in moves.iter().rev().filter(|(from, to)| stays_inside(from) && stays_inside(to))
    {
        let (from, to) = (target.join(from), target.join(to));
        if exists(&to) && !exists(&from) {
            fs::rename(&to, &from).map_err(Error::io(&to))?;
            sync(&folder_of(&from))?;
        }
    }
    Ok(())
}

fn staging_folders(target: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = entries(target)?;
    paths.retain(|path| name_of(path).starts_with(STAGING_PREFIX));
    Ok(paths)
}

/// The wanted path, or else the first free one with Hive's `_copy_N` before its extensions.
fn free_name(wanted: &Path, is_taken: impl Fn(&Path) -> bool) -> PathBuf {
    let name = name_of(wanted);
    let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
    let (mut path, mut copy) = (wanted.to_owned(), 0);
    while is_taken(&path) {
        copy += 1;
        path.set_file_name(format!("{stem}_copy_{copy}{extensions}"));
    }
    path
}

/// Creates a folder and its parents, and returns those that were missing, outermost first.
fn create_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !exists(path);
    let mut missing: Vec<_> =
        folder.ancestors().take_while(is_missing).map(Path::to_owned).collect();
    missing.reverse();
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    Ok(missing)
}

fn stays_inside(relative: &Path) -> bool {
    relative.components().all(|component| matches!(component, Component::Normal(_)))
}

/// Whether a name is taken, if only by a broken link.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
        .to_owned()
}

fn lock(folder: &Path) -> Result<File> {
    File::open(folder).and_then(|handle| handle.lock().map(|()| handle)).map_err(Error::io(folder))
}

fn sync(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|handle| handle.sync_all()).map_err(Error::io(folder))
}

#[cfg(test)]
mod tests;
