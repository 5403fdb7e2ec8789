//! Handing results on: to other tools, and to a history file.

pub mod export;
pub mod history;

use serde::{Deserialize, Serialize};

use crate::results::Results;
use crate::statistics::Summary;

/// One measured number that is worth following from commit to commit. Estimates are not.
#[derive(Serialize, Deserialize)]
pub struct Figure {
    /// The figures of one group and measure belong in one chart.
    pub group: String,
    pub name: String,
    pub measure: Measure,
    pub value: f64,
    /// The lowest sample and the highest, or criterion's confidence interval.
    pub range: [f64; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Seconds,
    PeakRssBytes,
    StoredBytes,
}

/// A run's times and peak memory, and its loads' times and sizes.
pub fn figures(results: &Results) -> Vec<Figure> {
    let mut figures = Vec::new();
    let mut add = |group: &str, name: String, time: Summary, measure, bytes: u64| {
        let figure = |measure, value, range| Figure {
            group: group.to_owned(),
            name: name.clone(),
            measure,
            value,
            range,
        };
        figures.push(figure(Measure::Seconds, time.median, [time.least, time.most]));
        figures.push(figure(measure, bytes as f64, [bytes as f64; 2]));
    };
    for entry in &results.results {
        if let Some(time) = entry.measurement.summary() {
            let peak = entry.measurement.peak_rss_bytes;
            add(&entry.id.workload, entry.id.label(), time, Measure::PeakRssBytes, peak);
        }
    }
    for load in results.loads.iter().filter(|load| !load.kept) {
        // A sweep of rows has several tables of one name.
        let namesakes = results.loads.iter().filter(|other| other.label() == load.label()).count();
        let rows = if namesakes > 1 { format!(", {} rows", load.rows) } else { String::new() };
        if let Some(time) = Summary::of(&load.samples) {
            add("load", load.label() + &rows, time, Measure::StoredBytes, load.bytes);
        }
    }
    figures
}
