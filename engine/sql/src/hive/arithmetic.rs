//! `+`, `-`, `*`, `/`, `%` and `DIV`.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, PrimitiveArray, downcast_primitive_array};
use arrow::datatypes::{ArrowPrimitiveType, DataType};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use tenon_format::ColumnType;

use super::decimal::{self, Digits};
use super::kernel::kernel;
use super::operand::{Operand, is_integer, is_number, wider_number};

/// `left operator right`, for any arithmetic operator.
pub fn arithmetic(left: Operand, operator: Operator, right: Operand) -> Result<Expr> {
    Ok(match (number_type(&left, &right), number_type(&right, &left)) {
        (Some(left_type), Some(right_type)) => {
            numeric(left.cast(left_type)?, operator, right.cast(right_type)?)?.expr
        }
        _ => binary_expr(instant(left.clone(), &right)?, operator, instant(right, &left)?),
    })
}

/// Arithmetic with a fraction that is written in the query, such as `1.1`. Beside a DECIMAL it is
/// one too, so that money stays exact.
pub fn arithmetic_with_fraction(left: Operand, operator: Operator, right: Operand) -> Result<Expr> {
    let is_exact = left.data_type.is_decimal() || right.data_type.is_decimal();
    let exact = |operand: Operand| match operand.literal() {
        Some(ScalarValue::Float64(Some(value))) if is_exact => {
            decimal::literal(*value).map_or(operand, Operand::constant)
        }
        _ => operand,
    };
    arithmetic(exact(left), operator, exact(right))
}

/// The type in which an operand takes part in arithmetic on numbers, if it can.
fn number_type(operand: &Operand, other: &Operand) -> Option<ColumnType> {
    let numeric = |operand: &Operand| operand.column_type().filter(|&own| is_number(own));
    match operand.data_type {
        DataType::Null => numeric(other).or(Some(ColumnType::Double)),
        _ if operand.is_text() => Some(ColumnType::Double),
        _ => numeric(operand),
    }
}

/// Makes a TIMESTAMP of text beside an interval, and of a DATE that moves by part of a day or is
/// taken from another.
fn instant(operand: Operand, other: &Operand) -> Result<Expr> {
    let needs_time = match (operand.column_type(), other.literal()) {
        (Some(ColumnType::String), _) => matches!(other.data_type, DataType::Interval(_)),
        (Some(ColumnType::Date), _) if other.data_type == operand.data_type => true,
        (Some(ColumnType::Date), Some(ScalarValue::IntervalMonthDayNano(Some(interval)))) => {
            interval.nanoseconds != 0
        }
        _ => false,
    };
    Ok(if needs_time { operand.cast(ColumnType::Timestamp)?.expr } else { operand.expr })
}

/// Arithmetic on two numbers.
pub fn numeric(left: Operand, operator: Operator, right: Operand) -> Result<Operand> {
    let (Some(left_type), Some(right_type)) = (left.column_type(), right.column_type()) else {
        return internal_err!("arithmetic on a value that is no number");
    };
    let (operator, result) = match (operator, wider_number(left_type, right_type)) {
        (Operator::IntegerDivide, wider) if is_integer(wider) => {
            (Operator::Divide, ColumnType::BigInt)
        }
        (Operator::IntegerDivide, _) => {
            return numeric(left, Operator::Divide, right)?.cast(ColumnType::BigInt);
        }
        (_, ColumnType::Decimal { .. }) => {
            let (left_digits, right_digits) = (digits(&left)?, digits(&right)?);
            return decimal::arithmetic((left, left_digits), operator, (right, right_digits));
        }
        (Operator::Divide, _) => (operator, ColumnType::Double),
        other => other,
    };
    let may_be_zero = match right.literal() {
        Some(ScalarValue::Float64(Some(value))) => *value == 0.0,
        _ => right.integer_literal().is_none_or(|value| value == 0),
    };
    let (left, mut right) = (left.cast(result)?.expr, right.cast(result)?.expr);
    if may_be_zero && matches!(operator, Operator::Divide | Operator::Modulo) {
        right = null_if_zero(right, result);
    }
    Ok(Operand::typed(binary_expr(left, operator, right), result))
}

/// The digits of an exact number. An integer literal has only those that it is written with.
fn digits(operand: &Operand) -> Result<Digits> {
    let written = operand.integer_literal().map(|value| Digits {
        whole: value.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1,
        scale: 0,
    });
    match written.or_else(|| Digits::of(operand.column_type()?)) {
        Some(digits) => Ok(digits),
        None => internal_err!("decimal arithmetic on an inexact number"),
    }
}

fn null_if_zero(divisor: Expr, column_type: ColumnType) -> Expr {
    fn nonzero<T: ArrowPrimitiveType>(values: &PrimitiveArray<T>) -> ArrayRef {
        Arc::new(values.unary_opt::<_, T>(|value| (!value.is_zero()).then_some(value)))
    }
    kernel("nonzero", column_type.data_type(), vec![divisor], |batch| {
        let divisors = batch.arrays[0].as_ref();
        downcast_primitive_array!(
            divisors => Ok(nonzero(divisors)),
            _ => internal_err!("a divisor that is no number"),
        )
    })
}
