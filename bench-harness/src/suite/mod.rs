//! Suites: TOML files whose settings, in layers, make a list of cases.
//!
//! A case takes each setting from the last of these that has it: the defaults, the suite, the
//! workload, the case, the command line, and the point of the workload's sweep.

mod case;
mod query;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanCount;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use case::{Cache, Case, Engine, Io, Keys, Seconds};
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

type Layer = Map<String, Value>;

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

    fn read(text: &str, selection: &Selection) -> Result<Self> {
        let layers = Layers {
            quick: selection.quick,
            defaults: layer(Case::for_this_machine()?)?,
            command_line: selection.overrides.layer()?,
        };
        let mut top = layers.at_scale(toml::from_str(text)?)?;
        let rounds: Option<NonZeroUsize> = take(&mut top, "rounds")?;
        let mut suite = Suite {
            name: String::new(),
            title: take(&mut top, "title")?,
            about: take(&mut top, "about")?,
            quick: selection.quick,
            gated: take(&mut top, "gated")?,
            rounds: selection.rounds.or(rounds).map_or(1, usize::from),
            workloads: Vec::new(),
        };
        ensure!(
            !suite.gated || (top.contains_key("threads") && top.contains_key("memory_limit")),
            "a gated suite must set threads and memory_limit, so that no machine chooses them"
        );
        let workloads: Vec<Layer> = take(&mut top, "workload")?;
        let shared: Vec<Layer> = take(&mut top, "case")?;
        let mut cases = Vec::new();
        for workload in workloads {
            let mut settings = top.clone();
            settings.extend(layers.at_scale(workload)?);
            let name: String = take(&mut settings, "name")?;
            ensure!(!name.is_empty(), "every [[workload]] needs a name");
            let expanded = layers.expand(&name, settings, &shared, &mut cases);
            suite.workloads.push(expanded.with_context(|| format!("workload {name}"))?);
        }
        top.remove("strategies");
        Ok(Self { suite, settings: Settings::from(&layers.case(&[&top], &Layer::new())?), cases })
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

/// The layers that do not come from the file.
struct Layers {
    quick: bool,
    defaults: Layer,
    command_line: Layer,
}

impl Layers {
    /// Applies a level's `quick` table, or drops it.
    fn at_scale(&self, mut level: Layer) -> Result<Layer> {
        let quick: Layer = take(&mut level, "quick")?;
        level.extend(quick.into_iter().filter(|_| self.quick));
        Ok(level)
    }

    /// Adds each of a workload's cases at each point of its sweep.
    fn expand(
        &self,
        name: &str,
        mut settings: Layer,
        shared: &[Layer],
        cases: &mut Vec<(CaseId, Case)>,
    ) -> Result<Workload> {
        let sweep: BTreeMap<String, Vec<Value>> = take(&mut settings, "sweep")?;
        let swept = sweep.keys().map(|key| if key == "scale" { "rows" } else { key }.to_owned());
        let workload = Workload {
            name: name.to_owned(),
            about: take(&mut settings, "about")?,
            steps: take(&mut settings, "steps")?,
            swept: swept.collect(),
            published: take(&mut settings, "published")?,
        };
        let strategies: Vec<String> = take(&mut settings, "strategies")?;
        let strategies = strategies.into_iter().map(|name| layer(json!({ "strategy": name })));
        let own: Vec<Layer> = take(&mut settings, "case")?;
        let without: Vec<String> = take(&mut settings, "without")?;
        let levels = shared.iter().cloned().chain(own).map(|level| self.at_scale(level));
        let levels: Vec<Layer> = strategies.chain(levels).collect::<Result<_>>()?;

        for point in points(sweep) {
            for mut level in levels.iter().cloned() {
                let given: Option<String> = take(&mut level, "name")?;
                let case = self.case(&[&settings, &level], &point)?;
                let value = |(key, value): (&String, &Value)| match key.as_str() {
                    "scale" => HumanCount(case.rows()).to_string(),
                    _ => spell(value),
                };
                let id = CaseId {
                    workload: name.to_owned(),
                    point: Vec::from_iter(point.iter().map(value)).join(" "),
                    strategy: given.unwrap_or_else(|| match case.engine {
                        Engine::Operators => case.strategy.to_string(),
                        engine => engine.to_string(),
                    }),
                };
                if !without.contains(&id.strategy) {
                    cases.push((id, case));
                }
            }
        }
        Ok(workload)
    }

    fn case(&self, levels: &[&Layer], point: &Layer) -> Result<Case> {
        let mut settings = self.defaults.clone();
        for level in levels.iter().copied().chain([&self.command_line]) {
            self.apply(level, &mut settings)?;
        }
        let scale = settings["scale"].as_f64().unwrap_or(f64::NAN);
        self.apply(point, &mut settings)?;
        let mut case: Case = serde_json::from_value(settings.into())?;
        if point.contains_key("scale") {
            case.scale *= scale;
        }
        // Equal sizes then have equal scales, and so share their tables.
        case.scale = case.rows() as f64 / case::FULL_SIZE;
        case.warehouse = case.warehouse.map(std::path::absolute).transpose()?;
        Ok(case)
    }

    /// Takes settings one by one, so that an error can name its own.
    fn apply(&self, level: &Layer, settings: &mut Layer) -> Result<()> {
        for (key, value) in level {
            if !self.defaults.contains_key(key) {
                let known = Vec::from_iter(self.defaults.keys().cloned()).join(", ");
                bail!("there is no setting `{key}`; the settings are {known}");
            }
            let alone = serde_json::from_value::<Case>(json!({ key: value }));
            alone.with_context(|| format!("{key} cannot be {value}"))?;
            settings.insert(key.clone(), value.clone());
        }
        Ok(())
    }
}

/// Every combination of the swept values.
fn points(sweep: BTreeMap<String, Vec<Value>>) -> Vec<Layer> {
    sweep.into_iter().fold(vec![Layer::new()], |points, (key, values)| {
        let extended = |point: Layer| {
            let with =
                |value: &Value| point.clone().into_iter().chain([(key.clone(), value.clone())]);
            Vec::from_iter(values.iter().map(|value| with(value).collect()))
        };
        points.into_iter().flat_map(extended).collect()
    })
}

/// Removes a key that is no setting of a case, and reads its value.
fn take<T: DeserializeOwned + Default>(level: &mut Layer, key: &str) -> Result<T> {
    let value = level.remove(key).map(serde_json::from_value).transpose();
    Ok(value.with_context(|| format!("`{key}` is not as expected"))?.unwrap_or_default())
}

/// The fields of a struct, by name.
pub fn layer(fields: impl Serialize) -> Result<Layer> {
    Ok(serde_json::from_value(serde_json::to_value(fields)?)?)
}

/// A setting's value, with no quotes.
fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(spell)).join("/"),
        other => other.to_string(),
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

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::Cli;

    fn selection(options: &str) -> Selection {
        Cli::parse_from(["tenon-bench"].into_iter().chain(options.split_whitespace())).run.selection
    }

    #[test]
    fn every_built_in_suite_has_a_quick_and_a_full_scale() {
        for (name, _) in BUILT_IN {
            let [quick, full] = ["--quick", ""].map(|scale| {
                let options = format!("--suite {name} {scale} --warehouse w --tables a,b --key k");
                serde_json::to_value(Plan::choose(&selection(&options)).unwrap().cases).unwrap()
            });
            assert_ne!(quick, full, "{name}");
        }
    }

    #[test]
    fn later_layers_win() {
        let text = r#"
            seed = 2
            threads = 3
            scale = 0.5
            strategies = ["smb"]
            quick = { scale = 0.02 }
            [[workload]]
            name = "w"
            seed = 4
            sweep = { scale = [0.1], threads = [5, 6] }
            case = [{ name = "other", strategy = "map", seed = 7, runs = 8 }]"#;
        let plan = Plan::read(text, &selection("--quick --runs 9 --threads 1")).unwrap();
        let found = plan.cases.iter().map(|(id, case)| {
            format!("{id}: {} {} {} {}", case.scale, case.seed, case.threads, case.runs.unwrap())
        });
        let wanted = [
            "w, 100,000 5, smb: 0.002 4 5 9",
            "w, 100,000 5, other: 0.002 7 5 9",
            "w, 100,000 6, smb: 0.002 4 6 9",
            "w, 100,000 6, other: 0.002 7 6 9",
        ];
        assert_eq!(Vec::from_iter(found), wanted);
    }

    #[test]
    fn a_mistake_is_named() {
        for (settings, complaint) in [
            ("thread = 2", "no setting `thread`"),
            ("threads = 0", "threads cannot be 0"),
            ("memory_limit = 256", "at least 1MiB"),
            ("time_limit = -1", "a number of seconds"),
            ("gated = true", "must set threads and memory_limit"),
            ("query = 'anti'", "it needs SQL"),
            ("query = 'own'", "--warehouse DIR"),
            ("skew = 1000", "cannot have a skew of 1000"),
            ("engine = 'polars'\ncache = 'cold'", "cannot be had for a peer"),
            ("case = [{ strategy = 'smb' }]", "two cases `w, smb`"),
        ] {
            let text = format!("{settings}\n[[workload]]\nname = 'w'\nstrategies = ['smb']");
            let error = Plan::read(&text, &selection("")).and_then(Plan::check).err().unwrap();
            assert!(format!("{error:#}").contains(complaint), "{error:#}");
        }
    }
}
