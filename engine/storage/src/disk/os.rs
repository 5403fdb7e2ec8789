//! The operating system's files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use super::buffers::Pool;
use super::{Disk, Immediate, IoPath, Lock, LockMode, Reader};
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
        Box::new(Immediate(move |path: &Arc<Path>, range| {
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
        let file = File::open(path)?;
        match mode {
            LockMode::Shared => file.lock_shared()?,
            LockMode::Exclusive => file.lock()?,
            LockMode::IfFree => file.try_lock()?,
        }
        Ok(Box::new(LockedFile(file)))
    }
}

/// Closing the file would not be enough: a child process shares its lock from fork until exec.
struct LockedFile(File);

impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The files that a reader used last.
pub(super) struct OpenFiles {
    recent: VecDeque<(Arc<Path>, Arc<File>)>,
    pub direct: bool,
    /// Whether the kernel may guess what will be read next. A ring knows better.
    kernel_reads_ahead: bool,
}

impl OpenFiles {
    fn new(direct: bool, kernel_reads_ahead: bool) -> Self {
        Self { recent: VecDeque::new(), direct, kernel_reads_ahead }
    }

    pub fn open(&mut self, path: &Arc<Path>) -> io::Result<Arc<File>> {
        if let Some((_, file)) = self.recent.iter().find(|(known, _)| Arc::ptr_eq(known, path)) {
            return Ok(file.clone());
        }
        let mut options = File::options();
        #[cfg(target_os = "linux")]
        options.custom_flags(if self.direct { libc::O_DIRECT } else { 0 });
        let file = Arc::new(options.read(true).open(path).map_err(|error| self.explain(error))?);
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
    fn a_lock_ends_while_a_copy_of_its_file_is_still_open() {
        let folder = tempfile::tempdir().unwrap();
        let held = LockedFile(File::open(folder.path()).unwrap());
        held.0.lock_shared().unwrap();
        let _inherited = held.0.try_clone().unwrap();
        let other = File::open(folder.path()).unwrap();
        assert!(other.try_lock().is_err());
        drop(held);
        other.try_lock().unwrap();
    }
}
