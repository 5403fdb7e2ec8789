//! Building string views four to a vector.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::cast;

/// Writes the views of whole blocks of 16 strings, and returns how many that is.
///
/// # Safety
/// `ends` must ascend, and `data` must have 16 bytes after the last.
#[target_feature(enable = "avx512f,avx512bw")]
pub(super) unsafe fn write_views(
    data: &[u8],
    ends: &[u32],
    out: &mut [MaybeUninit<u128>],
) -> usize {
    let (blocks, splat) = (ends.as_chunks::<16>().0, _mm512_set1_epi32);
    let (mut ends_before, mut start) = (splat(0), 0);
    for (block, out) in blocks.iter().zip(out[..ends.len()].as_chunks_mut::<16>().0) {
        let starts = _mm512_alignr_epi32::<15>(cast(*block), ends_before);
        let lengths = _mm512_sub_epi32(cast(*block), starts);
        ends_before = cast(*block);
        for (four, ends) in block.as_chunks::<4>().0.iter().enumerate() {
            // SAFETY: no string starts after the last end.
            let head =
                |start: u32| unsafe { _mm_loadu_si128(data.as_ptr().add(start as usize).cast()) };
            let heads = [head(start), head(ends[0]), head(ends[1]), head(ends[2])];
            start = ends[3];
            let rows =
                _mm512_add_epi32(cast([[0; 4], [1; 4], [2; 4], [3; 4]]), splat(4 * four as i32));
            let length = _mm512_permutexvar_epi32(rows, lengths);
            // In the last two words of a view, the buffer and offset replace the rest of a long string.
            let is_long = _mm512_mask_cmpgt_epu32_mask(0xcccc, length, splat(12));
            let offset = _mm512_maskz_permutexvar_epi32(0x8888, rows, starts);
            let short_length = _mm512_shuffle_epi8(_mm512_min_epu32(length, splat(12)), splat(0));
            let places = _mm512_broadcast_i32x4(cast([
                0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15u8,
            ]));
            let text =
                _mm512_maskz_mov_epi8(_mm512_cmplt_epu8_mask(places, short_length), cast(heads));
            let inline = _mm512_alignr_epi8::<12>(text, length);
            let views = _mm512_mask_mov_epi32(inline, is_long, offset);
            // SAFETY: this is a quarter of 16 views.
            unsafe { _mm512_storeu_si512(out[4 * four..].as_mut_ptr().cast(), views) };
        }
    }
    16 * blocks.len()
}
