//! What there is to say about a run, whether on a terminal or on a page.

use super::Grid;
use crate::machine::short_commit;
use crate::results::{Entry, Load, Measurement, Results, Status};
use crate::statistics::Summary;
use crate::suite::{Case, EXPERIMENT, Engine, Query, Suite, Workload};
use crate::units::{bytes, counted, rounded, seconds};

/// One workload's results.
pub struct Section<'a> {
    pub workload: Workload,
    pub entries: Vec<&'a Entry>,
}

/// The experiment's title names its size, so it is told when that was another.
pub fn title(results: &Results) -> String {
    let Suite { name, title, quick, .. } = &results.suite;
    match results.settings.map(|settings| settings.scale) {
        _ if title.is_empty() => "Results".to_owned(),
        Some(scale) if name == EXPERIMENT && scale != 1.0 => {
            format!("{title}, at {scale} times that size")
        }
        _ if *quick => format!("{title}, at the quick scale"),
        _ => title.clone(),
    }
}

/// The run's settings, machine and build, a line for each.
pub fn conditions(results: &Results) -> Vec<String> {
    let build = results.build.as_ref().map(|build| {
        let commit = build.commit.as_deref().map_or("unknown".to_owned(), short_commit);
        let warning = ", not optimised, so its times mean little: use --release";
        format!("commit {commit}, {}{}", build.compiler, if build.optimised { "" } else { warning })
    });
    let settings = results.settings.map(|settings| settings.to_string());
    [settings, results.machine.as_ref().map(ToString::to_string), build]
        .into_iter()
        .flatten()
        .collect()
}

pub fn loads(results: &Results) -> Option<Grid> {
    let row = |load: &Load| {
        vec![
            load.label(),
            if load.rows == 0 { String::new() } else { counted(load.rows, "row") },
            bytes(load.bytes),
            seconds(load.seconds),
            bytes(load.peak_rss_bytes),
            load.bytes_spilled.map(bytes).unwrap_or_default(),
            if load.kept { "earlier run" } else { "this run" }.to_owned(),
        ]
    };
    let header = ["table", "size", "on disk", "load", "peak memory", "spilled", "loaded by"];
    Grid::new(header, results.loads.iter().map(row)).unless_empty()
}

/// What the load times cover.
pub fn load_method(results: &Results) -> &'static str {
    let is_own = |entry: &Entry| entry.case.as_ref().is_some_and(|case| case.query == Query::Own);
    if results.results.iter().any(is_own) {
        "These are sorted copies of the key columns alone."
    } else if results.loads.iter().all(|load| load.engine == Engine::Operators) {
        "Load times include generating the rows."
    } else {
        "Each SQL engine loads the same Parquet files, whose rows are in no order."
    }
}

impl<'a> Section<'a> {
    pub fn all(results: &'a Results) -> impl Iterator<Item = Self> {
        results.results.chunk_by(|a, b| a.id.workload == b.id.workload).map(|entries| {
            let name = entries[0].id.workload.clone();
            let known = results.suite.workloads.iter().find(|workload| workload.name == name);
            let workload = known.cloned().unwrap_or(Workload { name, ..Workload::default() });
            Self { workload, entries: entries.iter().collect() }
        })
    }

    /// The entries at each point of the sweep, or all of them at once.
    pub fn points(&self) -> impl Iterator<Item = &[&'a Entry]> {
        self.entries.chunk_by(|a, b| a.id.point == b.id.point)
    }

