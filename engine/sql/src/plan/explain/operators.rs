//! DataFusion's operators, in a user's words.

use arrow::compute::SortOptions;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, displayable};

use super::tidy;

/// What an operator does, unless it only renames rows or moves them between threads.
pub(super) fn title(plan: &dyn ExecutionPlan) -> Option<String> {
    let title = if let Some(sort) = plan.downcast_ref::<SortExec>() {
        let keys = list(sort.expr().iter().map(sort_key));
        match sort.fetch() {
            Some(rows) => format!("Keep the top {rows} by {keys}"),
            None => format!("Sort by {keys}"),
        }
    } else if let Some(aggregate) = plan.downcast_ref() {
        aggregate_title(aggregate)
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        let limit = plan.fetch().map(|rows| format!(", limit {rows}"));
        format!("Filter {}{}", filter.predicate(), limit.unwrap_or_default())
    } else if let Some(Partitioning::Hash(keys, _)) =
        plan.downcast_ref().map(RepartitionExec::partitioning)
    {
        format!("Shuffle by {}", list(keys))
    } else if let Some(skip @ 1..) = plan.downcast_ref().map(GlobalLimitExec::skip) {
        let limit = plan.fetch().map(|rows| format!(", then limit {rows}"));
        format!("Skip {skip}{}", limit.unwrap_or_default())
    } else {
        match plan.name() {
            "ProjectionExec"
            | "RepartitionExec"
            | "CooperativeExec"
            | "CoalescePartitionsExec"
            | "SortPreservingMergeExec"
            | "GlobalLimitExec"
            | "LocalLimitExec" => format!("Limit {}", plan.fetch()?),
            "BoundedWindowAggExec" | "WindowAggExec" => {
                let (schema, passed_on) = (plan.schema(), plan.children()[0].schema());
                let added = &schema.fields()[passed_on.fields().len()..];
                format!("Window {}", list(added.iter().map(|field| field.name())))
            }
            "UnionExec" | "InterleaveExec" => "Union all".into(),
            "PlaceholderRowExec" => "One row".into(),
            "EmptyExec" => "No rows".into(),
            _ => (displayable(plan).one_line().to_string().trim())
                .replace("DataSourceExec: table=", "Scan the folder of ")
                .replace("DataSourceExec: path=", "Scan "),
        }
    };
    Some(tidy(&title))
}

/// Whether an operator reads all its input before it gives a row, and has much to remember.
pub(super) fn waits_for_input(plan: &dyn ExecutionPlan) -> bool {
    let ends_groups = |aggregate: &AggregateExec| {
        *aggregate.mode() != AggregateMode::Partial && !aggregate.group_expr().is_empty()
    };
    plan.is::<SortExec>() || plan.downcast_ref().is_some_and(ends_groups)
}

fn aggregate_title(aggregate: &AggregateExec) -> String {
    let how = match aggregate.mode() {
        AggregateMode::Final | AggregateMode::FinalPartitioned => {
            return "Combine the partial aggregates".into();
        }
        AggregateMode::Partial => ": partly, on each thread",
        _ => "",
    };
    let functions = list(aggregate.aggr_expr().iter().map(|function| function.name()));
    let keys = list(aggregate.group_expr().expr().iter().map(|(key, _)| key));
    let by = if keys.is_empty() { "" } else { " by " };
    format!("{}{by}{keys}{how}", format!("Aggregate {functions}").trim_end())
}

fn sort_key(key: &PhysicalSortExpr) -> String {
    let SortOptions { descending, nulls_first } = key.options;
    let order = match (descending, nulls_first) {
        (false, true) => "",
        (false, false) => " NULLS LAST",
        (true, true) => " DESC NULLS FIRST",
        (true, false) => " DESC",
    };
    format!("{}{order}", key.expr)
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
