//! What joining the tables gives, worked out from how they are made rather than by joining them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{Table, Users};

/// Facts about `small JOIN big ON small.id = big.id`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answers {
    /// `count(1)`.
    pub pairs: u64,
    /// How many of the pairs have equal names.
    pub equal_names: u64,
    /// `max(big.date_time)`.
    pub latest: Option<String>,
}

impl Users {
    /// The join's right answers. This takes a few nanoseconds a row, and memory only for the users
    /// of one hot id.
    pub fn answers(&self) -> Answers {
        let (small, big) = (self.users(Table::Small), self.users(Table::Big));
        let (mut pairs, mut equal_names, mut latest) = (0, 0, None);

        // A user who is in both tables matches themself.
        for user in (small.start..big.end).filter(|user| !self.ids.is_null(*user)) {
            pairs += 1;
            equal_names += u64::from(!self.is_renamed(user));
            latest = latest.max(Some(self.second(user)));
        }

        // One who has a hot id also matches the others who have it.
        let mut name = String::new();
        for sharers in self.ids.sharers() {
            let (mut in_small, mut small_names) = (0, HashMap::<String, u64>::new());
            for user in sharers.iter().filter(|user| small.contains(user)) {
                self.spell_name(Table::Small, *user, &mut name);
                *small_names.entry(name.clone()).or_default() += 1;
                in_small += 1;
            }
            for user in sharers.into_iter().filter(|user| big.contains(user) && in_small > 0) {
                self.spell_name(Table::Big, user, &mut name);
                let counted = small.contains(&user);
                pairs += in_small - u64::from(counted);
                equal_names += small_names.get(&name).unwrap_or(&0)
                    - u64::from(counted && !self.is_renamed(user));
                latest = latest.max(Some(self.second(user)));
            }
        }
        let latest = latest.map(|second| self.calendar.spell(second, str::to_owned));
        Answers { pairs, equal_names, latest }
    }

    /// How many of the big table's rows match none of the small one's, and their lowest name.
    pub fn unmatched(&self) -> (u64, Option<String>) {
        let small = self.users(Table::Small);
        let reach_small = |sharers: &Vec<u64>| sharers.iter().any(|user| small.contains(user));
        let matched: HashSet<u64> = self.ids.sharers().filter(reach_small).flatten().collect();
        let is_unmatched = |user: &u64| {
            self.ids.is_null(*user) || !(small.contains(user) || matched.contains(user))
        };
        let (mut rows, mut lowest, mut name) = (0, None::<String>, String::new());
        for user in self.users(Table::Big).clone().filter(is_unmatched) {
            rows += 1;
            self.spell_name(Table::Big, user, &mut name);
            if lowest.as_ref().is_none_or(|lowest| name < *lowest) {
                lowest = Some(name.clone());
            }
        }
        (rows, lowest)
    }

    /// The big table's most frequent ids, with their rows. Of equals, the lower id comes first.
    pub fn most_frequent(&self, count: usize) -> Vec<(i32, u64)> {
        let big = self.users(Table::Big);
        let rows_of_hot_id = |sharers: Vec<u64>| {
            let rows = sharers.iter().filter(|user| big.contains(user)).count() as u64;
            Some((self.ids.of(*sharers.first()?)?, rows))
        };
        let hot: HashMap<i32, u64> = self.ids.sharers().filter_map(rows_of_hot_id).collect();
        let mut best = BTreeSet::new();
        for id in big.clone().filter_map(|user| self.ids.of(user)) {
            let rank = (Reverse(hot.get(&id).copied().unwrap_or(1)), id);
            if best.len() < count || best.last().is_some_and(|last| rank < *last) {
                best.insert(rank);
                if best.len() > count {
                    best.pop_last();
                }
            }
        }
        best.into_iter().map(|(Reverse(rows), id)| (id, rows)).collect()
    }
}
