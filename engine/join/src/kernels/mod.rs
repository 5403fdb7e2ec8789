//! The joins' inner loops, and the only `unsafe` in this crate.
//!
//! Merging has one kernel: it flags the keys of one sorted list that are in another. A count is
//! the number of flags. Since both lists are sorted and distinct, the nth flagged key of each is
//! the same key, so two runs of the kernel give the pairs.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod x86;

use tenon_storage::VectorLevel;

use crate::Bitmap;

/// With lists this unequal, searching the long one beats stepping through it.
const SEARCH_RATIO: usize = 64;

/// An integer that has vector merge kernels.
pub trait MergeKey: Ord + Copy {
    /// Runs the level's kernel and returns true, or returns false if it has none.
    #[doc(hidden)]
    fn find_with_vectors(_: VectorLevel, _own: &[Self], _other: &[Self], _: &mut Bitmap) -> bool {
        false
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl MergeKey for i32 {}
#[cfg(not(target_arch = "x86_64"))]
impl MergeKey for i64 {}

/// Flags the keys of `own` that are in `other`. Each must ascend, with no repeats.
pub fn find_in_sorted<T: MergeKey>(level: VectorLevel, own: &[T], other: &[T]) -> Bitmap {
    let mut found = Bitmap::clear(own.len());
    if is_lopsided(own.len(), other.len()) || !T::find_with_vectors(level, own, other, &mut found) {
        find_scalar(own, other, |at| found.set(at));
    }
    found
}

fn find_scalar<T: Ord + Copy>(own: &[T], other: &[T], mut found: impl FnMut(usize)) {
    each_common_key([own.len(), other.len()], |a, b| own[a].cmp(&other[b]), |at, _| found(at));
}

pub(crate) fn is_lopsided(a: usize, b: usize) -> bool {
    a.min(b) * SEARCH_RATIO <= a.max(b)
}

/// The plain merge: reports the two positions of each key that both lists have.
pub(crate) fn each_common_key(
    [left, right]: [usize; 2],
    compare: impl Fn(usize, usize) -> std::cmp::Ordering,
    mut common: impl FnMut(usize, usize),
) {
    let (mut a, mut b, searching) = (0, 0, is_lopsided(left, right));
    while a < left && b < right {
        let order = compare(a, b);
        if order.is_eq() {
            common(a, b);
        } else if searching && order.is_lt() && left > right {
            a = first_not(a + 1..left, |a| compare(a, b).is_lt());
            continue;
        } else if searching && order.is_gt() && right > left {
            b = first_not(b + 1..right, |b| compare(a, b).is_gt());
            continue;
        }
        a += usize::from(order.is_le());
        b += usize::from(order.is_ge());
    }
}

/// The first position for which `before` is false. It must be true for a prefix of the range.
pub(crate) fn first_not(range: std::ops::Range<usize>, before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut length) = (range.start, range.len());
    while length > 0 {
        let half = length / 2;
        low = std::hint::select_unpredictable(before(low + half), low + length - half, low);
        length = half;
    }
    low
}

/// The positions of the values that are not `skipped`, and those values.
pub(crate) fn all_but(level: VectorLevel, values: &[u32], skipped: u32) -> [Vec<u32>; 2] {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
    let mut lists = [(); 2].map(|()| Vec::with_capacity(values.len()));
    let done: usize = match level.has_avx2() {
        // SAFETY: a level exists only where its instructions do.
        #[cfg(target_arch = "x86_64")]
        true => unsafe { x86::avx2_all_but(values, skipped, &mut lists) },
        _ => 0,
    };
    // Writing every value and stepping only past those that stay needs no branch.
    let [mut positions, mut kept] = lists;
    let mut count = kept.len();
    positions.resize(count + values.len() - done, 0);
    kept.resize(positions.len(), 0);
    for (position, value) in values.iter().enumerate().skip(done) {
        (positions[count], kept[count]) = (position as u32, *value);
        count += usize::from(*value != skipped);
    }
    positions.truncate(count);
    kept.truncate(count);
    [positions, kept]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use quickcheck::{Gen, QuickCheck};

    use super::*;

    fn agrees_with_a_set<T: MergeKey>(own: BTreeSet<T>, other: BTreeSet<T>) -> bool {
        let expected: Vec<u32> =
            (0..).zip(&own).filter(|(_, key)| other.contains(key)).map(|(at, _)| at).collect();
        let (own, other) = (Vec::from_iter(own), Vec::from_iter(other));
        VectorLevel::available()
            .all(|level| find_in_sorted(level, &own, &other).positions(true) == expected)
    }

    #[test]
    fn every_level_finds_what_a_set_finds() {
        fn holds(own: Vec<i16>, other: Vec<i16>, spread: u16, thinning: u8) -> bool {
            let key = |seed: &i16| i32::from(*seed) % (i32::from(spread % 4000) + 1);
            let own: BTreeSet<i32> = own.iter().map(key).collect();
            let other: BTreeSet<i32> = other.iter().step_by(1 << (thinning % 9)).map(key).collect();
            let wide =
                |keys: &BTreeSet<i32>| keys.iter().map(|key| i64::from(*key) << 31).collect();
            agrees_with_a_set::<i64>(wide(&own), wide(&other))
                && agrees_with_a_set::<i64>(wide(&other), wide(&own))
                && agrees_with_a_set(own.clone(), other.clone())
                && agrees_with_a_set(other, own)
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(3000, 2)).tests(200);
        check.quickcheck(holds as fn(_, _, _, _) -> _);
    }

    #[test]
    fn every_level_keeps_what_a_filter_keeps() {
        fn holds(seeds: Vec<u32>, spread: u8) -> bool {
            let values =
                Vec::from_iter(seeds.iter().map(|seed| seed % (u32::from(spread % 9) + 1)));
            let expected = (0..).zip(values.clone()).filter(|(_, value)| *value != 0).unzip();
            VectorLevel::available()
                .all(|level| <(_, _)>::from(all_but(level, &values, 0)) == expected)
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(100, 3));
        check.quickcheck(holds as fn(_, _) -> _);
    }

    #[test]
    fn keys_out_of_order_stay_within_bounds() {
        let scrambled =
            |factor: i32| (0..5000).map(|n: i32| n.wrapping_mul(factor) % 977).collect::<Vec<_>>();
        for level in VectorLevel::available() {
            let found = find_in_sorted(level, &scrambled(7919), &scrambled(104_729));
            assert!(found.positions(true).iter().all(|at| *at < 5000));
        }
    }
}
