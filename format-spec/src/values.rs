//! The forms in which a writer can hand over a column.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array};

use crate::encoding::{as_binary, calendar, dictionary};
use crate::{ColumnType, Result};

/// One column's values.
#[derive(Clone, Debug)]
pub enum Values {
    /// An array of the column's own type.
    Array(ArrayRef),
    /// Strings that are already parsed, which saves printing and parsing them again.
    Times(Times),
}

/// Strings that all spell a date and a time the same way, as numbers a fifth of their size.
#[derive(Clone, Debug)]
pub struct Times {
    /// Seconds since the first of March of the year 0.
    pub seconds: Int64Array,
    /// The space or `T` between date and time.
    pub separator: u8,
}

impl Values {
    /// An array with the values' length and NULLs.
    pub(crate) fn carrier(&self) -> ArrayRef {
        match self {
            Self::Array(array) => array.clone(),
            Self::Times(times) => Arc::new(times.seconds.clone()),
        }
    }
}

impl Times {
    /// Parses an array of strings, if each prints back byte for byte and not all are NULL.
    pub fn parse(strings: &dyn Array) -> Option<Self> {
        let strings = as_binary(strings);
        let separator = Some(calendar::separator_of(&strings)).filter(|between| *between != 0)?;
        Some(Self { seconds: calendar::parse_all(&strings, separator)?, separator })
    }

    /// The strings again.
    pub fn print(&self, column_type: ColumnType) -> Result<ArrayRef> {
        let seconds = self.seconds.values().inner().typed_data();
        calendar::print_all(seconds, self.separator, self.seconds.nulls().cloned(), column_type)
    }

    /// The string for one number that [`parse`](Self::parse) gave.
    pub fn spell(seconds: i64, separator: u8) -> [u8; calendar::DATE_TIME_BYTES] {
        calendar::print_date_time(seconds as u64, separator, calendar::print_date)
    }

    /// Whether the first values repeat so often that a dictionary may serve better.
    pub(crate) fn may_suit_a_dictionary(&self) -> bool {
        let mut trial =
            Vec::from_iter(self.seconds.iter().flatten().take(dictionary::TRIAL_VALUES));
        let seen = trial.len();
        trial.sort_unstable();
        trial.dedup();
        !dictionary::is_hopeless(trial.len(), seen)
    }
}
