//! Results as text for a terminal.

use anyhow::Result;
use serde::Deserialize;

use super::section::{self, Section};
use crate::results::Results;
use crate::suite::BUILT_IN;

pub fn heading(results: &Results) -> String {
    format!("{}\n{}\n", section::title(results), section::conditions(results).join("\n"))
}

pub fn results(results: &Results) -> String {
    let mut paragraphs = Vec::new();
    if let Some(loads) = section::loads(results) {
        paragraphs.extend([loads.to_string(), section::load_method(results).to_owned()]);
    }
    for section in Section::all(results) {
        let mut heading = format!("{}: {}", section.workload.name, section.workload.about.trim());
        if let Some((_, case)) = section.cases().next() {
            heading += &format!("\n{}", case.statement());
        }
        paragraphs.extend([heading, section.grid().to_string(), section.notes().join("\n")]);
        paragraphs.extend(section.published().map(|grid| grid.to_string()));
    }
    paragraphs.iter().map(|paragraph| format!("\n{paragraph}\n")).collect()
}

/// The built-in suites, a line for each.
pub fn suites() -> Result<String> {
    #[derive(Deserialize)]
    struct Titled {
        title: String,
    }
    let line = |(name, text): &(&str, &str)| {
        Ok(format!("{name:12}{}\n", toml::from_str::<Titled>(text)?.title))
    };
    BUILT_IN.iter().map(line).collect()
}
