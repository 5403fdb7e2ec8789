//! Tracing a plan's rows and columns back to where they come from.

use datafusion::common::TableReference;
use datafusion::logical_expr::LogicalPlan;

use super::expression::widened_column;
use super::relations::MAP_JOIN_ALIAS;
use super::table::Scanned;

const NAMELESS: &str = "the subquery";

/// The node beneath any aliases and filters, which has the same columns.
fn beneath_filters(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => beneath_filters(&alias.input),
        LogicalPlan::Filter(filter) => beneath_filters(&filter.input),
        _ => plan,
    }
}

/// The table that a plan is, but for aliases and filters.
pub(super) fn table_of(plan: &LogicalPlan) -> Option<Scanned<'_>> {
    if let LogicalPlan::TableScan(scan) = beneath_filters(plan) { Scanned::by(scan) } else { None }
}

/// The node that makes a column, which aliases, filters and projections then only pass on,
/// and the column's position there.
pub(super) fn origin(plan: &LogicalPlan, column: usize) -> (&LogicalPlan, usize) {
    match beneath_filters(plan) {
        node @ LogicalPlan::Projection(projection) => {
            let passed_on = widened_column(&projection.expr[column], projection.input.schema());
            passed_on.map_or((node, column), |column| origin(&projection.input, column))
        }
        node => (node, column),
    }
}

/// The table and the column of it that a column is.
pub(super) fn table_column(plan: &LogicalPlan, column: usize) -> Option<(Scanned<'_>, &str)> {
    let (LogicalPlan::TableScan(scan), column) = origin(plan, column) else { return None };
    Some((Scanned::by(scan)?, scan.projected_schema.field(column).name()))
}

/// Whether a MAPJOIN hint names a join's input.
pub(super) fn is_hinted(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => {
            alias.alias.table() == MAP_JOIN_ALIAS || is_hinted(&alias.input)
        }
        LogicalPlan::Filter(filter) => is_hinted(&filter.input),
        LogicalPlan::Projection(projection) => is_hinted(&projection.input),
        _ => false,
    }
}

/// Whether a name is one that planning gave, and the user has never seen.
pub(super) fn is_made_up(name: &TableReference) -> bool {
    name.table().starts_with("__") || name.table() == MAP_JOIN_ALIAS
}

/// What to call a join's input.
pub(super) fn name_of(plan: &LogicalPlan) -> String {
    const JOIN_OF: &str = "the join of ";
    match (plan, &plan.inputs()[..]) {
        (LogicalPlan::TableScan(scan), _) => {
            Scanned::by(scan).map_or_else(|| scan.table_name.to_string(), Scanned::short_name)
        }
        (LogicalPlan::SubqueryAlias(alias), [input]) => match name_of(input) {
            name if name == NAMELESS && !is_made_up(&alias.alias) => alias.alias.to_string(),
            name => name,
        },
        (LogicalPlan::Filter(_) | LogicalPlan::Projection(_), [input]) => name_of(input),
        (LogicalPlan::Join(_), [left, right]) => {
            let [left, right] = [left, right].map(|input| name_of(input));
            let [left, right] = [&left, &right].map(|name| name.trim_start_matches(JOIN_OF));
            format!("{JOIN_OF}{left} and {right}")
        }
        _ => NAMELESS.into(),
    }
}
