//! What can go wrong between bytes and arrays.

use std::fmt::Display;

/// A failure to read or write the format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes are not what a writer wrote. The text says where, and what is wrong.
    #[error("{0}")]
    Damaged(String),
    /// The bytes use something, named here, that this build does not know.
    #[error("{0} is not supported by this version of Tenon")]
    Unsupported(String),
    /// The caller's rows or description cannot be stored.
    #[error("{0}")]
    Invalid(String),
}

/// The result of reading or writing the format.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Says in which part of a file the damage lies.
    pub(crate) fn within(self, place: impl Display) -> Self {
        match self {
            Self::Damaged(problem) => Self::Damaged(format!("{place}: {problem}")),
            other => other,
        }
    }
}

/// Returns [`Error::Damaged`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Damaged(format!($($problem)+)));
        }
    };
}
pub(crate) use ensure;
