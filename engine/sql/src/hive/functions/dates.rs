//! Functions of dates and times. The session's zone is UTC.

use arrow::array::timezone::Tz;
use arrow::array::{
    ArrayRef, Date32Array, Float64Array, Int32Array, Int64Array, TimestampMicrosecondArray,
};
use arrow::datatypes::{DataType, Date32Type, TimestampMicrosecondType};
use chrono::{
    DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone,
    Timelike, Weekday,
};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions::datetime::expr_fn::now;
use datafusion::logical_expr::{Expr, cast, lit};
use tenon_format::ColumnType;

use super::date_pattern::DatePattern;
use super::rounding::Rounding;
use super::strings::concat;
use crate::hive::function::{ANY, BIGINT, DATE, Function, INT, STRING, TIMESTAMP, function};
use crate::hive::kernel::{Batch, kernel};
use crate::hive::operand::{Operand, exprs};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub fn all() -> Vec<Function> {
    let text = ColumnType::String;
    vec![
        function("current_timestamp now", &[]).expands(|_| Ok(current_timestamp().expr)),
        function("to_date", &[DATE]).expands(|mut args| Ok(args.remove(0).expr)),
        date_part("year", |date| date.year()),
        date_part("quarter", |date| date.quarter() as i32),
        date_part("month", |date| date.month() as i32),
        date_part("day dayofmonth", |date| date.day() as i32),
        date_part("dayofweek", |date| date.weekday().number_from_sunday() as i32),
        date_part("weekofyear", |date| date.iso_week().week() as i32),
        time_part("hour", |time| time.hour()),
        time_part("minute", |time| time.minute()),
        time_part("second", |time| time.second()),
        function("datediff", &[DATE, DATE]).expands(|mut args| {
            let mut days = || cast(args.remove(0).expr, DataType::Int32);
            Ok(days() - days())
        }),
        shift("date_add", |date, days| date.checked_add_signed(TimeDelta::days(days.into()))),
        shift("date_sub", |date, days| date.checked_sub_signed(TimeDelta::days(days.into()))),
        shift("add_months", add_months),
        function("last_day", &[DATE])
            .runs(ColumnType::Date, |batch| map_dates(batch, |_, date| last_day(date))),
        function("next_day", &[DATE, STRING]).runs(ColumnType::Date, |batch| {
            let wanted = batch.compiled(1, |name| Ok(weekday(name)))?;
            map_dates(batch, |row, date| {
                let ahead = (*wanted.get(row)?)?.days_since(date.weekday().succ()) + 1;
                date.checked_add_days(Days::new(ahead.into()))
            })
        }),
        function("trunc", &[ANY, ANY]).default(0).expands(trunc),
        function("months_between", &[TIMESTAMP; 2]).runs(ColumnType::Double, |batch| {
            let (later, earlier) = (times(batch, 0), times(batch, 1));
            batch.map::<Float64Array, _>(|row| Some(months_between(later(row)?, earlier(row)?)))
        }),
        function("date_format", &[TIMESTAMP, STRING]).runs(text, |b| format(b, times(b, 0))),
        function("from_unixtime", &[BIGINT, STRING]).default(DEFAULT_PATTERN).runs(text, |batch| {
            let seconds = batch.bigint(0);
            format(batch, |row| Some(DateTime::from_timestamp(seconds.get(row)?, 0)?.naive_utc()))
        }),
        function("unix_timestamp", &[ANY, STRING]).at_least(0).expands(unix_timestamp),
        function("to_unix_timestamp", &[ANY, STRING]).at_least(1).expands(unix_timestamp),
        change_zone("from_utc_timestamp", |time, zone| {
            Some(zone.from_utc_datetime(&time).naive_local())
        }),
        change_zone("to_utc_timestamp", |time, zone| {
            // Like Java, read a time that the clocks skip with the offset from before they did.
            let offset = |time| zone.offset_from_local_datetime(&time).latest();
            let offset = offset(time).or_else(|| offset(time.checked_sub_days(Days::new(1))?))?;
            time.checked_sub_offset(offset.fix())
        }),
    ]
}

