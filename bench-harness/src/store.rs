//! The folder in which tables are kept from run to run.
//!
//! ```text
//! DIR/scale-1-seed-1/
//!     made-by-tenon-bench   marks the folder as the harness's, and is locked during a run
//!     loads/big.json        written once the table's load has finished
//!     warehouse/big/
//!     spills/
//! ```

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tenon_storage::{Options, Snapshot, Warehouse};

use crate::child::Job;
use crate::load::LoadJob;
use crate::results::{Load, read_json, write_json};
use crate::settings::{Cache, Settings};
use crate::workload::StoredTable;
use crate::{cache, cli, machine};

const MARKER: &str = "made-by-tenon-bench";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Reload {
    /// If another build of tenon-bench loaded them
    NewBuild,
    Always,
    /// Even if another build loaded them
    Never,
}

/// Where the tables are and how to open them, which is all that a child process needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub folder: PathBuf,
    pub settings: Settings,
}

impl Site {
    pub fn warehouse(&self) -> PathBuf {
        self.folder.join("warehouse")
    }

    fn spills(&self) -> PathBuf {
        self.folder.join("spills")
    }

    pub fn open(&self) -> tenon_storage::Result<Warehouse> {
        let options = Options { temp_dir: Some(self.spills()), ..self.settings.engine_options() };
        Warehouse::open(self.warehouse(), options)
    }

    pub fn snapshot(&self, table: StoredTable) -> tenon_storage::Result<Snapshot> {
        self.open()?.table(table.name().as_str())?.snapshot()
    }
}

/// The tables of one scale and seed, which no other run uses meanwhile.
pub struct Store {
    pub site: Site,
    pub build: String,
    reload: Reload,
    _lock: File,
}

impl Store {
    pub fn open(options: &cli::Options) -> Result<Self> {
        let settings = Settings::resolve(options)?;
        let dir = options.dir.clone().map_or_else(default_dir, Ok)?;
        let name = format!("scale-{}-seed-{}", settings.scale, settings.seed);
        let folder = std::path::absolute(dir.join(name))?;
        let lock = claim(&folder)
            .with_context(|| format!("cannot keep the tables in {}", folder.display()))?;
        if settings.cache == Cache::Cold {
            // Better to fail now than after the loads.
            cache::evict(&folder.join(MARKER))?;
        }
        let site = Site { folder, settings };
        remove(&site.spills(), fs::remove_dir_all)?;
        Ok(Self { site, build: machine::build()?, reload: options.reload, _lock: lock })
    }

    /// Loads a table unless it is kept from an earlier run, and tells how its load went.
    pub fn provide(&self, table: StoredTable) -> Result<Load> {
        let name = table.name();
        let record = self.site.folder.join("loads").join(format!("{name}.json"));
        if let Some(load) = read_json(&record).ok().filter(|load| self.can_keep(table, load)) {
            return Ok(Load { kept: true, ..load });
        }
        // The record goes first and comes back last, so that an interrupted load is done again.
        remove(&record, fs::remove_file)?;
        remove(&self.site.warehouse().join(&name), fs::remove_dir_all)?;
        let job = Job::Load(LoadJob { site: self.site.clone(), table });
        let load = job.spawn(&format!("loading {name}"))?;
        write_json(&record, &load)?;
        Ok(load)
    }

    fn can_keep(&self, table: StoredTable, load: &Load) -> bool {
        let wanted = match self.reload {
            Reload::NewBuild => load.build == self.build,
            Reload::Always => false,
            Reload::Never => true,
        };
        let as_loaded = |table: Snapshot| (table.rows(), table.bytes()) == (load.rows, load.bytes);
        wanted && self.site.snapshot(table).is_ok_and(as_loaded)
    }
}

fn default_dir() -> Result<PathBuf> {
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

/// Removes something that may not exist.
fn remove<'a>(path: &'a Path, how: fn(&'a Path) -> io::Result<()>) -> Result<()> {
    match how(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
    }
}
