//! Stopping a Cartesian product, and estimating how long the rest of it would take.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tenon_storage::{Counter, Engine, Error, Result};

use super::{Ending, report_progress};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct TimeBudget {
    /// Counted from the first comparison, so that the time spent reading the held side does not
    /// pass for slow comparing.
    pub time: Duration,
    /// The pairs in the whole product.
    pub pairs: u64,
}

impl TimeBudget {
    /// Does `work`, and cancels its engine if the time runs out.
    pub(super) fn enforce(
        self,
        engine: &Engine,
        compared: &Counter,
        work: impl FnOnce() -> Result<String>,
    ) -> Result<Ending> {
        let (working, ended) = mpsc::channel::<()>();
        let watch = move || {
            let mut first = None;
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let pairs = compared.get();
                if pairs == 0 {
                    continue;
                }
                let (start, pairs_at_start) = *first.get_or_insert((Instant::now(), pairs));
                let spent = start.elapsed();
                if spent < self.time {
                    report_progress(spent.div_duration_f64(self.time));
                } else if pairs > pairs_at_start {
                    engine.cancel();
                    return Some(spent.as_secs_f64() / (pairs - pairs_at_start) as f64);
                }
            }
            None
        };
        thread::scope(|scope| {
            let watcher = scope.spawn(watch);
            let outcome = work();
            drop(working);
            match (outcome, watcher.join().expect("watching does not panic")) {
                (Err(Error::Cancelled), Some(seconds_per_pair)) => {
                    let pairs_left = self.pairs.saturating_sub(compared.get()) as f64;
                    Ok(Ending::Stopped {
                        estimated_seconds_left: Some(pairs_left * seconds_per_pair),
                    })
                }
                (outcome, _) => outcome.map(Ending::Answer),
            }
        })
    }
}
