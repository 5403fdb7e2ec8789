//! `FROM t INSERT ... INSERT ...`: one pass over the source feeds every branch.
//!
//! Each branch is a query over a [`Feed`], which is a short queue. The source is planned last,
//! for only the columns and partitions that some branch needs. On a cluster, each branch reads the
//! source for itself.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{self as df, DFSchema, project_schema};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::utils::{conjunction, disjunction};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, ident,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::sql::sqlparser::ast::TableFactor;
use futures::StreamExt;
use tenon_hiveql::{Branch, MultiInsert, SHARED_SOURCE};
use tokio::sync::mpsc;

use super::{Prepared, Target, fill, plan_for};
use crate::Result;
use crate::error::invalid;
use crate::query::{Physical, Planner, depends_on_row_alone};
use crate::session::{Activity, lock};

/// The batches that may wait for one branch.
const QUEUED_BATCHES: usize = 4;

pub fn multi_insert(planner: Planner, statement: MultiInsert) -> Result<()> {
    let activity = planner.context.activity;
    let insert = SharedInsert::plan(&planner, statement)?;
    drop(planner);
    let prepared = insert.run(activity, |target, rows| fill(target, rows, activity))?;
    Prepared::commit_all(prepared, activity)
}

/// A multi-insert that is ready to run.
pub struct SharedInsert {
    /// Absent if no branch needs a row of it.
    pub source: Option<Physical>,
    pub branches: Vec<(Target, Physical)>,
    feeds: Vec<Arc<Feed>>,
    outlets: Vec<Outlet>,
}

/// The source's end of a branch's queue.
struct Outlet {
    sender: mpsc::Sender<RecordBatch>,
    /// The branch's columns among those that the source gives.
    columns: Vec<usize>,
}

impl SharedInsert {
    pub fn plan(planner: &Planner, statement: MultiInsert) -> Result<Self> {
        // An overwrite conflicts with changes from here on, so it must not have read before.
        let mut targets = Vec::new();
        for (number, Branch { insert, over_source }) in statement.branches.into_iter().enumerate() {
            let target = Target::of_insert(planner, insert.target)?;
            targets.extend(target.map(|target| (target, number, insert.query, over_source)));
        }
        let source = planner.logical(statement.source)?;
        let reads_apart = match &planner.context.submitter {
            Some(submitter) => submitter.can_repeat(planner, &source)?,
            None => false,
        };
        let (mut branches, mut feeds, mut senders) = (Vec::<(Target, _)>::new(), vec![], vec![]);
        for (mut target, number, whole_query, over_source) in targets {
            if branches.iter().any(|(earlier, _)| earlier.clashes_with(&target)) {
                invalid!(
                    "one INSERT could overwrite what another writes. Give each its own partition, \
                     or combine their queries with UNION ALL"
                );
            }
            let (sender, feed) = Feed::new(source.schema());
            let rows = if reads_apart {
                plan_for(planner, &mut target, planner.logical(whole_query)?, Some(number))?
            } else {
                let stand_in = Arc::new(StandIn(feed.as_plan(source.schema())?));
                // `SELECT *` lacks one side's USING columns, so a branch that names those reads alone.
                let query = planner.logical_with(over_source, stand_in);
                plan_for(
                    planner,
                    &mut target,
                    query.or_else(|_| planner.logical(whole_query))?,
                    None,
                )?
            };
            branches.push((target, rows));
            feeds.push(feed);
            senders.push(sender);
        }

        let needs = Vec::from_iter(feeds.iter().filter_map(|feed| feed.needs.get()));
        let columns = BTreeSet::from_iter(needs.iter().flat_map(|needs| needs.columns.clone()));
        let columns = Vec::from_iter(columns);
        let outlet = |(sender, feed): (_, &Arc<Feed>)| {
            let wanted = feed.needs.get()?.columns.iter();
            Some(Outlet {
                sender,
                columns: wanted.flat_map(|c| columns.binary_search(c)).collect(),
            })
        };
        let outlets = senders.into_iter().zip(&feeds).filter_map(outlet).collect();
        let narrowed = (!needs.is_empty()).then(|| narrow(source, &columns, &needs)).transpose()?;
        let source = narrowed.map(|plan| planner.physical(&plan)).transpose()?;
        Ok(Self { source, branches, feeds, outlets })
    }

