//! Queries as statements, `INSERT` and `LOAD DATA`.

use sqlparser::ast::{self, Ident, With};

use super::Parser;
use super::from::Input;
use super::select::hinted_names;
use crate::lexer::Kind;
use crate::{
    Branch, DirectoryTarget, Error, Insert, Load, MultiInsert, Query, Result, SHARED_SOURCE,
    Statement, TableTarget, Target, rewrite, tree,
};

impl Parser<'_> {
    pub(super) fn query_or_insert(&mut self) -> Result<Statement> {
        let with = self.with()?.map(|with| *with);
        if self.eat("INSERT") {
            let target = self.target()?;
            let ast = self.query()?;
            return Ok(Statement::Insert(Insert { target, query: self.under(&with, ast) }));
        }
        match self.after("FROM", Self::input)? {
            Some(input) if self.at("INSERT") => self.inserts(&with, input),
            input => {
                let ast = self.query_body(input)?;
                Ok(Statement::Query(self.under(&with, ast)))
            }
        }
    }

    /// An outermost query under the statement's leading `WITH`.
    fn under(&self, with: &Option<With>, mut ast: Box<ast::Query>) -> Query {
        match (with.clone(), &mut ast.with) {
            (Some(leading), Some(own)) => {
                own.recursive |= leading.recursive;
                own.cte_tables.splice(..0, leading.cte_tables);
            }
            (Some(leading), own) => *own = Some(leading),
            (None, _) => {}
        }
        self.outermost(ast)
    }

    /// The inserts that follow a leading `FROM`.
    fn inserts(&mut self, with: &Option<With>, input: Input) -> Result<Statement> {
        let first = self.position;
        let mut branches: Vec<Branch> = vec![];
        while self.eat("INSERT") {
            let start = self.position;
            let target = self.target()?;
            if branches.iter().any(|branch| is_same_output(&branch.insert.target, &target)) {
                return Err(Error::new("the same output is written twice", self.since(start))
                    .with_hint("combine the two queries with UNION ALL"));
            }
            let body = self.position;
            let query = self.branch_query(with, input.clone())?;
            self.position = body;
            let over_source = self.branch_query(with, stand_in(&input))?;
            branches.push(Branch { insert: Insert { target, query }, over_source });
        }
        if branches.len() == 1 {
            return Ok(Statement::Insert(branches.remove(0).insert));
        }

        let hints = self.tokens[first..]
            .windows(3)
            .filter(|around| around[2].kind == Kind::Hint && !around[0].is("("));
        let hinted: Vec<_> = hints.flat_map(|around| hinted_names(around[2].text)).collect();
        let mut select = tree::select(vec![tree::wildcard()], None);
        let views = input.attach_to(&mut select, &hinted);
        rewrite::resolve_lateral_views(&mut select, &mut [], &views, |_, _| true);
        let source = self.under(with, tree::query(tree::select_body(select)));
        let source = Query { orders_without_limit: false, ..source };
        Ok(Statement::MultiInsert(MultiInsert { source, branches }))
    }

    fn branch_query(&mut self, with: &Option<With>, input: Input) -> Result<Query> {
        let ast = self.query_body(Some(input))?;
        Ok(self.under(with, ast))
    }

    fn target(&mut self) -> Result<Target> {
        let overwrite = self.choose(&[("OVERWRITE", true), ("INTO", false)]);
        let overwrite = overwrite.ok_or_else(|| self.expected("INTO or OVERWRITE"))?;
        if overwrite && self.eat_any(&["LOCAL DIRECTORY", "DIRECTORY"]) {
            let local = self.tokens[self.position - 2].is("LOCAL");
            let (path, storage) = (self.path()?, self.storage()?);
            return Ok(Target::Directory(DirectoryTarget { path, local, storage }));
        }
        self.eat("TABLE");
        let table = self.table_name()?;
        let columns_first = self.inserted_columns()?;
        let (static_partition, dynamic_partition) = self.mixed_partition()?;
        let start = self.position;
        let if_not_exists = self.eat("IF NOT EXISTS");
        if if_not_exists && (static_partition.is_empty() || !dynamic_partition.is_empty()) {
            let message = "IF NOT EXISTS needs a PARTITION clause with a value for every column";
            return Err(Error::new(message, self.since(start)));
        }
        let columns =
            if columns_first.is_empty() { self.inserted_columns()? } else { columns_first };
        Ok(Target::Table(TableTarget {
            table,
            overwrite,
            static_partition,
            dynamic_partition,
            if_not_exists,
            columns,
        }))
    }

    fn inserted_columns(&mut self) -> Result<Vec<String>> {
        let has_list = self.peek().is("(") && self.ahead(1).is_name() && !self.at_subquery();
        if has_list { self.columns() } else { Ok(vec![]) }
    }

    pub(super) fn load(&mut self) -> Result<Statement> {
        self.expect("DATA")?;
        let local = self.eat("LOCAL");
        self.expect("INPATH")?;
        let (path, overwrite) = (self.path()?, self.eat("OVERWRITE"));
        self.expect("INTO TABLE")?;
        let (table, partition) = (self.table_name()?, self.partial_partition()?);
        self.refuse(&[("INPUTFORMAT", "the kind of each file is recognised from its contents")])?;
        Ok(Statement::Load(Load { path, local, overwrite, table, partition }))
    }
}

/// The table that stands for a shared `FROM` clause once that has been read.
fn stand_in(input: &Input) -> Input {
    let mut views = input.views.clone();
    views.iter_mut().for_each(|view| view.is_shared = true);
    let table = tree::table(vec![Ident::with_quote('`', SHARED_SOURCE)], None);
    Input { tables: tree::unjoined(*table), views, start: input.start }
}

/// Whether one insert would replace what the other writes, by their text alone.
fn is_same_output(first: &Target, second: &Target) -> bool {
    match (first, second) {
        (Target::Directory(first), Target::Directory(second)) => first.path == second.path,
        (Target::Table(first), Target::Table(second)) => {
            (first.overwrite || second.overwrite)
                && first.table == second.table
                && first.static_partition == second.static_partition
        }
        _ => false,
    }
}
