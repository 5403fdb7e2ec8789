//! Joining one range of keys, a window at a time.

use std::sync::Arc;

use tenon_storage::{BoxStream, Chunk, Key, KeyRange, Result, Stream, Worker, chain, until_error};

use super::UNSETTLED_PAIRS_MAX;
use super::piece::{self, Piece, Remainder};
use super::run::MergeGroup;
use super::windows::{Step, Window, Windows};
use crate::Side;
use crate::emit::Emitter;
use crate::hash::Held;
use crate::keys::common_keys;
use crate::matches::Matches;

/// How many vector merge steps over a key cost as much as putting it through a hash table.
const VECTOR_STEPS_PER_HASH: usize = 10;
/// The same for keys that are merged one at a time.
const SCALAR_STEPS_PER_HASH: usize = 2;
/// What it costs to set two pieces against each other, in steps.
const MEETING_STEPS: usize = 256;

pub(super) struct MergeStream {
    group: Arc<MergeGroup>,
    windows: Windows,
    /// Halves of a window that would have given too much at once, the next last.
    halves: Vec<Window>,
    hot_key: Option<BoxStream>,
    emitter: Emitter,
    /// Whether what is being given all has one key.
    one_key: bool,
}

/// Matches between pieces of a window, by their numbers on each side.
struct Meeting {
    /// A side whose pieces were put end to end, and count as one.
    united: Option<(Side, Chunk)>,
    matches: Vec<([usize; 2], Matches)>,
}

impl MergeStream {
    pub fn open(group: Arc<MergeGroup>, keys: &KeyRange) -> Result<BoxStream> {
        let mut streams = Vec::new();
        // The smaller side goes first, so that the larger can skip to its first key.
        let smaller = group.smaller_side();
        for side in [smaller, smaller.other()] {
            for run in &group.sides[side] {
                let parts = run.open(keys, 1)?;
                streams.extend((!parts.is_empty()).then(|| (side, chain(parts))));
            }
        }
        Ok(until_error(Self {
            windows: Windows::new(group.order.clone(), group.spec.kind, streams),
            emitter: Emitter::new(&group.spec),
            halves: Vec::new(),
            hot_key: None,
            one_key: false,
            group,
        }))
    }

    fn join(&mut self, window: Window) -> Result<()> {
        self.one_key = false;
        let meets = window.iter().all(|pieces| !pieces.is_empty());
        let by_merging =
            !meets || (self.group.order.covers_all_keys && merging_is_cheaper(&window));
        if by_merging && self.emitter.needs_no_pairs() {
            self.merge_without_pairs(&window);
        } else {
            let Meeting { united, matches } =
                if by_merging { merge(&window) } else { self.hash(&window)? };
            let pairs = || matches.iter().map(|(_, matches)| matches.pairs()).sum::<usize>();
            let is_small = by_merging && pairs_at_most(&window) <= UNSETTLED_PAIRS_MAX;
            if !self.emitter.needs_no_pairs() && !is_small && pairs() > UNSETTLED_PAIRS_MAX {
                match halve(window.clone()) {
                    Some([low, high]) => {
                        self.halves.extend([high, low]);
                        return Ok(());
                    }
                    None => self.one_key = true,
                }
            }
            for side in Side::BOTH {
                let pieces = window[side].iter().map(|piece| piece.rows.clone());
                match united.clone().filter(|(united, _)| *united == side) {
                    Some((_, all)) => {
                        let mut end = 0;
                        let ends = pieces.map(|rows| {
                            end += rows.len();
                            end
                        });
                        self.emitter.admit_stretches(side, all, ends.collect());
                    }
                    None => pieces.for_each(|rows| _ = self.emitter.admit(side, rows)),
                }
            }
            matches.into_iter().for_each(|(members, matches)| self.emitter.add(members, matches));
        }
        Side::BOTH.into_iter().for_each(|side| self.emitter.close(side));
        Ok(())
    }

    /// Counts and flags from the kernel's bits alone.
    fn merge_without_pairs(&mut self, window: &Window) {
        let tracked = Side::BOTH.map(|side| self.group.spec.kind.tracks(side));
        for side in Side::BOTH.into_iter().filter(|side| tracked[*side]) {
            window[side].iter().for_each(|piece| _ = self.emitter.admit(side, piece.rows.clone()));
        }
        for (members, pieces) in meetings(window) {
            let keys = pieces.map(|piece| &piece.keys);
            let found = tracked.contains(&true).then(|| common_keys(keys, tracked));
            self.emitter.count(|| {
                piece::count_pairs(pieces, || match &found {
                    Some(found) => found[usize::from(!tracked[0])].count(),
                    None => {
                        let shorter = keys[0].len() <= keys[1].len();
                        common_keys(keys, [shorter, !shorter])[usize::from(!shorter)].count()
                    }
                })
            });
            for side in Side::BOTH.into_iter().filter(|side| tracked[*side]) {
                if let Some((found, flags)) =
                    found.as_ref().zip(self.emitter.flags(side, members[side]))
                {
                    pieces[side].flag_rows(&found[side], flags);
                }
            }
        }
    }

