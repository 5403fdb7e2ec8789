//! Telling a statement's own errors from the cluster's, once Ballista has made text of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::error::DataFusionError;
use tenon_sql::Error;

const MARK: &str = " [tenon:";

/// Why a job has failed.
#[derive(Debug)]
pub enum Failure {
    /// It would fail again.
    Final(Error),
    /// A process or its rows were lost.
    Passing(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

/// A task's error, with a copy that no quoting on the way can change.
pub fn sealed(error: &Error) -> DataFusionError {
    DataFusionError::Execution(format!(
        "{error}{MARK}{}]",
        BASE64_STANDARD.encode(error.to_string())
    ))
}

impl Failure {
    /// What the scheduler's report of a failed job means.
    pub fn reported(text: &str) -> Self {
        let unsealed = || {
            let (encoded, _) = text.rsplit_once(MARK)?.1.split_once(']')?;
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
        };
        unsealed()
            .map_or_else(|| Self::Passing(text.into()), |message| Error::Engine(message).into())
    }
}

/// What lies at the bottom of an error. The layers above it say only "transport error".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
