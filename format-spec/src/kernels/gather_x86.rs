//! The rows of a filter or a merge mostly lie close together, so the stretch that starts at a
//! block's first position holds the others too. It fits in registers, where a permutation finds them.

use std::arch::x86_64::*;

use arrow_buffer::BooleanBuffer;
use bytemuck::cast;

use super::gather::{Block, flags_by, values_by};

/// How many values, or bytes of flags, a stretch has.
const STRETCH: usize = 64;

#[target_feature(enable = "avx512f")]
pub(super) fn values(values: &[u32], positions: &[u32]) -> Vec<u32> {
    values_by(values, positions, |block| {
        let first = values.len().checked_sub(STRETCH)?.min(block[0] as usize);
        let [a, b, c, d]: [__m512i; 4] = cast(*values[first..].first_chunk::<STRETCH>()?);
        let at = within(block, first as u32, STRETCH)?;
        let (low, high) =
            (_mm512_permutex2var_epi32(a, at, b), _mm512_permutex2var_epi32(c, at, d));
        let is_high = _mm512_test_epi32_mask(at, _mm512_set1_epi32(32));
        Some(cast(_mm512_mask_blend_epi32(is_high, low, high)))
    })
}

#[target_feature(enable = "avx512f,bmi2")]
pub(super) fn flags(bytes: &[u8], offset: usize, positions: &[u32]) -> BooleanBuffer {
    // The flags of a dictionary's entries are often fewer than a stretch.
    let short: [u8; STRETCH] = std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let bytes = if bytes.len() < STRETCH { &short } else { bytes };
    flags_by(bytes, offset, positions, |block| {
        let first = (bytes.len() - STRETCH).min(block[0] as usize / 8);
        let stretch = cast(*bytes[first..].first_chunk::<STRETCH>()?);
        let at = within(block, (8 * first).wrapping_sub(offset) as u32, 8 * STRETCH)?;
        let words = _mm512_permutexvar_epi32(_mm512_srli_epi32::<5>(at), stretch);
        Some(_mm512_test_epi32_mask(words, _mm512_rolv_epi32(_mm512_set1_epi32(1), at)))
    })
}

/// The positions as counted from `first`, if all are then under `limit`.
#[inline]
#[target_feature(enable = "avx512f")]
fn within(block: &Block, first: u32, limit: usize) -> Option<__m512i> {
    let at = _mm512_sub_epi32(cast(*block), _mm512_set1_epi32(first as i32));
    (_mm512_cmpge_epu32_mask(at, _mm512_set1_epi32(limit as i32)) == 0).then_some(at)
}
