//! Joins over Tenon's sources: five strategies behind one interface.
//!
//! A [`Join`] says what is wanted. [`Join::plan`] picks a [`Strategy`] from how the inputs are
//! bucketed and sorted, and [`Join::source`] gives the result as another
//! [`Source`](tenon_storage::Source), which can be counted, streamed or joined again.
//!
//! ```
//! # use std::sync::Arc;
//! # use arrow::array::{Int32Array, RecordBatch};
//! # use tenon_storage::{ColumnType, Options, TableDefinition, Warehouse, WriteMode};
//! use tenon_join::{Join, JoinKind, Side, Strategy};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let warehouse = Warehouse::open(folder.path(), Options::default())?;
//! # for (name, ids) in [("orders", vec![1, 2, 2, 5]), ("users", vec![1, 2, 3])] {
//! #     let table = TableDefinition::new([("id", ColumnType::Int)]).clustered_by(&["id"], 2)?;
//! #     let table = warehouse.create_table(name, table.sorted_by(&["id"])?)?.snapshot()?;
//! #     let writer = table.writer(WriteMode::Append)?;
//! #     writer.write(&RecordBatch::try_new(table.schema(), vec![Arc::new(Int32Array::from(ids))])?)?;
//! #     writer.commit()?;
//! # }
//! let scan = |name| warehouse.table(name)?.snapshot()?.scan().named(&["id"])?.source();
//! let join = Join::new(JoinKind::Inner).on(0, 0).output([(Side::Left, 0)]);
//! let (plan, joined) = join.source([scan("orders")?, scan("users")?], warehouse.engine())?;
//! assert_eq!(plan.strategy, Strategy::Smb);
//! assert_eq!(joined.count(warehouse.engine())?, 3);
//! # Ok::<(), tenon_storage::Error>(())
//! ```

mod bitmap;
mod cut;
mod emit;
mod execute;
mod hash;
mod join;
mod joined;
mod kernels;
mod keys;
mod matches;
mod merge;
mod not_in;
mod ordered;
mod plan;
mod share;
mod spec;

pub use bitmap::Bitmap;
pub use join::{Join, JoinKind, KeyPair, Side};
pub use kernels::{MergeKey, find_in_sorted};
pub use ordered::{by_bucket, in_order};
pub use plan::{Obstacle, Plan, Preferences, Shape, Strategy};
pub use share::{Share, Together};
