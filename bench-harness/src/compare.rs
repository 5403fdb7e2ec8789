//! The `compare` command: whether new results are worse than a baseline.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::results::{Entry, Measurement, Results, SCHEMA_VERSION, Status, read_json};
use crate::statistics::Summary;
use crate::{report, units};

const NOT_COMPARABLE: u8 = 3;
/// A change of the median by less than this share, or this many seconds, is no change.
const RELATIVE_FLOOR: f64 = 0.10;
const ABSOLUTE_FLOOR_SECONDS: f64 = 0.000_25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Unchanged,
    Faster,
    Noisy,
    StillStopped,
    NowFinishes,
    Added,
    Slower,
    AnswerChanged,
    NewlyStopped,
    Missing,
}

impl Verdict {
    fn of(base: Option<&Measurement>, new: Option<&Measurement>) -> Self {
        let Some(base) = base else { return Self::Added };
        let Some(new) = new else { return Self::Missing };
        match (base.status, new.status) {
            (Status::Stopped, Status::Stopped) => Self::StillStopped,
            (Status::Stopped, Status::Finished) => Self::NowFinishes,
            (Status::Finished, Status::Stopped) => Self::NewlyStopped,
            _ if base.answer != new.answer => Self::AnswerChanged,
            _ => Self::of_times(Summary::of(&base.seconds), Summary::of(&new.seconds)),
        }
    }

    fn of_times(base: Summary, new: Summary) -> Self {
        let change = new.median - base.median;
        if change.abs() <= ABSOLUTE_FLOOR_SECONDS.max(RELATIVE_FLOOR * base.median) {
            Self::Unchanged
        } else if change.abs() <= base.interquartile_range + new.interquartile_range {
            Self::Noisy
        } else if change > 0.0 {
            Self::Slower
        } else {
            Self::Faster
        }
    }

    fn is_regression(self) -> bool {
        matches!(self, Self::Slower | Self::AnswerChanged | Self::NewlyStopped | Self::Missing)
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Faster => "faster",
            Self::Noisy => "too noisy to tell",
            Self::StillStopped => "stopped in both",
            Self::NowFinishes => "now finishes",
            Self::Added => "new",
            Self::Slower => "SLOWER",
            Self::AnswerChanged => "ANSWER CHANGED",
            Self::NewlyStopped => "NEWLY STOPPED",
            Self::Missing => "MISSING",
        }
    }
}

pub fn compare(base: &Path, new: &Path) -> Result<ExitCode> {
    let (base, new, mut out) = (read(base)?, read(new)?, io::stdout());
    let differences = differences(&conditions(&base)?, &conditions(&new)?);
    if !differences.is_empty() {
        writeln!(out, "The runs are not comparable: {}.", differences.join("; "))?;
        return Ok(NOT_COMPARABLE.into());
    }

    let added = new.results.iter().filter(|entry| counterpart(&base, entry).is_none());
    let (mut rows, mut regressions) = (Vec::new(), 0);
    for entry in base.results.iter().chain(added) {
        let (base, new) = (counterpart(&base, entry), counterpart(&new, entry));
        let verdict = Verdict::of(base, new);
        regressions += u64::from(verdict.is_regression());
        rows.push([
            format!("{}, {}", entry.workload, entry.strategy),
            base.map_or_else(String::new, time),
            new.map_or_else(String::new, time),
            base.zip(new).and_then(change).unwrap_or_default(),
            verdict.describe().to_owned(),
        ]);
    }
    let table = report::table(["result", "base", "new", "change", "verdict"], rows);
    writeln!(out, "{table}\n\n{}.", units::counted(regressions, "regression"))?;
    Ok(if regressions == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(path: &Path) -> Result<Results> {
    let (results, path): (Results, _) = (read_json(path)?, path.display());
    ensure!(
        results.schema_version <= Some(SCHEMA_VERSION),
        "{path} is from a newer tenon-bench; compare with that one"
    );
    ensure!(!results.results.is_empty(), "{path} has no results");
    for Entry { workload, strategy, measurement, .. } in &results.results {
        let timed = measurement.status == Status::Stopped || !measurement.seconds.is_empty();
        ensure!(timed, "{path} has no samples for {workload}, {strategy}");
    }
    Ok(results)
}

/// What a file records of the things that must be equal in both runs, by name.
fn conditions(results: &Results) -> Result<Map<String, Value>> {
    let mut conditions = match serde_json::to_value(results.settings)? {
        Value::Object(settings) => settings,
        _ => Map::new(),
    };
    if let Some(machine) = &results.machine {
        conditions.insert("cpu".into(), machine.cpu.clone().into());
        conditions.insert("vector_level".into(), machine.vector_level.clone().into());
    }
    Ok(conditions)
}

fn differences(base: &Map<String, Value>, new: &Map<String, Value>) -> Vec<String> {
    let difference = |(name, was): (&String, &Value)| {
        new.get(name).filter(|is| *is != was).map(|is| format!("{name} was {was} and is {is}"))
    };
    base.iter().filter_map(difference).collect()
}

fn counterpart<'a>(results: &'a Results, entry: &Entry) -> Option<&'a Measurement> {
    let same =
        |other: &&Entry| other.workload == entry.workload && other.strategy == entry.strategy;
    results.results.iter().find(same).map(|entry| &entry.measurement)
}

fn median(measurement: &Measurement) -> Option<f64> {
    (measurement.status == Status::Finished).then(|| Summary::of(&measurement.seconds).median)
}

fn time(measurement: &Measurement) -> String {
    median(measurement).map_or_else(|| "stopped".to_owned(), units::seconds)
}

fn change((base, new): (&Measurement, &Measurement)) -> Option<String> {
    Some(format!("{:+.1}%", 100.0 * (median(new)? / median(base)? - 1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_must_clear_both_floors_and_the_noise() {
        let judge =
            |base: &[f64], new: &[f64]| Verdict::of_times(Summary::of(base), Summary::of(new));
        let steady = [0.99, 1.0, 1.0, 1.01, 3.0];
        assert_eq!(judge(&steady, &steady.map(|time| time * 1.15)), Verdict::Slower);
        assert_eq!(judge(&steady, &steady.map(|time| time * 1.05)), Verdict::Unchanged);
        assert_eq!(judge(&steady, &steady.map(|time| time * 0.8)), Verdict::Faster);
        assert_eq!(judge(&steady, &[0.9, 1.0, 1.2, 1.5, 1.6]), Verdict::Noisy);
        assert_eq!(judge(&[0.000_1], &[0.000_2]), Verdict::Unchanged);
    }
}
