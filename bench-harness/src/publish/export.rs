//! Results in the formats of services that track benchmarks.

use clap::ValueEnum;
use serde_json::{Value, json};

use super::{Figure, Measure, figures};
use crate::results::{Results, SCHEMA_VERSION};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// For its tool customSmallerIsBetter
    GithubActionBenchmark,
    /// Version 1 of the Bencher Metric Format, which new projects take
    Bencher,
    /// Version 0, for older projects
    BencherV0,
}

pub fn export(results: &Results, format: Format) -> Value {
    let figures = figures(results);
    let group = |figure: &Figure| match results.suite.name.as_str() {
        "" => figure.group.clone(),
        suite => format!("{suite}/{}", figure.group),
    };
    let name = |figure: &Figure| format!("{}/{}", group(figure), figure.name);
    let mut benchmarks = json!({});
    match format {
        Format::GithubActionBenchmark => {
            let extra = results.settings.map(|settings| settings.to_string()).unwrap_or_default();
            return figures.iter().map(|figure| for_action(name(figure), figure, &extra)).collect();
        }
        Format::BencherV0 => {
            for figure in &figures {
                let (measure, metric) = for_bencher(figure);
                benchmarks[name(figure)][measure] = metric;
            }
        }
        Format::Bencher => {
            for of_group in figures.chunk_by(|a, b| a.group == b.group) {
                let variant = |of_case: &[Figure]| {
                    let measures = Value::from_iter(of_case.iter().map(for_bencher));
                    json!({ "parameters": { "case": of_case[0].name }, "measures": measures })
                };
                let variants = of_group.chunk_by(|a, b| a.name == b.name).map(variant);
                benchmarks[group(&of_group[0])] = variants.collect();
            }
        }
    }
    benchmarks
}

fn for_action(name: String, figure: &Figure, extra: &str) -> Value {
    let Figure { value, range: [least, most], .. } = figure;
    let in_bytes = |what| json!({ "name": format!("{name} ({what})"), "unit": "bytes", "value": value, "extra": extra });
    match figure.measure {
        Measure::Seconds => {
            let range = format!("± {:.3}", (most - least) / 2.0 * 1e3);
            json!({ "name": name, "unit": "ms", "value": value * 1e3, "range": range, "extra": extra })
        }
        Measure::PeakRssBytes => in_bytes("peak memory"),
        Measure::StoredBytes => in_bytes("size"),
    }
}

/// The slug of a measure, and its numbers. Bencher's latency is in nanoseconds.
fn for_bencher(figure: &Figure) -> (&'static str, Value) {
    let Figure { value, range: [least, most], .. } = *figure;
    match figure.measure {
        Measure::Seconds => {
            let [value, lower, upper] = [value, least, most].map(|seconds| (seconds * 1e9).round());
            ("latency", json!({ "value": value, "lower_value": lower, "upper_value": upper }))
        }
        Measure::PeakRssBytes => ("peak-memory", json!({ "value": value })),
        Measure::StoredBytes => ("file-size", json!({ "value": value })),
    }
}

/// A results file with only what holds on any machine.
pub fn counters(run: &Results) -> Value {
    let loads = run.loads.iter().filter(|load| load.is_repeatable()).map(|load| {
        json!({ "table": load.table, "fingerprint": load.fingerprint, "threads": load.threads, "bytes": load.bytes })
    });
    let results = run.results.iter().map(|entry| {
        let mut result = json!(entry.id);
        result["status"] = json!(entry.measurement.status);
        result["answer"] = json!(entry.measurement.answer);
        result["fingerprint"] = json!(entry.fingerprint);
        result["exact_counters"] = json!(entry.measurement.exact_counters);
        result
    });
    json!({
        "schema_version": SCHEMA_VERSION,
        "suite": { "name": run.suite.name, "quick": run.suite.quick, "gated": run.suite.gated },
        "loads": Value::from_iter(loads),
        "results": Value::from_iter(results),
    })
}
