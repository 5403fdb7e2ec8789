//! Loading a build's tables, or finding that those of an earlier run will do.

use std::fs;

use anyhow::{Context, Result};

use super::Bench;
use crate::cli::Reload;
use crate::files;
use crate::results::{Load, Settings, read_json, write_json};
use crate::runner::progress::Progress;
use crate::statistics::Summary;
use crate::suite::{Case, Engine, Table};
use crate::worker::{self, Site, Task};

impl Bench {
    /// Has a gated suite's tables loaded again when they are next asked for.
    pub fn start_round(&mut self) {
        if self.results.suite.gated {
            self.provided.clear();
        }
    }

    /// Loads a table, unless it is there and may be kept. Cases share their tables, so a load has
    /// the suite's settings and not those of the case that happens to ask first.
    pub fn provide(&mut self, table: Table, progress: &Progress) -> Result<()> {
        let Settings { threads, memory_limit_bytes: memory_limit, io, .. } = self.settings;
        let set = Default::default();
        let case = &Case { threads, memory_limit, io, direct: false, set, ..table.case.clone() };
        let site = self.store.site(case)?;
        let mut fingerprints = case.inputs().zip(&self.facts(&site, progress)?.fingerprints);
        let fingerprint = fingerprints.find(|(input, _)| input.side == table.side);
        let wanted = Load {
            table: table.name(),
            engine: case.engine,
            fingerprint: fingerprint.expect("the case reads the table").1.clone(),
            build: self.version(&site, progress)?.map_err(anyhow::Error::msg)?,
            threads: threads.get(),
            memory_limit_bytes: memory_limit.filter(|_| !case.engine.is_peer()),
            ..Load::default()
        };
        let record = site.folder.join("loads").join(wanted.label().replace(' ', "-") + ".json");
        if !self.provided.insert(record.clone()) {
            return Ok(());
        }
        let load = match read_json(&record) {
            Ok(kept) if self.can_keep(&site, table, &kept, &wanted) => {
                Load { kept: true, fingerprint: wanted.fingerprint, ..kept }
            }
            _ => {
                // The record goes first and comes back last, so an interrupted load is done again.
                files::remove(&record, fs::remove_file)?;
                let load = self.load(&site, table, wanted, progress)?;
                write_json(&record, &load)?;
                load
            }
        };
        match self.results.loads.iter_mut().find(|known| known.is_of_same_table(&load)) {
            Some(known) => {
                known.samples.extend(load.samples);
                known.seconds = Summary::of(&known.samples).map_or(0.0, |samples| samples.median);
            }
            None => self.results.loads.push(load),
        }
        Ok(())
    }

    fn can_keep(&self, site: &Site, table: Table, kept: &Load, wanted: &Load) -> bool {
        let allowed = match self.reload {
            Reload::NewBuild => kept.build == wanted.build,
            Reload::Always => false,
            Reload::Never => true,
        };
        let is_intact = || {
            if site.case.engine.is_peer() {
                return site.home().exists();
            }
            let stored = site.open().and_then(|warehouse| worker::snapshot(&warehouse, table));
            stored.is_ok_and(|stored| (stored.rows(), stored.bytes()) == (kept.rows, kept.bytes))
        };
        // A record of the first schema has no fingerprint.
        let has_same_rows = kept.fingerprint.is_empty() || kept.fingerprint == wanted.fingerprint;
        allowed && has_same_rows && is_intact()
    }

    /// Has a worker load the table, and adds what it measured to what is known already.
    fn load(&self, site: &Site, table: Table, known: Load, progress: &Progress) -> Result<Load> {
        if site.case.engine != Engine::Operators {
            self.export(site, table, &known.fingerprint, progress)?;
        }
        let title = format!("loading {}", known.label());
        progress.step(&title);
        let Load { rows, bytes, seconds, peak_rss_bytes, bytes_spilled, .. } =
            self.call(site, Task::Load(table.side), progress).context(title)?;
        Ok(Load {
            rows,
            bytes,
            seconds,
            samples: vec![seconds],
            peak_rss_bytes,
            bytes_spilled,
            ..known
        })
    }

    /// Writes a table's Parquet files, unless they are there.
    fn export(
        &self,
        site: &Site,
        table: Table,
        fingerprint: &str,
        progress: &Progress,
    ) -> Result<()> {
        let folder = site.folder.join(Site::source(table));
        let record = folder.with_extension("json");
        if folder.exists() && read_json::<String>(&record).is_ok_and(|kept| kept == fingerprint) {
            return Ok(());
        }
        files::remove(&record, fs::remove_file)?;
        let title = format!("writing {} as Parquet", table.name());
        progress.step(&title);
        self.call::<()>(site, Task::Export(table.side), progress).context(title)?;
        write_json(&record, &fingerprint)
    }
}
