//! CAST, which gives NULL where it cannot convert.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, TimestampMicrosecondArray};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, Float64Type, Int64Type, TimestampMicrosecondType,
};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Cast, Expr, lit};
use tenon_format::ColumnType;
use tenon_text::convert;

use super::decimal::Digits;
use super::kernel::Kernel;
use super::operand::{Operand, is_integer, is_number, type_name};

const TARGET_NAME: &str = "cast";

/// The field that a cast to this type gives. Its name tells it from DataFusion's implicit casts.
pub fn target_field(to: ColumnType) -> Field {
    to.field(TARGET_NAME)
}

/// Whether a cast comes from the query or from Hive's rules, rather than from DataFusion's.
pub fn is_explicit(cast: &Cast) -> bool {
    cast.field.name() == TARGET_NAME
}

/// A CAST in the query. To STRING it also sheds the limit of a VARCHAR or CHAR.
pub fn explicit_cast(operand: Operand, to: ColumnType) -> Result<Expr> {
    match (operand.bounded, to) {
        (Some(_), ColumnType::String) => Ok(native(operand.expr, to)),
        _ => cast(operand, to),
    }
}

fn native(expr: Expr, to: ColumnType) -> Expr {
    Expr::Cast(Cast::new_from_field(Box::new(expr), target_field(to).into()))
}

/// Converts as CAST does. A cast that cannot fail is DataFusion's, which its optimizer knows.
pub fn cast(operand: Operand, to: ColumnType) -> Result<Expr> {
    use ColumnType::{Binary, Date, Timestamp};
    let from = match operand.column_type() {
        Some(from) => from,
        None if operand.data_type.is_null() => return Ok(native(operand.expr, to)),
        None => return plan_err!("cannot cast {} to {to}", type_name(&operand.data_type)),
    };
    if let (Some(Ok(int)), ColumnType::Int) = (operand.integer_literal().map(i32::try_from), to) {
        return Ok(lit(int));
    }
    let expr = match operand.expr {
        expr if operand.data_type == from.data_type() => expr,
        Expr::Literal(ScalarValue::Utf8(text), _) => {
            Expr::Literal(ScalarValue::Utf8View(text), None)
        }
        expr => native(expr, from),
    };
    let run = match (from, to) {
        _ if from == to => return Ok(expr),
        _ if never_fails(from, to) => return Ok(native(expr, to)),
        _ if from.is_text() || to.is_text() => as_written,
        (Binary, _) | (_, Binary) => return plan_err!("cannot cast {from} to {to}"),
        (Timestamp, Date) => as_written,
        (Date, _) | (_, Date) => return Ok(native(Expr::Literal(ScalarValue::Null, None), to)),
        (Timestamp, _) => from_timestamp,
        (_, Timestamp) => to_timestamp,
        _ => as_written,
    };
    let kernel = Kernel::new(to.field(format!("to_{to}")), move |batch| run(&batch.arrays[0], to));
    Ok(kernel.call(vec![expr]))
}

/// Whether Arrow converts every value, and to Hive's result.
fn never_fails(from: ColumnType, to: ColumnType) -> bool {
    use ColumnType::{Binary, Boolean, Date, Double, Float, String, Timestamp};
    match (from, to, Digits::of(from).zip(Digits::of(to))) {
        (Date, Timestamp, _) | (String, Binary, _) => true,
        // Arrow rounds a longer decimal twice.
        (ColumnType::Decimal { precision, .. }, Double, _) => u32::from(precision) <= f64::DIGITS,
        (_, Double, _) => is_number(from) || from == Boolean,
        (_, Float, _) => is_integer(from),
        (Boolean, ..) => is_integer(to),
        (.., Some((narrow, wide))) if is_integer(to) => {
            is_integer(from) && narrow.whole < wide.whole
        }
        (.., Some((narrow, wide))) => narrow.union(wide) == wide,
        _ => false,
    }
}

/// What a lenient write stores.
fn as_written(values: &ArrayRef, to: ColumnType) -> Result<ArrayRef> {
    Ok(convert(values, TARGET_NAME, to, true).map_err(crate::Error::from)?)
}

/// A timestamp as a number is its seconds since 1970.
fn from_timestamp(timestamps: &ArrayRef, to: ColumnType) -> Result<ArrayRef> {
    let micros = timestamps.as_primitive::<TimestampMicrosecondType>();
    let seconds: ArrayRef = match to {
        ColumnType::Boolean => Arc::new(BooleanArray::from_unary(micros, |micros| micros != 0)),
        _ if is_integer(to) => Arc::new(micros.unary::<_, Int64Type>(|m| m.div_euclid(1_000_000))),
        _ => {
            let exact = micros.unary::<_, Decimal128Type>(i128::from);
            Arc::new(exact.with_data_type(DataType::Decimal128(19, 6)))
        }
    };
    as_written(&seconds, to)
}

/// Hive reads an integer as milliseconds since 1970, and any other number as seconds.
fn to_timestamp(numbers: &ArrayRef, to: ColumnType) -> Result<ArrayRef> {
    let whole = numbers.data_type().is_integer() || *numbers.data_type() == DataType::Boolean;
    let doubles = arrow::compute::cast(numbers, &DataType::Float64)?;
    let micros_per_unit: i64 = if whole { 1_000 } else { 1_000_000 };
    let micros = doubles.as_primitive::<Float64Type>().unary_opt(|value| {
        let units = (value.trunc() as i64).checked_mul(micros_per_unit).filter(|_| !value.is_nan());
        units?.checked_add((value.fract() * micros_per_unit as f64).round() as i64)
    });
    as_written(&(Arc::<TimestampMicrosecondArray>::new(micros) as ArrayRef), to)
}

/// One text as CAST reads a DOUBLE: Rust's spellings of infinity and NaN are not Java's.
pub fn parse_double(text: &str) -> Option<f64> {
    let text = text.trim_ascii();
    let unsigned = text.trim_start_matches(['-', '+']);
    let known =
        !unsigned.starts_with(char::is_alphabetic) || matches!(unsigned, "NaN" | "Infinity");
    text.parse().ok().filter(|_| known)
}
