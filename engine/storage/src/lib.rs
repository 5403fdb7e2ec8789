//! A warehouse of partitioned, bucketed, sorted tables, written and read as Arrow batches.
//!
//! ```
//! use std::sync::Arc;
//! use arrow::array::{Int32Array, RecordBatch, StringViewArray};
//! use tenon_storage::{ColumnType, Options, TableDefinition, Value, ValueFilter, Warehouse, WriteMode};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let warehouse = Warehouse::open(folder.path(), Options::default())?;
//! let definition = TableDefinition::new([("id", ColumnType::Int), ("name", ColumnType::String)])
//!     .clustered_by(&["id"], 4)?
//!     .sorted_by(&["id"])?;
//! let table = warehouse.create_table("users", definition)?;
//!
//! let snapshot = table.snapshot()?;
//! let writer = snapshot.writer(WriteMode::Append)?;
//! let ids = Arc::new(Int32Array::from(vec![3, 1, 2]));
//! let names = Arc::new(StringViewArray::from(vec!["Cy", "Ada", "Bo"]));
//! writer.write(&RecordBatch::try_new(snapshot.schema(), vec![ids, names])?)?;
//! assert_eq!(writer.commit()?.rows_added, 3);
//!
//! let second = ValueFilter::one_of(0, [Value::Int(2)]);
//! let found = table.snapshot()?.scan().named(&["name"])?.filter(second).source()?;
//! let batches = found.batches(warehouse.engine()).collect::<Result<Vec<_>, _>>()?;
//! assert_eq!(Value::at(batches[0].column(0), 0), "Bo".into());
//! # Ok::<(), tenon_storage::Error>(())
//! ```
//!
//! Four seams carry everything that is built on this crate: a [`Source`] of sorted [`Run`]s, the
//! [`Predicate`] that filters and prunes them, the [`Sink`] that takes their lazily decoded
//! [`Chunk`]s, and the [`Disk`](disk::Disk) beneath them all.

mod catalog;
mod check;
mod counters;
pub mod disk;
mod engine;
mod error;
mod hash;
mod memory;
mod read;
mod write;

pub use catalog::definition::TableDefinition;
pub use catalog::folders::Scratch;
pub use catalog::manifest::DataFile;
pub use catalog::name::TableName;
pub use catalog::outside::OutsideCommit;
pub use catalog::partition::Partition;
pub use catalog::pin::Pin;
pub use catalog::snapshot::Snapshot;
pub use catalog::table::{Table, WriteSummary};
pub use catalog::trash::{Disposal, Size, Trashed};
pub use catalog::warehouse::{StagedTable, Warehouse};
pub use check::read_footer;
pub use counters::{Counter, Counters};
pub use engine::{Engine, Options, Worker};
pub use error::{Error, Result};
pub use hash::{bucket_of, hash_rows};
pub use memory::{MemoryBudget, Reservation};
pub use read::arrangement::{Arrangement, Buckets, OrderedBy, gcd};
pub use read::chunk::{Block, Chunk, Selection};
pub use read::derived::{Expression, Projected};
pub use read::filter::{Filter, PerEntry};
pub use read::key::{Key, KeyRange, Span};
pub use read::merge::merge_sorted;
pub use read::predicate::{BucketSample, Predicate, ValueFilter, Verdict};
pub use read::scan::Scan;
pub use read::source::{BoxStream, Run, Sink, Source, Stream, chain, deferred, until_error};
pub use tenon_format::{
    Bucketing, Codes, Column, ColumnType, Compression, HashVersion, Layout, Repeat, Runs, SET_BITS,
    SortColumn, Statistics, Value, VectorLevel, WriteOptions, as_binary, gather_values, limits,
    prefetch, set_positions,
};
pub use write::commit::PreparedWrite;
pub use write::drafts::Drafts;
pub use write::fan_in::limit_fan_in;
pub use write::packing::{pack, stored_as};
pub use write::shuffle::Shuffle;
pub use write::sort::ordered_ints;
pub use write::table_writer::{TableWriter, WriteMode};
