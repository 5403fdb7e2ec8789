//! Running scripts, one statement after another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use tenon_hiveql::Source;
use tenon_sql::{Outcome, Session};
use tokio::runtime::Handle;

use crate::arguments::Arguments;
use crate::console::{self, Console};
use crate::failure::{Failure, Result};
use crate::interrupt::Interrupt;
use crate::output::Output;
use crate::script::Script;

/// How deeply `SOURCE` may nest, which stops a script that sources itself.
const SOURCE_DEPTH_MAX: usize = 32;

/// What is to happen after a statement or a script.
#[derive(PartialEq, Eq)]
pub enum Flow {
    Continue,
    Quit,
}

/// Whether a statement ends the session.
pub fn is_quit(statement: &str) -> bool {
    ["quit", "exit"].iter().any(|word| word.eq_ignore_ascii_case(statement.trim()))
}

/// A session, with the places where its rows and messages go.
pub struct Shell {
    pub session: Session,
    pub interrupt: Interrupt,
    runtime: Handle,
    console: Console,
    output: Output,
    last_failed: bool,
}

impl Shell {
    pub fn new(
        session: Session,
        runtime: Handle,
        interrupt: Interrupt,
        arguments: &Arguments,
    ) -> Result<Self> {
        let console = Console::new(arguments.silent, arguments.verbose);
        let output = Output::new(arguments.format)?;
        Ok(Self { session, interrupt, runtime, console, output, last_failed: false })
    }

    /// Runs a script up to its first error, or past errors if `hive.cli.errors.ignore` is set.
    pub fn run(&mut self, script: &Script) -> Result<Flow> {
        self.run_at_depth(script, 0)
    }

    /// Ends the session. As in Hive, a script that ignores errors fails if its last statement did.
    pub fn finish(self) -> Result<()> {
        if self.last_failed { Err(Failure::Reported) } else { Ok(()) }
    }

    fn run_at_depth(&mut self, script: &Script, depth: usize) -> Result<Flow> {
        for statement in tenon_hiveql::split(&script.text) {
            self.interrupt.check()?;
            if is_quit(statement.text()) {
                return Ok(Flow::Quit);
            }
            self.last_failed = false;
            let flow = match self.run_guarded(statement) {
                Ok(None) => continue,
                Ok(Some(path)) => match read_sourced(&path, depth) {
                    Ok(sourced) => self.run_at_depth(&sourced, depth + 1),
                    Err(failure) => Err(script.blame(failure)),
                },
                Err(failure) => Err(script.blame(failure)),
            };
            match flow {
                Ok(Flow::Continue) => {}
                Err(failure @ Failure::Statement(_)) if self.session.ignores_errors() => {
                    console::complain(&failure);
                    self.last_failed = true;
                }
                end => return end,
            }
        }
        Ok(Flow::Continue)
    }

    /// A panic on any thread fails the statement, whose rows could otherwise be incomplete.
    fn run_guarded(&mut self, statement: Source) -> Result<Option<PathBuf>> {
        let runtime = self.runtime.clone();
        let run = AssertUnwindSafe(|| runtime.block_on(self.run_statement(statement)));
        let result = catch_unwind(run).unwrap_or_else(|_| Err(Failure::of_panic()));
        Failure::of_unseen_panic().map_or(result, Err)
    }

    /// Runs a statement and shows its outcome. For `SOURCE`, it gives the file to run next.
    async fn run_statement(&mut self, statement: Source<'_>) -> Result<Option<PathBuf>> {
        self.console.echo(statement.text());
        let started = Instant::now();
        let mut meter = self.console.meter(self.session.control());
        match self.session.run(statement).await? {
            Outcome::Source(path) => return Ok(Some(path)),
            Outcome::Done(report) => {
                meter.erase();
                self.console.report(&report, started);
            }
            Outcome::Rows(rows) => {
                self.console.notices(rows.notices());
                match self.output.print(rows, self.session.prints_header(), meter).await {
                    Ok(count) => self.console.fetched(count, started),
                    // The script goes on, since `| head` must not decide whether it writes.
                    Err(Failure::OutputClosed) => {}
                    Err(failure) => return Err(failure),
                }
            }
        }
        Ok(None)
    }
}

fn read_sourced(path: &Path, depth: usize) -> Result<Script> {
    if depth == SOURCE_DEPTH_MAX {
        return Err(Failure::Statement(format!(
            "SOURCE nests more than {SOURCE_DEPTH_MAX} deep; check whether {} sources itself",
            path.display()
        )));
    }
    Script::read(path)
}
