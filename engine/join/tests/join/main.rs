//! Every strategy against a nested loop, and what the merge promises beyond its rows.

mod chains;
mod differential;
mod promises;
mod tables;
