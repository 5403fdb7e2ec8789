//! Columns of buffered batches, kept so that rows can be fetched from all over them.
//!
//! Nearly every fetch misses the cache, so each is started well before its value is needed. Short
//! strings are kept in slots of one size, where a fetch is one miss and there is no view to store.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewArray, PrimitiveArray,
    downcast_primitive,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{concat, interleave};
use tenon_format::{ColumnType, Value, as_binary, prefetch, strings_end_to_end};

use super::buffer::split;
use super::packing::stored_as;
use crate::Result;
use crate::error::invalid;
use crate::memory::for_keeping;

/// How many rows ahead a fetch is started.
const LOOKAHEAD: usize = 16;
/// A slot is a length and a string of under this many bytes. All are copied as this many, which
/// takes no call and no branch.
const SLOT_BYTES_MAX: usize = 32;

/// One column of one batch.
pub(super) enum Kept {
    Array(ArrayRef),
    Strings { of: ColumnType, nulls: Option<NullBuffer>, strings: Strings },
}

pub(super) enum Strings {
    Slots { bytes: Vec<u8>, slot_bytes: usize },
    Views(BinaryViewArray),
}

impl Kept {
    /// Keeps an array, and returns the memory that this takes.
    pub fn new(array: &ArrayRef, will_be_scattered: bool) -> (Self, usize) {
        let Some(of) = stored_as(array.data_type()).filter(|of| of.is_bytes() && will_be_scattered)
        else {
            let (array, bytes) = for_keeping(array);
            return (Self::Array(array), bytes);
        };
        let (views, nulls) =
            (as_binary(array), array.nulls().filter(|nulls| nulls.null_count() > 0).cloned());
        let slot_bytes = 1 + views.lengths().max().unwrap_or(0) as usize;
        if slot_bytes > SLOT_BYTES_MAX {
            let (array, bytes) = for_keeping(array);
            return (
                Self::Strings { of, nulls, strings: Strings::Views(as_binary(&array)) },
                bytes,
            );
        }
        let mut bytes = vec![0; views.len() * slot_bytes + SLOT_BYTES_MAX];
        for (row, view) in views.views().iter().enumerate() {
            let (slot, length) =
                (&mut bytes[row * slot_bytes..][..SLOT_BYTES_MAX], *view as u32 as usize);
            slot[0] = length as u8;
            if length <= 12 {
                slot[1..13].copy_from_slice(&view.to_le_bytes()[4..]);
            } else {
                let text =
                    &views.data_buffers()[(view >> 64) as u32 as usize][(view >> 96) as usize..];
                match text.first_chunk::<{ SLOT_BYTES_MAX - 1 }>() {
                    Some(padded) => slot[1..].copy_from_slice(padded),
                    None => slot[1..=length].copy_from_slice(&text[..length]),
                }
            }
        }
        let size = bytes.len();
        (Self::Strings { of, nulls, strings: Strings::Slots { bytes, slot_bytes } }, size)
    }

    fn nulls(&self) -> Option<&NullBuffer> {
        match self {
            Self::Array(array) => array.nulls().filter(|nulls| nulls.null_count() > 0),
            Self::Strings { nulls, .. } => nulls.as_ref(),
        }
    }
}

/// The value at an address.
pub(super) fn value_at(column: &[Kept], address: u32) -> Result<Value> {
    let (batch, row) = split(address);
    Ok(Value::at(&gather(&column[batch..=batch], &[row as u32])?, 0))
}

