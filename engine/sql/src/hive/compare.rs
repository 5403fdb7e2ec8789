//! Comparisons between values of different types.
//!
//! A cast around a column hides it from pruning and from bucket joins, so a literal takes the
//! column's type wherever that gives the same answer.

use std::sync::Arc;

use arrow::array::{Decimal128Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use tenon_format::ColumnType;

use super::cast::parse_double;
use super::kernel::kernel;
use super::operand::{Operand, is_number, wider_number};

/// A type that orders any number that text spells among the BIGINTs: see [`Number::tenths`].
const TENTHS: ColumnType = ColumnType::Decimal { precision: 38, scale: 1 };

/// `left operator right`, for any comparison operator.
pub fn compare(left: Operand, operator: Operator, right: Operand) -> Result<Expr> {
    if let (Some(_), None, Some(mirrored)) = (left.literal(), right.literal(), operator.swap()) {
        return compare(right, mirrored, left);
    }
    if let Some(Folded::Above(below)) = fold(&right, &left) {
        match operator {
            Operator::Lt | Operator::LtEq => return Ok(left.expr.lt_eq(lit(below))),
            Operator::Gt | Operator::GtEq => return Ok(left.expr.gt(lit(below))),
            _ => {}
        }
    }
    let (left, right) = comparable(left, right)?;
    Ok(binary_expr(left, operator, right))
}

/// `value IN (items)`.
pub fn in_list(value: Operand, mut items: Vec<Operand>) -> Result<Expr> {
    let can_match = |item: &Operand| !matches!(fold(item, &value), Some(Folded::Above(_)));
    if items.iter().any(can_match) {
        items.retain(can_match);
    }
    // Each item meets the value in a type of its own: one list for each such type.
    let mut lists: Vec<(Expr, Vec<Expr>)> = Vec::new();
    for item in items {
        let (value, item) = comparable(value.clone(), item)?;
        let other_zero = other_zero(&item);
        let items = [item].into_iter().chain(other_zero);
        match lists.iter_mut().find(|(converted, _)| *converted == value) {
            Some((_, list)) => list.extend(items),
            None => lists.push((value, items.collect())),
        }
    }
    let tests = lists.into_iter().map(|(value, list)| value.in_list(list, false));
    Ok(disjunction(tests).unwrap_or(lit(false)))
}

/// DataFusion looks floats up in a list by their bits, so a list needs both zeros.
fn other_zero(item: &Expr) -> Option<Expr> {
    match *item.as_literal()? {
        ScalarValue::Float32(Some(zero)) if zero == 0.0 => Some(lit(-zero)),
        ScalarValue::Float64(Some(zero)) if zero == 0.0 => Some(lit(-zero)),
        _ => None,
    }
}

/// Both sides in one type, in which they compare as Hive compares them.
pub fn comparable(left: Operand, right: Operand) -> Result<(Expr, Expr)> {
    use ColumnType::{BigInt, Binary, Boolean, Date, Double, String, Timestamp};
    if let Some(Folded::Exactly(value)) = fold(&right, &left) {
        return Ok((left.expr, lit(value)));
    }
    if let Some(Folded::Exactly(value)) = fold(&left, &right) {
        return Ok((lit(value), right.expr));
    }
    let (Some(left_type), Some(right_type)) = (left.column_type(), right.column_type()) else {
        return Ok((left.expr, right.expr));
    };
    let common = match (left_type, right_type) {
        _ if left.data_type == right.data_type => return Ok((left.expr, right.expr)),
        _ if left_type == right_type => left_type,
        _ if is_number(left_type) && is_number(right_type) => wider_number(left_type, right_type),
        (String, BigInt) => return Ok((text_as_tenths(left)?, right.cast(TENTHS)?.expr)),
        (BigInt, String) => return Ok((left.cast(TENTHS)?.expr, text_as_tenths(right)?)),
        (String, other) | (other, String) if !is_number(other) => other,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Date | Binary, _) | (_, Date | Binary) | (Boolean, Timestamp) | (Timestamp, Boolean) => {
            return plan_err!("cannot compare {left_type} with {right_type}: CAST one of them");
        }
        _ => Double,
    };
    Ok((left.cast(common)?.expr, right.cast(common)?.expr))
}

/// Both sides of an equality whose NULL means the same as false, as a join key's does.
///
/// Text that equals no integer can then be NULL, which leaves an integer column as it is stored.
pub fn matchable(left: Operand, right: Operand) -> Result<(Expr, Expr)> {
    let stored = |side: &Operand| side.data_type.is_signed_integer() && side.literal().is_none();
    let text = |side: &Operand| side.is_text() && side.literal().is_none();
    if stored(&left) && text(&right) {
        Ok((left.expr, text_as_integer(right, left.data_type)?))
    } else if text(&left) && stored(&right) {
        Ok((text_as_integer(left, right.data_type)?, right.expr))
    } else {
        comparable(left, right)
    }
}

