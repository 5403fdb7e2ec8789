//! The grammar.

mod command;

pub(crate) use command::is_raw;

use crate::variables::Expanded;
use crate::{Error, Result, Statement};

pub(crate) fn statement(source: &Expanded) -> Result<Statement> {
    command::raw_command(&source.text)?
        .ok_or_else(|| Error::new("this statement is not supported", 0..source.text.len()))
        .map_err(|error| Error { range: source.original(error.range.clone()), ..error })
}
