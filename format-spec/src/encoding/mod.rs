//! The encodings of a page. Each file holds one's two directions.

pub(crate) mod calendar;
pub(crate) mod dictionary;
pub(crate) mod fsst;
pub(crate) mod numbers;
mod packed;
pub(crate) mod plain;
mod runs;

use std::fmt;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryViewArray};
pub use runs::Repeat;

use crate::{ColumnType, Error, Result};

/// How a page's values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Encoding {
    /// Nothing is stored, since every row is NULL.
    Null = 0,
    /// Numbers as they are in memory; strings as lengths and bytes.
    Plain = 1,
    /// One number for every row.
    Constant = 2,
    /// Bit-packed distances from the smallest number.
    Packed = 3,
    /// Bit-packed differences between neighbours.
    Delta = 4,
    /// One number for each run of equal rows, and a list of the runs that repeat.
    Runs = 5,
    /// Doubles that are integers divided by a power of ten.
    Scaled = 6,
    /// Positions in the segment's dictionary.
    Dictionary = 7,
    /// Strings compressed with the segment's FSST symbols.
    Fsst = 8,
    /// Strings that spell dates or times, as numbers.
    Calendar = 9,
}

impl Encoding {
    /// Every encoding, by its number.
    pub const ALL: [Self; 10] = [
        Self::Null,
        Self::Plain,
        Self::Constant,
        Self::Packed,
        Self::Delta,
        Self::Runs,
        Self::Scaled,
        Self::Dictionary,
        Self::Fsst,
        Self::Calendar,
    ];

    pub(crate) fn misplaced(self, column_type: ColumnType) -> Error {
        Error::Damaged(format!("the {self} encoding does not fit this {column_type} chunk"))
    }
}

impl TryFrom<u8> for Encoding {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self> {
        let known = Self::ALL.get(usize::from(number)).copied();
        known.ok_or_else(|| Error::Unsupported(format!("page encoding {number}")))
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An array of text or binary views as bytes, with no copy.
pub fn as_binary(array: &dyn Array) -> BinaryViewArray {
    match array.as_string_view_opt() {
        Some(text) => text.clone().to_binary_view(),
        None => array.as_binary_view().clone(),
    }
}

/// The selected values, or all of them.
pub(crate) fn select<T: Copy>(values: Vec<T>, selection: Option<&[u32]>) -> Vec<T> {
    match selection {
        Some(rows) => rows.iter().map(|row| values[*row as usize]).collect(),
        None => values,
    }
}

/// The values with each NULL replaced by its neighbour, which costs the encodings least.
fn fill_nulls<T: Copy + Default>(values: impl Iterator<Item = Option<T>> + Clone) -> Vec<T> {
    let mut last = values.clone().flatten().next().unwrap_or_default();
    let remember = |value: Option<T>| {
        last = value.unwrap_or(last);
        last
    };
    values.map(remember).collect()
}
