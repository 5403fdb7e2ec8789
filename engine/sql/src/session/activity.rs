//! A running statement: stopping it, following its progress, and what it has to report.

use std::sync::{Arc, Mutex, Weak};

use futures::{Stream, StreamExt};
use tenon_storage::{Engine, Worker};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::{Report, Written, lock};
use crate::{Error, Result};

/// Cancels and observes the statement that a session is running. Clones do the same.
#[derive(Clone, Default)]
pub struct Control(Arc<Mutex<Weak<Activity>>>);

/// How far a statement has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The rows returned or written.
    pub rows: u64,
    /// About how many rows there will be, where that is known.
    pub total_rows: Option<u64>,
    /// The bytes of files loaded.
    pub bytes: u64,
    /// The bytes to load in all, where that is known.
    pub total_bytes: Option<u64>,
}

impl Control {
    /// Makes the running statement, or its rows, fail soon with [`Error::Cancelled`].
    pub fn cancel(&self) {
        if let Some(activity) = lock(&self.0).upgrade() {
            activity.stop(Error::Cancelled);
        }
    }

    /// The progress of the running statement; all zero between statements.
    pub fn progress(&self) -> Progress {
        lock(&self.0).upgrade().map(|activity| *lock(&activity.progress)).unwrap_or_default()
    }

    /// A handle that keeps to the running statement and its rows, whatever the session runs next.
    pub fn current(&self) -> Self {
        Self(Arc::new(Mutex::new(lock(&self.0).clone())))
    }

    pub(crate) fn begin(&self, engine: Engine) -> Arc<Activity> {
        let activity = Arc::new(Activity {
            engine,
            runtime: Handle::current(),
            stopped_by: watch::Sender::new(None),
            progress: Mutex::default(),
            report: Mutex::default(),
        });
        *lock(&self.0) = Arc::downgrade(&activity);
        activity
    }
}

/// What all the threads of one statement share.
pub(crate) struct Activity {
    engine: Engine,
    runtime: Handle,
    stopped_by: watch::Sender<Option<Error>>,
    progress: Mutex<Progress>,
    report: Mutex<Report>,
}

impl Activity {
    /// The engine whose work stops when the statement does.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    /// Stops all the statement's work. The first reason given is the one that the user sees.
    pub fn stop(&self, reason: Error) {
        self.stopped_by.send_modify(|first| _ = first.get_or_insert(reason));
        self.engine.cancel();
    }

    /// The error that stopped the statement, of which `latest` may be a mere consequence.
    pub(crate) fn first_error(&self, latest: Error) -> Error {
        self.stopped_by.borrow().clone().unwrap_or(latest)
    }

    /// The stream, ended by an error as soon as the statement is stopped.
    pub fn until_stopped<T, S>(&self, stream: S) -> impl Stream<Item = Result<T>> + use<T, S>
    where
        S: Stream<Item = Result<T>> + Unpin,
    {
        futures::stream::try_unfold((stream, self.stopped_by.subscribe()), |mut state| async {
            let stopped = async { state.1.wait_for(Option::is_some).await.is_ok() };
            let next = tokio::select! {
                biased;
                true = stopped => Err(Error::Cancelled),
                next = state.0.next() => next.transpose(),
            };
            Ok(next?.map(|item| (item, state)))
        })
    }

    /// Does `work` for every item, on all threads. One failure stops the whole statement.
    pub fn in_parallel<T: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T, &mut Worker) -> Result<()> + Sync,
    ) -> Result<()> {
        self.engine.map(items, |item, worker| {
            Ok(work(item, worker).inspect_err(|error| self.stop(error.clone()))?)
        })?;
        Ok(())
    }

    pub fn advance(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.progress));
    }

    /// Tells the user something that is no error.
    pub fn notice(&self, text: String) {
        let notices = &mut lock(&self.report).notices;
        notices.extend((!notices.contains(&text)).then_some(text));
    }

    pub fn record(&self, written: Written) {
        lock(&self.report).writes.push(written);
    }

    pub(super) fn take_report(&self) -> Report {
        std::mem::take(&mut lock(&self.report))
    }
}

/// Cancels a statement whose result nobody waits for any more.
pub(crate) struct CancelOnDrop(Option<Arc<Activity>>);

impl CancelOnDrop {
    pub fn new(activity: Arc<Activity>) -> Self {
        Self(Some(activity))
    }

    /// A stream that cancels the statement when it is dropped.
    pub fn until_dropped<S: Stream>(self, stream: S) -> impl Stream<Item = S::Item> {
        stream.inspect(move |_| {
            let _kept = &self;
        })
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(activity) = &self.0 {
            activity.stop(Error::Cancelled);
        }
    }
}
