//! The performance gate: whether a change has made anything worse.

mod compare;
mod verdict;

use std::path::Path;
use std::process;

use anyhow::{Result, bail};

pub use compare::{Comparison, Times};

use crate::cli::{AbOptions, Misuse};
use crate::machine::{self, EXECUTABLE};
use crate::results::write_json;
use crate::runner::{Bench, Runner};
use crate::suite::Plan;

/// How often the suite's rounds are run again for the cases whose times are in doubt.
const REPEATS: usize = 2;

/// Runs two builds in turns, each on tables that it wrote itself, and compares them.
pub fn ab(options: &AbOptions) -> Result<Comparison> {
    if options.tools.tenon.is_some() {
        bail!(Misuse("ab takes no --tenon: put each build's tenon beside its tenon-bench".into()));
    }
    let (plan, dir) = (Plan::choose(&options.selection)?, options.tools.dir()?);
    let start =
        |executable: &Path, name| Bench::new(&plan, executable, &dir.join(name), &options.tools);
    let new = start(options.new.as_deref().unwrap_or(Path::new(EXECUTABLE)), "new")?;
    if !options.base.is_file() {
        bail!(Misuse(format!("there is no executable {}", options.base.display())));
    }
    let base = match start(&options.base, "base") {
        Ok(base) => base,
        Err(error) => {
            return Ok(Comparison::Impossible(vec![format!(
                "the base build cannot take turns: {error:#}"
            )]));
        }
    };
    let mut benches = [base, new];
    let pairing = Some(format!("{}-{}", machine::now(), process::id()));
    benches.iter_mut().for_each(|bench| bench.results.pairing = pairing.clone());
    let compare =
        |benches: &[Bench]| Comparison::of(&benches[0].results, &benches[1].results, Times::Judged);

    let mut runner = Runner::run(&plan, &mut benches)?;
    for _ in 0..REPEATS {
        let doubtful = compare(runner.benches())?.doubtful_cases();
        if !doubtful.is_empty() {
            runner.repeat(&doubtful)?;
        }
    }
    for (bench, name) in benches.iter().zip(["base.json", "new.json"]) {
        write_json(&dir.join(name), &bench.results)?;
        eprintln!("Results: {}", dir.join(name).display());
    }
    compare(&benches)
}
