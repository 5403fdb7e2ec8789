//! The results file. Reading one needs only each result's names, status and seconds.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tenon_storage::disk::IoPath;

use crate::machine::{Build, Machine};
use crate::statistics::Summary;
use crate::suite::{Cache, Case, CaseId, Engine, Io, Plan, Suite, Table};
use crate::units;

/// Raised when a field moves or changes its meaning. Adding a field leaves it.
pub const SCHEMA_VERSION: u32 = 2;

/// What an engine counted, by name.
pub type Counts = BTreeMap<String, u64>;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub schema_version: Option<u32>,
    /// When the run began, as in RFC 3339.
    pub started: Option<String>,
    /// The same in the two files of an A/B run, whose samples were taken in pairs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairing: Option<String>,
    #[serde(flatten)]
    pub build: Option<Build>,
    pub machine: Option<Machine>,
    pub settings: Option<Settings>,
    #[serde(default)]
    pub suite: Suite,
    #[serde(default)]
    pub warehouse: PathBuf,
    #[serde(default)]
    pub loads: Vec<Load>,
    pub results: Vec<Entry>,
}

/// The suite's conditions. A case may have others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub scale: f64,
    pub seed: u64,
    pub cache: Cache,
    pub io: Io,
    pub direct: bool,
    pub threads: NonZeroUsize,
    pub memory_limit_bytes: Option<usize>,
}

/// How the loading of one table went.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    pub table: String,
    pub engine: Engine,
    pub fingerprint: String,
    pub rows: u64,
    pub bytes: u64,
    /// The median of the samples.
    pub seconds: f64,
    pub samples: Vec<f64>,
    pub peak_rss_bytes: u64,
    /// Only the operators tell.
    pub bytes_spilled: Option<u64>,
    /// The version of what loaded it.
    pub build: String,
    pub threads: usize,
    pub memory_limit_bytes: Option<usize>,
    /// Whether an earlier run did it.
    pub kept: bool,
}

/// How one case went.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub id: CaseId,
    #[serde(flatten)]
    pub measurement: Measurement,
    /// The time to load the tables that it reads, and their size.
    #[serde(default)]
    pub load_seconds: f64,
    #[serde(default)]
    pub stored_bytes: u64,
    /// Of each table that it reads, joined by `-`.
    pub fingerprint: Option<String>,
    /// Of its engine.
    pub version: Option<String>,
    pub case: Option<Case>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Finished,
    /// It ran out of time.
    Stopped,
    /// It cannot be done here: a peer is not installed, or the tables rule the strategy out.
    Skipped,
    /// It gave an error or a wrong answer.
    Failed,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Measurement {
    pub status: Status,
    /// Why it was skipped or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// There is one only if it finished.
    pub answer: Option<String>,
    /// Every sample, or the time until it was stopped.
    #[serde(default)]
    pub seconds: Vec<f64>,
    /// How long it would have taken had it not been stopped, if that can be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_seconds: Option<f64>,
    #[serde(default)]
    pub peak_rss_bytes: u64,
    #[serde(default)]
    pub counters: Counts,
    /// The counts that are the same in every run of one build, on any machine.
    #[serde(default)]
    pub exact_counters: Counts,
}

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: Option<u32>,
        }
        let name = path.display();
        ensure!(
            read_json::<Versioned>(path)?.schema_version <= Some(SCHEMA_VERSION),
            "{name} is from a newer tenon-bench; read it with that one"
        );
        let results: Self = read_json(path)?;
        ensure!(!results.results.is_empty(), "{name} has no results");
        for Entry { id, measurement, case, .. } in &results.results {
            let mut times = measurement.seconds.iter().chain(&measurement.estimated_seconds);
            ensure!(times.all(|time| *time >= 0.0), "{name} has a negative time for {id}");
            case.iter().try_for_each(Case::check).with_context(|| format!("{name}: {id}"))?;
        }
        Ok(results)
    }

    /// The plan that gave these results.
    pub fn plan(&self) -> Result<Plan> {
        let cases = self.results.iter().map(|entry| Some((entry.id.clone(), entry.case.clone()?)));
        let (cases, settings) = (cases.collect::<Option<_>>().zip(self.settings))
            .context("the file does not record its cases, so it cannot be run again")?;
        Plan { suite: self.suite.clone(), settings, cases }.check()
    }

    /// Fails if a case did.
    pub fn check_for_failures(&self) -> Result<()> {
        let failed = self.results.iter().filter(|entry| entry.measurement.status == Status::Failed);
        let failures = Vec::from_iter(failed.map(|entry| {
            format!("{}: {}", entry.id, entry.measurement.reason.as_deref().unwrap_or_default())
        }));
        ensure!(failures.is_empty(), failures.join("\n"));
        Ok(())
    }
}

