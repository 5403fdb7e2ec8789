//! Plain strings: their lengths, and then their bytes, which a reader uses where they lie.

use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::Buffer;

use super::packed::{Packed, Packer};
use crate::error::{Result, ensure};
use crate::kernels::views;
use crate::page::Wanted;
use crate::wire::Reader;

pub(crate) fn encode_strings(strings: &BinaryViewArray, out: &mut Vec<u8>) {
    let length = |row| if strings.is_valid(row) { strings.views()[row] as u32 } else { 0 };
    let lengths: Vec<i64> = (0..strings.len()).map(|row| length(row).into()).collect();
    Packer::offsets(&lengths).encode(out);
    out.reserve(lengths.iter().sum::<i64>() as usize);
    strings.iter().flatten().for_each(|string| out.extend_from_slice(string));
}

pub(crate) fn decode_strings(values: &Buffer, wanted: Wanted) -> Result<ArrayRef> {
    let (ends, bytes) = split(values, wanted.info.rows)?;
    let bytes = values.slice(values.len() - bytes.len());
    views::strings(bytes, &ends, wanted.selection, wanted.nulls, wanted.info.column_type)
}

/// Reads a stream of lengths. Returns where each string ends, and the bytes that follow.
pub(super) fn split(values: &[u8], rows: usize) -> Result<(Vec<u32>, &[u8])> {
    let mut reader = Reader::new(values);
    let (ends, bytes) = (Packed::read(&mut reader, rows)?.running_totals(), reader.rest());
    let fits = views::ascend(&ends) && ends.last().map_or(0, |end| *end as usize) == bytes.len();
    ensure!(fits, "its lengths do not add up to its {} bytes", bytes.len());
    Ok((ends, bytes))
}
