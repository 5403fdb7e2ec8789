//! HiveQL over Tenon's tables, planned on DataFusion

pub mod error;
pub mod files;
pub mod hive;
pub mod values;

pub use error::{Error, Result};
