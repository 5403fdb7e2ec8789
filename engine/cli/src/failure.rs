//! Why the command stops, and with which exit status.

use std::path::Path;
use std::sync::Mutex;
use std::{io, panic};

use tenon_sql::Error;

/// The exit status of a process that Ctrl-C has ended, as shells give it.
pub const INTERRUPTED_STATUS: i32 = 130;

/// The source line of the first panic that the user has not been told of.
static PANIC_PLACE: Mutex<Option<String>> = Mutex::new(None);

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A statement, a setting or a script is at fault.
    #[error("{0}")]
    Statement(String),
    /// The system has refused something that the command cannot go on without.
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
    /// Whoever reads the rows has seen enough.
    #[error("the output is closed")]
    OutputClosed,
    #[error("cancelled")]
    Cancelled,
    /// The last statement has failed, and the user has been told.
    #[error("the last statement failed")]
    Reported,
}

impl Failure {
    /// For `map_err`: says what could not be done.
    pub fn system(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }

    /// Stands for the panic that has just been caught.
    pub fn of_panic() -> Self {
        Self::at_fault(take_panic_place().as_deref().unwrap_or("an unknown place"))
    }

    /// Stands for a panic on any thread since the last look, if there was one.
    pub fn of_unseen_panic() -> Option<Self> {
        take_panic_place().as_deref().map(Self::at_fault)
    }

    fn at_fault(place: &str) -> Self {
        Self::Statement(format!("a fault in Tenon ended the statement; please report it ({place})"))
    }

    pub fn exit_status(&self) -> i32 {
        if matches!(self, Self::Cancelled) { INTERRUPTED_STATUS } else { 1 }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::Cancelled,
            other => Self::Statement(other.to_string()),
        }
    }
}

/// Keeps a panic's place for one plain line, instead of printing its message and backtrace.
pub fn record_panics() {
    panic::set_hook(Box::new(|panic| {
        let fault = panic.location().filter(|_| !tenon_sql::is_panic_handled());
        if let (Some(place), Ok(mut first)) = (fault, PANIC_PLACE.lock()) {
            let file = Path::new(place.file()).file_stem().unwrap_or_default();
            first.get_or_insert(format!("{}:{}", file.display(), place.line()));
        }
    }));
}

fn take_panic_place() -> Option<String> {
    PANIC_PLACE.lock().ok()?.take()
}
