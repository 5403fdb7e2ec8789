//! One point of settings: what is timed, on which tables, by which engine and how.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use tenon_datasets::Users;
use tenon_join::Strategy;
use tenon_storage::disk::{IoPath, OsDisk};
use tenon_storage::{Options, Warehouse};

use super::{Query, Table};
use crate::units;

/// The big table's rows in the published experiment.
pub const FULL_SIZE: f64 = 50e6;
/// Keeps a whole default run under 4 GiB.
const DEFAULT_MEMORY_LIMIT_MAX: usize = 4 << 30;

/// The fields are the settings of a suite's file, and docs/suites.md describes them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub engine: Engine,
    #[serde(with = "StrategyName")]
    pub strategy: Strategy,
    pub query: Query,
    /// Another way to ask the query, with the same answer.
    pub sql: Option<String>,
    /// The SQL engine's own settings.
    pub set: BTreeMap<String, String>,
    /// How often each phrase must occur in EXPLAIN.
    pub expect: BTreeMap<String, usize>,

    pub scale: f64,
    pub seed: u64,
    pub keys: Keys,
    pub skew: f64,
    pub buckets: [NonZeroU32; 2],
    pub appends: NonZeroU32,

    /// Where the user's own tables are.
    pub warehouse: Option<PathBuf>,
    pub tables: Vec<String>,
    /// Each is a column of both tables, or `left=right`.
    pub key: Vec<String>,
    /// Whether sorted copies of their key columns are joined in their place.
    pub copy: bool,

    pub cache: Cache,
    pub io: Io,
    pub direct: bool,
    pub threads: NonZeroUsize,
    /// With none, the engine chooses.
    #[serde(deserialize_with = "memory_limit")]
    pub memory_limit: Option<usize>,

    pub runs: Option<NonZeroUsize>,
    pub sampling_seconds: Seconds,
    pub cartesian_budget: Seconds,
    pub time_limit: Seconds,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Tenon's public operators, in a warm process.
    #[default]
    Operators,
    /// The `tenon` command, as a whole process.
    Tenon,
    DuckDb,
    Polars,
    DataFusion,
    ClickHouse,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Strategy", rename_all = "kebab-case")]
