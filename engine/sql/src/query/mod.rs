//! Planning and running queries on DataFusion.

mod names;
mod order;
mod resources;
mod state;

use std::cell::RefCell;
use std::collections::HashMap;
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
use futures::TryStreamExt;
use tenon_hiveql::Query;
use tenon_storage::TableName;

use self::names::Names;
pub use self::order::unordered;
pub use self::state::LazyState;
use self::state::State;
use crate::catalog::Entry;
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
}

/// A query that is ready to run.
pub struct Physical {
    pub plan: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
}

impl<'a> Planner<'a> {
    fn new(context: &'a Context<'a>, state: &'a State) -> Self {
        Self { context, state, entries: RefCell::default(), providers: RefCell::default() }
    }

    pub fn session(&self) -> &SessionState {
        &self.state.session
    }

    /// A table or view, as this statement sees it.
    pub fn entry(&self, name: &TableName) -> Result<Entry> {
        let mut entries = self.entries.borrow_mut();
        if !entries.contains_key(name) {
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

    pub fn physical(&self, plan: &LogicalPlan) -> Result<Physical> {
        let planning = self.session().create_physical_plan(plan);
        let plan = self.context.activity.runtime().block_on(planning)?;
        Ok(Physical { plan, task: self.state.task_context() })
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
        let Physical { plan, task } = self.physical(&logical)?;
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
