//! Fetching a column's values from all over the buffered batches.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Int64Array, PrimitiveArray, downcast_primitive,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{concat, interleave};
use tenon_format::{ColumnType, Times, Values, prefetch, strings_end_to_end};

use super::buffer::split;
use super::kept::{Kept, SLOT_BYTES_MAX, Strings};
use crate::error::invalid;
use crate::{Error, Result};

/// How many rows ahead a fetch is started.
const LOOKAHEAD: usize = 96;

/// The values at some addresses, as an array of the column's type.
pub(super) fn gather_array(column: &[Kept], addresses: &[u32]) -> Result<ArrayRef> {
    match (gather(column, addresses)?, &column[0]) {
        (Values::Array(array), _) => Ok(array),
        (Values::Times(times), Kept::Strings { of, .. }) => times.print(*of).map_err(unfit),
        (Values::Times(_), Kept::Array(_)) => unreachable!("only strings are kept as times"),
    }
}

/// The values at some addresses. A column's batches are all arrays, or all strings.
pub(super) fn gather(column: &[Kept], addresses: &[u32]) -> Result<Values> {
    let (mut arrays, mut strings) = (Vec::new(), Vec::new());
    for kept in column {
        match kept {
            Kept::Array(array) => arrays.push(&**array),
            Kept::Strings { strings: own, .. } => strings.push(own),
        }
    }
    let nulls = || gather_nulls(column, addresses);
    let Some(Kept::Strings { of, .. }) = column.first() else {
        return gather_arrays(&arrays, addresses, nulls).map(Values::Array);
    };
    let nulls = nulls();
    if nulls.as_ref().is_some_and(|nulls| nulls.null_count() == addresses.len()) {
        return Ok(Values::Array(new_null_array(&of.data_type(), addresses.len())));
    }
    match gather_times(&strings, addresses, &nulls) {
        Some(times) => Ok(Values::Times(times)),
        None => gather_strings(&strings, *of, addresses, nulls).map(Values::Array),
    }
}

fn gather_arrays(
    arrays: &[&dyn Array],
    addresses: &[u32],
    nulls: impl Fn() -> Option<NullBuffer>,
) -> Result<ArrayRef> {
    let stretches = addresses.chunk_by(|a, b| b.wrapping_sub(*a) == 1 && split(*b).1 > 0);
    if !addresses.is_empty() && stretches.clone().nth(addresses.len() / 64 + 1).is_none() {
        let slice =
            |stretch: &[u32]| arrays[split(stretch[0]).0].slice(split(stretch[0]).1, stretch.len());
        let slices: Vec<_> = stretches.map(slice).collect();
        return Ok(concat(&Vec::from_iter(slices.iter().map(AsRef::as_ref)))?);
    }
    macro_rules! numbers {
        ($type:ty) => {
            gather_numbers::<$type>(arrays, addresses, nulls())
        };
    }
    Ok(downcast_primitive! {
        arrays[0].data_type() => (numbers),
        _ => interleave(arrays, &Vec::from_iter(addresses.iter().copied().map(split)))?,
    })
}

