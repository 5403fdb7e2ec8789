//! `GROUPING__ID`, grouping sets, and numbers and casts in `GROUP BY`.

use std::mem;
use std::ops::{ControlFlow, Range};

use sqlparser::ast::{
    CastKind, DataType, Expr, GroupByExpr, OrderByExpr, Select, SelectItem, Value,
    visit_expressions,
};

use super::names::pin_names;
use super::walk::replace_expressions;
use crate::{Error, Result, tree};

const GROUPING_ID: &str = "grouping__id";
const COMMON_AGGREGATES: [&str; 7] =
    ["count", "sum", "min", "max", "avg", "collect_set", "collect_list"];

/// The sets of `GROUP BY a, b GROUPING SETS (...)`, as one key.
///
/// `GROUPING__ID` numbers its bits by the keys' order, which the sets alone may not show. So the
/// keys stay in the tree, as a tuple around the sets, until [`resolve_grouping`] has read them.
pub(crate) fn sets_in_key_order(
    keys: &[Expr],
    mut sets: Vec<Vec<Expr>>,
    range: Range<usize>,
) -> Result<Expr> {
    for member in sets.iter_mut().flatten().filter(|member| !keys.contains(member)) {
        if let Some(key) = keys.iter().find(|key| is_same_column(key, member)) {
            member.clone_from(key);
        }
    }
    if let Some(unused) = keys.iter().find(|key| !sets.iter().any(|set| set.contains(key))) {
        return Err(Error::new(format!("{unused} is in no grouping set"), range)
            .with_hint("add it to a set, or remove it from GROUP BY"));
    }
    Ok(Expr::Tuple(keys.iter().cloned().chain([Expr::GroupingSets(sets)]).collect()))
}

/// Whether one is `k` and the other `t.k`.
fn is_same_column(first: &Expr, second: &Expr) -> bool {
    match (first, second) {
        (Expr::Identifier(name), Expr::CompoundIdentifier(parts))
        | (Expr::CompoundIdentifier(parts), Expr::Identifier(name)) => parts.last() == Some(name),
        _ => false,
    }
}

/// The planner tells keys apart by names that leave casts out, so `k` and `CAST(k AS INT)` would
/// clash. In a block that has several keys, each cast becomes `cast(that cast, 'INT')`.
fn name_casts(select: &mut Select, sort_keys: &mut [OrderByExpr]) {
    let GroupByExpr::Expressions(keys, _) = &select.group_by else { return };
    let mut columns = vec![];
    keys.iter().for_each(|key| collect_columns(key, &mut columns));
    if columns.len() < 2 {
        return;
    }
    // Tables and filters come before grouping, and stay as they are.
    let before = (mem::take(&mut select.from), select.selection.take());
    let name = |expr: &mut Expr| {
        if let Expr::Cast { kind: CastKind::TryCast, data_type, .. } = &*expr {
            *expr =
                *tree::call("cast", [Box::new(expr.clone()), tree::string(data_type.to_string())]);
        }
    };
    replace_expressions(select, sort_keys, |_| false, name);
    (select.from, select.selection) = before;
}

pub(crate) fn resolve_grouping(select: &mut Select, sort_keys: &mut [OrderByExpr]) {
    name_casts(select, sort_keys);
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return };
    for key in keys.iter_mut() {
        if is_constant_number(key, &select.projection) {
            *key = *tree::cast(Box::new(key.clone()), DataType::Int(None));
        }
    }
    if !keys.iter().any(|key| {
        matches!(key, Expr::Tuple(_) | Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_))
    }) {
        return;
    }
    let mut columns = vec![];
    keys.iter().for_each(|key| collect_columns(key, &mut columns));
    if let [Expr::Tuple(keys_then_sets)] = keys.as_mut_slice() {
        *keys = keys_then_sets.pop().into_iter().collect();
    }

    let id = tree::call("grouping", columns.into_iter().map(Box::new));
    let is_id = |expr: &Expr| matches!(expr, Expr::Identifier(name) if name.value == GROUPING_ID);
    pin_names(&mut select.projection, is_id);
    let replace = |expr: &mut Expr| {
        if is_id(expr) {
            expr.clone_from(&id);
        }
    };
    replace_expressions(select, sort_keys, |_| false, replace);
}

/// Adds what a key groups by, in the order of first mention.
fn collect_columns(key: &Expr, columns: &mut Vec<Expr>) {
    match key {
        Expr::Tuple(keys) => keys.iter().for_each(|key| collect_columns(key, columns)),
        Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
            sets.iter().flatten().for_each(|key| collect_columns(key, columns));
        }
        _ if columns.contains(key) => {}
        _ => columns.push(key.clone()),
    }
}

/// To Hive `GROUP BY 1` is a constant, unless a setting makes it a position; to the planner it is a
/// position. Where it cannot be one, it is Hive's constant, so scripts of both kinds run.
fn is_constant_number(key: &Expr, items: &[SelectItem]) -> bool {
    let Expr::Value(literal) = key else { return false };
    let Value::Number(digits, _) = &literal.value else { return false };
    let Ok(position) = digits.parse::<usize>() else { return false };
    let find_aggregate = |expr: &Expr| match expr {
        Expr::Function(call) if COMMON_AGGREGATES.contains(&&*call.name.to_string()) => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    !items.iter().any(super::names::is_wildcard)
        && items
            .get(position.wrapping_sub(1))
            .is_none_or(|item| visit_expressions(item, find_aggregate).is_break())
}
