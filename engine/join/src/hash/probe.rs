//! Streaming rows past a held side.

use std::sync::{Arc, Mutex};

use tenon_storage::{BoxStream, Chunk, Key, Result, Stream, Worker};

use super::held::{Held, ProbeMemory};
use crate::Bitmap;
use crate::emit::Emitter;
use crate::matches::Matches;
use crate::merge::UNSETTLED_PAIRS_MAX;

/// Which held rows have matched in any of the streams that probe them. The last stream to end
/// gives the held rows that the join keeps.
pub(super) struct SharedFlags(Mutex<(usize, Option<Bitmap>)>);

impl SharedFlags {
    pub fn new(streams: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new((streams, None))))
    }

    /// Hands in a stream's flags. For the last stream, makes them everyone's and returns true.
    fn hand_in(&self, own: &mut Bitmap) -> bool {
        let (streams, all) = &mut *self.0.lock().expect("nothing here panics");
        all.iter().for_each(|all| own.include(all));
        (*streams, *all) = (*streams - 1, Some(own.clone()));
        *streams == 0
    }
}

pub(super) struct Probe {
    held: Arc<Held>,
    input: BoxStream,
    /// Rows of the input that are still to be probed with, the next last.
    unprobed: Vec<Chunk>,
    memory: ProbeMemory,
    emitter: Emitter,
    /// Until the input ends.
    shared_flags: Option<Arc<SharedFlags>>,
    /// Whether what is being given all comes from one row.
    one_row: bool,
    /// Whether the input had settled before its latest chunk, so that its parts settle too.
    was_settled: bool,
}

impl Probe {
    pub fn new(held: Arc<Held>, input: BoxStream, shared_flags: Arc<SharedFlags>) -> Self {
        let mut emitter = Emitter::new(&held.spec);
        emitter.admit(held.side, held.rows.clone());
        let (unprobed, memory) = Default::default();
        Self {
            held,
            input,
            unprobed,
            memory,
            emitter,
            shared_flags: Some(shared_flags),
            one_row: false,
            was_settled: true,
        }
    }

    fn read(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        self.was_settled = self.input.settled();
        self.input.next(worker)
    }

    fn probe(&mut self, rows: Chunk) -> Result<()> {
        let (held, length) = (&self.held, rows.len());
        let mut cut = held.probe_rows_max();
        if length <= cut {
            let matches = held.probe(&rows, &mut self.memory)?;
            let pairs = || matches.iter().map(Matches::pairs).sum::<usize>();
            self.one_row = length == 1;
            if self.one_row || self.emitter.needs_no_pairs() || pairs() <= UNSETTLED_PAIRS_MAX {
                let member = self.emitter.admit(held.side.other(), rows);
                matches
                    .into_iter()
                    .for_each(|matches| self.emitter.add(held.side.pair(0, member), matches));
                self.emitter.close(held.side.other());
                return Ok(());
            }
            cut = length / 2;
        }
        self.unprobed.extend([rows.slice(cut..length), rows.slice(0..cut)]);
        Ok(())
    }
}

impl Stream for Probe {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        if !self.emitter.is_idle() {
        } else if let Some(rows) = self.unprobed.pop() {
            self.probe(rows)?;
        } else if self.shared_flags.is_none() {
            return Ok(None);
        } else if let Some(rows) = self.read(worker)? {
            self.unprobed.extend((!rows.is_empty()).then_some(rows));
        } else if let Some((shared, own)) =
            self.shared_flags.take().zip(self.emitter.flags(self.held.side, 0))
            && shared.hand_in(own)
        {
            self.emitter.close(self.held.side);
        }
        self.emitter.step().map(Some)
    }

    fn settled(&self) -> bool {
        let (idle, whole_chunk) = (self.emitter.is_idle(), self.unprobed.is_empty());
        self.input.settled()
            && ((idle && whole_chunk) || (self.was_settled && (idle || self.one_row)))
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.input.skip_to(key)
    }
}
