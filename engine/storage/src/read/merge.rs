//! Merging sorted streams into one.
//!
//! Each step takes every input's rows up to the lowest of their pages' last keys. That is about a
//! page in all, which is put in order while it is in the cache.

use arrow::array::ArrayRef;

use super::key::rows_before;
use crate::write::sort::sort_rows;
use crate::{BoxStream, Chunk, Key, OrderedBy, Result, Selection, Stream, Worker, until_error};

/// Steps that take fewer rows than this are put in order together.
const WINDOW_ROWS_MIN: usize = 256;

/// One stream in `order`, from streams of `columns` columns that are each strictly in that order.
pub fn merge_sorted(mut streams: Vec<BoxStream>, order: &[OrderedBy], columns: usize) -> BoxStream {
    if streams.len() == 1 {
        return streams.remove(0);
    }
    until_error(Merge {
        starved: streams,
        heads: Vec::new(),
        taken: Vec::new(),
        order: order.to_vec(),
        columns,
    })
}

struct Merge {
    /// The inputs whose rows so far have all been taken.
    starved: Vec<BoxStream>,
    heads: Vec<Head>,
    /// Rows that come before all of the heads' rows, and are too few to give yet.
    taken: Vec<Chunk>,
    order: Vec<OrderedBy>,
    columns: usize,
}

/// An input and what is left of its latest chunk.
struct Head {
    stream: BoxStream,
    rows: Chunk,
    keys: Vec<ArrayRef>,
    last: Key,
}

impl Stream for Merge {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        while let Some(mut stream) = self.starved.pop() {
            let Some(rows) = stream.next(worker)? else { continue };
            if rows.is_empty() {
                self.starved.push(stream);
                return Ok(Some(rows));
            }
            let keys = rows.arrays(self.order.iter().map(|key| key.columns[0]))?;
            let last = Key::at(&keys, rows.len() - 1, &self.order);
            self.heads.push(Head { stream, rows, keys, last });
        }
        if let Some(bound) = self.heads.iter().map(|head| &head.last).min().map(Key::after) {
            self.take_before(&bound);
            if self.taken.iter().map(Chunk::len).sum::<usize>() < WINDOW_ROWS_MIN {
                return Ok(Some(Chunk::counted(0)));
            }
        }
        let mut pieces = std::mem::take(&mut self.taken);
        if pieces.len() <= 1 {
            return Ok(pieces.pop());
        }
        let window = Chunk::concat(pieces, self.columns);
        let mut rows: Vec<u32> = (0..window.len() as u32).collect();
        sort_rows(&mut rows, &self.order, |column, rows| {
            window.select(&Selection::from(rows.to_vec())).array(column)
        })?;
        Ok(Some(window.select(&rows.into())))
    }
}

impl Merge {
    fn take_before(&mut self, bound: &Key) {
        for head in &mut self.heads {
            let all = head.rows.len();
            let taken =
                if head.last < *bound { all } else { rows_before(bound, &head.keys, &self.order) };
            if taken > 0 {
                self.taken.push(head.rows.slice(0..taken));
                head.rows = head.rows.slice(taken..all);
                head.keys.iter_mut().for_each(|key| *key = key.slice(taken, all - taken));
            }
        }
        let spent = self.heads.extract_if(.., |head| head.rows.is_empty());
        self.starved.extend(spent.map(|head| head.stream));
    }
}
