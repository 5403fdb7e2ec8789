//! What a join is to produce, whatever its strategy.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use tenon_storage::{Counters, Predicate};

use crate::Preferences;

/// One of a join's two inputs. It indexes any pair of things, one for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The first input.
    Left,
    /// The second input.
    Right,
}

impl Side {
    /// Left, then right.
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// The other input.
    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }

    /// The pair that has `own` on this side and `other` on the other.
    pub(crate) fn pair<T>(self, own: T, other: T) -> [T; 2] {
        if self == Self::Left { [own, other] } else { [other, own] }
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    /// Every pair that matches.
    Inner,
    /// Those, and each row of this side that is in none.
    Outer(Side),
    /// Those, and each row of either side that is in none.
    Full,
    /// Each row of this side that has a match.
    Semi(Side),
    /// Each row of this side that has none.
    Anti(Side),
    /// Each row of this side, with a last column that says whether it has a match.
    Mark(Side),
    /// Each left row whose one key is NOT IN the right's: none if the right has a NULL, and one
    /// with a NULL key only if the right is empty.
    NotIn,
}

impl JoinKind {
    /// Whether matching pairs are given.
    pub(crate) fn gives_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Outer(_) | Self::Full)
    }

    /// Whether a row of this side that has a match is given once, by itself.
    pub(crate) fn gives_matched(self, side: Side) -> bool {
        self == Self::Semi(side) || self == Self::Mark(side)
    }

    /// Whether a row of this side that has no match is given.
    pub fn gives_unmatched(self, side: Side) -> bool {
        match self {
            Self::Outer(kept) | Self::Anti(kept) | Self::Mark(kept) => kept == side,
            Self::NotIn => side == Side::Left,
            Self::Full => true,
            Self::Inner | Self::Semi(_) => false,
        }
    }

    /// Whether it must be remembered which rows of this side have matched.
    pub fn tracks(self, side: Side) -> bool {
        self.gives_matched(side) || self.gives_unmatched(side)
    }
}

/// A column of each input, which are to be equal. They have the same type, or are both integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyPair {
    /// The left input's column, and the right's.
    pub columns: [usize; 2],
    /// Whether NULL matches NULL, as under `<=>`.
    pub null_safe: bool,
}

/// A join of two sources.
#[derive(Clone, Debug)]
pub struct Join {
    /// Which rows it gives.
    pub kind: JoinKind,
    /// A pair of rows matches only if all the keys of some branch are equal. An equi-join has
    /// one branch, an OR join several, and a product none.
    pub branches: Vec<Vec<KeyPair>>,
    /// What else a matching pair must meet. The right's columns are numbered after the left's.
    pub conditions: Vec<Arc<dyn Predicate>>,
    /// The result's columns. With none, rows are counted and no pair is built.
    pub output: Vec<(Side, usize)>,
    /// Limits on the choice of strategy.
    pub preferences: Preferences,
    /// Where the join counts what it sorts, shuffles, spills and compares.
    pub counters: Arc<Counters>,
}

impl Join {
    /// A join with no keys and no output columns yet.
    pub fn new(kind: JoinKind) -> Self {
        Self {
            kind,
            branches: Vec::new(),
            conditions: Vec::new(),
            output: Vec::new(),
            preferences: Preferences::default(),
            counters: Arc::default(),
        }
    }

    /// Adds an equality of a left column and a right column to the last branch.
    pub fn on(mut self, left: usize, right: usize) -> Self {
        let mut branch = self.branches.pop().unwrap_or_default();
        branch.push(KeyPair { columns: [left, right], null_safe: false });
        self.branches.push(branch);
        self
    }

    /// Sets the result's columns.
    pub fn output(self, columns: impl IntoIterator<Item = (Side, usize)>) -> Self {
        Self { output: columns.into_iter().collect(), ..self }
    }

    /// Uses this strategy, or fails with the reason that it cannot be used.
    pub fn using(mut self, strategy: crate::Strategy) -> Self {
        self.preferences.forced = Some(strategy);
        self
    }
}
