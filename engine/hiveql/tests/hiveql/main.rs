//! The parser, through its public interface.

mod errors;
mod parameters;
mod queries;
mod robustness;
mod scripts;
mod statements;

use tenon_hiveql::{Query, Statement, split};

/// The statement, or a panic that shows why it does not parse.
#[track_caller]
fn statement(text: &str) -> Statement {
    let source = split(text)[0];
    source.parse(|_, _| None).unwrap_or_else(|error| panic!("{}", source.render(&error)))
}

#[track_caller]
fn query(text: &str) -> Query {
    match statement(text) {
        Statement::Query(query) => query,
        other => panic!("not a query: {other:?}"),
    }
}
