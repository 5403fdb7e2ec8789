//! A join whose held side does not fit: it is held a block at a time, and the other side is read
//! again for each block.
//!
//! Only the held rows are ever known to have no match. So the side that the join keeps is the one
//! that is held, and a full join is an outer join one way and an anti join the other.

use std::sync::Arc;

use tenon_storage::{BoxStream, Chunk, Result, Stream, Worker, chain, until_error};

use super::group::GroupJoin;
use super::held::Held;
use super::probe::{Probe, SharedFlags};
use crate::{JoinKind, Side};

pub(super) fn nested(join: &GroupJoin, parts: usize, most_bytes: u64) -> Result<Vec<BoxStream>> {
    let kind = join.spec.kind;
    let passes = match Side::BOTH.map(|side| kind.tracks(side)) {
        [true, true] => vec![
            (JoinKind::Outer(Side::Left), Side::Left),
            (JoinKind::Anti(Side::Right), Side::Right),
        ],
        [true, false] => vec![(kind, Side::Left)],
        [false, true] => vec![(kind, Side::Right)],
        [false, false] => vec![(kind, join.held)],
    };
    let mut streams: Vec<BoxStream> = Vec::new();
    for (kind, held) in passes {
        let join =
            Arc::new(GroupJoin { spec: Arc::new(join.spec.with_kind(kind)), held, ..join.clone() });
        // Each stream reads the other side at least once, so there are no more than are of use.
        let mut inputs: Vec<Vec<BoxStream>> = (0..parts).map(|_| Vec::new()).collect();
        for (number, input) in join.open_side(&join.sides[held], parts)?.into_iter().enumerate() {
            inputs[number % parts].push(input);
        }
        for input in inputs.into_iter().filter(|input| !input.is_empty()) {
            streams.push(until_error(Blocks {
                join: join.clone(),
                input: Some(chain(input)),
                most_bytes,
                block: None,
            }));
        }
    }
    Ok(streams)
}

struct Blocks {
    join: Arc<GroupJoin>,
    /// The rows that have not been held yet.
    input: Option<BoxStream>,
    most_bytes: u64,
    block: Option<Probe>,
}

impl Stream for Blocks {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) =
                self.block.as_mut().map(|block| block.next(worker)).transpose()?.flatten()
            {
                return Ok(Some(chunk));
            }
            self.block = None;
            let (join, Some(input)) = (&self.join, &mut self.input) else { return Ok(None) };
            let (held, ended) =
                Held::collect(&join.spec, join.held, input, self.most_bytes, worker)?;
            self.input.take_if(|_| ended);
            let other = chain(join.open_side(&held.prune(&join.sides[join.held.other()])?, 1)?);
            self.block = Some(Probe::new(Arc::new(held), other, SharedFlags::new(1)));
        }
    }
}
