//! The `tenon` command: runs HiveQL from its arguments, a file, standard input or a prompt.

mod arguments;
#[cfg_attr(not(feature = "cluster"), path = "no_cluster.rs")]
mod cluster;
mod console;
mod failure;
mod heap;
mod interrupt;
mod output;
mod prompt;
mod script;
mod shell;
mod tools;

use std::io::{self, IsTerminal};
use std::time::Duration;
use std::{process, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tenon_sql::Session;
use tokio::runtime::{self, Handle};

use crate::arguments::Arguments;
use crate::failure::{Failure, Result};
use crate::interrupt::Interrupt;
use crate::script::Script;
use crate::shell::{Flow, Shell};

/// Parsing and running recurse as deeply as a query nests. Only touched pages take memory.
const STACK_BYTES: usize = 64 << 20;
/// How long the tasks of an abandoned query get to remove their temporary files.
const CLEAN_UP_TIME: Duration = Duration::from_secs(10);

fn main() {
    let arguments = Arguments::of_process();
    failure::record_panics();
    allow_many_open_files();
    let command = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        exit(with_runtime(&arguments));
    });
    exit(match command {
        Ok(command) => {
            heap::grow_later();
            command.join().map_err(|_| Failure::of_panic())
        }
        Err(cause) => Err(Failure::system("start a thread")(cause)),
    })
}

/// A write holds locks on each partition that has a LOCATION of its own, and 1,024 are soon used.
fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

fn exit(result: Result<()>) {
    if let Err(failure) = &result {
        console::complain(failure);
    }
    process::exit(result.map_or_else(|failure| failure.exit_status(), |()| 0))
}

fn with_runtime(arguments: &Arguments) -> Result<()> {
    let threads = arguments.threads();
    let runtime = runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(Failure::system("start threads"))?;
    let result = {
        let _context = runtime.enter();
        run(arguments, threads)
    };
    // The session has removed its own files. Only a query that ended early can still hold some.
    if result.is_err() || runtime.metrics().num_alive_tasks() > Interrupt::TASKS {
        runtime.shutdown_timeout(CLEAN_UP_TIME);
    } else {
        std::mem::forget(runtime);
    }
    result
}

fn run(arguments: &Arguments, threads: usize) -> Result<()> {
    if let Some(tool) = &arguments.tool {
        return tools::run(tool, &open_session(arguments, threads)?, arguments);
    }
    let first: Vec<_> =
        arguments.init.iter().map(|path| Script::read(path)).collect::<Result<_>>()?;
    let script = match (&arguments.execute, &arguments.file) {
        (Some(text), _) => Some(Script::of_text(text)),
        (_, Some(path)) => Some(Script::read(path)?),
        _ if io::stdin().is_terminal() => None,
        _ => Some(Script::of_standard_input()?),
    };
    let mut session = open_session(arguments, threads)?;
    if let Some(scheduler) = &arguments.cluster {
        cluster::connect(&mut session, scheduler)?;
    }
    let interrupt = Interrupt::listen(session.control(), script.is_none())?;
    let mut shell = Shell::new(session, Handle::current(), interrupt, arguments)?;
    for script in first.iter().chain(&script) {
        if shell.run(script)? == Flow::Quit {
            return Ok(());
        }
    }
    if script.is_none() { prompt::converse(shell) } else { shell.finish() }
}

fn open_session(arguments: &Arguments, threads: usize) -> Result<Session> {
    let mut session = Session::open(arguments.warehouse(), arguments.options(threads))?;
    heap::fit(session.engine().memory().capacity());
    for (key, value) in &arguments.hiveconf {
        session.set(key, value)?;
    }
    for (name, value) in &arguments.hivevar {
        session.set(&format!("hivevar:{name}"), value)?;
    }
    if let Some(database) = &arguments.database {
        session.use_database(database)?;
    }
    Ok(session)
}
