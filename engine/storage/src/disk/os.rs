//! The operating system's files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::process;
use std::sync::Arc;

use rustix::fs::{CWD, Mode, OFlags, openat};

use super::buffers::Pool;
use super::{Disk, FilePath, Immediate, IoPath, Lock, LockMode, OpenFolder, Reader};
use crate::{Error, Result};

/// The files that one reader keeps open, however many runs it reads.
const OPEN_FILES_MAX: usize = 16;

/// Real files, read through io_uring or pread.
#[derive(Debug)]
pub struct OsDisk {
    io_path: Option<IoPath>,
    direct: bool,
}

impl OsDisk {
    /// A disk that reads in the given way, or an error if that cannot be had here. Given no
    /// `io_path`, it uses io_uring where that is allowed.
    pub fn new(io_path: Option<IoPath>, direct: bool) -> Result<Self> {
        let disk = Self { io_path, direct };
        if let Some(Err(error)) = (io_path == Some(IoPath::IoUring)).then(|| disk.ring()) {
            return Err(Error::Unsupported(format!("io_uring is not available here: {error}")));
        }
        if direct && cfg!(not(target_os = "linux")) {
            return Err(Error::Unsupported("direct reads need Linux".into()));
        }
        Ok(disk)
    }

    /// The way that reads go.
    pub fn io_path(&self) -> IoPath {
        self.io_path.unwrap_or_else(|| self.ring().map_or(IoPath::Pread, |_| IoPath::IoUring))
    }

    fn ring(&self) -> io::Result<Box<dyn Reader>> {
        #[cfg(target_os = "linux")]
        return Ok(Box::new(super::ring::Ring::new(OpenFiles::new(self.direct, false))?));
        #[cfg(not(target_os = "linux"))]
        Err(io::ErrorKind::Unsupported.into())
    }

    fn pread(&self) -> Box<dyn Reader> {
        let (mut files, pool) = (OpenFiles::new(self.direct, true), Arc::new(Pool::default()));
        Box::new(Immediate(move |path: &FilePath, range| {
            let (file, mut transfer) = (files.open(path)?, pool.transfer(range, files.direct));
            while !transfer.is_complete() {
                let (offset, memory) = transfer.remainder();
                let outcome = file.read_at(memory, offset);
                transfer.advance(outcome)?;
            }
            Ok(transfer.into_bytes())
        }))
    }
}

impl Disk for OsDisk {
    fn reader(&self) -> Box<dyn Reader> {
        let ring = (self.io_path != Some(IoPath::Pread)).then(|| self.ring().ok());
        ring.flatten().unwrap_or_else(|| self.pread())
    }

    fn brief_reader(&self) -> Box<dyn Reader> {
        self.pread()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        File::create_new(path)?.write_all(bytes)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        File::options().append(true).open(path)?.write_all(bytes)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    #[cfg(target_os = "linux")]
    fn start_sync(&self, path: &Path) {
        File::open(path).iter().for_each(super::ring::start_writeback);
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            fs::remove_dir(path)
        } else {
            fs::remove_file(path)
        }
    }

    fn lock(&self, path: &Path, mode: LockMode) -> io::Result<Lock> {
        loop {
            let file = File::open(path)?;
            match mode {
                LockMode::Shared => file.lock_shared()?,
                LockMode::Exclusive => file.lock()?,
                LockMode::IfFree => file.try_lock()?,
            }
            let locked = LockedFile { file, process: process::id() };
            let (held, named) = (locked.file.metadata()?, fs::metadata(path)?);
            if (held.dev(), held.ino()) == (named.dev(), named.ino()) {
                return Ok(Box::new(locked));
            }
        }
    }

    fn open_folder(&self, path: &Path) -> io::Result<OpenFolder> {
        Ok(OpenFolder { path: path.into(), handle: Box::new(File::open(path)?) })
    }
}

/// A forked child shares its parent's locks. So closing the file would not end one, and a child
/// that unlocked its copy would end the parent's.
struct LockedFile {
    file: File,
    process: u32,
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        if self.process == process::id() {
            let _ = self.file.unlock();
        }
    }
}

/// The files that a reader used last.
pub(super) struct OpenFiles {
    recent: VecDeque<(FilePath, Arc<File>)>,
    pub direct: bool,
    /// Whether the kernel may guess what will be read next. A ring knows better.
    kernel_reads_ahead: bool,
}

impl OpenFiles {
    pub fn new(direct: bool, kernel_reads_ahead: bool) -> Self {
        Self { recent: VecDeque::new(), direct, kernel_reads_ahead }
    }

    pub fn open(&mut self, path: &FilePath) -> io::Result<Arc<File>> {
        let is_wanted = |known: &FilePath| Arc::ptr_eq(&known.path, &path.path);
        if let Some((_, file)) = self.recent.iter().find(|(known, _)| is_wanted(known)) {
            return Ok(file.clone());
        }
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        #[cfg(target_os = "linux")]
        let flags = if self.direct { flags | OFlags::DIRECT } else { flags };
        let opened = match path.route::<File>() {
            Some((folder, rest)) => openat(folder, rest, flags, Mode::empty()),
            None => openat(CWD, &**path, flags, Mode::empty()),
        };
        let file = Arc::new(File::from(opened.map_err(|error| self.explain(error.into()))?));
        #[cfg(target_os = "linux")]
        if !self.kernel_reads_ahead {
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Random)?;
        }
        self.recent.truncate(OPEN_FILES_MAX - 1);
        self.recent.push_front((path.clone(), file.clone()));
        Ok(file)
    }

    fn explain(&self, error: io::Error) -> io::Error {
        match error.kind() {
            io::ErrorKind::InvalidInput if self.direct => {
                io::Error::other("this file system does not allow direct reads")
            }
            _ => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_ends_with_its_takers_copy_and_not_with_a_forked_childs() {
        let folder = tempfile::tempdir().unwrap();
        let held = LockedFile { file: File::open(folder.path()).unwrap(), process: process::id() };
        held.file.lock_shared().unwrap();
        let inherit = || LockedFile { file: held.file.try_clone().unwrap(), process: 0 };
        let (ended_child, _running_child) = (inherit(), inherit());
        let other = File::open(folder.path()).unwrap();
        drop(ended_child);
        assert!(other.try_lock().is_err());
        drop(held);
        other.try_lock().unwrap();
    }

    #[test]
    fn a_lock_that_was_waited_for_is_on_what_has_the_name_by_then() {
        let (folder, disk) = (tempfile::tempdir().unwrap(), OsDisk::new(None, false).unwrap());
        let [table, moved] = ["table", "moved"].map(|name| folder.path().join(name));
        disk.create_dir(&table).unwrap();
        let first = disk.lock(&table, LockMode::Exclusive).unwrap();
        let _second = std::thread::scope(|scope| {
            let waiting = scope.spawn(|| disk.lock(&table, LockMode::Exclusive).unwrap());
            std::thread::sleep(std::time::Duration::from_millis(50));
            disk.rename(&table, &moved).and_then(|()| disk.create_dir(&table)).unwrap();
            drop(first);
            waiting.join().unwrap()
        });
        assert!(disk.lock(&table, LockMode::IfFree).is_err());
        disk.lock(&moved, LockMode::IfFree).unwrap();
    }
}
