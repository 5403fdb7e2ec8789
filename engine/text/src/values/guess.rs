//! The type of a column that nobody has declared.

use tenon_format::ColumnType;

use super::calendar;
use super::number::{DIGITS_MAX, split_digits};

/// The most significant digits with which a double is printed.
const DOUBLE_DIGITS_MAX: usize = 17;
/// A double holds any integer of this many digits.
const DOUBLE_EXACT_DIGITS: usize = 15;

/// What a column's values have shown of its type so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guess(Option<Evidence>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Evidence {
    Numbers(Numbers),
    Type(ColumnType),
}

/// Which types hold all of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Numbers {
    fit_bigint: bool,
    fit_double: bool,
    /// The most digits before and after the point, unless one is NaN or infinite.
    digits: Option<(usize, usize)>,
}

impl From<ColumnType> for Guess {
    fn from(column_type: ColumnType) -> Self {
        Self(Some(Evidence::Type(column_type)))
    }
}

impl Guess {
    /// What one value shows. Only plain spellings count, so `007` and `1,5` stay text.
    pub fn of(text: &str) -> Self {
        if let Some(numbers) = Numbers::of(text) {
            return Self(Some(Evidence::Numbers(numbers)));
        }
        Self::from(match calendar::timestamp(text) {
            Ok(_) if text.contains(':') => ColumnType::Timestamp,
            Ok(_) => ColumnType::Date,
            _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
                ColumnType::Boolean
            }
            _ => ColumnType::String,
        })
    }

    /// Takes in what other values of the column have shown.
    pub fn merge(&mut self, other: Self) {
        *self = match (self.0, other.0) {
            (None, only) | (only, None) => Self(only),
            (Some(Evidence::Numbers(one)), Some(Evidence::Numbers(other))) => {
                Self(Some(Evidence::Numbers(one.and(other))))
            }
            _ => wider(self.column_type(), other.column_type()).into(),
        }
    }

    /// Whether no further value can change the type.
    pub(crate) fn is_settled(self) -> bool {
        self == ColumnType::String.into()
    }

    /// A type that holds all the values.
    pub fn column_type(self) -> ColumnType {
        match self.0 {
            None => ColumnType::String,
            Some(Evidence::Type(column_type)) => column_type,
            Some(Evidence::Numbers(numbers)) if numbers.fit_bigint => ColumnType::BigInt,
            Some(Evidence::Numbers(numbers)) if numbers.fit_double => ColumnType::Double,
            Some(Evidence::Numbers(numbers)) => decimal(numbers.digits),
        }
    }
}

impl Numbers {
    fn of(text: &str) -> Option<Self> {
        if matches!(text, "NaN" | "Infinity" | "-Infinity") {
            return Some(Self { fit_bigint: false, fit_double: true, digits: None });
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (_, whole, fraction) = split_digits(mantissa).ok()?;
        let exponent = isize::from(exponent.parse::<i16>().ok()?);
        if text.starts_with('+') || whole.len() > 1 && whole.starts_with('0') {
            return None;
        }
        let significant = match (whole, fraction.trim_end_matches('0')) {
            ("" | "0", fraction) => fraction.trim_start_matches('0').len(),
            (whole, fraction) => whole.len() + fraction.len(),
        };
        Some(Self {
            fit_bigint: text.parse::<i64>().is_ok(),
            fit_double: significant <= DOUBLE_DIGITS_MAX
                && whole.len() <= DOUBLE_EXACT_DIGITS
                && (exponent == 0 || text.parse().is_ok_and(f64::is_finite)),
            digits: Some((
                whole.len().saturating_add_signed(exponent),
                fraction.len().saturating_add_signed(-exponent),
            )),
        })
    }

    fn and(self, other: Self) -> Self {
        Self {
            fit_bigint: self.fit_bigint && other.fit_bigint,
            fit_double: self.fit_double && other.fit_double,
            digits: most_digits(self.digits, other.digits),
        }
    }
}

fn most_digits(
    one: Option<(usize, usize)>,
    other: Option<(usize, usize)>,
) -> Option<(usize, usize)> {
    one.zip(other).map(|(one, other)| (one.0.max(other.0), one.1.max(other.1)))
}

/// The decimal with these digits before and after its point, or else text.
fn decimal(digits: Option<(usize, usize)>) -> ColumnType {
    match digits {
        Some((whole, scale)) if whole + scale <= DIGITS_MAX as usize => {
            ColumnType::Decimal { precision: (whole + scale) as u8, scale: scale as u8 }
        }
        _ => ColumnType::String,
    }
}

fn wider(one: ColumnType, other: ColumnType) -> ColumnType {
    use ColumnType::{BigInt, Date, Decimal, Double, Float, Int, SmallInt, Timestamp, TinyInt};
    let digits = |of| match of {
        TinyInt | SmallInt | Int | BigInt => Some((i64::MAX.ilog10() as usize + 1, 0)),
        Decimal { precision, scale } => Some(((precision - scale).into(), scale.into())),
        _ => None,
    };
    match (one, other) {
        _ if one == other => one,
        (Date | Timestamp, Date | Timestamp) => Timestamp,
        (TinyInt | SmallInt | Int | BigInt, TinyInt | SmallInt | Int | BigInt) => BigInt,
        (
            TinyInt | SmallInt | Int | BigInt | Float | Double,
            TinyInt | SmallInt | Int | BigInt | Float | Double,
        ) => Double,
        _ => decimal(most_digits(digits(one), digits(other))),
    }
}
