//! Whole queries: `WITH`, set operations, ordering and `LIMIT`.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    self, Cte, Expr, LimitClause, Offset, OffsetRows, OrderBy, OrderByExpr, OrderByKind,
    OrderByOptions, Parens, SetExpr, SetOperator, SetQuantifier, Values, With,
};

use super::Parser;
use super::from::Input;
use crate::tree::{self, fold_shallow};
use crate::{DISTRIBUTE_BY, Error, Header, Query, Result, rewrite};

const QUERY_STARTS: [&str; 4] = ["SELECT", "WITH", "FROM", "VALUES"];
const UNION_OR_EXCEPT: [(&str, SetOperator); 3] = [
    ("UNION", SetOperator::Union),
    ("EXCEPT", SetOperator::Except),
    ("MINUS", SetOperator::Except),
];
const QUANTIFIERS: [(&str, SetQuantifier); 4] = [
    ("ALL BY NAME", SetQuantifier::AllByName),
    ("BY NAME", SetQuantifier::ByName),
    ("ALL", SetQuantifier::All),
    ("DISTINCT", SetQuantifier::Distinct),
];

/// `ORDER BY`, or the clauses that order and spread rows among reducers.
pub(super) struct Ordering {
    /// The keys to sort by, and after them those of `DISTRIBUTE BY`.
    pub keys: Vec<OrderByExpr>,
    /// How many of the keys are to sort by.
    sorted: usize,
    is_total: bool,
}

