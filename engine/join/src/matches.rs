//! What every strategy finds: which groups of rows of one chunk have the keys of which of another.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use tenon_storage::{Repeat, VectorLevel, gather_values};

use crate::keys::ABSENT;
use crate::{Bitmap, Side};

/// A chunk's rows, grouped by key. By default each row is a group.
#[derive(Clone, Default)]
pub(crate) struct Groups {
    /// Where each group starts, and then where the last ends.
    starts: Option<ScalarBuffer<u32>>,
    /// The rows, listed group after group, unless they already lie that way.
    order: Option<ScalarBuffer<u32>>,
}

impl Groups {
    /// All the rows as one group.
    pub fn single(rows: usize) -> Self {
        Self { starts: Some(vec![0, rows as u32].into()), order: None }
    }

    /// The runs of sorted rows.
    pub fn of_runs(runs: usize, repeats: &[Repeat]) -> Self {
        if repeats.is_empty() {
            return Self::default();
        }
        let mut starts = vec![1; runs + 1];
        repeats.iter().for_each(|repeat| starts[repeat.run as usize] += repeat.extra);
        let mut end = 0;
        starts.iter_mut().for_each(|length| end += std::mem::replace(length, end));
        Self { starts: Some(starts.into()), order: None }
    }

    /// Rows by their group's number, which counts up as new groups appear.
    pub fn numbered(numbers: &[u32], groups: usize) -> Self {
        if groups == numbers.len() {
            return Self::default();
        }
        let members = || (0u32..).zip(numbers).filter(|(_, group)| **group != ABSENT);
        // Each group's count goes two places on, so that filling the group leaves its start there.
        let mut starts = vec![0u32; groups + 2];
        members().for_each(|(_, group)| starts[*group as usize + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut order = vec![0; starts[groups + 1] as usize];
        for (row, group) in members() {
            let next = &mut starts[*group as usize + 1];
            order[*next as usize] = row;
            *next += 1;
        }
        starts.pop();
        Self { starts: (order.len() > groups).then(|| starts.into()), order: Some(order.into()) }
    }

    fn are_mostly_single(&self) -> bool {
        self.starts
            .as_ref()
            .is_none_or(|starts| (starts[starts.len() - 1] as usize) < 2 * starts.len())
    }

    /// A group's places in the list of rows.
    #[inline]
    fn places(&self, group: u32) -> Range<u32> {
        match &self.starts {
            Some(starts) => starts[group as usize]..starts[group as usize + 1],
            None => group..group + 1,
        }
    }

    fn rows_at(&self, places: Vec<u32>) -> Vec<u32> {
        match &self.order {
            Some(order) => gather_values(VectorLevel::best(), order, &places),
            None => places,
        }
    }

    /// Flags every row of these groups. Rows must only ever be flagged a whole group at a time.
    pub fn flag(&self, groups: &[u32], flags: &mut Bitmap) {
        let row =
            |place: u32| self.order.as_ref().map_or(place, |order| order[place as usize]) as usize;
        for places in groups.iter().map(|group| self.places(*group)) {
            if places.len() == 1 || !flags.get(row(places.start)) {
                places.for_each(|place| flags.set(row(place)));
            }
        }
    }
}

/// An earlier branch of an OR join, as the group that each row of either side has in it.
pub(crate) type EarlierBranch = [Arc<Vec<u32>>; 2];

/// Groups with equal keys, and how far their pairs of rows have been handed out.
pub(crate) struct Matches {
    pub groups: [Groups; 2],
    /// The nth group of one side matches the nth of the other.
    pub matched: [Vec<u32>; 2],
    /// Pairs that match in one of these have been given already.
    pub earlier: Vec<EarlierBranch>,
    next_match: usize,
    next_pair: usize,
}

impl Matches {
    pub fn new(groups: [Groups; 2], matched: [Vec<u32>; 2]) -> Self {
        Self { groups, matched, earlier: Vec::new(), next_match: 0, next_pair: 0 }
    }

    fn is_one_to_one(&self) -> bool {
        self.groups.iter().all(|groups| groups.starts.is_none())
    }

    fn places(&self, at: usize) -> [Range<u32>; 2] {
        Side::BOTH.map(|side| self.groups[side].places(self.matched[side][at]))
    }

    fn len(&self) -> usize {
        self.matched[0].len().min(self.matched[1].len())
    }

    /// The number of pairs, which is found without making them.
    pub fn pairs(&self) -> usize {
        let length = |side: Side, group: &u32| self.groups[side].places(*group).len();
        let both = self.matched[0].iter().zip(&self.matched[1]);
        match self.is_one_to_one() {
            true => self.len(),
            false => both.map(|(a, b)| length(Side::Left, a) * length(Side::Right, b)).sum(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.next_match >= self.len()
    }

    /// The rows of each side in up to about `most` further pairs.
    pub fn next_pairs(&mut self, most: usize) -> [Vec<u32>; 2] {
        let [left, right] =
            if self.is_one_to_one() && self.len() <= 4 * most && self.next_match == 0 {
                let length = self.len();
                self.matched.iter_mut().for_each(|groups| groups.truncate(length));
                std::mem::take(&mut self.matched)
            } else {
                let one_to_many = match self.groups.iter().all(Groups::are_mostly_single) {
                    true => self.expand_one_to_many::<4>(most),
                    false => self.expand_one_to_many::<16>(most),
                };
                one_to_many.unwrap_or_else(|| self.expand(most))
            };
        let (left, right) = (self.groups[0].rows_at(left), self.groups[1].rows_at(right));
        if self.earlier.is_empty() {
            return [left, right];
        }
        let is_new = |(left, right): &(u32, u32)| {
            let groups = |[a, b]: &EarlierBranch| (a[*left as usize], b[*right as usize]);
            self.earlier.iter().map(groups).all(|(a, b)| a != b || a == ABSENT)
        };
        let (left, right) = left.into_iter().zip(right).filter(is_new).unzip();
        [left, right]
    }

    /// Whole groups, if they meet single rows, as facts meet a dimension. Each group writes a fixed
    /// number of pairs and the next overwrites the excess, so short groups take no branch.
    fn expand_one_to_many<const STRIDE: usize>(&mut self, most: usize) -> Option<[Vec<u32>; 2]> {
        let one = Side::BOTH.into_iter().find(|side| self.groups[*side].starts.is_none())?;
        let starts = self.groups[one.other()].starts.as_ref().filter(|_| self.next_pair == 0)?;
        let room = most.min((*starts.last()? as usize).max(4 * self.len()));
        let (mut ones, mut manys, mut filled) = (vec![0; room + STRIDE], vec![0; room + STRIDE], 0);
        let [rows, groups] = [one, one.other()].map(|side| &self.matched[side][self.next_match..]);
        let mut expanded = 0;
        for (row, group) in rows.iter().zip(groups) {
            let mut first = starts[*group as usize];
            let end = filled + (starts[*group as usize + 1] - first) as usize;
            if end > room {
                break;
            }
            while filled < end {
                ones[filled..][..STRIDE].fill(*row);
                let places: [u32; STRIDE] = std::array::from_fn(|at| first + at as u32);
                manys[filled..][..STRIDE].copy_from_slice(&places);
                (filled, first) = (filled + STRIDE, first + STRIDE as u32);
            }
            (filled, expanded) = (end, expanded + 1);
        }
        self.next_match += expanded;
        ones.truncate(filled);
        manys.truncate(filled);
        (expanded > 0).then(|| one.pair(ones, manys))
    }

    fn expand(&mut self, most: usize) -> [Vec<u32>; 2] {
        let room = most.min(2 * self.len());
        let (mut lefts, mut rights) = (Vec::with_capacity(room), Vec::with_capacity(room));
        while !self.is_done() && lefts.len() < most {
            let [left, right] = self.places(self.next_match);
            let pairs = left.len() * right.len();
            if pairs == 1 {
                lefts.push(left.start);
                rights.push(right.start);
            } else if right.len() == 1 && self.next_pair == 0 && pairs <= most {
                lefts.extend(left);
                rights.resize(lefts.len(), right.start);
            } else {
                while self.next_pair < pairs && lefts.len() < most {
                    let (row, skipped) =
                        (self.next_pair / right.len(), self.next_pair % right.len());
                    let taken = (right.len() - skipped).min(most - lefts.len());
                    let first = right.start + skipped as u32;
                    rights.extend(first..first + taken as u32);
                    lefts.resize(rights.len(), left.start + row as u32);
                    self.next_pair += taken;
                }
                if self.next_pair < pairs {
                    break;
                }
            }
            (self.next_match, self.next_pair) = (self.next_match + 1, 0);
        }
        [lefts, rights]
    }
}
