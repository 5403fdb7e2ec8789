//! The NULL rule of `IN (subquery)`, in the places where DataFusion would lose it.
//!
//! DataFusion keeps the rule only for an uncorrelated NOT IN that is a whole conjunct of a WHERE.
//! Elsewhere it takes "unknown" for "false", which is wrong under a NOT.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ExprSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Filter, LogicalPlan, LogicalPlanBuilder, Operator, exists, lit, not_exists,
    when,
};
use datafusion::optimizer::AnalyzerRule;

#[derive(Debug)]
pub(super) struct KeepNullRule;

impl AnalyzerRule for KeepNullRule {
    fn name(&self) -> &str {
        "keep_null_rule"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| match node {
            LogicalPlan::Filter(Filter { predicate, input, .. }) if has_in_subquery(&predicate) => {
                let predicate = rewrite(predicate, Place::Conjunct, input.schema())?;
                Ok(Transformed::yes(LogicalPlan::Filter(Filter::try_new(predicate, input)?)))
            }
            _ => Ok(Transformed::no(node)),
        });
        Ok(rewritten?.data)
    }
}

fn has_in_subquery(expr: &Expr) -> bool {
    matches!(expr.exists(|part| Ok(matches!(part, Expr::InSubquery(_)))), Ok(true))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Joined to the rest of the condition by AND alone.
    Conjunct,
    /// Under AND and OR, where unknown means the same as false.
    Positive,
    Anywhere,
}

fn rewrite(expr: Expr, place: Place, outer: &DFSchema) -> Result<Expr> {
    let inner_place = match &expr {
        Expr::InSubquery(test) => return rewrite_test(test, place, outer),
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => place,
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) if place != Place::Anywhere => {
            Place::Positive
        }
        _ => Place::Anywhere,
    };
    Ok(expr.map_children(|part| rewrite(part, inner_place, outer).map(Transformed::yes))?.data)
}

fn rewrite_test(test: &InSubquery, place: Place, outer: &DFSchema) -> Result<Expr> {
    let is_simple = test.subquery.outer_ref_columns.is_empty() && test.expr.any_column_refs();
    if (place != Place::Anywhere && !test.negated) || (place == Place::Conjunct && is_simple) {
        return Ok(Expr::InSubquery(test.clone()));
    }
    let from_outside = |part| match part {
        Expr::Column(column) => Ok(Transformed::yes(Expr::OuterReferenceColumn(
            outer.field_from_column(&column)?.clone(),
            column,
        ))),
        _ => Ok(Transformed::no(part)),
    };
    let value = test.expr.clone().transform_up(from_outside)?.data;
    let rows = LogicalPlanBuilder::from(test.subquery.subquery.clone()).alias("__candidates")?;
    let candidate = Expr::Column(Column::from(rows.schema().qualified_field(0)));
    let rows_where = |condition| rows.clone().filter(condition)?.build().map(Arc::new);
    let equal = rows_where(candidate.clone().eq(value.clone()))?;
    let unknown = rows_where(candidate.is_null().or(value.is_null()))?;
    match place {
        Place::Conjunct | Place::Positive => Ok(not_exists(equal).and(not_exists(unknown))),
        Place::Anywhere => when(exists(equal), lit(!test.negated))
            .when(exists(unknown), lit(ScalarValue::Boolean(None)))
            .otherwise(lit(test.negated)),
    }
}
