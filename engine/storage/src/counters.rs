//! Counts of the work that an operator did.

use std::sync::atomic::{AtomicU64, Ordering};

/// A count that any thread can add to.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Adds to the count.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The work done by the scans, joins and writers that share these counters.
#[derive(Debug, Default)]
pub struct Counters {
    /// Table files whose footer was read.
    pub files_opened: Counter,
    /// Pages in those files, counting all columns of the same rows as one.
    pub pages: Counter,
    /// Pages whose rows were read, once for each time.
    pub pages_read: Counter,
    /// Bytes asked of the disk.
    pub bytes_read: Counter,
    /// Rows put in order by sorting, rather than by merging.
    pub rows_sorted: Counter,
    /// Rows dealt into groups by the hash of a join key.
    pub rows_shuffled: Counter,
    /// The size in memory of those rows.
    pub bytes_shuffled: Counter,
    /// Rows written to temporary files.
    pub rows_spilled: Counter,
    /// The size of those files.
    pub bytes_spilled: Counter,
    /// Pairs of rows that a Cartesian product compared.
    pub pairs_compared: Counter,
}

impl Counters {
    /// Gives each count under its field's name, and starts it again from 0.
    pub fn take(&self) -> [(&'static str, u64); 10] {
        macro_rules! named {
            ($($field:ident)*) => { [$((stringify!($field), self.$field.0.swap(0, Ordering::Relaxed))),*] };
        }
        named!(files_opened pages pages_read bytes_read rows_sorted rows_shuffled bytes_shuffled
            rows_spilled bytes_spilled pairs_compared)
    }
}
