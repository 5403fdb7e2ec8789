//! Values and rows as text: Hive's delimited files, CSV, TSV and JSON Lines.
//!
//! [`parse`], [`Printer`] and [`convert`] work on a whole array of values at a time. [`text_splits`]
//! reads a file for a table, and [`TextEncoder`] writes one. Everything is synchronous.
//!
//! ```
//! use tenon_format::ColumnType;
//! use tenon_text::{Printer, Rules, Spelling, parse};
//!
//! let texts = [Some("25 Dec 2023"), None].into_iter();
//! let dates = parse(texts, ColumnType::Date, Rules::Csv(Spelling::default()), false).unwrap();
//! assert_eq!(Printer::plain(&dates)?.text(0), "2023-12-25");
//! # Ok::<(), tenon_text::Error>(())
//! ```

mod columns;
mod encode;
mod error;
mod file;
mod format;
mod options;
mod partition;
mod read;
#[cfg(test)]
mod tests;
mod values;

pub use columns::{Column, FileColumns, Positions, Table, undeclared_name};
pub use encode::TextEncoder;
pub use error::{Error, Result};
pub use file::{Batches, DataFile, Keeper, Split, name_of};
pub use format::{RowFormat, TextFormat};
pub use options::{Purpose, ReadOptions};
pub use partition::{PartitionValue, folder_values, parse_folder};
pub use read::{Described, describe_text, text_splits};
pub use values::{
    Guess, Misfit, Printer, Rules, Spelling, convert, parse, parse_value, with_hive_types,
};
