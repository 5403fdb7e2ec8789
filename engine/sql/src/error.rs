//! What can go wrong in a statement, said in a user's words.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use regex::Regex;
use tenon_text::with_hive_types;

/// Why a statement failed. `Display` gives a sentence to show to the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The statement or its data is wrong. The text gives the cause and the likely fix.
    #[error("{0}")]
    Invalid(String),
    /// The system refused to read or write a file.
    #[error("{}: {cause}{}", path.display(), likely_fix(cause))]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// The statement asks for something that Tenon does not do. The text is a whole sentence.
    #[error("{0}")]
    Unsupported(String),
    /// The statement is fine, but the engine could not finish it.
    #[error("{0}")]
    Engine(String),
    /// The statement refers to something by a name that leads nowhere, or to more than one thing.
    #[error("{message}{}", hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default())]
    Name {
        /// The name, without any qualifier.
        name: String,
        /// The cause.
        message: String,
        /// The likely fix.
        hint: Option<String>,
    },
    /// A fault in known bytes of the statement.
    #[error(transparent)]
    Placed(#[from] tenon_hiveql::Error),
    /// The statement was stopped by [`Control::cancel`](crate::Control::cancel).
    #[error("cancelled")]
    Cancelled,
}

fn likely_fix(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; make room, perhaps with PURGE TRASH or DROP TABLE ... PURGE"
        }
        _ => "",
    }
}

/// The result of a statement, or of a step of one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// An [`Error::Unsupported`] that says "`feature` is not supported".
    pub(crate) fn unsupported(feature: impl Display) -> Self {
        Self::Unsupported(format!("{feature} is not supported"))
    }

    /// For `map_err`: names the file on which an I/O call failed.
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause: Arc::new(cause) }
    }

    /// Says where the problem lies, unless the error already names a file.
    pub(crate) fn within(self, place: impl Display) -> Self {
        match self {
            Self::Invalid(message) => Self::Invalid(format!("{place}: {message}")),
            Self::Unsupported(message) => Self::Unsupported(format!("{place}: {message}")),
            Self::Engine(message) => Self::Engine(format!("{place}: {message}")),
            Self::Name { .. } | Self::Placed(_) => Self::Invalid(format!("{place}: {self}")),
            Self::Io { .. } | Self::Cancelled => self,
        }
    }

    /// Digs through the libraries' wrappers to the error that started it all.
    fn from_cause(error: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(own) = error.downcast_ref::<Self>() {
            own.clone()
        } else if let Some(error) = error.downcast_ref() {
            Self::from_datafusion(error)
        } else if let Some(error) = error.downcast_ref::<Arc<DataFusionError>>() {
            Self::from_datafusion(error)
        } else if let Some(error) = error.downcast_ref() {
            Self::from_arrow(error)
        } else if let Some(error) = error.downcast_ref() {
            Self::from_storage(error)
        } else {
            Self::Engine(error.to_string())
        }
    }

    pub(crate) fn from_datafusion(error: &DataFusionError) -> Self {
        use DataFusionError as Df;
        match error {
            Df::External(cause) => Self::from_cause(cause.as_ref()),
            Df::ArrowError(cause, _) => Self::from_arrow(cause),
            Df::Context(_, cause) | Df::Diagnostic(_, cause) => Self::from_datafusion(cause),
            Df::Shared(cause) => Self::from_datafusion(cause),
            Df::Collection(causes) if !causes.is_empty() => Self::from_datafusion(&causes[0]),
            Df::SQL(cause, _) => Self::Invalid(match cause.as_ref() {
                ParserError::TokenizerError(text) | ParserError::ParserError(text) => text.clone(),
                ParserError::RecursionLimitExceeded => "the statement nests too deeply".into(),
            }),
            Df::NotImplemented(text) => Self::not_implemented(text),
            Df::Plan(_) | Df::SchemaError(..) | Df::Execution(_) | Df::Configuration(_) => {
                Self::Invalid(reword(&error.message()))
            }
            Df::Internal(text) => Self::Engine(reword(text)),
            Df::ResourcesExhausted(text) => {
                Self::Engine(format!("out of memory; a higher --memory-limit may help. {text}"))
            }
            _ => Self::Engine(reword(&error.message())),
        }
    }

    fn from_arrow(error: &ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(cause) => Self::from_cause(cause.as_ref()),
            ArrowError::NotYetImplemented(text) => Self::not_implemented(text),
            ArrowError::DivideByZero => Self::invalid("division by zero"),
            ArrowError::CastError(_)
            | ArrowError::ParseError(_)
            | ArrowError::ComputeError(_)
            | ArrowError::ArithmeticOverflow(_)
            | ArrowError::InvalidArgumentError(_) => Self::Invalid(reword(&error.to_string())),
            _ => Self::Engine(reword(&error.to_string())),
        }
    }

    fn from_storage(error: &tenon_storage::Error) -> Self {
        use tenon_storage::Error as Storage;
        match error {
            Storage::External(cause) => Self::from_cause(cause.as_ref()),
            Storage::Io { path, source } => {
                Self::io(path)(io::Error::new(source.kind(), source.to_string()))
            }
            Storage::Invalid(_) | Storage::NotFound(_) | Storage::AlreadyExists(_) => {
                Self::Invalid(error.to_string())
            }
            Storage::Unsupported(text) => Self::Unsupported(text.clone()),
            Storage::Cancelled => Self::Cancelled,
            _ => Self::Engine(error.to_string()),
        }
    }

    fn not_implemented(text: &str) -> Self {
        let text = reword(text);
        let says_so = text.to_lowercase().contains("support");
        Self::Unsupported(if says_so { text } else { format!("not supported: {text}") })
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::from_datafusion(&error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::from_arrow(&error)
    }
}

