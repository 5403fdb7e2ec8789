//! Rows on standard output. The runtime's threads turn batches into text, and one thread writes.

mod csv;
mod lines;
mod table;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, TryStreamExt, future};
use tenon_sql::Rows;
use tokio::runtime::Handle;

use self::csv::Csv;
use self::lines::Lines;
pub use self::table::visible;
use crate::console::Meter;
use crate::failure::{Failure, Result};

/// How many batches each thread may have turned into text that is not yet written.
const BATCHES_AHEAD_PER_THREAD: usize = 2;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Tabs between values, and nothing quoted
    Hive,
    /// A header, then commas between values, quoted where needed
    Csv,
    /// The same with tabs
    Tsv,
    /// CSV to open in a spreadsheet, in which no text becomes a formula
    Spreadsheet,
    /// One object on each line
    Json,
    /// Aligned columns
    Table,
}

/// Standard output, unbuffered because every write is a whole batch.
pub struct Output {
    file: File,
    format: Format,
    is_closed: bool,
}

impl Output {
    pub fn new(format: Option<Format>) -> Result<Self> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(write_failure)?);
        let usual = || if file.is_terminal() { Format::Table } else { Format::Hive };
        Ok(Self { format: format.unwrap_or_else(usual), file, is_closed: false })
    }

    /// Prints a line of text. It is no failure that nobody reads it any more.
    pub fn print_line(&self, line: &str) -> Result<()> {
        match writeln!(&self.file, "{}", visible(line)).map_err(write_failure) {
            Err(Failure::OutputClosed) => Ok(()),
            written => written,
        }
    }

    /// Prints rows as they come, and counts them. `hive_header` only affects Hive's format.
    pub async fn print(&mut self, rows: Rows, hive_header: bool, meter: Meter) -> Result<usize> {
        if self.is_closed {
            return Err(Failure::OutputClosed);
        }
        // Rows that go anywhere but to a file may well reach the screen that shows the progress.
        let shares_screen = !self.file.metadata().is_ok_and(|about| about.is_file());
        let mut writer = Writer { file: &self.file, meter, shares_screen };
        let (headings, schema) = (rows.headings(), rows.schema().clone());
        let csv = |form| Some(Lines::csv(schema.clone(), &column_names(headings), form));
        let lines = match self.format {
            Format::Hive => Some(Lines::hive(schema, hive_header.then_some(headings))),
            Format::Csv => csv(Csv::COMMAS),
            Format::Tsv => csv(Csv::TABS),
            Format::Spreadsheet => csv(Csv::SPREADSHEET),
            Format::Json => Some(Lines::json(schema, &column_names(headings))),
            Format::Table => None,
        };
        let printed = match lines {
            Some(lines) => lines.print(rows, &mut writer).await,
            None => table::print(rows, &mut writer).await,
        };
        self.is_closed = matches!(printed, Err(Failure::OutputClosed));
        printed
    }
}

/// Where one statement's text goes.
struct Writer<'a> {
    file: &'a File,
    meter: Meter,
    shares_screen: bool,
}

impl Writer<'_> {
    fn write(&mut self, text: &[u8]) -> Result<()> {
        if self.shares_screen {
            self.meter.erase();
        }
        self.file.write_all(text).map_err(write_failure)
    }
}

fn write_failure(cause: io::Error) -> Failure {
    match cause.kind() {
        ErrorKind::BrokenPipe => Failure::OutputClosed,
        _ => Failure::system("write the rows")(cause),
    }
}

/// What `render` makes of each batch that has rows, in order, computed a bounded way ahead.
fn rendered<T: Send + 'static>(
    rows: Rows,
    render: impl Fn(&RecordBatch) -> tenon_sql::Result<T> + Send + Sync + 'static,
) -> impl Stream<Item = Result<T>> + Unpin {
    let render = Arc::new(render);
    let ahead = Handle::current().metrics().num_workers() * BATCHES_AHEAD_PER_THREAD;
    rows.try_filter(|batch| future::ready(batch.num_rows() > 0))
        .map(move |batch| {
            let render = render.clone();
            tokio::spawn(async move { render(&batch?) })
        })
        .buffered(ahead)
        .map(|task| Ok(task.map_err(|_| Failure::of_panic())??))
}

/// A different name for each column: `k` for Hive's `t.k`, unless another table has a `k` too.
fn column_names(headings: &[String]) -> Vec<String> {
    let bare = |heading| str::split_once(heading, '.').map_or(heading, |(_, column)| column);
    let all: HashSet<&str> = headings.iter().map(String::as_str).collect();
    let mut owners = HashMap::<_, usize>::new();
    all.iter().for_each(|heading| *owners.entry(bare(heading)).or_default() += 1);
    let (mut names, mut taken) = (Vec::new(), HashSet::new());
    for heading in headings {
        let clashes = owners[bare(heading)] > 1;
        let wanted = if clashes { heading } else { bare(heading) };
        let mut name = wanted.to_owned();
        let mut repeats = 0;
        while (repeats > 0 && all.contains(&*name)) || !taken.insert(name.clone()) {
            repeats += 1;
            name = format!("{wanted}_{repeats}");
        }
        names.push(name);
    }
    names
}
