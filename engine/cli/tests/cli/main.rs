//! Tests that run the `tenon` executable.

mod arguments;
#[cfg(feature = "cluster")]
mod cluster;
mod durability;
mod formats;
mod golden;
mod memory;
mod place;
mod process;
mod scripts;
mod tools;
mod tutorial;
