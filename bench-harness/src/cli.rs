//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::settings::{Cache, Io};
use crate::store::Reload;
use crate::units::{parse_bytes, parse_seconds};
use crate::workload::{Strategy, Workload};

/// Joins 40 million rows with 50 million, four ways, and checks every answer.
#[derive(Parser)]
#[command(name = "tenon-bench", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load the tables and time each join strategy (the default)
    Run(RunOptions),
    /// Compare two results files: exit 1 on a regression, 3 if they are not comparable
    Compare {
        /// The results to compare against
        base: PathBuf,
        /// The results to judge
        new: PathBuf,
    },
    /// Time reading and checksumming every page of the big table
    Scan(Options),
    #[command(hide = true)]
    Child { job: String },
}

#[derive(Args)]
pub struct RunOptions {
    /// The joins to time
    #[arg(long, value_delimiter = ',', default_value = "smb,bucket-map,reduce-side,cartesian")]
    pub strategies: Vec<Strategy>,
    /// The queries to time
    #[arg(long, value_delimiter = ',', default_value = "count,payload")]
    pub workloads: Vec<Workload>,
    /// Stop the Cartesian product after it has compared pairs for this long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    pub cartesian_budget: Duration,
    /// Where to write the results [default: results.json, beside the tables]
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub common: Options,
}

#[derive(Args)]
pub struct Options {
    /// The tables' size, as a multiple of 40 and 50 million rows
    #[arg(long, value_name = "F", default_value_t = 1.0)]
    pub scale: f64,
    /// Chooses the rows
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Where tables are kept [default: under target/ when run by cargo, else ~/.cache/tenon-bench]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// When to load tables that are kept from an earlier run
    #[arg(long, value_name = "WHEN", default_value = "new-build")]
    pub reload: Reload,
    /// Samples after the warm-up [default: 3 to 15, as many as fit in 5 seconds]
    #[arg(long, value_name = "N")]
    pub runs: Option<NonZeroUsize>,
    /// Whether the tables are in the page cache [default: warm, or cold with --direct]
    #[arg(long)]
    pub cache: Option<Cache>,
    /// How files are read [default: io_uring where it is allowed]
    #[arg(long)]
    pub io: Option<Io>,
    /// Read past the page cache, with O_DIRECT
    #[arg(long)]
    pub direct: bool,
    /// How many threads work at once [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The engine's memory limit, such as 256MiB [default: 3GiB, less on small machines]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    pub memory_limit: Option<usize>,
}
