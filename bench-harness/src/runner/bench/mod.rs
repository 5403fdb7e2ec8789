//! One build's part in a run: its tables, its workers and its results.

mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::json;
use tenon_join::Strategy;

use super::process::Process;
use super::progress::Progress;
use super::store::{self, Store};
use super::{HUGE_PAGES, peers};
use crate::cli::{Reload, Tools};
use crate::machine::{self, Build, Machine};
use crate::results::{Entry, Measurement, Results, SCHEMA_VERSION, Settings, Status};
use crate::suite::{Case, CaseId, Engine, Plan, Query, digest};
use crate::worker::{Facts, Job, PROTOCOL, Site, Task};

/// The counters that do not depend on how threads share the work or on the order of rows.
const ALWAYS_EXACT: [&str; 2] = ["rows_shuffled", "pairs_compared"];
const HUGE_PAGES_LIMIT_MIN: usize = 1 << 30;

pub struct Bench {
    executable: PathBuf,
    python: PathBuf,
    reload: Reload,
    settings: Settings,
    store: Store,
    /// Each engine's version, or why it cannot be used.
    versions: BTreeMap<Engine, Result<String, String>>,
    /// By [`question`].
    facts: BTreeMap<String, Facts>,
    /// The tables that need no loading in this round, by their records.
    provided: BTreeSet<PathBuf>,
    /// Where the tables of the suite's own scale are.
    pub folder: PathBuf,
    /// Has an entry for each of the plan's cases, in their order.
    pub results: Results,
}

impl Bench {
    /// Gets ready to run a plan on the build of the harness at `executable`.
    pub fn new(plan: &Plan, executable: &Path, dir: &Path, tools: &Tools) -> Result<Self> {
        let real = fs::canonicalize(executable).unwrap_or_else(|_| executable.to_owned());
        let tenon = tools.tenon.clone().unwrap_or_else(|| real.with_file_name("tenon"));
        let mut store = Store::new(dir, &tenon)?;
        // Workers start in other folders. A bare name is looked up in PATH.
        let is_path = tools.python.components().count() > 1;
        let python =
            if is_path { std::path::absolute(&tools.python)? } else { tools.python.clone() };
        let usual = plan.cases.iter().find(|(_, case)| case.scale == plan.settings.scale);
        let site = store.site(&usual.unwrap_or(&plan.cases[0]).1)?;
        let mut bench = Self {
            executable: std::path::absolute(executable)?,
            python,
            reload: if plan.suite.gated { Reload::Always } else { tools.reload },
            settings: plan.settings,
            store,
            versions: BTreeMap::new(),
            facts: BTreeMap::new(),
            provided: BTreeSet::new(),
            folder: site.folder.clone(),
            results: Results {
                schema_version: Some(SCHEMA_VERSION),
                started: Some(machine::now()),
                pairing: None,
                build: None,
                machine: Some(Machine::this()?),
                settings: Some(plan.settings),
                suite: plan.suite.clone(),
                warehouse: site.case.warehouse.clone().unwrap_or_else(|| site.home()),
                loads: Vec::new(),
                results: plan.cases.iter().map(|(id, case)| Entry::new(id, case)).collect(),
            },
        };
        let build: Build = bench.call(&site, Task::Identify, &Progress::start(None))?;
        bench.versions.insert(Engine::Operators, Ok(build.build.clone()));
        bench.results.build = Some(build);
        Ok(bench)
    }

    /// Finds out whether a case can be run here, and what its answer must be. A way of reading
    /// files that cannot be had is an error, unless it is only one point of a sweep.
    pub fn prepare(
        &mut self,
        at: usize,
        (id, case): &(CaseId, Case),
        progress: &Progress,
    ) -> Result<()> {
        let site = self.store.site(case)?;
        let version = match store::check_reading(&site) {
            Ok(()) => self.version(&site, progress)?,
            Err(error) if id.point.is_empty() => return Err(error),
            Err(error) => Err(format!("{error:#}")),
        };
        match version {
            Ok(version) => {
                let fingerprints = self.facts(&site, progress)?.fingerprints.join("-");
                let entry = &mut self.results.results[at];
                (entry.version, entry.fingerprint) = (Some(version), Some(fingerprints));
            }
            Err(reason) => self.record(at, Measurement::without_times(Status::Skipped, reason)),
        }
        Ok(())
    }

