//! DECIMAL's result types, and the arithmetic that Arrow does not do as Hive does.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array};
use arrow::compute::binary;
use arrow::datatypes::{Decimal128Type, Int64Type, i256};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use tenon_format::ColumnType;

use super::kernel::kernel;
use super::operand::Operand;

const PRECISION_MAX: u8 = 38;

/// The fraction digits that a quotient has at least, and that a wide result keeps if it has them.
const SCALE_MIN: u8 = 6;

/// How many digits an exact number has before and after the point.
#[derive(Clone, Copy, PartialEq)]
pub struct Digits {
    pub whole: u8,
    pub scale: u8,
}

impl Digits {
    /// The digits of a DECIMAL or integer type.
    pub fn of(column_type: ColumnType) -> Option<Self> {
        let (whole, scale) = match column_type {
            ColumnType::TinyInt => (3, 0),
            ColumnType::SmallInt => (5, 0),
            ColumnType::Int => (10, 0),
            ColumnType::BigInt => (19, 0),
            ColumnType::Decimal { precision, scale } => (precision - scale, scale),
            _ => return None,
        };
        Some(Self { whole, scale })
    }

    /// Enough digits for both.
    pub fn union(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), scale: self.scale.max(other.scale) }
    }

    /// The DECIMAL type with these digits. Past 38 in all, the fraction gives way.
    pub fn column_type(self) -> ColumnType {
        self.keeping(0)
    }

    /// As [`column_type`](Self::column_type), but `kept` digits of the fraction never give way.
    fn keeping(self, kept: u8) -> ColumnType {
        let scale = self.scale.min(PRECISION_MAX.saturating_sub(self.whole).max(kept));
        ColumnType::Decimal { precision: (self.whole + scale).clamp(1, PRECISION_MAX), scale }
    }

    fn precision(self) -> u8 {
        self.whole + self.scale
    }
}

/// `left operator right` for exact numbers: NULL if it divides by zero or does not fit.
pub fn arithmetic(
    (left, a): (Operand, Digits),
    operator: Operator,
    (right, b): (Operand, Digits),
) -> Result<Operand> {
    let both = a.union(b);
    let (name, digits) = match operator {
        Operator::Plus => ("add", Digits { whole: both.whole + 1, ..both }),
        Operator::Minus => ("subtract", Digits { whole: both.whole + 1, ..both }),
        Operator::Multiply => {
            ("multiply", Digits { whole: a.whole + b.whole + 1, scale: a.scale + b.scale })
        }
        Operator::Divide => {
            let scale = SCALE_MIN.max(a.scale + b.precision() + 1);
            ("divide", Digits { whole: a.whole + b.scale, scale })
        }
        _ => ("remainder", Digits { whole: a.whole.min(b.whole), ..both }),
    };
    let result = digits.keeping(SCALE_MIN);
    let (left, right) = (left.cast(a.column_type())?.expr, right.cast(b.column_type())?.expr);
    if matches!(operator, Operator::Plus | Operator::Minus) && digits.precision() <= PRECISION_MAX {
        return Ok(Operand::typed(binary_expr(left, operator, right), result));
    }

    let scale = Digits::of(result).map_or(0, |digits| digits.scale);
    let expr = kernel(name, result.data_type(), vec![left, right], move |batch| {
        if operator == Operator::Multiply
            && scale == digits.scale
            && let Some(products) = narrow_products(&batch.columns()?)
        {
            return Ok(Arc::new(products.with_data_type(result.data_type())));
        }
        let [left, right] = [0, 1].map(|index| batch.primitive::<Decimal128Type>(index));
        let compute = wide_operation(a.scale, operator, b.scale, scale);
        let values = (0..batch.rows).map(|row| compute(left.get(row)?, right.get(row)?));
        Ok(decimals(values, result))
    });
    Ok(Operand::typed(expr, result))
}

