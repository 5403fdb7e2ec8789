//! From files to chunks: sources, scans, predicates and merges.

pub(crate) mod arrangement;
pub(crate) mod chunk;
pub(crate) mod derived;
pub(crate) mod filter;
pub(crate) mod key;
pub(crate) mod merge;
mod page_block;
pub(crate) mod paged;
pub(crate) mod predicate;
mod read_ahead;
pub(crate) mod scan;
pub(crate) mod source;
pub(crate) mod stored;
