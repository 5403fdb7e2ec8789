//! Building Arrow string views over bytes that stay where they are. Text is checked once for a
//! page, where Arrow's own constructor would check it once for each row.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{ArrayRef, BinaryViewArray, GenericByteViewArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::MAX_INLINE_VIEW_LEN;

use crate::error::{Result, ensure};
use crate::{ColumnType, VectorLevel};

/// For each length up to the first that is not inline, the bytes of a view that hold the string's
/// first bytes, and those that hold its length and offset.
static MASKS: [[u128; 2]; MAX_INLINE_VIEW_LEN as usize + 2] = {
    const WORD: u128 = u32::MAX as u128;
    let mut masks = [[WORD << 32, WORD | WORD << 96]; MAX_INLINE_VIEW_LEN as usize + 2];
    let mut length = 0;
    while length <= MAX_INLINE_VIEW_LEN as usize {
        masks[length] = [((1 << (8 * length)) - 1) << 32, WORD];
        length += 1;
    }
    masks
};

/// The bytes of one of the strings that end at `ends`.
#[inline]
pub(crate) fn span(ends: &[u32], row: usize) -> Range<usize> {
    row.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[row] as usize
}

/// An array of the strings that lie end to end in `bytes`, which stay where they are.
///
/// # Panics
/// If `ends` do not ascend within `bytes`.
pub fn strings_end_to_end(
    bytes: Buffer,
    ends: &[u32],
    nulls: Option<NullBuffer>,
    column_type: ColumnType,
) -> Result<ArrayRef> {
    strings(bytes, ends, None, nulls, column_type)
}

/// An array of the selected strings among those that lie end to end in `bytes`.
///
/// # Panics
/// If `ends` do not ascend within `bytes`.
pub(crate) fn strings(
    bytes: Buffer,
    ends: &[u32],
    selection: Option<&[u32]>,
    nulls: Option<NullBuffer>,
    column_type: ColumnType,
) -> Result<ArrayRef> {
    let data = bytes.as_slice();
    let views: Vec<u128> = match selection {
        Some(rows) => rows.iter().map(|row| view(data, span(ends, *row as usize))).collect(),
        None => all_views(VectorLevel::best(), data, ends),
    };
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == views.len()));
    if !column_type.is_text() {
        // SAFETY: `view` checked that each string lies within the one buffer.
        return Ok(Arc::new(unsafe {
            BinaryViewArray::new_unchecked(views.into(), [bytes], nulls)
        }));
    }
    let is_ascii =
        || VectorLevel::best().widen(|| data.iter().fold(0, |bits, byte| bits | byte)).is_ascii();
    let whole_characters = |text: &str| ends.iter().all(|end| text.is_char_boundary(*end as usize));
    ensure!(
        is_ascii() || simdutf8::basic::from_utf8(data).is_ok_and(whole_characters),
        "its text is not UTF-8"
    );
    // SAFETY: as above, and each string is UTF-8 because the buffer is and no character is split.
    Ok(Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), [bytes], nulls) }))
}

/// Whether no number is below the one before. With no early exit, this is vector code.
pub(crate) fn ascend(ends: &[u32]) -> bool {
    let neighbours = ends.iter().zip(ends.get(1..).unwrap_or_default());
    !VectorLevel::best().widen(|| neighbours.fold(false, |falls, (a, b)| falls | (b < a)))
}

fn all_views(level: VectorLevel, data: &[u8], ends: &[u32]) -> Vec<u128> {
    assert!(ascend(ends));
    let with_slack = ends.partition_point(|end| *end as usize + 16 <= data.len());
    let mut views = Vec::with_capacity(ends.len());
    let (ends_with_slack, out) = (&ends[..with_slack], views.spare_capacity_mut());
    let done: usize = match level.has_avx512() {
        // SAFETY: a level exists only where its instructions do, and the ends ascend and have slack.
        #[cfg(target_arch = "x86_64")]
        true => unsafe { super::views_x86::write_views(data, ends_with_slack, out) },
        _ => 0,
    };
    let mut start = done.checked_sub(1).map_or(0, |last| ends[last]);
    for (out, end) in out[done..].iter_mut().zip(&ends_with_slack[done..]) {
        // SAFETY: `start` is at most `end`, which has 16 bytes after it.
        write_view(unsafe { &*data.as_ptr().add(start as usize).cast() }, start, end - start, out);
        start = *end;
    }
    // SAFETY: the loops wrote this many.
    unsafe { views.set_len(with_slack) };
    views.extend((with_slack..ends.len()).map(|row| view(data, span(ends, row))));
    views
}

fn view(data: &[u8], span: Range<usize>) -> u128 {
    make_view(&data[span.clone()], 0, span.start as u32)
}

/// Real text has lengths on both sides of the inline limit, so masks choose the form, not a branch.
#[inline(always)]
fn write_view(head: &[u8; 16], start: u32, length: u32, out: &mut MaybeUninit<u128>) {
    let [text_mask, number_mask] = &MASKS[(length as usize).min(MAX_INLINE_VIEW_LEN as usize + 1)];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and each pointer is to 16 bytes.
    unsafe {
        use std::arch::x86_64::*;
        let load = |mask: &u128| _mm_loadu_si128(std::ptr::from_ref(mask).cast());
        let text = _mm_slli_si128::<4>(_mm_loadu_si128(head.as_ptr().cast()));
        let numbers = _mm_shuffle_epi32::<0b01_00_00_00>(_mm_cvtsi64_si128(
            i64::from(start) << 32 | i64::from(length),
        ));
        let view = _mm_or_si128(
            _mm_and_si128(text, load(text_mask)),
            _mm_and_si128(numbers, load(number_mask)),
        );
        _mm_storeu_si128(out.as_mut_ptr().cast(), view);
    }
    #[cfg(not(target_arch = "x86_64"))]
    out.write(
        u128::from_le_bytes(*head) << 32 & text_mask
            | (u128::from(start) << 96 | u128::from(length)) & number_mask,
    );
}

/// The entries that `codes` name, sharing their bytes.
pub(crate) fn look_up(entries: &ArrayRef, codes: &[u32], nulls: Option<NullBuffer>) -> ArrayRef {
    fn gather<T: ByteViewType>(
        entries: &GenericByteViewArray<T>,
        codes: &[u32],
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == codes.len()));
        let known = entries.views();
        let views = codes.iter().map(|code| known[*code as usize]).collect();
        let buffers = entries.data_buffers().to_vec();
        // SAFETY: the views are those of a valid array, with that array's buffers.
        Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers, nulls) })
    }
    match entries.as_string_view_opt() {
        Some(text) => gather(text, codes, nulls),
        None => gather(entries.as_binary_view(), codes, nulls),
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn every_level_makes_the_views_that_arrow_makes() {
        fn holds(lengths: Vec<u16>) -> bool {
            let mut end = 0;
            let lengthen = |length: &u16| {
                end += u32::from(if length.is_multiple_of(9) { length % 700 } else { length % 19 });
                end
            };
            let ends = Vec::from_iter(lengths.iter().map(lengthen));
            let data = Vec::from_iter((0..end).map(|at| (at * 37 % 255 + 1) as u8));
            let plain = Vec::from_iter((0..ends.len()).map(|row| view(&data, span(&ends, row))));
            VectorLevel::available().all(|level| all_views(level, &data, &ends) == plain)
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(200, 7)).quickcheck(holds as fn(_) -> _);
    }
}
