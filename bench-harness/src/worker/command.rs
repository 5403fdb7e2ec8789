//! Running a case's SQL with the `tenon` command, which is timed as a whole process.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tenon_storage::disk::IoPath;
use wait4::Wait4;

use super::{Ending, Outcome, Site};
use crate::machine;
use crate::results::Counts;

/// Those of EXPLAIN ANALYZE's counters that mean something when summed over a plan.
const COUNTERS: [&str; 7] = [
    "files_opened",
    "pages_read",
    "bytes_read",
    "rows_sorted",
    "rows_shuffled",
    "rows_spilled",
    "bytes_spilled",
];

pub fn version(site: &Site) -> Result<String> {
    let output = Command::new(&site.tenon).arg("--version").output().with_context(|| {
        format!(
            "this suite needs the tenon command, and {} cannot be run; \
             build it with `cargo build --release`, or name it with --tenon",
            site.tenon.display()
        )
    })?;
    let version = String::from_utf8_lossy(&output.stdout);
    Ok(format!("{}, build {}", version.trim(), machine::checksum(&site.tenon)?))
}

pub(super) fn run(site: &Site) -> Result<Outcome> {
    query(site, "")
}

/// Runs the query for its counters.
pub(super) fn analyze(site: &Site) -> Result<Outcome> {
    let mut outcome = query(site, "EXPLAIN ANALYZE ")?;
    if let Ending::Answer(plan) = &outcome.ending {
        outcome.counters = sum_counters(plan);
    }
    Ok(outcome)
}

/// Fails unless the plan has each expected phrase as often as the case says.
pub fn check_plan(site: &Site) -> Result<()> {
    if let Ending::Answer(plan) = query(site, "EXPLAIN ")?.ending {
        for (phrase, wanted) in &site.case.expect {
            let found = plan.matches(phrase).count();
            ensure!(found == *wanted, "the plan has {found} of `{phrase}`, not {wanted}:\n{plan}");
        }
    }
    Ok(())
}

fn query(site: &Site, prefix: &str) -> Result<Outcome> {
    let sql = format!("{prefix}{}", site.case.statement());
    execute(site, &site.home(), &sql, Some(site.case.time_limit.0))
}

fn sum_counters(plan: &str) -> Counts {
    let sum = |name: &str| {
        let values = plan.split_whitespace().filter_map(|word| word.strip_prefix(name));
        values.filter_map(|value| value.strip_prefix('=')?.parse::<u64>().ok()).sum()
    };
    COUNTERS.into_iter().map(|name| (name.to_owned(), sum(name))).collect()
}

/// Runs SQL in the site's folder, so that no statement has to hold a path of the user's.
pub(super) fn execute(
    site: &Site,
    warehouse: &Path,
    sql: &str,
    limit: Option<Duration>,
) -> Result<Outcome> {
    let case = &site.case;
    let mut command = Command::new(&site.tenon);
    command
        .current_dir(&site.folder)
        .env_remove(crate::runner::HUGE_PAGES)
        .args(["--silent", "--format", "hive", "--io", &IoPath::from(case.io).to_string()])
        .arg(format!("--threads={}", case.threads))
        .args(case.memory_limit.map(|bytes| format!("--memory-limit={bytes}")))
        .args(case.direct.then_some("--direct"))
        .args([Path::new("--warehouse"), warehouse, Path::new("--temp-dir"), &site.spills()])
        .args(case.set.iter().map(|(name, value)| format!("--hiveconf={name}={value}")))
        .args(["-e", sql]);
    let streams = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = streams.spawn().context("cannot start the tenon command")?;

    let (output, errors) = child.stdout.take().zip(child.stderr.take()).expect("they are piped");
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send([io::read_to_string(output), io::read_to_string(errors)]));
    let printed = ended.recv_timeout(limit.unwrap_or(Duration::MAX)).ok();
    if printed.is_none() {
        child.kill()?;
    }
    let ended = child.wait4()?;
    let ending = match printed {
        Some([rows, errors]) => {
            ensure!(ended.status.success(), "tenon failed ({}): {}", ended.status, errors?.trim());
            Ending::Answer(rows?)
        }
        None => Ending::Stopped { estimated_seconds_left: None },
    };
    Ok(Outcome { ending, peak_rss_bytes: Some(ended.rusage.maxrss), counters: Counts::new() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_summed_over_a_plan() {
        let counts =
            sum_counters("- rows=2 time=0.1ms bytes_read=5\n  - bytes_read=7 pages_read=1");
        assert_eq!([counts["bytes_read"], counts["pages_read"], counts["rows_sorted"]], [12, 1, 0]);
    }
}
