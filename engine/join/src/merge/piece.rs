//! Sorted rows with their distinct keys, and what can be learnt from two such pieces.

use arrow::buffer::NullBuffer;
use tenon_storage::{Chunk, Repeat, Result, Selection};

use crate::keys::{KeyEncoder, Keys, common_keys};
use crate::matches::{Groups, Matches};
use crate::{Bitmap, Side};

/// With under one repeat in this many keys, looking each up beats pairing all the keys.
const SPARSE_REPEATS: usize = 64;

/// Rows in order, all of which can match.
#[derive(Clone)]
pub(super) struct Piece {
    pub rows: Chunk,
    pub keys: Keys,
    pub repeats: Vec<Repeat>,
}

impl Piece {
    /// Splits a sorted chunk into a piece and the rows that a NULL keeps from matching.
    pub fn split(
        rows: &Chunk,
        side: Side,
        encoder: &KeyEncoder,
    ) -> Result<(Option<Self>, Option<Chunk>)> {
        if let [key] = encoder.keys[..]
            && let Some(runs) = rows.runs(key.columns[side])?
        {
            let keys = encoder.encode(&[runs.values])?;
            return Ok((Some(Self { rows: rows.clone(), keys, repeats: runs.repeats }), None));
        }
        let (mut rows, mut columns, mut unmatchable) =
            (rows.clone(), encoder.columns(side, rows)?, None);
        if let Some(matchable) = encoder.matchable(&columns) {
            let [kept, dropped] = partition(&matchable);
            columns = columns.iter().map(|column| kept.of_array(column)).collect::<Result<_>>()?;
            (rows, unmatchable) = (rows.select(&kept), Some(rows.select(&dropped)));
        }
        let (keys, repeats) = encoder.encode(&columns)?.distinct();
        Ok(((!rows.is_empty()).then_some(Self { rows, keys, repeats }), unmatchable))
    }

    pub fn groups(&self) -> Groups {
        Groups::of_runs(self.keys.len(), &self.repeats)
    }

    /// Flags the rows of the keys that are flagged.
    pub fn flag_rows(&self, keys: &Bitmap, rows: &mut Bitmap) {
        match self.repeats.is_empty() {
            true => rows.include(keys),
            false => self.groups().flag(&keys.positions(true), rows),
        }
    }

    /// How many rows have the key at a position.
    fn rows_of(&self, key: usize) -> usize {
        let repeat = self.repeats.binary_search_by_key(&key, |repeat| repeat.run as usize);
        1 + repeat.map_or(0, |at| self.repeats[at].extra as usize)
    }
}

fn partition(valid: &NullBuffer) -> [Selection; 2] {
    [valid.inner().clone(), !valid.inner()]
        .map(|rows| Vec::from_iter(rows.set_indices_u32()).into())
}

/// The groups of two pieces that have the same key.
pub(super) fn matches(pieces: [&Piece; 2]) -> Matches {
    let matched =
        common_keys(pieces.map(|piece| &piece.keys), [true; 2]).map(|found| found.positions(true));
    let groups =
        |piece: &Piece| if matched[0].is_empty() { Groups::default() } else { piece.groups() };
    Matches::new(pieces.map(groups), matched)
}

/// The number of pairs of rows with the same key, given the number of keys that are common.
pub(super) fn count_pairs([left, right]: [&Piece; 2], common: impl FnOnce() -> usize) -> usize {
    if (left.repeats.len() + right.repeats.len()) * SPARSE_REPEATS
        > left.keys.len() + right.keys.len()
    {
        return matches([left, right]).pairs();
    }
    // A key with 1 + a rows on the left and 1 + b on the right gives 1 + a * (1 + b) + b pairs.
    let from_left = left.repeats.iter().filter_map(|repeat| {
        Some(
            repeat.extra as usize
                * right.rows_of(right.keys.position(&left.keys, repeat.run as usize)?),
        )
    });
    let from_right = right.repeats.iter().filter_map(|repeat| {
        left.keys.position(&right.keys, repeat.run as usize).map(|_| repeat.extra as usize)
    });
    common() + from_left.sum::<usize>() + from_right.sum::<usize>()
}

/// A piece from which rows are taken at the front.
pub(super) struct Remainder {
    piece: Piece,
    /// The first key, row and repeat that have not been taken.
    key: usize,
    row: usize,
    repeat: usize,
}

impl From<Piece> for Remainder {
    fn from(piece: Piece) -> Self {
        Self { piece, key: 0, row: 0, repeat: 0 }
    }
}

impl Remainder {
    pub fn rows(&self) -> usize {
        self.piece.rows.len() - self.row
    }

    /// The keys, and the position of the first that is left.
    pub fn first_key(&self) -> (&Keys, usize) {
        (&self.piece.keys, self.key)
    }

    pub fn first_row(&self) -> Chunk {
        self.piece.rows.slice(self.row..self.row + 1)
    }

    /// Takes the rows whose keys are below a bound, or all if there is none.
    pub fn take_below(&mut self, bound: Option<&Keys>) -> Option<Piece> {
        let all = self.piece.keys.len();
        self.take_until(bound.map_or(all, |bound| self.piece.keys.search(self.key..all, bound, 0)))
    }

    /// Takes the rows of the first key, if it is this one.
    pub fn take_equal(&mut self, key: &Keys) -> Option<Piece> {
        let equal = self.rows() > 0 && self.piece.keys.compare(self.key, key, 0).is_eq();
        self.take_until(self.key + usize::from(equal))
    }

    fn take_until(&mut self, end: usize) -> Option<Piece> {
        let (keys, first_row) = (self.key..end, self.row);
        if keys.is_empty() {
            return None;
        }
        let within = self.piece.repeats[self.repeat..]
            .iter()
            .take_while(|repeat| (repeat.run as usize) < end);
        let repeats: Vec<_> = within
            .map(|repeat| Repeat { run: repeat.run - keys.start as u32, ..*repeat })
            .collect();
        self.row += keys.len() + repeats.iter().map(|repeat| repeat.extra as usize).sum::<usize>();
        (self.key, self.repeat) = (end, self.repeat + repeats.len());
        Some(Piece {
            rows: self.piece.rows.slice(first_row..self.row),
            keys: self.piece.keys.slice(keys),
            repeats,
        })
    }
}
