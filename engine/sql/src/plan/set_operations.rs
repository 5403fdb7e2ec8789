//! INTERSECT ALL and EXCEPT ALL, which pair off equal rows one by one.
//!
//! DataFusion plans them as a semi or an anti join, where one right row stands for any number.
//! Numbering each side's copies of a row, and joining on the number too, gives the right counts.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder, ident,
};
use datafusion::optimizer::AnalyzerRule;

const LEFT_COPY: &str = "__left_copy";
const RIGHT_COPY: &str = "__right_copy";

#[derive(Debug)]
pub(super) struct CountCopies;

impl AnalyzerRule for CountCopies {
    fn name(&self) -> &str {
        "count_copies"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Join(join) if keeps_copies(&join) => pair_off(join).map(Transformed::yes),
            _ => Ok(Transformed::no(node)),
        });
        Ok(rewritten?.data)
    }
}

/// Until the optimizer has run, only a set operation joins NULL to NULL.
fn keeps_copies(join: &Join) -> bool {
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && !matches!(*join.left, LogicalPlan::Distinct(_))
}

fn pair_off(mut join: Join) -> Result<LogicalPlan> {
    let numbered = |rows: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str| {
        let copy = row_number().partition_by(keys).build()?.alias(name);
        LogicalPlanBuilder::from(rows).window([copy])?.build().map(Arc::new)
    };
    let columns = join.schema.columns().into_iter().map(Expr::Column);
    let (left_keys, right_keys) = join.on.iter().cloned().unzip();
    join.left = numbered(join.left, left_keys, LEFT_COPY)?;
    join.right = numbered(join.right, right_keys, RIGHT_COPY)?;
    join.on.push((ident(LEFT_COPY), ident(RIGHT_COPY)));
    join.schema = join.left.schema().clone();
    LogicalPlanBuilder::from(LogicalPlan::Join(join)).project(columns)?.build()
}
