//! The session's side: which queries go to the cluster, and waiting for their rows.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::AsArray;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use futures::{FutureExt, StreamExt, TryFutureExt};
use tenon_storage::Drafts;

use super::exchange::Inbox;
use super::order::{Divided, Order, Recipe, Writing, pack};
use super::{Batches, Cluster, Job, Measures, explain};
use crate::hive::SEEDED_RAND;
use crate::plan::PERCENT_SAMPLE;
use crate::query::{Physical, Planner};
use crate::session::{Activity, lock};
use crate::write::{Prepared, TableWrite};
use crate::{Error, Result, plan};

/// A cluster, and the text of the statement that may use it.
pub struct Submitter {
    pub cluster: Arc<dyn Cluster>,
    pub statement: String,
}

/// What a query is to its statement.
#[derive(Default)]
pub struct Usage<'a> {
    /// Which of the statement's queries it is.
    pub query: usize,
    /// Whether its ORDER BY has been left out.
    pub is_unordered: bool,
    /// The write to a table in Tenon's format that takes its rows.
    pub write: Option<&'a TableWrite>,
}

/// A query that runs on a cluster, as a job for each subquery and then one more.
pub struct Submission {
    cluster: Arc<dyn Cluster>,
    recipe: Recipe,
    divided: Divided,
    drafts: OnceLock<Drafts>,
    is_measured: AtomicBool,
    measures: Mutex<BTreeMap<usize, Measures>>,
}

impl Submitter {
    /// Plans a query for the cluster, unless it is better or only possible to run it here.
    pub fn plan(
        &self,
        planner: &Planner,
        query: &LogicalPlan,
        usage: Usage,
    ) -> Result<Option<Physical>> {
        let context = planner.context;
        if !has_node(query, |node| matches!(node, LogicalPlan::TableScan(_)))?
            || !can_send(planner, query)?
        {
            return Ok(None);
        }
        let entries = planner.entries();
        let writing = |write: &TableWrite| {
            let (partition, filled) = (write.partition.clone(), write.filled.clone());
            Some(Writing {
                table: write.table.snapshot.pin()?,
                partition,
                overwrite: write.overwrite,
                filled,
            })
        };
        let tables = entries.iter().map(|entry| entry.snapshot.pin()).collect();
        let (Some(tables), write @ (None | Some(Some(_)))) = (tables, usage.write.map(writing))
        else {
            run_here(planner, "one of its tables is outside the warehouse");
            return Ok(None);
        };
        let started = planner.session().execution_props().query_execution_start_time;
        let recipe = Recipe {
            statement: self.statement.clone(),
            query: usage.query,
            is_unordered: usage.is_unordered,
            database: context.catalog.database().into(),
            settings: context.settings.own(),
            started: started.and_then(|time| time.timestamp_nanos_opt()).unwrap_or_default(),
            tables,
            rows: entries.iter().map(|entry| entry.snapshot.rows()).sum(),
            slots: context.activity.runtime().block_on(self.cluster.slots())?,
            write: write.flatten(),
        };
        let submission = Arc::new(Submission {
            cluster: self.cluster.clone(),
            divided: recipe.divide(planner, query, usage.write)?,
            recipe,
            drafts: OnceLock::new(),
            is_measured: AtomicBool::new(false),
            measures: Mutex::default(),
        });
        let task =
            planner.task_context(|config| config.set_extension(Arc::new(submission.inbox())));
        Ok(Some(Physical {
            plan: submission.divided.rest.clone(),
            task,
            submission: Some(submission),
        }))
    }

    /// Whether the cluster can run a query several times, and get the same rows each time.
    pub fn can_repeat(&self, planner: &Planner, query: &LogicalPlan) -> Result<bool> {
        let may_differ = has_node(query, may_vary)?;
        if may_differ {
            run_here(planner, "its inserts must see the same rows, and its source may vary");
        }
        Ok(!may_differ && can_send(planner, query)?)
    }
}

impl Submission {
    /// Starts a stage's job when any of its rows are first asked for.
    fn inbox(self: &Arc<Self>) -> Inbox {
        let job = |stage| self.clone().run(stage).boxed().shared();
        let jobs = Vec::from_iter((0..self.divided.stages.all.len()).map(job));
        Inbox(Box::new(move |stage, task| {
            let own = move |outputs: Arc<Mutex<Vec<Batches>>>| {
                std::mem::replace(&mut lock(&outputs)[task], futures::stream::empty().boxed())
            };
            jobs[stage].clone().map_ok(own).try_flatten_stream().boxed()
        }))
    }

