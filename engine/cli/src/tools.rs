//! The subcommands.

use std::path::Path;

use clap::CommandFactory;
use tenon_sql::Session;
use tokio::runtime::Handle;

use crate::arguments::{Arguments, Tool};
use crate::console::{self, Console};
use crate::failure::{Failure, Result};
use crate::output::{Format, Output};

pub fn run(tool: &Tool, session: &Session, arguments: &Arguments) -> Result<()> {
    let output = Output::new(arguments.format.or(Some(Format::Table)))?;
    match tool {
        Tool::Check { tables } => check(session, tables, &output, arguments.silent),
        Tool::Inspect { file } => inspect(session, file, output, arguments.silent),
        Tool::Cluster(role) => crate::cluster::serve(role, arguments),
        Tool::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "tenon", &mut script);
            String::from_utf8_lossy(&script).lines().try_for_each(|line| output.print_line(line))
        }
    }
}

fn check(session: &Session, tables: &[String], output: &Output, is_silent: bool) -> Result<()> {
    let (mut is_sound, mut lines_printed) = (true, Ok(()));
    session.check(tables, |checked| {
        is_sound &= checked.faults.is_empty();
        if lines_printed.is_ok() && !(is_silent && checked.faults.is_empty()) {
            lines_printed = output.print_line(&checked.to_string());
        }
        checked.faults.iter().for_each(|fault| console::say(format_args!("error: {fault}")));
    })?;
    lines_printed.and(if is_sound { Ok(()) } else { Err(Failure::Reported) })
}

fn inspect(session: &Session, file: &Path, mut output: Output, is_silent: bool) -> Result<()> {
    let (lines, rows) = session.inspect_file(file)?;
    lines.iter().filter(|_| !is_silent).for_each(console::say);
    let meter = Console::new(true, false).meter(session.control());
    match Handle::current().block_on(output.print(rows, true, meter)) {
        Ok(_) | Err(Failure::OutputClosed) => Ok(()),
        Err(failure) => Err(failure),
    }
}
