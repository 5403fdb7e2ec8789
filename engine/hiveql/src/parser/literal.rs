//! Strings, numbers and intervals.

use std::str::FromStr;

use sqlparser::ast::{BinaryOperator, DataType, ExactNumberInfo, Expr, Interval, UnaryOperator};

use super::Parser;
use super::types::DECIMAL_DIGITS_MAX;
use crate::lexer::{Kind, Token, unescape};
use crate::tree::{self, binary, cast, try_cast};
use crate::{Error, Properties, Result};

const DOUBLE_DIGITS_MAX: usize = 17;
const UNITS: [&str; 7] = ["year", "month", "week", "day", "hour", "minute", "second"];

impl Parser<'_> {
    pub(super) fn at_string(&self) -> bool {
        self.peek().kind == Kind::String
    }

    /// A string, or several in a row, which are joined.
    pub(super) fn string(&mut self) -> Result<String> {
        if !self.at_string() {
            return Err(self.expected("a string in quotes"));
        }
        let mut value = unescape(self.advance().unquoted());
        while self.at_string() {
            value += &unescape(self.advance().unquoted());
        }
        Ok(value)
    }

    /// A number with no sign or suffix, which must fit in `T`.
    pub(super) fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let number = self.peek().text.parse().ok().filter(|_| self.peek().kind == Kind::Number);
        number.inspect(|_| self.position += 1).ok_or_else(|| self.expected(what))
    }

    /// `('key' = 'value', ...)`.
    pub(super) fn properties(&mut self) -> Result<Properties> {
        if self.eat("( )") {
            return Ok(vec![]);
        }
        self.parenthesized_list(|parser| {
            let key = parser.string()?;
            parser.expect("=")?;
            Ok((key, parser.string()?))
        })
    }

    /// A number, after any minus sign: `-128Y` fits a TINYINT although `128Y` does not.
    pub(super) fn number_literal(&mut self, is_negative: bool) -> Result<Box<Expr>> {
        let token = self.advance();
        let (digits, suffix) = split_suffix(token);
        let signed = || if is_negative { format!("-{digits}") } else { digits.into() };
        let value = match is_negative {
            true => tree::unary(UnaryOperator::Minus, tree::number(digits)),
            false => tree::number(digits),
        };
        let (data_type, fits) = match suffix.to_ascii_uppercase().as_str() {
            "Y" => (DataType::TinyInt(None), signed().parse::<i8>().is_ok()),
            "S" => (DataType::SmallInt(None), signed().parse::<i16>().is_ok()),
            "L" => (DataType::BigInt(None), signed().parse::<i64>().is_ok()),
            "F" => (DataType::Float(ExactNumberInfo::None), true),
            "D" => (DataType::Double(ExactNumberInfo::None), true),
            "BD" => return decimal(token, is_negative),
            // Past BIGINT, the planner would pick an unsigned type, which Hive lacks.
            _ if digits.parse::<u64>().is_ok() && signed().parse::<i64>().is_err() => {
                return decimal(token, is_negative);
            }
            _ if is_beyond_double(digits) && signed().parse::<i64>().is_err() => {
                return decimal(token, is_negative).or(Ok(value));
            }
            _ => return Ok(value),
        };
        if !fits {
            let message = format!("{} is not a value of the type {data_type}", signed());
            return Err(Error::new(message, token.range()));
        }
        Ok(cast(value, data_type))
    }

    /// Whether an interval without its keyword comes next, as in `due + 3 days`.
    pub(super) fn at_bare_interval(&self) -> bool {
        matches!(self.peek().kind, Kind::Number | Kind::String) && unit(self.ahead(1)).is_some()
    }

    /// What follows `INTERVAL`. The planner takes only a text such as `'1 day 2 hour'`.
    pub(super) fn interval(&mut self) -> Result<Box<Expr>> {
        if self.peek().is("(") {
            let amount = try_cast(self.parenthesized(Self::expression)?, DataType::String(None));
            let unit = tree::string(format!(" {}", self.interval_unit()?));
            let text = binary(amount, BinaryOperator::StringConcat, unit);
            return Ok(cast(text, DataType::Interval { fields: None, precision: None }));
        }
        let start = self.position;
        let amount = match self.at_string() {
            true => self.string()?,
            false => self.signed_number().ok_or_else(|| self.expected("a number"))?,
        };
        let text = if amount.contains(char::is_alphabetic) {
            Some(amount)
        } else {
            let first = self.interval_unit()?;
            let last = self.after("TO", Self::interval_unit)?.unwrap_or(first);
            spell_interval(amount.trim(), first, last)
        };
        let text = text.ok_or_else(|| {
            Error::new("this interval's value does not match its units", self.since(start))
                .with_hint("write '3' DAY, '1-6' YEAR TO MONTH or '2 10:30:00' DAY TO SECOND")
        })?;
        Ok(Box::new(Expr::Interval(Interval {
            value: tree::string(text),
            leading_field: None,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        })))
    }

    fn interval_unit(&mut self) -> Result<&'static str> {
        let unit = unit(self.peek()).inspect(|_| self.position += 1);
        unit.ok_or_else(|| self.expected("a unit such as DAY"))
    }

    /// The sign and digits of the number that comes next, if one does.
    pub(super) fn signed_number(&mut self) -> Option<String> {
        let signs = usize::from(self.peek().is_any(&["-", "+"]));
        let sign = if self.peek().is("-") { "-" } else { "" };
        let token = Some(self.ahead(signs)).filter(|token| token.kind == Kind::Number)?;
        self.position += signs + 1;
        Some(format!("{sign}{}", split_suffix(token).0))
    }
}

