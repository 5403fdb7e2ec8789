//! Planning and running queries on DataFusion.

mod names;
mod order;
mod resources;
mod scalars;
mod state;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::planner::RelationPlanner;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use tenon_hiveql::Query;
use tenon_storage::TableName;

use self::names::Names;
pub use self::order::unordered;
pub use self::resources::runtime_of;
use self::state::State;
pub use self::state::{LazyState, task_context};
use crate::catalog::Entry;
use crate::cluster::{Submission, Usage};
use crate::error::invalid;
use crate::session::{Activity, Context, Rows};
use crate::settings::QUALIFY_HEADINGS;
use crate::{Error, Result};

/// Plans the queries of one statement, which all see each table as it was at one moment.
pub struct Planner<'a> {
    pub context: &'a Context<'a>,
    state: &'a State,
    entries: RefCell<HashMap<TableName, Entry>>,
    providers: RefCell<HashMap<TableName, Arc<dyn TableProvider>>>,
    /// Whether it plans for an executor, which reads only the entries that it is given.
    is_confined: bool,
    reads_files: Cell<bool>,
}

/// A query that is ready to run.
#[derive(Clone)]
pub struct Physical {
    pub plan: Arc<dyn ExecutionPlan>,
    pub task: Arc<TaskContext>,
    /// If it runs on a cluster, `plan` is only the part that is left for this process.
    pub submission: Option<Arc<Submission>>,
}

impl<'a> Planner<'a> {
    fn new(context: &'a Context<'a>, state: &'a State) -> Self {
        let (entries, providers, reads_files) = Default::default();
        Self { context, state, entries, providers, is_confined: false, reads_files }
    }

    /// The same planner, with no tables but these, and no files of any other kind.
    pub fn confined_to(self, entries: Vec<Entry>) -> Self {
        let entries = entries.into_iter().map(|entry| (entry.name.clone(), entry)).collect();
        Self { entries: RefCell::new(entries), is_confined: true, ..self }
    }

    /// The tables and views that the statement has named so far.
    pub fn entries(&self) -> Vec<Entry> {
        self.entries.borrow().values().cloned().collect()
    }

    /// Whether a query so far reads files that are not in Tenon's format.
    pub fn reads_files(&self) -> bool {
        self.reads_files.get()
    }

    /// Must be called before any such file is looked for.
    fn allow_files(&self, name: impl Display) -> Result<()> {
        if self.is_confined {
            invalid!("an executor reads only its warehouse's tables in Tenon's format, not {name}");
        }
        self.reads_files.set(true);
        Ok(())
    }

    pub fn session(&self) -> &SessionState {
        &self.state.session
    }

    /// A table or view, as this statement sees it.
    pub fn entry(&self, name: &TableName) -> Result<Entry> {
        let mut entries = self.entries.borrow_mut();
        if !entries.contains_key(name) {
            if self.is_confined {
                invalid!("the job names no version of {name}");
            }
            entries.insert(name.clone(), self.context.catalog.require(name)?);
        }
        Ok(entries[name].clone())
    }

    pub fn logical(&self, query: Query) -> Result<LogicalPlan> {
        self.plan(query, self.names())
    }

    /// Plans a query in which `first` has the first say on what each table is.
    pub fn logical_with(
        &self,
        query: Query,
        first: Arc<dyn RelationPlanner>,
    ) -> Result<LogicalPlan> {
        let relation_planners = &[&[first], self.session().relation_planners()].concat();
        self.plan(query, Names { relation_planners, ..self.names() })
    }

    /// Plans the query that is to define a view.
    pub fn view(&self, view: &TableName, query: Query) -> Result<LogicalPlan> {
        Names { views: vec![view.clone()], ..self.names() }.plan(query.ast)
    }

    fn plan(&self, query: Query, names: Names) -> Result<LogicalPlan> {
        if query.orders_without_limit && self.context.settings.refuses_unlimited_order() {
            invalid!(
                "strict mode refuses ORDER BY without LIMIT. Add a LIMIT, or \
                 SET hive.mapred.mode=nonstrict"
            );
        }
        Ok(order::settle(names.plan(query.ast)?)?)
    }

