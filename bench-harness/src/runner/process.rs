//! The runner's end of a worker.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;

use super::progress::Progress;
use crate::worker::Message;

pub struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self> {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            started.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let output = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        Ok(Self { child, output })
    }

    /// Waits for the worker's next answer, and shows its progress meanwhile.
    pub fn receive<T: DeserializeOwned>(&mut self, progress: &Progress) -> Result<T> {
        for line in &mut self.output {
            match serde_json::from_str(&line?).context("cannot read the process's answer")? {
                Message::Progress(share) => progress.set(share),
                Message::Done(answer) => return Ok(answer),
                Message::Failed(reason) => bail!(reason),
            }
        }
        bail!("the process ended early ({})", self.child.wait()?)
    }

    /// Asks for one more sample.
    pub fn ask(&mut self) -> Result<()> {
        let input = self.child.stdin.as_mut().context("the process has ended")?;
        input.write_all(b"\n").context("the process has ended")
    }
}

impl Drop for Process {
    /// Ends the worker's input, and lets it free its memory before anything else is timed.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
