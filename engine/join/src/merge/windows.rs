//! Reading the sorted runs of both sides in step.
//!
//! Each run has a floor: no key that it has yet to yield is lower. All the rows below the lowest
//! floor are therefore in hand, and form a window that can be joined by itself. The runs at that
//! floor then read their next page. So a window is about one page, however many runs there are.

use std::sync::Arc;

use tenon_storage::{BoxStream, Chunk, Key, Result, Value, Worker};

use super::piece::{Piece, Remainder};
use super::run::MergeOrder;
use crate::keys::Keys;
use crate::{JoinKind, Side};

/// A run that holds this many pages of one key is not left to hold more.
const HELD_PAGES_MAX: usize = 32;

/// For each side, pieces that hold all the rows of their keys.
pub(super) type Window = [Vec<Piece>; 2];

pub(super) enum Step {
    /// A chunk was read. These of its rows can match nothing.
    Read(Side, Option<Chunk>),
    Window(Window),
    /// This key has too many rows to hold. No window will have any of them.
    Hot(Key),
    End,
}

pub(super) struct Windows {
    order: Arc<MergeOrder>,
    kind: JoinKind,
    cursors: Vec<Cursor>,
    /// The cursors that must read on before there can be another window, the next last.
    starved: Vec<usize>,
    hot_key: Option<Keys>,
}

struct Cursor {
    side: Side,
    /// `None` once it has ended.
    stream: Option<BoxStream>,
    held: Vec<Remainder>,
    /// The highest key so far, which is the floor whenever the stream is settled.
    highest: Option<Keys>,
}

impl Windows {
    /// Streams are first read in the order given, and each can make later ones skip.
    pub fn new(order: Arc<MergeOrder>, kind: JoinKind, streams: Vec<(Side, BoxStream)>) -> Self {
        let cursor =
            |(side, stream)| Cursor { side, stream: Some(stream), held: Vec::new(), highest: None };
        let starved = (0..streams.len()).rev().collect();
        Self {
            order,
            kind,
            cursors: streams.into_iter().map(cursor).collect(),
            starved,
            hot_key: None,
        }
    }

    pub fn step(&mut self, worker: &mut Worker) -> Result<Step> {
        let Some(&number) = self.starved.last() else { return Ok(self.take_window()) };
        let side = self.cursors[number].side;
        if !self.kind.gives_unmatched(side) {
            self.skip_ahead(number)?;
        }
        let most_rows = HELD_PAGES_MAX * worker.engine().write_options().page_rows;
        if let Some(key) = self.find_hot_key(number, most_rows)? {
            return Ok(Step::Hot(key));
        }
        let cursor = &mut self.cursors[number];
        let mut unmatchable = None;
        match cursor.stream.as_mut().map(|stream| stream.next(worker)).transpose()?.flatten() {
            Some(rows) if rows.is_empty() => {}
            Some(rows) => {
                let piece;
                (piece, unmatchable) = Piece::split(&rows, side, &self.order.encoder)?;
                piece.into_iter().for_each(|piece| cursor.hold(piece));
            }
            None => cursor.stream = None,
        }
        if cursor.stream.as_ref().is_none_or(|stream| stream.settled() && cursor.highest.is_some())
        {
            self.starved.pop();
        }
        Ok(Step::Read(side, unmatchable))
    }

