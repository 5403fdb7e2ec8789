//! The operator that runs a flow on DataFusion's own threads, so that no batch changes threads.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::{TryStreamExt, stream};
use tenon_join::Together;
use tenon_storage::limits;
use tokio::sync::OnceCell;

use super::PlanContext;
use super::division::{Division, Portion};
use super::finish::{Finish, Queue, Tasks};
use super::flow::{Flow, Surroundings, blocking};

/// Less work than this is done on one thread, which also keeps a small result in its stored order.
const PARALLEL_ROWS_MIN: u64 = 4 * limits::PAGE_ROWS_MAX as u64;

#[derive(Clone)]
pub(super) struct FlowExec {
    pub flow: Arc<Flow>,
    pub finish: Arc<dyn Finish>,
    pub output: Output,
    context: Arc<PlanContext>,
    children: Vec<Arc<dyn ExecutionPlan>>,
    /// On a cluster, what each partition reads. Elsewhere they share one queue of tasks.
    pub division: Option<Arc<Division>>,
    properties: Arc<PlanProperties>,
    /// Filled by the first partition that runs.
    started: Arc<OnceCell<Result<Queue, crate::Error>>>,
    metrics: ExecutionPlanMetricsSet,
}

/// What a [`FlowExec`] promises about its output.
#[derive(Clone)]
pub(super) struct Output {
    pub schema: SchemaRef,
    /// The order of each partition. If there is one, one machine gives one partition.
    pub order: Vec<PhysicalSortExpr>,
    /// Whether one thread is to do all the work, however much there is.
    pub serial: bool,
    /// About how many rows it gives, if that is known.
    pub rows: Option<u64>,
    /// The flow's rows that one of a cluster's tasks must have all of.
    pub together: Option<Together>,
}

impl Output {
    /// Rows in any order, from any number of partitions.
    pub fn new(schema: &SchemaRef, rows: Option<u64>) -> Self {
        Self { schema: schema.clone(), order: Vec::new(), serial: false, rows, together: None }
    }
}

impl FlowExec {
    pub fn new(
        flow: Arc<Flow>,
        finish: Arc<dyn Finish>,
        output: Output,
        context: Arc<PlanContext>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Self> {
        let division = context.settings.cluster.map(|sizing| match output.serial {
            true => Ok(Division::undivided(children.len())),
            false => {
                Division::of(&flow, sizing.task_rows(flow.shape.rows), output.together, &children)
            }
        });
        let division = division.transpose()?.map(Arc::new);
        let small = flow.shape.rows < PARALLEL_ROWS_MIN && !flow.has_product();
        let partitions = match &division {
            Some(division) => division.portions.len(),
            None if output.serial || small || !output.order.is_empty() => 1,
            None => context.engine.threads(),
        };
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(
                output.schema.clone(),
                [output.order.clone()],
            ),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        let (started, metrics) = Default::default();
        Ok(Self { flow, finish, output, context, children, division, properties, started, metrics })
    }

    /// The same flow, divided anew.
    pub fn remade(&self, output: Output, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Self> {
        Self::new(self.flow.clone(), self.finish.clone(), output, self.context.clone(), children)
    }

    async fn start(
        &self,
        portion: &Portion,
        context: &Arc<PlanContext>,
        task: &Arc<TaskContext>,
    ) -> Result<Queue> {
        let around = Surroundings {
            context: context.clone(),
            task: task.clone(),
            children: self.children.clone(),
            feed: None,
        };
        let source = self.flow.start(&around, portion).await?;
        let (finish, engine, many_runs) =
            (self.finish.clone(), context.engine.clone(), source.runs.len() > 256);
        let cut = move || finish.tasks(&source, &engine);
        let tasks = if many_runs { blocking(cut).await? } else { cut()? };
        Ok(Arc::new(Mutex::new(tasks.into())))
    }
}

impl ExecutionPlan for FlowExec {
    fn name(&self) -> &str {
        "FlowExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.children.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let partitions =
            |child: &Arc<dyn ExecutionPlan>| child.output_partitioning().partition_count();
        if self.division.is_some()
            && !children.iter().map(partitions).eq(self.children.iter().map(partitions))
        {
            return Ok(Arc::new(self.remade(self.output.clone(), children)?));
        }
        let (started, metrics) = Default::default();
        Ok(Arc::new(Self { children, started, metrics, ..Arc::unwrap_or_clone(self) }))
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (exec, metrics) = (self.clone(), BaselineMetrics::new(&self.metrics, partition));
        let batches = async move {
            // On a cluster the plan is shared, and each task has an engine of its own.
            let context = match exec.division {
                Some(_) => PlanContext::of(task.session_config())?,
                None => exec.context.clone(),
            };
            let start = async |portion| {
                let _timer = metrics.elapsed_compute().timer();
                Ok(exec.start(portion, &context, &task).await?)
            };
            let queue = match &exec.division {
                Some(division) => start(&division.portions[partition]).await?,
                None => exec.started.get_or_init(|| start(&Portion::Whole)).await.clone()?,
            };
            // The partitions that waited were woken on this thread, and only a yield lets them move.
            tokio::task::yield_now().await;
            let tasks = Tasks { queue, engine: context.engine.clone(), metrics: metrics.clone() };
            let counted = move |batch: &RecordBatch| metrics.record_output(batch.num_rows());
            Result::<_>::Ok(exec.finish.run(tasks, &task)?.inspect_ok(counted))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            stream::once(batches).try_flatten(),
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows =
            self.output.rows.map_or(Precision::Absent, |rows| Precision::Inexact(rows as usize));
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }
}

impl DisplayAs for FlowExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for FlowExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
