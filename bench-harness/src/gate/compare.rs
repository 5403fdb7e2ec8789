//! Judging new results against a baseline, and saying so in Markdown.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use serde_json::{Map, Value};

use super::verdict::{Change, Verdict};
use crate::machine::short_commit;
use crate::report::Grid;
use crate::results::{Counts, Entry, Load, Measurement, Results, Status};
use crate::suite::layer;
use crate::units;

const NOT_COMPARABLE: u8 = 3;
/// Keeps a comparison within a pull request's comment, which holds 65,536 characters.
const ROWS_MAX: usize = 100;
const CELL_CHARACTERS_MAX: usize = 120;
/// The settings of a case that say how it is sampled or asked, and not what work it is given.
const INCIDENTAL: [&str; 7] =
    ["runs", "sampling_seconds", "cartesian_budget", "time_limit", "expect", "sql", "warehouse"];
/// The conditions that change only times.
const OF_TIMES: [&str; 4] = ["cpu", "vector_level", "optimised", "io"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Times {
    Judged,
    Ignored,
}

pub enum Comparison {
    /// The runs differ in these conditions.
    Impossible(Vec<String>),
    Made {
        subject: String,
        rows: Vec<Row>,
    },
}

/// One finding.
pub struct Row {
    verdict: Verdict,
    /// What it is about, its two values, and the change.
    cells: [String; 4],
    /// The place in the new results of a case that would give more samples of it.
    case: Option<usize>,
}

impl Comparison {
    pub fn of(base: &Results, new: &Results, times: Times) -> Result<Self> {
        let differences = differences(base, new, times)?;
        if !differences.is_empty() {
            return Ok(Self::Impossible(differences));
        }
        let paired = base.pairing.is_some() && base.pairing == new.pairing;
        let mut judge = Judge { times, paired, rows: Vec::new() };
        for before in &base.results {
            let at = new.results.iter().position(|entry| entry.id == before.id);
            judge.entry(Some(before), at.map(|at| &new.results[at]), at)?;
        }
        for added in new.results.iter().filter(|entry| counterpart(base, entry).is_none()) {
            judge.entry(None, Some(added), None)?;
        }
        for after in new.loads.iter().filter(|_| base.suite.gated && new.suite.gated) {
            if let Some(before) = base.loads.iter().find(|load| load.is_of_same_table(after)) {
                judge.load(before, after, new.results.iter().position(|entry| entry.reads(after)));
            }
        }
        let commits =
            [base, new].map(|run| run.build.as_ref()?.commit.as_deref().map(short_commit));
        let subject = match commits {
            [Some(base), Some(new)] => format!("{new} against {base}"),
            _ => "the new run against the base".to_owned(),
        };
        Ok(Self::Made { subject, rows: judge.rows })
    }

    /// The cases whose times, or whose tables' load times, more samples might acquit or convict.
    pub fn doubtful_cases(&self) -> Vec<usize> {
        let Self::Made { rows, .. } = self else { return Vec::new() };
        let doubtful =
            rows.iter().filter(|row| matches!(row.verdict, Verdict::Slower | Verdict::Noisy));
        Vec::from_iter(BTreeSet::from_iter(doubtful.filter_map(|row| row.case)))
    }

    /// Prints the comparison, and gives its exit code.
    pub fn announce(self) -> Result<ExitCode> {
        let (subject, mut rows) = match self {
            Self::Made { subject, rows } => (subject, rows),
            Self::Impossible(reasons) => {
                let reasons =
                    reasons.iter().take(ROWS_MAX).map(|reason| format!("- {}\n", markdown(reason)));
                crate::print(&format!(
                    "**The runs are not comparable.**\n\n{}",
                    String::from_iter(reasons)
                ))?;
                return Ok(NOT_COMPARABLE.into());
            }
        };
        rows.sort_by_key(|row| row.verdict);
        let count =
            |wanted: fn(Verdict) -> bool| rows.iter().filter(|row| wanted(row.verdict)).count();
        let (regressions, noisy) =
            (count(Verdict::is_regression), count(|of| of == Verdict::Noisy));
        let mut text = format!(
            "**{}** in {} of {}; {noisy} too noisy to tell.\n",
            units::counted(regressions as u64, "regression"),
            units::counted(rows.len() as u64, "comparison"),
            markdown(&subject),
        );
        let (news, rest) = rows.split_at(count(|verdict| verdict < Verdict::Unfinished));
        if !news.is_empty() {
            text += &format!("\n{}", table(news));
        }
        if !rest.is_empty() {
            let (count, table) = (rest.len(), table(rest));
            text += &format!(
                "\n<details><summary>{count} unchanged</summary>\n\n{table}\n</details>\n"
            );
        }
        crate::print(&text)?;
        Ok(if regressions == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

struct Judge {
    times: Times,
    paired: bool,
    rows: Vec<Row>,
}

impl Judge {
    fn entry(
        &mut self,
        base: Option<&Entry>,
        new: Option<&Entry>,
        at: Option<usize>,
    ) -> Result<()> {
        let name = base.or(new).map(|entry| entry.id.to_string()).unwrap_or_default();
        let [before, after] = [base, new].map(|entry| entry.map(|entry| &entry.measurement));
        let status = |measurement: Option<&Measurement>| measurement.map(|found| found.status);
        let verdict = match (status(before), status(after)) {
            (_, Some(Status::Failed)) => Verdict::Failed,
            (None, _) => Verdict::Added,
            (Some(Status::Finished | Status::Stopped), None | Some(Status::Skipped)) => {
                Verdict::Missing
            }
            (Some(Status::Finished), Some(Status::Stopped)) => Verdict::NewlyStopped,
            (Some(Status::Finished), _) => Verdict::Unchanged,
            (_, Some(Status::Finished)) => Verdict::NowFinishes,
            _ => Verdict::Unfinished,
        };
        let Some((base, new)) = base.zip(new).filter(|_| verdict == Verdict::Unchanged) else {
            self.add(
                verdict,
                name,
                [before, after].map(|found| found.map(outcome).unwrap_or_default()),
            );
            return Ok(());
        };
        let answers = [base, new].map(|entry| entry.measurement.answer.clone().unwrap_or_default());
        if answers[0] != answers[1] {
            self.add(Verdict::AnswerChanged, name, answers);
            return Ok(());
        }
        let found = self.rows.len();
        self.counters(&name, &base.measurement.exact_counters, &new.measurement.exact_counters);
        if self.times == Times::Judged {
            ensure!(
                self.time(name.clone(), [base, new].map(|entry| &*entry.measurement.seconds), at),
                "there are no samples for {name}; compare a file of counters with --no-times"
            );
        } else if self.rows.len() == found {
            self.add(Verdict::Unchanged, name, answers);
        }
        Ok(())
    }

    fn load(&mut self, base: &Load, new: &Load, case: Option<usize>) {
        if base.is_repeatable() && new.is_repeatable() {
            let name = format!("size of {}", new.label());
            self.exactly(name, [base.bytes, new.bytes], [Verdict::Smaller, Verdict::Larger]);
        }
        // One sample says nothing of the noise.
        if self.times == Times::Judged && base.samples.len().min(new.samples.len()) > 1 {
            self.time(format!("load of {}", new.label()), [&base.samples, &new.samples], case);
        }
    }

    /// Tells of those that have changed.
    fn counters(&mut self, name: &str, base: &Counts, new: &Counts) {
        for (counter, &before) in base {
            if let Some(&after) = new.get(counter).filter(|after| **after != before) {
                let verdicts = [Verdict::LessWork, Verdict::MoreWork];
                self.exactly(format!("{name}: {counter}"), [before, after], verdicts);
            }
        }
    }

    fn exactly(&mut self, name: String, [before, after]: [u64; 2], [fewer, more]: [Verdict; 2]) {
        let verdict = match after.cmp(&before) {
            std::cmp::Ordering::Less => fewer,
            std::cmp::Ordering::Equal => Verdict::Unchanged,
            std::cmp::Ordering::Greater => more,
        };
        let [was, is] = [before, after].map(|count| HumanCount(count).to_string());
        let change = (before > 0 && before != after).then(|| percent(after as f64 / before as f64));
        self.rows.push(Row {
            verdict,
            cells: [name, was, is, change.unwrap_or_default()],
            case: None,
        });
    }

    /// Says whether there were samples to judge.
    fn time(&mut self, name: String, samples: [&[f64]; 2], case: Option<usize>) -> bool {
        let Some(Change { ratio, interval, verdict, medians }) =
            Change::of(samples[0], samples[1], self.paired)
        else {
            return false;
        };
        let [was, is] = medians.map(units::seconds);
        let [ratio, low, high] = [ratio, interval[0], interval[1]].map(percent);
        let cells = [name, was, is, format!("{ratio} ({low} to {high})")];
        self.rows.push(Row { verdict, cells, case });
        true
    }

    fn add(&mut self, verdict: Verdict, name: String, [was, is]: [String; 2]) {
        self.rows.push(Row { verdict, cells: [name, was, is, String::new()], case: None });
    }
}

/// The conditions that both runs record and that differ: of the whole run, or else of its cases.
fn differences(base: &Results, new: &Results, times: Times) -> Result<Vec<String>> {
    let between = |before: Map<String, Value>, after: Map<String, Value>| {
        let matters = |name: &str| {
            !INCIDENTAL.contains(&name) && (times == Times::Judged || !OF_TIMES.contains(&name))
        };
        let difference = |(name, was): (String, Value)| {
            let is = after.get(&name).filter(|is| **is != was && matters(&name))?;
            Some(format!("{name} was {was} and is {is}"))
        };
        Vec::from_iter(before.into_iter().filter_map(difference))
    };
    let mut found = between(conditions(base)?, conditions(new)?);
    if found.is_empty() {
        for (before, after) in
            base.results.iter().filter_map(|entry| Some((entry, counterpart(new, entry)?)))
        {
            let of_case = between(case_conditions(before)?, case_conditions(after)?);
            found.extend(
                of_case.into_iter().map(|difference| format!("{}: {difference}", before.id)),
            );
        }
    }
    Ok(found)
}

fn conditions(run: &Results) -> Result<Map<String, Value>> {
    let mut conditions = run.settings.map(layer).transpose()?.unwrap_or_default();
    if let Some(machine) = &run.machine {
        conditions.insert("cpu".into(), machine.cpu.clone().into());
        conditions.insert("vector_level".into(), machine.vector_level.clone().into());
    }
    conditions.extend(run.build.as_ref().map(|build| ("optimised".into(), build.optimised.into())));
    Ok(conditions)
}

fn case_conditions(entry: &Entry) -> Result<Map<String, Value>> {
    let mut conditions = entry.case.as_ref().map(layer).transpose()?.unwrap_or_default();
    conditions.extend(
        entry.fingerprint.clone().map(|of_data| ("the data's fingerprint".into(), of_data.into())),
    );
    Ok(conditions)
}

fn counterpart<'a>(results: &'a Results, entry: &Entry) -> Option<&'a Entry> {
    results.results.iter().find(|other| other.id == entry.id)
}

fn outcome(measurement: &Measurement) -> String {
    let untimed = || measurement.reason.clone().unwrap_or_else(|| measurement.status.to_string());
    measurement.summary().map_or_else(untimed, |samples| units::seconds(samples.median))
}

fn percent(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

fn table(rows: &[Row]) -> String {
    let cells = |row: &Row| {
        let verdict = row.verdict.describe();
        let verdict =
            if row.verdict.is_regression() { format!("**{verdict}**") } else { verdict.into() };
        row.cells.iter().map(|cell| markdown(cell)).chain([verdict]).collect()
    };
    let header = ["result", "base", "new", "change", "verdict"];
    let shown = Grid::new(header, rows.iter().take(ROWS_MAX).map(cells));
    match rows.len().saturating_sub(ROWS_MAX) {
        0 => format!("{shown}\n"),
        left => format!("{shown}\n\nAnd {left} more.\n"),
    }
}

/// Text as it must be written to stay one short line of text in Markdown.
fn markdown(text: &str) -> String {
    let mut written = String::new();
    for (at, character) in text.chars().enumerate() {
        match character {
            _ if at == CELL_CHARACTERS_MAX => return written + "…",
            // Within a word an underscore means nothing.
            '_' if written.ends_with(char::is_alphanumeric) => written.push(character),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' | '@' => {
                written.extend(['\\', character]);
            }
            _ if character.is_control() => written.push(' '),
            _ => written.push(character),
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_text() {
        assert_eq!(markdown("a_b|<i>\n_[x](y)"), r"a_b\|\<i\> \_\[x\](y)");
        assert_eq!(markdown(&"é".repeat(500)).chars().count(), CELL_CHARACTERS_MAX + 1);
    }
}