    fn names(&self) -> Names<'_> {
        Names {
            planner: self,
            database: self.context.catalog.database(),
            views: Vec::new(),
            relation_planners: self.session().relation_planners(),
        }
    }

    /// Plans a query to run in this process.
    pub fn physical(&self, plan: &LogicalPlan) -> Result<Physical> {
        let planning = self.session().create_physical_plan(plan);
        let plan = self.context.activity.runtime().block_on(planning)?;
        Ok(Physical { plan, task: self.task_context(|_| ()), submission: None })
    }

    /// Plans a query that stands in the statement's text, for the cluster if the session has one.
    pub fn physical_for(&self, plan: &LogicalPlan, usage: Usage) -> Result<Physical> {
        let submitted = self.context.submitter.as_ref().map(|to| to.plan(self, plan, usage));
        submitted.transpose()?.flatten().map_or_else(|| self.physical(plan), Ok)
    }

    pub fn task_context(&self, extend: impl FnOnce(&mut SessionConfig)) -> Arc<TaskContext> {
        let mut config = self.session().config().clone();
        extend(&mut config);
        task_context(config, self.session().runtime_env().clone())
    }

    /// Starts a query whose rows go to the user.
    pub fn rows(&self, query: Query) -> Result<Rows> {
        let header = query.header.clone();
        let logical = self.logical(query)?;
        let qualified = self.context.settings.is_on(&QUALIFY_HEADINGS);
        let headings = logical.schema().iter().map(|(table, field)| match qualified {
            true => header.heading(table.map(|table| table.table()), field.name()),
            false => tenon_hiveql::column_name(field.name()).into(),
        });
        let Physical { plan, task, .. } = self.physical_for(&logical, Usage::default())?;
        let batches = execute_stream(plan.clone(), task)?.map_err(Error::from);
        // Optimizing can lose or spread the mark of a CHAR, by which its values are padded.
        let planned = plan.schema();
        let fields =
            planned.fields().iter().zip(logical.schema().fields()).map(|(field, declared)| {
                field.as_ref().clone().with_metadata(declared.metadata().clone())
            });
        Ok(Rows::new(headings.collect(), Arc::new(Schema::new(Vec::from_iter(fields))), batches))
    }

    /// Folds expressions that read no column.
    pub fn simplifier(&self) -> ExprSimplifier {
        let session = self.session();
        let context = SimplifyContext::builder()
            .with_config_options(session.config_options().clone())
            .with_query_execution_start_time(session.execution_props().query_execution_start_time);
        ExprSimplifier::new(context.build())
    }
}

impl Physical {
    /// Runs a query that gives few rows, one partition after another.
    pub fn collect_in_order(&self, activity: &Activity) -> Result<Vec<RecordBatch>> {
        let partitions = 0..self.plan.output_partitioning().partition_count();
        let streams = partitions.map(|partition| self.plan.execute(partition, self.task.clone()));
        let batches = futures::stream::iter(streams).try_flatten().map_err(Error::from);
        activity.runtime().block_on(activity.until_stopped(batches).try_collect())
    }

    /// Runs the query to its end, on all threads. Each hands its batches to `take`, which may
    /// block. Rows in order are one partition, so they arrive in that order.
    pub fn drain(
        &self,
        activity: &Activity,
        take: impl Fn(RecordBatch) -> Result<()> + Sync,
    ) -> Result<()> {
        let partitions = self.plan.output_partitioning().partition_count();
        let threads = activity.engine().threads().min(partitions);
        activity.in_parallel((0..threads).collect(), |thread, _| {
            let _runtime = activity.runtime().enter();
            // Partitions can wait for one another, so all of them are polled from the start.
            let own = (thread..partitions).step_by(threads);
            let streams = own.map(|partition| self.plan.execute(partition, self.task.clone()));
            let batches = futures::stream::select_all(streams.collect::<Result<Vec<_>, _>>()?);
            let mut batches = pin!(activity.until_stopped(batches.map_err(Error::from)));
            while let Some(batch) = activity.runtime().block_on(batches.try_next())? {
                take(batch)?;
            }
            Ok(())
        })
    }
}

/// Whether a filter gives a row the same verdict wherever and however often it is evaluated.
pub fn depends_on_row_alone(filter: &Expr) -> bool {
    let reaches_out = filter.exists(|part| {
        Ok(matches!(
            part,
            Expr::ScalarSubquery(_)
                | Expr::InSubquery(_)
                | Expr::Exists(_)
                | Expr::SetComparison(_)
                | Expr::OuterReferenceColumn(..)
        ))
    });
    !filter.is_volatile() && matches!(reaches_out, Ok(false))
}
