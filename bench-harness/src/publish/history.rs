//! The history file: one line of JSON for each recorded run, oldest first.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Figure, Measure, figures};
use crate::files;
use crate::machine::{self, Build, Machine};
use crate::results::{Results, SCHEMA_VERSION, read_json};

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub schema_version: u32,
    pub commit: String,
    pub time: String,
    /// The suite's name, or `criterion`.
    pub suite: String,
    /// Figures are comparable only while these stay the same.
    pub conditions: String,
    pub figures: Vec<Figure>,
}

/// Appends a line for each results file, and one for criterion's folder.
pub fn record(
    history: &Path,
    runs: &[Results],
    criterion: Option<&Path>,
    commit: Option<String>,
) -> Result<()> {
    let line = |build: Option<&Build>, time: Option<String>, suite: &str, conditions, figures| {
        let commit = commit.clone().or_else(|| build?.commit.clone());
        let record = Record {
            schema_version: SCHEMA_VERSION,
            commit: commit.context("it is not known which commit was measured; give --commit")?,
            time: time.unwrap_or_else(machine::now),
            suite: suite.to_owned(),
            conditions,
            figures,
        };
        anyhow::Ok(serde_json::to_string(&record)? + "\n")
    };
    let mut lines = String::new();
    for run in runs {
        let conditions = [
            run.machine.as_ref().map(Machine::processor),
            run.settings.map(|settings| settings.to_string()),
            run.build.as_ref().filter(|build| !build.optimised).map(|_| "not optimised".into()),
        ];
        let conditions = Vec::from_iter(conditions.into_iter().flatten()).join("; ");
        lines += &line(
            run.build.as_ref(),
            run.started.clone(),
            &run.suite.name,
            conditions,
            figures(run),
        )?;
    }
    if let Some(folder) = criterion {
        let (figures, processor) = (criterion_figures(folder)?, Machine::this()?.processor());
        lines += &line(Some(&Build::this()?), None, "criterion", processor, figures)?;
    }

    if history.exists() {
        // A mistyped name must not spoil another file.
        read(history)?;
    }
    let append = || {
        history.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().create(true).append(true).open(history)?.write_all(lines.as_bytes())
    };
    append().with_context(|| format!("cannot write {}", history.display()))
}

pub fn read(history: &Path) -> Result<Vec<Record>> {
    let read = || {
        let text = fs::read(history)?;
        let records = serde_json::Deserializer::from_slice(&text).into_iter();
        let records: Vec<Record> = records.collect::<Result<_, _>>()?;
        let is_known = records.iter().all(|record| record.schema_version <= SCHEMA_VERSION);
        ensure!(is_known, "it is from a newer tenon-bench");
        Ok(records)
    };
    read().with_context(|| format!("cannot read {} as a history file", history.display()))
}

/// The median of each benchmark's latest run, which criterion keeps in a folder named `new`.
fn criterion_figures(folder: &Path) -> Result<Vec<Figure>> {
    #[derive(Deserialize)]
    struct Benchmark {
        group_id: String,
        full_id: String,
    }
    #[derive(Deserialize)]
    struct Estimates {
        median: Nanoseconds,
    }
    #[derive(Deserialize)]
    struct Nanoseconds {
        point_estimate: f64,
        confidence_interval: Interval,
    }
    #[derive(Deserialize)]
    struct Interval {
        lower_bound: f64,
        upper_bound: f64,
    }

    let mut figures = Vec::new();
    for path in files::under(folder)?.iter().filter(|path| path.ends_with("new/benchmark.json")) {
        let Benchmark { group_id, full_id } = read_json(path)?;
        let Estimates { median } = read_json(&path.with_file_name("estimates.json"))?;
        let Interval { lower_bound, upper_bound } = median.confidence_interval;
        figures.push(Figure {
            name: full_id.strip_prefix(&format!("{group_id}/")).unwrap_or(&full_id).to_owned(),
            group: group_id,
            measure: Measure::Seconds,
            value: median.point_estimate / 1e9,
            range: [lower_bound / 1e9, upper_bound / 1e9],
        });
    }
    ensure!(
        !figures.is_empty(),
        "{} has no results of criterion's; run `cargo bench`",
        folder.display()
    );
    Ok(figures)
}
