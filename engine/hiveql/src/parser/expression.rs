//! Operators, with Hive's precedence.

use sqlparser::ast::{BinaryOperator as Op, DataType, Expr, UnaryOperator, Value};

use super::{Parser, fractions};
use crate::Result;
use crate::lexer::Kind;
use crate::tree::{self, RUN_MAX, binary, call, fold_shallow, unary};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Whole,
    Or,
    And,
    Not,
    Is,
    Equality,
    Comparison,
    BitOr,
    BitAnd,
    Shift,
    Concat,
    Sum,
    Product,
    BitXor,
    Sign,
}

static BINARY_OPERATORS: [(&str, Level, Op); 27] = [
    ("OR", Level::Or, Op::Or),
    ("AND", Level::And, Op::And),
    ("=", Level::Equality, Op::Eq),
    ("==", Level::Equality, Op::Eq),
    ("<>", Level::Equality, Op::NotEq),
    ("!=", Level::Equality, Op::NotEq),
    ("<=>", Level::Equality, Op::Spaceship),
    ("<", Level::Comparison, Op::Lt),
    ("<=", Level::Comparison, Op::LtEq),
    (">", Level::Comparison, Op::Gt),
    (">=", Level::Comparison, Op::GtEq),
    ("~", Level::Comparison, Op::PGRegexMatch),
    ("~*", Level::Comparison, Op::PGRegexIMatch),
    ("!~", Level::Comparison, Op::PGRegexNotMatch),
    ("!~*", Level::Comparison, Op::PGRegexNotIMatch),
    ("|", Level::BitOr, Op::BitwiseOr),
    ("&", Level::BitAnd, Op::BitwiseAnd),
    ("<<", Level::Shift, Op::PGBitwiseShiftLeft),
    (">>", Level::Shift, Op::PGBitwiseShiftRight),
    ("||", Level::Concat, Op::StringConcat),
    ("+", Level::Sum, Op::Plus),
    ("-", Level::Sum, Op::Minus),
    ("*", Level::Product, Op::Multiply),
    ("/", Level::Product, Op::Divide),
    ("%", Level::Product, Op::Modulo),
    ("DIV", Level::Product, Op::MyIntegerDivide),
    ("^", Level::BitXor, Op::BitwiseXor),
];

