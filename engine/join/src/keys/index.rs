//! Hash tables from keys to the number of their group.

use std::hash::BuildHasher;

use arrow::buffer::NullBuffer;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tenon_storage::prefetch;

use super::strings::{ByteKey, Strings};
use super::{KeyList, Keys};

/// The group of a key that the table lacks, or of a row that cannot match.
pub(crate) const ABSENT: u32 = u32::MAX;
/// How many keys ahead a slot is fetched, so that misses of the cache overlap.
const LOOKAHEAD: usize = 16;
/// About how many group numbers the L2 cache holds.
const CACHED_SLOTS: usize = 1 << 18;

/// Distinct keys, numbered in the order in which they first came.
pub(crate) enum KeyIndex {
    /// Integers that are close together, so that each has a place of its own.
    Direct {
        min: i64,
        groups: Vec<u32>,
    },
    Narrow(Slots<i32>),
    Wide(Slots<i64>),
    Long(Slots<i128>),
    /// Each group's first row and number.
    Bytes {
        keys: Strings,
        table: HashTable<(u32, u32)>,
        hasher: RandomState,
    },
}

impl KeyIndex {
    /// Indexes the matchable keys. Returns each row's group, and the number of groups.
    pub fn build(keys: &Keys, matchable: Option<&NullBuffer>) -> (Self, Vec<u32>, usize) {
        let mut numbering = Numbering { groups: vec![ABSENT; keys.len()], count: 0, matchable };
        let index = match keys {
            Keys::Narrow(keys) => Self::direct(keys, &mut numbering)
                .unwrap_or_else(|| Self::Narrow(Slots::build(keys, &mut numbering))),
            Keys::Wide(keys) => Self::direct(keys, &mut numbering)
                .unwrap_or_else(|| Self::Wide(Slots::build(keys, &mut numbering))),
            Keys::Long(keys) => Self::Long(Slots::build(&keys.joined(), &mut numbering)),
            Keys::Bytes(keys) => {
                let (mut table, hasher) =
                    (HashTable::with_capacity(keys.len()), RandomState::default());
                let hash = |row: usize| hasher.hash_one(keys.key(row));
                for row in 0..keys.len() {
                    if numbering.can_match(row) {
                        let same =
                            |(first, _): &(u32, u32)| keys.key(*first as usize) == keys.key(row);
                        let entry =
                            table.entry(hash(row), same, |(first, _)| hash(*first as usize));
                        numbering
                            .assign(row, &mut entry.or_insert((row as u32, ABSENT)).get_mut().1);
                    }
                }
                Self::Bytes { keys: keys.clone(), table, hasher }
            }
        };
        (index, numbering.groups, numbering.count as usize)
    }

    fn direct<T: Copy + Ord + Into<i64>>(keys: &[T], numbering: &mut Numbering) -> Option<Self> {
        let (min, max): (i64, i64) = ((*keys.iter().min()?).into(), (*keys.iter().max()?).into());
        // An array no larger than a hash table, or one that stays in the cache, is quicker.
        let most = (6 * keys.len()).max((64 * keys.len()).clamp(1024, CACHED_SLOTS));
        let places = usize::try_from(max.abs_diff(min)).ok().filter(|gap| *gap < most)? + 1;
        let mut groups = vec![ABSENT; places];
        for (row, key) in keys.iter().enumerate() {
            if numbering.can_match(row) {
                numbering.assign(row, &mut groups[((*key).into() - min) as usize]);
            }
        }
        Some(Self::Direct { min, groups })
    }

    /// Each key's group.
    pub fn find(&self, wanted: &Keys, matchable: Option<&NullBuffer>) -> Vec<u32> {
        let place = |min: i64, groups: &[u32], key: i64| {
            groups.get(key.wrapping_sub(min) as usize).copied().unwrap_or(ABSENT)
        };
        let mut found: Vec<u32> = match (self, wanted) {
            (Self::Direct { min, groups }, Keys::Narrow(wanted)) => {
                wanted.iter().map(|key| place(*min, groups, (*key).into())).collect()
            }
            (Self::Direct { min, groups }, Keys::Wide(wanted)) => {
                wanted.iter().map(|key| place(*min, groups, *key)).collect()
            }
            (Self::Narrow(slots), Keys::Narrow(wanted)) => slots.find(wanted),
            (Self::Wide(slots), Keys::Wide(wanted)) => slots.find(wanted),
            (Self::Long(slots), Keys::Long(wanted)) => slots.find(&wanted.joined()),
            (Self::Bytes { keys, table, hasher }, Keys::Bytes(wanted)) => {
                let find = |key: ByteKey| {
                    let same = |(first, _): &(u32, u32)| keys.key(*first as usize) == key;
                    table.find(hasher.hash_one(key), same).map_or(ABSENT, |(_, group)| *group)
                };
                (0..wanted.len()).map(|row| find(wanted.key(row))).collect()
            }
            _ => unreachable!("keys that meet come from one encoder"),
        };
        if let Some(matchable) = matchable {
            (!matchable.inner()).set_indices().for_each(|row| found[row] = ABSENT);
        }
        found
    }
}

struct Numbering<'a> {
    groups: Vec<u32>,
    count: u32,
    matchable: Option<&'a NullBuffer>,
}

impl Numbering<'_> {
    #[inline]
    fn can_match(&self, row: usize) -> bool {
        self.matchable.is_none_or(|matchable| matchable.is_valid(row))
    }

    /// Puts a row in the group that a table's entry names, or in a new one if it names none.
    #[inline]
    fn assign(&mut self, row: usize, entry: &mut u32) {
        if *entry == ABSENT {
            (*entry, self.count) = (self.count, self.count + 1);
        }
        self.groups[row] = *entry;
    }
}

/// Open addressing, at most half full. A slot holds its key, so a probe touches one cache line,
/// and its place is known early enough to fetch it.
pub(crate) struct Slots<T> {
    slots: Vec<(T, u32)>,
    hasher: RandomState,
}

impl<T: Copy + Eq + Default + std::hash::Hash> Slots<T> {
    fn build(keys: &[T], numbering: &mut Numbering) -> Self {
        // A small table can afford to be sparse, which spares most probes a second look.
        let room = (8 * keys.len()).min(CACHED_SLOTS / 2).max(2 * keys.len()) + 1;
        let mut table =
            Self { slots: vec![(T::default(), ABSENT); room], hasher: RandomState::default() };
        for row in 0..keys.len() {
            if numbering.can_match(row) {
                let at = table.locate(keys, row);
                table.slots[at].0 = keys[row];
                numbering.assign(row, &mut table.slots[at].1);
            }
        }
        table
    }

    fn find(&self, keys: &[T]) -> Vec<u32> {
        (0..keys.len()).map(|row| self.slots[self.locate(keys, row)].1).collect()
    }

    /// The slot that has a row's key, or the free one where it belongs.
    #[inline]
    fn locate(&self, keys: &[T], row: usize) -> usize {
        let home = |key: &T| {
            ((u128::from(self.hasher.hash_one(key)) * self.slots.len() as u128) >> 64) as usize
        };
        if let Some(later) = keys.get(row + LOOKAHEAD) {
            prefetch(&self.slots[home(later)]);
        }
        let mut at = home(&keys[row]);
        while (self.slots[at].1 != ABSENT) & (self.slots[at].0 != keys[row]) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }
}
