//! How one column of a buffered batch is kept.
//!
//! Touching new memory is a large part of a big write, so strings that wait for a sort are kept
//! without their views: times as numbers, and short strings in slots of one size.

use std::hint::select_unpredictable;

use arrow::array::{Array, ArrayRef, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use tenon_format::{ColumnType, Times, as_binary, copy_padded};

use super::packing::stored_as;
use crate::memory::{for_keeping, for_keeping_in_order};
use crate::{Result, Selection};

/// A slot is a length and a string of under this many bytes. All are copied as this many, which
/// takes no call and no branch.
pub(super) const SLOT_BYTES_MAX: usize = 32;

pub(super) enum Kept {
    Array(ArrayRef),
    Strings { of: ColumnType, nulls: Option<NullBuffer>, strings: Strings },
}

pub(super) enum Strings {
    Slots { bytes: Vec<u8>, slot_bytes: usize },
    Times { first_second: i64, later: ScalarBuffer<u32>, separator: u8 },
    Views(BinaryViewArray),
}

/// What will become of a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// Its rows leave in stretches.
    Copied,
    /// Its rows leave one by one, from many batches in turn.
    Merged,
    /// The same, and they are compared.
    Compared,
}

impl Kept {
    /// Keeps all of an array's rows in a new order, and returns the memory that this takes.
    pub fn new(array: &ArrayRef, rows: &Selection, fate: Fate) -> Result<(Self, usize)> {
        let as_array = || -> Result<_> {
            Ok(match rows {
                Selection::Range(_) => for_keeping(array),
                Selection::Rows(_) => for_keeping_in_order(&rows.of_array(array)?),
            })
        };
        let of = stored_as(array.data_type());
        let Some(of) = of.filter(|of| of.is_bytes() && fate != Fate::Copied) else {
            return as_array().map(|(array, bytes)| (Self::Array(array), bytes));
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let (strings, bytes) = match nulls {
            Some(all) if all.null_count() == all.len() => {
                let strings = Strings::Slots { bytes: vec![0; SLOT_BYTES_MAX + 1], slot_bytes: 0 };
                return Ok((Self::Strings { of, nulls: nulls.cloned(), strings }, all.len() / 8));
            }
            _ if fate == Fate::Merged
                && let Some(times) = as_times(array, rows) =>
            {
                times
            }
            _ if let Some(slots) = in_slots(&as_binary(array), &rows.rows()) => slots,
            _ => as_array().map(|(array, bytes)| (Strings::Views(as_binary(&array)), bytes))?,
        };
        Ok((Self::Strings { of, nulls: nulls.map(|nulls| rows.of_nulls(nulls)), strings }, bytes))
    }

    pub fn nulls(&self) -> Option<&NullBuffer> {
        match self {
            Self::Array(array) => array.nulls().filter(|nulls| nulls.null_count() > 0),
            Self::Strings { nulls, .. } => nulls.as_ref(),
        }
    }
}

fn as_times(array: &ArrayRef, rows: &Selection) -> Option<(Strings, usize)> {
    let Times { seconds, separator } = Times::parse(array)?;
    let seconds: &[i64] = seconds.values();
    let (first_second, last) =
        seconds.iter().fold((i64::MAX, 0), |(first, last), at| (first.min(*at), last.max(*at)));
    u32::try_from(last - first_second).ok()?;
    let later = |row: &u32| (seconds[*row as usize] - first_second) as u32;
    let later = Vec::from_iter(rows.rows().iter().map(later)).into();
    Some((Strings::Times { first_second, later, separator }, 4 * rows.len()))
}

fn in_slots(strings: &BinaryViewArray, rows: &[u32]) -> Option<(Strings, usize)> {
    let slot_bytes = 1 + strings.lengths().max().unwrap_or(0) as usize;
    if slot_bytes > SLOT_BYTES_MAX {
        return None;
    }
    let views: &[u128] = strings.views();
    let buffers = std::iter::once(strings.views().inner()).chain(strings.data_buffers().iter());
    let sources = Vec::from_iter(buffers.map(|buffer| buffer.as_slice()));
    let mut bytes = vec![0; rows.len() * slot_bytes + SLOT_BYTES_MAX];
    for (place, row) in rows.iter().map(|row| *row as usize).enumerate() {
        let (view, slot) = (views[row], &mut bytes[place * slot_bytes..][..SLOT_BYTES_MAX]);
        let length = view as u32 as usize;
        // Real text has lengths on both sides of the inline limit.
        let (source, start) = select_unpredictable(
            length <= MAX_INLINE_VIEW_LEN as usize,
            (0, size_of::<u128>() * row + size_of::<u32>()),
            (1 + (view >> 64) as u32 as usize, (view >> 96) as usize),
        );
        slot[0] = length as u8;
        copy_padded::<{ SLOT_BYTES_MAX - 1 }, _>(&sources[source][start..], &mut slot[1..], length);
    }
    let size = bytes.len();
    Some((Strings::Slots { bytes, slot_bytes }, size))
}
