//! Joins that hold one side in memory and stream the other past it: map, bucket-map and
//! cartesian, and a merge's hot keys.

mod broadcast;
mod group;
mod held;
mod nested;
mod probe;

pub(crate) use broadcast::broadcast;
pub(crate) use group::GroupJoin;
pub(crate) use held::{Held, held_bytes};
