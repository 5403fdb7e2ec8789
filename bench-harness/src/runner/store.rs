//! The folders in which tables are kept from run to run.
//!
//! ```text
//! DIR/scale-1-seed-1/
//!     made-by-tenon-bench   marks the folder as the harness's, and is locked during a run
//!     loads/big.json        written once the table's load has finished
//!     warehouse/big/        the operators' tables; every other engine has a folder of its name
//!     parquet/big/          the rows, for the engines that load files
//!     spills/
//! ```

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::suite::{Cache, Case, Query};
use crate::worker::{Site, cache};

const MARKER: &str = "made-by-tenon-bench";

/// The folders of a run, which no other run uses meanwhile.
pub struct Store {
    dir: PathBuf,
    tenon: PathBuf,
    locks: BTreeMap<PathBuf, File>,
}

impl Store {
    pub fn new(dir: &Path, tenon: &Path) -> Result<Self> {
        let (dir, tenon) = (std::path::absolute(dir)?, std::path::absolute(tenon)?);
        Ok(Self { dir, tenon, locks: BTreeMap::new() })
    }

    /// Claims the folder for a case's tables.
    pub fn site(&mut self, case: &Case) -> Result<Site> {
        let folder = self.dir.join(match case.query {
            Query::Own => "own".to_owned(),
            _ => format!("scale-{}-seed-{}", case.scale, case.seed),
        });
        let site = Site { case: case.clone(), folder, tenon: self.tenon.clone() };
        if !self.locks.contains_key(&site.folder) {
            let lock = claim(&site.folder)
                .with_context(|| format!("cannot keep the tables in {}", site.folder.display()))?;
            self.locks.insert(site.folder.clone(), lock);
            files::remove(&site.spills(), fs::remove_dir_all)?;
        }
        Ok(site)
    }
}

/// Fails if the site's way of reading files cannot be had, which is better known before the loads.
pub fn check_reading(site: &Site) -> Result<()> {
    site.case.check_io()?;
    if site.case.cache == Cache::Cold {
        cache::evict(&site.folder.join(MARKER))?;
    }
    Ok(())
}

pub fn default_dir() -> Result<PathBuf> {
    if env::var_os("CARGO").is_some()
        && let Some(target) = env::current_exe()?.ancestors().nth(2)
    {
        return Ok(target.join("tenon-bench"));
    }
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder to keep tables in; give --dir")?.join("tenon-bench"))
}

/// Makes the folder, or finds that the harness made it, and locks it.
fn claim(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder)?;
    let marker = folder.join(MARKER);
    ensure!(
        marker.exists() || fs::read_dir(folder)?.next().is_none(),
        "it holds files that tenon-bench did not make; move them, or choose another --dir"
    );
    fs::write(&marker, "This folder holds generated tables, and is safe to delete.\n")?;
    let lock = File::open(marker)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!("another run is using it; wait for that, or choose another --dir")
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
