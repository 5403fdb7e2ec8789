//! Databases, tables, and the commits that change them.

mod cleanup;
pub(crate) mod definition;
mod dropped;
pub(crate) mod folders;
pub(crate) mod manifest;
pub(crate) mod name;
pub(crate) mod outside;
pub(crate) mod partition;
pub(crate) mod pin;
pub(crate) mod snapshot;
pub(crate) mod table;
pub(crate) mod trash;
pub(crate) mod warehouse;
