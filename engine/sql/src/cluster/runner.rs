//! An executor's side: planning a job's statement again, and running one task of it.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::Schema;
use chrono::DateTime;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::metrics::MetricBuilder;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use tenon_hiveql::{Query, Statement, TableBody};
use tenon_storage::{Engine, Options};
use tokio::runtime::Handle;

use super::exchange::{Inbox, relabel};
use super::order::{Divided, Order, Recipe, unpack, unreadable};
use super::stages::{Output, Stage, Stages};
use super::{Batches, Task};
use crate::catalog::Entry;
use crate::error::invalid;
use crate::plan::{self, PlanContext, PlanSettings};
use crate::query::{LazyState, runtime_of, task_context, unordered};
use crate::session::{Activity, CancelOnDrop, Context, Control, lock};
use crate::write::{Sink, TableWrite, Target, whole_rows};
use crate::{Error, Result, Session};

/// The names of the counts that every task has.
pub(super) const ROWS: &str = "rows";
pub(super) const MICROSECONDS: &str = "microseconds";

const HOST_NAME_FILE: &str = "/proc/sys/kernel/hostname";

/// How many queries' plans are kept for the tasks of theirs that may follow.
const PLANS_KEPT: usize = 8;
/// How far a task may run ahead of whatever takes its rows.
const QUEUED_BATCHES: usize = 2;

/// Runs tasks over one warehouse. It reads nothing but that warehouse's tables in Tenon's format,
/// and writes nothing but drafts and spills, whatever it is told.
pub struct TaskRunner {
    session: Session,
    runtime: Handle,
    /// The latest first.
    plans: Mutex<VecDeque<Arc<Planned>>>,
}

struct Planned {
    recipe: Recipe,
    fingerprint: u32,
    stages: Stages,
    write: Option<TableWrite>,
    config: SessionConfig,
    settings: PlanSettings,
}

impl TaskRunner {
    /// Opens a warehouse, within the Tokio runtime that tasks are to use. Each task takes one
    /// thread, and that thread's part of the memory.
    pub fn open(warehouse: impl AsRef<Path>, mut options: Options) -> Result<Self> {
        if options.temp_dir.is_none() {
            // Spills that look unlocked are removed, and another machine's locks may not show.
            let path = Path::new(HOST_NAME_FILE);
            let host = std::fs::read_to_string(path).map_err(Error::io(path))?;
            let host = host.trim().replace('/', "_");
            options.temp_dir = Some(warehouse.as_ref().join(format!(".executors-on-{host}")));
        }
        let session = Session::open(warehouse, options)?;
        Ok(Self { session, runtime: Handle::current(), plans: Mutex::default() })
    }

    /// The threads, memory and disk that all tasks share.
    pub fn engine(&self) -> &Engine {
        self.session.engine()
    }

    /// One task's thread and memory.
    fn slot(&self) -> Engine {
        let all = self.engine();
        all.with_limits(1, all.memory().capacity() / all.threads()).cancellable()
    }

    /// Starts a task on a thread of its own, and returns its rows.
    pub fn run(self: &Arc<Self>, task: Task) -> Batches {
        let _runtime = self.runtime.enter();
        let (runner, activity) = (self.clone(), Control::default().begin(self.slot()));
        let cancel = CancelOnDrop::new(activity.clone());
        // Nothing asks this stream for its columns, which are known only once the task has planned.
        let mut output = RecordBatchReceiverStream::builder(Schema::empty().into(), QUEUED_BATCHES);
        let sender = output.tx();
        output.spawn_blocking(move || {
            let give = |batch| sender.blocking_send(Ok(batch)).map_err(|_| Error::Cancelled);
            Ok(runner.work(task, &activity, give).map_err(|error| activity.first_error(error))?)
        });
        cancel.until_dropped(output.build().map_err(Error::from)).boxed()
    }

    fn work(
        &self,
        task: Task,
        activity: &Arc<Activity>,
        give: impl Fn(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let Task { order, stage, number, inputs, metrics } = task;
        let started = Instant::now();
        let order: Order = serde_json::from_str(&order).map_err(unreadable)?;
        let planned = self.planned(&order)?;
        let stage = planned.stages.all.get(stage).filter(|stage| number < stage.tasks());
        let stage = stage.ok_or_else(|| unreadable("it has no such task"))?;

        let batches = planned.start(stage, number, inputs, activity)?;
        let mut batches = pin!(activity.until_stopped(batches));
        let mut rows = 0;
        let batches = std::iter::from_fn(|| self.runtime.block_on(batches.next())).map(|batch| {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            match planned.write.as_ref().filter(|_| stage.converts_to.is_some()) {
                Some(write) => whole_rows(write, &batch),
                None => Ok(batch),
            }
        });
        let mut batches =
            batches.filter(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0));
        let schema = stage.schema();
        match &stage.output {
            Output::Gathered => batches.try_for_each(|batch| give(relabel(&batch?, &schema)?))?,
            Output::Routed(route) => {
                for batch in batches {
                    let batch = batch?;
                    let tasks = Arc::new(route.tasks_of(&batch)?) as ArrayRef;
                    give(RecordBatch::try_new(
                        schema.clone(),
                        [batch.columns(), &[tasks]].concat(),
                    )?)?;
                }
            }
            Output::Drafted => {
                let name = draft(planned.write.as_ref().zip(order.drafts), batches, activity)?;
                give(RecordBatch::try_new(schema, vec![Arc::new(StringArray::from(vec![name]))])?)?;
            }
        }
        let own = [(ROWS, rows), (MICROSECONDS, started.elapsed().as_micros() as u64)];
        for (name, count) in own.into_iter().chain(take_counts(stage)) {
            MetricBuilder::new(&metrics).counter(name, 0).add(count as usize);
        }
        Ok(())
    }

