//! Tenon's segmented columnar file format: bytes to and from Arrow arrays. `SPEC.md` describes
//! the bytes. This crate does no I/O and starts no threads.
//!
//! To write, turn batches into [`Segment`]s, on any thread, and hand them to a [`FileEncoder`].
//! To read, parse the [`Footer`], fetch the byte ranges it gives, and open each as a [`Page`].
//! [`encode_file`] and [`decode_file`] do all of that for a file held in memory:
//!
//! ```
//! use std::sync::Arc;
//! use arrow_array::{ArrayRef, Int32Array};
//! use tenon_format::{Column, ColumnType, FileSchema, WriteOptions, decode_file, encode_file};
//!
//! let schema = FileSchema::unordered(vec![Column::new(0, "id", ColumnType::Int)]);
//! let ids: ArrayRef = Arc::new(Int32Array::from(vec![Some(7), None]));
//! let file = encode_file(&schema, &[ids.clone()], &WriteOptions::default())?;
//! assert_eq!(decode_file(file)?[0].column(0), &ids);
//! # Ok::<(), tenon_format::Error>(())
//! ```

mod codebook;
mod encoding;
mod error;
mod file;
mod footer;
mod index;
mod kernels;
pub mod limits;
mod page;
mod schema;
mod segment;
mod statistics;
mod types;
mod value;
mod values;
mod wire;

pub use codebook::Codebook;
pub use encoding::{Encoding, Repeat, as_binary};
pub use error::{Error, Result};
pub use file::{FileEncoder, decode_file, encode_file};
pub use footer::Footer;
pub use index::{CodebookInfo, PageInfo};
pub use kernels::gather::{SET_BITS, gather_flags, gather_values, set_positions};
pub use kernels::views::strings_end_to_end;
pub use kernels::{VectorLevel, copy_padded, prefetch};
pub use page::{Codes, Page, Runs};
pub use schema::{Bucketing, Column, FileSchema, HashVersion, Layout, SortColumn};
pub use segment::{Compression, Segment, WriteOptions};
pub use statistics::Statistics;
pub use types::ColumnType;
pub use value::Value;
pub use values::{Times, Values};
