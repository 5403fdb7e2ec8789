//! Vector forms of unpacking. Eight numbers of `width` bits fill exactly `width` bytes, so one
//! byte shuffle and one shift, both chosen by the width, serve a whole block.

use std::arch::x86_64::*;

use super::unpack::{BLOCK, Line, Output, SLACK_BYTES};
use crate::VectorLevel;

/// The widest numbers that lie within a 32-bit load wherever they start in its first byte.
const WIDTH_MAX_32: usize = 25;
/// The same for a 64-bit load.
const WIDTH_MAX_64: usize = 57;

/// Unpacks a block and returns its last value, if the level has a kernel for the width.
pub(super) fn unpack32(
    level: VectorLevel,
    bytes: &[u8],
    width: usize,
    line: Line,
    out: &mut Output<u32>,
) -> Option<u32> {
    assert!(bytes.len() >= width * BLOCK / 8 + SLACK_BYTES);
    if width > WIDTH_MAX_32 {
        return None;
    }
    // SAFETY: a level exists only where its instructions do, and the block and slack are there.
    unsafe {
        match line.start {
            Some(_) if level.has_avx512() => Some(avx512_32::<true>(bytes, width, line, out)),
            None if level.has_avx512() => Some(avx512_32::<false>(bytes, width, line, out)),
            Some(_) if level.has_avx2() => Some(avx2_32::<true>(bytes, width, line, out)),
            None if level.has_avx2() => Some(avx2_32::<false>(bytes, width, line, out)),
            _ => None,
        }
    }
}

/// As [`unpack32`], for 64-bit values.
pub(super) fn unpack64(
    level: VectorLevel,
    bytes: &[u8],
    width: usize,
    line: Line,
    out: &mut Output<u64>,
) -> Option<u64> {
    assert!(bytes.len() >= width * BLOCK / 8 + SLACK_BYTES);
    let fits = width <= WIDTH_MAX_64 && (line.step == 1 || (width <= 32 && line.step >> 32 == 0));
    // SAFETY: a level exists only where its instructions do, and the block and slack are there.
    (fits && level.has_avx2()).then(|| unsafe { avx2_64(bytes, width, line, out) })
}

/// # Safety
/// `bytes` must hold the block and its slack.
#[target_feature(enable = "avx2")]
unsafe fn avx2_32<const SUM: bool>(
    bytes: &[u8],
    width: usize,
    line: Line,
    out: &mut Output<u32>,
) -> u32 {
    // Each half of the vector loads its own 16 bytes, since a shuffle cannot cross halves.
    let (high, splat) = (4 * width / 8, |value: u64| _mm256_set1_epi32(value as i32));
    let bits = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), splat(width as u64));
    let loaded_from = _mm256_blend_epi32::<0xf0>(splat(0), splat(high as u64));
    let first_byte = _mm256_sub_epi32(_mm256_srli_epi32::<3>(bits), loaded_from);
    let shuffle =
        _mm256_add_epi32(_mm256_mullo_epi32(first_byte, splat(0x0101_0101)), splat(0x0302_0100));
    let (shifts, mask) = (_mm256_and_si256(bits, splat(7)), splat((1 << width) - 1));
    let (base, step, mut last) =
        (splat(line.base), splat(line.step), splat(line.start.unwrap_or(0)));
    for (group, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        // SAFETY: both loads start within the block, and the slack is longer than they are.
        let packed = unsafe {
            let low = bytes.as_ptr().add(group * width);
            _mm256_loadu2_m128i(low.add(high).cast(), low.cast())
        };
        let numbers =
            _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(packed, shuffle), shifts), mask);
        let mut values = _mm256_add_epi32(base, _mm256_mullo_epi32(numbers, step));
        if SUM {
            values = _mm256_add_epi32(values, _mm256_slli_si256::<4>(values));
            values = _mm256_add_epi32(values, _mm256_slli_si256::<8>(values));
            let halves = _mm256_shuffle_epi32::<0xff>(values);
            values = _mm256_add_epi32(values, _mm256_permute2x128_si256::<0x08>(halves, halves));
            let total = _mm256_permutevar8x32_epi32(values, splat(7));
            values = _mm256_add_epi32(values, last);
            last = _mm256_add_epi32(last, total);
        }
        // SAFETY: `out` is eight 32-bit values.
        unsafe { _mm256_storeu_si256(out.as_mut_ptr().cast(), values) };
    }
    _mm256_cvtsi256_si32(last) as u32
}

