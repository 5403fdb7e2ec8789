//! HiveQL over Tenon's tables, planned on DataFusion

pub mod error;
pub mod values;

pub use error::{Error, Result};
