//! Suites, and the plan of a run: the cases that the command line chooses from one.

mod case;
mod file;
mod query;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use case::{Cache, Case, Engine, Io, Keys, Seconds};
pub use file::layer;
pub use query::{Query, digest, number_and_text};
pub use table::{Generator, Table};

use crate::cli::{Misuse, Selection};
use crate::results::Settings;

pub const EXPERIMENT: &str = "experiment";
pub const BUILT_IN: [(&str, &str); 7] = [
    (EXPERIMENT, include_str!("../../suites/experiment.toml")),
    ("sweeps", include_str!("../../suites/sweeps.toml")),
    ("ladder", include_str!("../../suites/ladder.toml")),
    ("own", include_str!("../../suites/own.toml")),
    ("peers", include_str!("../../suites/peers.toml")),
    ("gate", include_str!("../../suites/gate.toml")),
    ("scan", include_str!("../../suites/scan.toml")),
];

/// What there is to say about a suite, apart from its cases.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Suite {
    pub name: String,
    pub title: String,
    pub about: String,
    pub quick: bool,
    /// Whether its tables are loaded afresh in every round, so that loads can be judged too.
    pub gated: bool,
    /// How many processes each case is timed in, one after the other.
    pub rounds: usize,
    pub workloads: Vec<Workload>,
}

/// Cases that are shown together, because they do the same job in different ways.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub name: String,
    pub about: String,
    /// Whether each case improves on the one before, rather than competing with the first.
    pub steps: bool,
    /// The settings that it sweeps.
    pub swept: Vec<String>,
    /// By the name of a case.
    pub published: BTreeMap<String, Published>,
}

/// What others reported for the same step.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Published {
    pub says: String,
    /// The name of its bar.
    pub label: Option<String>,
    /// The time at scale 1.
    pub seconds: Option<f64>,
    /// Whether that includes loading the tables.
    #[serde(default)]
    pub with_load: bool,
    /// Whether it was stopped at that time.
    #[serde(default)]
    pub stopped: bool,
}

/// Names a case within its suite.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CaseId {
    pub workload: String,
    /// The values of the settings that the workload sweeps.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub point: String,
    /// The case's name, which is its strategy or engine unless it was given one.
    pub strategy: String,
}

/// All that a run is to do.
pub struct Plan {
    pub suite: Suite,
    pub settings: Settings,
    pub cases: Vec<(CaseId, Case)>,
}

/// The text of a built-in suite.
pub fn built_in(name: &str) -> Result<&'static str> {
    let found = BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text);
    let names = BUILT_IN.map(|(name, _)| name).join(", ");
    Ok(found.ok_or_else(|| Misuse(format!("there is no suite {name}; the suites are {names}")))?)
}

impl Plan {
    pub fn choose(selection: &Selection) -> Result<Self> {
        let (given, path) = (&selection.suite, Path::new(&selection.suite));
        let text = match path.extension() {
            Some(_) => fs::read_to_string(path).with_context(|| format!("cannot read {given}"))?,
            None => built_in(given)?.to_owned(),
        };
        let mut plan = Self::read(&text, selection).with_context(|| format!("suite {given}"))?;
        plan.suite.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        plan.keep("workload", &selection.workloads, |id, _| vec![id.workload.clone()])?;
        plan.keep("strategy", &selection.strategies, |id, case| {
            let engine = (case.engine != Engine::Operators).then(|| case.engine.to_string());
            engine.into_iter().chain([id.strategy.clone()]).collect()
        })?;
        plan.check()
    }

    /// Fails unless every case can be run, and has a name to itself.
    pub fn check(self) -> Result<Self> {
        ensure!(
            !self.cases.is_empty(),
            "the suite has no case; add a [[workload]] with strategies"
        );
        let mut seen = BTreeSet::new();
        for (id, case) in &self.cases {
            ensure!(seen.insert(id), "there are two cases `{id}`; give each a name of its own");
            case.check().with_context(|| id.to_string())?;
        }
        Ok(self)
    }

    /// Keeps the cases that go by one of the `wanted` names, if any are given.
    fn keep(
        &mut self,
        kind: &str,
        wanted: &[String],
        names: impl Fn(&CaseId, &Case) -> Vec<String>,
    ) -> Result<()> {
        let known = BTreeSet::from_iter(self.cases.iter().flat_map(|(id, case)| names(id, case)));
        if let Some(unknown) = wanted.iter().find(|name| !known.contains(*name)) {
            let known = Vec::from_iter(known).join(", ");
            bail!(Misuse(format!("there is no {kind} {unknown} here; choose from {known}")));
        }
        self.cases.retain(|(id, case)| {
            wanted.is_empty() || names(id, case).iter().any(|name| wanted.contains(name))
        });
        Ok(())
    }
}

impl CaseId {
    /// The name within the workload.
    pub fn label(&self) -> String {
        match self.point.as_str() {
            "" => self.strategy.clone(),
            point => format!("{point}, {}", self.strategy),
        }
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.workload, self.label())
    }
}
