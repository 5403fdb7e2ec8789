//! What Linux tells about this machine, this process and this executable.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use chrono::{SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use tenon_storage::VectorLevel;

/// The running program, even if its file has since been replaced.
pub const EXECUTABLE: &str = "/proc/self/exe";

#[derive(Clone, Serialize, Deserialize)]
pub struct Machine {
    /// Some architectures do not name the model.
    pub cpu: Option<String>,
    pub vector_level: String,
    pub kernel: String,
}

impl Machine {
    pub fn this() -> Result<Self> {
        Ok(Self {
            cpu: field("/proc/cpuinfo", "model name").ok(),
            vector_level: VectorLevel::best().to_string(),
            kernel: read("/proc/sys/kernel/osrelease")?.trim().to_owned(),
        })
    }

    /// What times depend on most.
    pub fn processor(&self) -> String {
        format!("{} ({})", self.cpu.as_deref().unwrap_or("unnamed CPU"), self.vector_level)
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, Linux {}", self.processor(), self.kernel)
    }
}

/// Where an executable of the harness came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Build {
    /// Its checksum.
    pub build: String,
    /// There is none outside a git checkout.
    pub commit: Option<String>,
    pub compiler: String,
    pub optimised: bool,
}

impl Build {
    pub fn this() -> Result<Self> {
        Ok(Self {
            build: checksum(Path::new(EXECUTABLE))?,
            commit: option_env!("TENON_COMMIT").map(str::to_owned),
            compiler: env!("TENON_COMPILER").to_owned(),
            optimised: !cfg!(debug_assertions),
        })
    }
}

/// The start of a commit's hash, and whether the checkout had been changed.
pub fn short_commit(commit: &str) -> String {
    let dirty = if commit.ends_with("-dirty") { "+" } else { "" };
    commit.chars().take(7).chain(dirty.chars()).collect()
}

/// The time, as in RFC 3339.
pub fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// A file's CRC32.
pub fn checksum(path: &Path) -> Result<String> {
    let read = || {
        let (mut file, mut hasher) = (BufReader::new(File::open(path)?), crc32fast::Hasher::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.update(bytes);
            file.consume(file.buffer().len());
        }
        io::Result::Ok(format!("{:08x}", hasher.finalize()))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The most memory that this process has had resident.
pub fn peak_rss_bytes() -> Result<u64> {
    Ok(field("/proc/self/status", "VmHWM")?.trim_end_matches(" kB").parse::<u64>()? << 10)
}

/// The bytes that this process has fetched from storage rather than from the page cache.
pub fn disk_bytes_read() -> Result<u64> {
    Ok(field("/proc/self/io", "read_bytes")?.parse()?)
}

/// The value on a line of the form `name: value`.
fn field(path: &str, name: &str) -> Result<String> {
    let text = read(path)?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let found = fields.find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("{path} has no {name}"))?.1.trim().to_owned())
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {path}"))
}
