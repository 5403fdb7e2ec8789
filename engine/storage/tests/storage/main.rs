//! The warehouse, judged by a plain list of rows, over every kind of disk.

mod catalog;
mod concurrency;
mod crashes;
mod damage;
mod fixture;
mod hash;
mod model;
mod pairs;
mod random;
mod runs;
mod scans;
mod trash;
mod writes;
