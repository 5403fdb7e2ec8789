//! All that goes to standard error: errors, reports, timings and progress.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use tenon_sql::{Control, Progress, Report};
use tokio::task::JoinHandle;

use crate::failure::Failure;
use crate::output::visible;

/// A statement that is over sooner shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Prints lines, with any control characters from users' data made harmless.
pub fn say(text: impl Display) {
    let lines: String = text.to_string().lines().map(|line| visible(line) + "\n").collect();
    // With standard error gone, there is nowhere to complain of it.
    let _ = io::stderr().write_all(lines.as_bytes());
}

pub fn complain(failure: &Failure) {
    match failure {
        Failure::Reported => {}
        Failure::Cancelled => say(failure),
        _ => say(format_args!("error: {failure}")),
    }
}

/// Tells the user as much as the arguments ask for.
pub struct Console {
    is_silent: bool,
    is_verbose: bool,
    /// Whether a person sees standard error as it is written.
    is_watched: bool,
}

impl Console {
    pub fn new(is_silent: bool, is_verbose: bool) -> Self {
        Self { is_silent, is_verbose, is_watched: !is_silent && io::stderr().is_terminal() }
    }

    pub fn echo(&self, statement: &str) {
        if self.is_verbose {
            say(format_args!("{};", statement.replace('\t', "    ")));
        }
    }

    /// Starts to show the progress of the statement that is about to run.
    pub fn meter(&self, control: Control) -> Meter {
        Meter(self.is_watched.then(|| {
            let bar = ProgressBar::no_length();
            (bar.clone(), tokio::spawn(follow(control, bar)))
        }))
    }

    pub fn notices(&self, notices: &[String]) {
        notices
            .iter()
            .filter(|_| !self.is_silent)
            .for_each(|notice| say(format_args!("note: {notice}")));
    }

    pub fn report(&self, report: &Report, started: Instant) {
        self.notices(&report.notices);
        if !self.is_silent {
            report.writes.iter().for_each(say);
        }
        self.timing("done", started);
    }

    pub fn fetched(&self, count: usize, started: Instant) {
        self.timing(&rows(count as u64), started);
    }

    fn timing(&self, what: &str, started: Instant) {
        if self.is_watched {
            say(format_args!("{what} in {:.3} s", started.elapsed().as_secs_f64()));
        }
    }
}

/// A statement's line of progress, which is erased when this is dropped.
pub struct Meter(Option<(ProgressBar, JoinHandle<()>)>);

impl Meter {
    pub fn erase(&mut self) {
        if let Some((bar, follower)) = self.0.take() {
            follower.abort();
            bar.finish_and_clear();
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.erase();
    }
}

async fn follow(control: Control, bar: ProgressBar) {
    let style = |template| ProgressStyle::with_template(template).expect("the template is valid");
    let spinner = style("{spinner} {elapsed} {msg}");
    let fraction = style("{spinner} {elapsed} {bar:30} {percent}% {msg}");
    tokio::time::sleep(PROGRESS_DELAY).await;
    loop {
        let progress = control.progress();
        let of_bytes = progress.total_bytes.map(|total| (progress.bytes, total));
        let share = of_bytes.or(progress.total_rows.map(|total| (progress.rows, total)));
        bar.set_style(if share.is_some() { &fraction } else { &spinner }.clone());
        if let Some((done, total)) = share {
            bar.set_length(total);
            bar.set_position(done);
        }
        bar.set_message(amounts(progress));
        bar.tick();
        tokio::time::sleep(PROGRESS_INTERVAL).await;
    }
}

fn amounts(progress: Progress) -> String {
    match (progress.rows, progress.bytes) {
        (0, 0) => String::new(),
        (count, 0) => rows(count),
        (count, bytes) => format!("{}, {}", rows(count), HumanBytes(bytes)),
    }
}

fn rows(count: u64) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { "row" } else { "rows" })
}
