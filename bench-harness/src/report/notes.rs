//! The sentences under a workload's figures.

use std::collections::BTreeSet;

use tenon_join::Strategy;

use super::section::Section;
use crate::results::{Entry, Measurement, Status};
use crate::suite::{Case, Engine, Query};
use crate::units::{bytes, counted, rounded, seconds};
use crate::worker::DISK_BYTES_READ;

impl<'a> Section<'a> {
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
            counters.get(DISK_BYTES_READ).map(|read| format!(" The disk gave {}.", bytes(*read)));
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
