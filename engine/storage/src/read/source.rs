//! Sources of rows, and the sinks that take them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::error::invalid;
use crate::{Arrangement, Chunk, Engine, Key, KeyRange, Predicate, Result, Span, Worker};

/// Tasks for each thread. More even out the threads' shares, and each costs a few pages more.
const TASKS_PER_THREAD: u64 = 6;

/// Rows that are pulled a chunk at a time.
pub trait Stream: Send {
    /// The next rows, or `None` at the end. Each call does a bounded amount of work, and so may
    /// return an empty chunk. Once it has failed, rows are missing, and it only fails again.
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>>;

    /// Whether no row to come has a lower sort key than any row so far.
    fn settled(&self) -> bool {
        true
    }

    /// Says that rows before this key are not needed, so their pages need not be read.
    fn skip_to(&mut self, _key: &Key) -> Result<()> {
        Ok(())
    }
}

/// Any stream.
pub type BoxStream = Box<dyn Stream>;

/// Rows of one bucket in one order, which can be read in parts and read again.
pub trait Run: Send + Sync {
    /// How the rows are bucketed and ordered.
    fn arrangement(&self) -> &Arrangement;

    /// The run's bucket; 0 if it has none.
    fn bucket(&self) -> u32 {
        0
    }

    /// About how many rows it takes reading to produce the run.
    fn rows(&self) -> u64;

    /// About how much memory those rows take when decoded.
    fn bytes(&self) -> u64;

    /// The pages behind the run, with their first `depth` sort columns, in no certain order.
    /// Only a run that has an order is asked.
    fn spans(&self, _depth: usize) -> Result<Vec<Span>> {
        Ok(Vec::new())
    }

    /// The rows with these keys, cut into about `parts` streams that can run side by side.
    /// One after another, the streams are in the run's order.
    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>>;

    /// The run without the pages in which a column has no value that a predicate of one column
    /// allows, if it can tell.
    fn pruned(&self, _column: usize, _allowed: &dyn Predicate) -> Result<Option<Arc<dyn Run>>> {
        Ok(None)
    }

    /// The run with only the pages that start within a range of its rows, if it is made of pages.
    fn stretch(&self, _rows: Range<u64>) -> Option<Arc<dyn Run>> {
        None
    }
}

/// Takes the chunks of one thread.
pub trait Sink: Send {
    /// Takes a chunk that has rows.
    fn consume(&mut self, chunk: Chunk) -> Result<()>;
}

impl<F: FnMut(Chunk) -> Result<()> + Send> Sink for F {
    fn consume(&mut self, chunk: Chunk) -> Result<()> {
        self(chunk)
    }
}

struct RowCount(u64);

impl Sink for RowCount {
    fn consume(&mut self, chunk: Chunk) -> Result<()> {
        self.0 += chunk.len() as u64;
        Ok(())
    }
}

/// A relation as a list of runs: a scan, a join, or rows that were shuffled.
#[derive(Clone)]
pub struct Source {
    /// The columns.
    pub schema: SchemaRef,
    /// The runs, which together hold each row once.
    pub runs: Vec<Arc<dyn Run>>,
}

impl Source {
    /// About how many rows it takes reading to produce the source.
    pub fn rows(&self) -> u64 {
        self.runs.iter().map(|run| run.rows()).sum()
    }

