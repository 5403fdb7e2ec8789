//! Values that their column cannot hold.

use std::fmt;

use tenon_format::ColumnType;

use crate::error::Error;

/// An error shows this much of a value.
const SHOWN_CHARS_MAX: usize = 80;

/// Why a value does not fit a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    Malformed,
    OutOfRange,
    Fraction,
    TooLong,
    TimeOfDay,
    Nanoseconds,
    AmbiguousDate,
    AmbiguousNumber,
}

/// A value that does not fit, and what Hive makes of it: `None` is NULL.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loss<T> {
    pub problem: Problem,
    pub in_hive: Option<T>,
}

/// A value in a new type. One function thus serves both the strict and the lenient rules.
pub(super) type Fit<T> = Result<T, Loss<T>>;

impl Problem {
    /// The problem, where Hive carries on with `value`.
    pub(super) fn giving<T>(self, value: T) -> Loss<T> {
        Loss { problem: self, in_hive: Some(value) }
    }
}

/// The problem, where Hive gives NULL.
impl<T> From<Problem> for Loss<T> {
    fn from(problem: Problem) -> Self {
        Self { problem, in_hive: None }
    }
}

/// The first value of an array that would become NULL, wrap or be cut.
#[derive(Clone, Debug)]
pub struct Misfit {
    /// The value's position in the array.
    pub row: usize,
    shown: String,
    column_type: ColumnType,
    problem: Problem,
}

impl Misfit {
    pub(super) fn new(row: usize, value: &str, column_type: ColumnType, problem: Problem) -> Self {
        Self { row, shown: shown(value), column_type, problem }
    }

    /// Whether the value would fit if its file's conventions were known.
    pub(crate) fn is_ambiguous(&self) -> bool {
        matches!(self.problem, Problem::AmbiguousDate | Problem::AmbiguousNumber)
    }

    /// The error for a write to the named column, with the way to get Hive's result instead.
    pub fn in_column(&self, name: &str) -> Error {
        Error::Invalid(format!(
            "column {name}: {self}. Correct the value or the column's type, or \
             SET tenon.text.lenient = true to have it become NULL, wrap or be cut as in Hive"
        ))
    }
}

/// A value for a message: short, and on one line.
pub(crate) fn shown(value: &str) -> String {
    let mut shown = String::new();
    for (position, character) in value.chars().take(SHOWN_CHARS_MAX + 1).enumerate() {
        match character {
            _ if position == SHOWN_CHARS_MAX => shown.push_str("..."),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.column_type.to_string().to_uppercase();
        write!(f, "'{}' ", self.shown)?;
        match (self.problem, self.column_type) {
            (Problem::Malformed, ColumnType::Date) => write!(f, "is not a DATE like 2024-01-31"),
            (Problem::Malformed, ColumnType::Timestamp) => {
                write!(f, "is not a TIMESTAMP like 2024-01-31 23:59:00")
            }
            (Problem::Malformed, ColumnType::Boolean) => write!(f, "is neither true nor false"),
            (Problem::Malformed, _) => write!(f, "is not a valid {name}"),
            (Problem::OutOfRange, _) => write!(f, "is out of range for {name}"),
            (Problem::Fraction, _) => write!(f, "has a fraction, which {name} cannot hold"),
            (Problem::TooLong, _) => write!(f, "is too long for {name}"),
            (Problem::TimeOfDay, _) => write!(f, "has a time of day, which DATE cannot hold"),
            (Problem::Nanoseconds, _) => write!(f, "is finer than TIMESTAMP's microseconds"),
            (Problem::AmbiguousDate, _) => write!(
                f,
                "is ambiguous, as day or month could come first (write it like 2024-01-31, or \
                 set the table property 'tenon.csv.date.order' to 'dmy' or 'mdy')"
            ),
            (Problem::AmbiguousNumber, _) => write!(
                f,
                "is ambiguous, as its mark could start a fraction or group thousands (set the \
                 table property 'tenon.csv.decimal.mark' to '.' or ',')"
            ),
        }
    }
}
