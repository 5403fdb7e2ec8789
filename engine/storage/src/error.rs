//! Errors, each saying whose problem it is.

use std::io;
use std::path::{Path, PathBuf};

use arrow::error::ArrowError;

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused or failed.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A change was made, but could not be made durable. After any other error, none was made.
    #[error("{}: {source}; the change may or may not stand, so look before repeating it", path.display())]
    Unconfirmed {
        /// The folder that could not be synced.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file does not hold what was written to it.
    #[error("{} is damaged: {problem}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where in it, and what is wrong.
        problem: String,
    },
    /// A file or a mode needs something that this build or this machine lacks.
    #[error("{0}")]
    Unsupported(String),
    /// The request or its rows make no sense.
    #[error("{0}")]
    Invalid(String),
    /// The table or database named here does not exist.
    #[error("{0} does not exist")]
    NotFound(String),
    /// The table or database named here exists.
    #[error("{0} already exists")]
    AlreadyExists(String),
    /// Another writer got there first. Nothing was changed.
    #[error("{0}; nothing was changed, so run it again")]
    Conflict(String),
    /// [`Engine::cancel`](crate::Engine::cancel) was called.
    #[error("cancelled")]
    Cancelled,
    /// An Arrow kernel, or the caller's own predicate or sink, failed.
    #[error(transparent)]
    External(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// The result of a storage operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::External(error.into())
    }
}

/// Names the file that a lower layer's error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| match source.kind() {
            io::ErrorKind::UnexpectedEof => {
                Error::Damaged { path: path.into(), problem: "it is cut short".into() }
            }
            _ => Error::Io { path: path.into(), source },
        })
    }
}

impl<T> At<T> for tenon_format::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| match error {
            tenon_format::Error::Damaged(problem) => Error::Damaged { path: path.into(), problem },
            tenon_format::Error::Invalid(problem) => Error::Invalid(problem),
            unsupported => Error::Unsupported(format!("{}: {unsupported}", path.display())),
        })
    }
}

/// Returns [`Error::Invalid`] with this message.
macro_rules! invalid {
    ($($message:tt)+) => {
        return Err($crate::Error::Invalid(format!($($message)+)))
    };
}
pub(crate) use invalid;
