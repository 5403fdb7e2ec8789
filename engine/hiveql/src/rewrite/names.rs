//! The names of a `SELECT`'s columns: Hive's for unnamed ones, and no two alike.

use std::collections::HashSet;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Ident, OrderByExpr, OrderByKind, Query, Select, SelectItem, SetExpr, visit_expressions,
};

use crate::header::{SUFFIX_MARK, column_name, named_expr};
use crate::tree::generated;

/// The item at `index` of a select list. Hive names one that is no bare column `_c0`, `_c1`, ...
pub(crate) fn select_item(expr: Expr, alias: Option<Ident>, index: usize) -> SelectItem {
    match (alias, &expr) {
        (Some(alias), _) => SelectItem::ExprWithAlias { expr, alias },
        (None, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) => SelectItem::UnnamedExpr(expr),
        (None, _) => SelectItem::ExprWithAlias { expr, alias: generated(format!("_c{index}")) },
    }
}

/// `name:number`, which [`column_name`] turns back into `name`.
pub(super) fn suffixed(name: &str, number: usize) -> Ident {
    generated(format!("{name}{SUFFIX_MARK}{number}"))
}

pub(super) fn is_wildcard(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

/// Lets the columns that are about to be replaced keep their names.
pub(super) fn pin_names(items: &mut [SelectItem], is_replaced: impl Fn(&Expr) -> bool) {
    for item in items {
        if let Some((expr, name)) = named_expr(item).filter(|(expr, _)| is_replaced(expr)) {
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: name.clone() };
        }
    }
}

/// Gives a suffix to each item whose name an earlier one has.
pub(crate) fn make_names_unique(select: &mut Select, keys: &mut [OrderByExpr]) {
    let mut taken = HashSet::new();
    for (index, item) in select.projection.iter_mut().enumerate() {
        if named_expr(item).is_some_and(|(_, name)| !taken.insert(name.value.clone())) {
            add_suffix(item, index);
        }
    }
    // A sort key that repeats an item refers to it by name, which works under DISTINCT too.
    for key in
        keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Value(_) | Expr::Identifier(_)))
    {
        let item = select
            .projection
            .iter()
            .find(|item| named_expr(item).is_some_and(|(expr, _)| *expr == key.expr));
        if let Some(SelectItem::ExprWithAlias { alias, .. }) = item {
            key.expr = Expr::Identifier(alias.clone());
        }
    }
}

/// Gives a suffix to each item beside a `*`, which may bring a column of the same name. This suits
/// only the outermost query, whose columns nothing else refers to.
pub(crate) fn keep_clear_of_wildcards(query: &mut Query) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    let has_wildcard = select.projection.iter().any(is_wildcard);
    let mut keys = match query.order_by.as_mut().map(|order| &mut order.kind) {
        Some(OrderByKind::Expressions(keys)) => keys.iter_mut().map(|key| &mut key.expr).collect(),
        _ => vec![],
    };
    let mut mentioned = HashSet::new();
    let mut note = |expr: &Expr| {
        if let Expr::Identifier(name) = expr {
            mentioned.insert(name.value.clone());
        }
        ControlFlow::<()>::Continue(())
    };
    let _ = visit_expressions(&select.group_by, &mut note);
    let compound_keys =
        keys.iter().map(|key| &**key).filter(|key| !matches!(key, Expr::Identifier(_)));
    for expr in select.having.iter().chain(&select.qualify).chain(compound_keys) {
        let _ = visit_expressions(expr, &mut note);
    }

    for (index, item) in select.projection.iter_mut().enumerate() {
        let Some(name) = named_expr(item).map(|(_, name)| name.clone()) else { continue };
        let needs_suffix = match column_name(&name.value) == name.value {
            true => has_wildcard,
            // A user's `12:30` must not lose its end.
            false => name.quote_style == Some('`'),
        };
        let is_alias = matches!(item, SelectItem::ExprWithAlias { .. });
        if needs_suffix && !(is_alias && mentioned.contains(&name.value)) {
            add_suffix(item, index);
            for key in &mut keys {
                if let Expr::Identifier(key) = key
                    && key.value == name.value
                {
                    *key = suffixed(&name.value, index);
                }
            }
        }
    }
}

fn add_suffix(item: &mut SelectItem, index: usize) {
    pin_names(std::slice::from_mut(item), |_| true);
    if let SelectItem::ExprWithAlias { alias, .. } = item {
        *alias = suffixed(&alias.value, index);
    }
}
