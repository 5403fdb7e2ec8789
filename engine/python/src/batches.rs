//! A running query, which a thread of its own keeps a little ahead of its reader.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use tenon_sql::{Control, Error};
use tokio::runtime::Runtime;

use crate::failure::{Failure, Result, fault, no_thread, panics};
use crate::wait::{STACK_BYTES, Waiter};

/// How many batches may wait for the reader.
const QUEUED_MAX: usize = 4;

/// A query's batches. Dropping them cancels it.
pub struct Batches {
    /// Those that have been computed, and not yet taken.
    pub ready: VecDeque<RecordBatch>,
    rest: Rest,
    query: Control,
}

enum Rest {
    /// `None` marks the end, so that a thread which dies cannot pass for one that has finished.
    Coming(Receiver<tenon_sql::Result<Option<RecordBatch>>>),
    Ended,
    /// Every later read fails too, so that some of the rows are never taken for all.
    Failed(Error),
}

impl Batches {
    /// Those of a statement that is no query.
    pub fn none() -> Self {
        Self { ready: VecDeque::new(), rest: Rest::Ended, query: Control::default() }
    }

    pub fn start(
        mut rows: tenon_sql::Rows,
        query: Control,
        runtime: Arc<Runtime>,
    ) -> tenon_sql::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(QUEUED_MAX);
        let panics_before = panics();
        let compute = move || {
            loop {
                let next = match runtime.block_on(rows.try_next()) {
                    Ok(None) if panics() != panics_before => Err(fault()),
                    next => next,
                };
                let is_last = !matches!(next, Ok(Some(_)));
                if is_last {
                    // Whoever hears of the end expects the query to hold no snapshot.
                    drop(rows);
                    return drop(sender.send(next));
                }
                if sender.send(next).is_err() {
                    return drop(rows);
                }
            }
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn(compute).map_err(no_thread)?;
        Ok(Self { ready: VecDeque::new(), rest: Rest::Coming(receiver), query })
    }

    /// Waits until this many rows are ready, or all that there are.
    pub fn await_rows(&mut self, wanted: usize, waiter: &mut Waiter) -> Result<()> {
        let mut count: usize = self.ready.iter().map(RecordBatch::num_rows).take(wanted).sum();
        while count < wanted {
            let messages = match &mut self.rest {
                Rest::Coming(messages) => messages,
                Rest::Ended => break,
                Rest::Failed(error) => return Err(Failure::Statement(error.clone())),
            };
            match waiter.receive(messages) {
                Ok(Some(Ok(Some(batch)))) => {
                    count += batch.num_rows();
                    self.ready.extend((batch.num_rows() > 0).then_some(batch));
                }
                Ok(Some(Ok(None))) => self.rest = Rest::Ended,
                Ok(Some(Err(error))) => self.rest = Rest::Failed(error),
                Ok(None) => self.rest = Rest::Failed(fault()),
                Err(signal) => {
                    self.query.cancel();
                    self.rest = Rest::Failed(Error::Cancelled);
                    return Err(signal);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.query.cancel();
    }
}