/// The comparisons that `NOT` may precede.
const PREDICATES: [&str; 7] = ["IN", "BETWEEN", "LIKE", "ILIKE", "RLIKE", "REGEXP", "SIMILAR"];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Box<Expr>> {
        self.tighter_than(Level::Whole)
    }

    pub(super) fn expressions(&mut self) -> Result<Vec<Expr>> {
        self.list(|parser| parser.expression().map(|expr| *expr))
    }

    /// An expression that stops before any comparison, such as the `IN` of `position(a IN b)`.
    pub(super) fn value_expression(&mut self) -> Result<Box<Expr>> {
        self.tighter_than(Level::Comparison)
    }

    fn tighter_than(&mut self, floor: Level) -> Result<Box<Expr>> {
        self.nested(|parser| {
            let mut left = parser.prefixed()?;
            loop {
                let token = parser.peek();
                let is_negated = token.is_any(&["NOT", "!"]);
                let is_predicate = parser.ahead(is_negated.into()).is_any(&PREDICATES);
                left = match BINARY_OPERATORS.iter().find(|(symbol, ..)| token.is(symbol)) {
                    Some((_, level, op)) if *level > floor => parser.binary(left, *level, op)?,
                    None if is_predicate && Level::Comparison > floor => parser.predicate(left)?,
                    None if token.is("IS") && Level::Is > floor => parser.truth_test(left)?,
                    _ => return Ok(left),
                };
                parser.lengthen_chain()?;
            }
        })
    }

    fn prefixed(&mut self) -> Result<Box<Expr>> {
        if !self.peek().is_any(&["NOT", "!", "-", "+", "~"]) {
            return self.operand();
        }
        match self.advance().text {
            "-" if self.peek().kind == Kind::Number => self.number_literal(true),
            "-" => Ok(call("negative", [self.tighter_than(Level::Sign)?])),
            "+" => Ok(call("positive", [self.tighter_than(Level::Sign)?])),
            "~" => self.tighter_than(Level::Sign).map(complement),
            _ => self.tighter_than(Level::Not).map(not),
        }
    }

    fn binary(&mut self, left: Box<Expr>, level: Level, op: &Op) -> Result<Box<Expr>> {
        let symbol = self.advance().text;
        match level {
            Level::Or | Level::And => {
                let mut rest = vec![self.tighter_than(level)?];
                while self.peek().is(symbol) {
                    self.advance();
                    rest.push(self.tighter_than(level)?);
                }
                self.height += rest.len().min(RUN_MAX);
                Ok(fold_shallow(left, rest, &|left, right| binary(left, op.clone(), right)))
            }
            Level::Equality | Level::Comparison
                if self.peek().is_any(&["ANY", "SOME", "ALL"]) && self.ahead(1).is("(") =>
            {
                self.quantified(left, op.clone())
            }
            Level::Sum if self.at_bare_interval() => Ok(binary(left, op.clone(), self.interval()?)),
            _ => {
                let right = self.tighter_than(level)?;
                Ok(fractions::fold(&left, op, &right)
                    .unwrap_or_else(|| binary(left, op.clone(), right)))
            }
        }
    }

    /// `> ALL (...)` and its kin.
    fn quantified(&mut self, left: Box<Expr>, compare_op: Op) -> Result<Box<Expr>> {
        let is_all = self.advance().is("ALL");
        let right = self.operand()?;
        Ok(Box::new(match is_all {
            true => Expr::AllOp { left, compare_op, right },
            false => Expr::AnyOp { left, compare_op, right, is_some: false },
        }))
    }

    fn predicate(&mut self, expr: Box<Expr>) -> Result<Box<Expr>> {
        let negated = self.eat_any(&["NOT", "!"]);
        if self.eat("IN") {
            self.membership(expr, negated)
        } else if self.eat("BETWEEN") {
            let low = self.value_expression()?;
            self.expect("AND")?;
            Ok(Box::new(Expr::Between { expr, negated, low, high: self.value_expression()? }))
        } else if self.eat_any(&["RLIKE", "REGEXP"]) {
            let matches = call("regexp_like", [expr, self.value_expression()?]);
            Ok(if negated { not(matches) } else { matches })
        } else {
            self.like(expr, negated)
        }
    }

    fn membership(&mut self, expr: Box<Expr>, negated: bool) -> Result<Box<Expr>> {
        if self.at_subquery() {
            let subquery = self.parenthesized(Self::query)?;
            return Ok(Box::new(Expr::InSubquery { expr, subquery, negated }));
        }
        let list = self.parenthesized(Self::expressions)?;
        Ok(Box::new(Expr::InList { expr, list, negated }))
    }

    fn like(&mut self, expr: Box<Expr>, negated: bool) -> Result<Box<Expr>> {
        self.refuse(&[
            ("LIKE ANY", "join one LIKE for each pattern with OR"),
            ("LIKE ALL", "join one LIKE for each pattern with AND"),
        ])?;
        let keyword = self.advance();
        if keyword.is("SIMILAR") {
            self.expect("TO")?;
        }
        let pattern = self.value_expression()?;
        let escape = self.after("ESCAPE", Self::string)?;
        let escape_char = escape.map(|text| Value::SingleQuotedString(text).with_empty_span());
        Ok(Box::new(match keyword.name().as_str() {
            "like" => Expr::Like { negated, any: false, expr, pattern, escape_char },
            "ilike" => Expr::ILike { negated, any: false, expr, pattern, escape_char },
            _ => Expr::SimilarTo { negated, expr, pattern, escape_char },
        }))
    }

    /// `IS [NOT] NULL`, `TRUE`, `FALSE`, `UNKNOWN` or `DISTINCT FROM`.
    fn truth_test(&mut self, left: Box<Expr>) -> Result<Box<Expr>> {
        type Test = fn(Box<Expr>) -> Expr;
        const TESTS: [(&str, [Test; 2]); 4] = [
            ("NULL", [Expr::IsNull, Expr::IsNotNull]),
            ("TRUE", [Expr::IsTrue, Expr::IsNotTrue]),
            ("FALSE", [Expr::IsFalse, Expr::IsNotFalse]),
            ("UNKNOWN", [Expr::IsUnknown, Expr::IsNotUnknown]),
        ];
        self.expect("IS")?;
        let negated = self.eat("NOT");
        if self.eat("DISTINCT FROM") {
            // As `<=>`, it reaches the planner's hook for Hive's comparisons.
            let same = binary(left, Op::Spaceship, self.tighter_than(Level::Equality)?);
            return Ok(if negated { same } else { not(same) });
        }
        let tests = self.choose(&TESTS).ok_or_else(|| self.expected("NULL, TRUE or FALSE"))?;
        Ok(Box::new(tests[usize::from(negated)](left)))
    }
}

fn not(mut operand: Box<Expr>) -> Box<Expr> {
    if let Expr::Exists { negated, .. } = &mut *operand {
        *negated = !*negated;
        return operand;
    }
    unary(UnaryOperator::Not, operand)
}

/// The planner lacks `~`. A TINYINT of all ones flips the bits and leaves the type alone.
fn complement(operand: Box<Expr>) -> Box<Expr> {
    binary(operand, Op::BitwiseXor, tree::cast(tree::number(-1), DataType::TinyInt(None)))
}
