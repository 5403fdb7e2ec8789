//! What the harness does in processes of their own, so that none inherits another's memory.
//!
//! A worker gets its [`Job`] as an argument and answers in lines of JSON. One that measures first
//! reports its warm-up, and then takes a sample for each line on its standard input. The peers'
//! worker, in Python, does the same.

pub mod cache;
mod command;
mod load;
mod operators;
mod time_budget;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};
use tenon_join::Side;
use tenon_storage::{Options, Snapshot, Warehouse};

use crate::machine::{self, Build};
use crate::results::{Counts, Measurement, Status};
use crate::suite::{Cache, Case, Engine, Io, Query, Table};

/// Raised when a worker of one build can no longer serve the runner of another.
pub const PROTOCOL: u32 = 1;
/// The counter of what the kernel fetched from storage.
pub const DISK_BYTES_READ: &str = "disk_bytes_read";

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub protocol: u32,
    pub task: Task,
    pub site: Site,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Task {
    /// Answers with its [`Build`].
    Identify,
    /// Answers with the version of the case's engine, if that is installed.
    Version,
    /// Answers with the case's [`Facts`].
    Describe,
    /// Writes a generated table as Parquet files, for the SQL engines to load.
    Export(#[serde(with = "SideName")] Side),
    /// Answers with a [`Load`](crate::results::Load).
    Load(#[serde(with = "SideName")] Side),
    /// Answers with a [`Measurement`] for each sample.
    Measure,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Side")]
enum SideName {
    Left,
    Right,
}

#[derive(Serialize, Deserialize)]
pub enum Message<T> {
    /// The share of the job that is done, from 0 to 1.
    Progress(f64),
    Done(T),
    Failed(String),
}

/// What is true of a case whichever engine runs it.
#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub answer: Option<String>,
    /// Of each table that it reads.
    pub fingerprints: Vec<String>,
}

/// A case, and where its files are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub case: Case,
    pub folder: PathBuf,
    /// The `tenon` command.
    pub tenon: PathBuf,
}

enum Ending {
    Answer(String),
    Stopped { estimated_seconds_left: Option<f64> },
}

/// What one go at a query gave, and cost.
struct Outcome {
    ending: Ending,
    /// Of the `tenon` command, if that did the work.
    peak_rss_bytes: Option<u64>,
    counters: Counts,
}

impl Site {
    /// The folder in which the case's engine keeps its tables.
    pub fn home(&self) -> PathBuf {
        match self.case.engine {
            Engine::Operators => self.folder.join("warehouse"),
            engine => self.folder.join(engine.to_string()),
        }
    }

    pub fn spills(&self) -> PathBuf {
        self.folder.join("spills")
    }

    /// Where a table's Parquet files are, from [`Self::folder`].
    pub fn source(table: Table) -> PathBuf {
        Path::new("parquet").join(table.name())
    }

    pub fn open(&self) -> Result<Warehouse> {
        self.open_at(&self.home())
    }

    fn open_at(&self, path: &Path) -> Result<Warehouse> {
        let options = Options { temp_dir: Some(self.spills()), ..self.case.engine_options() };
        Ok(Warehouse::open(path, options)?)
    }

    fn table(&self, side: Side) -> Table<'_> {
        Table { case: &self.case, side }
    }

    fn describe(&self) -> Result<Facts> {
        let warehouse = self.open()?;
        if self.case.query == Query::Own {
            operators::check_own_join(&self.case, warehouse.engine())?;
        }
        let fingerprints = self.case.inputs().map(|table| table.fingerprint(warehouse.engine()));
        Ok(Facts {
            fingerprints: fingerprints.collect::<Result<_>>()?,
            answer: self.case.right_answer()?,
        })
    }

    fn measure(&self) -> Result<()> {
        let on_operators = self.case.engine == Engine::Operators;
        let warm_up = if on_operators { self.warm_up_operators() } else { self.warm_up_command() };
        send(&Message::Done(warm_up?));
        for request in io::stdin().lines() {
            request?;
            let run = || if on_operators { operators::run(self) } else { command::run(self) };
            send(&Message::Done(self.sample(run)?));
        }
        Ok(())
    }

    /// Gives the counters that may be exact. What io_uring reads ahead depends on which reads had
    /// to wait, so one thread, whose counts are otherwise repeatable, takes them through pread.
    fn warm_up_operators(&self) -> Result<Measurement> {
        if let Some(reason) = operators::obstacle(self)? {
            return Ok(Measurement::without_times(Status::Skipped, reason));
        }
        let mut site = self.clone();
        if site.case.threads.get() == 1 {
            site.case.io = Io::Pread;
        }
        let mut sample = self.sample(|| operators::run(&site))?;
        if sample.status == Status::Finished {
            sample.exact_counters = sample.counters.clone();
            sample.exact_counters.remove(DISK_BYTES_READ);
        }
        Ok(sample)
    }

    /// Gives the plan's counters in place of the answer, which the samples will give.
    fn warm_up_command(&self) -> Result<Measurement> {
        command::check_plan(self)?;
        Ok(Measurement { answer: None, ..self.sample(|| command::analyze(self))? })
    }

    fn sample(&self, run: impl Fn() -> Result<Outcome>) -> Result<Measurement> {
        let cold = self.case.cache == Cache::Cold;
        for table in self.case.inputs().filter(|_| cold) {
            cache::evict_table(&snapshot(&self.open()?, table)?)?;
        }
        let disk_bytes = || cold.then(machine::disk_bytes_read).transpose();
        let disk_bytes_before = disk_bytes()?;

        let start = Instant::now();
        let Outcome { ending, peak_rss_bytes, mut counters } = run()?;
        let seconds = start.elapsed().as_secs_f64();

        if let Some((now, then)) = disk_bytes()?.zip(disk_bytes_before) {
            counters.insert(DISK_BYTES_READ.to_owned(), now - then);
        }
        let peak_rss_bytes = peak_rss_bytes.map_or_else(machine::peak_rss_bytes, Ok)?;
        let sample =
            Measurement { seconds: vec![seconds], peak_rss_bytes, counters, ..Default::default() };
        Ok(match ending {
            Ending::Answer(answer) => Measurement { answer: Some(answer), ..sample },
            Ending::Stopped { estimated_seconds_left } => Measurement {
                status: Status::Stopped,
                estimated_seconds: estimated_seconds_left.map(|left| seconds + left),
                ..sample
            },
        })
    }
}

