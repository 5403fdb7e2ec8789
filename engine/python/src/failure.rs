//! Why a call fails, and the exception that it raises.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, panic};

use arrow::error::ArrowError;
use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tenon_sql::Error as Sql;

create_exception!(tenon, Error, PyException, "The base of Tenon's exceptions.");
create_exception!(tenon, InvalidError, Error, "The statement, its data or the call is wrong.");
create_exception!(tenon, UnsupportedError, Error, "Tenon does not do what the statement asks.");
create_exception!(tenon, EngineError, Error, "The statement is fine, but could not be finished.");

static PANICS: AtomicUsize = AtomicUsize::new(0);

pub type Result<T> = std::result::Result<T, Failure>;

/// Unlike an exception, a statement's failure can be put in words without the GIL.
pub enum Failure {
    Statement(Sql),
    /// What a signal's handler has raised, which is most often `KeyboardInterrupt`.
    Signal(PyErr),
}

pub fn add_exceptions(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("Error", py.get_type::<Error>())?;
    module.add("InvalidError", py.get_type::<InvalidError>())?;
    module.add("UnsupportedError", py.get_type::<UnsupportedError>())?;
    module.add("EngineError", py.get_type::<EngineError>())
}

/// Lets a query tell whether one of its threads may have died with some of its rows.
pub fn count_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !tenon_sql::is_panic_handled() {
            PANICS.fetch_add(1, Ordering::SeqCst);
            print(panic);
        }
    }));
}

pub fn panics() -> usize {
    PANICS.load(Ordering::SeqCst)
}

/// Stands for a panic.
pub fn fault() -> Sql {
    Sql::Engine("a fault in Tenon ended the statement; please report it".into())
}

pub fn no_thread(cause: io::Error) -> Sql {
    Sql::Engine(format!("cannot start a thread: {cause}"))
}

pub fn exception(error: impl Into<Sql>) -> PyErr {
    let error = error.into();
    let text = error.to_string();
    match error {
        Sql::Invalid(_) | Sql::Name { .. } | Sql::Placed(_) => InvalidError::new_err(text),
        Sql::Unsupported(_) => UnsupportedError::new_err(text),
        Sql::Io { .. } | Sql::Engine(_) | Sql::Cancelled => EngineError::new_err(text),
    }
}

impl From<Sql> for Failure {
    fn from(error: Sql) -> Self {
        Self::Statement(error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::Statement(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Statement(error) => exception(error),
            Failure::Signal(raised) => raised,
        }
    }
}
