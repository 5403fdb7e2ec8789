//! A file to read, and its splits: pieces that can be read at the same time, on any threads.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::error::Result;
use crate::partition::PartitionValue;

/// A file to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// What the `col=value` folders between the searched folder and the file say, outermost first.
    pub partition: Vec<PartitionValue>,
}

impl DataFile {
    /// What follows the last dot of the name, in lower case, once `.gz` is taken off.
    pub fn extension(&self) -> String {
        let name = name_of(&self.path).to_lowercase();
        name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, last)| last).to_owned()
    }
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
