//! The report's page, and its headline picture.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use super::Grid;
use super::axis::Unit;
use super::charts::{self, Bar, Kind, Line, Mark};
use super::section::{self, Section};
use crate::machine::short_commit;
use crate::publish::history::Record;
use crate::publish::{Figure, Measure};
use crate::results::{Entry, Results, Status};
use crate::suite::{Case, Engine, Published};

/// A history's charts show this many of its latest commits.
const COMMITS_MAX: usize = 60;
const LEGEND: &str = "Log scale. Solid: measured medians, with whiskers from fastest to slowest. \
    Dashed or hollow: not finished. Grey: published, on other hardware.";

#[derive(Serialize)]
struct Chapter {
    title: String,
    about: String,
    conditions: Vec<String>,
    parts: Vec<Part>,
    loads: Option<Grid>,
    load_method: &'static str,
}

#[derive(Default, Serialize)]
struct Part {
    name: String,
    about: String,
    charts: Vec<Chart>,
    notes: Vec<String>,
    published: Option<Grid>,
    grid: Option<Grid>,
    /// Each statement, after the names of the cases that run it and the settings of each.
    statements: Vec<(Vec<String>, String)>,
}

#[derive(Serialize)]
struct Chart {
    caption: String,
    svg: String,
    /// Each line's name and colour.
    legend: Vec<(String, String)>,
}

pub fn page(runs: &[Results], history: &[Record]) -> Result<String> {
    let chapters = runs.iter().map(chapter).chain(history_chapters(history));
    let chapters: Vec<Chapter> = chapters.collect::<Result<_>>()?;
    // The template's name makes the engine escape every value for HTML.
    let values = context! { chapters => Serde(&chapters), legend => LEGEND };
    Ok(Environment::new().render_named_str("page.html", include_str!("page.html"), values)?)
}

/// Each workload's times, side by side.
pub fn headline(run: &Results) -> Result<String> {
    let panels =
        Section::all(run).map(|section| (section.workload.name.clone(), time_bars(&section)));
    let mut footnotes = section::conditions(run);
    footnotes.truncate(2);
    footnotes.insert(0, LEGEND.to_owned());
    charts::panels(&section::title(run), &Vec::from_iter(panels), &footnotes)
}

fn chapter(run: &Results) -> Result<Chapter> {
    let mut conditions = section::conditions(run);
    let versions = run.results.iter().filter_map(|entry| {
        entry
            .version
            .clone()
            .filter(|_| entry.case.as_ref().is_some_and(|case| case.engine != Engine::Operators))
    });
    let versions = Vec::from_iter(BTreeSet::from_iter(versions)).join("; ");
    conditions.extend(Some(versions).filter(|versions| !versions.is_empty()));
    conditions.extend(run.started.as_ref().map(|time| format!("run at {time}")));
    Ok(Chapter {
        title: section::title(run),
        about: run.suite.about.clone(),
        conditions,
        parts: Section::all(run).map(|section| part(&section)).collect::<Result<_>>()?,
        loads: section::loads(run),
        load_method: section::load_method(run),
    })
}

fn part(section: &Section) -> Result<Part> {
    let mut charts = Vec::new();
    if let [swept] = &section.workload.swept[..] {
        let steps = Vec::from_iter(section.points().map(|entries| entries[0].id.point.clone()));
        for (what, unit, mark) in [
            ("Time", Unit::Seconds, time_mark as fn(&Entry) -> _),
            ("Peak memory", Unit::Bytes, memory_mark),
        ] {
            let marks = section.points().enumerate().flat_map(|(step, entries)| {
                entries.iter().filter_map(move |entry| {
                    Some((&*entry.id.strategy, colour(section, entry), step, mark(entry)?))
                })
            });
            charts.extend(line_chart(
                format!("{what}, by {}", swept.replace('_', " ")),
                unit,
                &steps,
                marks,
            )?);
        }
    } else {
        let memory = section.entries.iter().filter_map(|entry| {
            let mark = memory_mark(entry)?;
            Some(bar(section, entry, mark, Unit::Bytes.spell(mark.value)))
        });
        for (caption, unit, bars) in [
            ("Time", Unit::Seconds, time_bars(section)),
            ("Peak memory", Unit::Bytes, memory.collect()),
        ] {
            if !bars.is_empty() {
                charts.push(Chart {
                    caption: caption.to_owned(),
                    svg: charts::bars(unit, &bars)?,
                    legend: Vec::new(),
                });
            }
        }
    }
    Ok(Part {
        name: section.workload.name.clone(),
        about: section.workload.about.clone(),
        charts,
        notes: section.notes(),
        published: section.published(),
        grid: Some(section.grid()),
        statements: statements(section),
    })
}

fn statements(section: &Section) -> Vec<(Vec<String>, String)> {
    let mut statements: Vec<(Vec<String>, String)> = Vec::new();
    for (name, case) in section.cases() {
        let settings = case.set.iter().map(|(name, value)| format!(", {name} = {value}"));
        let (user, sql) = (name.to_owned() + &String::from_iter(settings), case.statement());
        match statements.iter_mut().find(|(_, known)| *known == sql) {
            Some((users, _)) => users.push(user),
            None => statements.push((vec![user], sql)),
        }
    }
    statements
}

