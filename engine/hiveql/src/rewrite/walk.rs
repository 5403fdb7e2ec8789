//! Walking the parts of one `SELECT`.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, OrderByExpr, Select, SetExpr, TableAlias, TableFactor, TableWithJoins, VisitMut,
    VisitorMut,
};

/// Calls `visit` on each table and subquery that a `FROM` clause names.
pub(crate) fn for_each_relation(
    tables: &mut TableWithJoins,
    visit: &mut impl FnMut(&mut TableFactor),
) {
    let joined = tables.joins.iter_mut().map(|join| &mut join.relation);
    for factor in [&mut tables.relation].into_iter().chain(joined) {
        match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => {
                for_each_relation(table_with_joins, visit);
            }
            // A subquery with no alias, such as a lateral view's, lets its tables' names through.
            TableFactor::Derived { alias: None, subquery, .. } => {
                if let SetExpr::Select(select) = &mut *subquery.body {
                    select.from.iter_mut().for_each(|tables| for_each_relation(tables, visit));
                }
            }
            _ => visit(factor),
        }
    }
}

pub(crate) fn alias_slot(factor: &mut TableFactor) -> Option<&mut Option<TableAlias>> {
    match factor {
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::NestedJoin { alias, .. }
        | TableFactor::UNNEST { alias, .. } => Some(alias),
        _ => None,
    }
}

/// The name by which a query refers to a table or subquery.
pub(crate) fn relation_name(factor: &mut TableFactor) -> Option<&String> {
    match factor {
        TableFactor::Table { alias: None, name, .. } => Some(&name.0.last()?.as_ident()?.value),
        _ => Some(&alias_slot(factor)?.as_ref()?.name.value),
    }
}

/// Calls `replace` on each expression of a block and its sort keys. Inner blocks are entered if
/// `enter` says so; it may also change them.
pub(super) fn replace_expressions(
    select: &mut Select,
    keys: &mut [OrderByExpr],
    enter: impl FnMut(&mut Select) -> bool,
    replace: impl FnMut(&mut Expr),
) {
    let mut replacer = Replacer { enter, replace, entered: vec![] };
    let _ = select.visit(&mut replacer);
    replacer.entered.push(true);
    for key in keys {
        let _ = key.visit(&mut replacer);
    }
}

struct Replacer<E, R> {
    enter: E,
    replace: R,
    /// For each block that the walk is inside, outermost first, whether it was entered.
    entered: Vec<bool>,
}

impl<E: FnMut(&mut Select) -> bool, R: FnMut(&mut Expr)> VisitorMut for Replacer<E, R> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let entered = self.entered.last().is_none_or(|&outer| outer && (self.enter)(select));
        self.entered.push(entered);
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<()> {
        self.entered.pop();
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.entered.last() == Some(&true) {
            (self.replace)(expr);
        }
        ControlFlow::Continue(())
    }
}
