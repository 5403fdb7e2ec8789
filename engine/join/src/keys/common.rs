//! Which keys two sorted lists share. Keys too long for the vector kernel go through it in short.

use std::ops::Range;

use tenon_storage::VectorLevel;

use super::{Halves, KeyList, Keys, Strings, has_equal_neighbours};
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
        [Keys::Long(left), Keys::Long(right)] => match Halves::packed([left, right]) {
            Some([left, right]) => of_ints::<i64>([&left, &right], wanted),
            None => by_leads([left, right], [&left.high, &right.high]),
        },
        [Keys::Bytes(left), Keys::Bytes(right)] => {
            let [a, b] = Strings::comparable_leads([left, right]);
            by_leads([left, right], [&a, &b])
        }
        _ => unreachable!("keys that meet come from one encoder"),
    }
}

fn of_ints<T: MergeKey>(lists: [&[T]; 2], wanted: [bool; 2]) -> [Bitmap; 2] {
    let find = |side: Side| find_in_sorted(VectorLevel::best(), lists[side], lists[side.other()]);
    Side::BOTH.map(|side| if wanted[side] { find(side) } else { Bitmap::default() })
}

/// Merges the keys' leads, which never descend, and compares only the keys whose leads are equal.
fn by_leads<L: KeyList>(lists: [&L; 2], leads: [&[i64]; 2]) -> [Bitmap; 2] {
    let pairs =
        |[left, right]: &[Bitmap; 2]| left.positions(true).into_iter().zip(right.positions(true));
    if !leads.into_iter().any(has_equal_neighbours) {
        let mut found = of_ints(leads, [true; 2]);
        for (a, b) in pairs(&found).map(|(a, b)| (a as usize, b as usize)) {
            if lists[0].key(a) != lists[1].key(b) {
                found[0].unset(a);
                found[1].unset(b);
            }
        }
        return found;
    }
    let [(left, left_starts), (right, right_starts)] = leads.map(distinct_leads);
    let keys_of =
        |starts: &[u32], at: u32| starts[at as usize] as usize..starts[at as usize + 1] as usize;
    let mut found = leads.map(|leads| Bitmap::clear(leads.len()));
    for (a, b) in pairs(&of_ints::<i64>([&left, &right], [true; 2])) {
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
fn distinct_leads(leads: &[i64]) -> (Vec<i64>, Vec<u32>) {
    let (mut distinct, mut starts) = (leads.to_vec(), vec![0; leads.len() + 1]);
    let mut count = leads.len().min(1);
    for at in 1..leads.len() {
        (distinct[count], starts[count]) = (leads[at], at as u32);
        count += usize::from(leads[at] != leads[at - 1]);
    }
    distinct.truncate(count);
    starts[count] = leads.len() as u32;
    (distinct, starts)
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
            // A piece is the middle of a page, whose strings share less than its own do.
            agrees_with_sets(sets, |set| {
                let (low, high) = (
                    vec![b'k'; usize::from(shared % 20 / 2)],
                    [vec![b'k'; usize::from(shared % 20)], vec![0xff; 99]].concat(),
                );
                let below = set.first().filter(|_| stretch.is_multiple_of(2)).unwrap_or(&low);
                let above = set.last().filter(|_| stretch.is_multiple_of(3)).unwrap_or(&high);
                let page = BinaryViewArray::from_iter_values(
                    [below].into_iter().chain(set).chain([above]),
                );
                let first = usize::from(*below == low);
                Keys::Bytes(page.into()).distinct().0.slice(first..first + set.len())
            })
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
                (high, low as i64)
            };
            let sets = [left, right].map(|seeds| seeds.iter().map(key).collect());
            agrees_with_sets(sets, |set| Keys::Long(set.iter().copied().collect()))
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(150, 5)).tests(1000);
        check.quickcheck(holds as fn(_, _, _, _, _) -> _);
    }
}
