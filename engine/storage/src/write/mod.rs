//! From batches to sorted runs: in a table, in temporary files, or in memory.

mod buffer;
pub(crate) mod commit;
mod compact;
mod conform;
mod cuts;
pub(crate) mod drafts;
pub(crate) mod fan_in;
mod gather;
mod kept;
pub(crate) mod packing;
mod radix;
mod router;
mod run_writer;
pub(crate) mod shuffle;
pub(crate) mod sort;
mod sorter;
mod spill;
pub(crate) mod table_writer;
mod transaction;
