//! Tests of the SQL crate through its public interface.

mod fixture;
mod scripts;
mod session;
