//! What a forked process must leave alone.

use std::process;

use tenon_sql::{Error, Result};

/// A value that only the process which made it may use or drop. A forked child has none of the
/// threads that it would wait for, and its temporary files are still the parent's.
pub struct OwnProcess<T> {
    value: Option<T>,
    process: u32,
}

impl<T> OwnProcess<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), process: process::id() }
    }

    pub fn get(&self) -> Result<&T> {
        self.value.as_ref().filter(|_| self.process == process::id()).ok_or_else(|| {
            Error::invalid(
                "a connection and its results cannot be used after a fork; call tenon.connect() \
                 in the new process",
            )
        })
    }
}

impl<T> Drop for OwnProcess<T> {
    fn drop(&mut self) {
        if self.process != process::id() {
            std::mem::forget(self.value.take());
        }
    }
}
