//! One `SELECT`: its hints, items, filters and grouping.

use sqlparser::ast::{
    Distinct, ExceptSelectItem, Expr, GroupByExpr, NamedWindowDefinition, NamedWindowExpr,
    ReplaceSelectElement, ReplaceSelectItem, Select, SelectItem, SelectItemQualifiedWildcardKind,
    SetExpr, WildcardAdditionalOptions,
};

use super::from::Input;
use super::query::{Ordering, flatten};
use super::{GROUPING_SETS_MAX, Parser, SELECTED_MAX};
use crate::lexer::{Kind, is_word_part};
use crate::rewrite::{self, GENERATORS};
use crate::{Error, Result, tree};

impl Parser<'_> {
    /// `SELECT ... FROM ...` or `FROM ... SELECT ...`, whose `FROM` may already have given `input`.
    /// `ordering` reads what follows, which may refer to this block's columns.
    pub(super) fn select(
        &mut self,
        mut input: Option<Input>,
        ordering: fn(&mut Self) -> Result<Option<Ordering>>,
    ) -> Result<(Box<SetExpr>, Option<Ordering>)> {
        let start = input.as_ref().map_or(self.position, |input| input.start);
        if input.is_none() {
            input = self.after("FROM", Self::input)?;
        }
        self.expect("SELECT")?;
        let hinted = self.map_join_hints();
        let mut select = self.select_list()?;
        match &mut input {
            Some(input) => {
                self.lateral_views(&mut input.tables, &mut input.views, self.position)?
            }
            None => input = self.after("FROM", Self::input)?,
        }
        self.select_clauses(&mut select)?;
        let mut ordering = ordering(self)?;

        let keys = ordering.as_mut().map_or(&mut [][..], |ordering| &mut ordering.keys);
        if let Some(input) = input {
            let views = input.attach_to(&mut select, &hinted);
            // Nothing refers to the columns of a statement's last SELECT.
            let is_last = self.depth == 0 && !self.at_set_operator();
            let passes_names_on = !is_last
                && select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
            let needs_name =
                |view: &_, name: &_| passes_names_on || self.is_named_bare(view, name, start);
            rewrite::resolve_lateral_views(&mut select, keys, &views, needs_name);
        }
        rewrite::qualify_merged_keys(&mut select, keys);
        rewrite::resolve_grouping(&mut select, keys);
        rewrite::make_names_unique(&mut select, keys);
        Ok((tree::select_body(select), ordering))
    }

    /// The names in `/*+ MAPJOIN(a, b) */`. Other hints change no rows, and Hive too skips them.
    fn map_join_hints(&mut self) -> Vec<String> {
        let mut names = vec![];
        while self.peek().kind == Kind::Hint {
            names.extend(hinted_names(self.advance().text));
        }
        names
    }

    fn select_list(&mut self) -> Result<Box<Select>> {
        if self.ahead(1).kind == Kind::Number {
            self.refuse(&[("TOP", "end the query with LIMIT n")])?;
        }
        let distinct = if self.eat("DISTINCT ON") {
            Some(Distinct::On(self.parenthesized(Self::expressions)?))
        } else {
            (!self.eat("ALL") && self.eat("DISTINCT")).then_some(Distinct::Distinct)
        };
        let mut items = vec![];
        self.list(|parser| match items.len() {
            ..SELECTED_MAX => parser.select_item(&mut items),
            _ => Err(parser.error(format!("a SELECT can list at most {SELECTED_MAX} columns"))),
        })?;
        let mut select = tree::select(items, None);
        select.distinct = distinct;
        Ok(select)
    }

    fn select_item(&mut self, items: &mut Vec<SelectItem>) -> Result<()> {
        if self.wildcard(items)? {
            return Ok(());
        }
        if self.peek().is_any(&GENERATORS) && self.ahead(1).is("(") {
            return self.selected_generator(items);
        }
        let expr = self.expression()?;
        items.push(rewrite::select_item(*expr, self.alias()?, items.len()));
        Ok(())
    }

    /// Adds `*`, `t.*` or `db.t.*`, if that comes next.
    fn wildcard(&mut self, items: &mut Vec<SelectItem>) -> Result<bool> {
        let is_qualifier = |i: &usize| self.ahead(2 * i).is_name() && self.ahead(2 * i + 1).is(".");
        let qualifiers = (0..2).take_while(is_qualifier).count();
        if !self.ahead(2 * qualifiers).is("*") {
            return Ok(false);
        }
        let mut table = vec![];
        while !self.eat("*") {
            table.push(self.identifier("a table's name")?);
            self.expect(".")?;
        }
        let options = self.wildcard_options()?;
        items.push(match table.is_empty() {
            true => SelectItem::Wildcard(options),
            false => {
                let table = SelectItemQualifiedWildcardKind::ObjectName(table.into());
                SelectItem::QualifiedWildcard(table, options)
            }
        });
        Ok(true)
    }

    /// `EXCEPT (a, b)` and `REPLACE (a + 1 AS a)`.
    fn wildcard_options(&mut self) -> Result<WildcardAdditionalOptions> {
        let mut options = WildcardAdditionalOptions::default();
        if self.eat_any(&["EXCEPT", "EXCLUDE"]) {
            let mut additional_elements = self.parenthesized_list(Self::column_identifier)?;
            let first_element = additional_elements.remove(0);
            options.opt_except = Some(ExceptSelectItem { first_element, additional_elements });
        }
        if self.eat("REPLACE") {
            let items = self.parenthesized_list(|parser| {
                let expr = *parser.expression()?;
                let (as_keyword, column_name) = (parser.eat("AS"), parser.column_identifier()?);
                Ok(Box::new(ReplaceSelectElement { expr, column_name, as_keyword }))
            })?;
            options.opt_replace = Some(ReplaceSelectItem { items });
        }
        Ok(options)
    }

    /// `explode(x) [[AS] name]` or `posexplode(x) [AS (a, b)]`.
    fn selected_generator(&mut self, items: &mut Vec<SelectItem>) -> Result<()> {
        let generator = self.generator()?;
        let names = match self.eat("AS (") {
            true => {
                self.list(Self::column_identifier).and_then(|n| self.expect(")").map(|()| n))?
            }
            false => self.alias()?.into_iter().collect(),
        };
        let columns = generator.columns(names, false)?;
        items.extend(
            columns.into_iter().map(|(alias, expr)| SelectItem::ExprWithAlias { expr, alias }),
        );
        Ok(())
    }

    fn select_clauses(&mut self, select: &mut Select) -> Result<()> {
        self.refuse(&[("INTO", "write CREATE TABLE name AS SELECT ...")])?;
        select.selection = self.after("WHERE", Self::expression)?.map(|expr| *expr);
        if self.eat("GROUP BY") {
            select.group_by = self.flat("GROUP BY", Self::group_by)?;
        }
        select.having = self.after("HAVING", Self::expression)?.map(|expr| *expr);
        if self.eat("WINDOW") {
            select.named_window = self.list(Self::named_window)?;
        }
        select.qualify = self.after("QUALIFY", Self::expression)?.map(|expr| *expr);
        Ok(())
    }

    fn named_window(&mut self) -> Result<NamedWindowDefinition> {
        let name = self.identifier("a window's name")?;
        self.expect("AS")?;
        Ok(NamedWindowDefinition(name, NamedWindowExpr::WindowSpec(self.window()?)))
    }

    /// The planner drops modifiers such as `WITH ROLLUP`, so they become keys: `ROLLUP (...)`.
    fn group_by(&mut self) -> Result<GroupByExpr> {
        if self.eat("ALL") {
            return Ok(GroupByExpr::All(vec![]));
        }
        let start = self.position;
        let mut keys: Vec<_> = self.list(Self::group_key)?.into_iter().flatten().collect();
        if self.eat("WITH ROLLUP") {
            keys = vec![Expr::Rollup(singletons(keys))];
        } else if self.eat("WITH CUBE") {
            keys = vec![Expr::Cube(singletons(keys))];
        } else if self.eat("GROUPING SETS") {
            let sets = self.grouping_sets()?;
            keys = vec![rewrite::sets_in_key_order(&keys, sets, self.previous().range())?];
        }
        if keys.iter().map(set_count).fold(1, usize::saturating_mul) > GROUPING_SETS_MAX {
            let message = format!("these keys make more than {GROUPING_SETS_MAX} grouping sets");
            return Err(Error::new(message, self.since(start))
                .with_hint("each key doubles a CUBE; list what you need with GROUPING SETS"));
        }
        Ok(GroupByExpr::Expressions(keys, vec![]))
    }

    fn group_key(&mut self) -> Result<Vec<Expr>> {
        let key = if self.eat("GROUPING SETS") {
            Expr::GroupingSets(self.grouping_sets()?)
        } else if self.ahead(1).is("(") && self.eat("ROLLUP") {
            Expr::Rollup(singletons(self.parenthesized(Self::expressions)?))
        } else if self.ahead(1).is("(") && self.eat("CUBE") {
            Expr::Cube(singletons(self.parenthesized(Self::expressions)?))
        } else {
            return self.grouping_set();
        };
        Ok(vec![key])
    }

    fn grouping_sets(&mut self) -> Result<Vec<Vec<Expr>>> {
        self.parenthesized_list(Self::grouping_set)
    }

    /// `a`, `(a, b)` or `()`.
    fn grouping_set(&mut self) -> Result<Vec<Expr>> {
        if self.eat("( )") { Ok(vec![]) } else { Ok(flatten(*self.expression()?)) }
    }
}

fn singletons(keys: Vec<Expr>) -> Vec<Vec<Expr>> {
    keys.into_iter().map(|key| vec![key]).collect()
}

pub(super) fn hinted_names(hint: &str) -> Vec<String> {
    let hint = hint.to_lowercase();
    let calls = hint.split(')').filter_map(|call| call.split_once('('));
    let is_map_join =
        |name: &str| name.trim_end().rsplit(|c| !is_word_part(c)).next() == Some("mapjoin");
    let lists = calls.filter(|(name, _)| is_map_join(name));
    let names = lists.flat_map(|(_, names)| names.split(','));
    names
        .filter_map(|name| name.rsplit('.').next())
        .map(|name| name.trim().trim_matches('`').into())
        .collect()
}

/// How many grouping sets a key of `GROUP BY` stands for.
fn set_count(key: &Expr) -> usize {
    match key {
        Expr::Cube(keys) => 2usize.saturating_pow(keys.len() as u32),
        Expr::Rollup(keys) => keys.len() + 1,
        Expr::GroupingSets(sets) => sets.len(),
        _ => 1,
    }
}
