//! Reading a suite's TOML file, whose settings, in layers, make a list of cases.
//!
//! A case takes each setting from the last of these that has it: the defaults, the suite, the
//! workload, the case, the command line, and the point of the workload's sweep.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanCount;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::case::FULL_SIZE;
use super::{Case, CaseId, Engine, Plan, Suite, Workload};
use crate::cli::Selection;
use crate::results::Settings;

type Layer = Map<String, Value>;

impl Plan {
    pub(super) fn read(text: &str, selection: &Selection) -> Result<Self> {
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
        case.scale = case.rows() as f64 / FULL_SIZE;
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
pub(super) fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(spell)).join("/"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::Cli;
    use crate::suite::BUILT_IN;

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
