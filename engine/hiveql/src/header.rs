//! The names of a query's columns, as a user sees them.

use sqlparser::ast::{Expr, Ident, Query, Select, SelectItem, SetExpr};

use crate::MERGED;

/// Starts the suffix that keeps a column's name unique. Hive allows no `:` in a column's name.
pub(crate) const SUFFIX_MARK: char = ':';

/// A planned column's name without the suffix that keeps it unique: `k` for `k:1`.
pub fn column_name(planned: &str) -> &str {
    match planned.rsplit_once(SUFFIX_MARK) {
        Some((name, suffix)) if suffix.parse::<usize>().is_ok() => name,
        _ => planned,
    }
}

/// Gives the names that `hive.cli.print.header` prints for a query.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The planned and the printed name of each column that does not come from a `*`.
    listed: Vec<(String, String)>,
}

impl Header {
    pub(crate) fn of(query: &Query) -> Self {
        let items = first_select(&query.body).into_iter().flat_map(|select| &select.projection);
        Self { listed: items.filter_map(planned_and_printed).collect() }
    }

    /// The heading of a planned column, given its table's name or alias and its own name:
    /// `t.k` for `*` or `t.k`, `k` for `k`, and `_c1` for an unnamed second column.
    pub fn heading(&self, table: Option<&str>, planned: &str) -> String {
        match (
            self.listed.iter().find(|(name, _)| name == planned),
            table.filter(|table| *table != MERGED),
        ) {
            (Some((_, printed)), _) => printed.clone(),
            (None, Some(table)) => format!("{table}.{}", column_name(planned)),
            (None, None) => column_name(planned).into(),
        }
    }
}

fn first_select(body: &SetExpr) -> Option<&Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::Query(query) => first_select(&query.body),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

fn planned_and_printed(item: &SelectItem) -> Option<(String, String)> {
    let (expr, planned) = named_expr(item)?;
    let name = column_name(&planned.value);
    let has_own_alias = matches!(item, SelectItem::ExprWithAlias { .. }) && name == planned.value;
    let printed = match expr {
        Expr::CompoundIdentifier(parts) if !has_own_alias => match parts.as_slice() {
            [.., table, column] if column.value == name && table.value != MERGED => {
                format!("{}.{name}", table.value)
            }
            _ => name.into(),
        },
        _ => name.into(),
    };
    Some((planned.value.clone(), printed))
}

/// A select item's expression and the name that the planner gives it, if it has one.
pub(crate) fn named_expr(item: &SelectItem) -> Option<(&Expr, &Ident)> {
    match item {
        SelectItem::ExprWithAlias { expr, alias } => Some((expr, alias)),
        SelectItem::UnnamedExpr(expr @ Expr::Identifier(name)) => Some((expr, name)),
        SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(parts)) => {
            Some((expr, parts.last()?))
        }
        _ => None,
    }
}
