//! Checking that a caller's array fits a column, and giving it the column's Arrow type.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, StringViewArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, TimeUnit, TimestampMicrosecondType};
use tenon_format::{Column, ColumnType};

use crate::Result;
use crate::error::invalid;

/// 0001-01-01 to 9999-12-31.
const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
const MICROSECONDS: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;

/// Takes any Arrow layout of the column's type, and refuses whatever would change a value.
pub(super) fn conform(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    let (Column { name, column_type, .. }, given) = (column, array.data_type());
    let wanted = column_type.data_type();
    let same_kind = ColumnType::of_data_type(given).is_some_and(|of| of.data_type() == wanted);
    let lossy = matches!(
        given,
        DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Timestamp(_, Some(_))
    );
    if !given.is_null() && (!same_kind || lossy) {
        invalid!("column {name} is {column_type}, and needs Arrow's {wanted}, not {given}");
    }
    let array = match *given == wanted {
        true => array.clone(),
        false => {
            cast_with_options(array, &wanted, &CastOptions { safe: false, ..Default::default() })?
        }
    };
    let array = match column_type {
        ColumnType::Char(_) => without_padding(array.as_string_view()),
        _ => array,
    };
    let fits = match *column_type {
        ColumnType::Date => within::<Date32Type>(&array, DAYS),
        ColumnType::Timestamp => within::<TimestampMicrosecondType>(&array, MICROSECONDS),
        ColumnType::Decimal { precision, .. } => {
            let largest = 10i128.pow(precision.into()) - 1;
            within::<Decimal128Type>(&array, -largest..=largest)
        }
        ColumnType::Varchar(length) | ColumnType::Char(length) => {
            let fits = |text: &str| {
                text.len() <= length as usize || text.chars().count() <= length as usize
            };
            array.as_string_view().iter().flatten().all(fits)
        }
        _ => true,
    };
    if !fits {
        invalid!("column {name} was given a value that does not fit {column_type}");
    }
    Ok(array)
}

fn within<T>(array: &ArrayRef, range: RangeInclusive<T::Native>) -> bool
where
    T: ArrowPrimitiveType,
{
    let array = array.as_primitive::<T>();
    array.values().iter().all(|value| range.contains(value))
        || array.iter().flatten().all(|value| range.contains(&value))
}

fn without_padding(strings: &StringViewArray) -> ArrayRef {
    if !strings.iter().flatten().any(|text| text.ends_with(' ')) {
        return Arc::new(strings.clone());
    }
    Arc::new(
        strings.iter().map(|text| Some(text?.trim_end_matches(' '))).collect::<StringViewArray>(),
    )
}
