//! Functions that round.

use std::fmt::Write;

use arrow::array::{Float64Array, Int64Array};
use arrow::datatypes::Decimal128Type;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::Expr;
use tenon_format::ColumnType;

use crate::hive::decimal::{Digits, decimals};
use crate::hive::function::{DOUBLE, Function, INT, NUMBER, fixed, function};
use crate::hive::kernel::kernel;
use crate::hive::operand::{Operand, exprs, is_integer};

pub fn all() -> Vec<Function> {
    let to_places = |name, rounding: Rounding| {
        function(name, &[NUMBER, INT])
            .default(0)
            .expands(move |args| rounding.to_places(name, args))
    };
    let to_integer = |name, rounding: Rounding| {
        function(name, &[NUMBER]).expands(move |mut args| rounding.to_integer(args.remove(0)))
    };
    vec![
        to_places("round", Rounding::HalfUp),
        to_places("bround", Rounding::HalfEven),
        to_integer("floor", Rounding::Floor),
        to_integer("ceil ceiling", Rounding::Ceiling),
        function("format_number", &[DOUBLE, INT]).runs(ColumnType::String, |batch| {
            let (value, places) = (batch.double(0), batch.int(1));
            batch.write(|row, out| format_number(value.get(row)?, places.get(row)?, out))
        }),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    HalfUp,
    HalfEven,
    TowardZero,
    Floor,
    Ceiling,
}

impl Rounding {
    /// Rounds a number to some places after the point, and keeps its kind of type.
    pub fn to_places(self, name: &str, args: Vec<Operand>) -> Result<Expr> {
        let [value, places] = fixed(args)?;
        let own = value.column_type().unwrap_or(ColumnType::Double);
        let Some(digits) = Digits::of(own) else {
            let args = exprs([value.cast(ColumnType::Double)?, places]);
            let rounded = kernel(name, ColumnType::Double.data_type(), args, move |batch| {
                let (value, places) = (batch.double(0), batch.int(1));
                batch.map::<Float64Array, _>(|row| {
                    Some(self.double(value.get(row)?, places.get(row)?))
                })
            });
            return Ok(Operand::typed(rounded, ColumnType::Double).cast(own)?.expr);
        };
        match places.integer_literal() {
            Some(0..) if is_integer(own) => Ok(value.expr),
            Some(places) if is_integer(own) => {
                Ok(self.exact(value, digits, places)?.cast(own)?.expr)
            }
            Some(places) => Ok(self.exact(value, digits, places)?.expr),
            None => plan_err!("{name} of {own} needs a literal number of places"),
        }
    }

    fn to_integer(self, value: Operand) -> Result<Expr> {
        let own = value.column_type().unwrap_or(ColumnType::Double);
        match Digits::of(own) {
            Some(_) if is_integer(own) => Ok(value.cast(ColumnType::BigInt)?.expr),
            Some(digits) => Ok(self.exact(value, digits, 0)?.expr),
            None => {
                let args = exprs([value.cast(ColumnType::Double)?]);
                Ok(kernel(&self.name(), ColumnType::BigInt.data_type(), args, move |batch| {
                    let values = batch.double(0);
                    let round = if self == Self::Floor { f64::floor } else { f64::ceil };
                    batch.map::<Int64Array, _>(|row| Some(round(values.get(row)?) as i64))
                }))
            }
        }
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn exact(self, value: Operand, digits: Digits, places: i64) -> Result<Operand> {
        let scale = places.clamp(0, 38) as u8;
        if places >= digits.scale.into() {
            return value.cast(Digits { scale, ..digits }.column_type());
        }
        let result = Digits { whole: digits.whole + 1, scale }.column_type();
        let power = |exponent: i64| 10_i128.checked_pow(exponent.try_into().ok()?);
        let (dropped, restored) = (power(i64::from(digits.scale) - places), power(-places.min(0)));
        let args = exprs([value.cast(digits.column_type())?, Operand::constant(places)]);
        let rounded = kernel(&self.name(), result.data_type(), args, move |batch| {
            let values = batch.primitive::<Decimal128Type>(0);
            let round = |value: i128| match dropped.zip(restored) {
                Some((dropped, restored)) => self.divide(value, dropped).checked_mul(restored),
                None => Some(0),
            };
            Ok(decimals((0..batch.rows).map(|row| round(values.get(row)?)), result))
        });
        Ok(Operand::typed(rounded, result))
    }

    /// Divides by a power of ten.
    fn divide(self, value: i128, divisor: i128) -> i128 {
        let (quotient, rest) = (value / divisor, (value % divisor).abs());
        let away = match self {
            Self::HalfUp => rest >= divisor / 2,
            Self::HalfEven => rest > divisor / 2 || rest == divisor / 2 && quotient % 2 != 0,
            Self::TowardZero => false,
            Self::Floor => rest != 0 && value < 0,
            Self::Ceiling => rest != 0 && value > 0,
        };
        quotient + value.signum() * i128::from(away)
    }

    /// Rounds the digits that a double prints as, so that 1.005 is halfway though its bits are less.
    ///
    /// A double prints as a halfway point exactly when it is the double nearest to that point.
    fn double(self, value: f64, places: i32) -> f64 {
        let power = 10_f64.powi(places.saturating_abs().min(308));
        let unscale = |scaled: f64| if places < 0 { scaled * power } else { scaled / power };
        let size = value.abs();
        let below = if places < 0 { size / power } else { size * power }.floor();
        if !value.is_finite() || below >= 2_f64.powi(52) {
            return value;
        }
        let halfway = unscale(below + 0.5);
        let rounded = match self {
            Self::HalfUp => below + f64::from(size >= halfway),
            Self::HalfEven => {
                below + f64::from(size > halfway || size == halfway && below % 2.0 == 1.0)
            }
            _ => below + f64::from(size >= unscale(below + 1.0)) - f64::from(size < unscale(below)),
        };
        unscale(rounded).copysign(value) + 0.0
    }
}

/// Writes `1,234.50`.
fn format_number(value: f64, places: i32, out: &mut String) -> Option<()> {
    let places = usize::from(u16::try_from(places).ok()?);
    write!(out, "{value:.places$}").ok().filter(|()| value.is_finite())?;
    let first = usize::from(out.starts_with('-'));
    let point = out.find('.').unwrap_or(out.len());
    for comma in (first + 1..point).rev().skip(2).step_by(3) {
        out.insert(comma, ',');
    }
    Some(())
}
