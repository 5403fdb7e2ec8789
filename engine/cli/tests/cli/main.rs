//! Tests that run the `tenon` executable.

mod arguments;
mod durability;
mod formats;
mod golden;
mod place;
mod process;
mod scripts;
mod tools;
mod tutorial;
