//! Files that other tools share: finding, reading, writing and publishing them.
//!
//! Everything here is synchronous, and knows neither sessions nor Tenon's own tables.

mod columnar;
mod discover;
mod publish;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use columnar::is_panic_handled;
pub use discover::{absolute_path, find_files, list_folder, local_path};
pub use publish::{
    Publication, Staging, confirm, link_or_copy, move_to_loaded, replaceable_files, sync,
};
pub use read::{describe, plan_splits};
pub use tenon_text::{DataFile, Purpose, ReadOptions, RowFormat, Split, TextFormat};
pub use write::{FileFormat, FileWriter};
