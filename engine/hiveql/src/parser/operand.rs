//! What operators apply to: literals, columns, `CASE`, parentheses and subscripts.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{AccessExpr, Array, CaseWhen, Expr, Subscript, TypedString, Value};

use super::Parser;
use super::types::data_type;
use crate::Result;
use crate::keywords::RESERVED;
use crate::lexer::Kind;
use crate::tree::{self, call};

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Result<Box<Expr>> {
        let mut operand = self.primary()?;
        while self.peek().is_any(&["[", ".", "::"]) {
            operand = self.postfix(operand)?;
            self.lengthen_chain()?;
        }
        Ok(operand)
    }

    fn postfix(&mut self, operand: Box<Expr>) -> Result<Box<Expr>> {
        match self.advance().text {
            "::" => self.cast_to_type(operand),
            "." => Ok(by_key(operand, *tree::string(self.identifier("a field's name")?.value))),
            _ => {
                let index = self.expression()?;
                self.expect("]")?;
                Ok(subscript(operand, index))
            }
        }
    }

    fn primary(&mut self) -> Result<Box<Expr>> {
        let (token, next) = (self.peek(), self.ahead(1));
        let is_amount = matches!(next.kind, Kind::String | Kind::Number)
            || next.is("(")
            || next.is_any(&["-", "+"]) && self.ahead(2).kind == Kind::Number;
        match token.kind {
            Kind::Number => self.number_literal(false),
            Kind::String => self.string().map(tree::string),
            _ if self.at_subquery() => self.subquery(),
            _ if token.is("(") => self.group(),
            _ if token.is("[") => self.array(),
            _ if token.is("CASE") => self.case(),
            _ if token.is("EXISTS") && next.is("(") => self.subquery(),
            _ if token.is("INTERVAL") && is_amount => {
                self.advance();
                self.interval()
            }
            _ if token.is_any(&["DATE", "TIMESTAMP", "X"]) && next.kind == Kind::String => {
                self.typed_string()
            }
            _ if token.is_any(&["NULL", "TRUE", "FALSE"]) => Ok(self.constant()),
            _ if !token.is_name() || token.is_any(RESERVED) => Err(self.no_expression()),
            _ if next.is("(") => self.function(),
            _ if token.is_any(&["CURRENT_DATE", "CURRENT_TIMESTAMP"]) => {
                Ok(call(&self.advance().name(), []))
            }
            _ => self.column_reference(),
        }
    }

    fn no_expression(&self) -> crate::Error {
        let error = self.expected("an expression");
        if error.hint.is_some() && !self.ahead(1).is(",") || self.peek().kind != Kind::Word {
            return error;
        }
        error.with_hint(format!("a column of that name needs backticks: `{}`", self.peek().name()))
    }

    fn constant(&mut self) -> Box<Expr> {
        let token = self.advance();
        let value = if token.is("NULL") { Value::Null } else { Value::Boolean(token.is("TRUE")) };
        Box::new(Expr::value(value))
    }

    /// `DATE '2012-08-01'`, `TIMESTAMP '...'` or `X'ff'`.
    fn typed_string(&mut self) -> Result<Box<Expr>> {
        if self.eat("X") {
            return Ok(Box::new(Expr::value(Value::HexStringLiteral(self.string()?))));
        }
        let data_type = data_type(self.column_type()?);
        let value = Value::SingleQuotedString(self.string()?).with_empty_span();
        Ok(Box::new(Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: false })))
    }

    fn column_reference(&mut self) -> Result<Box<Expr>> {
        let first = self.column_identifier()?;
        if !self.peek().is(".") {
            return Ok(Box::new(Expr::Identifier(first)));
        }
        let mut parts = vec![first];
        while self.eat(".") {
            parts.push(self.column_identifier()?);
        }
        Ok(Box::new(Expr::CompoundIdentifier(parts)))
    }

    /// `(SELECT ...)` or `EXISTS (SELECT ...)`.
    fn subquery(&mut self) -> Result<Box<Expr>> {
        let is_test = self.eat("EXISTS");
        let subquery = self.parenthesized(Self::query)?;
        Ok(Box::new(match is_test {
            true => Expr::Exists { subquery, negated: false },
            false => Expr::Subquery(subquery),
        }))
    }

    /// `(a)`, whose tree needs no node for the parentheses, or `(a, b)`.
    fn group(&mut self) -> Result<Box<Expr>> {
        let mut items = self.parenthesized_list(Self::expression)?;
        Ok(match items.len() {
            1 => items.remove(0),
            _ => Box::new(Expr::Tuple(items.into_iter().map(|item| *item).collect())),
        })
    }

    fn array(&mut self) -> Result<Box<Expr>> {
        self.expect("[")?;
        let elem = if self.at("]") { vec![] } else { self.expressions()? };
        self.expect("]")?;
        Ok(Box::new(Expr::Array(Array { elem, named: false })))
    }

    fn case(&mut self) -> Result<Box<Expr>> {
        self.expect("CASE")?;
        let operand = if self.at("WHEN") { None } else { Some(self.expression()?) };
        let mut conditions = vec![];
        while conditions.is_empty() || self.at("WHEN") {
            self.expect("WHEN")?;
            let condition = self.expression()?;
            self.expect("THEN")?;
            let result = self.expression()?;
            conditions.push(CaseWhen { condition: *condition, result: *result });
        }
        let else_result = self.after("ELSE", Self::expression)?;
        self.expect("END")?;
        let (case_token, end_token) = (AttachedToken::empty(), AttachedToken::empty());
        Ok(Box::new(Expr::Case { case_token, end_token, operand, conditions, else_result }))
    }
}

fn subscript(collection: Box<Expr>, index: Box<Expr>) -> Box<Expr> {
    match &*index {
        Expr::Value(literal) if matches!(literal.value, Value::SingleQuotedString(_)) => {
            by_key(collection, *index)
        }
        _ => call("index", [collection, index]),
    }
}

fn by_key(root: Box<Expr>, index: Expr) -> Box<Expr> {
    let access_chain = vec![AccessExpr::Subscript(Subscript::Index { index })];
    Box::new(Expr::CompoundFieldAccess { root, access_chain })
}
