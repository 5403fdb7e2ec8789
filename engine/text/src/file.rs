//! A file to read, and its splits: pieces that can be read at the same time, on any threads.

use std::borrow::Cow;
use std::fmt;
use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::RecordBatch;

use crate::error::{Error, Result};
use crate::partition::PartitionValue;

/// A file to read.
#[derive(Clone, Debug)]
pub struct DataFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// What the `col=value` folders between the searched folder and the file say, outermost first.
    pub partition: Vec<PartitionValue>,
    /// Tells it from a file that takes its name later. Fit to be a file's name.
    pub identity: String,
    /// Where to find it if it is replaced before it has been read.
    pub keeper: Option<Arc<dyn Keeper>>,
}

/// Keeps replaced files for those who still read them.
pub trait Keeper: fmt::Debug + Send + Sync {
    /// Opens the file that had this identity.
    fn open(&self, identity: &str) -> Option<File>;
}

impl DataFile {
    /// The file at a path, in no partition.
    pub fn new(path: &Path, metadata: &Metadata) -> Self {
        let (bytes, identity) = (metadata.len(), identity_of(metadata));
        Self { path: path.into(), bytes, partition: Vec::new(), identity, keeper: None }
    }

    /// Opens this very file, and never another that has its name by now.
    pub fn open(&self) -> Result<File> {
        match File::open(&self.path).and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, file)) if identity_of(&metadata) == self.identity => return Ok(file),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::io(&self.path)(error));
            }
            _ => {}
        }
        self.keeper.as_ref().and_then(|keeper| keeper.open(&self.identity)).ok_or_else(|| {
            let path = self.path.display();
            Error::invalid(format!(
                "{path} was replaced or removed during the statement; run it again"
            ))
        })
    }

    /// What follows the last dot of the name, in lower case, once `.gz` is taken off.
    pub fn extension(&self) -> String {
        let name = name_of(&self.path).to_lowercase();
        name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, last)| last).to_owned()
    }

    pub(crate) fn is_named_json(&self) -> bool {
        matches!(&*self.extension(), "json" | "jsonl" | "ndjson")
    }
}

/// The time of birth is part of it, since a deleted file's number is soon given to another.
fn identity_of(metadata: &Metadata) -> String {
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    format!("{:x}-{:x}-{:x}", metadata.dev(), metadata.ino(), born.unwrap_or_default().as_nanos())
}

/// The last component of a path.
pub fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The rows of a split, in the table's types. Nothing follows an error.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A part of a file. It holds no open file, and can be read any number of times.
#[derive(Clone)]
pub struct Split {
    bytes: u64,
    open: Arc<dyn Fn() -> Result<Batches> + Send + Sync>,
}

impl Split {
    /// A split of about `bytes` bytes, whose rows `open` gives.
    pub fn new(bytes: u64, open: impl Fn() -> Result<Batches> + Send + Sync + 'static) -> Self {
        Self { bytes, open: Arc::new(open) }
    }

    /// About how much of its file this split is, for showing progress and sharing out work.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The split's rows. No file is touched until the first batch is asked for.
    pub fn read(&self) -> Batches {
        let open = self.open.clone();
        let opened = std::iter::once_with(move || open());
        until_error(
            opened.flat_map(|batches| {
                batches.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
            }),
        )
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

fn until_error(mut batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Batches {
    let mut failed = false;
    Box::new(std::iter::from_fn(move || {
        if failed { None } else { batches.next().inspect(|batch| failed = batch.is_err()) }
    }))
}