    /// About how much memory those rows take when decoded.
    pub fn bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.bytes()).sum()
    }

    /// All the rows, as streams of about equal work that can keep the engine's threads busy.
    pub fn tasks(&self, engine: &Engine) -> Result<Vec<BoxStream>> {
        let wanted =
            if engine.threads() == 1 { 1 } else { engine.threads() as u64 * TASKS_PER_THREAD };
        let (mut tasks, mut left) = (Vec::new(), self.rows());
        let (usual, least) = (left / wanted, 2 * engine.write_options().page_rows as u64);
        for run in &self.runs {
            // Tasks shrink towards the end, so that the threads finish together.
            let task_rows =
                if wanted == 1 { usual } else { usual.min(left / wanted * 2) }.max(least);
            tasks.extend(run.open(&Key::all(), run.rows().div_ceil(task_rows).max(1) as usize)?);
            left -= run.rows();
        }
        Ok(tasks)
    }

    /// Feeds all the rows to one sink on each thread, and returns the sinks.
    pub fn drain<S: Sink>(&self, engine: &Engine, sink: impl Fn() -> S + Sync) -> Result<Vec<S>> {
        engine.fold(self.tasks(engine)?, sink, |sink, mut task, worker| {
            while let Some(chunk) = task.next(worker)? {
                engine.check_cancelled()?;
                if !chunk.is_empty() {
                    sink.consume(chunk)?;
                }
            }
            Ok(())
        })
    }

    /// Counts the rows, on all threads.
    pub fn count(&self, engine: &Engine) -> Result<u64> {
        Ok(self.drain(engine, || RowCount(0))?.iter().map(|count| count.0).sum())
    }

    /// The rows as batches, run after run, read on the calling thread.
    pub fn batches(&self, engine: &Engine) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let (schema, mut worker) = (self.schema.clone(), engine.worker());
        let (mut runs, mut stream) = (VecDeque::from(self.runs.clone()), chain(Vec::new()));
        let mut next = move || loop {
            match stream.next(&mut worker)? {
                Some(chunk) if chunk.is_empty() => worker.engine().check_cancelled()?,
                Some(chunk) => return chunk.to_batch(&schema).map(Some),
                None => match runs.pop_front() {
                    Some(run) => stream = chain(run.open(&Key::all(), 1)?),
                    None => return Ok(None),
                },
            }
        };
        let mut failed = false;
        std::iter::from_fn(move || {
            let batch = if failed { None } else { next().transpose() };
            failed |= matches!(batch, Some(Err(_)));
            batch
        })
    }
}

/// The streams, one after another.
pub fn chain(mut streams: Vec<BoxStream>) -> BoxStream {
    match streams.len() {
        1 => streams.remove(0),
        _ => Box::new(Chain(streams.into())),
    }
}

struct Chain(VecDeque<BoxStream>);

impl Stream for Chain {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        while let Some(stream) = self.0.front_mut() {
            if let Some(chunk) = stream.next(worker)? {
                return Ok(Some(chunk));
            }
            self.0.pop_front();
        }
        Ok(None)
    }

    fn settled(&self) -> bool {
        self.0.front().is_none_or(|stream| stream.settled())
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.0.front_mut().map_or(Ok(()), |stream| stream.skip_to(key))
    }
}

/// Boxes a stream, and never resumes it after an error, which may have left it halfway.
pub fn until_error(stream: impl Stream + 'static) -> BoxStream {
    Box::new(UntilError { stream, failed: false })
}

struct UntilError<S> {
    stream: S,
    failed: bool,
}

impl<S> UntilError<S> {
    fn resume<T>(&mut self, step: impl FnOnce(&mut S) -> Result<T>) -> Result<T> {
        if self.failed {
            invalid!("the rows cannot be read on, since an earlier read of them failed");
        }
        step(&mut self.stream).inspect_err(|_| self.failed = true)
    }
}

impl<S: Stream> Stream for UntilError<S> {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        self.resume(|stream| stream.next(worker))
    }

    fn settled(&self) -> bool {
        self.stream.settled()
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.resume(|stream| stream.skip_to(key))
    }
}

/// A stream that is made when its first chunk is asked for, on the worker that asks.
pub fn deferred(make: impl FnOnce(&mut Worker) -> Result<BoxStream> + Send + 'static) -> BoxStream {
    until_error(Deferred { make: Some(make), stream: chain(Vec::new()) })
}

struct Deferred<F> {
    make: Option<F>,
    stream: BoxStream,
}

impl<F: FnOnce(&mut Worker) -> Result<BoxStream> + Send> Stream for Deferred<F> {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        if let Some(make) = self.make.take() {
            self.stream = make(worker)?;
        }
        self.stream.next(worker)
    }

    fn settled(&self) -> bool {
        self.stream.settled()
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        self.stream.skip_to(key)
    }
}
