//! Tenon's benchmark harness.
//!
//! A [`suite`] is a list of cases. The [`runner`] has a [`worker`] load and time each, and gathers
//! the [`results`], which the [`gate`] judges, a [`report`] shows and [`publish`] hands on.

mod cli;
mod files;
mod gate;
mod machine;
mod publish;
mod report;
mod results;
mod runner;
mod statistics;
mod suite;
mod units;
mod worker;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use anyhow::Result;
use clap::Parser;

use crate::cli::{Cli, Command, Misuse, RunOptions, Tools};
use crate::gate::{Comparison, Times};
use crate::publish::{export, history};
use crate::results::{Results, write_json, write_text};
use crate::runner::{Bench, Runner};
use crate::suite::Plan;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Clap's exit code for misuse. `compare` fails with it, since its 1 means a regression.
const MISUSE: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let command = cli.command.unwrap_or(Command::Run(cli.run));
    let compares = matches!(command, Command::Compare { .. });
    execute(command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        if compares || error.is::<Misuse>() { MISUSE.into() } else { ExitCode::FAILURE }
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(options) | Command::Scan(options) => run(&options)?,
        Command::Suites { name: Some(name) } => print(suite::built_in(&name)?)?,
        Command::Suites { name: None } => print(&report::text::suites()?)?,
        Command::Rerun { results, tools, json } => {
            let earlier = Results::read(&results)?;
            let again = measure(&earlier.plan()?, &tools, json, "rerun")?;
            print("\n")?;
            return Comparison::of(&earlier, &again, Times::Ignored)?.announce();
        }
        Command::Compare { base, new, no_times } => {
            let times = if no_times { Times::Ignored } else { Times::Judged };
            return Comparison::of(&Results::read(&base)?, &Results::read(&new)?, times)?
                .announce();
        }
        Command::Ab(options) => return gate::ab(&options)?.announce(),
        Command::Export { results, format } => {
            print(&format!("{:#}\n", export::export(&Results::read(&results)?, format)))?;
        }
        Command::Record { history, results, criterion, commit } => {
            history::record(&history, &read_all(&results)?, criterion.as_deref(), commit)?;
        }
        Command::Report { results, svg: Some(svg), .. } => {
            write_text(&svg, &report::headline(&Results::read(&results[0])?)?)?;
            print(&format!("Chart: {}\n", svg.display()))?;
        }
        Command::Report { results, history, html, svg: None } => {
            let history = history.as_deref().map_or(Ok(Vec::new()), history::read)?;
            write_text(&html, &report::page(&read_all(&results)?, &history)?)?;
            print(&format!("Report: {}\n", html.display()))?;
        }
        Command::Worker { job } => worker::serve(&job),
    }
    Ok(ExitCode::SUCCESS)
}

fn run(options: &RunOptions) -> Result<()> {
    let plan = Plan::choose(&options.selection)?;
    let name = if plan.suite.name == suite::EXPERIMENT { "results" } else { &plan.suite.name };
    let results = measure(&plan, &options.tools, options.json.clone(), name)?;
    options.counters.iter().try_for_each(|path| write_json(path, &export::counters(&results)))
}

/// Runs a plan on this build, prints the results, and writes them to `json` or beside the tables.
fn measure(plan: &Plan, tools: &Tools, json: Option<PathBuf>, name: &str) -> Result<Results> {
    let mut bench = Bench::new(plan, Path::new(machine::EXECUTABLE), &tools.dir()?, tools)?;
    print(&report::text::heading(&bench.results))?;
    Runner::run(plan, slice::from_mut(&mut bench))?;

    let beside_tables = bench.folder.join(format!("{name}.json"));
    let (path, results) = (json.unwrap_or(beside_tables), bench.results);
    let written = write_json(&path, &results);
    print(&report::text::results(&results))?;
    written?;
    print(&format!(
        "\nWarehouse: {}\nResults:   {}\n",
        results.warehouse.display(),
        path.display()
    ))?;
    results.check_for_failures().map(|()| results)
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Results>> {
    paths.iter().map(|path| Results::read(path)).collect()
}

/// Unlike `print!`, does not panic if the reader has gone.
fn print(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}