fn gather_numbers<T: ArrowPrimitiveType>(
    arrays: &[&dyn Array],
    addresses: &[u32],
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let batches: Vec<&[T::Native]> =
        arrays.iter().map(|array| &array.as_primitive::<T>().values()[..]).collect();
    let values = fetch_each(addresses, |batch, row| &batches[batch][row], |_, value| *value);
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

/// Maps what lies at each address, which is asked for some rows before it is needed.
#[inline]
fn fetch_each<'a, T: 'a, U>(
    addresses: &[u32],
    locate: impl Fn(usize, usize) -> &'a T,
    mut map: impl FnMut(usize, &T) -> U,
) -> Vec<U> {
    let fetch = |(number, address): (usize, &u32)| {
        let (batch, row) = split(addresses[(number + LOOKAHEAD).min(addresses.len() - 1)]);
        prefetch(locate(batch, row));
        let (batch, row) = split(*address);
        map(batch, locate(batch, row))
    };
    addresses.iter().enumerate().map(fetch).collect()
}

/// The rows as times, if every batch holds times of one spelling.
fn gather_times(
    batches: &[&Strings],
    addresses: &[u32],
    nulls: &Option<NullBuffer>,
) -> Option<Times> {
    let Strings::Times { separator, .. } = *batches[0] else { return None };
    let batches = batches.iter().map(|batch| match batch {
        Strings::Times { first_second, later, separator: own } if *own == separator => {
            Some((*first_second, &later[..]))
        }
        _ => None,
    });
    let batches = batches.collect::<Option<Vec<_>>>()?;
    let seconds = fetch_each(
        addresses,
        |batch, row| &batches[batch].1[row],
        |batch, later| batches[batch].0 + i64::from(*later),
    );
    Some(Times { seconds: Int64Array::new(seconds.into(), nulls.clone()), separator })
}

fn gather_strings(
    batches: &[&Strings],
    of: ColumnType,
    addresses: &[u32],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let slots = batches.iter().map(|batch| match batch {
        Strings::Slots { bytes, slot_bytes } => Some((&bytes[..], *slot_bytes)),
        _ => None,
    });
    let (text, ends) = match slots.collect::<Option<Vec<_>>>() {
        Some(slots) => from_slots(&slots, addresses),
        None => from_any(batches, addresses)?,
    };
    strings_end_to_end(text.into(), &ends, nulls, of).map_err(unfit)
}

/// The strings end to end, and where each ends.
fn from_slots(batches: &[(&[u8], usize)], addresses: &[u32]) -> (Vec<u8>, Vec<u32>) {
    let longest = batches.iter().map(|(_, slot_bytes)| *slot_bytes).max().unwrap_or(0);
    let (mut text, mut end) = (vec![0; addresses.len() * longest + SLOT_BYTES_MAX], 0);
    let slot = |batch: usize, row: usize| -> &[u8; SLOT_BYTES_MAX + 1] {
        let (bytes, slot_bytes) = batches[batch];
        // The slot after this one is in a line that the batch's next row will need.
        prefetch(&bytes[row * slot_bytes + SLOT_BYTES_MAX]);
        bytes[row * slot_bytes..].first_chunk().expect("slack follows the last slot")
    };
    let ends = fetch_each(addresses, slot, |_, [length, padded @ ..]| {
        text[end..][..SLOT_BYTES_MAX].copy_from_slice(padded);
        end += usize::from(*length);
        end as u32
    });
    text.truncate(end);
    (text, ends)
}

/// The same for batches that are kept in any ways.
fn from_any(batches: &[&Strings], addresses: &[u32]) -> Result<(Vec<u8>, Vec<u32>)> {
    let at = |number: usize| {
        addresses.get(number).map(|address| (batches[split(*address).0], split(*address).1))
    };
    let (mut text, mut ends) = (Vec::new(), Vec::with_capacity(addresses.len()));
    for (number, (batch, row)) in (0..).map_while(at).enumerate() {
        if let Some((Strings::Views(views), row)) = at(number + 2 * LOOKAHEAD) {
            prefetch(&views.views()[row]);
        }
        if let Some((Strings::Views(views), row)) = at(number + LOOKAHEAD) {
            views.value(row).first().into_iter().for_each(prefetch);
        }
        match batch {
            Strings::Slots { bytes, slot_bytes } => {
                let slot = &bytes[row * slot_bytes..];
                text.extend_from_slice(&slot[1..][..usize::from(slot[0])]);
            }
            Strings::Times { first_second, later, separator } => {
                text.extend(Times::spell(first_second + i64::from(later[row]), *separator));
            }
            Strings::Views(views) => text.extend_from_slice(views.value(row)),
        }
        let Ok(end) = i32::try_from(text.len()) else {
            invalid!("the strings of one page are over 2 GiB")
        };
        ends.push(end as u32);
    }
    Ok((text, ends))
}

fn unfit(error: tenon_format::Error) -> Error {
    Error::Invalid(error.to_string())
}