/// # Safety
/// `bytes` must hold the block and its slack.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
unsafe fn avx512_32<const SUM: bool>(
    bytes: &[u8],
    width: usize,
    line: Line,
    out: &mut Output<u32>,
) -> u32 {
    let splat = |value: u64| _mm512_set1_epi32(value as i32);
    let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    let bits = _mm512_mullo_epi32(lanes, splat(width as u64));
    let first_byte = _mm512_srli_epi32::<3>(bits);
    let shuffle =
        _mm512_add_epi32(_mm512_mullo_epi32(first_byte, splat(0x0101_0101)), splat(0x0302_0100));
    let (shifts, mask) = (_mm512_and_si512(bits, splat(7)), splat((1 << width) - 1));
    let (base, step, mut last) =
        (splat(line.base), splat(line.step), splat(line.start.unwrap_or(0)));
    for (group, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        // SAFETY: the load starts within the block, and the slack is as long as it is.
        let packed = unsafe { _mm512_loadu_si512(bytes.as_ptr().add(group * 2 * width).cast()) };
        let spread = _mm512_permutexvar_epi8(shuffle, packed);
        let numbers = _mm512_and_si512(_mm512_srlv_epi32(spread, shifts), mask);
        let mut values = _mm512_add_epi32(base, _mm512_mullo_epi32(numbers, step));
        if SUM {
            values = _mm512_add_epi32(values, _mm512_alignr_epi32::<15>(values, splat(0)));
            values = _mm512_add_epi32(values, _mm512_alignr_epi32::<14>(values, splat(0)));
            values = _mm512_add_epi32(values, _mm512_alignr_epi32::<12>(values, splat(0)));
            values = _mm512_add_epi32(values, _mm512_alignr_epi32::<8>(values, splat(0)));
            let total = _mm512_permutexvar_epi32(splat(15), values);
            values = _mm512_add_epi32(values, last);
            last = _mm512_add_epi32(last, total);
        }
        // SAFETY: `out` is sixteen 32-bit values.
        unsafe { _mm512_storeu_si512(out.as_mut_ptr().cast(), values) };
    }
    _mm512_cvtsi512_si32(last) as u32
}

/// # Safety
/// `bytes` must hold the block and its slack.
#[target_feature(enable = "avx2")]
unsafe fn avx2_64(bytes: &[u8], width: usize, line: Line, out: &mut Output<u64>) -> u64 {
    let splat = |value: u64| _mm256_set1_epi64x(value as i64);
    // Each half of a vector loads a pair of numbers, and a group of eight fills two vectors.
    let pair_start = [0, 1, 2, 3].map(|pair| 2 * pair * width / 8);
    let bit = |lane: usize| (lane * width - 8 * pair_start[lane / 2]) as i64;
    let pattern = |first: usize| {
        let lanes = [first, first + 1, first + 2, first + 3];
        let [a, b, c, d] = lanes.map(|lane| bit(lane) / 8 * 0x0101_0101_0101_0101);
        let shuffle = _mm256_add_epi8(_mm256_setr_epi64x(a, b, c, d), splat(0x0706_0504_0302_0100));
        let [a, b, c, d] = lanes.map(|lane| bit(lane) % 8);
        (shuffle, _mm256_setr_epi64x(a, b, c, d))
    };
    let (patterns, mask) = ([pattern(0), pattern(4)], splat((1 << width) - 1));
    let (base, step, mut last) =
        (splat(line.base), splat(line.step), splat(line.start.unwrap_or(0)));
    for (group, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        for (half, (shuffle, shifts)) in patterns.into_iter().enumerate() {
            // SAFETY: both loads start within the block, and the slack is longer than they are.
            let packed = unsafe {
                let at = |pair: usize| bytes.as_ptr().add(group * width + pair_start[pair]).cast();
                _mm256_loadu2_m128i(at(2 * half + 1), at(2 * half))
            };
            let spread = _mm256_shuffle_epi8(packed, shuffle);
            let mut values = _mm256_and_si256(_mm256_srlv_epi64(spread, shifts), mask);
            if line.step != 1 {
                values = _mm256_mul_epu32(values, step);
            }
            values = _mm256_add_epi64(values, base);
            if line.start.is_some() {
                values = _mm256_add_epi64(values, _mm256_slli_si256::<8>(values));
                let low_sum = _mm256_permute4x64_epi64::<0b01_01_01_01>(values);
                values = _mm256_add_epi64(values, _mm256_blend_epi32::<0x0f>(low_sum, splat(0)));
                let total = _mm256_permute4x64_epi64::<0xff>(values);
                values = _mm256_add_epi64(values, last);
                last = _mm256_add_epi64(last, total);
            }
            // SAFETY: each half of `out` is four 64-bit values.
            unsafe { _mm256_storeu_si256(out[4 * half..].as_mut_ptr().cast(), values) };
        }
    }
    _mm256_extract_epi64::<0>(last) as u64
}
