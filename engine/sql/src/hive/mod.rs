//! Hive's operators, casts and functions on DataFusion.
//!
//! Planning takes two steps. While DataFusion turns SQL into a plan it knows types only roughly,
//! so each operator and function is held as a call that merely states its type ([`configure`]).
//! Then [`resolve`] walks up the plan, and expands each call into DataFusion's own expressions
//! where those give Hive's results, and into a kernel where they do not.

mod aggregates;
mod arithmetic;
mod cast;
mod compare;
mod decimal;
mod extremes;
mod function;
mod functions;
mod kernel;
mod operand;
mod planner;
mod resolve;
#[cfg(test)]
mod tests;
mod using;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;

pub use self::functions::{SEEDED_RAND, all as scalar_functions};
pub use self::kernel::kernel;
use self::planner::HivePlanner;
pub use self::resolve::resolve;
use self::using::UsingPlanner;

/// Gives a session Hive's operators, aggregates, types and NULL order, but not its
/// [`scalar_functions`].
///
/// Call it after `with_config` and `with_default_features`, whose choices it overrides, and pass
/// each plan that the session makes from SQL through [`resolve`].
pub fn configure(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let options = builder.config().get_or_insert_default().options_mut();
    options.sql_parser.default_null_ordering = "nulls_min".into();
    // Once constants are folded, the logical plan and the physical may disagree on what can be NULL.
    options.execution.skip_physical_aggregate_schema_check = true;
    builder.aggregate_functions().get_or_insert_default().extend(aggregates::all());
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(HivePlanner));
    builder.relation_planners().get_or_insert_default().push(Arc::new(UsingPlanner));
    builder.with_type_planner(Arc::new(HivePlanner))
}
