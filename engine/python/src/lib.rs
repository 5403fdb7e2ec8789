//! The native half of the `tenon` Python package, whose public classes are in `python/tenon`.
//!
//! All work is done on threads of the module's own. Python's thread only waits, without the GIL.

mod batches;
mod export;
mod failure;
mod objects;
mod parameters;
mod process;
mod rows;
mod session;
mod text;
mod wait;

use pyo3::prelude::*;

/// The command's allocator, so that a query runs here as it does there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _tenon(module: &Bound<PyModule>) -> PyResult<()> {
    failure::count_panics();
    failure::add_exceptions(module)?;
    module.add_class::<session::Session>()?;
    module.add_class::<rows::Rows>()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
