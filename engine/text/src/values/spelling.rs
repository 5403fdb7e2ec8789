//! Numbers, dates and truth values as people and spreadsheets spell them, rewritten plainly.

use std::fmt::Write;

use chrono::{Month, NaiveTime, Weekday};
use tenon_format::ColumnType;

use super::misfit::{Misfit, Problem};

/// What is known of a file's conventions. While one is unknown, a value that depends on it is an
/// error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    /// Whether `1,5` is one and a half, and `1.500` fifteen hundred.
    pub(crate) decimal_comma: Option<bool>,
    /// Whether `03/04/2024` is in April.
    pub(crate) day_first: Option<bool>,
}

impl Spelling {
    /// Adopts a convention that is still unknown if `text` makes sense under that one alone.
    pub(crate) fn learn(&mut self, text: &str, column_type: ColumnType) {
        let text = text.trim();
        let only = |fits: &dyn Fn(bool) -> bool| (fits(true) != fits(false)).then(|| fits(true));
        match column_type {
            ColumnType::Date | ColumnType::Timestamp if self.day_first.is_none() => {
                self.day_first = only(&|first| date(text, Some(first), &mut String::new()).is_ok());
            }
            _ if self.is_open_for(column_type) && text.contains(['.', ',']) => {
                self.decimal_comma = only(&|comma| ungroup(text, comma, &mut String::new()));
            }
            _ => {}
        }
    }

    /// Whether a convention that bears on values of this type is unknown.
    pub(crate) fn is_open_for(self, column_type: ColumnType) -> bool {
        match column_type {
            ColumnType::Date | ColumnType::Timestamp => self.day_first.is_none(),
            _ => is_number(column_type) && self.decimal_comma.is_none(),
        }
    }

    /// Refuses a number like `1.500` while the decimal mark is unknown.
    pub(crate) fn check_marks<'a>(
        self,
        texts: impl Iterator<Item = Option<&'a str>>,
        column_type: ColumnType,
    ) -> Result<(), Misfit> {
        if self.decimal_comma.is_some() || !is_number(column_type) {
            return Ok(());
        }
        let mut plain = String::new();
        let mut is_ambiguous = |text: &str| {
            text.bytes().any(|byte| byte == b'.') && ungroup(text.trim(), true, &mut plain)
        };
        let mut rows = texts.map(Option::unwrap_or_default).enumerate();
        match rows.find(|(_, text)| is_ambiguous(text)) {
            Some((row, text)) => Err(Misfit::new(row, text, column_type, Problem::AmbiguousNumber)),
            None => Ok(()),
        }
    }

    /// Whether text that reads as a plain value of this type may yet mean another.
    pub(crate) fn overrides_plain(self, column_type: ColumnType) -> bool {
        self.decimal_comma == Some(true) && is_number(column_type)
    }

    /// Replaces `plain` by Hive's spelling of `text`.
    pub(super) fn rewrite(
        self,
        text: &str,
        column_type: ColumnType,
        plain: &mut String,
    ) -> Result<(), Problem> {
        let text = text.trim();
        plain.clear();
        match column_type {
            ColumnType::Boolean => boolean(text, plain),
            ColumnType::Date | ColumnType::Timestamp => date(text, self.day_first, plain),
            _ => number(text, self.decimal_comma, plain),
        }
    }
}

fn is_number(column_type: ColumnType) -> bool {
    use ColumnType::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
    matches!(column_type, TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. })
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn boolean(text: &str, plain: &mut String) -> Result<(), Problem> {
    let truth = is_one_of(text, &["true", "t", "yes", "y", "1"]);
    if !truth && !is_one_of(text, &["false", "f", "no", "n", "0"]) {
        return Err(Problem::Malformed);
    }
    plain.push_str(if truth { "true" } else { "false" });
    Ok(())
}

