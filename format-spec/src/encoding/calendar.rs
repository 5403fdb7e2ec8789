//! Strings that spell a date, or a date and a time, stored as days or seconds since the year 0.
//! Only spellings that print back byte for byte are taken.

use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BinaryViewArray, Int64Array};
use arrow_buffer::NullBuffer;

use super::numbers::mapped;
use super::packed::{Packed, Packer};
use super::select;
use crate::ColumnType;
use crate::error::{Result, ensure};
use crate::kernels::views;
use crate::page::Wanted;
use crate::wire::{Put, Reader};

const DATE_BYTES: usize = "2000-01-31".len();
pub(crate) const DATE_TIME_BYTES: usize = "2000-01-31 23:59:59".len();
const SECONDS_IN_DAY: u64 = 86_400;
/// Days from 0000-03-01, where the count starts, to 10000-01-01.
const DAYS_MAX: u64 = 3_652_365;

/// What stands between date and time; 0 if there is no time.
pub(crate) type Separator = u8;

/// Whether a chunk's first strings are dates, so that it needs no other codebook.
pub(crate) fn seems_to_fit(strings: &BinaryViewArray) -> bool {
    let separator = separator_of(strings);
    strings.iter().flatten().take(256).all(|string| parse(string, separator).is_some())
}

/// Writes a page, if every string in it has the first one's spelling.
pub(crate) fn encode(strings: &BinaryViewArray, out: &mut Vec<u8>) -> bool {
    let separator = separator_of(strings);
    parse_all(strings, separator).map(|numbers| encode_numbers(&numbers, separator, out)).is_some()
}

pub(crate) fn encode_numbers(numbers: &Int64Array, separator: Separator, out: &mut Vec<u8>) {
    out.u8(separator);
    Packer::best(&mapped::<Int64Type, _>(numbers, i64::from)).encode(out);
}

pub(crate) fn parse_all(strings: &BinaryViewArray, separator: Separator) -> Option<Int64Array> {
    // A NULL takes its neighbour's number, so that it widens no range.
    let mut last = parse(strings.iter().flatten().next()?, separator)?;
    let mut numbers = vec![0; strings.len()];
    for (number, string) in numbers.iter_mut().zip(strings) {
        last = string.map_or(Some(last), |string| parse(string, separator))?;
        *number = last;
    }
    Some(Int64Array::new(numbers.into(), strings.nulls().cloned()))
}

pub(crate) fn decode(values: &[u8], wanted: Wanted) -> Result<ArrayRef> {
    let mut reader = Reader::new(values);
    let separator = reader.u8()?;
    let numbers = Packed::read(&mut reader, wanted.info.rows)?.decode::<u64>();
    print_all(&select(numbers, wanted.selection), separator, wanted.nulls, wanted.info.column_type)
}

pub(crate) fn print_all(
    numbers: &[u64],
    separator: Separator,
    nulls: Option<NullBuffer>,
    column_type: ColumnType,
) -> Result<ArrayRef> {
    ensure!(matches!(separator, 0 | b' ' | b'T'), "{separator} does not part a date from a time");
    let (width, unit) =
        if separator == 0 { (DATE_BYTES, 1) } else { (DATE_TIME_BYTES, SECONDS_IN_DAY) };
    let (first, last) = numbers.iter().fold((u64::MAX, 0), |(a, b), n| (a.min(*n), b.max(*n)));
    let days = first / unit..=last / unit;
    ensure!(*days.end() < DAYS_MAX, "a date is after the year 9999");
    // Most pages span far fewer days than they have rows, so each day is printed once.
    let few_days = days.end().saturating_sub(*days.start()) < numbers.len() as u64 / 2;
    let printed: Vec<_> = days.clone().take_while(|_| few_days).map(print_date).collect();
    let date = |day: u64| {
        printed.get((day - days.start()) as usize).copied().unwrap_or_else(|| print_date(day))
    };
    let mut text = vec![0; numbers.len() * width];
    if separator == 0 {
        for (out, day) in text.as_chunks_mut::<DATE_BYTES>().0.iter_mut().zip(numbers) {
            *out = date(*day);
        }
    } else {
        for (out, seconds) in text.as_chunks_mut::<DATE_TIME_BYTES>().0.iter_mut().zip(numbers) {
            *out = print_date_time(*seconds, separator, date);
        }
    }
    let ends: Vec<u32> = (1..=numbers.len() as u32).map(|row| row * width as u32).collect();
    views::strings(text.into(), &ends, None, nulls, column_type)
}

pub(crate) fn separator_of(strings: &BinaryViewArray) -> Separator {
    match strings.iter().flatten().next().and_then(|first| first.get(DATE_BYTES)) {
        Some(b'T') => b'T',
        Some(_) => b' ',
        None => 0,
    }
}

#[inline(always)]
fn parse(text: &[u8], separator: Separator) -> Option<i64> {
    let (date, time) = text.split_first_chunk::<DATE_BYTES>()?;
    let days = parse_date(date)?;
    match *time {
        [] if separator == 0 => Some(days),
        [between, ref time @ ..] if between == separator && between != 0 => {
            let [hour, minute, second] = fields(time.as_array()?, b':')?;
            let of_day = i64::from(hour * 3600 + minute * 60 + second);
            (hour < 24 && minute < 60 && second < 60).then(|| days * SECONDS_IN_DAY as i64 + of_day)
        }
        _ => None,
    }
}

