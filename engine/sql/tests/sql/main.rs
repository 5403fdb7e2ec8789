//! Tests of the SQL crate through its public interface.

mod differential;
mod fixture;
mod plans;
mod scripts;
mod session;
