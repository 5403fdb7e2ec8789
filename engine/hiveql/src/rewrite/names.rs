//! The names of a `SELECT`'s columns: Hive's for unnamed ones, and no two alike.

use std::collections::HashSet;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Ident, OrderByExpr, OrderByKind, Query, Select, SelectItem, SetExpr, Visit,
    visit_expressions,
};

use crate::header::{SUFFIX_MARK, column_name, named_expr};
use crate::tree::{self, generated};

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

/// Gives a suffix to each item whose name a table's column may share: the planner cannot hold both
/// `t.k` and `k`, as beside a `*` or under `ORDER BY t.k`. This suits only the outermost query,
/// whose columns nothing else refers to.
pub(crate) fn keep_clear_of_tables(query: &mut Query) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    let keys = match query.order_by.as_mut().map(|order| &mut order.kind) {
        Some(OrderByKind::Expressions(keys)) => keys.as_mut_slice(),
        _ => &mut [],
    };
    let has_wildcard = select.projection.iter().any(is_wildcard);
    let (mut in_clauses, mut in_keys) = (Mentions::default(), Mentions::default());
    in_clauses.add(&select.group_by);
    in_clauses.add(&select.having);
    in_clauses.add(&select.qualify);
    for key in keys.iter().filter(|key| !matches!(key.expr, Expr::Identifier(_))) {
        in_keys.add(key);
    }

    for (index, item) in select.projection.iter_mut().enumerate() {
        let Some(name) = named_expr(item).map(|(_, name)| name.clone()) else { continue };
        let is_alias = matches!(item, SelectItem::ExprWithAlias { .. });
        let may_clash = match column_name(&name.value) == name.value {
            true => has_wildcard || is_alias && in_keys.qualified.contains(&name.value),
            // A user's `12:30` must not lose its end.
            false => name.quote_style == Some('`'),
        };
        let is_in_use = in_clauses.bare.contains(&name.value) || in_keys.bare.contains(&name.value);
        if may_clash && !(is_alias && is_in_use) {
            add_suffix(item, index);
            for key in keys.iter_mut() {
                if let Expr::Identifier(key) = &mut key.expr
                    && key.value == name.value
                {
                    *key = suffixed(&name.value, index);
                }
            }
        }
    }
}

/// Lets an inner query be sorted by `t.k` although one of its items is named `k`: the items get
/// suffixes, and a query around it takes them off again.
pub(crate) fn sort_under_other_names(mut query: Box<Query>) -> Box<Query> {
    let names = |query: &Query| -> Option<Vec<Ident>> {
        let items = query.body.as_select()?.projection.iter();
        items.map(|item| Some(named_expr(item)?.1.clone())).collect()
    };
    let Some(wanted) = query.order_by.as_ref().and_then(|_| names(&query)) else { return query };
    keep_clear_of_tables(&mut query);
    let Some(given) = names(&query).filter(|given| *given != wanted) else { return query };
    let restored =
        |(given, alias)| SelectItem::ExprWithAlias { expr: Expr::Identifier(given), alias };
    let items = given.into_iter().zip(wanted).map(restored).collect();
    let sorted = tree::unjoined(*tree::derived(query, false));
    tree::query(tree::select_body(tree::select(items, Some(*sorted))))
}

/// The columns that some clauses refer to, as `k` and as `t.k`.
#[derive(Default)]
struct Mentions {
    bare: HashSet<String>,
    qualified: HashSet<String>,
}

impl Mentions {
    fn add(&mut self, clause: &impl Visit) {
        let _ = visit_expressions(clause, |expr| {
            match expr {
                Expr::Identifier(name) => self.bare.extend([name.value.clone()]),
                Expr::CompoundIdentifier(parts) => {
                    self.qualified.extend(parts.last().map(|name| name.value.clone()));
                }
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
    }
}

fn add_suffix(item: &mut SelectItem, index: usize) {
    pin_names(std::slice::from_mut(item), |_| true);
    if let SelectItem::ExprWithAlias { alias, .. } = item {
        *alias = suffixed(&alias.value, index);
    }
}
