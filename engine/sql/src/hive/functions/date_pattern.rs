//! Java's date patterns, such as `yyyy-MM-dd HH:mm:ss`, in English and in UTC.

use std::fmt::{self, Write};

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use datafusion::common::{Result, exec_err};

const LETTERS: &str = "yYMLdDEuwaHkKhmsSzZX";
const HALVES: [&str; 2] = ["AM", "PM"];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

enum Token {
    Text(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

pub struct DatePattern(Vec<Token>);

impl DatePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let mut tokens = Vec::new();
        let mut quoted = false;
        let mut letters = pattern.chars().peekable();
        while let Some(letter) = letters.next() {
            if letter == '\'' && letters.next_if_eq(&'\'').is_none() {
                quoted = !quoted;
            } else if quoted || !letter.is_ascii_alphabetic() {
                tokens.push(Token::Text(letter));
            } else if LETTERS.contains(letter) {
                let repeats = std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                tokens.push(Token::Field(letter, (repeats + 1).min(u8::MAX.into())));
            } else {
                return exec_err!(
                    "the date pattern '{pattern}' has the letter {letter}, which is not one of \
                     {LETTERS}: put plain text in single quotes"
                );
            }
        }
        Ok(Self(tokens))
    }

    pub fn format(&self, time: NaiveDateTime, out: &mut String) -> fmt::Result {
        self.0.iter().try_for_each(|token| match *token {
            Token::Text(letter) => out.write_char(letter),
            Token::Field(letter, width) => format_field(time, letter, width, out),
        })
    }

    /// The seconds since 1970 of the time that a text starts with.
    pub fn parse(&self, mut text: &str) -> Option<i64> {
        let (mut year, mut month, mut day, mut day_of_year) = (1970, 1, 1, None);
        let (mut hour, mut afternoon, mut minute, mut second, mut offset) = (0, 0, 0, 0, 0);
        for (index, token) in self.0.iter().enumerate() {
            let (letter, width) = match *token {
                Token::Field(letter, width) => (letter, width),
                Token::Text(letter) => {
                    text = text.strip_prefix(letter)?;
                    continue;
                }
            };
            text = text.trim_ascii_start();
            // Only where fields touch, as in yyyyMMdd, does the width limit the digits.
            let touches = matches!(self.0.get(index + 1), Some(Token::Field(..)));
            let digits = if touches { width } else { usize::MAX };
            match letter {
                'M' | 'L' if width >= 3 => month = take_name(&mut text, &MONTHS)? + 1,
                'E' => _ = take_name(&mut text, &WEEKDAYS)?,
                'a' => afternoon = take_name(&mut text, &HALVES)?,
                'z' | 'Z' | 'X' => offset = take_offset(&mut text)?,
                _ => match (letter, take_number(&mut text, digits)?) {
                    ('y' | 'Y', short @ 0..=49) if width <= 2 => year = 2000 + short,
                    ('y' | 'Y', short @ 50..=99) if width <= 2 => year = 1900 + short,
                    ('y' | 'Y', number) => year = number,
                    ('M' | 'L', number) => month = number,
                    ('d', number) => day = number,
                    ('D', number) => day_of_year = Some(number),
                    ('h', 12) | ('k', 24) => hour = 0,
                    ('H' | 'k' | 'K' | 'h', number) => hour = number,
                    ('m', number) => minute = number,
                    ('s', number) => second = number,
                    ('S' | 'u', _) => {}
                    _ => return None,
                },
            }
        }
        let date = match day_of_year {
            Some(ordinal) => NaiveDate::from_yo_opt(year.try_into().ok()?, ordinal),
            None => NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day),
        };
        let hour = if hour < 12 { hour + 12 * afternoon } else { hour };
        Some(date?.and_hms_opt(hour, minute, second)?.and_utc().timestamp() - offset)
    }
}

fn format_field(time: NaiveDateTime, letter: char, width: usize, out: &mut String) -> fmt::Result {
    let name = |name: &'static str| if width < 4 { &name[..3] } else { name };
    // Java's weeks start on Sunday, and belong to the year that their Saturday is in.
    let saturday = || {
        let ahead = TimeDelta::days((7 - time.weekday().number_from_sunday()).into());
        time.checked_add_signed(ahead).unwrap_or(time)
    };
    let number = match letter {
        'M' | 'L' if width >= 3 => return out.write_str(name(MONTHS[time.month0() as usize])),
        'E' => return out.write_str(name(WEEKDAYS[time.weekday() as usize])),
        'a' => return out.write_str(HALVES[usize::from(time.hour12().0)]),
        'z' => return out.write_str("UTC"),
        'Z' => return out.write_str("+0000"),
        'X' => return out.write_str("Z"),
        'y' | 'Y' => {
            let year = if letter == 'y' { time } else { saturday() }.year_ce().1;
            if width == 2 { year % 100 } else { year }
        }
        'M' | 'L' => time.month(),
        'd' => time.day(),
        'D' => time.ordinal(),
        'u' => time.weekday().number_from_monday(),
        'w' => saturday().ordinal0() / 7 + 1,
        'H' => time.hour(),
        'k' => (time.hour() + 23) % 24 + 1,
        'K' => time.hour() % 12,
        'h' => time.hour12().1,
        'm' => time.minute(),
        's' => time.second(),
        _ => time.nanosecond() / 1_000_000,
    };
    write!(out, "{number:0width$}")
}

fn take_number(text: &mut &str, digits_max: usize) -> Option<u32> {
    let digits;
    (digits, *text) =
        text.split_at(text.bytes().take(digits_max).take_while(u8::is_ascii_digit).count());
    digits.parse().ok()
}

/// Reads a name or its first three letters, and gives its position.
fn take_name(text: &mut &str, names: &[&str]) -> Option<u32> {
    (0..).zip(names).find_map(|(position, &name)| {
        let starts =
            |form: &&str| text.get(..form.len()).is_some_and(|t| t.eq_ignore_ascii_case(form));
        let form = [name, name.get(..3).unwrap_or(name)].into_iter().find(starts)?;
        *text = &text[form.len()..];
        Some(position)
    })
}

/// Reads `Z`, `UTC`, `GMT+8`, `-0700` or `+05:30` as seconds ahead of UTC.
fn take_offset(text: &mut &str) -> Option<i64> {
    let named = take_name(text, &["Z", "UTC", "GMT"]).is_some();
    let Some(rest) = text.strip_prefix(['+', '-']) else { return named.then_some(0) };
    let sign = if text.starts_with('-') { -60 } else { 60 };
    *text = rest;
    let hours = take_number(text, 2)?;
    *text = text.strip_prefix(':').unwrap_or(text);
    Some(sign * i64::from(hours * 60 + take_number(text, 2).unwrap_or(0)))
}
