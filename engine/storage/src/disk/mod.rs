//! The one door to storage: the operating system's files, read through io_uring or pread, or a
//! simulated disk that fails on demand.

mod buffers;
mod os;
#[cfg(target_os = "linux")]
mod ring;
mod simulated;

use std::any::Any;
use std::fmt::{self, Debug};
use std::io;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;
pub use os::OsDisk;
pub use simulated::SimulatedDisk;

/// Everything that Tenon does to files and folders.
pub trait Disk: Debug + Send + Sync {
    /// A reader for one thread's use.
    fn reader(&self) -> Box<dyn Reader>;
    /// A reader for a read or two that will be waited for at once, which is cheap to make.
    fn brief_reader(&self) -> Box<dyn Reader> {
        self.reader()
    }
    /// The whole of a small file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Makes a file that does not exist yet.
    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Adds to the end of a file.
    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Makes a file's bytes, or a folder's entries, durable.
    fn sync(&self, path: &Path) -> io::Result<()>;
    /// Starts writing a file's bytes out, so that its sync has less to wait for.
    fn start_sync(&self, _path: &Path) {}
    /// Makes a folder that does not exist yet, in one that does.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// The names in a folder.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
    /// Moves a file, replacing any other, or a folder, replacing only an empty one.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a file a second name.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file or an empty folder.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Locks a file or a folder, under all its names, until the lock is dropped. It is the one that
    /// the path leads to when the call returns, even if it led to another during the wait.
    fn lock(&self, path: &Path, mode: LockMode) -> io::Result<Lock>;
    /// Opens a folder, so that its files can still be read after it has been moved.
    fn open_folder(&self, path: &Path) -> io::Result<OpenFolder>;
    /// The time, which names writes and ages the trash.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

/// A folder, wherever it is by now.
pub struct OpenFolder {
    /// Where it was when it was opened.
    pub path: PathBuf,
    /// What its disk knows it by.
    pub handle: Box<dyn Any + Send + Sync>,
}

/// The path of a file to read, which may go by way of an open folder. Cheap to clone.
#[derive(Clone)]
pub struct FilePath {
    path: Arc<Path>,
    folder: Option<Arc<OpenFolder>>,
}

impl FilePath {
    /// A file at this path within a folder, however that is moved.
    pub fn within(folder: &Arc<OpenFolder>, relative: &Path) -> Self {
        Self { path: folder.path.join(relative).into(), folder: Some(folder.clone()) }
    }

    /// The handle of the open folder, if there is one, and the rest of the way from there.
    pub fn route<Handle: 'static>(&self) -> Option<(&Handle, &Path)> {
        let folder = self.folder.as_ref()?;
        folder.handle.downcast_ref().zip(self.path.strip_prefix(&folder.path).ok())
    }
}

impl<P: Into<Arc<Path>>> From<P> for FilePath {
    fn from(path: P) -> Self {
        Self { path: path.into(), folder: None }
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

/// A held lock.
pub type Lock = Box<dyn Any + Send + Sync>;

/// What kind of lock to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Waits until nobody holds it exclusively.
    Shared,
    /// Waits until nobody holds it.
    Exclusive,
    /// Exclusive, but fails with [`io::ErrorKind::WouldBlock`] rather than wait.
    IfFree,
}

/// Reads ranges of files that never change.
pub trait Reader: Send {
    /// Starts reads, which need not finish in order. Dropping a [`Read`] abandons it.
    fn start(&mut self, path: &FilePath, ranges: &[Range<u64>]) -> io::Result<Vec<Read>>;
    /// Waits for a read that this reader started. Also says whether it had to wait.
    fn finish(&mut self, read: Read) -> io::Result<(Bytes, bool)>;
}

/// A read that has been started.
#[derive(Clone, Default)]
pub struct Read(Arc<Mutex<Option<io::Result<Bytes>>>>);

impl Read {
    /// Records how the read ended.
    pub fn complete(&self, result: io::Result<Bytes>) {
        *self.0.lock().expect("nothing here panics") = Some(result);
    }

    /// How the read ended, if it has.
    pub fn take(&self) -> Option<io::Result<Bytes>> {
        self.0.lock().expect("nothing here panics").take()
    }
}

/// A reader that does each read at once, with this function.
struct Immediate<F>(F);

impl<F: FnMut(&FilePath, Range<u64>) -> io::Result<Bytes> + Send> Reader for Immediate<F> {
    fn start(&mut self, path: &FilePath, ranges: &[Range<u64>]) -> io::Result<Vec<Read>> {
        let done = |range: &Range<u64>| {
            let read = Read::default();
            read.complete(Ok(self.0(path, range.clone())?));
            Ok(read)
        };
        ranges.iter().map(done).collect()
    }

    fn finish(&mut self, read: Read) -> io::Result<(Bytes, bool)> {
        Ok((read.take().expect("the read was done when it was started")?, false))
    }
}

/// The system call that reads files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoPath {
    /// A ring for each worker, with many reads in flight.
    IoUring,
    /// One blocking read at a time.
    Pread,
}

impl fmt::Display for IoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::IoUring { "io_uring" } else { "pread" })
    }
}
