//! Vector merges. Each step looks for a block of one list's keys in a block of the other's, and
//! moves past whichever block ends first.

use std::arch::x86_64::*;
use std::arch::{asm, is_x86_feature_detected as has};
use std::ops::BitOrAssign;

use bytemuck::Pod;
use tenon_storage::{SET_BITS, VectorLevel};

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
        // Only AMD's processors have SSE4a, and only theirs intersect vectors quickly. Elsewhere
        // AVX-512 is no faster here, since it compares into masks.
        let intersects = || has!("avx512vp2intersect") && has!("sse4a");
        // SAFETY: a level exists only where its instructions do.
        unsafe {
            match level {
                _ if level.has_avx512() && intersects() => avx512_32(own, other, found),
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
        if let Some([own, other]) = narrowed([own, other]) {
            return i32::find_with_vectors(level, &own, &other, found);
        }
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

/// The lists in half the width, if their keys are close enough together, as a window's mostly are.
fn narrowed(lists: [&[i64]; 2]) -> Option<[Vec<i32>; 2]> {
    let low = *lists[0].first()?.min(lists[1].first()?);
    let high = *lists[0].last()?.max(lists[1].last()?);
    let narrow = |key: &i64| (key.wrapping_sub(low) as i32).wrapping_add(i32::MIN);
    let narrowed = |list: &[i64]| VectorLevel::best().widen(|| list.iter().map(narrow).collect());
    u32::try_from(high.abs_diff(low)).is_ok().then(|| lists.map(narrowed))
}

/// Eight binary searches at once, each for the one of eight pairs of keys that could hold its key.
#[target_feature(enable = "avx2")]
fn avx2_32(own: &[i32], other: &[i32], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i32; 8], other: &[i32; 16]| {
        let (own, [low, high]): (__m256i, [__m256; 2]) =
            (bytemuck::cast(*own), bytemuck::cast(*other));
        // The pairs come out in the order 0 1 4 5 2 3 6 7, so a lane's bits are worth 2, 4 and 1.
        let firsts = _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(low, high));
        let lasts = _mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(low, high));
        let is_past = |pair| _mm256_cmpgt_epi32(own, _mm256_permutevar8x32_epi32(lasts, pair));
        let half = _mm256_and_si256(
            _mm256_cmpgt_epi32(own, _mm256_set1_epi32(other[7])),
            _mm256_set1_epi32(2),
        );
        let past_two = is_past(_mm256_or_si256(half, _mm256_set1_epi32(1)));
        let quarter = _mm256_or_si256(half, _mm256_and_si256(past_two, _mm256_set1_epi32(4)));
        let pair = _mm256_sub_epi32(quarter, is_past(quarter));
        let equals = |keys| _mm256_cmpeq_epi32(own, _mm256_permutevar8x32_epi32(keys, pair));
        _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_or_si256(equals(firsts), equals(lasts))))
            as u8
    });
}

#[target_feature(enable = "avx512f,avx512vp2intersect")]
fn avx512_32(own: &[i32], other: &[i32], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i32; 16], other: &[i32; 32]| {
        let (own, [low, high]): (__m512i, [__m512i; 2]) =
            (bytemuck::cast(*own), bytemuck::cast(*other));
        let flags: u32;
        // SAFETY: this reads and writes only the registers that it names. The instruction has no
        // stable intrinsic.
        unsafe {
            asm!(
                "vp2intersectd k2, {own}, {low}",
                "vp2intersectd k4, {own}, {high}",
                "korw k2, k2, k4",
                "kmovw {flags:e}, k2",
                own = in(zmm_reg) own, low = in(zmm_reg) low, high = in(zmm_reg) high,
                flags = lateout(reg) flags, out("k2") _, out("k3") _, out("k4") _, out("k5") _,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        flags as u16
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
            _mm256_movemask_pd(_mm256_castsi256_pd(equal)) as u8
        };
        let [low, high]: [__m256i; 2] = bytemuck::cast(*own);
        half(low) | half(high) << 4
    });
}

/// Eight binary searches at once, among sixteen keys.
#[target_feature(enable = "avx512f")]
fn avx512_64(own: &[i64], other: &[i64], found: &mut Bitmap) {
    merge_blocks(own, other, found, |own: &[i64; 8], other: &[i64; 16]| {
        let (own, [low, high]): (__m512i, [__m512i; 2]) =
            (bytemuck::cast(*own), bytemuck::cast(*other));
        let mut at = _mm512_setzero_si512();
        for stride in [8, 4, 2, 1] {
            let ahead = _mm512_or_si512(at, _mm512_set1_epi64(stride));
            let reaches = _mm512_cmpge_epi64_mask(own, _mm512_permutex2var_epi64(low, ahead, high));
            at = _mm512_mask_mov_epi64(at, reaches, ahead);
        }
        _mm512_cmpeq_epi64_mask(own, _mm512_permutex2var_epi64(low, at, high))
    });
}

/// Fills two empty lists as [`all_but`](super::all_but) does, from whole blocks of `values`.
/// Returns how many values those blocks hold.
#[target_feature(enable = "avx2")]
pub(super) fn avx2_all_but(values: &[u32], skipped: u32, lists: &mut [Vec<u32>; 2]) -> usize {
    let (blocks, mut count) = (values.as_chunks::<8>().0, 0);
    let [positions, kept] = lists.each_mut().map(|list| {
        assert!(list.is_empty() && list.capacity() >= values.len());
        list.as_mut_ptr()
    });
    for (block, first) in blocks.iter().zip((0..).step_by(8)) {
        let block: __m256i = bytemuck::cast(*block);
        let is_skipped = _mm256_cmpeq_epi32(block, _mm256_set1_epi32(skipped as i32));
        let stays = !_mm256_movemask_ps(_mm256_castsi256_ps(is_skipped)) as u8;
        let (offsets, staying) = SET_BITS[usize::from(stays)];
        let offsets: __m256i = bytemuck::cast(offsets);
        // SAFETY: `count` is at most the block's own position, so a block fits there.
        unsafe {
            let places = _mm256_add_epi32(offsets, _mm256_set1_epi32(first));
            _mm256_storeu_si256(positions.add(count).cast(), places);
            _mm256_storeu_si256(
                kept.add(count).cast(),
                _mm256_permutevar8x32_epi32(block, offsets),
            );
        }
        count += staying;
    }
    // SAFETY: the loop wrote this many of each.
    lists.iter_mut().for_each(|list| unsafe { list.set_len(count) });
    8 * blocks.len()
}

/// One of the merges that take turns: its next block of each list, and where its own blocks end.
#[derive(Clone, Copy)]
struct Lane {
    own: usize,
    other: usize,
    own_end: usize,
}

/// `compare` gives a bit for each key of the first block that the second has.
#[inline(always)]
fn merge_blocks<T: Ord + Copy, Flags: Pod + BitOrAssign, const OWN: usize, const OTHER: usize>(
    own: &[T],
    other: &[T],
    found: &mut Bitmap,
    compare: impl Fn(&[T; OWN], &[T; OTHER]) -> Flags,
) {
    let (own_blocks, other_blocks) = (own.as_chunks::<OWN>().0, other.as_chunks::<OTHER>().0);
    let flags = &mut bytemuck::cast_slice_mut::<_, Flags>(found.words_mut())[..own_blocks.len()];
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
            *flags.get_unchecked_mut(lane.own) |= compare(own, other);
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
