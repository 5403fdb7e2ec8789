//! Tests of the SQL crate through its public interface.

mod differential;
mod fixture;
mod foreign;
mod limits;
mod names;
mod overlaps;
mod plans;
mod scripts;
mod session;
