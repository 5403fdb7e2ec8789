//! Joins with USING or NATURAL, whose keys become one column each.
//!
//! DataFusion takes either side's column for the key, even one that an outer join leaves NULL.
//! Here the merged keys are columns of their own, before all others. The join's `on` only lists
//! the columns that share a key's name, which is how DataFusion knows to take the first of them for
//! `*` and for a bare name. [`settle`] removes that list once names are resolved.

use std::sync::Arc;

use datafusion::common::{Column, NullEquality, Result, SchemaError, schema_err};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder,
};
use datafusion::sql::sqlparser::ast::{self, JoinOperator, TableFactor};
use tenon_hiveql::MERGED;

use super::functions::coalesce;
use super::planner::equals;

#[derive(Debug)]
pub struct UsingPlanner;

impl RelationPlanner for UsingPlanner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let Some((kind, names, right)) = take_last_join(&mut relation) else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let (left, right) = (context.plan(relation)?, context.plan(right)?);
        let names = names.unwrap_or_else(|| shared_names(&left, &right));
        let planned = PlannedRelation::new(join(left, right, kind, &names)?, None);
        Ok(RelationPlanning::Planned(Box::new(planned)))
    }
}

/// Makes a plain join of one that was planned here.
pub fn settle(join: &mut Join) {
    if join.join_constraint == JoinConstraint::Using {
        join.join_constraint = JoinConstraint::On;
        join.on.clear();
    }
}

/// Removes a last join that merges keys. Gives its kind, its USING names and its right side.
fn take_last_join(
    relation: &mut TableFactor,
) -> Option<(JoinType, Option<Vec<String>>, TableFactor)> {
    let TableFactor::NestedJoin { table_with_joins, alias: None } = relation else { return None };
    let (kind, constraint) = match &table_with_joins.joins.last()?.join_operator {
        JoinOperator::Join(constraint) => (JoinType::Inner, constraint),
        JoinOperator::Left(constraint) => (JoinType::Left, constraint),
        JoinOperator::Right(constraint) => (JoinType::Right, constraint),
        JoinOperator::FullOuter(constraint) => (JoinType::Full, constraint),
        JoinOperator::LeftSemi(constraint) => (JoinType::LeftSemi, constraint),
        JoinOperator::LeftAnti(constraint) => (JoinType::LeftAnti, constraint),
        JoinOperator::RightSemi(constraint) => (JoinType::RightSemi, constraint),
        JoinOperator::RightAnti(constraint) => (JoinType::RightAnti, constraint),
        _ => return None,
    };
    let text = |name: &ast::ObjectName| Some(name.0.last()?.as_ident()?.value.clone());
    let names = match constraint {
        ast::JoinConstraint::Using(names) => Some(names.iter().filter_map(text).collect()),
        ast::JoinConstraint::Natural => None,
        _ => return None,
    };
    Some((kind, names, table_with_joins.joins.pop()?.relation))
}

fn shared_names(left: &LogicalPlan, right: &LogicalPlan) -> Vec<String> {
    let mut names = Vec::new();
    for name in left.schema().fields().iter().map(|field| field.name()) {
        if right.schema().has_column_with_unqualified_name(name) && !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    names: &[String],
) -> Result<LogicalPlan> {
    let (mut equalities, mut merged, mut namesakes) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        let (left_key, right_key) = (key(&left, name)?, key(&right, name)?);
        equalities.push(equals(left_key.clone(), right_key.clone()));
        let value = match kind {
            JoinType::Inner | JoinType::Left => left_key,
            JoinType::Right => right_key,
            JoinType::Full => coalesce().call(vec![left_key, right_key]),
            _ => continue,
        };
        merged.push(value.alias_qualified(Some(MERGED), name));
        let sides = [&left, &right].map(|side| side.schema().columns_with_unqualified_name(name));
        let pair = |column: Column| (merged_key(name).into(), column.into());
        namesakes.extend(sides.into_iter().flatten().map(pair));
    }
    let joined = LogicalPlan::Join(Join::try_new(
        Arc::new(left),
        Arc::new(right),
        namesakes,
        conjunction(equalities),
        kind,
        JoinConstraint::Using,
        NullEquality::NullEqualsNothing,
        false,
    )?);
    if merged.is_empty() {
        return Ok(joined);
    }
    let mut others = joined.schema().columns();
    others.retain(|column| names.iter().all(|name| *column != merged_key(name)));
    merged.extend(others.into_iter().map(Expr::Column));
    LogicalPlanBuilder::from(joined).project(merged)?.build()
}

/// One side's column of this name: a key that is merged already, or else the only one.
fn key(side: &LogicalPlan, name: &str) -> Result<Expr> {
    let columns = side.schema().columns_with_unqualified_name(name);
    let field = Box::new(Column::from_name(name));
    match columns.as_slice() {
        [only] => Ok(only.clone().into()),
        [] => {
            schema_err!(SchemaError::FieldNotFound { field, valid_fields: side.schema().columns() })
        }
        _ if columns.contains(&merged_key(name)) => Ok(merged_key(name).into()),
        _ => schema_err!(SchemaError::AmbiguousReference { field }),
    }
}

fn merged_key(name: &str) -> Column {
    Column::new(Some(MERGED), name)
}
