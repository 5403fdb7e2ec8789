//! The way in: a session runs statements one after another.

mod activity;
mod dispatch;
mod outcome;
mod streams;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenon_hiveql::Source;
use tenon_storage::{Engine, Options, TableName, Warehouse};
use tokio::sync::oneshot;

pub(crate) use self::activity::{Activity, CancelOnDrop};
pub use self::activity::{Control, Progress};
pub use self::outcome::{Outcome, Report, Rows, Written};
use crate::catalog::Catalog;
use crate::cluster::{Cluster, Submitter};
use crate::diagnose::{Origin, in_script};
use crate::inspect::{self, Checked};
use crate::query::LazyState;
use crate::settings::{self, Settings};
use crate::{Error, Result};

/// Planning recurses as deeply as a query nests. Only the pages that it touches take memory.
const STATEMENT_STACK_BYTES: usize = 256 << 20;

/// A user's settings, variables, current database and temporary tables, over one warehouse.
pub struct Session {
    engine: Engine,
    control: Control,
    cluster: Option<Arc<dyn Cluster>>,
    state: Arc<Mutex<State>>,
}

/// What outlives a statement.
struct State {
    catalog: Catalog,
    settings: Settings,
    datafusion: LazyState,
}

/// What a statement works with.
pub(crate) struct Context<'a> {
    pub catalog: &'a mut Catalog,
    pub settings: &'a mut Settings,
    pub activity: &'a Arc<Activity>,
    /// Present if its queries may run on a cluster.
    pub submitter: Option<Submitter>,
}

impl Session {
    /// Opens a warehouse. If its folder does not exist, the first write creates it.
    pub fn open(warehouse: impl AsRef<Path>, options: Options) -> Result<Self> {
        let warehouse = Warehouse::open(warehouse, options)?;
        let engine = warehouse.engine().clone();
        let state = State {
            datafusion: LazyState::new(&engine),
            catalog: Catalog::new(warehouse),
            settings: Settings::default(),
        };
        Ok(Self {
            engine,
            control: Control::default(),
            cluster: None,
            state: Arc::new(Mutex::new(state)),
        })
    }

    /// Has queries, and writes of their rows, run on a cluster that shares the warehouse.
    pub fn use_cluster(&mut self, cluster: Arc<dyn Cluster>) {
        self.cluster = Some(cluster);
    }

    /// The threads, memory and disk that statements use.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Substitutes a statement's variables and runs it, within a Tokio runtime.
    ///
    /// An error's text shows its place in the script. Dropping the future cancels the statement,
    /// and a cancelled write changes nothing.
    pub async fn run(&mut self, source: Source<'_>) -> Result<Outcome> {
        let activity = self.control.begin(self.engine.cancellable());
        let outcome = async {
            let lookup = |space, name: &str| lock(&self.state).settings.substitute(space, name);
            let statement = source.parse(lookup)?;
            let submitter = match self.cluster.clone() {
                Some(cluster) => {
                    Some(Submitter { cluster, statement: source.substituted(lookup)? })
                }
                None => None,
            };
            let run = |context: &mut Context, datafusion: &mut LazyState| {
                context.submitter = submitter;
                dispatch::run(statement, context, datafusion)
            };
            self.run_apart(&activity, run).await
        }
        .await;
        match outcome.map_err(|error| in_script(activity.first_error(error), source))? {
            Outcome::Rows(rows) => Ok(Outcome::Rows(rows.watched(activity, Origin::of(source)))),
            other => Ok(other),
        }
    }

    /// Statements wait for disks and locks, so each has a thread outside the runtime.
    pub(crate) async fn run_apart<T: Send + 'static>(
        &self,
        activity: &Arc<Activity>,
        statement: impl FnOnce(&mut Context, &mut LazyState) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let abandoned = CancelOnDrop::new(activity.clone());
        let (state, activity) = (self.state.clone(), activity.clone());
        let run = move || {
            let outcome = {
                let State { catalog, settings, datafusion } = &mut *lock(&state);
                catalog.use_engine(activity.engine());
                let mut context =
                    Context { catalog, settings, activity: &activity, submitter: None };
                let _runtime = activity.runtime().enter();
                statement(&mut context, datafusion)
            };
            // Whoever hears of the end expects nothing of the statement or session to linger here.
            drop((state, activity));
            let _ = sender.send(outcome);
        };
        let thread = std::thread::Builder::new().stack_size(STATEMENT_STACK_BYTES).spawn(run);
        thread.map_err(|error| Error::Engine(format!("cannot start a thread: {error}")))?;
        let outcome = receiver.await;
        abandoned.disarm();
        outcome
            .unwrap_or_else(|_| Err(Error::Engine("a fault in Tenon ended the statement".into())))
    }

    /// Does what `SET key=value` does. A key that starts with `hivevar:` names a variable.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        lock(&self.state).settings.set(key, value)
    }

    /// The value that `SET key` prints.
    pub fn setting(&self, key: &str) -> Option<String> {
        lock(&self.state).settings.get(key)
    }

    /// Whether `hive.cli.print.header` asks for a line of headings above rows.
    pub fn prints_header(&self) -> bool {
        lock(&self.state).settings.is_on(&settings::PRINT_HEADER)
    }

    /// Whether `hive.cli.errors.ignore` lets a script go on after an error.
    pub fn ignores_errors(&self) -> bool {
        lock(&self.state).settings.is_on(&settings::IGNORE_ERRORS)
    }

    /// The current database.
    pub fn database(&self) -> String {
        lock(&self.state).catalog.database().into()
    }

    /// Does what `USE database` does.
    pub fn use_database(&mut self, database: &str) -> Result<()> {
        lock(&self.state).catalog.use_database(&database.to_lowercase())
    }

    /// Names for a prompt to complete, in order: databases, tables (those of other databases as
    /// `database.table`), the current database's columns, functions and settings.
    pub fn names(&self) -> Vec<String> {
        let state = &mut *lock(&self.state);
        let mut names = state.catalog.names();
        names.extend(state.datafusion.function_names());
        names.extend(settings::names().map(String::from));
        names.sort();
        names.dedup();
        names
    }

    /// Reads all of the named tables, or of every table if none is named, and reports on each in
    /// turn. It blocks, and needs a Tokio runtime.
    pub fn check(&self, tables: &[String], mut report: impl FnMut(Checked)) -> Result<()> {
        let catalog = &mut lock(&self.state).catalog;
        let activity = self.control.begin(self.engine.cancellable());
        catalog.use_engine(activity.engine());
        let qualify = |name: &String| {
            let (database, table) = name.split_once('.').unwrap_or((catalog.database(), name));
            TableName::new(database, table)
        };
        let mut names = Vec::from_iter(tables.iter().map(qualify));
        if names.is_empty() {
            let root = catalog.warehouse().path();
            root.metadata().map_err(Error::io(root))?;
            names.extend(catalog.warehouse().all_tables()?.iter().map(|it| it.name().clone()));
        }
        names.iter().for_each(|name| report(inspect::check(catalog, name, &activity)));
        Ok(())
    }

    /// Describes a data file: some lines about the whole, and a row for each column of each segment.
    pub fn inspect_file(&self, path: &Path) -> Result<(Vec<String>, Rows)> {
        inspect::inspect_file(self.engine.disk(), path)
    }

    /// A handle on whichever statement this session is running, for use from any thread.
    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

/// Locks a mutex whose contents stay sound even if a statement has panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
