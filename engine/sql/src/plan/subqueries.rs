//! `IN (subquery)` and `EXISTS`, in the places where DataFusion would go wrong or give up.
//!
//! DataFusion keeps IN's NULL rule only for an uncorrelated NOT IN that is a whole conjunct of a
//! WHERE. Elsewhere it takes "unknown" for "false", which is wrong under a NOT. It runs neither
//! test in a select list, and makes a Cartesian product of an uncorrelated EXISTS.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ExprSchema, Result, ScalarValue, plan_err};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Filter, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, exists,
    ident, lit, scalar_subquery, when,
};
use datafusion::optimizer::AnalyzerRule;

/// The name of the value that an IN's subquery gives, which no column of the outer query has.
const CANDIDATE: &str = "__candidate";

#[derive(Debug)]
pub(super) struct SpellOutTests;

impl AnalyzerRule for SpellOutTests {
    fn name(&self) -> &str {
        "spell_out_tests"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            let node = lift_from_on(node)?;
            let (place, outer) = match &node {
                LogicalPlan::Filter(filter) => (Place::Conjunct, filter.input.schema().clone()),
                LogicalPlan::Projection(list) => (Place::Selected, list.input.schema().clone()),
                _ => return Ok(Transformed::no(node)),
            };
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                if !expr.exists(|part| Ok(is_test(part)))? {
                    return Ok(Transformed::no(expr));
                }
                let name = names.save(&expr);
                Ok(Transformed::yes(name.restore(rewrite(expr, place, &outer)?)))
            })
        });
        Ok(rewritten?.data)
    }
}

/// Moves an inner join's ON into a WHERE if it has an IN that DataFusion would get wrong. No other
/// kind of join allows that.
fn lift_from_on(node: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Join(join @ Join { filter: Some(on), .. }) = &node else { return Ok(node) };
    let both = || join.left.schema().join(join.right.schema());
    let has_in = on.exists(|part| Ok(matches!(part, Expr::InSubquery(_))))?;
    if !has_in || rewrite(on.clone(), Place::Conjunct, &both()?)? == *on {
        return Ok(node);
    }
    if join.join_type != JoinType::Inner {
        return plan_err!(
            "this use of IN (SELECT ...) cannot be run in the ON of an outer or semi join. \
             Filter the table in a subquery first"
        );
    }
    let unfiltered = LogicalPlan::Join(Join { filter: None, ..join.clone() });
    Ok(LogicalPlan::Filter(Filter::try_new(on.clone(), Arc::new(unfiltered))?))
}

/// Refuses the subqueries of an optimized node that could not be turned into joins.
pub(super) fn refuse_leftovers(node: &LogicalPlan) -> Result<TreeNodeRecursion> {
    let is_left_over = |part: &Expr| match part {
        Expr::ScalarSubquery(query) => Ok(!query.outer_ref_columns.is_empty()),
        _ => Ok(is_test(part)),
    };
    node.apply_expressions(|expr| match expr.exists(is_left_over)? {
        true => plan_err!(
            "a subquery cannot be run in this place, or with this use of the outer query's \
             columns. Write it as a join"
        ),
        false => Ok(TreeNodeRecursion::Continue),
    })
}

fn is_test(expr: &Expr) -> bool {
    matches!(expr, Expr::InSubquery(_) | Expr::Exists(_))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Joined to the rest of a condition by AND alone.
    Conjunct,
    /// Under AND and OR, where unknown means the same as false.
    Positive,
    /// Anywhere else in a condition.
    Nested,
    /// In a select list.
    Selected,
}

fn rewrite(expr: Expr, place: Place, outer: &DFSchema) -> Result<Expr> {
    let inner_place = match (&expr, place) {
        (Expr::InSubquery(test), _) => return rewrite_in(test, place, outer),
        (Expr::Exists(Exists { subquery, negated }), _) => {
            let found = match totals(&subquery.subquery) {
                Some((_, None)) => lit(true),
                Some((aggregate, Some(having))) if !having.contains_outer() => {
                    let verdict = LogicalPlanBuilder::from(aggregate.clone())
                        .project([having.clone().alias(CANDIDATE)])?;
                    scalar_subquery(Arc::new(verdict.build()?)).is_true()
                }
                _ => has_rows(subquery.subquery.clone().into(), place)?,
            };
            return Ok(if *negated { !found } else { found });
        }
        (_, Place::Nested | Place::Selected) => place,
        (Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }), _) => place,
        (Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }), _) => Place::Positive,
        _ => Place::Nested,
    };
    Ok(expr.map_children(|part| rewrite(part, inner_place, outer).map(Transformed::yes))?.data)
}

fn rewrite_in(test: &InSubquery, place: Place, outer: &DFSchema) -> Result<Expr> {
    let is_correlated = !test.subquery.outer_ref_columns.is_empty();
    if is_correlated && let Some((_, having)) = totals(&test.subquery.subquery) {
        if having.is_some() {
            return plan_err!(
                "a correlated IN (SELECT ...) cannot have HAVING without GROUP BY. Write it as a join"
            );
        }
        let equal = Expr::eq(*test.expr.clone(), Expr::ScalarSubquery(test.subquery.clone()));
        return Ok(if test.negated { !equal } else { equal });
    }
    let unknown_is_false = matches!(place, Place::Conjunct | Place::Positive);
    let is_simple = place == Place::Conjunct && !is_correlated && test.expr.any_column_refs();
    if is_simple || (unknown_is_false && !test.negated) {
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
    let given = Expr::Column(Column::from(test.subquery.subquery.schema().qualified_field(0)));
    let rows = LogicalPlanBuilder::from(test.subquery.subquery.clone())
        .project([given.alias(CANDIDATE)])?;
    let has_row_where = |condition| has_rows(rows.clone().filter(condition)?, place);
    let equal = has_row_where(ident(CANDIDATE).eq(value.clone()))?;
    let unknown = if is_correlated && place != Place::Selected {
        has_row_where(ident(CANDIDATE).is_null().or(value.is_null()))?
    } else {
        let compares_null = test.expr.clone().is_null().and(has_rows(rows.clone(), place)?);
        has_row_where(ident(CANDIDATE).is_null())?.or(compares_null)
    };
    if unknown_is_false {
        return Ok((!equal).and(!unknown));
    }
    when(equal, lit(!test.negated))
        .when(unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(test.negated))
}

/// The aggregate with no GROUP BY that a subquery is, and its HAVING. Such an aggregate has a row
/// even where no row matches the outer one, which a semi join would miss.
fn totals(plan: &LogicalPlan) -> Option<(&LogicalPlan, Option<&Expr>)> {
    let (rows, having) = match plan {
        LogicalPlan::Projection(list) => return totals(&list.input),
        LogicalPlan::Filter(filter) => (&*filter.input, Some(&filter.predicate)),
        _ => (plan, None),
    };
    matches!(rows, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty())
        .then_some((rows, having))
}

/// Whether a subquery gives a row. One that is not correlated runs once, and stops at the first.
fn has_rows(rows: LogicalPlanBuilder, place: Place) -> Result<Expr> {
    let counted = match rows.plan().all_out_ref_exprs().is_empty() {
        true => rows.limit(0, Some(1))?,
        false if place == Place::Selected => rows,
        false => return Ok(exists(Arc::new(rows.build()?))),
    };
    let number = counted.aggregate(Vec::<Expr>::new(), [count(lit(1_i64))])?.build()?;
    Ok(scalar_subquery(Arc::new(number)).gt(lit(0_i64)))
}
