//! Tenon's segmented columnar file format: bytes to and from Arrow arrays.

mod error;
mod types;

pub use error::{Error, Result};
pub use types::ColumnType;
