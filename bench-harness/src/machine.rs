//! What Linux tells about this machine and this process.

use std::fs;

use anyhow::{Context, Result};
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
}

/// Tells this build from others: a checksum of the executable.
pub fn build() -> Result<String> {
    let bytes = fs::read(EXECUTABLE).with_context(|| format!("cannot read {EXECUTABLE}"))?;
    Ok(format!("{:08x}", crc32fast::hash(&bytes)))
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
