//! Numbers from text, and from one scale or width to another.

use std::io::Write;
use std::str::FromStr;

use super::digits;
use super::misfit::{Fit, Problem};

/// The most digits that a decimal has.
pub(super) const DIGITS_MAX: u32 = 38;

/// Reads an integer of any width. Hive cuts `1.9` to 1.
#[inline(always)]
pub(super) fn integer<T: TryFrom<i64>>(text: &str) -> Fit<T> {
    let short = digits::read_integer(text.as_bytes()).map(i64::from);
    match short.map_or_else(|| text.parse(), Ok) {
        Ok(value) => Ok(T::try_from(value).map_err(|_| Problem::OutOfRange)?),
        Err(_) => integer_with_fraction(text),
    }
}

fn integer_with_fraction<T: TryFrom<i64>>(text: &str) -> Fit<T> {
    let (negative, whole, fraction) = split_digits(text)?;
    let magnitude = if whole.is_empty() { Ok(0) } else { whole.parse::<i128>() };
    let value = magnitude
        .ok()
        .and_then(|magnitude| i64::try_from(if negative { -magnitude } else { magnitude }).ok())
        .and_then(|value| T::try_from(value).ok())
        .ok_or(Problem::OutOfRange)?;
    if fraction.bytes().all(|digit| digit == b'0') {
        Ok(value)
    } else {
        Err(Problem::Fraction.giving(value))
    }
}

/// Whether a plain number is negative, and its digits before and after the point.
pub(super) fn split_digits(text: &str) -> Result<(bool, &str, &str), Problem> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let whole_len = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = unsigned.split_at(whole_len);
    let fraction = rest.strip_prefix('.').unwrap_or(rest);
    if whole.len() + fraction.len() == 0 || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Problem::Malformed);
    }
    Ok((text.starts_with('-'), whole, fraction))
}

/// Reads a double as [`float`] does.
#[inline(always)]
pub(super) fn double(text: &str) -> Fit<f64> {
    let unsigned = &text.as_bytes()[usize::from(text.starts_with('-'))..];
    match digits::read_double(unsigned) {
        Some(value) => Ok(if unsigned.len() < text.len() { -value } else { value }),
        None => float(text),
    }
}

/// Reads a float or a double as Java spells it.
#[inline]
pub(super) fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Fit<T> {
    let text = text.trim_ascii();
    let value: T = text.parse().map_err(|_| Problem::Malformed)?;
    match text.trim_start_matches(['-', '+']) {
        _ if value.into().is_finite() => Ok(value),
        "NaN" | "Infinity" => Ok(value),
        word if word.starts_with(char::is_alphabetic) => Err(Problem::Malformed.into()),
        _ => Err(Problem::OutOfRange.giving(value)),
    }
}

/// The double that is nearest to a decimal. One division gives it only if both sides are exact.
#[inline]
pub(super) fn nearest_double(unscaled: i128, scale: u8) -> f64 {
    let divisor = POWERS_OF_TEN[usize::from(scale)];
    if unscaled.abs().max(divisor) < 1 << f64::MANTISSA_DIGITS {
        return unscaled as i64 as f64 / divisor as i64 as f64;
    }
    let mut text = [b' '; 48];
    write!(&mut text[..], "{unscaled}e-{scale}").expect("a sign, 39 digits and an exponent fit");
    String::from_utf8_lossy(text.trim_ascii_end()).parse().expect("that is a number")
}

/// Reads a decimal, perhaps with an exponent, rounding half away from zero.
#[inline]
pub(super) fn decimal(text: &str, precision: u8, scale: u8) -> Fit<i128> {
    let text = text.trim_ascii();
    let (mantissa, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], text[at + 1..].parse::<i32>().map_err(|_| Problem::Malformed)?),
        None => (text, 0),
    };
    let (negative, whole, fraction) = split_digits(mantissa)?;
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let limit = POWERS_OF_TEN[usize::from(precision)].unsigned_abs();
    let tenth_of_limit = POWERS_OF_TEN[usize::from(precision) - 1].unsigned_abs();
    let mut magnitude = 0;
    for _ in 0..kept {
        if magnitude >= tenth_of_limit {
            return Err(Problem::OutOfRange.into());
        }
        match digits.next() {
            None if magnitude == 0 => break,
            digit => magnitude = magnitude * 10 + digit.unwrap_or(0),
        }
    }
    magnitude += u128::from(kept >= 0 && digits.next().is_some_and(|digit| digit >= 5));
    if magnitude >= limit {
        return Err(Problem::OutOfRange.into());
    }
    Ok(if negative { -(magnitude as i128) } else { magnitude as i128 })
}

/// Moves a decimal from scale `from` to another precision and scale, rounding half away from zero.
#[inline]
pub(super) fn rescale(value: i128, from: u8, precision: u8, scale: u8) -> Fit<i128> {
    let factor = POWERS_OF_TEN[usize::from(from.abs_diff(scale))];
    let rescaled = if scale >= from {
        value.checked_mul(factor).ok_or(Problem::OutOfRange)?
    } else {
        value / factor + value.signum() * i128::from((value % factor).abs() >= factor / 2)
    };
    if rescaled.unsigned_abs() >= POWERS_OF_TEN[usize::from(precision)].unsigned_abs() {
        return Err(Problem::OutOfRange.into());
    }
    Ok(rescaled)
}

/// Ten to the power of the index.
pub(super) const POWERS_OF_TEN: [i128; DIGITS_MAX as usize + 1] = {
    let mut powers = [1; DIGITS_MAX as usize + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};
