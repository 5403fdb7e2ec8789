//! The implicit cast of a write: from any array to a column's type.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewBuilder, StringViewArray,
    new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowNativeType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use tenon_format::ColumnType;

use super::calendar::{self, DAYS, MICROS, MICROS_PER_DAY, SECONDS_PER_DAY};
use super::misfit::{Fit, Misfit, Problem};
use super::number::{POWERS_OF_TEN, nearest_double, rescale};
use super::parse::{Rules, fit_text, parse};
use super::print::Printer;
use super::type_names::with_hive_types;
use crate::error::{Error, Result};

/// Converts an array for a write to the column `name` of type `to`. One that fits is not copied.
///
/// A value that would become NULL, wrap or be cut is an error, unless `lenient` asks for Hive's
/// result. Rounding to a decimal's scale or to the nearest float is no error, and a timestamp with
/// a zone is taken in UTC.
pub fn convert(array: &ArrayRef, name: &str, to: ColumnType, lenient: bool) -> Result<ArrayRef> {
    Conversion { source: array, name, to, lenient }.of(array)
}

struct Conversion<'a> {
    /// The array as it was given, whose values errors show.
    source: &'a ArrayRef,
    name: &'a str,
    to: ColumnType,
    lenient: bool,
}

impl Conversion<'_> {
    fn of(&self, array: &ArrayRef) -> Result<ArrayRef> {
        use ColumnType as To;
        use DataType as From;
        let target = self.to.data_type();
        let by_way_of = |data_type| self.of(&cast(array, &data_type)?);
        match (array.data_type(), self.to) {
            (From::Null, _) => Ok(new_null_array(&target, array.len())),
            (From::Dictionary(_, plain), _) => by_way_of(plain.as_ref().clone()),
            (From::RunEndEncoded(_, plain), _) => by_way_of(plain.data_type().clone()),
            (From::Utf8 | From::LargeUtf8, _) => by_way_of(From::Utf8View),
            (From::Binary | From::LargeBinary | From::FixedSizeBinary(_), _) => {
                by_way_of(From::BinaryView)
            }
            (From::Float16, _) => by_way_of(From::Float32),

            (From::Utf8View, To::Varchar(_) | To::Char(_)) if self.is_fitting_text(array) => {
                Ok(array.clone())
            }
            (From::Utf8View, To::String | To::Binary) => Ok(cast(array, &target)?),
            (From::Utf8View, _) => {
                parse(array.as_string_view().iter(), self.to, Rules::Cast, self.lenient)
                    .map_err(|misfit| misfit.in_column(self.name))
            }
            (From::BinaryView, to) if to != To::Binary => self.of(&self.decode(array)?),
            (from, to) if to.is_text() && !from.is_nested() => self.by_way_of_text(array),

            (From::Date32 | From::Date64 | From::Timestamp(..), To::Date | To::Timestamp) => {
                self.instants(array)
            }
            (from, _) if *from == target => Ok(array.clone()),
            (_, To::Date | To::Timestamp | To::Binary) => Err(self.impossible()),
            (From::Boolean, _) => by_way_of(From::Int8),
            (from, _) if from.is_numeric() => self.numbers(array),
            _ => Err(self.impossible()),
        }
    }

    fn impossible(&self) -> Error {
        Error::Invalid(format!(
            "column {} is {}, and cannot take a value of type {}. Check the order of the columns, \
             or convert the value with CAST or a function",
            self.name,
            self.to.to_string().to_uppercase(),
            with_hive_types(&self.source.data_type().to_string()),
        ))
    }

    fn misfit(&self, row: usize, problem: Problem) -> Error {
        match Printer::plain(&self.source.slice(row, 1)) {
            Ok(value) => Misfit::new(row, &value.text(0), self.to, problem).in_column(self.name),
            Err(error) => error,
        }
    }

    /// Converts each value that is not NULL.
    fn each<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
        &self,
        array: &ArrayRef,
        fit: impl Fn(I::Native) -> Fit<O::Native>,
    ) -> Result<ArrayRef> {
        let array = array.as_primitive::<I>();
        let converted = if self.lenient {
            array.unary_opt::<_, O>(|value| fit(value).map_or_else(|loss| loss.in_hive, Some))
        } else {
            array.try_unary(&fit).map_err(|loss| {
                let row = array.iter().position(|value| value.is_some_and(|v| fit(v).is_err()));
                self.misfit(row.unwrap_or_default(), loss.problem)
            })?
        };
        Ok(Arc::new(converted.with_data_type(self.to.data_type())))
    }

    fn is_fitting_text(&self, array: &ArrayRef) -> bool {
        let is_kept = |text| fit_text(text, self.to).is_ok_and(|kept| kept.len() == text.len());
        array.as_string_view().iter().flatten().all(is_kept)
    }

    /// Bytes as text. Hive replaces what is not UTF-8.
    fn decode(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let bytes = array.as_binary_view();
        if let Ok(text) = bytes.clone().to_string_view() {
            return Ok(Arc::new(text));
        }
        match bytes.iter().position(|value| value.is_some_and(|v| str::from_utf8(v).is_err())) {
            Some(row) if !self.lenient => Err(self.misfit(row, Problem::Malformed)),
            _ => {
                let texts = bytes.iter().map(|value| value.map(String::from_utf8_lossy));
                Ok(Arc::new(texts.collect::<StringViewArray>()))
            }
        }
    }

    fn by_way_of_text(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let printer = Printer::plain(array)?;
        let mut texts = BinaryViewBuilder::with_capacity(array.len());
        let mut text = Vec::new();
        for row in 0..array.len() {
            text.clear();
            printer.print(row, &mut text);
            texts.append_option((!printer.is_null(row)).then_some(&text));
        }
        self.of(&(Arc::new(texts.finish().to_string_view()?) as ArrayRef))
    }

    fn numbers(&self, array: &ArrayRef) -> Result<ArrayRef> {
        use ColumnType as To;
        use DataType as From;
        match (array.data_type(), self.to) {
            (From::Float64, To::Float) => self.each::<Float64Type, Float32Type>(array, |value| {
                let narrow = value as f32;
                let overflows = narrow.is_infinite() && value.is_finite();
                if overflows { Err(Problem::OutOfRange.giving(narrow)) } else { Ok(narrow) }
            }),
            (&From::Decimal128(_, scale @ 0..), To::Double) => self
                .each::<Decimal128Type, Float64Type>(array, |value| {
                    Ok(nearest_double(value, scale as u8))
                }),
            (_, To::Float | To::Double) => Ok(cast(array, &self.to.data_type())?),
            (_, To::Boolean) => self.booleans(&cast(array, &From::Float64)?),
            (From::UInt64, _) => self.of(&cast(array, &From::Decimal128(20, 0))?),
            (&(From::Decimal32(digits, scale) | From::Decimal64(digits, scale)), _) => {
                self.of(&cast(array, &From::Decimal128(digits, scale))?)
            }
            (&From::Decimal128(_, from @ 0..), To::Decimal { precision, scale }) => {
                self.each::<Decimal128Type, Decimal128Type>(array, |value| {
                    rescale(value, from as u8, precision, scale)
                })
            }
            (from, To::Decimal { precision, scale }) if from.is_integer() => self
                .each::<Int64Type, Decimal128Type>(&cast(array, &From::Int64)?, |value| {
                    rescale(value.into(), 0, precision, scale)
                }),
            // Hive takes a double's printed digits, so that 0.1 is exactly a tenth.
            (From::Decimal128(_, ..0) | From::Decimal256(..), _) | (_, To::Decimal { .. }) => {
                self.by_way_of_text(array)
            }
            (_, To::TinyInt) => self.integers::<Int8Type>(array, |value| value as i8),
            (_, To::SmallInt) => self.integers::<Int16Type>(array, |value| value as i16),
            (_, To::Int) => self.integers::<Int32Type>(array, |value| value as i32),
            _ => self.integers::<Int64Type>(array, |value| value),
        }
    }

    fn booleans(&self, doubles: &ArrayRef) -> Result<ArrayRef> {
        let is_other = |value: Option<f64>| value.is_some_and(|value| value != 0.0 && value != 1.0);
        match doubles.as_primitive::<Float64Type>().iter().position(is_other) {
            Some(row) if !self.lenient => Err(self.misfit(row, Problem::Malformed)),
            _ => Ok(cast(doubles, &DataType::Boolean)?),
        }
    }

    /// As in Java, integers wrap, and doubles stop at the ends of INT or BIGINT before they do.
    fn integers<O>(&self, array: &ArrayRef, wrap: impl Fn(i64) -> O::Native) -> Result<ArrayRef>
    where
        O: ArrowPrimitiveType<Native: Into<i64>>,
    {
        let exactly = |value: i64| Some(wrap(value)).filter(|narrow| (*narrow).into() == value);
        match *array.data_type() {
            DataType::Decimal128(_, scale) => {
                let one = POWERS_OF_TEN[scale.as_usize()];
                self.each::<Decimal128Type, O>(array, |value| {
                    let whole = i64::try_from(value / one).ok().and_then(exactly);
                    let whole = whole.ok_or(Problem::OutOfRange)?;
                    if value % one == 0 { Ok(whole) } else { Err(Problem::Fraction.giving(whole)) }
                })
            }
            DataType::Float32 | DataType::Float64 => {
                self.each::<Float64Type, O>(&cast(array, &DataType::Float64)?, |value| {
                    let is_long = (i64::MIN as f64..i64::MAX as f64).contains(&value);
                    match exactly(value as i64).filter(|_| is_long) {
                        Some(whole) if value.fract() == 0.0 => Ok(whole),
                        Some(whole) => Err(Problem::Fraction.giving(whole)),
                        None if self.to == ColumnType::BigInt => {
                            Err(Problem::OutOfRange.giving(wrap(value as i64)))
                        }
                        None => Err(Problem::OutOfRange.giving(wrap((value as i32).into()))),
                    }
                })
            }
            _ => self.each::<Int64Type, O>(&cast(array, &DataType::Int64)?, |value| {
                exactly(value).ok_or(Problem::OutOfRange.giving(wrap(value)))
            }),
        }
    }

    /// Dates and timestamps, from either in any unit.
    fn instants(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let ticks_per_day = match (array.data_type(), self.to) {
            (DataType::Date32, ColumnType::Date) if all_within::<Date32Type>(array, DAYS) => {
                return Ok(array.clone());
            }
            (DataType::Timestamp(TimeUnit::Microsecond, _), ColumnType::Timestamp)
                if all_within::<TimestampMicrosecondType>(array, MICROS) =>
            {
                let micros = array.as_primitive::<TimestampMicrosecondType>().clone();
                return Ok(Arc::new(micros.with_timezone_opt(None::<String>)));
            }
            (DataType::Timestamp(unit, _), _) => {
                calendar::ticks_per_second(*unit) * SECONDS_PER_DAY
            }
            (DataType::Date64, _) => 1000 * SECONDS_PER_DAY,
            _ => 1,
        };
        let ticks = cast(array, &DataType::Int64)?;
        if self.to == ColumnType::Date {
            return self.each::<Int64Type, Date32Type>(&ticks, |ticks| {
                match (ticks.div_euclid(ticks_per_day), ticks.rem_euclid(ticks_per_day)) {
                    (day, _) if !DAYS.contains(&day) => Err(Problem::OutOfRange.into()),
                    (day, 0) => Ok(day as i32),
                    (day, _) => Err(Problem::TimeOfDay.giving(day as i32)),
                }
            });
        }
        match MICROS_PER_DAY / ticks_per_day {
            0 => self.each::<Int64Type, TimestampMicrosecondType>(&ticks, |nanos| {
                let micros = nanos.div_euclid(1000);
                if nanos % 1000 == 0 {
                    Ok(micros)
                } else {
                    Err(Problem::Nanoseconds.giving(micros))
                }
            }),
            micros_per_tick => self.each::<Int64Type, TimestampMicrosecondType>(&ticks, |ticks| {
                let micros = ticks.checked_mul(micros_per_tick).filter(|m| MICROS.contains(m));
                Ok(micros.ok_or(Problem::OutOfRange)?)
            }),
        }
    }
}

/// Looks under NULLs too, so that the loop has no branch. A stray value there only costs a copy.
fn all_within<T>(array: &ArrayRef, range: RangeInclusive<i64>) -> bool
where
    T: ArrowPrimitiveType<Native: Into<i64>>,
{
    let values = array.as_primitive::<T>().values();
    values.iter().fold(true, |all, value| all & range.contains(&(*value).into()))
}
