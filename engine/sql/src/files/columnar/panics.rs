//! Catching the panics of libraries that trust their input.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// For a panic hook: whether this thread's panic comes of a damaged Parquet or ORC file. Such a
/// panic is no fault of the program, and becomes an error that names the file.
pub fn is_panic_handled() -> bool {
    IS_CATCHING.get()
}

/// What a call returns, unless it panics.
pub(super) fn caught<T>(call: impl FnOnce() -> T) -> Option<T> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(was_catching);
    outcome.ok()
}
