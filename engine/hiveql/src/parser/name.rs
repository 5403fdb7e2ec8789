//! Names and aliases.

use std::collections::HashSet;

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;

use super::Parser;
use crate::error::span;
use crate::keywords::{CLAUSE_STARTS, RESERVED};
use crate::lexer::{Kind, Token, is_word_part};
use crate::{Error, Result, TableName};

impl Parser<'_> {
    /// Any word, even a reserved one, or a name in backticks.
    pub(super) fn identifier(&mut self, what: &str) -> Result<Ident> {
        let token = self.peek();
        if !token.is_name() {
            return Err(self.expected(what));
        }
        self.advance();
        let quote_style = (token.kind == Kind::QuotedName).then_some('`');
        Ok(Ident { value: token.name(), quote_style, span: self.span(token) })
    }

    pub(super) fn span(&self, token: Token) -> Span {
        span(self.source.original(token.range()))
    }

    pub(super) fn column_identifier(&mut self) -> Result<Ident> {
        self.identifier("a column's name")
    }

    pub(super) fn column(&mut self) -> Result<String> {
        Ok(self.column_identifier()?.value)
    }

    /// `(a, b)`, with no column twice.
    pub(super) fn columns(&mut self) -> Result<Vec<String>> {
        let start = self.position;
        let columns = self.parenthesized_list(Self::column)?;
        self.check_distinct(&columns, start)?;
        Ok(columns)
    }

    pub(super) fn check_distinct<'n>(
        &self,
        columns: impl IntoIterator<Item = &'n String>,
        start: usize,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        let Some(twice) = columns.into_iter().find(|&name| !seen.insert(name)) else {
            return Ok(());
        };
        let mention = self.tokens[start..self.position].iter().rfind(|t| t.name() == *twice);
        let range = mention.map_or(self.since(start), Token::range);
        Err(Error::new(format!("the column {twice} is named twice"), range))
    }

    pub(super) fn database(&mut self) -> Result<String> {
        let name = self.identifier("a database's name")?.value;
        self.check_object_name(&name, self.position - 1)?;
        Ok(name)
    }

    pub(super) fn table_name(&mut self) -> Result<TableName> {
        let (database, name) = self.table_identifiers()?;
        Ok(TableName { database: database.map(|database| database.value), name: name.value })
    }

    /// `t`, `db.t`, or `` `db.t` `` as `SHOW CREATE TABLE` prints it.
    pub(super) fn table_identifiers(&mut self) -> Result<(Option<Ident>, Ident)> {
        let start = self.position;
        if self.peek().is_any(RESERVED) && !self.peek().is_any(&["GROUP", "ORDER"]) {
            return Err(self.expected("a table's name"));
        }
        let first = self.identifier("a table's name")?;
        let part = |value: &str| Ident { value: value.into(), ..first.clone() };
        let (database, name) = match first.value.split_once('.') {
            Some((database, name)) => (Some(part(database)), part(name)),
            None if self.eat(".") => (Some(first), self.identifier("a table's name")?),
            None => (None, first),
        };
        for part in database.iter().chain([&name]) {
            self.check_object_name(&part.value, start)?;
        }
        Ok((database, name))
    }

    /// Tables and databases are folders, so their names must be harmless in a path.
    fn check_object_name(&self, name: &str, start: usize) -> Result<()> {
        if !name.is_empty() && name.chars().all(is_word_part) {
            return Ok(());
        }
        Err(Error::new(format!("`{name}` cannot name a table or database"), self.since(start))
            .with_hint("use only letters, digits and _"))
    }

    pub(super) fn at_alias(&self) -> bool {
        let token = self.peek();
        token.is_name() && !token.is_any(RESERVED) && !token.is_any(CLAUSE_STARTS)
    }

    /// `[AS] name`, if present.
    pub(super) fn alias(&mut self) -> Result<Option<Ident>> {
        let is_explicit = self.eat("AS");
        if is_explicit && self.peek().kind == Kind::String {
            return Err(self
                .error("an alias cannot be a string")
                .with_hint("use backticks: `a b`"));
        }
        if is_explicit && self.peek().is("FROM") {
            return Err(self.expected("an alias"));
        }
        (is_explicit || self.at_alias()).then(|| self.identifier("an alias")).transpose()
    }
}
