//! Files give back their rows, and damaged ones give an error.

mod allocations;
mod damage;
mod data;
mod golden;
mod hostile;
mod pages;
mod seeds;
mod spec;
mod statistics;