fn split_suffix(number: Token<'_>) -> (&str, &str) {
    number.text.split_at(number.text.trim_end_matches(char::is_alphabetic).len())
}

/// Whether a number with no exponent has more digits than any DOUBLE needs.
fn is_beyond_double(number: &str) -> bool {
    let number = if number.contains('.') { number.trim_end_matches('0') } else { number };
    let significant = number.trim_start_matches(['0', '.']).bytes().filter(u8::is_ascii_digit);
    !number.contains(['e', 'E']) && significant.count() > DOUBLE_DIGITS_MAX
}

/// A decimal of just the digits written. It is cast from text, so no digit is lost in a double.
fn decimal(token: Token, is_negative: bool) -> Result<Box<Expr>> {
    let too_long = || {
        Error::new(format!("a decimal holds at most {DECIMAL_DIGITS_MAX} digits"), token.range())
    };
    let written = split_suffix(token).0;
    let (mantissa, exponent) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let shift = exponent.parse::<i8>().map_err(|_| too_long())? as isize - fraction.len() as isize;
    let digits = format!("{whole}{fraction}{}", "0".repeat(shift.max(0) as usize));
    let scale = shift.min(0).unsigned_abs();
    let precision = digits.trim_start_matches('0').len().max(scale).max(1);
    if precision > DECIMAL_DIGITS_MAX.into() {
        return Err(too_long());
    }
    let digits = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let text = format!("{}{whole}.{fraction}", if is_negative { "-" } else { "" });
    let size = ExactNumberInfo::PrecisionAndScale(precision as u64, scale as i64);
    Ok(cast(tree::string(text.trim_end_matches('.')), DataType::Decimal(size)))
}

fn unit(token: Token) -> Option<&'static str> {
    let singular = token.text.strip_suffix(['s', 'S']).unwrap_or(token.text);
    UNITS.into_iter().find(|unit| unit.eq_ignore_ascii_case(singular))
}

/// `-1-6` from `year` to `month` gives `-1 year -6 month`.
fn spell_interval(amount: &str, first: &str, last: &str) -> Option<String> {
    let is_in_range = |unit: &&str| *unit != "week" || first == "week";
    let index = |unit| UNITS.iter().position(|&known| known == unit);
    let units: Vec<_> =
        UNITS.get(index(first)?..=index(last)?)?.iter().copied().filter(is_in_range).collect();
    let sign = if amount.starts_with('-') { "-" } else { "" };
    let amount = amount.strip_prefix(['-', '+']).unwrap_or(amount);
    let values: Vec<_> = amount.split(['-', ' ', ':']).collect();
    let is_valid = values.len() == units.len() && values.iter().all(|v| v.parse::<f64>().is_ok());
    let parts = values.iter().zip(units).map(|(value, unit)| format!("{sign}{value} {unit}"));
    is_valid.then(|| parts.collect::<Vec<_>>().join(" "))
}
