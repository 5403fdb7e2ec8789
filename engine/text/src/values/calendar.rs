//! Dates and timestamps to and from text, in the proleptic Gregorian calendar.

use std::io::Write;
use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate};

use super::misfit::{Fit, Problem};

pub(super) const SECONDS_PER_DAY: i64 = 86_400;
pub(super) const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * 1_000_000;

/// 0001-01-01 to 9999-12-31, in days since 1970.
pub(super) const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// The same years in microseconds.
pub(super) const MICROS: RangeInclusive<i64> =
    *DAYS.start() * MICROS_PER_DAY..=(*DAYS.end() + 1) * MICROS_PER_DAY - 1;

/// The calendar repeats after 400 years, which have this many days.
const DAYS_PER_CYCLE: i64 = 146_097;

/// Reads `2024-01-31` or `2024-1-31`, and the day of any timestamp.
#[inline]
pub(super) fn date(text: &str) -> Fit<i32> {
    let mut rest = Cursor(text.as_bytes());
    let day = rest.day();
    if rest.0.is_empty() {
        return day;
    }
    let (day, time) = (day?, rest.time().ok_or(Problem::Malformed)?);
    if time.nanos == 0 { Ok(day) } else { Err(Problem::TimeOfDay.giving(day)) }
}

/// Reads a date with an optional time and zone. A time with a zone is moved to UTC.
#[inline]
pub(super) fn timestamp(text: &str) -> Fit<i64> {
    let mut rest = Cursor(text.as_bytes());
    let (day, problem) = match rest.day() {
        Ok(day) => (day, None),
        Err(loss) => (loss.in_hive.ok_or(loss.problem)?, Some(loss.problem)),
    };
    let time =
        if rest.0.is_empty() { Time::default() } else { rest.time().ok_or(Problem::Malformed)? };
    let micros =
        i64::from(day) * MICROS_PER_DAY + time.nanos / 1000 - time.offset_minutes * 60_000_000;
    match problem {
        _ if !MICROS.contains(&micros) => Err(Problem::OutOfRange.into()),
        Some(problem) => Err(problem.giving(micros)),
        None if time.nanos % 1000 != 0 => Err(Problem::Nanoseconds.giving(micros)),
        None => Ok(micros),
    }
}

#[derive(Default)]
struct Time {
    nanos: i64,
    offset_minutes: i64,
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn skip(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    #[inline]
    fn digits(&mut self, count: RangeInclusive<usize>) -> Option<u32> {
        let (mut value, mut taken) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(taken).filter(|_| taken < *count.end()) {
            value = value * 10 + u32::from(digit - b'0');
            taken += 1;
        }
        self.0 = &self.0[taken..];
        (taken >= *count.start()).then_some(value)
    }

    #[inline]
    fn after(&mut self, separator: u8) -> Option<u32> {
        self.skip(separator).then(|| self.digits(1..=2))?
    }

    /// Hive rolls February 30 over into March.
    #[inline]
    fn day(&mut self) -> Fit<i32> {
        let mut parts = || Some((self.digits(4..=4)?, self.after(b'-')?, self.after(b'-')?));
        let (year, month, day) = parts().ok_or(Problem::Malformed)?;
        let days = |day| Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days());
        match (days(day), day) {
            _ if year == 0 => Err(Problem::OutOfRange.into()),
            (Some(days), _) => Ok(days),
            (None, 29..=31) => {
                Err(Problem::Malformed.giving(days(1).ok_or(Problem::Malformed)? + day as i32 - 1))
            }
            (None, _) => Err(Problem::Malformed.into()),
        }
    }

    /// All the rest: ` 23:59`, ` 23:59:00.5`, `T23:59:00Z` or ` 23:59:00+05:30`.
    fn time(&mut self) -> Option<Time> {
        let hour = self.after(b' ').or_else(|| self.after(b'T')).filter(|hour| *hour < 24)?;
        let minute = self.after(b':').filter(|minute| *minute < 60)?;
        let second = if self.skip(b':') { self.digits(1..=2).filter(|s| *s < 60)? } else { 0 };
        let mut nanos = i64::from((hour * 60 + minute) * 60 + second) * 1_000_000_000;
        if self.skip(b'.') {
            let before = self.0.len();
            let fraction = self.digits(1..=9)?;
            nanos += i64::from(fraction * 10u32.pow(9 - (before - self.0.len()) as u32));
        }
        Some(Time { nanos, offset_minutes: self.offset_minutes()? })
    }

    fn offset_minutes(&mut self) -> Option<i64> {
        self.skip(b' ');
        if matches!(self.0, b"" | b"Z" | b"UTC") {
            return Some(0);
        }
        let sign = if self.skip(b'-') { -1 } else { self.skip(b'+').then_some(1)? };
        let hours = self.digits(2..=2).filter(|hours| *hours < 24)?;
        let minutes = if self.skip(b':') || !self.0.is_empty() { self.digits(2..=2)? } else { 0 };
        (self.0.is_empty() && minutes < 60).then_some(sign * i64::from(hours * 60 + minutes))
    }
}

fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

/// Appends `2024-01-31`, for any day at all.
pub(super) fn print_date(days: i64, out: &mut Vec<u8>) {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_CYCLE) as i32)
        .expect("the 400 years from 1970 are in range");
    match i64::from(date.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400 {
        year @ 0..=9999 => {
            out.extend_from_slice(&two_digits(year as u32 / 100));
            out.extend_from_slice(&two_digits(year as u32 % 100));
        }
        year => write!(out, "{year:05}").expect("a vector takes any bytes"),
    }
    let (month, day) = (two_digits(date.month()), two_digits(date.day()));
    out.extend_from_slice(&[b'-', month[0], month[1], b'-', day[0], day[1]]);
}

/// Appends ` 01:02:03`.
pub(super) fn print_clock(second_of_day: u32, out: &mut Vec<u8>) {
    let [h, m, s] =
        [second_of_day / 3600, second_of_day / 60 % 60, second_of_day % 60].map(two_digits);
    out.extend_from_slice(&[b' ', h[0], h[1], b':', m[0], m[1], b':', s[0], s[1]]);
}

/// Appends a point and nine digits.
pub(super) fn print_nanos(nanos: u32, out: &mut Vec<u8>) {
    out.push(b'.');
    out.extend_from_slice(&itoa::Buffer::new().format(1_000_000_000 + nanos).as_bytes()[1..]);
}

/// Appends `2024-01-31 01:02:03.5`, with no trailing zeros in the fraction.
#[inline]
pub(super) fn print_timestamp(ticks: i64, ticks_per_second: i64, out: &mut Vec<u8>) {
    let (seconds, fraction) =
        (ticks.div_euclid(ticks_per_second), ticks.rem_euclid(ticks_per_second));
    print_date(seconds.div_euclid(SECONDS_PER_DAY), out);
    print_clock(seconds.rem_euclid(SECONDS_PER_DAY) as u32, out);
    if fraction != 0 {
        print_nanos((fraction * (1_000_000_000 / ticks_per_second)) as u32, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// How many of a unit make a second.
pub(super) fn ticks_per_second(unit: arrow::datatypes::TimeUnit) -> i64 {
    use arrow::datatypes::TimeUnit;
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