    /// Runs the source, and `consume` for each branch on a thread of its own.
    pub fn run<T: Send>(
        self,
        activity: &Activity,
        consume: impl Fn(Target, &Physical) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Self { source, branches, feeds, outlets } = self;
        let stop_all = |error: &crate::Error| activity.stop(error.clone());
        let run_branch = |((target, rows), feed): ((Target, Physical), Arc<Feed>)| {
            let outcome = consume(target, &rows).inspect_err(stop_all);
            // A branch that never read its queue must not hold the source up.
            lock(&feed.queue).take();
            outcome
        };
        std::thread::scope(|scope| {
            let start = |branch| scope.spawn(|| run_branch(branch));
            let running: Vec<_> = branches.into_iter().zip(feeds).map(start).collect();
            let pumped = source.map(|source| pump(&source, &outlets, activity)).transpose();
            let pumped = pumped.inspect_err(stop_all);
            drop(outlets);
            let join = |branch: std::thread::ScopedJoinHandle<_>| {
                branch.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            let outcomes: Vec<_> = running.into_iter().map(join).collect();
            pumped.and(outcomes.into_iter().collect())
        })
    }
}

fn pump(source: &Physical, outlets: &[Outlet], activity: &Activity) -> Result<()> {
    source.drain(activity, |batch| {
        for Outlet { sender, columns } in outlets {
            // A branch with a LIMIT may have all that it wants.
            let _ = sender.blocking_send(batch.project(columns)?);
        }
        Ok(())
    })
}

/// The source with only these columns, less the rows that every branch rules out by one column.
fn narrow(source: LogicalPlan, columns: &[usize], needs: &[&Needs]) -> Result<LogicalPlan> {
    let all = source.schema().columns();
    let implied = columns.iter().filter_map(|at| {
        let name = Feed::column_name(*at);
        let by_branch = needs.iter().map(|needs| {
            let tests_only_it = |filter: &&Expr| {
                let tested = filter.column_refs();
                tested.len() == 1 && tested.iter().all(|column| column.name == name)
            };
            conjunction(needs.filters.iter().filter(tests_only_it).cloned())
        });
        let any = disjunction(by_branch.collect::<Option<Vec<_>>>()?)?;
        Some(any.transform(|part| match part {
            Expr::Column(_) => Ok(Transformed::yes(Expr::Column(all[*at].clone()))),
            _ => Ok(Transformed::no(part)),
        }))
    });
    let mut narrowed = LogicalPlanBuilder::from(source);
    for filter in implied {
        narrowed = narrowed.filter(filter?.data)?;
    }
    let kept =
        columns.iter().map(|at| Expr::Column(all[*at].clone()).alias(Feed::column_name(*at)));
    Ok(narrowed.project(kept)?.build()?)
}

/// The source's rows as one branch's table.
#[derive(Debug)]
struct Feed {
    schema: SchemaRef,
    queue: Arc<Queue>,
    /// Known once the branch is planned, if it reads the source at all.
    needs: OnceLock<Needs>,
}

/// A branch's end of its queue, until its plan takes it to read.
type Queue = Mutex<Option<mpsc::Receiver<RecordBatch>>>;

#[derive(Debug)]
struct Needs {
    columns: Vec<usize>,
    filters: Vec<Expr>,
}

impl Feed {
    fn new(source: &DFSchema) -> (mpsc::Sender<RecordBatch>, Arc<Self>) {
        let (sender, receiver) = mpsc::channel(QUEUED_BATCHES);
        let fields = source.fields().iter().enumerate().map(|(at, field)| {
            field.as_ref().clone().with_name(Self::column_name(at)).with_nullable(true)
        });
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let queue = Arc::new(Mutex::new(Some(receiver)));
        (sender, Arc::new(Self { schema, queue, needs: OnceLock::new() }))
    }

    /// A table's columns need distinct names, which a join's lack.
    fn column_name(at: usize) -> String {
        format!("source:{at}")
    }

    /// A scan of the feed, under the source's names and qualifiers.
    fn as_plan(self: &Arc<Self>, source: &DFSchema) -> Result<LogicalPlan> {
        let renamed = source.iter().enumerate().map(|(at, (table, field))| {
            ident(Self::column_name(at)).alias_qualified(table.cloned(), field.name())
        });
        let scan = LogicalPlanBuilder::scan("shared", provider_as_source(self.clone()), None)?;
        Ok(scan.project(renamed)?.build()?)
    }
}

#[async_trait]
impl TableProvider for Feed {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> df::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> df::Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or((0..self.schema.fields().len()).collect());
        let filters =
            filters.iter().filter(|filter| depends_on_row_alone(filter)).cloned().collect();
        if self.needs.set(Needs { columns, filters }).is_err() {
            return df::not_impl_err!("an INSERT that reads the shared FROM clause twice");
        }
        let schema = project_schema(&self.schema, projection)?;
        let reader = Arc::new(QueueReader { schema: schema.clone(), queue: self.queue.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![reader], None, [], false, None)?))
    }
}

#[derive(Debug)]
struct QueueReader {
    schema: SchemaRef,
    queue: Arc<Queue>,
}

impl PartitionStream for QueueReader {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, mut receiver) = (self.schema.clone(), lock(&self.queue).take());
        let batches = futures::stream::poll_fn(move |context| match &mut receiver {
            Some(receiver) => receiver.poll_recv(context),
            None => None.into(),
        });
        let batches = batches.map(move |batch| {
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(schema.clone(), batch.columns().into(), &rows)?)
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// Gives the planner a feed where a branch names the shared source.
#[derive(Debug)]
struct StandIn(LogicalPlan);

impl RelationPlanner for StandIn {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> df::Result<RelationPlanning> {
        if let TableFactor::Table { name, .. } = &relation
            && context.object_name_to_table_reference(name.clone())?.table() == SHARED_SOURCE
        {
            let planned = PlannedRelation::new(self.0.clone(), None);
            return Ok(RelationPlanning::Planned(Box::new(planned)));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}
