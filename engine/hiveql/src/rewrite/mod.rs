//! The changes to a `SELECT` that need all of it in view, so that DataFusion reads it as Hive does.
//! Those that concern one clause or expression are made where it is parsed.

mod grouping;
mod lateral;
mod names;
mod using;
mod walk;

pub(crate) use grouping::{resolve_grouping, sets_in_key_order};
pub(crate) use lateral::{GENERATORS, Generator, LateralView, resolve_lateral_views};
pub(crate) use names::{
    keep_clear_of_tables, make_names_unique, select_item, sort_under_other_names,
};
pub use using::MERGED;
pub(crate) use using::qualify_merged_keys;
pub(crate) use walk::{alias_slot, for_each_relation, relation_name};
