//! Java's old calendar, which is Julian before 15 October 1582. Hive and Spark write it.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use tenon_text::Result;

/// 15 October 1582, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1 March of the Julian year 0. In years that start in March, a leap day comes last.
const JULIAN_EPOCH_DAY: i64 = -719_470;
const DAYS_IN_FOUR_YEARS: i64 = 1461;

/// Moves dates and timestamps to the Gregorian days that are spelled as their writer spelled them.
pub(super) fn to_gregorian(array: ArrayRef) -> Result<ArrayRef> {
    let ticks_per_day = match array.data_type() {
        DataType::Date32 => 1,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 86_400_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 86_400_000_000,
        _ => return Ok(array),
    };
    let ticks = cast(&array, &DataType::Int64)?;
    let moved = ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(|ticks| {
        if ticks >= FIRST_GREGORIAN_DAY * ticks_per_day {
            return ticks;
        }
        ticks - days_apart(ticks.div_euclid(ticks_per_day)) * ticks_per_day
    });
    Ok(cast(&moved, array.data_type())?)
}

/// The calendars agree in the third century, and differ in three leap days every 400 years.
fn days_apart(day: i64) -> i64 {
    let year = (4 * (day - JULIAN_EPOCH_DAY) + 3).div_euclid(DAYS_IN_FOUR_YEARS);
    year.div_euclid(100) - year.div_euclid(400) - 2
}
