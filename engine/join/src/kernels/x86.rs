//! Vector merges. Each step compares a block of one list with a block of the other, every key with
//! every key, and moves past whichever block ends first.

use std::arch::x86_64::*;

use tenon_storage::VectorLevel;

use super::{MergeKey, find_scalar};
use crate::Bitmap;

/// A step waits for the loads that the last one chose, so this many merges take turns.
const LANES: usize = 4;

impl MergeKey for i32 {
    fn find_with_vectors(
        level: VectorLevel,
        own: &[i32],
        other: &[i32],
        found: &mut Bitmap,
    ) -> bool {
        // SAFETY: a level exists only where its instructions do.
        unsafe {
            match level {
                _ if level.has_avx512() => avx512_32(own, other, found),
                _ if level.has_avx2() => avx2_32(own, other, found),
                _ => return false,
            }
        }
        true
    }
}

impl MergeKey for i64 {
    fn find_with_vectors(
        level: VectorLevel,
        own: &[i64],
        other: &[i64],
        found: &mut Bitmap,
    ) -> bool {
        // SAFETY: a level exists only where its instructions do.
        unsafe {
            match level {
                _ if level.has_avx512() => avx512_64(own, other, found),
                _ if level.has_avx2() => avx2_64(own, other, found),
                _ => return false,
            }
        }
        true
    }
}

#[target_feature(enable = "avx2")]
fn avx2_32(own: &[i32], other: &[i32], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i32; 8], other: &[i32; 8]| {
        let own: __m256i = bytemuck::cast(*own);
        let mut equal = _mm256_setzero_si256();
        for key in other {
            equal = _mm256_or_si256(equal, _mm256_cmpeq_epi32(own, _mm256_set1_epi32(*key)));
        }
        _mm256_movemask_ps(_mm256_castsi256_ps(equal)) as u16
    });
}

#[target_feature(enable = "avx2")]
fn avx2_64(own: &[i64], other: &[i64], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i64; 8], other: &[i64; 4]| {
        let half = |own: __m256i| {
            let mut equal = _mm256_setzero_si256();
            for key in other {
                equal = _mm256_or_si256(equal, _mm256_cmpeq_epi64(own, _mm256_set1_epi64x(*key)));
            }
            _mm256_movemask_pd(_mm256_castsi256_pd(equal)) as u16
        };
        let [low, high]: [__m256i; 2] = bytemuck::cast(*own);
        half(low) | half(high) << 4
    });
}

#[target_feature(enable = "avx512f,avx512bw")]
fn avx512_32(own: &[i32], other: &[i32], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i32; 16], other: &[i32; 8]| {
        let own: __m512i = bytemuck::cast(*own);
        let mut absent = u16::MAX;
        for key in other {
            absent = _mm512_mask_cmpneq_epi32_mask(absent, own, _mm512_set1_epi32(*key));
        }
        !absent
    });
}

#[target_feature(enable = "avx512f,avx512bw")]
fn avx512_64(own: &[i64], other: &[i64], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i64; 8], other: &[i64; 8]| {
        let own: __m512i = bytemuck::cast(*own);
        let mut absent = u8::MAX;
        for key in other {
            absent = _mm512_mask_cmpneq_epi64_mask(absent, own, _mm512_set1_epi64(*key));
        }
        (!absent).into()
    });
}

/// One of the merges that take turns: its next block of each list, and where its own blocks end.
#[derive(Clone, Copy)]
struct Lane {
    own: usize,
    other: usize,
    own_end: usize,
}

/// `compare` gives a bit for each key of the first block, of 8 or 16, that the second has.
#[inline(always)]
fn merge_blocks<T: Ord + Copy, const OWN: usize, const OTHER: usize>(
    own: &[T],
    other: &[T],
    found: &mut Bitmap,
    compare: impl Fn(&[T; OWN], &[T; OTHER]) -> u16,
) {
    let (own_blocks, other_blocks) = (own.as_chunks::<OWN>().0, other.as_chunks::<OTHER>().0);
    let flags = &mut found.bytes_mut()[..own_blocks.len() * OWN / 8];
    let mut lanes: [Lane; LANES] = std::array::from_fn(|lane| {
        let [own, own_end] = [lane, lane + 1].map(|lane| own_blocks.len() * lane / LANES);
        let before =
            |block: &[T; OTHER]| own_blocks.get(own).is_some_and(|own| block[OTHER - 1] < own[0]);
        Lane { own, other: other_blocks.partition_point(before), own_end }
    });
    // A step moves at most one block in each list, so this many need no check of bounds.
    let sure_steps = |lane: &Lane| (lane.own_end - lane.own).min(other_blocks.len() - lane.other);
    let mut step = |lane: &mut Lane| {
        // SAFETY: no lane takes more than its sure steps, and `flags` covers every own block.
        unsafe {
            let (own, other) =
                (own_blocks.get_unchecked(lane.own), other_blocks.get_unchecked(lane.other));
            let (bits, flags) = (compare(own, other), flags.as_mut_ptr().add(lane.own * OWN / 8));
            if OWN == 8 {
                *flags |= bits as u8;
            } else {
                flags.cast::<u16>().write_unaligned(flags.cast::<u16>().read_unaligned() | bits);
            }
            lane.own += usize::from(own[OWN - 1] <= other[OTHER - 1]);
            lane.other += usize::from(other[OTHER - 1] <= own[OWN - 1]);
        }
    };
    while let Some(steps @ 1..) = lanes.iter().map(sure_steps).min() {
        let [mut a, mut b, mut c, mut d] = lanes;
        for _ in 0..steps {
            step(&mut a);
            step(&mut b);
            step(&mut c);
            step(&mut d);
        }
        lanes = [a, b, c, d];
    }
    for lane in &mut lanes {
        while let steps @ 1.. = sure_steps(lane) {
            (0..steps).for_each(|_| step(lane));
        }
    }
    // What is left has less than a block on one side.
    for (number, lane) in lanes.into_iter().enumerate() {
        let (start, end) =
            (lane.own * OWN, if number + 1 == LANES { own.len() } else { lane.own_end * OWN });
        find_scalar(&own[start..end], &other[lane.other * OTHER..], |at| found.set(start + at));
    }
}
