//! Ctrl-C.

use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tenon_sql::Control;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Failure, INTERRUPTED_STATUS, Result};

/// Signals this close together are one request: `timeout`, for one, sends each twice.
const REPEAT_DELAY: Duration = Duration::from_secs(1);

/// Turns Ctrl-C into a cancellation, so that the running statement removes what it has written.
pub struct Interrupt {
    is_pending: Arc<AtomicBool>,
}

impl Interrupt {
    /// How many tasks listening keeps alive.
    pub const TASKS: usize = 1;

    /// Outside a prompt a later Ctrl-C ends the process at once, for it may be stuck on a pipe.
    pub fn listen(control: Control, has_prompt: bool) -> Result<Self> {
        let mut presses =
            signal(SignalKind::interrupt()).map_err(Failure::system("catch Ctrl-C"))?;
        let is_pending = Arc::new(AtomicBool::new(false));
        let interrupt = Self { is_pending: is_pending.clone() };
        tokio::spawn(async move {
            let mut first_press = None;
            while presses.recv().await.is_some() {
                is_pending.store(true, Ordering::SeqCst);
                let waited = first_press.get_or_insert_with(Instant::now).elapsed();
                if !has_prompt && waited > REPEAT_DELAY {
                    process::exit(INTERRUPTED_STATUS);
                }
                control.cancel();
            }
        });
        Ok(interrupt)
    }

    /// Fails if Ctrl-C has been pressed, so that no further statement starts.
    pub fn check(&self) -> Result<()> {
        if self.is_pending.load(Ordering::SeqCst) { Err(Failure::Cancelled) } else { Ok(()) }
    }

    pub fn clear(&self) {
        self.is_pending.store(false, Ordering::SeqCst);
    }
}
