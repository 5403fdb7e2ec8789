//! Tests that run the `tenon` executable.

mod arguments;
mod formats;
mod place;
mod process;
mod scripts;
mod tutorial;
