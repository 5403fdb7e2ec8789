//! What can go wrong with a value or a file, said in a user's words.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use arrow::error::ArrowError;

/// Why a value or a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data does not fit. The text gives the cause and the likely fix.
    #[error("{0}")]
    Invalid(String),
    /// The system refused to read or write a file.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Something that Tenon does not do. The text is a whole sentence.
    #[error("{0}")]
    Unsupported(String),
    /// Arrow could not cast or build an array.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    pub(crate) fn unsupported(feature: impl Display) -> Self {
        Self::Unsupported(format!("{feature} is not supported"))
    }

    /// For `map_err`: names the file on which an I/O call failed.
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// Says where the problem lies, unless the error already names a file.
    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Io { .. } => self,
            Self::Unsupported(message) => Self::Unsupported(format!("{place}: {message}")),
            Self::Invalid(_) | Self::Arrow(_) => Self::Invalid(format!("{place}: {self}")),
        }
    }
}
