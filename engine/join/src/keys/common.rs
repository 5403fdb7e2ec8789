//! Which keys two sorted lists share. Keys too long for the vector kernel go through it in short.

use std::ops::Range;

use arrow::array::Array;
use tenon_storage::VectorLevel;

use super::{KeyList, Keys};
use crate::kernels::{each_common_key, find_in_sorted, is_lopsided};
use crate::{Bitmap, MergeKey, Side};

/// For each wanted side of two sorted lists of distinct keys, flags those that the other has too.
pub(crate) fn common_keys(lists: [&Keys; 2], wanted: [bool; 2]) -> [Bitmap; 2] {
    match lists {
        [Keys::Narrow(left), Keys::Narrow(right)] => of_ints::<i32>([left, right], wanted),
        [Keys::Wide(left), Keys::Wide(right)] => of_ints::<i64>([left, right], wanted),
        [left, right] if is_lopsided(left.len(), right.len()) => {
            let mut found = lists.map(|list| Bitmap::clear(list.len()));
            let all = lists.map(|list| 0..list.len());
            with_lists!(left, right, |left, right| flag_within([left, right], all, &mut found));
            found
        }
        [Keys::Long(left), Keys::Long(right)] => match packed([left, right]) {
            Some([left, right]) => of_ints::<i64>([&left, &right], wanted),
            None => by_leads([left, right], lengths(lists), |list, at| (list[at] >> 64) as i64),
        },
        [Keys::Bytes(left), Keys::Bytes(right)] => {
            let ends = [left.value(left.len() - 1), right.value(0), right.value(right.len() - 1)];
            let alike =
                |end: &[u8]| left.value(0).iter().zip(end).take_while(|(a, b)| a == b).count();
            let shared = ends.into_iter().map(alike).min().unwrap_or(0);
            by_leads([left, right], lengths(lists), |list, at| lead(list.value(at), shared))
        }
        _ => unreachable!("keys that meet come from one encoder"),
    }
}

fn lengths(lists: [&Keys; 2]) -> [usize; 2] {
    lists.map(Keys::len)
}

fn of_ints<T: MergeKey>(lists: [&[T]; 2], wanted: [bool; 2]) -> [Bitmap; 2] {
    let find = |side: Side| find_in_sorted(VectorLevel::best(), lists[side], lists[side.other()]);
    Side::BOTH.map(|side| if wanted[side] { find(side) } else { Bitmap::default() })
}

/// The keys in 64 bits, if the ranges of their two halves allow it.
fn packed(lists: [&[i128]; 2]) -> Option<[Vec<i64>; 2]> {
    let high = |key: &i128| (key >> 64) as i64;
    let first = high(lists[0].first()?.min(lists[1].first()?));
    let last = high(lists[0].last()?.max(lists[1].last()?));
    // The bits in which the low halves differ from one of them bound their range.
    let any = lists[0][0] as u64;
    let differing = lists.map(|list| list.iter().fold(0, |bits, key| bits | (*key as u64 ^ any)));
    let low_bits = u64::BITS - (differing[0] | differing[1]).leading_zeros();
    (low_bits < last.abs_diff(first).leading_zeros()).then(|| {
        let mask = !(-1 << low_bits);
        let pack = |key: &i128| high(key).wrapping_sub(first) << low_bits | *key as i64 & mask;
        lists.map(|list| list.iter().map(pack).collect())
    })
}

/// The eight bytes after those that all keys share, as a number that ascends with them.
#[inline]
fn lead(key: &[u8], shared: usize) -> i64 {
    let rest = key.get(shared..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => rest.iter().zip(1..).map(|(byte, at)| u64::from(*byte) << (64 - 8 * at)).sum(),
    };
    word as i64 ^ i64::MIN
}

