//! Doing a job in a process of its own. The job is its argument, and it answers in lines of JSON.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::load::LoadJob;
use crate::machine::EXECUTABLE;
use crate::measure::{MeasureJob, Query};
use crate::progress::Progress;
use crate::workload::Strategy;

#[derive(Serialize, Deserialize)]
pub enum Job {
    Load(LoadJob),
    Measure(MeasureJob),
}

#[derive(Serialize, Deserialize)]
enum Message<T> {
    /// The share of the job that is done, from 0 to 1.
    Progress(f64),
    Done(T),
    Failed(String),
}

impl Job {
    /// Sorts and hash tables do. A merge would only double its resident memory with pages that it
    /// never uses.
    fn gains_from_huge_pages(&self) -> bool {
        !matches!(
            self,
            Self::Measure(MeasureJob { query: Query::Join(_, Strategy::Smb) | Query::Scan(_), .. })
        )
    }

    /// Does the job in a new process, shows its progress under `title`, and returns its outcome.
    pub fn spawn<T: DeserializeOwned>(&self, title: &str) -> Result<T> {
        let progress = Progress::start(title);
        let mut child = Command::new(EXECUTABLE)
            .arg0("tenon-bench")
            .args(["child", &serde_json::to_string(self)?])
            .env("MIMALLOC_ALLOW_THP", if self.gains_from_huge_pages() { "1" } else { "0" })
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a child process")?;
        let mut outcome = None;
        for line in BufReader::new(child.stdout.take().expect("it is piped")).lines() {
            match serde_json::from_str(&line?)? {
                Message::Progress(share) => progress.set(share),
                last => outcome = Some(last),
            }
        }
        let status = child.wait()?;
        match outcome {
            Some(Message::Done(outcome)) => Ok(outcome),
            Some(Message::Failed(reason)) => bail!("{title}: {reason}"),
            _ => bail!("{title}: the process ended early ({status})"),
        }
    }
}

/// The child's side of [`Job::spawn`].
pub fn serve(job: &str) -> Result<()> {
    // An orphan would go on writing tables that the next run believes it has to itself.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    match serde_json::from_str(job)? {
        Job::Load(job) => conclude(job.run()),
        Job::Measure(job) => conclude(job.run()),
    }
    Ok(())
}

/// Tells the parent what share of the job is done.
pub fn report_progress(share: f64) {
    send(&Message::<()>::Progress(share));
}

fn conclude<T: Serialize>(outcome: Result<T>) {
    send(&outcome.map_or_else(|error| Message::Failed(format!("{error:#}")), Message::Done));
}

fn send<T: Serialize>(message: &Message<T>) {
    println!("{}", serde_json::to_string(message).expect("messages are plain data"));
}