fn number(text: &str, decimal_comma: Option<bool>, plain: &mut String) -> Result<(), Problem> {
    if is_one_of(text, &["nan"]) {
        plain.push_str("NaN");
    } else if is_one_of(text.trim_start_matches(['-', '+']), &["inf", "infinity"]) {
        plain.push_str(if text.starts_with('-') { "-Infinity" } else { "Infinity" });
    } else if decimal_comma.is_none() && text.contains(',') {
        // Until the mark is known, other values of the file may have been read with the wrong one.
        let reads = ungroup(text, true, plain) || ungroup(text, false, plain);
        return Err(if reads { Problem::AmbiguousNumber } else { Problem::Malformed });
    } else if !ungroup(text, decimal_comma == Some(true), plain) {
        return Err(Problem::Malformed);
    }
    Ok(())
}

/// Writes a number with a point and no thousands marks, if its groups have three digits each.
fn ungroup(text: &str, decimal_comma: bool, plain: &mut String) -> bool {
    let (mark, thousands) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let unsigned = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let mut groups = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'']);
    let first = groups.next().unwrap_or_default();
    let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !all_digits(first)
        || !all_digits(fraction)
        || !groups.clone().all(|group| may_lead && group.len() == 3 && all_digits(group))
    {
        return false;
    }
    let sign = if text.starts_with(['-', '\u{2212}']) { "-" } else { "" };
    plain.extend([sign, first].into_iter().chain(groups).chain([".", fraction, exponent]));
    true
}

fn date(text: &str, day_first: Option<bool>, plain: &mut String) -> Result<(), Problem> {
    let (day, time) = split_off_time(text);
    let (year, month, day) = year_month_day(day, day_first)?;
    let written = match twelve_hour_time(time) {
        Some(converted) => write!(plain, "{year}-{month}-{day} {converted}"),
        None if time.is_empty() => write!(plain, "{year}-{month}-{day}"),
        None => write!(plain, "{year}-{month}-{day} {time}"),
    };
    written.map_err(|_| Problem::Malformed)
}

fn split_off_time(text: &str) -> (&str, &str) {
    let gap = text.find(':').and_then(|colon| text[..colon].rfind([' ', 'T']));
    gap.map_or((text, ""), |gap| (&text[..gap], &text[gap + 1..]))
}

fn twelve_hour_time(time: &str) -> Option<NaiveTime> {
    let formats = ["%I:%M:%S%.f %p", "%I:%M %p"];
    formats.iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok())
}

/// The year always has four digits: a shorter one would be a guess.
fn year_month_day(text: &str, day_first: Option<bool>) -> Result<(&str, u32, u32), Problem> {
    let number = |part: &str| {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| part.strip_suffix(ending));
        Some(digits.unwrap_or(part)).filter(|digits| digits.len() <= 2)?.parse::<u32>().ok()
    };
    let named = |part: &str| match is_one_of(part, &["sept"]) {
        true => Some(Month::September.number_from_month()),
        false => part.parse::<Month>().ok().map(|month| month.number_from_month()),
    };
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = text.split(['/', '-', '.', ' ', ',', '\u{a0}', '年', '月', '日']);
    let mut parts = parts.filter(|part| !part.is_empty()).peekable();
    parts.next_if(|first| first.parse::<Weekday>().is_ok());
    let (year, month, day) = match [(); 4].map(|()| parts.next()) {
        [Some(packed), None, ..] if packed.len() == 8 && packed.is_ascii() => {
            (&packed[..4], number(&packed[4..6]), number(&packed[6..]))
        }
        [Some(year), Some(month), Some(day), None] if is_year(year) => {
            (year, number(month).or_else(|| named(month)), number(day))
        }
        [Some(a), Some(b), Some(year), None] if is_year(year) => {
            match (number(a), number(b), day_first) {
                (None, day, _) => (year, named(a), day),
                (day, None, _) => (year, named(b), day),
                (day, month, Some(true)) => (year, month, day),
                (month, day, Some(false)) => (year, month, day),
                (a, b, None) if a == b || a.max(b) > Some(12) => (year, a.min(b), a.max(b)),
                _ => return Err(Problem::AmbiguousDate),
            }
        }
        _ => return Err(Problem::Malformed),
    };
    match (month, day) {
        (Some(month @ 1..=12), Some(day @ 1..=31)) => Ok((year, month, day)),
        _ => Err(Problem::Malformed),
    }
}
