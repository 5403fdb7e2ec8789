//! What becomes of a subquery's ORDER BY or SORT BY.
//!
//! Its order reaches the user if only projections, filters and limits come after it. An aggregate
//! that lists its values lists them in that order, which is how Hive's users sort a `collect_list`.
//! Under a join, a union or another sort it could never show, and is dropped.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, Projection, Sort, SortExpr, ident,
};

/// The aggregates whose result shows the order of their input.
const LISTING_AGGREGATES: [&str; 4] = ["collect_list", "collect_set", "array_agg", "string_agg"];

/// Applies these rules throughout a plan.
pub fn settle(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = plan.transform_down_with_subqueries(order_hidden_columns)?.data;
    let settled = plan.transform_down_with_subqueries(|node| match node {
        LogicalPlan::Aggregate(aggregate) => {
            let node = LogicalPlan::Aggregate(list_in_order(aggregate)?);
            node.map_children(drop_sort)
        }
        LogicalPlan::Join(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Distinct(_) => node.map_children(drop_sort),
        _ => Ok(Transformed::no(node)),
    })?;
    Ok(settled.data)
}

/// DataFusion carries the columns that only a sort needs after the selected ones, in the order of a
/// hash table. A cluster needs each process to give them the same order.
fn order_hidden_columns(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Projection(selected) = &plan
        && let LogicalPlan::Sort(sort) = &*selected.input
        && let LogicalPlan::Projection(carried) = &*sort.input
        && carried.expr.len() > selected.expr.len() + 1
    {
        let mut columns = carried.expr.clone();
        columns[selected.expr.len()..].sort_by_cached_key(Expr::qualified_name);
        let carried = LogicalPlan::Projection(Projection::try_new(columns, carried.input.clone())?);
        let input = Arc::new(LogicalPlan::Sort(Sort { input: Arc::new(carried), ..sort.clone() }));
        return Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new_with_schema(
            selected.expr.clone(),
            input,
            selected.schema.clone(),
        )?)));
    }
    Ok(Transformed::no(plan))
}

/// The same rows in any order. A sort that picks the rows of a LIMIT stays.
pub fn unordered(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(drop_sort(plan)?.data)
}

fn drop_sort(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Sort(Sort { input, fetch: None, .. }) => {
            Ok(Transformed::yes(drop_sort(Arc::unwrap_or_clone(input))?.data))
        }
        _ if passes_order_on(&plan) => plan.map_children(drop_sort),
        _ => Ok(Transformed::no(plan)),
    }
}

fn passes_order_on(plan: &LogicalPlan) -> bool {
    matches!(
        plan,
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_)
    )
}

/// Makes the order of an aggregate's input the explicit ORDER BY of its listing calls.
fn list_in_order(aggregate: Aggregate) -> Result<Aggregate> {
    let lists = |expr: &Expr| {
        matches!(expr, Expr::AggregateFunction(call)
            if LISTING_AGGREGATES.contains(&call.func.name())
                && call.params.order_by.is_empty()
                && !call.params.distinct)
    };
    let has_list = |expr: &Expr| matches!(expr.exists(|part| Ok(lists(part))), Ok(true));
    if !aggregate.aggr_expr.iter().any(has_list) {
        return Ok(aggregate);
    }
    let Some((input, keys)) = with_sort_keys(&aggregate.input)? else { return Ok(aggregate) };
    let order_call = |part: Expr| match (lists(&part), part) {
        (true, Expr::AggregateFunction(mut call)) => {
            call.params.order_by = keys.clone();
            Ok(Transformed::yes(Expr::AggregateFunction(call)))
        }
        (_, other) => Ok(Transformed::no(other)),
    };
    let ordered = aggregate.aggr_expr.into_iter().map(|expr| {
        let name = NamePreserver::new_for_projection().save(&expr);
        Ok(name.restore(expr.transform_up(order_call)?.data))
    });
    Aggregate::try_new(Arc::new(input), aggregate.group_expr, ordered.collect::<Result<_>>()?)
}

/// The plan with the keys that its rows are sorted by as its last columns, if they are sorted.
fn with_sort_keys(plan: &LogicalPlan) -> Result<Option<(LogicalPlan, Vec<SortExpr>)>> {
    if let LogicalPlan::Sort(sort) = plan {
        let name = |at: usize| format!("sort key {at}");
        let keys = sort.expr.iter().enumerate();
        let added = keys.clone().map(|(at, key)| key.expr.clone().alias(name(at)));
        let columns = plan.schema().columns().into_iter().map(Expr::Column).chain(added);
        let widened = LogicalPlanBuilder::from(plan.clone()).project(columns)?.build()?;
        return Ok(Some((widened, keys.map(|(at, key)| key.with_expr(ident(name(at)))).collect())));
    }
    if !passes_order_on(plan) && !matches!(plan, LogicalPlan::Limit(_)) {
        return Ok(None);
    }
    let Some((input, keys)) = with_sort_keys(plan.inputs()[0])? else { return Ok(None) };
    let key_columns = |plan: &LogicalPlan| {
        let columns = plan.schema().columns();
        Vec::from_iter(columns[columns.len() - keys.len()..].iter().cloned().map(Expr::Column))
    };
    let widened = match plan {
        LogicalPlan::Projection(Projection { expr, .. }) => {
            let columns = [expr.clone(), key_columns(&input)].concat();
            LogicalPlan::Projection(Projection::try_new(columns, Arc::new(input))?)
        }
        _ => plan.with_new_exprs(plan.expressions(), vec![input])?,
    };
    let keys = keys.iter().zip(key_columns(&widened)).map(|(key, column)| key.with_expr(column));
    Ok(Some((widened.clone(), keys.collect())))
}