    async fn run(self: Arc<Self>, stage: usize) -> Result<Arc<Mutex<Vec<Batches>>>> {
        let stages = &self.divided.stages;
        let values = stages.subqueries.iter().map(|(results, index)| results.get(*index));
        let order = Order {
            recipe: self.recipe.clone(),
            fingerprint: self.divided.fingerprint,
            values: values
                .map(|value| value.as_ref().map(pack).transpose())
                .collect::<Result<_>>()?,
            drafts: self.drafts.get().map(Drafts::name),
        };
        let order =
            serde_json::to_string(&order).map_err(|error| Error::Engine(error.to_string()))?;
        let is_measured = self.is_measured.load(Ordering::Relaxed);
        let job = Job { order: order.into(), stage: stages.outline(stage), is_measured };
        let finished = self.cluster.run(job).await?;
        lock(&self.measures).extend(finished.measures);
        Ok(Arc::new(Mutex::new(finished.outputs)))
    }

    /// Has the tasks write their drafts, and takes the files of one attempt of each.
    pub fn write(
        &self,
        write: &TableWrite,
        rows: &Physical,
        activity: &Activity,
    ) -> Result<Prepared> {
        let drafts = Drafts::new(write.table.snapshot.table().warehouse())?;
        let (drafts, mut names) = (self.drafts.get_or_init(|| drafts), Vec::new());
        for batch in rows.collect_in_order(activity)? {
            names.extend(batch.column(0).as_string::<i32>().iter().flatten().map(String::from));
        }
        write.prepared(write.table.snapshot.adopt(write.mode(), drafts, &names)?)
    }

    /// Has the jobs bring back their tasks' counts of work.
    pub fn measure(&self) {
        self.is_measured.store(true, Ordering::Relaxed);
    }

    /// The text of EXPLAIN, with any counts that have come back.
    pub fn explain(&self) -> String {
        plan::explain(&self.divided.whole, false)
            + &explain::stages(&self.divided.stages, &lock(&self.measures))
    }
}

/// Whether a step may give other rows when the same ones reach it in another order.
fn may_vary(node: &LogicalPlan) -> bool {
    let is_exact = |expr: &Expr| {
        let is_plain = |name| matches!(name, "count" | "min" | "max" | "sum" | "avg");
        matches!(expr.clone().unalias_nested().data, Expr::AggregateFunction(call) if is_plain(call.func.name()))
    };
    match node {
        LogicalPlan::Limit(_) | LogicalPlan::Window(_) => true,
        LogicalPlan::Aggregate(aggregate)
            if !aggregate.aggr_expr.iter().all(is_exact)
                || aggregate
                    .schema
                    .fields()
                    .iter()
                    .any(|field| field.data_type().is_floating()) =>
        {
            true
        }
        _ => node.expressions().iter().any(Expr::is_volatile),
    }
}

/// Whether a step's values depend on all the rows before, which only one process can know.
fn follows_a_sequence(node: &LogicalPlan) -> bool {
    let is_sequence = |part: &Expr| {
        Ok(
            matches!(part, Expr::ScalarFunction(call) if [SEEDED_RAND, PERCENT_SAMPLE].contains(&call.name())),
        )
    };
    node.expressions().iter().any(|expr| matches!(expr.exists(is_sequence), Ok(true)))
}

fn can_send(planner: &Planner, query: &LogicalPlan) -> Result<bool> {
    let reason = if planner.reads_files() {
        "executors read only tables in Tenon's format"
    } else if has_node(query, |node| matches!(node, LogicalPlan::RecursiveQuery(_)))? {
        "it is recursive"
    } else if has_node(query, follows_a_sequence)? {
        "a PERCENT sample, or rand with a seed, is one sequence"
    } else {
        return Ok(true);
    };
    run_here(planner, reason);
    Ok(false)
}

fn run_here(planner: &Planner, reason: &str) {
    let notice = format!("the statement runs here and not on the cluster, since {reason}");
    planner.context.activity.notice(notice);
}

fn has_node(query: &LogicalPlan, is_it: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let search = |node: &LogicalPlan| {
        Ok(if is_it(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    Ok(query.apply_with_subqueries(search)? == TreeNodeRecursion::Stop)
}
