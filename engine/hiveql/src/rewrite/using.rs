//! Bare names of the keys that USING merges.

use std::mem;

use sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, OrderByExpr, Select, SelectItem, TableFactor,
    TableWithJoins,
};

use super::walk::replace_expressions;
use crate::tree::generated;

/// The qualifier that the planner is to give the keys which USING and NATURAL merge. It sorts
/// before any table's name.
pub const MERGED: &str = "(using)";

/// Points a block's bare `k` at the merged key. The planner would find it ambiguous in WHERE, and
/// in a subquery would take the outer query's.
pub(crate) fn qualify_merged_keys(select: &mut Select, sort_keys: &mut [OrderByExpr]) {
    let merged: Vec<Ident> = select.from.iter().flat_map(merged_keys).collect();
    let tables = mem::take(&mut select.from);
    for key in merged {
        let qualify = |expr: &mut Expr| {
            if matches!(expr, Expr::Identifier(name) if name.value == key.value) {
                *expr = Expr::CompoundIdentifier(vec![generated(MERGED), key.clone()]);
            }
        };
        let is_alias = |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { alias, .. } if alias.value == key.value);
        // In ORDER BY an alias comes before a column.
        let sort_keys =
            if select.projection.iter().any(is_alias) { &mut [] } else { &mut *sort_keys };
        replace_expressions(select, sort_keys, |_| false, qualify);
    }
    select.from = tables;
}

fn merged_keys(tables: &TableWithJoins) -> Vec<Ident> {
    let mut keys = vec![];
    for factor in tables.joins.iter().map(|join| &join.relation).chain([&tables.relation]) {
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = factor {
            keys.extend(merged_keys(table_with_joins));
        }
    }
    for join in &tables.joins {
        if let JoinOperator::Join(constraint)
        | JoinOperator::Left(constraint)
        | JoinOperator::Right(constraint)
        | JoinOperator::FullOuter(constraint) = &join.join_operator
            && let JoinConstraint::Using(names) = constraint
        {
            keys.extend(names.iter().filter_map(|name| name.0.last()?.as_ident()).cloned());
        }
    }
    keys
}
