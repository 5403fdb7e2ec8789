//! Joining two lists of runs by holding one: a bucket group, a hot key, or whole inputs.

use std::sync::{Arc, Mutex};

use tenon_storage::{
    Arrangement, BoxStream, Chunk, Engine, Key, KeyRange, Result, Run, Stream, Worker, chain,
    deferred, until_error,
};

use super::held::{Held, held_bytes};
use super::nested::nested;
use super::probe::{Probe, SharedFlags};
use crate::Side;
use crate::spec::Spec;

/// A Cartesian product holds this much at a time, so that it compares within the cache.
const PRODUCT_BLOCK_BYTES: u64 = 2 << 20;
/// Held rows are numbered in 32 bits, and each takes more than 32 bytes.
const HELD_BYTES_MAX: u64 = 32 << 31;

#[derive(Clone)]
pub(crate) struct GroupJoin {
    pub spec: Arc<Spec>,
    pub sides: [Vec<Arc<dyn Run>>; 2],
    pub held: Side,
    /// The keys that both sides are limited to.
    pub keys: KeyRange,
    /// About how many rows each side has within those.
    pub rows: [u64; 2],
    pub arrangement: Arrangement,
    pub bucket: u32,
    /// Whether other groups can keep the threads busy, so that none need wait for this one's table.
    pub has_company: bool,
}

/// What the first stream to start works out for all of them.
#[derive(Clone)]
struct Started {
    /// `None` if the side did not fit, so that each of `work` is a whole join of a part of it.
    held: Option<Arc<Held>>,
    work: Queue,
}

impl GroupJoin {
    /// A join of all the rows of some runs, with no promise about its output's arrangement.
    pub fn new(spec: &Arc<Spec>, sides: [Vec<Arc<dyn Run>>; 2], held: Side) -> Self {
        Self {
            rows: sides.each_ref().map(|runs| runs.iter().map(|run| run.rows()).sum()),
            spec: spec.clone(),
            sides,
            held,
            keys: Key::all(),
            arrangement: Arrangement::default(),
            bucket: 0,
            has_company: false,
        }
    }

    /// The result, as streams that share the work.
    pub fn streams(&self, parts: usize) -> Vec<BoxStream> {
        let shared = Arc::new((self.clone(), Mutex::new(None::<Started>), SharedFlags::new(parts)));
        let stream = |_| {
            let shared = shared.clone();
            deferred(move |worker| {
                let (join, started, flags) = &*shared;
                let mut started = started.lock().expect("no stream panicked");
                let Started { held, work } = match &*started {
                    Some(started) => started.clone(),
                    None => started.insert(join.start(parts, worker)?).clone(),
                };
                let work = until_error(Taker { work, current: None });
                Ok(match held {
                    Some(held) => until_error(Probe::new(held, work, flags.clone())),
                    None => work,
                })
            })
        };
        (0..parts).map(stream).collect()
    }

    fn start(&self, parts: usize, worker: &mut Worker) -> Result<Started> {
        let most_bytes = self.most_held_bytes(worker.engine());
        let (rows, bytes) = self.sides[self.held]
            .iter()
            .fold((0, 0), |(r, b), run| (r + run.rows(), b + run.bytes()));
        if held_bytes(self.rows[self.held], bytes / rows.max(1) * self.rows[self.held])
            <= 2 * most_bytes
        {
            let mut input = chain(self.open_side(&self.sides[self.held], 1)?);
            if let (held, true) =
                Held::collect(&self.spec, self.held, &mut input, most_bytes, worker)?
            {
                let work =
                    self.open_side(&held.prune(&self.sides[self.held.other()])?, 4 * parts)?;
                return Ok(Started { held: Some(Arc::new(held)), work: Queue::new(work) });
            }
        }
        Ok(Started { held: None, work: Queue::new(nested(self, parts, most_bytes)?) })
    }

    fn most_held_bytes(&self, engine: &Engine) -> u64 {
        let share = (engine.memory().capacity() / 3 / engine.threads()) as u64;
        share.min(if self.spec.compares_pairs { PRODUCT_BLOCK_BYTES } else { HELD_BYTES_MAX })
    }

    /// The rows of some of the runs, in about `parts` streams.
    pub(super) fn open_side(&self, runs: &[Arc<dyn Run>], parts: usize) -> Result<Vec<BoxStream>> {
        let streams = runs.iter().map(|run| run.open(&self.keys, parts.div_ceil(runs.len())));
        Ok(streams.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl Run for GroupJoin {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn bucket(&self) -> u32 {
        self.bucket
    }

    fn rows(&self) -> u64 {
        self.rows.iter().sum()
    }

    fn bytes(&self) -> u64 {
        self.sides.iter().flatten().map(|run| run.bytes()).sum()
    }

    fn open(&self, _keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        Ok(self.streams(if self.has_company { 1 } else { parts.max(1) }))
    }
}

#[derive(Clone)]
struct Queue(Arc<Mutex<std::vec::IntoIter<BoxStream>>>);

impl Queue {
    fn new(streams: Vec<BoxStream>) -> Self {
        Self(Arc::new(Mutex::new(streams.into_iter())))
    }
}

/// The streams that it gets from a queue, one after another.
struct Taker {
    work: Queue,
    current: Option<BoxStream>,
}

impl Stream for Taker {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) =
                self.current.as_mut().map(|s| s.next(worker)).transpose()?.flatten()
            {
                return Ok(Some(chunk));
            }
            self.current = self.work.0.lock().expect("nothing here panics").next();
            if self.current.is_none() {
                return Ok(None);
            }
        }
    }
}
