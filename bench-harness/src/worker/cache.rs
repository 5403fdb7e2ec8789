//! Taking files out of the page cache, which needs no privileges.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Advice, fadvise};
use tenon_storage::Snapshot;

use crate::machine;

/// Evicts a table's files, or fails if the file system keeps them in memory.
pub fn evict_table(table: &Snapshot) -> Result<()> {
    for (partition, files) in table.partitions() {
        files.iter().try_for_each(|file| evict(&table.folder(partition).join(file.name())))?;
    }
    Ok(())
}

/// Evicts one file. The kernel takes that as mere advice, so a read of one byte tests it.
pub fn evict(path: &Path) -> Result<()> {
    let attempt = || {
        let file = File::open(path)?;
        // Dirty pages cannot be dropped, and read-ahead would bring back more than the one page.
        file.sync_data()?;
        fadvise(&file, 0, None, Advice::Random)?;
        fadvise(&file, 0, None, Advice::DontNeed)?;
        let before = machine::disk_bytes_read()?;
        file.read_exact_at(&mut [0], file.metadata()?.len() / 2)?;
        ensure!(
            machine::disk_bytes_read()? > before,
            "its file system keeps it in memory; choose a --dir on a local disk"
        );
        Ok(fadvise(&file, 0, None, Advice::DontNeed)?)
    };
    attempt().with_context(|| format!("a cold cache cannot be had for {}", path.display()))
}
