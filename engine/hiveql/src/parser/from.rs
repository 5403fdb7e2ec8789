//! The `FROM` clause: tables, subqueries, joins and lateral views.

use std::mem;

use sqlparser::ast::{
    Expr, Ident, Join, JoinConstraint, JoinOperator, Select, TableAlias, TableAliasColumnDef,
    TableFactor, TableWithJoins, Value,
};

use super::function::UNSUPPORTED_GENERATORS;
use super::{EXPANDED_TABLES_MAX, NESTING_MAX, Parser};
use crate::annotations::annotate;
use crate::lexer::Token;
use crate::rewrite::{self, GENERATORS, Generator, LateralView};
use crate::{Error, Result, tree};

type JoinKind = fn(JoinConstraint) -> JoinOperator;

/// A comma binds as tightly as `JOIN`, so in `a, b JOIN c ON ...` the condition may use `a`.
const JOINS: [(&str, JoinKind); 15] = [
    (",", JoinOperator::CrossJoin),
    ("JOIN", JoinOperator::Join),
    ("INNER JOIN", JoinOperator::Join),
    ("CROSS JOIN", JoinOperator::CrossJoin),
    ("LEFT JOIN", JoinOperator::Left),
    ("LEFT OUTER JOIN", JoinOperator::Left),
    ("RIGHT JOIN", JoinOperator::Right),
    ("RIGHT OUTER JOIN", JoinOperator::Right),
    ("FULL JOIN", JoinOperator::FullOuter),
    ("FULL OUTER JOIN", JoinOperator::FullOuter),
    ("LEFT SEMI JOIN", JoinOperator::LeftSemi),
    ("LEFT ANTI JOIN", JoinOperator::LeftAnti),
    ("ANTI JOIN", JoinOperator::LeftAnti),
    ("RIGHT SEMI JOIN", JoinOperator::RightSemi),
    ("RIGHT ANTI JOIN", JoinOperator::RightAnti),
];

/// A parsed `FROM` clause.
#[derive(Clone)]
pub(super) struct Input {
    pub tables: Box<TableWithJoins>,
    pub views: Vec<LateralView>,
    /// The position of its first token.
    pub start: usize,
}

impl Input {
    /// Makes this the block's `FROM`, with its `MAPJOIN` hints, and gives back its lateral views.
    pub fn attach_to(mut self, select: &mut Select, hinted: &[String]) -> Vec<LateralView> {
        rewrite::for_each_relation(&mut self.tables, &mut |factor| {
            if rewrite::relation_name(factor).is_some_and(|name| hinted.contains(name)) {
                annotate(factor, |annotations| annotations.map_join = true);
            }
        });
        select.from = vec![*self.tables];
        self.views
    }
}