#[inline]
fn parse_date(&[y1, y2, ref rest @ ..]: &[u8; DATE_BYTES]) -> Option<i64> {
    const LONGEST: [u32; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let ([year, month, day], [y1, y2]) =
        (fields(rest, b'-')?, [y1, y2].map(|y| u32::from(y.wrapping_sub(b'0'))));
    let (year, longest) =
        (y1 * 1000 + y2 * 100 + year, *LONGEST.get(month.wrapping_sub(1) as usize)?);
    let leap = || year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    if y1.max(y2) > 9
        || year == 0
        || day == 0
        || day > longest
        || (month * 32 + day == 2 * 32 + 29 && !leap())
    {
        return None;
    }
    // Years start in March, which puts the leap day last.
    let (year, month) = (year - u32::from(month < 3), (month + 9) % 12);
    Some((year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 1).into())
}

/// Three numbers of two digits each with a mark between them, all checked and read at once.
#[inline]
fn fields(text: &[u8; 8], mark: u8) -> Option<[u32; 3]> {
    let digits = u64::from_le_bytes(*text)
        ^ u64::from_le_bytes([b'0', b'0', mark, b'0', b'0', mark, b'0', b'0']);
    // A digit is now from 0 to 9 and a mark is 0. Adding these sets the top bit of any that is not.
    let excess = u64::from_le_bytes([118, 118, 127, 118, 118, 127, 118, 118]);
    let is_valid = (digits | digits.wrapping_add(excess)) & 0x8080_8080_8080_8080 == 0;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
    is_valid.then(|| [0, 24, 48].map(|shift| u32::from((pairs >> shift) as u8)))
}

#[inline]
pub(crate) fn print_date_time(
    seconds: u64,
    separator: Separator,
    date: impl Fn(u64) -> [u8; DATE_BYTES],
) -> [u8; DATE_TIME_BYTES] {
    let mut text = [separator; DATE_TIME_BYTES];
    text[..DATE_BYTES].copy_from_slice(&date(seconds / SECONDS_IN_DAY));
    text[DATE_BYTES + 1..].copy_from_slice(&print_time((seconds % SECONDS_IN_DAY) as u32));
    text
}

pub(crate) fn print_date(days: u64) -> [u8; DATE_BYTES] {
    let quarter_days = 4 * days as u32 + 3;
    let (century, in_century) = (quarter_days / 146_097, (quarter_days % 146_097) | 3);
    let (year, day_of_year) = (century * 100 + in_century / 1461, in_century % 1461 / 4);
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    let (year, month) = (year + u32::from(month >= 10), (month + 2) % 12 + 1);
    let [[y1, y2], [y3, y4], [m1, m2], [d1, d2]] = [year / 100, year % 100, month, day].map(digits);
    [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]
}

fn digits(number: u32) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

/// Splits all three fields into digits at once, each in its own three bytes of a word.
fn print_time(seconds: u32) -> [u8; 8] {
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let fields = u64::from(hour) | u64::from(minute) << 24 | u64::from(second) << 48;
    let tens = ((fields * 103) >> 10) & 0x000f_0000_0f00_000f;
    (u64::from_le_bytes(*b"00:00:00") | tens | (fields - tens * 10) << 8).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use arrow_array::temporal_conversions::timestamp_s_to_datetime;

    use super::*;

    #[test]
    fn dates_and_times_agree_with_chrono() {
        const UNIX_EPOCH: u64 = 719_468 * SECONDS_IN_DAY;
        let first = 306 * SECONDS_IN_DAY;
        let last = DAYS_MAX * SECONDS_IN_DAY - 1;
        for seconds in (first..last).step_by(2_000_003).chain([last]) {
            let time = timestamp_s_to_datetime(seconds as i64 - UNIX_EPOCH as i64).unwrap();
            let text = time.to_string().into_bytes();
            assert_eq!(parse(&text, b' '), Some(seconds as i64));
            assert_eq!(print_date(seconds / SECONDS_IN_DAY), text[..DATE_BYTES]);
            assert_eq!(print_time((seconds % SECONDS_IN_DAY) as u32), text[DATE_BYTES + 1..]);
        }
    }

    #[test]
    fn spellings_that_would_not_print_back_are_left_alone() {
        let dates =
            ["1900-02-29", "2001-04-31", "0000-01-01", "2001-13-01", "2001-1-011", "2001-00-10"];
        assert!(dates.iter().all(|date| parse(date.as_bytes(), 0).is_none()));
        let times =
            ["2001-01-01 24:00:00", "2001-01-01 00:00:60", "2001-01-01T00:00:00", "2001-01-01"];
        assert!(times.iter().all(|time| parse(time.as_bytes(), b' ').is_none()));
        assert!(parse(b"2000-02-29", 0).is_some());
    }
}
