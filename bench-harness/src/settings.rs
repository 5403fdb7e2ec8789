//! The conditions of a run, with every default filled in.

use std::fmt;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tenon_datasets::{Keys, Users};
use tenon_storage::disk::{IoPath, OsDisk};
use tenon_storage::{Options, Warehouse};

use crate::{cli, units};

/// The big table's rows in the published experiment.
const FULL_SIZE: f64 = 50e6;
/// Keeps a whole default run under 4 GiB.
const DEFAULT_MEMORY_LIMIT_MAX: usize = 4 << 30;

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

impl From<Io> for IoPath {
    fn from(io: Io) -> Self {
        match io {
            Io::IoUring => Self::IoUring,
            Io::Pread => Self::Pread,
        }
    }
}

/// Two runs can be compared only if these are equal.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub scale: f64,
    pub seed: u64,
    pub cache: Cache,
    pub io: Io,
    pub direct: bool,
    pub threads: usize,
    pub memory_limit_bytes: usize,
}

impl Settings {
    /// Fills in the defaults, and fails if what is asked for cannot be had.
    pub fn resolve(options: &cli::Options) -> Result<Self> {
        let cache = options.cache.unwrap_or(if options.direct { Cache::Cold } else { Cache::Warm });
        ensure!(
            cache == Cache::Cold || !options.direct,
            "--direct reads past the page cache, so it cannot be had with --cache warm"
        );
        let disk = OsDisk::new(options.io.map(IoPath::from), options.direct)?;
        let defaults = Warehouse::open(".", Options::default())?;
        let memory_limit = defaults.engine().memory().capacity().min(DEFAULT_MEMORY_LIMIT_MAX);
        let settings = Self {
            scale: options.scale,
            seed: options.seed,
            cache,
            io: if disk.io_path() == IoPath::IoUring { Io::IoUring } else { Io::Pread },
            direct: options.direct,
            threads: options.threads.map_or(defaults.engine().threads(), usize::from),
            memory_limit_bytes: options.memory_limit.unwrap_or(memory_limit),
        };
        settings.users(Keys::Dense).map(|_| settings)
    }

    /// The generator of tables with these keys.
    pub fn users(&self, keys: Keys) -> Result<Users> {
        Users::new(keys, (self.scale * FULL_SIZE).round() as u64, self.seed).with_context(|| {
            let (least, most) = Users::BIG_ROWS.into_inner();
            let [least, most] = [least, most].map(|rows| rows as f64 / FULL_SIZE);
            format!("--scale must be between {least} and {most}")
        })
    }

    pub fn engine_options(&self) -> Options {
        Options {
            threads: Some(self.threads),
            memory_limit: Some(self.memory_limit_bytes),
            io_path: Some(self.io.into()),
            direct: self.direct,
            ..Options::default()
        }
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
            units::counted(self.threads as u64, "thread"),
            units::bytes(self.memory_limit_bytes as u64),
        )
    }
}