impl Parser<'_> {
    pub(super) fn input(&mut self) -> Result<Input> {
        let (start, mut views) = (self.position, vec![]);
        Ok(Input { tables: self.joined_tables(&mut views)?, views, start })
    }

    fn joined_tables(&mut self, views: &mut Vec<LateralView>) -> Result<Box<TableWithJoins>> {
        self.nested(|parser| {
            let start = parser.position;
            let mut tables = parser.viewed_table(views)?;
            loop {
                let is_natural = parser.eat("NATURAL");
                let Some(kind) = parser.choose(&JOINS) else {
                    return if is_natural { Err(parser.expected("JOIN")) } else { Ok(tables) };
                };
                let right = parser.viewed_table(views)?;
                parser.join(&mut tables, kind, *right, is_natural)?;
                parser.lateral_views(&mut tables, views, start)?;
                parser.lengthen_chain()?;
            }
        })
    }

    fn join(
        &mut self,
        left: &mut TableWithJoins,
        kind: JoinKind,
        right: TableWithJoins,
        is_natural: bool,
    ) -> Result<()> {
        let constraint = if is_natural { JoinConstraint::Natural } else { self.constraint()? };
        let merges_keys = matches!(constraint, JoinConstraint::Natural | JoinConstraint::Using(_));
        let join_operator = match kind(JoinConstraint::None) {
            JoinOperator::Join(_) | JoinOperator::CrossJoin(_) => match constraint {
                JoinConstraint::None => JoinOperator::CrossJoin(constraint),
                _ => JoinOperator::Join(constraint),
            },
            // The planner wants a condition on every other kind.
            _ if constraint == JoinConstraint::None => {
                kind(JoinConstraint::On(Expr::value(Value::Boolean(true))))
            }
            _ => kind(constraint),
        };
        left.joins.push(Join { relation: right.relation, global: false, join_operator });
        if merges_keys {
            // A relation planner can take over a join only if that is in parentheses.
            let table_with_joins =
                Box::new(mem::replace(left, *tree::unjoined(*tree::table(vec![], None))));
            left.relation = TableFactor::NestedJoin { table_with_joins, alias: None };
        }
        Ok(())
    }

    fn constraint(&mut self) -> Result<JoinConstraint> {
        if self.eat("USING") {
            let columns = self.parenthesized_list(Self::column_identifier)?;
            return Ok(JoinConstraint::Using(
                columns.into_iter().map(|c| vec![c].into()).collect(),
            ));
        }
        let condition = self.after("ON", Self::expression)?;
        Ok(condition.map_or(JoinConstraint::None, |condition| JoinConstraint::On(*condition)))
    }

    /// One table with its lateral views, and so with no joins.
    fn viewed_table(&mut self, views: &mut Vec<LateralView>) -> Result<Box<TableWithJoins>> {
        let start = self.position;
        let factor = self.table_factor(views)?;
        let mut table = self.sample_and_alias(factor)?;
        self.lateral_views(&mut table, views, start)?;
        Ok(table)
    }

    fn table_factor(&mut self, views: &mut Vec<LateralView>) -> Result<Box<TableFactor>> {
        let is_lateral = self.ahead(1).is("(") && self.eat("LATERAL");
        if is_lateral || self.at_derived_table() {
            Ok(tree::derived(self.parenthesized(Self::query)?, is_lateral))
        } else if self.at("(") {
            let table_with_joins = self.parenthesized(|parser| parser.joined_tables(views))?;
            Ok(Box::new(TableFactor::NestedJoin { table_with_joins, alias: None }))
        } else {
            self.named_table()
        }
    }

    /// Tells `((SELECT ...) UNION ...)` from `((SELECT ...) a JOIN ...)`, by what follows each
    /// of the parentheses that open here.
    fn at_derived_table(&self) -> bool {
        let opened = (0..=NESTING_MAX).take_while(|&i| self.ahead(i).is("(")).count();
        if opened == 0 || !self.starts_query(opened) {
            return false;
        }
        let continuations =
            [")", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "SORT", "CLUSTER", "LIMIT"];
        let (mut depth, mut innermost) = (opened, opened);
        for pair in self.tokens[self.position + opened..].windows(2) {
            if innermost == 1 {
                break;
            }
            depth = depth + usize::from(pair[0].is("(")) - usize::from(pair[0].is(")"));
            if depth < innermost && !pair[1].is_any(&continuations) {
                return false;
            }
            innermost = innermost.min(depth);
        }
        true
    }

    /// A table, a path, a table function such as `range(0, 10)`, or `unnest(...)`.
    fn named_table(&mut self) -> Result<Box<TableFactor>> {
        self.refuse(&[("UNIQUEJOIN", "use FULL OUTER JOIN")])?;
        if self.ahead(1).is("(") && self.eat("UNNEST") {
            return Ok(Box::new(TableFactor::UNNEST {
                alias: None,
                array_exprs: self.parenthesized(Self::expressions)?,
                with_offset: false,
                with_offset_alias: None,
                with_ordinality: false,
            }));
        }
        if let Some(files) = self.files_by_path()? {
            self.tables += 1;
            return Ok(files);
        }
        let start = self.position;
        let (database, name) = self.table_identifiers()?;
        let common = self.common_tables.get(&name.value).filter(|_| database.is_none());
        self.tables += common.unwrap_or(&1);
        if common.is_some() && self.tables > EXPANDED_TABLES_MAX {
            let message =
                format!("the names from WITH stand for over {EXPANDED_TABLES_MAX} tables");
            return Err(Error::new(message, self.since(start))
                .with_hint("each use repeats the name's query; store one in a temporary table"));
        }
        let arguments = self.at("(").then(|| self.parenthesized(Self::expressions)).transpose()?;
        let arguments = arguments.map(|list| list.into_iter().map(tree::argument).collect());
        Ok(tree::table(database.into_iter().chain([name]).collect(), arguments))
    }

    fn sample_and_alias(&mut self, mut factor: Box<TableFactor>) -> Result<Box<TableWithJoins>> {
        self.refuse(&[("PARTITION (", "filter on the partition columns in WHERE")])?;
        let is_sampled = self.sample(&mut factor)?;
        if let Some(name) = self.alias()?
            && let Some(slot) = rewrite::alias_slot(&mut factor)
        {
            *slot = Some(self.with_column_aliases(name)?);
        }
        if !is_sampled {
            self.sample(&mut factor)?;
        }
        Ok(tree::unjoined(*factor))
    }

    /// An alias, with the `(a, b)` that may follow its name.
    pub(super) fn with_column_aliases(&mut self, name: Ident) -> Result<TableAlias> {
        let names = self.at("(").then(|| self.parenthesized_list(Self::column_identifier));
        let names = names.transpose()?.into_iter().flatten();
        let columns = names.map(|name| TableAliasColumnDef { name, data_type: None }).collect();
        Ok(TableAlias { explicit: false, name, columns, at: None })
    }

    /// Applies each `LATERAL VIEW [OUTER] f(x) alias [AS a, b]` to the tables read since `start`.
    pub(super) fn lateral_views(
        &mut self,
        tables: &mut TableWithJoins,
        views: &mut Vec<LateralView>,
        start: usize,
    ) -> Result<()> {
        while self.eat("LATERAL VIEW") {
            if views.len() + self.depth >= NESTING_MAX {
                return Err(self.error(format!("lateral views nest at most {NESTING_MAX} deep")));
            }
            let is_outer = self.eat("OUTER");
            let generator = self.generator()?;
            if !self.at_alias() {
                return Err(self
                    .error("a lateral view needs an alias")
                    .with_hint("write LATERAL VIEW explode(items) v AS item"));
            }
            let alias = self.identifier("an alias")?;
            let has_names = self.eat("AS") || self.at_alias();
            let names = if has_names { self.list(Self::column_identifier)? } else { vec![] };
            let columns = generator.columns(names, is_outer)?;
            views.push(LateralView::apply(tables, alias.value, columns, start..self.position));
        }
        Ok(())
    }

    /// A call that gives several rows or columns.
    pub(super) fn generator(&mut self) -> Result<Generator> {
        self.refuse(&UNSUPPORTED_GENERATORS)?;
        let (start, name) = (self.position, self.peek().name());
        if !self.eat_any(&GENERATORS) {
            return Err(self.expected("explode, posexplode or json_tuple"));
        }
        let arguments =
            self.flat(&format!("{name}()"), |parser| parser.parenthesized(Self::expressions))?;
        Ok(Generator { name, arguments, range: self.since(start) })
    }

    /// Whether the block that began at `start` uses a view's column without its qualifier.
    pub(super) fn is_named_bare(&self, view: &LateralView, column: &str, start: usize) -> bool {
        let is_bare_mention = |around: &[Token]| {
            !around[0].is_any(&[".", "AS"])
                && !around[2].is_any(&[".", "("])
                && around[1].is_name()
                && around[1].name() == column
        };
        let before = &self.tokens[start..=view.tokens.start.max(start)];
        let after = &self.tokens[view.tokens.end - 1..=self.position];
        before.windows(3).chain(after.windows(3)).any(is_bare_mention)
    }
}