    fn planned(&self, order: &Order) -> Result<Arc<Planned>> {
        let mut plans = lock(&self.plans);
        let known = plans.iter().position(|planned| planned.recipe == order.recipe);
        let planned = match known.and_then(|at| plans.remove(at)) {
            Some(planned) => planned,
            None => {
                let (recipe, activity) =
                    (order.recipe.clone(), Control::default().begin(self.slot()));
                let plan = |context: &mut Context, datafusion: &mut LazyState| {
                    Planned::new(recipe, context, datafusion)
                };
                Arc::new(self.runtime.block_on(self.session.run_apart(&activity, plan))?)
            }
        };
        plans.push_front(planned.clone());
        plans.truncate(PLANS_KEPT);
        if planned.fingerprint != order.fingerprint {
            return Err(unreadable("it divides the work differently"));
        }
        for ((results, index), value) in planned.stages.subqueries.iter().zip(&order.values) {
            if let (None, Some(value)) = (results.get(*index), value) {
                results.set(*index, unpack(value)?)?;
            }
        }
        Ok(planned)
    }
}

impl Planned {
    fn new(recipe: Recipe, context: &mut Context, datafusion: &mut LazyState) -> Result<Self> {
        context.settings.reset(&[]);
        recipe.settings.iter().try_for_each(|(name, value)| context.settings.set(name, value))?;
        let entry = |pin| Entry::of(context.catalog.warehouse().pinned(pin)?, false);
        let entries = recipe.tables.iter().map(entry).collect::<Result<_>>()?;
        let target = recipe
            .write
            .as_ref()
            .map(|write| entry(&write.table)?.stored_for("a cluster"))
            .transpose()?;
        context.catalog.use_database(&recipe.database)?;

        let planner =
            datafusion.planner_at(context, DateTime::from_timestamp_nanos(recipe.started))?;
        let planner = planner.confined_to(entries);
        let query =
            planner.logical(query_in(tenon_hiveql::parse(&recipe.statement)?, recipe.query)?)?;
        let query = if recipe.is_unordered { unordered(query)? } else { query };
        let write = recipe.write.as_ref().zip(target).map(|(writing, table)| {
            let write =
                TableWrite::new(planner.context, table, &writing.partition, writing.overwrite)?;
            Result::<_>::Ok(TableWrite { filled: writing.filled.clone(), ..write })
        });
        let write = write.transpose()?;
        let Divided { stages, fingerprint, .. } =
            recipe.divide(&planner, &query, write.as_ref())?;
        // Reading the footers is no task's work.
        stages.all.iter().for_each(|stage| drop(take_counts(stage)));
        Ok(Self {
            fingerprint,
            config: planner.session().config().clone(),
            settings: planner.context.settings.for_planning(),
            recipe,
            stages,
            write,
        })
    }

    fn start(
        &self,
        stage: &Stage,
        task: usize,
        inputs: Vec<Batches>,
        activity: &Activity,
    ) -> Result<Batches> {
        let inputs: HashMap<_, _> = stage.inputs.iter().copied().zip(inputs).collect();
        let inputs = Mutex::new(inputs);
        let inbox = Inbox(Box::new(move |stage, _| {
            let missing = || stream::iter([Err(unreadable("an input is missing"))]).boxed();
            lock(&inputs).remove(&stage).unwrap_or_else(missing)
        }));
        let (engine, settings) = (activity.engine().clone(), self.settings.clone());
        let config = self.config.clone().with_extension(Arc::new(inbox));
        let config = config.with_extension(Arc::new(PlanContext { engine, settings }));
        let batches = reset_plan_states(stage.plan.clone())?
            .execute(task, task_context(config, runtime_of(activity.engine())?))?;
        Ok(batches.map_err(Error::from).boxed())
    }
}

fn query_in(statement: Statement, number: usize) -> Result<Query> {
    Ok(match statement {
        Statement::Query(query) => query,
        Statement::Explain(explain) => query_in(*explain.statement, number)?,
        Statement::Insert(insert) => insert.query,
        Statement::MultiInsert(mut multi) if number < multi.branches.len() => {
            multi.branches.swap_remove(number).insert.query
        }
        Statement::CreateTable(create)
            if let TableBody::Query { query, .. } = create.body.clone() =>
        {
            query
        }
        _ => invalid!("an executor runs only queries"),
    })
}

/// Writes a draft of the table in a folder of drafts, and returns its name if there were rows.
fn draft(
    place: Option<(&TableWrite, String)>,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    activity: &Activity,
) -> Result<Option<String>> {
    let mut batches = batches.peekable();
    let Some((write, drafts)) = place.filter(|_| batches.peek().is_some()) else {
        return batches.try_for_each(|batch| batch.map(drop)).map(|()| None);
    };
    let (name, table) = write.table.snapshot.draft(&drafts)?;
    let snapshot = table.with_engine(activity.engine().clone()).snapshot()?;
    let sink = Sink::open(Target::Table(Box::new(write.to_draft(snapshot))), activity)?;
    batches.try_for_each(|batch| sink.write_whole(&batch?))?;
    sink.prepare()?.commit(activity)?;
    Ok(Some(name))
}

/// What a stage's scans and joins have counted since this was last asked, on any thread.
fn take_counts(stage: &Stage) -> Vec<(&'static str, u64)> {
    let mut counts = Vec::new();
    let _ = stage.plan.apply(|node| {
        counts.extend(plan::counters(node).flat_map(|counters| counters.take()));
        Ok(TreeNodeRecursion::Continue)
    });
    counts.retain(|(_, count)| *count > 0);
    counts
}