    /// Matches through a hash table that fits in the cache, and on all the join's keys.
    fn hash(&self, window: &Window) -> Result<Meeting> {
        let rows = window
            .each_ref()
            .map(|pieces| Vec::from_iter(pieces.iter().map(|piece| piece.rows.clone())));
        let count = |side: Side| rows[side].iter().map(Chunk::len).sum::<usize>();
        let side = if count(Side::Left) <= count(Side::Right) { Side::Left } else { Side::Right };
        let spec = &self.group.spec;
        let held = Held::new(spec, side, Chunk::concat(rows[side].clone(), spec.width(side)))?;
        let (mut all, mut memory) = (Vec::new(), Vec::new());
        for (member, rows) in rows[side.other()].iter().enumerate() {
            all.extend(
                held.probe(rows, &mut memory)?
                    .into_iter()
                    .map(|found| (side.pair(0, member), found)),
            );
        }
        Ok(Meeting { united: Some((side, held.rows)), matches: all })
    }
}

impl Stream for MergeStream {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        if let Some(chunk) =
            self.hot_key.as_mut().map(|join| join.next(worker)).transpose()?.flatten()
        {
            return Ok(Some(chunk));
        }
        self.hot_key = None;
        if !self.emitter.is_idle() {
        } else if let Some(half) = self.halves.pop() {
            self.join(half)?;
        } else {
            match self.windows.step(worker)? {
                Step::Read(side, unmatchable) => {
                    unmatchable.into_iter().for_each(|rows| self.emitter.unmatched(side, rows))
                }
                Step::Window(window) => self.join(window)?,
                Step::Hot(key) => self.hot_key = Some(self.group.join_key_again(&key)),
                Step::End => return Ok(None),
            }
        }
        self.emitter.step().map(Some)
    }

    fn settled(&self) -> bool {
        self.one_key || self.emitter.is_idle()
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.windows.skip_to(key)
    }
}

/// Each piece of the left with each piece of the right whose range of keys it overlaps.
fn meetings(window: &Window) -> impl Iterator<Item = ([usize; 2], [&Piece; 2])> {
    let ends_before = |a: &Piece, b: &Piece| a.keys.compare(a.keys.len() - 1, &b.keys, 0).is_lt();
    window[0].iter().enumerate().flat_map(move |(i, left)| {
        let overlapping = move |(_, right): &(usize, &Piece)| {
            !ends_before(left, right) && !ends_before(right, left)
        };
        window[1]
            .iter()
            .enumerate()
            .filter(overlapping)
            .map(move |(j, right)| ([i, j], [left, right]))
    })
}

/// A bound that takes no counting: a row meets a piece of unique keys at most once.
fn pairs_at_most(window: &Window) -> usize {
    let bound = |side: Side| match window[side].iter().all(|piece| piece.repeats.is_empty()) {
        true => {
            window[side].len()
                * window[side.other()].iter().map(|piece| piece.rows.len()).sum::<usize>()
        }
        false => usize::MAX,
    };
    bound(Side::Left).min(bound(Side::Right))
}

fn merge(window: &Window) -> Meeting {
    let matches = meetings(window).map(|(members, pieces)| (members, piece::matches(pieces)));
    Meeting { united: None, matches: matches.collect() }
}

/// Merging steps through a piece once for each that it meets, which adds up when there are many.
fn merging_is_cheaper(window: &Window) -> bool {
    let keys: usize = window.iter().flatten().map(|piece| piece.keys.len()).sum();
    let per_hash = if window[0][0].keys.has_vector_kernels() {
        VECTOR_STEPS_PER_HASH
    } else {
        SCALAR_STEPS_PER_HASH
    };
    let (most, mut steps) = (per_hash * keys + 8 * MEETING_STEPS, 0);
    let mut lengths =
        window[0].iter().flat_map(|a| window[1].iter().map(|b| (a.keys.len(), b.keys.len())));
    lengths.all(|(a, b)| {
        steps += MEETING_STEPS + (a + b).min(a.min(b) * 64);
        steps <= most
    })
}

/// Parts a window at a key in its middle, unless it has only one.
fn halve(window: Window) -> Option<[Window; 2]> {
    let keys = window.iter().flatten().map(|piece| &piece.keys);
    let longest = keys.max_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.compare(0, b, 0)))?;
    let middle = longest.one(longest.len() / 2);
    let [mut low, mut high] = [Window::default(), Window::default()];
    for (side, pieces) in Side::BOTH.into_iter().zip(window) {
        for mut rest in pieces.into_iter().map(Remainder::from) {
            low[side].extend(rest.take_below(Some(&middle)));
            high[side].extend(rest.take_below(None));
        }
    }
    low.iter().any(|pieces| !pieces.is_empty()).then_some([low, high])
}
