//! Minimum, maximum and NULL count, for a page or a file.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType};
use bytes::Bytes;

use crate::encoding::as_binary;
use crate::limits::BOUND_BYTES_MAX;
use crate::{ColumnType, Value, VectorLevel};

/// What is known about one column in some rows. A missing bound means "unknown".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The number of rows.
    pub rows: u64,
    /// How many of them are NULL.
    pub nulls: u64,
    /// No value is lower. Unknown if all are NULL or one is NaN.
    pub min: Option<Value>,
    /// No value is higher. Unknown in the same cases, and for some long strings.
    pub max: Option<Value>,
    /// Whether both bounds are values that occur, and not shortened strings.
    pub exact: bool,
}

impl Statistics {
    /// The statistics of an array.
    pub fn of(column_type: ColumnType, array: &dyn Array) -> Self {
        let (rows, nulls) = (array.len() as u64, array.null_count() as u64);
        let mut statistics = Self { rows, nulls, ..Self::default() };
        match extremes(column_type, array) {
            Some((Value::Bytes(min), Value::Bytes(max))) => {
                statistics.exact = min.len().max(max.len()) <= BOUND_BYTES_MAX;
                statistics.min = Some(Value::Bytes(prefix(&min, column_type.is_text())));
                statistics.max = upper_bound(&max, column_type.is_text()).map(Value::Bytes);
            }
            Some((min, max)) => {
                (statistics.min, statistics.max, statistics.exact) = (Some(min), Some(max), true);
            }
            None => {}
        }
        statistics
    }

    /// The statistics of `rows` copies of one value.
    pub fn constant(value: &Value, rows: u64) -> Self {
        let nulls = if value.is_null() { rows } else { 0 };
        let ordered = !value.is_null() && !value.as_float().is_some_and(f64::is_nan);
        let bound = ordered.then(|| value.clone());
        Self { rows, nulls, min: bound.clone(), max: bound, exact: ordered }
    }

    /// Whether every row is NULL, or there are none.
    pub fn all_null(&self) -> bool {
        self.nulls == self.rows
    }

    /// Takes in further rows.
    pub fn merge(&mut self, other: &Self) {
        if self.all_null() {
            (self.min, self.max, self.exact) = (other.min.clone(), other.max.clone(), other.exact);
        } else if !other.all_null() {
            self.min = self.min.take().zip(other.min.clone()).map(|(a, b)| a.min(b));
            self.max = self.max.take().zip(other.max.clone()).map(|(a, b)| a.max(b));
            self.exact &= other.exact;
        }
        self.rows += other.rows;
        self.nulls += other.nulls;
    }
}

fn extremes(column_type: ColumnType, array: &dyn Array) -> Option<(Value, Value)> {
    match column_type {
        ColumnType::Boolean => {
            let (min, max) = min_max(array.as_boolean().iter().flatten())?;
            Some((Value::Int(min.into()), Value::Int(max.into())))
        }
        ColumnType::TinyInt => int_extremes::<Int8Type>(array),
        ColumnType::SmallInt => int_extremes::<Int16Type>(array),
        ColumnType::Int => int_extremes::<Int32Type>(array),
        ColumnType::BigInt => int_extremes::<Int64Type>(array),
        ColumnType::Date => int_extremes::<Date32Type>(array),
        ColumnType::Timestamp => int_extremes::<TimestampMicrosecondType>(array),
        ColumnType::Decimal { .. } => int_extremes::<Decimal128Type>(array),
        ColumnType::Float => float_extremes::<Float32Type>(array),
        ColumnType::Double => float_extremes::<Float64Type>(array),
        _ => byte_extremes(array),
    }
}

#[inline(always)]
fn min_max<T: Ord + Copy>(mut values: impl Iterator<Item = T>) -> Option<(T, T)> {
    let first = values.next()?;
    Some(values.fold((first, first), |(min, max), value| (min.min(value), max.max(value))))
}

/// The lowest and highest of the integers that `key` gives for an array's values.
fn key_extremes<T: ArrowPrimitiveType, K: Ord + Copy>(
    array: &dyn Array,
    key: impl Fn(T::Native) -> K,
) -> Option<(K, K)> {
    let array = array.as_primitive::<T>();
    match array.null_count() {
        0 => VectorLevel::best().widen(|| min_max(array.values().iter().copied().map(key))),
        _ => min_max(array.iter().flatten().map(key)),
    }
}

fn int_extremes<T>(array: &dyn Array) -> Option<(Value, Value)>
where
    T: ArrowPrimitiveType<Native: Ord + Into<i128>>,
{
    let (min, max) = key_extremes::<T, _>(array, |int| int)?;
    Some((Value::Int(min.into()), Value::Int(max.into())))
}

fn float_extremes<T>(array: &dyn Array) -> Option<(Value, Value)>
where
    T: ArrowPrimitiveType<Native: Into<f64>>,
{
    // This orders a double's bits as its value, with NaNs at the ends, and is its own inverse.
    let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let (min, max) = key_extremes::<T, _>(array, |value| flip(value.into().to_bits() as i64))?;
    let [min, max] = [min, max].map(|key| f64::from_bits(flip(key) as u64));
    (min <= max).then_some((Value::Float(min), Value::Float(max)))
}

fn byte_extremes(array: &dyn Array) -> Option<(Value, Value)> {
    let array = as_binary(array);
    // A view holds its string's first four bytes, which settle most comparisons.
    let head = |row: usize| ((array.views()[row] >> 32) as u32).swap_bytes();
    let mut rows = (0..array.len()).filter(|row| array.is_valid(*row));
    let first = rows.next()?;
    let (mut min, mut max) = ((head(first), first), (head(first), first));
    let views = array.views();
    for row in rows {
        if head(row) <= min.0 && views[row] != views[min.1] && array.value(row) < array.value(min.1)
        {
            min = (head(row), row);
        }
        if head(row) >= max.0 && views[row] != views[max.1] && array.value(row) > array.value(max.1)
        {
            max = (head(row), row);
        }
    }
    Some((Value::at(&array, min.1), Value::at(&array, max.1)))
}

/// The longest prefix that a bound may hold.
fn prefix(value: &Bytes, is_text: bool) -> Bytes {
    let kept = value.len().min(BOUND_BYTES_MAX);
    let whole_characters = value[..kept].utf8_chunks().next().map_or(0, |text| text.valid().len());
    Bytes::copy_from_slice(&value[..if is_text { whole_characters } else { kept }])
}

/// A short string that is not below `value`: a prefix whose last character is raised.
fn upper_bound(value: &Bytes, is_text: bool) -> Option<Bytes> {
    let kept = prefix(value, is_text);
    if kept.len() == value.len() {
        return Some(kept);
    }
    if is_text {
        let text = str::from_utf8(&kept).ok()?;
        let raise = |(at, last): (usize, char)| Some((at, char::from_u32(last as u32 + 1)?));
        let (at, raised) = text.char_indices().rev().find_map(raise)?;
        return Some(format!("{}{raised}", &text[..at]).into());
    }
    let at = kept.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&kept[..at], &[kept[at] + 1]].concat().into())
}