    /// The cases of the first point, by name.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &Case)> {
        let first = self.points().take(1).flatten();
        first.filter_map(|entry| Some((&*entry.id.strategy, entry.case.as_ref()?)))
    }

    pub fn grid(&self) -> Grid {
        let Workload { swept, steps, .. } = &self.workload;
        let first = self.yardstick().unwrap_or_default();
        let ratio = if *steps { "speed-up".to_owned() } else { format!("vs {first}") };
        let swept = swept.join(" ");
        let header = [
            swept.as_str(),
            if *steps { "step" } else { "strategy" },
            "median",
            "spread",
            &ratio,
            "peak memory",
            "read",
            "shuffled",
            "spilled",
            "with load",
        ];
        Grid::new(header, self.entries.iter().map(|entry| self.row(entry)))
    }

    fn row(&self, entry: &Entry) -> Vec<String> {
        let Measurement { status, peak_rss_bytes, counters, .. } = &entry.measurement;
        let counter = |name| counters.get(name).map(|count| bytes(*count)).unwrap_or_default();
        vec![
            entry.id.point.clone(),
            entry.id.strategy.clone(),
            time(&entry.measurement, 0.0).unwrap_or_default(),
            entry.measurement.summary().map_or(status.to_string(), |of| spread(&of, entry)),
            self.ratio(entry).filter(|_| self.entries.len() > 1).unwrap_or_default(),
            if *peak_rss_bytes == 0 { String::new() } else { bytes(*peak_rss_bytes) },
            counter("bytes_read"),
            counter("bytes_shuffled"),
            counter("bytes_spilled"),
            with_load(entry).unwrap_or_default(),
        ]
    }

    /// The first case that finished.
    fn yardstick(&self) -> Option<&str> {
        let finished =
            self.entries.iter().find(|entry| entry.measurement.status == Status::Finished);
        finished.map(|entry| &*entry.id.strategy)
    }

    /// An entry's time as a multiple of the yardstick's, or a step's gain on the one before.
    fn ratio(&self, entry: &Entry) -> Option<String> {
        let mut rivals = self.entries.iter().filter(|other| other.id.point == entry.id.point);
        let [above, below] = match self.workload.steps {
            true => [*rivals.take_while(|other| other.id != entry.id).last()?, entry],
            false => [entry, *rivals.find(|other| Some(&*other.id.strategy) == self.yardstick())?],
        };
        let ratio = known_seconds(&above.measurement)? / below.measurement.summary()?.median;
        Some(format!("{}{}x", qualifier(&above.measurement), rounded(ratio)))
    }

    /// What was published of each case, beside what was measured.
    pub fn published(&self) -> Option<Grid> {
        let row = |entry: &&Entry| {
            let says = self.workload.published.get(&entry.id.strategy)?.says.clone();
            let time = time(&entry.measurement, 0.0)?;
            let ours = match self.workload.steps {
                true => self.ratio(entry).map(|ratio| format!("{time}, {ratio} as fast")),
                false => with_load(entry).map(|total| format!("{time}; {total} with the load")),
            };
            Some(vec![entry.id.label(), says, ours.unwrap_or(time)])
        };
        let header = ["case", "published for Hive, on other hardware", "here"];
        Grid::new(header, self.entries.iter().filter_map(row)).unless_empty()
    }
}

/// The median, the estimate, or else the time that was not enough.
pub fn known_seconds(measurement: &Measurement) -> Option<f64> {
    measurement.typical_seconds().or(measurement.seconds.first().copied())
}

/// What marks a figure that was not measured.
fn qualifier(measurement: &Measurement) -> &'static str {
    match (measurement.status, measurement.estimated_seconds) {
        (Status::Stopped, Some(_)) => "est. ",
        (Status::Stopped, None) => "over ",
        _ => "",
    }
}

pub fn time(measurement: &Measurement, added: f64) -> Option<String> {
    Some(format!("{}{}", qualifier(measurement), seconds(known_seconds(measurement)? + added)))
}

fn with_load(entry: &Entry) -> Option<String> {
    time(&entry.measurement, entry.load_seconds).filter(|_| entry.load_seconds > 0.0)
}

/// How far the fastest sample and the slowest are from the median, and how many there are.
fn spread(&Summary { least, median, most, .. }: &Summary, entry: &Entry) -> String {
    let [below, above] = [median - least, most - median].map(|gap| 100.0 * gap / median);
    format!("-{below:.0}% +{above:.0}% of {}", entry.measurement.seconds.len())
}
