//! `explode` and `LATERAL VIEW`, as `unnest`.
//!
//! `t LATERAL VIEW explode(x) v AS c` becomes `(SELECT *, unnest(x) AS c FROM t)`. That subquery
//! has no alias, so `t.k` still resolves; but nothing can give `c` a qualifier, so each `v.c` is
//! replaced.

use std::mem;
use std::ops::Range;

use sqlparser::ast::{
    DataType, Expr, Ident, OrderByExpr, Select, SelectItem, TableWithJoins, Value,
};

use super::names::{pin_names, suffixed};
use super::walk::{for_each_relation, relation_name, replace_expressions};
use crate::lexer::is_word_part;
use crate::tree::{self, call, cast};
use crate::{Error, Result};

pub(crate) const GENERATORS: [&str; 3] = ["EXPLODE", "POSEXPLODE", "JSON_TUPLE"];

/// A call of one of the [`GENERATORS`].
pub(crate) struct Generator {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub range: Range<usize>,
}

impl Generator {
    /// Its columns, under the given names or else Hive's. If `is_outer`, an empty or NULL
    /// collection gives one row of NULLs instead of none.
    pub fn columns(self, names: Vec<Ident>, is_outer: bool) -> Result<Vec<(Ident, Expr)>> {
        let unnest = |list| call(if is_outer { "unnest_outer" } else { "unnest" }, [list]);
        let copy = |expr: &Expr| Box::new(expr.clone());
        let is_map = |expr: &Expr| {
            names.len() == 2
                || matches!(expr, Expr::Function(call) if call.name.to_string().ends_with("map"))
        };
        let columns: Vec<(String, _)> = match (self.name.as_str(), self.arguments.as_slice()) {
            ("explode", [map]) if is_map(map) => vec![
                ("key".into(), unnest(call("map_keys", [copy(map)]))),
                ("value".into(), unnest(call("map_values", [copy(map)]))),
            ],
            ("explode", [list]) => vec![("col".into(), unnest(copy(list)))],
            ("posexplode", [list]) => {
                let length = cast(call("array_length", [copy(list)]), DataType::BigInt(None));
                let positions = unnest(call("range", [tree::number(0), length]));
                let positions = cast(positions, DataType::Int(None));
                vec![("pos".into(), positions), ("val".into(), unnest(copy(list)))]
            }
            ("json_tuple", [json, keys @ ..]) if !keys.is_empty() => {
                let column = |(index, key)| {
                    let path = json_path(key).ok_or_else(|| self.bad_arguments())?;
                    Ok((format!("c{index}"), call("get_json_object", [copy(json), path])))
                };
                keys.iter().enumerate().map(column).collect::<Result<_>>()?
            }
            _ => return Err(self.bad_arguments()),
        };
        if !names.is_empty() && names.len() != columns.len() {
            let (name, wanted, given) = (self.name, columns.len(), names.len());
            let message = format!("{name}() needs {wanted} column names here, but has {given}");
            return Err(Error::new(message, self.range));
        }
        let mut names = names.into_iter();
        let named = |(default, expr): (String, Box<Expr>)| {
            (names.next().unwrap_or_else(|| Ident::new(default)), *expr)
        };
        Ok(columns.into_iter().map(named).collect())
    }

    fn bad_arguments(&self) -> Error {
        let wanted = match self.name.as_str() {
            "json_tuple" => "JSON text, then quoted keys of letters, digits, _ and -",
            _ => "one argument",
        };
        Error::new(format!("{}() takes {wanted}", self.name), self.range.clone())
    }
}

fn json_path(key: &Expr) -> Option<Box<Expr>> {
    let Expr::Value(literal) = key else { return None };
    let Value::SingleQuotedString(key) = &literal.value else { return None };
    key.chars().all(|c| is_word_part(c) || c == '-').then(|| tree::string(format!("$.{key}")))
}

