//! Which data files a path, folder or glob stands for.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use tenon_text::{DataFile, folder_values, name_of};

use super::publish;
use crate::error::{Error, Result};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// How many patterns the `{a,b}`s of one glob may stand for.
const ALTERNATIVES_MAX: usize = 100_000;

/// The path that a LOCATION, DIRECTORY or INPATH names: a plain one, or a `file:` URL.
pub fn local_path(location: &str) -> Result<PathBuf> {
    let is_scheme = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    match location.split_once(":/").filter(|(scheme, _)| is_scheme(scheme)) {
        None if location.is_empty() => Err(Error::invalid("the path is empty")),
        None => Ok(location.into()),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let Some(with_host) = rest.strip_prefix('/') else {
                return Ok(format!("/{rest}").into());
            };
            match with_host.strip_prefix("localhost").unwrap_or(with_host) {
                path if path.starts_with('/') => Ok(path.into()),
                _ => Err(Error::invalid(format!(
                    "{location} names a host. A local path has three slashes: file:///{with_host}"
                ))),
            }
        }
        Some((scheme, _)) => Err(Error::Unsupported(format!(
            "{scheme}:// paths are not supported. Copy or mount {location}, and give its local path"
        ))),
    }
}

/// The folder that a LOCATION or DIRECTORY names, from the root and with no `..` in it.
pub fn absolute_path(location: &str) -> Result<PathBuf> {
    let (given, mut path) = (local_path(location)?, PathBuf::new());
    for component in std::path::absolute(&given).map_err(Error::io(&given))?.components() {
        if component == Component::ParentDir {
            // Above a link is the parent of what it leads to.
            path = path.canonicalize().unwrap_or(path);
            path.pop();
        } else {
            path.push(component);
        }
    }
    Ok(path)
}

/// The data files of a file, folder or glob, in the order of their names. There is at least one.
pub fn find_files(location: &str) -> Result<Vec<DataFile>> {
    let path = local_path(location)?;
    let exists = path.try_exists().map_err(Error::io(&path))?;
    let files = if exists { list(&path)? } else { expand(&path)? };
    if !files.is_empty() {
        return Ok(files);
    }
    Err(Error::invalid(if !exists {
        format!(
            "no files match {location}. Check the path; a relative one starts at the current folder"
        )
    } else if path.join(publish::LOADED_FOLDER).is_dir() {
        format!("no files match {location}. Those loaded earlier are in its _loaded folder")
    } else {
        format!("no files match {location}: it is empty, apart from names that start with _ or .")
    }))
}

/// The data files of a table's folder, which may be empty or not exist yet.
pub fn list_folder(folder: &Path) -> Result<Vec<DataFile>> {
    if folder.try_exists().map_err(Error::io(folder))? { list(folder) } else { Ok(Vec::new()) }
}

fn list(root: &Path) -> Result<Vec<DataFile>> {
    let _no_publishing = if root.is_dir() { Some(publish::lock_for_listing(root)?) } else { None };
    let mut search = Search { root, files: Vec::new(), ancestors: Vec::new() };
    search.visit(root)?;
    Ok(search.files)
}

fn expand(pattern: &Path) -> Result<Vec<DataFile>> {
    // The glob library drops a leading "./" from what it finds.
    let pattern = pattern.strip_prefix(".").unwrap_or(pattern);
    let is_literal = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(WILDCARDS);
    let root: PathBuf = pattern.iter().take_while(is_literal).collect();
    let patterns = alternatives(&pattern.to_string_lossy())?;
    let matches = patterns.iter().map(|one| glob::glob(one)).collect::<Result<Vec<_>, _>>();
    let matches = matches.map_err(|error| {
        Error::invalid(format!("{} is not a valid pattern: {}", pattern.display(), error.msg))
    })?;
    let mut search = Search { root: &root, files: Vec::new(), ancestors: Vec::new() };
    for found in matches.into_iter().flatten() {
        let path = found.map_err(|error| Error::io(pattern)(error.into()))?;
        let matched = path.strip_prefix(&root).unwrap_or(&path);
        let mut levels = path.ancestors().take(matched.iter().count() + 1);
        levels.try_for_each(refuse_transactional)?;
        if !matched.iter().any(|name| is_hidden(&name.to_string_lossy())) {
            search.visit(&path)?;
        }
    }
    // `**` finds a file once for each folder above it, and again through each link.
    let mut seen = HashSet::new();
    search.files.retain(|file| seen.insert(file.path.canonicalize().unwrap_or(file.path.clone())));
    Ok(search.files)
}

