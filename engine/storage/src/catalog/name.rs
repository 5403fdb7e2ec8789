//! Names of databases and tables.

use std::fmt;

use crate::Result;
use crate::error::invalid;

const NAME_BYTES_MAX: usize = 200;

/// A table and its database, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    /// The database.
    pub database: String,
    /// The table.
    pub table: String,
}

impl TableName {
    /// The database that always exists, whose tables are at the top of the warehouse.
    pub const DEFAULT_DATABASE: &str = "default";

    /// A table in a database.
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: database.to_lowercase(), table: table.to_lowercase() }
    }
}

/// Reads `table` or `database.table`.
impl From<&str> for TableName {
    fn from(name: &str) -> Self {
        let (database, table) = name.split_once('.').unwrap_or((Self::DEFAULT_DATABASE, name));
        Self::new(database, table)
    }
}

impl From<&Self> for TableName {
    fn from(name: &Self) -> Self {
        name.clone()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// Names become folders, so they hold nothing that a path gives meaning to.
pub(crate) fn check_name<'a>(name: &'a str, of: &str) -> Result<&'a str> {
    let allowed = |character: char| character == '_' || character.is_alphanumeric();
    if !(1..=NAME_BYTES_MAX).contains(&name.len()) || !name.chars().all(allowed) {
        invalid!("`{name}` cannot name a {of}: use 1 to {NAME_BYTES_MAX} letters, digits and _");
    }
    Ok(name)
}
