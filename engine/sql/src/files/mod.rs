//! Files that other tools share: finding, reading, writing and publishing text and Parquet.
//!
//! Everything here is synchronous, and knows neither sessions nor Tenon's own tables.

mod columns;
mod discover;
mod format;
mod parquet;
mod partition;
mod publish;
mod read;
#[cfg(test)]
mod tests;
mod text;
mod write;

pub use discover::{DataFile, find_files, list_folder, local_path};
pub use format::{FileFormat, RowFormat, TextFormat};
pub use publish::{Staging, move_to_loaded, replaceable_files};
pub use read::{Purpose, ReadOptions, Split, plan_splits};
pub use write::FileWriter;