/// The values at some addresses. All of a column's batches are kept the same way.
pub(super) fn gather(column: &[Kept], addresses: &[u32]) -> Result<ArrayRef> {
    let (mut arrays, mut strings) = (Vec::new(), Vec::new());
    for kept in column {
        match kept {
            Kept::Array(array) => arrays.push(&**array),
            Kept::Strings { strings: own, .. } => strings.push(own),
        }
    }
    if let Some(Kept::Strings { of, .. }) = column.first() {
        return gather_strings(&strings, *of, addresses, gather_nulls(column, addresses));
    }
    let stretches = addresses.chunk_by(|a, b| b.wrapping_sub(*a) == 1 && split(*b).1 > 0);
    if !addresses.is_empty() && stretches.clone().nth(addresses.len() / 64 + 1).is_none() {
        let slice =
            |stretch: &[u32]| arrays[split(stretch[0]).0].slice(split(stretch[0]).1, stretch.len());
        let slices: Vec<_> = stretches.map(slice).collect();
        return Ok(concat(&Vec::from_iter(slices.iter().map(AsRef::as_ref)))?);
    }
    macro_rules! numbers {
        ($type:ty) => {
            gather_numbers::<$type>(&arrays, addresses, gather_nulls(column, addresses))
        };
    }
    Ok(downcast_primitive! {
        arrays[0].data_type() => (numbers),
        _ => interleave(&arrays, &Vec::from_iter(addresses.iter().copied().map(split)))?,
    })
}

fn gather_numbers<T: ArrowPrimitiveType>(
    arrays: &[&dyn Array],
    addresses: &[u32],
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let batches: Vec<&[T::Native]> =
        arrays.iter().map(|array| &array.as_primitive::<T>().values()[..]).collect();
    let at = |address: &u32| &batches[split(*address).0][split(*address).1];
    let fetch = |(number, address): (usize, &u32)| {
        addresses.get(number + LOOKAHEAD).map(at).into_iter().for_each(prefetch);
        *at(address)
    };
    let values = Vec::from_iter(addresses.iter().enumerate().map(fetch));
    Arc::new(
        PrimitiveArray::<T>::new(values.into(), nulls)
            .with_data_type(arrays[0].data_type().clone()),
    )
}

fn gather_nulls(column: &[Kept], addresses: &[u32]) -> Option<NullBuffer> {
    let nulls: Vec<_> = column.iter().map(Kept::nulls).collect();
    if nulls.iter().all(|nulls| nulls.is_some_and(|nulls| nulls.null_count() == nulls.len())) {
        return Some(NullBuffer::new_null(addresses.len()));
    }
    let is_valid = |number: usize| {
        let (batch, row) = split(addresses[number]);
        nulls[batch].is_none_or(|nulls| nulls.is_valid(row))
    };
    nulls
        .iter()
        .any(Option::is_some)
        .then(|| BooleanBuffer::collect_bool(addresses.len(), is_valid).into())
}

fn gather_strings(
    batches: &[&Strings],
    of: ColumnType,
    addresses: &[u32],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if nulls.as_ref().is_some_and(|nulls| nulls.null_count() == addresses.len()) {
        return Ok(arrow::array::new_null_array(&of.data_type(), addresses.len()));
    }
    let at = |number: usize| {
        addresses.get(number).map(|address| (batches[split(*address).0], split(*address).1))
    };
    let (mut text, mut ends) =
        (Vec::with_capacity(addresses.len() * 24), Vec::with_capacity(addresses.len()));
    for number in 0..addresses.len() {
        match at(number + 2 * LOOKAHEAD) {
            Some((Strings::Slots { bytes, slot_bytes }, row)) => {
                [0, *slot_bytes]
                    .into_iter()
                    .for_each(|end| prefetch(&bytes[row * slot_bytes + end]));
            }
            Some((Strings::Views(views), row)) => prefetch(&views.views()[row]),
            None => {}
        }
        if let Some((Strings::Views(views), row)) = at(number + LOOKAHEAD) {
            views.value(row).first().into_iter().for_each(prefetch);
        }
        match at(number) {
            Some((Strings::Slots { bytes, slot_bytes }, row)) => {
                let (slot, start) = (&bytes[row * slot_bytes..][..=SLOT_BYTES_MAX], text.len());
                text.extend_from_slice(&slot[1..]);
                text.truncate(start + usize::from(slot[0]));
            }
            Some((Strings::Views(views), row)) => text.extend_from_slice(views.value(row)),
            None => {}
        }
        let Ok(end) = i32::try_from(text.len()) else {
            invalid!("the strings of one page are over 2 GiB")
        };
        ends.push(end as u32);
    }
    strings_end_to_end(text.into(), &ends, nulls, of)
        .map_err(|error| crate::Error::Invalid(error.to_string()))
}