/// A lateral view that a block's expressions may refer to.
#[derive(Clone)]
pub(crate) struct LateralView {
    alias: String,
    columns: Vec<Ident>,
    /// The tokens of the view and of the tables that it extends.
    pub tokens: Range<usize>,
    /// Whether a `SELECT *` elsewhere has already settled its columns' names.
    pub is_shared: bool,
}

impl LateralView {
    /// Extends the tables' rows by a generator's columns.
    pub fn apply(
        tables: &mut TableWithJoins,
        alias: String,
        columns: Vec<(Ident, Expr)>,
        tokens: Range<usize>,
    ) -> Self {
        let names = columns.iter().map(|(name, _)| name.clone()).collect();
        let view = Self { alias, columns: names, tokens, is_shared: false };
        let items = columns.into_iter().map(|(name, expr)| SelectItem::ExprWithAlias {
            expr,
            alias: view.private_name(&name),
        });
        let inner = mem::replace(tables, *tree::unjoined(*tree::table(vec![], None)));
        let select =
            tree::select([tree::wildcard()].into_iter().chain(items).collect(), Some(inner));
        tables.relation = *tree::derived(tree::query(tree::select_body(select)), false);
        view
    }

    /// A name for a column that clashes with no table's and no other view's.
    fn private_name(&self, column: &Ident) -> Ident {
        suffixed(&column.value, self.tokens.end)
    }

    /// The column that an expression such as `v.c` names, if it is one of this view's.
    fn column(&self, expr: &Expr) -> Option<&Ident> {
        let Expr::CompoundIdentifier(parts) = expr else { return None };
        let [table, name] = parts.as_slice() else { return None };
        self.columns.iter().find(|column| table.value == self.alias && column.value == name.value)
    }

    /// Turns `v.*` into `v.a, v.b`.
    fn expand(&self, item: SelectItem) -> Vec<SelectItem> {
        let alias = Ident::new(&self.alias);
        let column = |name: &Ident| {
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(vec![alias.clone(), name.clone()]))
        };
        let is_whole_view = matches!(item, SelectItem::QualifiedWildcard(..))
            && item.to_string().replace('`', "") == format!("{alias}.*");
        if is_whole_view { self.columns.iter().map(column).collect() } else { vec![item] }
    }
}

/// Points a block's `v.c` at its views' columns. A column keeps its private name, and so may share
/// its real one with a table's, unless a bare `c` or an outer query `needs_name`.
pub(crate) fn resolve_lateral_views(
    select: &mut Select,
    keys: &mut [OrderByExpr],
    views: &[LateralView],
    needs_name: impl Fn(&LateralView, &str) -> bool,
) {
    for view in views {
        let is_public = |column: &&Ident| view.is_shared || needs_name(view, &column.value);
        let public: Vec<_> = view.columns.iter().filter(is_public).collect();
        let items = mem::take(&mut select.projection);
        select.projection = items.into_iter().flat_map(|item| view.expand(item)).collect();
        pin_names(&mut select.projection, |expr| view.column(expr).is_some());

        let enter = |inner: &mut Select| {
            for item in &mut inner.projection {
                if let SelectItem::ExprWithAlias { alias, .. } = item
                    && let Some(&name) = public.iter().find(|c| view.private_name(c) == *alias)
                {
                    alias.clone_from(name);
                }
            }
            !has_relation(inner, &view.alias)
        };
        replace_expressions(select, keys, enter, |expr| {
            if let Some(column) = view.column(expr) {
                let is_public = public.contains(&column);
                *expr = Expr::Identifier(if is_public {
                    column.clone()
                } else {
                    view.private_name(column)
                });
            }
        });
    }
}

fn has_relation(select: &mut Select, name: &str) -> bool {
    let mut found = false;
    for tables in &mut select.from {
        for_each_relation(tables, &mut |factor| {
            found |= relation_name(factor).is_some_and(|other| other == name);
        });
    }
    found
}
