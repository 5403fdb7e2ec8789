//! The grammar, by recursive descent. This file holds the cursor that every rule moves.
//!
//! Rules name keywords and symbols by phrases such as `"IF NOT EXISTS"`. None backtracks over more
//! than a few tokens, so parsing takes linear time.

mod alter;
mod command;
mod create;
mod expression;
mod fractions;
mod from;
mod function;
mod insert;
mod inspect;
mod literal;
mod name;
mod operand;
mod partition;
mod path;
mod query;
mod sample;
mod select;
mod statement;
mod storage;
mod types;

use std::collections::HashMap;
use std::ops::Range;

pub(crate) use command::is_raw;
pub use path::BY_PATH;

use crate::keywords::nearest;
use crate::lexer::{self, Kind, Token};
use crate::variables::Expanded;
use crate::{Error, Query, Result, Statement, TableName};

/// How deeply parentheses, calls, `CASE`s and subqueries may nest. A subquery takes two levels.
pub const NESTING_MAX: usize = 100;

/// How many operators or joins may apply one to the result of another, as in `a + b + c`.
/// Chains of `AND`, `OR` and `UNION ALL` have no limit.
pub const CHAIN_MAX: usize = 500;

/// How many expressions a `SELECT` may list.
const SELECTED_MAX: usize = 10_000;

/// How many grouping sets the `CUBE`s, `ROLLUP`s and `GROUPING SETS` of one query may stand for.
const GROUPING_SETS_MAX: usize = 65_536;

/// How many tables a query may read once each name from `WITH` is replaced by its query.
const EXPANDED_TABLES_MAX: usize = 10_000;

/// How much of a token an error quotes.
const QUOTED_CHARS_MAX: usize = 40;

pub(crate) fn statement(source: &Expanded) -> Result<Statement> {
    let parse = || match command::raw_command(&source.text)? {
        Some(command) => Ok(command),
        None => Parser::new(source)?.whole(Parser::statement),
    };
    parse().map_err(|error| source.locate(error))
}

pub(crate) fn view(source: &Expanded) -> Result<Query> {
    Parser::new(source)?.whole(Parser::stored_query)
}

pub(crate) fn table_name(source: &Expanded) -> Result<TableName> {
    Parser::new(source)?.whole(Parser::table_name)
}