    /// Whether a case has finished every time so far.
    pub fn is_running(&self, at: usize) -> bool {
        self.results.results[at].measurement.status == Status::Finished
    }

    /// Starts a process that times a case.
    pub fn start_timing(&mut self, case: &Case) -> Result<Process> {
        let site = self.store.site(case)?;
        Process::start(self.command(&site, Task::Measure)?)
    }

    /// Puts a sample's rows in short, and fails if they are wrong. Where nobody knows the right
    /// answer, the first one stands.
    pub fn check(&mut self, case: &Case, mut sample: Measurement) -> Result<Measurement> {
        sample.answer = sample.answer.as_deref().map(digest);
        if let Some((answer, facts)) =
            sample.answer.as_ref().zip(self.facts.get_mut(&question(case)))
        {
            let right = facts.answer.get_or_insert_with(|| answer.clone());
            ensure!(answer == right, "wrong answer: {answer:?} where {right:?} was expected");
        }
        Ok(sample)
    }

    /// Adds what one process measured to a case's entry.
    pub fn record(&mut self, at: usize, taken: Measurement) {
        let Results { loads, results, suite, .. } = &mut self.results;
        let entry = &mut results[at];
        entry.measurement.absorb(taken);
        let loads = Vec::from_iter(loads.iter().filter(|load| entry.reads(load)));
        entry.load_seconds = loads.iter().map(|load| load.seconds).sum();
        entry.stored_bytes = loads.iter().map(|load| load.bytes).sum();

        let Some(case) = &entry.case else { return };
        // Only a gated suite is sure to read tables that this build wrote, under these settings.
        let is_repeatable =
            suite.gated && case.threads.get() == 1 && loads.iter().all(|load| load.is_repeatable());
        let is_exact = |name: &str| is_repeatable || ALWAYS_EXACT.contains(&name);
        entry.measurement.exact_counters.retain(|name, _| is_exact(name));
    }

    /// The version of the site's engine, or why it is skipped. Only a peer may be missing.
    fn version(&mut self, site: &Site, progress: &Progress) -> Result<Result<String, String>> {
        let engine = site.case.engine;
        if !self.versions.contains_key(&engine) {
            let version = match self.call(site, Task::Version, progress) {
                Err(error) if engine.is_peer() => Err(format!("{error:#}")),
                version => Ok(version?),
            };
            self.versions.insert(engine, version);
        }
        Ok(self.versions[&engine].clone())
    }

    fn facts(&mut self, site: &Site, progress: &Progress) -> Result<&Facts> {
        let question = question(&site.case);
        if !self.facts.contains_key(&question) {
            progress.step("working out the right answer");
            self.facts.insert(question.clone(), self.call(site, Task::Describe, progress)?);
        }
        Ok(&self.facts[&question])
    }

    fn call<T: DeserializeOwned>(&self, site: &Site, task: Task, progress: &Progress) -> Result<T> {
        Process::start(self.command(site, task)?)?.receive(progress)
    }

    fn command(&self, site: &Site, task: Task) -> Result<Command> {
        let case = &site.case;
        if case.engine.is_peer() && matches!(task, Task::Version | Task::Load(_) | Task::Measure) {
            return peers::command(&self.python, site, task);
        }
        // Sorts and hash tables gain from huge pages. A merge or a scan would only double its
        // resident memory with pages that it never uses, and a small memory limit has no room for
        // them.
        let streams = matches!(task, Task::Measure) && case.strategy == Strategy::Smb;
        let is_frugal = case.memory_limit.is_some_and(|limit| limit < HUGE_PAGES_LIMIT_MIN);
        let job = serde_json::to_string(&Job { protocol: PROTOCOL, task, site: site.clone() })?;
        let mut command = Command::new(&self.executable);
        command.arg0("tenon-bench").args(["worker", &job]);
        command.env(HUGE_PAGES, if streams || is_frugal { "0" } else { "1" });
        Ok(command)
    }
}

/// Is equal for cases that have the same rows and the same answer.
fn question(case: &Case) -> String {
    let Case { query, scale, seed, keys, skew, warehouse, tables, key, .. } = case;
    let own = (*query == Query::Own).then_some((warehouse, tables, key));
    json!([query, scale, seed, keys, skew, own]).to_string()
}
