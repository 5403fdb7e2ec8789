//! The command line.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::publish::export::Format;
use crate::runner::default_dir;
use crate::suite::{self, Cache, Io, Seconds};
use crate::units::parse_bytes;

/// Joins 40 million rows with 50 million, four ways, and checks every answer. Other suites sweep
/// settings, time your own tables or the peers, and gate a change.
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
    /// Load a suite's tables and time its cases (the default)
    Run(RunOptions),
    /// Time reading and checksumming every page of the big table: short for --suite scan
    #[command(mut_arg("suite", |suite| suite.default_value("scan").hide(true)))]
    Scan(RunOptions),
    /// List the built-in suites, or print one to copy and change
    Suites { name: Option<String> },
    /// Run what a results file describes, and check its answers and counters
    Rerun {
        results: PathBuf,
        #[command(flatten)]
        tools: Tools,
        /// Where to write the new results [default: rerun.json, beside the tables]
        #[arg(long, value_name = "FILE")]
        json: Option<PathBuf>,
    },
    /// Compare two results files: exit 1 on a regression, 3 if they are not comparable
    Compare {
        /// The results to compare against
        base: PathBuf,
        /// The results to judge
        new: PathBuf,
        /// Judge only answers, counters and sizes, which hold on any machine
        #[arg(long)]
        no_times: bool,
    },
    /// Run two builds in turns and compare them, with compare's exit codes
    #[command(mut_arg("suite", |suite| suite.default_value("gate")))]
    #[command(mut_arg("tenon", |tenon| tenon.hide(true)))]
    Ab(AbOptions),
    /// Print a results file in another tool's format
    Export {
        results: PathBuf,
        #[arg(long)]
        format: Format,
    },
    /// Append results to a history file
    #[command(group(ArgGroup::new("input").required(true).multiple(true).args(["results", "criterion"])))]
    Record {
        /// The history file, which is made if it does not exist
        #[arg(long, value_name = "FILE")]
        history: PathBuf,
        results: Vec<PathBuf>,
        /// Also append criterion's latest results, from a folder such as target/criterion
        #[arg(long, value_name = "DIR")]
        criterion: Option<PathBuf>,
        /// The commit that they are of [default: the one that tenon-bench was built from]
        #[arg(long)]
        commit: Option<String>,
    },
    /// Write a self-contained HTML page of results and history
    #[command(group(ArgGroup::new("input").required(true).multiple(true).args(["results", "history"])))]
    Report {
        results: Vec<PathBuf>,
        /// Chart this history file too
        #[arg(long, value_name = "FILE")]
        history: Option<PathBuf>,
        /// Where to write the page
        #[arg(long, value_name = "FILE", default_value = "report.html")]
        html: PathBuf,
        /// Write only the first results file's time charts, as one picture
        #[arg(long, value_name = "FILE", requires = "results", conflicts_with_all = ["html", "history"])]
        svg: Option<PathBuf>,
    },
    #[command(hide = true)]
    Worker { job: String },
}

#[derive(Args)]
pub struct RunOptions {
    /// Where to write the results [default: beside the tables]
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Also write just the answers, counters and sizes, as a baseline to commit
    #[arg(long, value_name = "FILE")]
    pub counters: Option<PathBuf>,
    #[command(flatten)]
    pub tools: Tools,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args)]
pub struct AbOptions {
    /// The tenon-bench to compare against
    pub base: PathBuf,
    /// The tenon-bench to judge [default: this one]
    pub new: Option<PathBuf>,
    #[command(flatten)]
    pub tools: Tools,
    #[command(flatten)]
    pub selection: Selection,
}

/// Where a run keeps its tables and finds its programs.
#[derive(Args)]
pub struct Tools {
    /// Where tables are kept [default: under target/ when run by cargo, else ~/.cache/tenon-bench]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// When to load tables that are kept from an earlier run
    #[arg(long, value_name = "WHEN", default_value = "new-build")]
    pub reload: Reload,
    /// The tenon command, for suites in SQL [default: the one beside tenon-bench]
    #[arg(long, value_name = "FILE")]
    pub tenon: Option<PathBuf>,
    /// The Python in which the peers are installed
    #[arg(long, value_name = "FILE", default_value = "python3")]
    pub python: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Reload {
    /// If another build loaded them
    NewBuild,
    Always,
    /// Even if another build loaded them
    Never,
}

/// Which cases a run has.
#[derive(Args)]
#[command(next_help_heading = "Cases")]
pub struct Selection {
    /// A built-in suite, or a .toml file
    #[arg(long, default_value = suite::EXPERIMENT)]
    pub suite: String,
    /// Use the suite's quick scale
    #[arg(long)]
    pub quick: bool,
    /// Only these strategies, engines or named cases, such as smb,reduce-side
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub strategies: Vec<String>,
    /// Only these workloads, such as count,payload
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub workloads: Vec<String>,
    /// How many processes each case is timed in
    #[arg(long, value_name = "N")]
    pub rounds: Option<NonZeroUsize>,
    #[command(flatten)]
    pub overrides: Overrides,
}

/// Settings of every case, in place of the suite's.
#[derive(Args, Serialize)]
#[command(next_help_heading = "Settings, in place of the suite's")]
pub struct Overrides {
    /// The tables' size, as a multiple of 40 and 50 million rows
    #[arg(long, value_name = "F")]
    scale: Option<f64>,
    /// Chooses the rows [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Samples after the warm-up [default: 3 to 15, as many as fit in 5 seconds]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Stop the Cartesian product after it has compared pairs for this long [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = Seconds::parse)]
    cartesian_budget: Option<Seconds>,
    /// Stop a query in SQL after this long [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = Seconds::parse)]
    time_limit: Option<Seconds>,
    /// Whether the tables are in the page cache [default: warm, or cold with --direct]
    #[arg(long, default_value_if("direct", "true", "cold"))]
    cache: Option<Cache>,
    /// How files are read [default: io_uring where it is allowed]
    #[arg(long)]
    io: Option<Io>,
    /// Read past the page cache, with O_DIRECT
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    direct: bool,
    /// How many threads work at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The engine's memory limit, such as 256MiB [default: 4GiB, less on small machines]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    memory_limit: Option<usize>,
    /// For the suite own: the warehouse that has your tables
    #[arg(long, value_name = "DIR")]
    warehouse: Option<PathBuf>,
    /// For the suite own: the two tables
    #[arg(long, value_name = "LEFT,RIGHT", value_delimiter = ',')]
    tables: Option<Vec<String>>,
    /// For the suite own: the key's columns, each NAME or LEFT_NAME=RIGHT_NAME
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    key: Option<Vec<String>>,
}

impl Overrides {
    /// Those that were given.
    pub fn layer(&self) -> Result<Map<String, Value>> {
        let mut given = suite::layer(self)?;
        given.retain(|_, value| !value.is_null());
        // JSON has no NaN or infinity. Zero is as far out of range.
        if self.scale.is_some_and(|scale| !scale.is_finite()) {
            given.insert("scale".to_owned(), 0.into());
        }
        Ok(given)
    }
}

impl Tools {
    pub fn dir(&self) -> Result<PathBuf> {
        self.dir.clone().map_or_else(default_dir, Ok)
    }
}

/// A mistake on the command line that only the suite can reveal.
#[derive(Debug)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}
