//! Tests of the SQL crate through its public interface.

mod cluster;
mod differential;
mod fixture;
mod foreign;
mod limits;
mod names;
mod overlaps;
mod plain_cluster;
mod plans;
mod scripts;
mod session;