/// The measured times, and then those published for tables of the same size.
fn time_bars(section: &Section) -> Vec<Bar> {
    let measured = |entry: &Entry, load: f64| {
        let Mark { value, range, kind } = time_mark(entry)?;
        let mark = Mark { value: value + load, range: range.map(|end| end + load), kind };
        Some(bar(section, entry, mark, section::time(&entry.measurement, load)?))
    };
    let mut bars = Vec::from_iter(section.entries.iter().filter_map(|entry| measured(entry, 0.0)));
    let is_full_size = |entry: &&&Entry| entry.case.as_ref().is_some_and(|case| case.scale == 1.0);
    for entry in section.entries.iter().filter(is_full_size) {
        let name = &entry.id.strategy;
        let Some(Published { label, seconds: Some(value), with_load, stopped, .. }) =
            section.workload.published.get(name).cloned()
        else {
            continue;
        };
        let alike = measured(entry, entry.load_seconds).filter(|_| with_load);
        bars.extend(alike.map(|bar| Bar { name: format!("{name} with its load"), ..bar }));
        let over = if stopped { "over " } else { "" };
        bars.push(Bar {
            name: label.unwrap_or_else(|| format!("{name}, as published")),
            figure: format!("{over}{}", Unit::Seconds.spell_tick(value)),
            colour: 0,
            mark: Mark { value, range: [value; 2], kind: Kind::Published },
        });
    }
    bars
}

fn bar(section: &Section, entry: &Entry, mark: Mark, figure: String) -> Bar {
    Bar { name: entry.id.label(), figure, colour: colour(section, entry), mark }
}

/// A strategy or a peer has the same colour in every bar chart. Each line of a sweep has its own.
fn colour(section: &Section, entry: &Entry) -> usize {
    let of_case = |case: &Case| match case.engine {
        Engine::Operators => case.strategy as usize,
        engine => engine as usize - 1,
    };
    let usual = Vec::from_iter(section.cases().map(|(_, case)| of_case(case)));
    let clashes =
        BTreeSet::from_iter(&usual).len() < usual.len() && !section.workload.swept.is_empty();
    let place = section.entries.iter().position(|other| other.id.strategy == entry.id.strategy);
    entry.case.as_ref().filter(|_| !clashes).map(of_case).or(place).unwrap_or(0)
}

fn time_mark(entry: &Entry) -> Option<Mark> {
    let value = section::known_seconds(&entry.measurement)?;
    Some(match entry.measurement.summary() {
        Some(samples) => Mark { value, range: [samples.least, samples.most], kind: Kind::Measured },
        None => Mark { value, range: [value; 2], kind: Kind::Estimated },
    })
}

fn memory_mark(entry: &Entry) -> Option<Mark> {
    let value = entry.measurement.peak_rss_bytes as f64;
    // One that was stopped might have gone on to take more.
    let kind =
        if entry.measurement.status == Status::Finished { Kind::Measured } else { Kind::Estimated };
    (value > 0.0).then_some(Mark { value, range: [value; 2], kind })
}

/// A chart of marks, each with its line's name and colour and its step, if there are any.
fn line_chart<'a>(
    caption: String,
    unit: Unit,
    steps: &[String],
    marks: impl Iterator<Item = (&'a str, usize, usize, Mark)>,
) -> Result<Option<Chart>> {
    let mut lines: Vec<Line> = Vec::new();
    for (name, colour, step, mark) in marks {
        match lines.iter_mut().find(|line| line.name == name) {
            Some(line) => line.marks.push((step, mark)),
            None => lines.push(Line { name: name.to_owned(), colour, marks: vec![(step, mark)] }),
        }
    }
    if lines.is_empty() {
        return Ok(None);
    }
    let legend = lines.iter().map(|line| (line.name.clone(), charts::css_colour(line.colour)));
    Ok(Some(Chart { caption, legend: legend.collect(), svg: charts::lines(unit, steps, &lines)? }))
}

/// A chapter for each suite on each kind of machine, since only those figures can be compared.
fn history_chapters(history: &[Record]) -> impl Iterator<Item = Result<Chapter>> {
    let mut series = BTreeMap::<_, Vec<&Record>>::new();
    for record in history {
        let records = series
            .entry((record.suite == "criterion", &record.suite, &record.conditions))
            .or_default();
        records.push(record);
    }
    series.into_iter().map(|((_, suite, conditions), records)| {
        let records = &records[records.len().saturating_sub(COMMITS_MAX)..];
        let (first, last) = (&records[0].time, &records[records.len() - 1].time);
        Ok(Chapter {
            title: format!("History of {suite}"),
            about: String::new(),
            conditions: vec![conditions.clone(), format!("from {first} to {last}")],
            parts: vec![Part { charts: history_charts(records)?, ..Part::default() }],
            loads: None,
            load_method: "",
        })
    })
}

fn history_charts(records: &[&Record]) -> Result<Vec<Chart>> {
    let commits = Vec::from_iter(records.iter().map(|record| short_commit(&record.commit)));
    let mut groups = BTreeMap::<_, Vec<(usize, &Figure)>>::new();
    for (step, record) in records.iter().enumerate() {
        for figure in record.figures.iter().filter(|figure| figure.value > 0.0) {
            groups.entry((&figure.group, figure.measure)).or_default().push((step, figure));
        }
    }
    let mut charts = Vec::new();
    for ((group, measure), figures) in groups {
        let (what, unit) = match measure {
            Measure::Seconds => ("time", Unit::Seconds),
            Measure::PeakRssBytes => ("peak memory", Unit::Bytes),
            Measure::StoredBytes => ("size", Unit::Bytes),
        };
        let mut colours = BTreeMap::new();
        let marks = figures.iter().map(|&(step, Figure { name, value, range, .. })| {
            let next = colours.len();
            let mark = Mark { value: *value, range: *range, kind: Kind::Measured };
            (name.as_str(), *colours.entry(name).or_insert(next), step, mark)
        });
        charts.extend(line_chart(format!("{group}: {what}"), unit, &commits, marks)?);
    }
    Ok(charts)
}