/// The table as the query reads it: from the harness's warehouse, or in place.
pub fn snapshot(warehouse: &Warehouse, table: Table) -> Result<Snapshot> {
    match table.is_loaded() {
        true => Ok(warehouse.table(table.name().as_str())?.snapshot()?),
        false => table.original(warehouse.engine()),
    }
}

/// Does a job, and tells the parent how it went.
pub fn serve(job: &str) {
    if let Err(error) = work(job) {
        send(&Message::<()>::Failed(format!("{error:#}")));
    }
}

fn work(job: &str) -> Result<()> {
    // An orphan would go on writing tables that the next run believes it has to itself.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let Job { protocol, task, site } = serde_json::from_str(job).context("cannot read the job")?;
    ensure!(protocol == PROTOCOL, "its workers speak protocol {PROTOCOL}, not {protocol}");
    match task {
        Task::Identify => send(&Message::Done(Build::this()?)),
        Task::Version => send(&Message::Done(command::version(&site)?)),
        Task::Describe => send(&Message::Done(site.describe()?)),
        Task::Export(side) => send(&Message::Done(load::export(&site, site.table(side))?)),
        Task::Load(side) => send(&Message::Done(load::load(&site, site.table(side))?)),
        Task::Measure => site.measure()?,
    }
    Ok(())
}

/// Tells the parent what share of the job is done.
fn report_progress(share: f64) {
    send(&Message::<()>::Progress(share));
}

fn send<T: Serialize>(message: &Message<T>) {
    println!("{}", serde_json::to_string(message).expect("messages are plain data"));
}
