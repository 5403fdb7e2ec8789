//! What there is to say about a run, whether on a terminal or on a page.

use std::collections::BTreeSet;

use tenon_join::Strategy;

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

    /// Sentences about the answers, about what did not finish, and about who wins.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.answers());
        let mut told = BTreeSet::new();
        notes.extend(
            self.entries
                .iter()
                .filter_map(|entry| mishap(entry))
                .filter(|note| told.insert(note.clone())),
        );
        if self.workload.swept.is_empty() {
            notes.extend([self.break_even(), self.leads(), self.scan_rate()].into_iter().flatten());
        } else {
            notes.extend(self.winners());
        }
        notes
    }

    fn answers(&self) -> Option<String> {
        let answers = self.entries.iter().filter_map(|entry| entry.measurement.answer.as_ref());
        let answers = BTreeSet::from_iter(answers);
        let answer = answers.first()?.replace('\t', ", ");
        Some(if answers.len() > 1 {
            "Every finished case gave its own right answer.".to_owned()
        } else if self.cases().any(|(_, case)| case.query == Query::Own) {
            format!("Every finished case gave the same answer: {answer}")
        } else {
            format!("Every finished case gave the right answer: {answer}")
        })
    }

    /// The fastest of the entries whose cases are `wanted`.
    fn fastest(&self, wanted: impl Fn(&Case) -> bool) -> Option<(&'a Entry, f64)> {
        fastest(
            self.entries.iter().copied().filter(|entry| entry.case.as_ref().is_some_and(&wanted)),
        )
    }

    fn break_even(&self) -> Option<String> {
        let [smb, rival] = [Strategy::Smb, Strategy::ReduceSide].map(|strategy| {
            self.fastest(|case| {
                case.engine == Engine::Operators
                    && case.query != Query::Own
                    && case.strategy == strategy
            })
        });
        let ((smb, own_time), (rival, rival_time)) = smb.zip(rival)?;
        Some(break_even(smb.load_seconds - rival.load_seconds, rival_time - own_time))
    }

    /// How Tenon stands to the best peer, in time, in load time and in size.
    fn leads(&self) -> Option<String> {
        let (tenon, _) = self.fastest(|case| case.engine == Engine::Tenon)?;
        let lead = |what: &str, figure: fn(&Entry) -> Option<f64>| {
            let peers = self.entries.iter().filter_map(|entry| {
                let engine =
                    entry.case.as_ref().map(|case| case.engine).filter(|of| of.is_peer())?;
                Some((engine, figure(entry).filter(|value| *value > 0.0)?))
            });
            let (engine, best) = peers.min_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(format!("{}x {what} ({engine})", rounded(best / figure(tenon)?)))
        };
        Some(format!(
            "Against Tenon, the best peer takes {}, {} and {}.",
            lead("as long", |entry| entry.measurement.typical_seconds())?,
            lead("as long to load", |entry| Some(entry.load_seconds))?,
            lead("the space", |entry| Some(entry.stored_bytes as f64))?,
        ))
    }

    fn scan_rate(&self) -> Option<String> {
        let (entry, time) = self.fastest(|case| case.query == Query::Scan)?;
        let counters = &entry.measurement.counters;
        let rate = *counters.get("bytes_read")? as f64 / time;
        let from_disk =
            counters.get("disk_bytes_read").map(|read| format!(" The disk gave {}.", bytes(*read)));
        let mebibytes = rounded(rate / f64::from(1 << 20));
        Some(format!(
            "It reads {rate:.0} bytes/s, or {mebibytes} MiB/s.{}",
            from_disk.unwrap_or_default()
        ))
    }

    fn winners(&self) -> Option<String> {
        let winners =
            self.points().filter_map(|entries| Some(&fastest(entries.iter().copied())?.0.id));
        let winners = Vec::from_iter(winners);
        let stretches = Vec::from_iter(winners.chunk_by(|a, b| a.strategy == b.strategy));
        let told = stretches.iter().map(|stretch| {
            let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
            match (stretches.len(), stretch.len()) {
                (1, _) => format!("{} at every point", first.strategy),
                (_, 1) => format!("{} at {}", first.strategy, first.point),
                _ => format!("{} from {} to {}", first.strategy, first.point, last.point),
            }
        });
        (!winners.is_empty() && self.cases().count() > 1)
            .then(|| format!("Fastest: {}.", Vec::from_iter(told).join("; ")))
    }
}

fn fastest<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<(&'a Entry, f64)> {
    let timed = entries.filter_map(|entry| Some((entry, entry.measurement.summary()?.median)));
    timed.min_by(|a, b| a.1.total_cmp(&b.1))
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

/// Why a case did not finish.
fn mishap(entry: &Entry) -> Option<String> {
    let Measurement { status, reason, counters, .. } = &entry.measurement;
    let (name, reason) = (entry.id.label(), reason.as_deref().unwrap_or_default());
    let peer = entry.case.as_ref().map(|case| case.engine).filter(|engine| engine.is_peer());
    Some(match status {
        Status::Finished => return None,
        Status::Skipped => {
            format!("{} was skipped: {reason}.", peer.map_or(name, |peer| peer.to_string()))
        }
        Status::Failed => format!("{name} FAILED: {reason}"),
        Status::Stopped => {
            let after = seconds(*entry.measurement.seconds.first()?);
            let pairs = counters.get("pairs_compared").map(|pairs| counted(*pairs, "comparison"));
            let estimate = pairs.map(|pairs| format!(" and {pairs}; its times are estimates"));
            format!("{name} was stopped after {after}{}.", estimate.unwrap_or_default())
        }
    })
}

/// When bucketing, which adds `cost` seconds to the load and saves some in each join, pays off.
fn break_even(cost: f64, saving: f64) -> String {
    if saving <= 0.0 {
        return "Bucketing saves nothing here: smb is no faster than reduce-side.".to_owned();
    }
    format!(
        "Bucketing has paid for itself after {}: it adds {} to the load, and smb saves {} over \
         reduce-side.",
        counted((cost / saving).ceil().max(1.0) as u64, "join"),
        seconds(cost.max(0.0)),
        seconds(saving),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bucketing_pays_off_after_whole_joins() {
        assert!(break_even(5.0, 2.0).contains("after 3 joins: it adds 5.00 s"));
        assert!(break_even(-1.0, 2.0).contains("after 1 join: it adds 0.00 ms"));
        assert!(break_even(5.0, -0.1).contains("saves nothing"));
    }
}
