//! A HiveQL parser: text in, typed statements out.
//!
//! [`split`] cuts a script into [`Source`]s. [`Source::parse`] substitutes variables and gives a
//! [`Statement`], or an [`Error`] that [`Source::render`] shows in its place in the script.
//!
//! ```
//! use tenon_hiveql::{Statement, split};
//!
//! for source in split("SET hivevar:db = ${db}; RESET;") {
//!     match source.parse(|_namespace, _name| Some("sales".into())) {
//!         Ok(Statement::Set { value, .. }) => assert_eq!(value, "sales"),
//!         Ok(other) => assert_eq!(other, Statement::Reset(vec![])),
//!         Err(error) => panic!("{}", source.render(&error)),
//!     }
//! }
//! ```
//!
//! Queries come out as [`sqlparser`] trees, in a form that means to DataFusion's planner what the
//! text means to Hive. Names are in lower case everywhere.
//!
//! The grammar is this crate's own, because sqlparser's refuses valid HiveQL (`HAVING` before
//! `SORT BY`, a lateral view before a join, a sample on two columns), binds operators differently,
//! and accepts other dialects' clauses that DataFusion then drops without a word.

mod annotations;
mod error;
mod header;
mod keywords;
mod lexer;
mod parameters;
mod parser;
mod quote;
mod rewrite;
mod script;
mod statement;
mod tree;
mod variables;

pub use annotations::{Annotations, Sample, SampleKey, take_annotations};
pub use error::{Error, Result, byte_range};
pub use header::{Header, column_name};
pub use keywords::KEYWORDS;
pub use parameters::{Parameter, Parameters};
pub use parser::{BY_PATH, CHAIN_MAX, NESTING_MAX};
pub use quote::{backticked, escaped, quoted};
pub use rewrite::MERGED;
pub use script::{Source, is_complete, split};
pub use statement::*;
pub use variables::Namespace;

/// Parses one statement, with no variables. A final `;` is allowed.
pub fn parse(text: &str) -> Result<Statement> {
    parser::statement(&variables::Expanded::verbatim(text))
}

/// Parses a [`ViewDefinition::text`] again. Unlike [`parse`], it keeps every name that an
/// enclosing query could refer to.
pub fn parse_view(text: &str) -> Result<Query> {
    parser::view(&variables::Expanded::verbatim(text))
}

/// Parses `table` or `database.table`.
pub fn parse_table_name(text: &str) -> Result<TableName> {
    parser::table_name(&variables::Expanded::verbatim(text))
}
