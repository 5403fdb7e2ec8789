//! What `tenon cluster` and `--cluster` do in a build without them.

use tenon_sql::Session;

use crate::arguments::{Arguments, Role};
use crate::failure::{Failure, Result};

const ADVICE: &str = "this tenon was built without clusters; install it with --features cluster";

pub fn connect(_: &mut Session, _: &str) -> Result<()> {
    Err(Failure::Statement(ADVICE.into()))
}

pub fn serve(_: &Role, _: &Arguments) -> Result<()> {
    Err(Failure::Statement(ADVICE.into()))
}