    pub fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.cursors
            .iter_mut()
            .filter_map(|cursor| cursor.stream.as_mut())
            .try_for_each(|s| s.skip_to(key))
    }

    fn take_window(&mut self) -> Step {
        if self.cursors.is_empty() {
            return Step::End;
        }
        let floors = self.cursors.iter().filter_map(Cursor::floor);
        let bound = floors.min_by(|a, b| a.compare(0, b, 0)).cloned();
        let mut window = Window::default();
        for cursor in &mut self.cursors {
            for held in &mut cursor.held {
                self.hot_key.iter().for_each(|key| drop(held.take_equal(key)));
                window[cursor.side].extend(held.take_below(bound.as_ref()));
            }
            cursor.held.retain(|held| held.rows() > 0);
        }
        self.cursors.retain(|cursor| cursor.stream.is_some() || !cursor.held.is_empty());
        let at_bound = |number: &usize| {
            let floor = self.cursors[*number].floor();
            floor
                .zip(bound.as_ref())
                .is_some_and(|(floor, bound)| floor.compare(0, bound, 0).is_eq())
        };
        self.starved = (0..self.cursors.len()).filter(at_bound).collect();
        Step::Window(window)
    }

    /// Lets a cursor pass over the pages below the other side's lowest key, or ends it if the
    /// other side has ended.
    fn skip_ahead(&mut self, number: usize) -> Result<()> {
        let side = self.cursors[number].side;
        let others = || self.cursors.iter().filter(|cursor| cursor.side != side);
        let is_unknown = |cursor: &Cursor| {
            cursor.stream.as_ref().is_some_and(|stream| cursor.held.is_empty() || !stream.settled())
        };
        if others().any(is_unknown) {
            return Ok(());
        }
        let lowest = others().flat_map(|cursor| &cursor.held).min_by(|a, b| {
            let ((a, a_at), (b, b_at)) = (a.first_key(), b.first_key());
            a.compare(a_at, b, b_at)
        });
        let Some(lowest) = lowest else {
            self.cursors[number].stream = None;
            return Ok(());
        };
        let (encoder, (keys, at)) = (&self.order.encoder, lowest.first_key());
        let value = match encoder.leading_value(keys, at) {
            Some(value) => value,
            None => Value::at(&lowest.first_row().array(encoder.keys[0].columns[side.other()])?, 0),
        };
        let key = Key::new([value], &self.order.sides[side]);
        self.cursors[number].stream.as_mut().map_or(Ok(()), |stream| stream.skip_to(&key))
    }

    /// A cursor that is starved again after a window holds nothing but the key at its floor. The
    /// page index shows most hot keys beforehand, but not those that an earlier join multiplied.
    fn find_hot_key(&mut self, number: usize, most_rows: usize) -> Result<Option<Key>> {
        let cursor = &self.cursors[number];
        let Some(floor) = cursor.floor() else { return Ok(None) };
        let is_floor = |(keys, at): (&Keys, usize)| keys.compare(at, floor, 0).is_eq();
        let is_hot = cursor.held.iter().map(Remainder::rows).sum::<usize>() > most_rows
            && !self.hot_key.as_ref().is_some_and(|known| is_floor((known, 0)))
            && cursor.held.iter().all(|held| is_floor(held.first_key()));
        let is_lowest = || {
            let mut held =
                self.cursors.iter().flat_map(|cursor| &cursor.held).map(Remainder::first_key);
            let settled = |cursor: &Cursor| {
                cursor.floor().is_some_and(|own| own.compare(0, floor, 0).is_ge())
            };
            held.all(|(keys, at)| keys.compare(at, floor, 0).is_ge())
                && self.cursors.iter().all(|cursor| cursor.stream.is_none() || settled(cursor))
        };
        if !is_hot || !is_lowest() {
            return Ok(None);
        }
        let columns = self.order.encoder.columns(cursor.side, &cursor.held[0].first_row())?;
        let key = Key::at(&columns, 0, &self.order.sides[cursor.side]);
        self.hot_key = Some(floor.clone());
        Ok(Some(key))
    }
}

impl Cursor {
    fn floor(&self) -> Option<&Keys> {
        self.highest
            .as_ref()
            .filter(|_| self.stream.as_ref().is_some_and(|stream| stream.settled()))
    }

    fn hold(&mut self, piece: Piece) {
        let last = piece.keys.len() - 1;
        if self.highest.as_ref().is_none_or(|highest| piece.keys.compare(last, highest, 0).is_gt())
        {
            self.highest = Some(piece.keys.one(last));
        }
        self.held.push(piece.into());
    }
}
