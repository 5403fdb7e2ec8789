//! Users' ids. Users are shuffled into slots, and each slot has a stretch of ids to itself.

use crate::random::{Draws, Permutation};

/// Sparse ids are spread evenly up to here.
const SPARSE_ID_MAX: u64 = 2_000_000_000;
/// One skewed id in this many is NULL.
const USERS_PER_NULL: u64 = 100;
/// The hottest id's copies, squared, for each user: 30,000 copies among 50 million. The joined
/// pairs then grow in step with the tables.
const HOTTEST_SQUARED_PER_USER: u64 = 18;
/// The least hot id has this many copies.
const COPIES_MIN: u64 = 3;

/// How ids are distributed. They always come in random order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// Unique: a counter that skips one value in three.
    Dense,
    /// Unique, and spread over 31 bits.
    Sparse,
    /// Sparse, but 1% are NULL and some are hot, with copies that follow Zipf's law.
    Skewed {
        /// The hottest id's copies, as a percentage of those in [`Keys::SKEWED`].
        percent: u32,
    },
}

impl Keys {
    /// The experiment's skew. Tables of 40 and 50 million rows join to about 1.2 billion pairs.
    pub const SKEWED: Self = Self::Skewed { percent: 100 };
}

#[derive(Clone, Debug)]
pub(crate) struct Ids {
    slots: Permutation,
    /// Twice the average distance between ids.
    double_gap: u64,
    jitter: Draws,
    nulls: Option<Draws>,
    /// The first slots hold copies of hot ids, the hottest first.
    hot: Vec<HotId>,
    copies: u64,
}

#[derive(Clone, Debug)]
struct HotId {
    /// The slot whose id is copied.
    original: u64,
    /// The slots of the copies.
    copies: std::ops::Range<u64>,
}

impl Ids {
    /// There are none if the hot ids need more users than there are.
    pub fn new(keys: Keys, users: u64, seed: u64) -> Option<Self> {
        let skew =
            if let Keys::Skewed { percent } = keys { Some(u64::from(percent)) } else { None };
        let hottest = (HOTTEST_SQUARED_PER_USER * users).isqrt() * skew.unwrap_or(0) / 100;
        let ranks = 1..=hottest / COPIES_MIN;
        let uncopied = ranks.clone().try_fold(users, |left, rank| left.checked_sub(hottest / rank));
        let uncopied = uncopied.filter(|uncopied| uncopied > ranks.end())?;
        let copies = users - uncopied;
        let originals = Permutation::new(uncopied, Draws::new(seed, 0));
        let mut end = 0;
        let hot = ranks.map(|rank| {
            let start = end;
            end += hottest / rank;
            HotId { original: copies + originals.forward(rank), copies: start..end }
        });
        Some(Self {
            slots: Permutation::new(users, Draws::new(seed, 1)),
            double_gap: if keys == Keys::Dense { 3 } else { 2 * (SPARSE_ID_MAX / users) },
            jitter: Draws::new(seed, 2),
            nulls: skew.map(|_| Draws::new(seed, 3)),
            hot: hot.collect(),
            copies,
        })
    }

    pub fn of(&self, user: u64) -> Option<i32> {
        let mut slot = self.slots.forward(user);
        if slot < self.copies {
            slot = self.hot[self.hot.partition_point(|hot| hot.copies.end <= slot)].original;
        }
        let [start, end] = [slot, slot + 1].map(|slot| slot * self.double_gap / 2);
        let id = 1 + start + self.jitter.below(slot, end - start);
        (!self.is_null(user)).then_some(id as i32)
    }

    pub fn is_null(&self, user: u64) -> bool {
        self.nulls.is_some_and(|nulls| nulls.below(user, USERS_PER_NULL) == 0)
    }

    /// For each hot id, the users who have it. No other id is shared.
    pub fn sharers(&self) -> impl Iterator<Item = Vec<u64>> {
        self.hot.iter().map(|hot| {
            let slots = hot.copies.clone().chain([hot.original]);
            let users = slots.map(|slot| self.slots.backward(slot));
            users.filter(|user| !self.is_null(*user)).collect()
        })
    }
}