/// Merges the keys' leads, which never descend, and compares only the keys whose leads are equal.
fn by_leads<L: KeyList>(
    lists: [&L; 2],
    lengths: [usize; 2],
    lead: impl Fn(&L, usize) -> i64,
) -> [Bitmap; 2] {
    let [(left, left_starts), (right, right_starts)] =
        Side::BOTH.map(|side| distinct_leads(lengths[side], |at| lead(lists[side], at)));
    let [in_right, in_left] = of_ints::<i64>([&left, &right], [true; 2]);
    let keys_of =
        |starts: &[u32], at: u32| starts[at as usize] as usize..starts[at as usize + 1] as usize;
    let mut found = lengths.map(Bitmap::clear);
    for (a, b) in in_right.positions(true).into_iter().zip(in_left.positions(true)) {
        let (a, b) = (keys_of(&left_starts, a), keys_of(&right_starts, b));
        if a.len() + b.len() > 2 {
            flag_within(lists, [a, b], &mut found);
        } else if lists[0].key(a.start) == lists[1].key(b.start) {
            found[0].set(a.start);
            found[1].set(b.start);
        }
    }
    found
}

/// The distinct leads, and where the keys of each start. A last start ends the last lead.
fn distinct_leads(length: usize, lead: impl Fn(usize) -> i64) -> (Vec<i64>, Vec<u32>) {
    let (mut leads, mut starts) = (Vec::from_iter((0..length).map(lead)), vec![0; length + 1]);
    let mut count = length.min(1);
    for at in 1..length {
        let is_new = leads[at] != leads[at - 1];
        (leads[count], starts[count]) = (leads[at], at as u32);
        count += usize::from(is_new);
    }
    leads.truncate(count);
    starts[count] = length as u32;
    (leads, starts)
}

/// The plain merge of a range of each list.
fn flag_within<L: KeyList>(lists: [&L; 2], [a, b]: [Range<usize>; 2], found: &mut [Bitmap; 2]) {
    each_common_key(
        [a.len(), b.len()],
        |i, j| lists[0].key(a.start + i).cmp(&lists[1].key(b.start + j)),
        |i, j| {
            found[0].set(a.start + i);
            found[1].set(b.start + j);
        },
    );
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use arrow::array::BinaryViewArray;
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    fn agrees_with_sets<T: Ord>(
        sets: [BTreeSet<T>; 2],
        list: impl Fn(&BTreeSet<T>) -> Keys,
    ) -> bool {
        let expected = Side::BOTH.map(|side| {
            let shared = (0..).zip(&sets[side]).filter(|(_, key)| sets[side.other()].contains(key));
            Vec::from_iter(shared.map(|(at, _): (u32, _)| at))
        });
        let lists = sets.each_ref().map(list);
        common_keys(lists.each_ref(), [true; 2]).map(|found| found.positions(true)) == expected
    }

    #[test]
    fn strings_that_are_alike_anywhere_match_as_in_a_set() {
        fn holds(left: Vec<u8>, right: Vec<u8>, shared: u8, stretch: u8) -> bool {
            // Two bits of the seed for each stretch of like bytes, so that keys differ late.
            let key = |seed: &u8| {
                let mut key = vec![b'k'; usize::from(shared % 20)];
                for part in 0..=seed % 3 {
                    let byte = [0, 1, b'a', 0xff][usize::from(seed >> (2 + 2 * part) & 3)];
                    key.extend(std::iter::repeat_n(byte, usize::from(stretch % 14) + 1));
                }
                key
            };
            let sets = [left, right].map(|seeds| seeds.iter().map(key).collect());
            agrees_with_sets(sets, |set| Keys::Bytes(BinaryViewArray::from_iter_values(set)))
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(150, 4)).tests(500);
        check.quickcheck(holds as fn(_, _, _, _) -> _);
    }

    #[test]
    fn long_keys_of_any_spread_match_as_in_a_set() {
        fn holds(left: Vec<i8>, right: Vec<i8>, high_shift: u8, low_shift: u8, base: u64) -> bool {
            let key = |seed: &i8| {
                let high = i64::from(seed >> 3) << (high_shift % 60);
                let low = base.wrapping_add(((seed & 7) as u64) << (low_shift % 62));
                i128::from(high) << 64 | i128::from(low)
            };
            let sets = [left, right].map(|seeds| seeds.iter().map(key).collect());
            agrees_with_sets(sets, |set| Keys::Long(set.iter().copied().collect()))
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(150, 5)).tests(1000);
        check.quickcheck(holds as fn(_, _, _, _, _) -> _);
    }
}