fn current_timestamp() -> Operand {
    Operand::typed(cast(now(), ColumnType::Timestamp.data_type()), ColumnType::Timestamp)
}

/// A reader of the first argument's dates.
fn dates(batch: &Batch) -> impl Fn(usize) -> Option<NaiveDate> {
    let days = batch.primitive::<Date32Type>(0);
    move |row| NaiveDate::from_epoch_days(days.get(row)?)
}

/// A reader of an argument's timestamps.
fn times(batch: &Batch, index: usize) -> impl Fn(usize) -> Option<NaiveDateTime> {
    let micros = batch.primitive::<TimestampMicrosecondType>(index);
    move |row| Some(DateTime::from_timestamp_micros(micros.get(row)?)?.naive_utc())
}

fn map_dates(
    batch: &Batch,
    map: impl Fn(usize, NaiveDate) -> Option<NaiveDate>,
) -> Result<ArrayRef> {
    let date = dates(batch);
    batch.map::<Date32Array, _>(|row| Some(map(row, date(row)?)?.to_epoch_days()))
}

fn date_part(names: &'static str, part: fn(NaiveDate) -> i32) -> Function {
    function(names, &[DATE]).runs(ColumnType::Int, move |batch| {
        let date = dates(batch);
        batch.map::<Int32Array, _>(|row| date(row).map(part))
    })
}

/// A part of a timestamp, or of text such as `12:58:59` that has only a time.
fn time_part(name: &'static str, part: fn(NaiveDateTime) -> u32) -> Function {
    function(name, &[ANY]).expands(move |mut args| {
        let value = args.remove(0);
        let mut time = value.clone().cast(ColumnType::Timestamp)?.expr;
        if value.is_text() {
            let dated = concat().call(vec![lit("1970-01-01 "), value.expr]);
            let dated = Operand::typed(dated, ColumnType::String).cast(ColumnType::Timestamp)?;
            time = coalesce(vec![time, dated.expr]);
        }
        Ok(kernel(name, DataType::Int32, vec![time], move |batch| {
            let time = times(batch, 0);
            batch.map::<Int32Array, _>(|row| Some(part(time(row)?) as i32))
        }))
    })
}

fn shift(name: &'static str, shift: fn(NaiveDate, i32) -> Option<NaiveDate>) -> Function {
    function(name, &[DATE, INT]).runs(ColumnType::Date, move |batch| {
        let amounts = batch.int(1);
        map_dates(batch, |row, date| shift(date, amounts.get(row)?))
    })
}

fn last_day(date: NaiveDate) -> Option<NaiveDate> {
    date.with_day(date.num_days_in_month().into())
}

/// The last day of a month moves to the last day of the other month.
fn add_months(date: NaiveDate, months: i32) -> Option<NaiveDate> {
    let span = Months::new(months.unsigned_abs());
    let moved =
        if months < 0 { date.checked_sub_months(span) } else { date.checked_add_months(span) };
    if last_day(date)? == date { last_day(moved?) } else { moved }
}

/// Whole months between like days or last days, and otherwise with a fraction of 31 days.
fn months_between(later: NaiveDateTime, earlier: NaiveDateTime) -> f64 {
    let month = |time: NaiveDateTime| f64::from(time.year() * 12 + time.month() as i32);
    let second =
        |time: NaiveDateTime| f64::from(time.day() * 86_400 + time.num_seconds_from_midnight());
    let ends_month = |time: NaiveDateTime| last_day(time.date()) == Some(time.date());
    let months = month(later) - month(earlier);
    if later.day() == earlier.day() || ends_month(later) && ends_month(earlier) {
        return months;
    }
    ((months + (second(later) - second(earlier)) / (31.0 * 86_400.0)) * 1e8).round() / 1e8
}

/// Reads `Mo`, `MON` or `monday`.
fn weekday(name: &str) -> Option<Weekday> {
    let mut week = (0..7).filter_map(|number| Weekday::try_from(number).ok());
    name.parse().ok().or_else(|| week.find(|day| day.to_string()[..2].eq_ignore_ascii_case(name)))
}

