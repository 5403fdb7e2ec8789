//! The command line.

use std::env;
use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum, value_parser};
use tenon_storage::Options;
use tenon_storage::disk::IoPath;

use crate::output::Format;

const RESOURCES: &str = "Resources";

/// Runs HiveQL over a warehouse of bucketed, sorted tables.
///
/// With neither -e nor -f, it reads statements from standard input, or prompts for them.
#[derive(Parser)]
#[command(name = "tenon", version, disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub tool: Option<Tool>,

    /// Runs these statements
    #[arg(short, value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub execute: Option<String>,

    /// Runs the statements in this file
    #[arg(short, value_name = "FILE")]
    pub file: Option<PathBuf>,

    /// Runs this file first; may be repeated
    #[arg(short, value_name = "FILE")]
    pub init: Vec<PathBuf>,

    /// The folder of tables [default: $TENON_WAREHOUSE, then ./warehouse]
    #[arg(long, value_name = "DIR", global = true)]
    warehouse: Option<PathBuf>,

    /// The database to start in
    #[arg(long, value_name = "NAME", global = true)]
    pub database: Option<String>,

    /// Runs queries on the cluster whose scheduler is at this address
    #[arg(long, value_name = "HOST:PORT")]
    pub cluster: Option<String>,

    /// Sets a setting, as SET does; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub hiveconf: Vec<(String, String)>,

    /// Defines a variable for ${NAME}; may be repeated
    #[arg(short = 'd', long, visible_alias = "define", value_name = "NAME=VALUE")]
    #[arg(value_parser = assignment)]
    pub hivevar: Vec<(String, String)>,

    /// How rows are printed [default: table on a terminal, otherwise hive]
    #[arg(long, ignore_case = true, global = true)]
    pub format: Option<Format>,

    /// Prints only rows and errors
    #[arg(short = 'S', long, overrides_with = "silent", global = true)]
    pub silent: bool,

    /// Echoes each statement to standard error
    #[arg(short, long, overrides_with = "verbose")]
    pub verbose: bool,

    /// How many threads work at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    #[arg(help_heading = RESOURCES, global = true)]
    threads: Option<u16>,

    /// The memory to stay within, such as 256MiB or 2G [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    #[arg(help_heading = RESOURCES, global = true)]
    memory_limit: Option<usize>,

    /// Where rows that do not fit in memory go [default: under the warehouse]
    #[arg(long, value_name = "DIR", help_heading = RESOURCES, global = true)]
    temp_dir: Option<PathBuf>,

    /// How tables are read [default: io_uring where it is allowed]
    #[arg(long, value_name = "CALL", help_heading = RESOURCES, global = true)]
    io: Option<Io>,

    /// Reads tables past the page cache, with O_DIRECT
    #[arg(long, help_heading = RESOURCES, global = true)]
    direct: bool,
}

/// What the command does in place of running statements.
#[derive(Subcommand)]
pub enum Tool {
    /// Verifies the checksums, sort order, buckets and statistics of tables
    Check {
        /// Tables, as table or database.table [default: all of the warehouse's]
        #[arg(value_name = "TABLE")]
        tables: Vec<String>,
    },
    /// Shows a data file's segments, encodings, sizes, minimums and maximums
    Inspect {
        /// A .tenon file
        file: PathBuf,
    },
    /// Runs a part of a cluster, until it is stopped
    #[command(subcommand)]
    Cluster(Role),
    /// Prints a script that makes a shell complete this command's options
    Completions {
        /// The shell that the script is for
        shell: clap_complete::Shell,
    },
}

/// A process of a cluster. None asks who is calling, so keep them to a network that you trust.
#[derive(Subcommand)]
pub enum Role {
    /// Hands the tasks of each query to the executors
    Scheduler {
        /// The port to listen on; 0 takes a free one
        #[arg(long, default_value_t = 50050)]
        port: u16,
        /// The address to listen on
        #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST)]
        bind: Ipv4Addr,
    },
    /// Runs tasks, one on each thread
    Executor {
        /// The scheduler's address
        #[arg(long, value_name = "HOST:PORT")]
        scheduler: String,
        /// The first of the two ports to listen on [default: free ones]
        #[arg(long, value_parser = value_parser!(u16).range(1..65535))]
        port: Option<u16>,
        /// The address to listen on
        #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST)]
        bind: Ipv4Addr,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Io {
    #[value(name = "io_uring", alias = "io-uring")]
    Uring,
    Pread,
}

impl Arguments {
    /// Reads the process's arguments. Misuse ends it with status 2.
    pub fn of_process() -> Self {
        let arguments = Self::parse_from(env::args_os().map(with_both_dashes));
        let Self { tool, execute, file, init, cluster, .. } = &arguments;
        if tool.is_some()
            && (execute.is_some() || file.is_some() || !init.is_empty() || cluster.is_some())
        {
            let problem = "a subcommand runs no statements, so it takes no -e, -f, -i or --cluster";
            Self::command().error(ErrorKind::ArgumentConflict, problem).exit();
        }
        arguments
    }

    pub fn warehouse(&self) -> PathBuf {
        let inherited = || env::var_os("TENON_WAREHOUSE").filter(|path| !path.is_empty());
        self.warehouse.clone().or_else(|| inherited().map(Into::into)).unwrap_or("warehouse".into())
    }

    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(cores, usize::from)
    }

    pub fn options(&self, threads: usize) -> Options {
        Options {
            threads: Some(threads),
            memory_limit: self.memory_limit,
            io_path: self.io.map(|io| match io {
                Io::Uring => IoPath::IoUring,
                Io::Pread => IoPath::Pread,
            }),
            direct: self.direct,
            temp_dir: self.temp_dir.clone(),
            ..Options::default()
        }
    }
}

/// Hive also takes its long options with one dash, and old scripts write them so.
fn with_both_dashes(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(option @ ("-hiveconf" | "-hivevar" | "-define" | "-database")) => {
            format!("-{option}").into()
        }
        _ => argument,
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err("write a name, then = and a value"),
    }
}

/// `KB`, `MB`, `GB` and `TB` are powers of 1000. `KiB` and its kin are powers of 1024, and so is a
/// single letter, as in Java's `-Xmx2g`.
fn size(text: &str) -> Result<usize, &'static str> {
    const ADVICE: &str = "write a size such as 256MiB or 2G";
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_ascii_lowercase();
    let power = |letter| b"kmgt".iter().position(|known| known == letter).map(|at| at as i32 + 1);
    let scale = match unit.as_bytes() {
        [] | [b'b'] => Some(1.0),
        [letter] | [letter, b'i'] | [letter, b'i', b'b'] => power(letter).map(|n| 1024f64.powi(n)),
        [letter, b'b'] => power(letter).map(|n| 1000f64.powi(n)),
        _ => None,
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| ADVICE)? * scale.ok_or(ADVICE)?;
    // A small bare number is far likelier to lack its unit than to mean bytes.
    let least = if unit.is_empty() { 1 << 20 } else { 1 };
    Some(bytes as usize).filter(|bytes| *bytes >= least).ok_or(ADVICE)
}
