//! The merge join, which is both smb and the last step of reduce-side.
//!
//! Each bucket group is a [`MergeRun`], which is cut into ranges of keys. In a range, [`windows`]
//! reads all the runs of both sides in step, and [`stream`] matches the keys of each window.

mod piece;
mod run;
mod stream;
mod windows;

pub(crate) use run::{MergeOrder, MergeRun};

/// A join whose output feeds a merge must settle often, because the merge holds what it has been
/// given since. So work that would give more pairs than this at once is halved first.
pub(crate) const UNSETTLED_PAIRS_MAX: usize = 1 << 20;