/// The patterns that one with Hadoop's `{a,b}` stands for. The glob library lacks that form.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut plain, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(one) = pending.pop() {
        match one.rsplit_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?))) {
            Some((head, (choices, tail))) => {
                pending.extend(choices.rsplit(',').map(|choice| format!("{head}{choice}{tail}")));
            }
            None => plain.push(one),
        }
        if plain.len() > ALTERNATIVES_MAX {
            return Err(Error::invalid(format!(
                "{pattern} stands for more than {ALTERNATIVES_MAX} patterns. Use * or [a-z] in \
                 place of some of its lists"
            )));
        }
    }
    Ok(plain)
}

/// Markers, checksums and work in progress. A partition column's name may start with `_`.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// The entries of a folder, in the order of their names.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let read = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
    let mut paths: Vec<_> = std::io::Result::map_err(read(), Error::io(folder))?;
    paths.sort();
    Ok(paths)
}

/// The files of these tables hold deleted and replaced rows, which only their logs tell apart.
fn refuse_transactional(path: &Path) -> Result<()> {
    let name = name_of(path);
    let has_write_id = |prefix| {
        let id = name.strip_prefix(prefix).and_then(|rest: &str| rest.split('_').next());
        id.is_some_and(|id| id.len() == 7 && id.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let kind = match &*name {
        "_delta_log" => "Delta Lake",
        ".hoodie" => "Hudi",
        _ if name.ends_with(".metadata.json")
            && path.parent().is_some_and(|folder| folder.ends_with("metadata")) =>
        {
            "versioned Iceberg"
        }
        "_orc_acid_version" => "Hive ACID",
        _ if ["base_", "delta_", "delete_delta_"].into_iter().any(has_write_id)
            && path.is_dir() =>
        {
            "Hive ACID"
        }
        _ => return Ok(()),
    };
    Err(Error::Unsupported(format!(
        "{} belongs to a {kind} table, which is not supported: its files hold deleted rows too. \
         Export the table to plain Parquet or text first",
        path.display()
    )))
}

struct Search<'a> {
    root: &'a Path,
    files: Vec<DataFile>,
    /// The real paths of the folders being searched, so that a link back to one is not followed.
    ancestors: Vec<PathBuf>,
}

impl Search<'_> {
    fn visit(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).map_err(Error::io(path))?;
        if metadata.is_dir() {
            return self.visit_folder(path);
        }
        if !metadata.is_file() {
            let path = path.display();
            return Err(Error::invalid(format!(
                "{path} is a pipe or device. Save it to a file first"
            )));
        }
        let folders = path.strip_prefix(self.root).ok().and_then(Path::parent);
        let partition = folders.map(folder_values).unwrap_or_default();
        self.files.push(DataFile { partition, ..DataFile::new(path, &metadata) });
        Ok(())
    }

    fn visit_folder(&mut self, folder: &Path) -> Result<()> {
        refuse_transactional(folder)?;
        let real = folder.canonicalize().map_err(Error::io(folder))?;
        if self.ancestors.contains(&real) {
            return Ok(());
        }
        self.ancestors.push(real);
        for path in entries(folder)? {
            refuse_transactional(&path)?;
            if !is_hidden(&name_of(&path)) {
                self.visit(&path)?;
            }
        }
        self.ancestors.pop();
        Ok(())
    }
}
