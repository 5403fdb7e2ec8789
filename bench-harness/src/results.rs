//! The results file. Reading one needs only each result's names, status and seconds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tenon_storage::Counters;

use crate::machine::Machine;
use crate::settings::Settings;
use crate::statistics::Summary;

/// Raised when a field changes its meaning. Adding a field leaves it.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub schema_version: Option<u32>,
    pub build: Option<String>,
    pub machine: Option<Machine>,
    pub settings: Option<Settings>,
    #[serde(default)]
    pub warehouse: PathBuf,
    #[serde(default)]
    pub loads: Vec<Load>,
    pub results: Vec<Entry>,
}

/// How the loading of one table went.
#[derive(Serialize, Deserialize)]
pub struct Load {
    pub table: String,
    pub rows: u64,
    pub bytes: u64,
    /// Includes generating the rows.
    pub seconds: f64,
    pub peak_rss_bytes: u64,
    pub bytes_spilled: u64,
    pub build: String,
    pub threads: usize,
    pub memory_limit_bytes: usize,
    /// Whether an earlier run did it.
    pub kept: bool,
}

/// One workload under one strategy.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub workload: String,
    pub strategy: String,
    /// The time to load the two tables that it reads.
    #[serde(default)]
    pub load_seconds: f64,
    #[serde(flatten)]
    pub measurement: Measurement,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Finished,
    Stopped,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub status: Status,
    /// There is none if it was stopped.
    pub answer: Option<String>,
    /// Every sample, or the time until it was stopped.
    pub seconds: Vec<f64>,
    /// How long it would have taken had it not been stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_seconds: Option<f64>,
    #[serde(default)]
    pub peak_rss_bytes: u64,
    /// What the kernel fetched from storage during the last sample, if the cache was cold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes_read: Option<u64>,
    #[serde(flatten)]
    pub work: Work,
}

impl Measurement {
    /// The time to an answer: the median, or the estimate.
    pub fn typical_seconds(&self) -> f64 {
        self.estimated_seconds.unwrap_or_else(|| Summary::of(&self.seconds).median)
    }
}

/// What the engine counted during the last sample.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub bytes_read: u64,
    pub bytes_shuffled: u64,
    pub bytes_spilled: u64,
    pub rows_sorted: u64,
    pub pairs_compared: u64,
}

impl From<&Counters> for Work {
    fn from(counters: &Counters) -> Self {
        Self {
            bytes_read: counters.bytes_read.get(),
            bytes_shuffled: counters.bytes_shuffled.get(),
            bytes_spilled: counters.bytes_spilled.get(),
            rows_sorted: counters.rows_sorted.get(),
            pairs_compared: counters.pairs_compared.get(),
        }
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Writes a file, and makes its folder if need be.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        anyhow::Ok(fs::write(path, serde_json::to_string_pretty(value)? + "\n")?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