impl Load {
    pub fn is_of_same_table(&self, other: &Self) -> bool {
        (self.engine, &self.table, &self.fingerprint)
            == (other.engine, &other.table, &other.fingerprint)
    }

    /// Whether it writes the same bytes every time. Several threads interleave their rows by chance.
    pub fn is_repeatable(&self) -> bool {
        self.engine == Engine::Operators && self.threads == 1
    }

    /// The table, with its engine if that is not the usual one.
    pub fn label(&self) -> String {
        match self.engine {
            Engine::Operators => self.table.clone(),
            engine => format!("{} in {engine}", self.table),
        }
    }
}

impl Entry {
    /// A case that has not been run yet.
    pub fn new(id: &CaseId, case: &Case) -> Self {
        Self {
            id: id.clone(),
            measurement: Measurement::default(),
            load_seconds: 0.0,
            stored_bytes: 0,
            fingerprint: None,
            version: None,
            case: Some(case.clone()),
        }
    }

    pub fn reads(&self, load: &Load) -> bool {
        self.case.as_ref().zip(self.fingerprint.as_ref()).is_some_and(|(case, fingerprints)| {
            let mut tables = case.inputs().map(Table::name).zip(fingerprints.split('-'));
            case.engine == load.engine
                && tables.any(|(name, fingerprint)| {
                    name == load.table && fingerprint == load.fingerprint
                })
        })
    }
}

impl Measurement {
    /// Adds later samples. If those did not finish, they alone count.
    pub fn absorb(&mut self, later: Self) {
        if later.status != Status::Finished {
            *self = later;
            return;
        }
        self.answer = later.answer;
        self.seconds.extend(later.seconds);
        self.peak_rss_bytes = self.peak_rss_bytes.max(later.peak_rss_bytes);
        self.counters.extend(later.counters);
        self.exact_counters.extend(later.exact_counters);
    }

    pub fn without_times(status: Status, reason: String) -> Self {
        Self { status, reason: Some(reason), ..Self::default() }
    }

    /// Its samples, if it finished.
    pub fn summary(&self) -> Option<Summary> {
        Summary::of(&self.seconds).filter(|_| self.status == Status::Finished)
    }

    /// The time to an answer: the median, or the estimate.
    pub fn typical_seconds(&self) -> Option<f64> {
        self.summary().map(|summary| summary.median).or(self.estimated_seconds)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl From<&Case> for Settings {
    fn from(case: &Case) -> Self {
        let &Case { scale, seed, cache, io, direct, threads, memory_limit, .. } = case;
        Self { scale, seed, cache, io, direct, threads, memory_limit_bytes: memory_limit }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "scale {}, seed {}, {} cache, {}{}, {}, memory limit {}",
            self.scale,
            self.seed,
            if self.cache == Cache::Warm { "warm" } else { "cold" },
            IoPath::from(self.io),
            if self.direct { " with O_DIRECT" } else { "" },
            units::counted(self.threads.get() as u64, "thread"),
            self.memory_limit_bytes.map_or("auto".into(), |bytes| units::bytes(bytes as u64)),
        )
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_text(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// Writes a file, and makes its folder if need be.
pub fn write_text(path: &Path, text: &str) -> Result<()> {
    let write =
        || path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    write().with_context(|| format!("cannot write {}", path.display()))
}
