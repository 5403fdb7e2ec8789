//! Reproduces a published Hive experiment, the join of 40 million rows with 50 million, on Tenon.
//!
//! This process only directs and reports. Every load and every measurement is a [`child::Job`] in
//! a process of its own, so that none inherits another's memory.

mod cache;
mod child;
mod cli;
mod compare;
mod load;
mod machine;
mod measure;
mod progress;
mod report;
mod results;
mod run;
mod scan;
mod settings;
mod statistics;
mod store;
mod time_budget;
mod units;
mod workload;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Clap's exit code for misuse. `compare` fails with it, since its 1 means a regression.
const MISUSE: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let succeed = |()| ExitCode::SUCCESS;
    let (outcome, failure) = match cli.command.unwrap_or(Command::Run(cli.run)) {
        Command::Run(options) => (run::run(&options).map(succeed), ExitCode::FAILURE),
        Command::Scan(options) => (scan::scan(&options).map(succeed), ExitCode::FAILURE),
        Command::Child { job } => (child::serve(&job).map(succeed), ExitCode::FAILURE),
        Command::Compare { base, new } => (compare::compare(&base, &new), MISUSE.into()),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        failure
    })
}