/// The DECIMAL with the digits that a DOUBLE prints as, if they are not too many.
pub fn literal(value: f64) -> Option<ScalarValue> {
    let text = value.to_string();
    let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let unscaled: i128 = text.replace('.', "").parse().ok()?;
    let precision = scale.max(unscaled.unsigned_abs().to_string().len());
    (precision <= PRECISION_MAX.into()).then_some(ScalarValue::Decimal128(
        Some(unscaled),
        precision as u8,
        scale as i8,
    ))
}

/// `sum / count` in the type `result`, rounded half up.
pub fn average(sum: Operand, count: Operand, result: ColumnType) -> Expr {
    let [from, to] = [sum.column_type(), Some(result)]
        .map(|column_type| column_type.and_then(Digits::of).map_or(0, |digits| digits.scale));
    kernel("average", result.data_type(), vec![sum.expr, count.expr], move |batch| {
        let (sums, counts) =
            (batch.primitive::<Decimal128Type>(0), batch.primitive::<Int64Type>(1));
        let divide = wide_operation(from, Operator::Divide, 0, to);
        let values = (0..batch.rows).map(|row| divide(sums.get(row)?, counts.get(row)?.into()));
        Ok(decimals(values, result))
    })
}

/// The products, if every factor fits in 64 bits, as nearly all do. None can then overflow.
fn narrow_products(factors: &[ArrayRef]) -> Option<Decimal128Array> {
    let [left, right] = [0, 1].map(|side| factors[side].as_primitive::<Decimal128Type>());
    let is_narrow = |factors: &Decimal128Array| {
        factors.values().iter().fold(true, |all, value| all & (i128::from(*value as i64) == *value))
    };
    let product = |a: i128, b: i128| i128::from(a as i64) * i128::from(b as i64);
    (is_narrow(left) && is_narrow(right)).then(|| binary(left, right, product).ok())?
}

/// An operation on unscaled values, done in 256 bits and rounded half up to the result's scale.
fn wide_operation(
    left_scale: u8,
    operator: Operator,
    right_scale: u8,
    result_scale: u8,
) -> impl Fn(i128, i128) -> Option<i128> {
    let power = |exponent: u8| i256::from(10).wrapping_pow(exponent.into());
    let aligned = left_scale.max(right_scale);
    let (left_shift, right_shift, excess) = match operator {
        Operator::Multiply => (0, 0, left_scale + right_scale - result_scale),
        Operator::Divide => {
            let wanted = result_scale + right_scale;
            (wanted.saturating_sub(left_scale), left_scale.saturating_sub(wanted), 0)
        }
        _ => (aligned - left_scale, aligned - right_scale, aligned - result_scale),
    };
    let (left_factor, right_factor, excess) =
        (power(left_shift), power(right_shift), power(excess));
    move |left: i128, right: i128| -> Option<i128> {
        let left = i256::from_i128(left).checked_mul(left_factor)?;
        let right = i256::from_i128(right).checked_mul(right_factor)?;
        let (dividend, divisor) = match operator {
            Operator::Plus => (left.checked_add(right)?, excess),
            Operator::Minus => (left.checked_sub(right)?, excess),
            Operator::Multiply => (left.checked_mul(right)?, excess),
            Operator::Divide => (left, right),
            _ => (left.checked_rem(right)?, excess),
        };
        let half: i256 = divisor.wrapping_abs() >> 1_u8;
        let nudged = dividend.checked_add(if dividend.is_negative() { -half } else { half })?;
        nudged.checked_div(divisor)?.to_i128()
    }
}

/// An array of unscaled values, with NULL for those that the type cannot hold.
pub fn decimals(values: impl Iterator<Item = Option<i128>>, column_type: ColumnType) -> ArrayRef {
    let precision = Digits::of(column_type).map_or(PRECISION_MAX, Digits::precision);
    let bound = 10_u128.pow(precision.into());
    let fitting = values.map(|value| value.filter(|value| value.unsigned_abs() < bound));
    Arc::new(fitting.collect::<Decimal128Array>().with_data_type(column_type.data_type()))
}
