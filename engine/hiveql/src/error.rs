//! What is wrong with a statement, and where.

use std::ops::Range;

use sqlparser::tokenizer::{Location, Span};

/// The result of parsing.
pub type Result<T> = std::result::Result<T, Error>;

/// A fault in a statement. [`Source::render`](crate::Source::render) shows it in place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The cause.
    pub message: String,
    /// The bytes of the statement that are at fault.
    pub range: Range<usize>,
    /// The likely fix.
    pub hint: Option<String>,
}

impl Error {
    /// An error with no hint.
    pub fn new(message: impl Into<String>, range: Range<usize>) -> Self {
        Self { message: message.into(), range, hint: None }
    }

    /// This error with a likely fix.
    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// The bytes of a statement that a span in its tree covers, given the span's two columns.
///
/// Spans count bytes along a single line, so that they survive variable substitution.
pub fn byte_range(columns: Range<u64>) -> Range<usize> {
    columns.start.saturating_sub(1) as usize..columns.end.saturating_sub(1) as usize
}

/// The inverse of [`byte_range`].
pub(crate) fn span(bytes: Range<usize>) -> Span {
    let location = |offset: usize| Location::new(1, offset as u64 + 1);
    Span::new(location(bytes.start), location(bytes.end))
}