fn text_as_integer(text: Operand, integer_type: DataType) -> Result<Expr> {
    let args = vec![text.cast(ColumnType::String)?.expr];
    Ok(kernel("exact_integer", integer_type.clone(), args, move |batch| {
        let texts = batch.text(0);
        let integers =
            batch.map::<Int64Array, _>(|row| Number::parse(texts.get(row)?)?.integer())?;
        Ok(cast(&integers, &integer_type)?)
    }))
}

fn text_as_tenths(text: Operand) -> Result<Expr> {
    let args = vec![text.cast(ColumnType::String)?.expr];
    Ok(kernel("exact_number", TENTHS.data_type(), args, |batch| {
        let texts = batch.text(0);
        let tenths = (0..batch.rows).map(|row| Some(Number::parse(texts.get(row)?)?.tenths()));
        Ok(Arc::new(tenths.collect::<Decimal128Array>().with_data_type(TENTHS.data_type())))
    }))
}

/// A number that is compared with integers.
#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Double(f64),
}

impl Number {
    /// Beyond every BIGINT, and well within a DECIMAL.
    const BOUND: i128 = 10_i128.pow(30);

    fn parse(text: &str) -> Option<Self> {
        let integer = text.trim_ascii().parse().ok().map(Self::Integer);
        integer.or_else(|| parse_double(text).map(Self::Double))
    }

    /// Ten times a number that compares with each BIGINT as this does: n, or n and a half.
    fn tenths(self) -> i128 {
        let (floor, whole) = match self {
            Self::Integer(value) => (value, true),
            Self::Double(value) if value.is_nan() => (Self::BOUND, true),
            Self::Double(value) => (value.floor() as i128, value.floor() == value),
        };
        floor.clamp(-Self::BOUND, Self::BOUND) * 10 + if whole { 0 } else { 5 }
    }

    fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => value.try_into().ok(),
            Self::Double(value) if value.fract() == 0.0 => (value as i128).try_into().ok(),
            Self::Double(_) => None,
        }
    }

    fn double(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Double(value) => value,
        }
    }
}

/// A literal in terms of a numeric or CHAR column's type.
enum Folded {
    Exactly(ScalarValue),
    /// Between this value of the type and the next.
    Above(ScalarValue),
}

fn fold(literal: &Operand, column: &Operand) -> Option<Folded> {
    if let Some(ColumnType::Char(_)) = column.bounded {
        // A CHAR is held without its trailing spaces, and a literal's do not count either.
        let text = literal.literal()?.try_as_str()??.trim_end_matches(' ');
        return Some(Folded::Exactly(ScalarValue::Utf8View(Some(text.into()))));
    }
    let column_type = column.column_type().filter(|&own| is_number(own))?;
    let number = match (literal.literal()?, column.literal()) {
        (_, Some(_)) => return None,
        (ScalarValue::Float64(Some(value)), _) => Number::Double(*value),
        (value, _) if literal.is_text() => match value.try_as_str()?.and_then(Number::parse) {
            Some(number) => number,
            None => return ScalarValue::try_from(&column.data_type).ok().map(Folded::Exactly),
        },
        _ => Number::Integer(literal.integer_literal()?.into()),
    };
    match column_type {
        ColumnType::Double => Some(Folded::Exactly(number.double().into())),
        ColumnType::Float => Some(Folded::Exactly((number.double() as f32).into())),
        ColumnType::Decimal { precision, scale } => fold_decimal(number, precision, scale),
        _ => {
            let tenths = number.tenths();
            let floor = i64::try_from(tenths.div_euclid(10)).ok()?;
            let floor = ScalarValue::from(floor).cast_to(&column.data_type).ok()?;
            Some(if tenths % 10 == 0 { Folded::Exactly(floor) } else { Folded::Above(floor) })
        }
    }
}

/// A DOUBLE literal stands for the digits that it was written with, not for its binary value.
fn fold_decimal(number: Number, precision: u8, scale: u8) -> Option<Folded> {
    let digits = match number {
        Number::Integer(value) => value.to_string(),
        Number::Double(value) => value.to_string(),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let width = usize::from(scale);
    let truncated: i128 = format!("{whole}{fraction:0<width$.width$}").parse().ok()?;
    let exact = fraction.len() <= width;
    let floor = truncated.checked_sub(i128::from(!exact && whole.starts_with('-')))?;
    let value = ScalarValue::Decimal128(Some(floor), precision, scale as i8);
    (floor.unsigned_abs() < 10_u128.pow(precision.into())).then_some(if exact {
        Folded::Exactly(value)
    } else {
        Folded::Above(value)
    })
}
