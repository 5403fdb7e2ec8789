//! Short numbers to and from text, eight digits to a word. Most numbers are short, and a loop
//! over their digits would mispredict where each ends.

use std::hint::select_unpredictable;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const LOW_BITS: u64 = u64::from_le_bytes([1; 8]);
/// The least number with nine digits.
const LIMIT: u32 = 100_000_000;

/// The value of up to eight digits.
#[inline]
pub(super) fn read_integer(text: &[u8]) -> Option<u32> {
    value_of(padded(text)?)
}

/// The value of up to eight digits and a point. Both sides of the division are exact, so it rounds
/// as a full parser would.
#[inline]
pub(super) fn read_double(text: &[u8]) -> Option<f64> {
    const SCALES: [f64; 8] = [1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1e0];
    let word = padded(text)?;
    let others = word ^ (LOW_BITS * u64::from(b'.'));
    let point = (others.wrapping_sub(LOW_BITS) & !others & (LOW_BITS << 7)).trailing_zeros() / 8;
    let Some(scale) = SCALES.get(point as usize).filter(|_| text.len() > 1) else {
        return value_of(word).map(f64::from);
    };
    let (whole, fraction) =
        (word & !(u64::MAX << (8 * point)), word & u64::MAX << 8 << (8 * point));
    Some(f64::from(value_of(whole << 8 | fraction | u64::from(b'0'))?) / scale)
}

/// Up to 15 bytes of text, and their number in the last. Empty text stands for none that fits.
#[derive(Clone, Copy, Default)]
pub(super) struct Short(u128);

impl Short {
    const BYTES_MAX: u32 = 15;

    /// The first bytes of a word, if there is room for them.
    #[inline]
    pub fn new(bytes: u128, length: u32) -> Self {
        let length = if length <= Self::BYTES_MAX { length } else { 0 };
        Self(bytes << 8 >> 8 | u128::from(length) << 120)
    }

    /// An integer of up to eight digits.
    #[inline]
    pub fn integer(value: i64) -> Self {
        if value.unsigned_abs() >= LIMIT.into() {
            return Self::default();
        }
        let (bytes, length) = signed(value < 0, value.unsigned_abs() as u32);
        Self::new(bytes, length)
    }

    /// A double that seven digits and eight decimals spell exactly. No two spellings of up to 15
    /// digits give the same double, so this one is the shortest.
    #[inline(always)]
    pub fn double(value: f64) -> Self {
        let scaled = (value.abs() * f64::from(LIMIT) + 0.5) as i64;
        if value.abs() >= 1e7 || scaled as f64 / f64::from(LIMIT) != value.abs() {
            return Self::default();
        }
        let (whole, decimals) =
            (scaled as u64 / u64::from(LIMIT), scaled as u64 % u64::from(LIMIT));
        let ((bytes, length), decimals) =
            (signed(value.is_sign_negative(), whole as u32), digits_of(decimals as u32));
        let fraction = u128::from(decimals | ZEROS) << 8 | u128::from(b'.');
        Self::new(bytes | fraction << (8 * length), length + 9 - (decimals | 1).leading_zeros() / 8)
    }

    /// Appends the text, if there is any.
    #[inline]
    pub fn append_to(self, out: &mut Vec<u8>) -> bool {
        let (length, start) = ((self.0 >> 120) as usize, out.len());
        out.extend_from_slice(&self.0.to_le_bytes());
        out.truncate(start + length);
        length > 0
    }
}

/// The text of a whole number, and its length.
#[inline]
fn signed(is_negative: bool, magnitude: u32) -> (u128, u32) {
    let digits = digits_of(magnitude);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let unsigned = u128::from((digits | ZEROS) >> (8 * leading_zeros));
    let text = select_unpredictable(is_negative, unsigned << 8 | u128::from(b'-'), unsigned);
    (text, 8 - leading_zeros + u32::from(is_negative))
}

/// One digit to a byte, the first lowest. Each step halves all of the word's numbers at once.
#[inline]
fn digits_of(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

/// From one to eight bytes, after as many `0`s as make eight.
#[inline]
fn padded(text: &[u8]) -> Option<u64> {
    let length = text.len();
    let at = |bytes: u32, place: usize| u64::from(bytes) << (8 * (8 - length + place));
    let four = |place: usize| Some(at(u32::from_le_bytes(*text[place..].first_chunk()?), place));
    let one = |place: usize| at(text[place].into(), place);
    let word = match length {
        1..4 => one(0) | one(length / 2) | one(length - 1),
        4..=8 => four(0)? | four(length - 4)?,
        _ => return None,
    };
    Some(word | ZEROS >> 8 >> (8 * (length - 1)))
}

#[inline]
fn value_of(word: u64) -> Option<u32> {
    let digits = word ^ ZEROS;
    // Adding 118 sets the top bit of any byte that is over 9.
    let are_digits = (digits | digits.wrapping_add(118 * LOW_BITS)) & (LOW_BITS << 7) == 0;
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0xffff_0000_ffff;
    are_digits.then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_text_reads_as_in_the_standard_library() {
        const ALPHABET: &[u8; 16] = b"01234567890...:/";
        for seed in 0..300_000_u64 {
            let bits = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
            let text = (0..seed % 10).map(|at| ALPHABET[(bits >> (4 * at)) as usize % 16]);
            let text = String::from_utf8(text.collect()).unwrap();
            let short = Some(&text).filter(|text| text.len() <= 8);
            assert_eq!(read_integer(text.as_bytes()), short.and_then(|text| text.parse().ok()));
            assert_eq!(read_double(text.as_bytes()), short.and_then(|text| text.parse().ok()));
        }
    }

    #[test]
    fn short_numbers_print_as_in_the_standard_library() {
        for seed in 0..300_000_u64 {
            let spread = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 >> (10 + seed % 54);
            let text = |short: Short| {
                let mut text = Vec::new();
                short.append_to(&mut text).then(|| String::from_utf8(text).unwrap())
            };
            let fits = spread.abs() < 100_000_000;
            assert_eq!(text(Short::integer(spread)), fits.then(|| spread.to_string()));

            let double = spread as f64 / 10_f64.powi((seed % 11) as i32);
            let shortest = double.to_string();
            let (whole, decimals) = shortest.split_once('.').unwrap_or((&shortest, "0"));
            let fits = double.abs() < 1e7 && decimals.len() <= 8 && shortest.len() <= 15;
            assert_eq!(text(Short::double(double)), fits.then(|| format!("{whole}.{decimals}")));
        }
    }
}
