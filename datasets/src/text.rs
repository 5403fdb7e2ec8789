//! How names and times are spelled.

use arrow::datatypes::Date32Type;

const SYLLABLES: [&str; 23] = [
    "an", "bao", "chen", "da", "en", "fei", "gu", "hua", "jia", "kai", "li", "ming", "na", "ou",
    "ping", "qi", "ru", "shan", "tao", "wei", "xin", "yu", "zhi",
];
const SYLLABLES_PER_NAME: u32 = 3;
const NUMBERS: u64 = 10_000;
/// How many names there are to choose from.
pub(crate) const NAMES: u64 = (SYLLABLES.len() as u64).pow(SYLLABLES_PER_NAME) * NUMBERS;

/// 2009-01-01, in days since 1970.
const FIRST_DAY: i32 = 14_245;
const SECONDS_PER_DAY: u64 = 86_400;
/// The latest time, in seconds from the first day.
pub(crate) const LAST_SECOND: u64 = 107_000_000;
pub(crate) const TIME_BYTES: usize = "2009-01-01 00:00:00".len();

/// Replaces `text` with a name such as `baolixin42`, whose number is one higher if it is `changed`.
pub(crate) fn spell_name(name: u64, changed: bool, text: &mut String) {
    text.clear();
    let mut syllables = (name / NUMBERS) as usize;
    for _ in 0..SYLLABLES_PER_NAME {
        text.push_str(SYLLABLES[syllables % SYLLABLES.len()]);
        syllables /= SYLLABLES.len();
    }
    text.push_str(itoa::Buffer::new().format(name % NUMBERS + u64::from(changed)));
}

/// Spells times from two tables, which is several times faster than formatting each.
#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    midnights: Vec<[u8; TIME_BYTES]>,
    two_digits: [[u8; 2]; 60],
}

impl Calendar {
    pub fn new() -> Self {
        let midnight = |day| {
            let date = Date32Type::to_naive_date_opt(FIRST_DAY + day as i32).expect("it is near");
            format!("{date} 00:00:00").into_bytes().try_into().expect("years have four digits")
        };
        Self {
            midnights: (0..=LAST_SECOND / SECONDS_PER_DAY).map(midnight).collect(),
            two_digits: std::array::from_fn(|n| [b'0' + n as u8 / 10, b'0' + n as u8 % 10]),
        }
    }

    /// Hands a time such as `2010-07-04 09:30:00` to `take`.
    pub fn spell<T>(&self, second: u64, take: impl FnOnce(&str) -> T) -> T {
        let mut text = self.midnights[(second / SECONDS_PER_DAY) as usize];
        let second = (second % SECONDS_PER_DAY) as usize;
        for (at, value) in [(11, second / 3600), (14, second / 60 % 60), (17, second % 60)] {
            text[at..at + 2].copy_from_slice(&self.two_digits[value]);
        }
        take(str::from_utf8(&text).expect("it is ASCII"))
    }
}
