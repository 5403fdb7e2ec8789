//! From matches to output, for every kind of join and every strategy.
//!
//! A strategy admits chunks of each side, reports what matches among them, and closes a side once
//! its rows can match nothing more. Then their matched or unmatched rows are given.

use std::collections::VecDeque;
use std::sync::Arc;

use tenon_storage::{Chunk, Filter, Result, Selection};

use crate::matches::Matches;
use crate::spec::Spec;
use crate::{Bitmap, Side};

/// Pairs in one chunk of output.
const PAIRS_MAX: usize = 8192;

pub(crate) struct Emitter {
    pub spec: Arc<Spec>,
    conditions: Filter,
    members: [Vec<Member>; 2],
    /// Matches whose pairs have to be made, and the member of each side that they are between.
    pending: VecDeque<([usize; 2], Matches)>,
    closing: [bool; 2],
    ready: VecDeque<Chunk>,
    /// Rows of a join with no output columns that have not been given yet.
    counted: usize,
}

struct Member {
    rows: Chunk,
    /// Where each sorted stretch of the rows ends. No chunk of output crosses one.
    ends: Vec<usize>,
    /// Which rows have matched, if the kind of join needs to know.
    matched: Option<Bitmap>,
}

impl Emitter {
    pub fn new(spec: &Arc<Spec>) -> Self {
        Self {
            conditions: Filter::new(&spec.conditions),
            spec: spec.clone(),
            members: Default::default(),
            pending: VecDeque::new(),
            closing: [false; 2],
            ready: VecDeque::new(),
            counted: 0,
        }
    }

    /// Takes in rows, and returns their number as a member of their side.
    pub fn admit(&mut self, side: Side, rows: Chunk) -> usize {
        let ends = vec![rows.len()];
        self.admit_stretches(side, rows, ends)
    }

    /// The same for rows that are sorted only within the stretches that end at `ends`.
    pub fn admit_stretches(&mut self, side: Side, rows: Chunk, ends: Vec<usize>) -> usize {
        let matched = self.spec.kind.tracks(side).then(|| Bitmap::clear(rows.len()));
        self.members[side].push(Member { rows, ends, matched });
        self.members[side].len() - 1
    }

    /// Whether equal keys say all there is to know, so that pairs need not be made.
    pub fn needs_no_pairs(&self) -> bool {
        let wants_pairs = self.spec.kind.gives_pairs() && !self.spec.only_counts();
        self.conditions.is_empty() && !wants_pairs && self.spec.branches.len() <= 1
    }

    /// The flags of a member's rows, if they are kept.
    pub fn flags(&mut self, side: Side, member: usize) -> Option<&mut Bitmap> {
        self.members[side][member].matched.as_mut()
    }

    /// Records pairs that were counted and not made.
    pub fn count(&mut self, pairs: impl FnOnce() -> usize) {
        if self.spec.kind.gives_pairs() {
            self.counted += pairs();
        }
    }

    pub fn add(&mut self, members: [usize; 2], matches: Matches) {
        if self.needs_no_pairs() {
            self.count(|| matches.pairs());
            for side in Side::BOTH {
                if let Some(flags) = self.flags(side, members[side]) {
                    matches.groups[side].flag(&matches.matched[side], flags);
                }
            }
        } else if !matches.is_done() {
            self.pending.push_back((members, matches));
        }
    }

    /// Says that a side's members get no matches beyond those added.
    pub fn close(&mut self, side: Side) {
        self.closing[side] = true;
    }

    /// Gives rows that can match nothing, if the join keeps them.
    pub fn unmatched(&mut self, side: Side, rows: Chunk) {
        if self.spec.kind.gives_unmatched(side) && !rows.is_empty() {
            self.ready.push_back(self.spec.output_columns.alone(side, rows, false));
        }
    }

    /// Whether all that has been added has been given.
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
            && self.ready.is_empty()
            && self.closing == [false; 2]
            && self.counted == 0
    }

    /// Does a bounded part of what is left, and returns the rows that came of it.
    pub fn step(&mut self) -> Result<Chunk> {
        if let Some((members, mut matches)) = self.pending.pop_front() {
            let pairs = matches.next_pairs(PAIRS_MAX).map(Selection::from);
            if !matches.is_done() {
                self.pending.push_front((members, matches));
            }
            self.give_pairs(members, pairs)?;
        }
        if self.pending.is_empty() {
            for side in Side::BOTH {
                if std::mem::take(&mut self.closing[side]) {
                    std::mem::take(&mut self.members[side])
                        .into_iter()
                        .for_each(|member| self.give_alone(side, member));
                }
            }
        }
        Ok(self
            .ready
            .pop_front()
            .unwrap_or_else(|| Chunk::counted(std::mem::take(&mut self.counted))))
    }

    fn give_pairs(&mut self, members: [usize; 2], mut pairs: [Selection; 2]) -> Result<()> {
        let rows_of = |emitter: &Self, pairs: &[Selection; 2]| {
            Side::BOTH.map(|side| emitter.members[side][members[side]].rows.select(&pairs[side]))
        };
        if !self.conditions.is_empty() {
            let candidates = self.spec.all_columns.pairs(rows_of(self, &pairs));
            let passing = self.conditions.passing(&candidates)?;
            pairs = pairs.map(|rows| Selection::Rows(passing.of_numbers(&rows.rows())));
        }
        for side in Side::BOTH {
            if let Some(flags) = self.flags(side, members[side]) {
                pairs[side].rows().iter().for_each(|row| flags.set(*row as usize));
            }
        }
        if self.spec.kind.gives_pairs() && !pairs[0].is_empty() {
            self.ready.push_back(self.spec.output_columns.pairs(rows_of(self, &pairs)));
        }
        Ok(())
    }

    fn give_alone(&mut self, side: Side, member: Member) {
        let (kind, Some(flags)) = (self.spec.kind, member.matched) else { return };
        for (matched, wanted) in
            [(true, kind.gives_matched(side)), (false, kind.gives_unmatched(side))]
        {
            if wanted && self.spec.only_counts() {
                self.counted +=
                    if matched { flags.count() } else { member.rows.len() - flags.count() };
            } else if wanted {
                let positions = flags.positions(matched);
                let mut rest = &positions[..];
                for end in &member.ends {
                    let stretch;
                    (stretch, rest) =
                        rest.split_at(rest.partition_point(|row| (*row as usize) < *end));
                    for some in stretch.chunks(2 * PAIRS_MAX) {
                        let rows = member.rows.select(&some.to_vec().into());
                        self.ready.push_back(self.spec.output_columns.alone(side, rows, matched));
                    }
                }
            }
        }
    }
}