impl From<tenon_format::Error> for Error {
    fn from(error: tenon_format::Error) -> Self {
        match error {
            tenon_format::Error::Invalid(message) => Self::Invalid(message),
            tenon_format::Error::Unsupported(_) => Self::Unsupported(error.to_string()),
            tenon_format::Error::Damaged(message) => Self::Engine(message),
        }
    }
}

impl From<tenon_text::Error> for Error {
    fn from(error: tenon_text::Error) -> Self {
        match error {
            tenon_text::Error::Invalid(message) => Self::Invalid(message),
            tenon_text::Error::Io { path, cause } => Self::Io { path, cause: Arc::new(cause) },
            tenon_text::Error::Unsupported(message) => Self::Unsupported(message),
            tenon_text::Error::Arrow(cause) => cause.into(),
        }
    }
}

impl From<tenon_storage::Error> for Error {
    fn from(error: tenon_storage::Error) -> Self {
        Self::from_storage(&error)
    }
}

impl From<Error> for tenon_storage::Error {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// Returns an [`Error::Invalid`] with this message.
macro_rules! invalid {
    ($($message:tt)+) => {
        return Err($crate::Error::Invalid(format!($($message)+)))
    };
}
pub(crate) use invalid;

/// The labels that the libraries put before a message, also when quoting one inside another, and
/// their remarks about themselves.
static LIBRARY_NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        \b(Arrow|Execution|External|Internal|Schema|Cast|Compute|Parser|Parquet|IO|Io
           |Invalid\ argument|Parquet\ argument)\ error:\ |Error\ during\ planning:\ |
        This\ feature\ is\ not\ implemented:\ |External:\ |\b(NativeType|TypeSignatureClass)::|
        \nThis\ issue\ was\ likely\ caused.*|\nColumn\ names\ are\ case\ sensitive.*";
    Regex::new(pattern).expect("the pattern is valid")
});

/// DataFusion's messages that show its insides or give no fix, and what is said instead.
static PLAINER: LazyLock<[(Regex, &str); 10]> = LazyLock::new(|| {
    [
        (
            r#"^Column in (.+?) must be in GROUP BY.*?column "(.+?)" must appear.*"#,
            "column $2 in $1 must be in GROUP BY, or inside an aggregate such as max()",
        ),
        (
            r"^Schema contains duplicate qualified field name (.+)\..*",
            "two tables in FROM are named $1; give one an alias",
        ),
        (
            r"^Cannot create filter with non-boolean predicate .* returning (.*)",
            "a condition must be BOOLEAN, not $1; compare it with a value",
        ),
        (
            r".*No function matches the given name and argument types '(\w+)\((.*?)\)'\..*",
            "$1 cannot take ($2); check its arguments, or CAST them",
        ),
        (
            r"^Function '(\w+)' failed to match any signature.*?but received (\w+).*",
            "$1 cannot take $2; check its arguments, or CAST them",
        ),
        (
            r"^Cannot (?:coerce arithmetic expression|get result type for temporal operation) (\S+ \S+ \w+).*",
            "cannot compute $1; CAST one side",
        ),
        (
            r"^Physical plan does not support logical expression (?:\w*Subquery|Exists|SetComparison|OuterRef).*",
            "a subquery of this form is not supported here; write it as a join",
        ),
        (
            r"^Physical plan does not support logical expression (\w+).*",
            "an expression of the kind $1 is not supported in this clause; compute it in a subquery",
        ),
        (r"^unnest\(\) can only be applied.*", "explode needs an array or a map; split() makes one of text"),
        (
            r"^There is only support Literal types for field at idx.*",
            "a window function's offset and default must be literals; use coalesce() around it",
        ),
    ]
    .map(|(said, plain)| (Regex::new(&format!("(?s){said}")).expect("the pattern is valid"), plain))
});

/// Rewrites a library's message in HiveQL's terms.
pub(crate) fn reword(message: &str) -> String {
    let reworded = with_hive_types(&LIBRARY_NOISE.replace_all(message, ""));
    match PLAINER.iter().find(|(said, _)| said.is_match(&reworded)) {
        Some((said, plain)) => said.replace(&reworded, *plain).into_owned(),
        None => reworded,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_a_trip_through_datafusion_and_arrow() {
        let sent = DataFusionError::from(Error::invalid("'Int32' is no number"));
        let wrapped = DataFusionError::from(ArrowError::from(sent.context("in a rule")));
        let back = Error::from(DataFusionError::Shared(Arc::new(wrapped)));
        assert!(matches!(back, Error::Invalid(text) if text == "'Int32' is no number"));
    }

    #[test]
    fn library_messages_use_hive_words() {
        let plan = "Execution error: cannot add Utf8View to Decimal128(10, 2) in Int64(1) + a";
        let error = Error::from(DataFusionError::Plan(plan.into()));
        assert_eq!(error.to_string(), "cannot add STRING to DECIMAL(10, 2) in 1 + a");
        let cast = ArrowError::CastError("from List(Int32) to Timestamp(µs)".into());
        assert_eq!(Error::from(cast).to_string(), "from ARRAY<INT> to TIMESTAMP");
    }

    #[test]
    fn io_errors_name_the_file() {
        let error = Error::io(Path::new("a/b"))(io::Error::other("disk full"));
        assert_eq!(error.to_string(), "a/b: disk full");
    }
}
