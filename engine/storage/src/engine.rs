//! What all operators share: the disk, the threads and the memory.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tenon_format::WriteOptions;

use crate::disk::{Disk, IoPath, OsDisk, Reader};
use crate::memory::{self, MemoryBudget};
use crate::{Error, Result, Scratch};

/// The bytes that all streams on one worker may have in flight.
const READ_AHEAD_BYTES: usize = 12 << 20;

/// How a warehouse uses the machine.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How many threads work at once. By default, one for each core.
    pub threads: Option<usize>,
    /// The bytes to stay within. By default, half of what the machine or its cgroup has.
    pub memory_limit: Option<usize>,
    /// How files are read. By default, io_uring where it is allowed and pread elsewhere.
    pub io_path: Option<IoPath>,
    /// Whether reads pass by the page cache, with `O_DIRECT`.
    pub direct: bool,
    /// Where spills go. By default, under the warehouse.
    pub temp_dir: Option<PathBuf>,
    /// The page size and compression of new files.
    pub write: WriteOptions,
    /// A disk to use in place of the operating system's.
    pub disk: Option<Arc<dyn Disk>>,
}

/// The resources behind a warehouse. Clones share them.
#[derive(Clone, Debug)]
pub struct Engine {
    disk: Arc<dyn Disk>,
    threads: usize,
    memory: Arc<MemoryBudget>,
    temp_dir: Arc<Path>,
    write: WriteOptions,
    cancelled: Arc<AtomicBool>,
}

impl Engine {
    pub(crate) fn new(options: Options, default_temp_dir: PathBuf) -> Result<Self> {
        let disk = match options.disk {
            Some(disk) => disk,
            None => Arc::new(OsDisk::new(options.io_path, options.direct)?),
        };
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            disk,
            threads: options.threads.unwrap_or_else(cores).max(1),
            memory: MemoryBudget::within(
                options.memory_limit.unwrap_or_else(memory::default_limit),
            ),
            temp_dir: options.temp_dir.unwrap_or(default_temp_dir).into(),
            write: options.write,
            cancelled: Arc::default(),
        })
    }

    /// The disk.
    pub fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    /// How many threads work at once.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The memory that operators share.
    pub fn memory(&self) -> &Arc<MemoryBudget> {
        &self.memory
    }

    /// The folder for spills, which may not exist yet.
    pub(crate) fn temp_dir(&self) -> &Path {
        &self.temp_dir
    }

    /// A new folder where spills go, which does not outlast a crash for long.
    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::new(self, &self.temp_dir)
    }

    /// The page size and compression of new files.
    pub fn write_options(&self) -> WriteOptions {
        self.write
    }

    /// The same disk, with this many threads and a budget of its own.
    pub fn with_limits(&self, threads: usize, budget: usize) -> Self {
        Self { threads: threads.max(1), memory: MemoryBudget::of(budget), ..self.clone() }
    }

    /// The same resources, for work that can be cancelled apart from all other.
    pub fn cancellable(&self) -> Self {
        Self { cancelled: Arc::default(), ..self.clone() }
    }

    /// Makes work on this engine and its clones fail soon with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the work has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// A worker for one thread's use.
    pub fn worker(&self) -> Worker {
        Worker { engine: self.clone(), reader: None, streams: Arc::default() }
    }

    /// Does `work` for every item, on all threads, and returns the results in the items' order.
    /// No item is started after one has failed.
    pub fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T, &mut Worker) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let numbered = items.into_iter().enumerate().collect();
        let done = self.fold(numbered, Vec::new, |done, (number, item), worker| {
            done.push((number, work(item, worker)?));
            Ok(())
        })?;
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(number, _)| *number);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }

    /// Does `work` for every item, on all threads, and returns the state that each thread built.
    pub(crate) fn fold<T: Send, S: Send>(
        &self,
        items: Vec<T>,
        start: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T, &mut Worker) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let threads = self.threads.min(items.len());
        let queue = Mutex::new(items.into_iter());
        let next = || queue.lock().expect("the queue runs no other code").next();
        let run = || {
            let (mut state, mut worker) = (start(), self.worker());
            while let Some(item) = next() {
                let done =
                    self.check_cancelled().and_then(|()| work(&mut state, item, &mut worker));
                done.inspect_err(|_| while next().is_some() {})?;
            }
            Ok(state)
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(run)).collect();
            let own = run();
            let join = |other: std::thread::ScopedJoinHandle<_>| {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            std::iter::once(own).chain(others.into_iter().map(join)).collect()
        })
    }
}

/// One thread's ring and read buffers. A stream must keep to the worker that it started on.
pub struct Worker {
    engine: Engine,
    reader: Option<Box<dyn Reader>>,
    /// Cloned by each stream that reads here, so that its count is theirs.
    streams: Arc<()>,
}

impl Worker {
    /// The engine that this worker belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn reader(&mut self) -> &mut dyn Reader {
        &mut **self.reader.get_or_insert_with(|| self.engine.disk.reader())
    }

    /// Counts a stream among this worker's for as long as the token lives.
    pub(crate) fn enrol(&self) -> Arc<()> {
        self.streams.clone()
    }

    /// The bytes that each enrolled stream may have in flight.
    pub(crate) fn read_ahead_share(&self) -> usize {
        let all = READ_AHEAD_BYTES.min(self.engine.memory.capacity() / 8 / self.engine.threads);
        all / (Arc::strong_count(&self.streams) - 1).max(1)
    }
}
