//! Waiting for the module's threads, in a way that Ctrl-C can end.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::failure::{Failure, Result};

/// How often Python's signal handlers get to run.
pub const TICK: Duration = Duration::from_millis(50);
/// Parsing and running recurse as deeply as a query nests. Only touched pages take memory.
pub const STACK_BYTES: usize = 64 << 20;

/// The waits of one call from Python, or of one stream.
pub struct Waiter {
    /// The thread that called. No other takes the GIL, since its holder may be waiting for that one.
    caller: ThreadId,
    checked: Instant,
}

impl Waiter {
    pub fn new() -> Self {
        Self { caller: thread::current().id(), checked: Instant::now() }
    }

    /// The next message, or `None` once the senders are gone.
    ///
    /// A short wait leaves the GIL as it is. A longer one releases it, even for a library that reads
    /// a stream while holding it.
    pub fn receive<T: Send>(&mut self, messages: &mut Receiver<T>) -> Result<Option<T>> {
        loop {
            let is_due = self.checked.elapsed() >= TICK && thread::current().id() == self.caller;
            let heed = |py: Python| {
                py.check_signals()?;
                let messages = &mut *messages;
                Ok(py.detach(move || messages.recv_timeout(TICK)))
            };
            let received = match is_due.then(|| Python::try_attach(heed)).flatten() {
                Some(heeded) => heeded.map_err(Failure::Signal)?,
                None => messages.recv_timeout(TICK),
            };
            if !matches!(received, Err(RecvTimeoutError::Timeout)) {
                if is_due {
                    self.checked = Instant::now();
                }
                return Ok(received.ok());
            }
        }
    }
}