struct Parser<'a> {
    source: &'a Expanded<'a>,
    tokens: Vec<Token<'a>>,
    position: usize,
    /// The words that would have matched at `tried_at`, the furthest token that any rule tested.
    tried: Vec<&'static str>,
    tried_at: usize,
    /// How many nested rules are open.
    depth: usize,
    /// The height of the tallest tree that the innermost nested rule has built so far.
    height: usize,
    /// Whether the query at hand has an `ORDER BY` with no `LIMIT`.
    orders_without_limit: bool,
    /// How many tables the query at hand reads, with the queries of `WITH` written out.
    tables: usize,
    /// The same for each name that `WITH` has defined.
    common_tables: HashMap<String, usize>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a Expanded<'a>) -> Result<Self> {
        Ok(Self {
            source,
            tokens: lexer::tokens(&source.text)?,
            position: 0,
            tried: vec![],
            tried_at: 0,
            depth: 0,
            height: 0,
            orders_without_limit: false,
            tables: 0,
            common_tables: HashMap::new(),
        })
    }

    fn whole<T>(mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let parsed = rule(&mut self)?;
        if self.at_end() { Ok(parsed) } else { Err(self.expected("the end of the statement")) }
    }

    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    fn previous(&self) -> Token<'a> {
        self.tokens[self.position.saturating_sub(1)]
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn at_end(&self) -> bool {
        self.peek().kind == Kind::End
    }

    /// The bytes from the token at `position` to the last one taken.
    fn since(&self, position: usize) -> Range<usize> {
        self.tokens[position].start..self.previous().range().end
    }

    /// Whether the phrase comes next.
    fn at(&mut self, phrase: &'static str) -> bool {
        let mut words = phrase.split_ascii_whitespace().enumerate();
        let Some((distance, word)) = words.find(|(i, word)| !self.ahead(*i).is(word)) else {
            return true;
        };
        if self.position + distance > self.tried_at {
            self.tried_at = self.position + distance;
            self.tried.clear();
        }
        if self.position + distance == self.tried_at {
            self.tried.push(word);
        }
        false
    }

    /// Takes the phrase if it comes next.
    fn eat(&mut self, phrase: &'static str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split_ascii_whitespace().count();
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&'static str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Takes the first phrase that comes next, and gives what it stands for.
    fn choose<T: Clone>(&mut self, choices: &[(&'static str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| meaning.clone())
    }

    fn expect(&mut self, phrase: &'static str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    /// Applies the rule if the phrase comes first.
    fn after<T>(
        &mut self,
        phrase: &'static str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat(phrase) { rule(self).map(Some) } else { Ok(None) }
    }

    /// One or more, separated by commas.
    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![];
        while items.is_empty() || self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    fn parenthesized_list<T>(
        &mut self,
        rule: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(rule))
    }

    /// Applies a rule that may lead back to itself, within [`NESTING_MAX`].
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == NESTING_MAX {
            let message = format!("this is nested more than {NESTING_MAX} levels deep");
            return Err(self.error(message).with_hint("name the inner parts in a WITH clause"));
        }
        self.depth += 1;
        let siblings_height = std::mem::take(&mut self.height);
        let parsed = rule(self);
        self.height = siblings_height.max(self.height + 1);
        self.depth -= 1;
        parsed
    }

    /// Notes that a loop has put one more node on top of its tree, within [`CHAIN_MAX`].
    fn lengthen_chain(&mut self) -> Result<()> {
        self.height += 1;
        if self.height <= CHAIN_MAX {
            return Ok(());
        }
        let message = format!("more than {CHAIN_MAX} operations are chained here");
        Err(self.error(message).with_hint("group them with parentheses"))
    }

    /// An error at the next token.
    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message, self.peek().range())
    }

    /// The error for a token that no rule takes.
    fn expected(&self, what: &str) -> Error {
        let position = self.tried_at.max(self.position).min(self.tokens.len() - 1);
        let tried = if self.tried_at == position { &self.tried[..] } else { &[] };
        let token = self.tokens[position];
        let what = if position > self.position { &alternatives(tried) } else { what };
        let found: String = match token.kind {
            Kind::End => "the end of the statement".into(),
            _ => token.text.chars().take(QUOTED_CHARS_MAX).take_while(|&c| c != '\n').collect(),
        };
        let error = Error::new(format!("expected {what}, but found {found}"), token.range());

        // A misspelt keyword often passes for an alias, so that the next token takes the blame.
        let suspects = self.tokens[..=position].iter().rev().take(2);
        for suspect in suspects.filter(|suspect| suspect.kind == Kind::Word) {
            let is_keyword = suspect.start != token.start && suspect.is_any(crate::KEYWORDS);
            if !is_keyword && let Some(keyword) = nearest(suspect.text, tried) {
                return error.with_hint(format!("did you mean {keyword} for {}?", suspect.text));
            }
        }
        match token.text {
            _ if self.previous().is(",") => error.with_hint("is there one comma too many?"),
            "#" => error.with_hint("a comment starts with --"),
            _ if token.is_any(&["SELECT", "INSERT", "CREATE", "DROP", "ALTER", "SET", "LOAD"]) => {
                error.with_hint("is a ; missing before this?")
            }
            _ => error,
        }
    }

    /// Applies a rule whose tree gets copied. Copies of copies would grow without bound, so it may
    /// hold neither a subquery nor a window, which Hive refuses in these places too.
    fn flat<T>(&mut self, place: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = self.position;
        let parsed = rule(self)?;
        let mut pairs = self.tokens[start..self.position].windows(2);
        let is_nesting = |pair: &&[Token]| {
            pair[0].is("(") && pair[1].is_any(&["SELECT", "FROM", "WITH"])
                || pair[0].is(")") && pair[1].is("OVER")
        };
        let Some(pair) = pairs.find(is_nesting) else { return Ok(parsed) };
        Err(Error::new(format!("{place} cannot hold a subquery or a window"), pair[1].range())
            .with_hint("compute it in an inner query, and use its name here"))
    }

    /// Fails if one of the phrases, each with its advice, comes next.
    fn refuse(&self, unsupported: &[(&str, &str)]) -> Result<()> {
        for (phrase, hint) in unsupported {
            let words = phrase.split_ascii_whitespace();
            if words.clone().enumerate().all(|(i, word)| self.ahead(i).is(word)) {
                let range = self.peek().start..self.ahead(words.count() - 1).range().end;
                let name = phrase.trim_end_matches(" (");
                return Err(Error::new(format!("{name} is not supported"), range).with_hint(*hint));
            }
        }
        Ok(())
    }
}

/// `A`, `A or B`, `A, B or C`.
fn alternatives(words: &[&str]) -> String {
    let mut words = words.to_vec();
    words.sort_unstable();
    words.dedup();
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}