enum StrategyName {
    Smb,
    BucketMap,
    Map,
    ReduceSide,
    Cartesian,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keys {
    Dense,
    Sparse,
    Skewed,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    Warm,
    Cold,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Io {
    IoUring,
    Pread,
}

/// A length of time, written as a number of seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Seconds(pub Duration);

impl Default for Case {
    fn default() -> Self {
        Self {
            engine: Engine::Operators,
            strategy: Strategy::Smb,
            query: Query::Count,
            sql: None,
            set: BTreeMap::new(),
            expect: BTreeMap::new(),
            scale: 1.0,
            seed: 1,
            keys: Keys::Skewed,
            skew: 1.0,
            buckets: [10, 5].map(|count| NonZeroU32::new(count).expect("it is not zero")),
            appends: NonZeroU32::MIN,
            warehouse: None,
            tables: Vec::new(),
            key: Vec::new(),
            copy: false,
            cache: Cache::Warm,
            io: Io::Pread,
            direct: false,
            threads: NonZeroUsize::MIN,
            memory_limit: None,
            runs: None,
            sampling_seconds: Seconds(Duration::from_secs(5)),
            cartesian_budget: Seconds(Duration::from_secs(10)),
            time_limit: Seconds(Duration::from_secs(300)),
        }
    }
}

impl Case {
    /// The defaults, with those that depend on the machine.
    pub fn for_this_machine() -> Result<Self> {
        let memory = Warehouse::open(".", Options::default())?.engine().memory().capacity();
        let has_ring = OsDisk::new(None, false)?.io_path() == IoPath::IoUring;
        Ok(Self {
            io: if has_ring { Io::IoUring } else { Io::Pread },
            threads: thread::available_parallelism()?,
            memory_limit: Some(memory.min(DEFAULT_MEMORY_LIMIT_MAX)),
            ..Self::default()
        })
    }

    /// Fails, with the reason, if the settings contradict each other.
    pub fn check(&self) -> Result<()> {
        let (least, most) = Users::BIG_ROWS.into_inner();
        ensure!(
            (least..=most).contains(&self.rows()),
            "the scale must be between {} and {}",
            least as f64 / FULL_SIZE,
            most as f64 / FULL_SIZE
        );
        ensure!(
            self.cache == Cache::Cold || !self.direct,
            "direct reads go past the page cache, so they cannot be had with a warm cache"
        );
        if self.engine == Engine::Operators {
            ensure!(
                self.query.runs_on_operators() && self.sql.is_none() && self.set.is_empty(),
                "it needs SQL, so give it engine = \"tenon\" or a peer"
            );
        } else {
            ensure!(
                !matches!(self.query, Query::Scan | Query::Own) && self.appends.get() == 1,
                "only engine = \"operators\" takes appends, and the queries scan and own"
            );
        }
        ensure!(
            self.engine == Engine::Tenon || self.expect.is_empty(),
            "only engine = \"tenon\" has a plan that `expect` can check"
        );
        ensure!(
            !self.engine.is_peer() || self.cache == Cache::Warm,
            "a cold cache cannot be had for a peer, which keeps caches of its own"
        );
        ensure!(
            self.query != Query::Own
                || (self.warehouse.is_some() && self.tables.len() == 2 && !self.key.is_empty()),
            "name your tables with --warehouse DIR --tables LEFT,RIGHT --key COLUMN"
        );
        self.users().map(drop)
    }

    /// Fails if this machine does not allow the case's way of reading files.
    pub fn check_io(&self) -> tenon_storage::Result<()> {
        OsDisk::new(Some(self.io.into()), self.direct).map(drop)
    }

    /// The rows of the bigger generated table.
    pub fn rows(&self) -> u64 {
        (self.scale * FULL_SIZE).round() as u64
    }

    pub fn skew_percent(&self) -> u32 {
        (self.skew * 100.0).round() as u32
    }

    pub fn users(&self) -> Result<Users> {
        let keys = match self.keys {
            Keys::Dense => tenon_datasets::Keys::Dense,
            Keys::Sparse => tenon_datasets::Keys::Sparse,
            Keys::Skewed => tenon_datasets::Keys::Skewed { percent: self.skew_percent() },
        };
        let users = Users::new(keys, self.rows(), self.seed).filter(|_| self.skew >= 0.0);
        users.with_context(|| {
            format!("{} cannot have a skew of {}", units::counted(self.rows(), "row"), self.skew)
        })
    }

    /// The tables that the query reads.
    pub fn inputs(&self) -> impl Iterator<Item = Table<'_>> + Clone {
        self.query.sides().iter().map(|&side| Table { case: self, side })
    }

    pub fn engine_options(&self) -> Options {
        Options {
            threads: Some(self.threads.get()),
            memory_limit: self.memory_limit,
            io_path: Some(self.io.into()),
            direct: self.direct,
            ..Options::default()
        }
    }
}

impl Engine {
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Operators | Self::Tenon)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl From<Io> for IoPath {
    fn from(io: Io) -> Self {
        match io {
            Io::IoUring => Self::IoUring,
            Io::Pread => Self::Pread,
        }
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        Duration::try_from_secs_f64(seconds).map(Self).or(Err(Self::EXPECTED))
    }
}

impl From<Seconds> for f64 {
    fn from(seconds: Seconds) -> Self {
        seconds.0.as_secs_f64()
    }
}

impl Seconds {
    const EXPECTED: &str = "expected a number of seconds, such as 10 or 0.5";

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        text.parse::<f64>().or(Err(Self::EXPECTED))?.try_into()
    }
}

/// Reads bytes, a size such as `"256MiB"`, or `"auto"`.
fn memory_limit<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
    let text =
        Option::<serde_json::Value>::deserialize(from)?.map(|value| super::file::spell(&value));
    let size = text.filter(|text| text != "auto");
    size.map(|size| units::parse_bytes(&size).map_err(D::Error::custom)).transpose()
}
