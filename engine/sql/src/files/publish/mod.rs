//! Changing a folder that users share, without ever losing a file of theirs.
//!
//! New files are written in a hidden folder, and then a [`Publication`] moves them into place.

mod journal;

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;
use tenon_text::{DataFile, name_of, parse_folder};

pub(super) use self::journal::lock_for_listing;
pub use self::journal::{Publication, confirm};
use self::journal::{remove_abandoned, remove_hidden};
use super::discover::{entries, is_hidden};
use crate::error::{Error, Result};

/// Where LOAD DATA without LOCAL leaves the files that it has read.
pub(super) const LOADED_FOLDER: &str = "_loaded";

const STAGING_PREFIX: &str = ".tenon-staging-";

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
    /// For each staged file, the path that it is meant for.
    staged: Mutex<Vec<PathBuf>>,
    /// The files, and the folders of files, that are to go.
    replaced: Vec<PathBuf>,
    /// The folders that were made for this write, outermost first.
    created: Vec<PathBuf>,
}

impl Staging {
    /// Starts a write to a folder, which is created if need be. Clears away what dead writers left.
    pub fn new(target: &Path) -> Result<Self> {
        let created = create_folders(target)?;
        let _target_lock = lock(target)?;
        remove_abandoned(target)?;
        let hidden = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(target);
        let hidden = hidden.map_err(Error::io(target))?.keep();
        Ok(Self {
            target: target.to_owned(),
            _alive: lock(&hidden)?,
            hidden: name_of(&hidden).into_owned().into(),
            staged: Mutex::default(),
            replaced: Vec::new(),
            created,
        })
    }

    /// The path at which to create a file that is meant for a path relative to the target. If
    /// that is taken by then, the file gets Hive's next free name.
    pub fn file(&self, wanted: &Path) -> PathBuf {
        let mut staged = self.staged.lock().unwrap_or_else(PoisonError::into_inner);
        staged.push(wanted.to_owned());
        self.target.join(self.staged_path(staged.len() - 1))
    }

    fn staged_path(&self, number: usize) -> PathBuf {
        self.hidden.join(format!("new-{number}"))
    }

    /// Has a file removed, or all the data in and under a folder. The path is relative to the
    /// target, so the empty one replaces everything.
    pub fn replace(&mut self, path: &Path) {
        self.replaced.push(path.to_owned());
    }

    /// The moves that take old files out, and those that bring new ones in.
    fn plan(&self) -> Result<(Vec<Move>, Vec<Move>)> {
        let staged = self.staged.lock().unwrap_or_else(PoisonError::into_inner);
        let mut folders = self.replaced.iter().chain(staged.iter());
        if let Some(outside) = folders.find(|folder| !stays_inside(folder)) {
            return Err(Error::invalid(format!(
                "{} leads out of the table's folder",
                outside.display()
            )));
        }
        let mut old = BTreeSet::new();
        for path in self.replaced.iter().map(|path| self.target.join(path)) {
            old.extend(if path.is_file() { vec![path] } else { replaceable_files(&path)? });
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
        for (number, wanted) in staged.iter().enumerate() {
            // Undoing relies on each staged file being in one of its two places.
            let source = self.target.join(self.staged_path(number));
            source.metadata().map_err(Error::io(&source))?;
            let path = free_name(&self.target.join(wanted), |path| {
                claimed.contains(path) || exists(path) && !old.contains(path)
            });
            additions.push((self.staged_path(number), relative(&path)));
            claimed.insert(path);
        }
        Ok((old.iter().enumerate().map(aside).collect(), additions))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        remove_hidden(&self.target.join(&self.hidden));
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

/// Gives a file a second name, or where the system refuses that, as on another disk, a copy.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    if fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    fs::copy(from, to).map_err(Error::io(to)).and_then(|_| sync(to))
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

/// Makes a file's bytes, or a folder's entries, durable.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|handle| handle.sync_all()).map_err(Error::io(path))
}

#[cfg(test)]
mod tests;