impl Parser<'_> {
    /// A query whose columns other queries will refer to by name.
    pub(super) fn stored_query(&mut self) -> Result<Query> {
        let ast = self.query()?;
        Ok(self.publish(ast))
    }

    /// Wraps a query whose rows go to the user or to an insert, where names may repeat.
    pub(super) fn outermost(&self, mut ast: Box<ast::Query>) -> Query {
        rewrite::keep_clear_of_tables(&mut ast);
        self.publish(ast)
    }

    fn publish(&self, ast: Box<ast::Query>) -> Query {
        Query { header: Header::of(&ast), ast, orders_without_limit: self.orders_without_limit }
    }

    /// Whether `(SELECT` or the like comes next.
    pub(super) fn at_subquery(&self) -> bool {
        self.peek().is("(") && self.starts_query(1)
    }

    pub(super) fn starts_query(&self, distance: usize) -> bool {
        let token = self.ahead(distance);
        token.is_any(&QUERY_STARTS) && (!token.is("VALUES") || self.ahead(distance + 1).is("("))
    }

    pub(super) fn query(&mut self) -> Result<Box<ast::Query>> {
        self.nested(|parser| {
            let with = parser.with()?;
            let mut query = parser.query_body(None)?;
            query.with = with.map(|with| *with);
            Ok(rewrite::sort_under_other_names(query))
        })
    }

    pub(super) fn with(&mut self) -> Result<Option<Box<With>>> {
        self.after("WITH", |parser| {
            let recursive = parser.eat("RECURSIVE");
            let cte_tables = parser.list(Self::common_table)?;
            Ok(Box::new(With { with_token: AttachedToken::empty(), recursive, cte_tables }))
        })
    }

    fn common_table(&mut self) -> Result<Cte> {
        let name = self.identifier("a name for the subquery")?;
        let alias = self.with_column_aliases(name)?;
        self.expect("AS")?;
        let outside = std::mem::take(&mut self.tables);
        let query = self.parenthesized(Self::query)?;
        let inside = std::mem::replace(&mut self.tables, outside);
        self.common_tables.insert(alias.name.value.clone(), inside.max(1));
        let closing_paren_token = AttachedToken::empty();
        Ok(Cte { alias, query, from: None, materialized: None, closing_paren_token })
    }

    /// A query after its `WITH`, and after its `FROM` if that came first and gave `input`.
    pub(super) fn query_body(&mut self, input: Option<Input>) -> Result<Box<ast::Query>> {
        let (mut body, mut ordering) = match input.is_some() || self.at_select() {
            true => self.select(input, Self::ordering)?,
            false => (self.set_operand()?, None),
        };
        if ordering.is_none() {
            body = self.unions(body)?;
            ordering = self.ordering()?;
        }
        self.finish_query(body, ordering)
    }

    fn finish_query(
        &mut self,
        body: Box<SetExpr>,
        ordering: Option<Ordering>,
    ) -> Result<Box<ast::Query>> {
        let mut query = tree::query(body);
        let (limit, offset) = self.limit()?;
        if self.at_set_operator() {
            return Err(self
                .error("ordering and LIMIT apply to a whole set operation, so they come last")
                .with_hint("to order or limit one part, put that SELECT in parentheses"));
        }
        if let Some(Ordering { mut keys, sorted, is_total }) = ordering {
            for key in &mut keys[sorted..] {
                key.expr = *tree::call(DISTRIBUTE_BY, [Box::new(key.expr.clone())]);
            }
            self.orders_without_limit |= is_total && limit.is_none();
            query.order_by =
                Some(OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None });
        }
        if limit.is_some() || offset.is_some() {
            let number = |rows| *tree::number(rows);
            query.limit_clause = Some(LimitClause::LimitOffset {
                limit: limit.map(number),
                offset: offset.map(|rows| Offset { value: number(rows), rows: OffsetRows::None }),
                limit_by: vec![],
            });
        }
        Ok(query)
    }

    pub(super) fn at_set_operator(&self) -> bool {
        self.peek().is("INTERSECT") || UNION_OR_EXCEPT.iter().any(|(word, _)| self.peek().is(word))
    }

    fn at_select(&mut self) -> bool {
        self.at("SELECT") || self.at("FROM")
    }

    fn set_operand(&mut self) -> Result<Box<SetExpr>> {
        if self.at_select() {
            Ok(self.select(None, |_| Ok(None))?.0)
        } else if self.at("(") {
            self.parenthesized(Self::query).map(|query| Box::new(SetExpr::Query(query)))
        } else if self.eat("VALUES") {
            self.values()
        } else {
            Err(self.expected("SELECT or VALUES"))
        }
    }

    fn values(&mut self) -> Result<Box<SetExpr>> {
        let mut first_width = None;
        let rows = self.list(|parser| {
            let start = parser.position;
            let mut row = parser.parenthesized(Self::expressions)?;
            row.shrink_to_fit();
            let (width, first_width) = (row.len(), *first_width.get_or_insert(row.len()));
            if width != first_width {
                let message = format!("the first row has {first_width} values, but this {width}");
                return Err(Error::new(message, parser.since(start)));
            }
            Ok(Parens::with_empty_span(row))
        })?;
        Ok(Box::new(SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows })))
    }

    fn unions(&mut self, first: Box<SetExpr>) -> Result<Box<SetExpr>> {
        let union_all = |left, right| combine(left, SetOperator::Union, SetQuantifier::All, right);
        let mut left = self.intersections(first)?;
        let mut appended = vec![];
        while let Some(op) = self.choose(&UNION_OR_EXCEPT) {
            let quantifier = self.quantifier();
            let right = self.nested(|parser| {
                let operand = parser.set_operand()?;
                parser.intersections(operand)
            })?;
            if (op, quantifier) == (SetOperator::Union, SetQuantifier::All) {
                appended.push(right);
            } else {
                left = fold_shallow(left, std::mem::take(&mut appended), &union_all);
                left = combine(left, op, quantifier, right);
                self.lengthen_chain()?;
            }
        }
        Ok(fold_shallow(left, appended, &union_all))
    }

    fn intersections(&mut self, mut left: Box<SetExpr>) -> Result<Box<SetExpr>> {
        while self.eat("INTERSECT") {
            let quantifier = self.quantifier();
            left = combine(left, SetOperator::Intersect, quantifier, self.set_operand()?);
            self.lengthen_chain()?;
        }
        Ok(left)
    }

    fn quantifier(&mut self) -> SetQuantifier {
        self.choose(&QUANTIFIERS).unwrap_or(SetQuantifier::None)
    }

    /// Rows come out as from a single reducer: `SORT BY` and `CLUSTER BY` order all of them, and
    /// `DISTRIBUTE BY` has nowhere else to send any.
    fn ordering(&mut self) -> Result<Option<Ordering>> {
        let start = self.position;
        let total = self.after("ORDER BY", Self::sort_keys)?;
        let clustered = self.after("CLUSTER BY", Self::keys)?;
        let distributed = self.after("DISTRIBUTE BY", Self::keys)?;
        let is_distributed = distributed.is_some();
        let sorted = self.after("SORT BY", Self::sort_keys)?;
        let is_per_reducer = clustered.is_some() || is_distributed || sorted.is_some();
        if is_per_reducer && (total.is_some() || self.at("ORDER BY")) {
            let message = "ORDER BY cannot be combined with SORT BY, DISTRIBUTE BY or CLUSTER BY";
            return Err(Error::new(message, self.since(start)).with_hint("keep only ORDER BY"));
        }
        if clustered.is_some() && (is_distributed || sorted.is_some()) {
            let message = "CLUSTER BY cannot be combined with SORT BY or DISTRIBUTE BY";
            return Err(Error::new(message, self.since(start))
                .with_hint("CLUSTER BY k already means DISTRIBUTE BY k SORT BY k"));
        }
        let is_total = total.is_some();
        let clustered = clustered.map(|keys| keys.into_iter().map(ascending).collect());
        let mut keys = total.or(sorted).or(clustered).unwrap_or_default();
        let sorted = keys.len();
        keys.extend(distributed.into_iter().flatten().map(ascending));
        Ok((is_total || is_per_reducer).then_some(Ordering { keys, sorted, is_total }))
    }

    /// `a, b`, which Hive also lets one write `(a, b)`.
    pub(super) fn keys(&mut self) -> Result<Vec<Expr>> {
        Ok(self.expressions()?.into_iter().flat_map(flatten).collect())
    }

    pub(super) fn sort_keys(&mut self) -> Result<Vec<OrderByExpr>> {
        if self.at_directed_keys() {
            return self.nested(|parser| parser.parenthesized(Self::sort_keys));
        }
        let keys = self.list(|parser| {
            let keys = flatten(*parser.expression()?);
            let asc = parser.choose(&[("ASC", true), ("DESC", false)]);
            let nulls_first = parser.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]);
            let options = OrderByOptions { asc, nulls_first };
            Ok(keys.into_iter().map(move |key| OrderByExpr { options, ..ascending(key) }))
        })?;
        Ok(keys.into_iter().flatten().collect())
    }

    /// Whether keys such as `(a DESC, b)` come next, which are no expression.
    fn at_directed_keys(&self) -> bool {
        let depths = self.tokens[self.position..].iter().scan(0, |depth, token| {
            *depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            (*depth > 0).then_some((*depth, token))
        });
        let mut outermost = depths.filter(|(depth, _)| *depth == 1);
        !self.at_subquery() && outermost.any(|(_, token)| token.is_any(&["ASC", "DESC"]))
    }

    /// The limit and offset of `LIMIT [offset,] n` or `[LIMIT n] [OFFSET offset]`.
    fn limit(&mut self) -> Result<(Option<u64>, Option<u64>)> {
        self.refuse(&[("FETCH", "write LIMIT n")])?;
        let rows = |parser: &mut Self| parser.number("a number of rows");
        let first = self.after("LIMIT", rows)?;
        if first.is_some() && self.eat(",") {
            return Ok((Some(rows(self)?), first));
        }
        Ok((first, self.after("OFFSET", rows)?))
    }
}

fn combine(
    left: Box<SetExpr>,
    op: SetOperator,
    set_quantifier: SetQuantifier,
    right: Box<SetExpr>,
) -> Box<SetExpr> {
    Box::new(SetExpr::SetOperation { left, op, set_quantifier, right })
}

/// The members of a tuple, or any other expression alone.
pub(super) fn flatten(expr: Expr) -> Vec<Expr> {
    match expr {
        Expr::Tuple(members) => members,
        other => vec![other],
    }
}

pub(super) fn ascending(expr: Expr) -> OrderByExpr {
    OrderByExpr { expr, options: OrderByOptions::default(), with_fill: None }
}