/// Cuts a date to its month, quarter or year, or a number to some places.
fn trunc(mut args: Vec<Operand>) -> Result<Expr> {
    let (value, unit) = (args.remove(0), args.remove(0));
    if !unit.is_text() && !unit.data_type.is_null() {
        let args = vec![value.number()?, unit.cast(ColumnType::Int)?];
        return Rounding::TowardZero.to_places("trunc", args);
    }
    let args = exprs([value.cast(ColumnType::Date)?, unit.cast(ColumnType::String)?]);
    Ok(kernel("trunc", DataType::Date32, args, |batch| {
        let months = batch.compiled(1, |unit| {
            Ok(match unit.to_ascii_uppercase().as_str() {
                "MONTH" | "MON" | "MM" => Some(1),
                "QUARTER" | "Q" => Some(3),
                "YEAR" | "YYYY" | "YY" => Some(12),
                _ => None,
            })
        })?;
        map_dates(batch, |row, date| {
            let months = (*months.get(row)?)?;
            NaiveDate::from_ymd_opt(date.year(), date.month0() / months * months + 1, 1)
        })
    }))
}

/// Prints each row's time by the pattern in the second argument.
fn format(batch: &Batch, time: impl Fn(usize) -> Option<NaiveDateTime>) -> Result<ArrayRef> {
    let pattern = batch.compiled(1, DatePattern::new)?;
    batch.write(|row, out| pattern.get(row)?.format(time(row)?, out).ok())
}

fn unix_timestamp(args: Vec<Operand>) -> Result<Expr> {
    let mut args = args.into_iter();
    let value = args.next().unwrap_or_else(current_timestamp);
    if let Some(ColumnType::Date | ColumnType::Timestamp) = value.column_type() {
        return Ok(value.cast(ColumnType::Timestamp)?.cast(ColumnType::BigInt)?.expr);
    }
    let pattern = args.next().unwrap_or(Operand::constant(DEFAULT_PATTERN));
    let args = exprs([value.cast(ColumnType::String)?, pattern.cast(ColumnType::String)?]);
    Ok(kernel("unix_timestamp", DataType::Int64, args, |batch| {
        let (text, pattern) = (batch.text(0), batch.compiled(1, DatePattern::new)?);
        batch.map::<Int64Array, _>(|row| pattern.get(row)?.parse(text.get(row)?))
    }))
}

fn change_zone(
    name: &'static str,
    change: fn(NaiveDateTime, &Tz) -> Option<NaiveDateTime>,
) -> Function {
    function(name, &[TIMESTAMP, STRING]).runs(ColumnType::Timestamp, move |batch| {
        let (time, zone) = (times(batch, 0), batch.compiled(1, zone)?);
        batch.map::<TimestampMicrosecondArray, _>(|row| {
            Some(change(time(row)?, zone.get(row)?)?.and_utc().timestamp_micros())
        })
    })
}

/// Reads a zone's name, an offset such as `GMT+8`, or one of Java's common abbreviations.
fn zone(name: &str) -> Result<Tz> {
    let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
    let known = match (name, offset.split_at_checked(1)) {
        ("PST", _) => "America/Los_Angeles".into(),
        ("CST", _) => "America/Chicago".into(),
        ("ECT", _) => "Europe/Paris".into(),
        ("IST", _) => "Asia/Kolkata".into(),
        ("CTT", _) => "Asia/Shanghai".into(),
        ("JST", _) => "Asia/Tokyo".into(),
        (_, Some((sign @ ("+" | "-"), amount))) => match amount.split_once(':') {
            Some((hours, minutes)) => format!("{sign}{hours:0>2}:{minutes}"),
            None => format!("{sign}{amount:0>2}"),
        },
        _ => name.to_owned(),
    };
    known.parse().map_err(|_| {
        exec_datafusion_err!(
            "unknown time zone '{name}': use one such as 'Europe/Paris' or 'GMT+8'"
        )
    })
}
