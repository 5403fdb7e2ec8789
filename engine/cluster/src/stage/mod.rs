//! A stage as Ballista sees it: one operator, over its tickets and its inputs.
//!
//! Ballista runs a leaf of ours whole in every task, which would repeat its rows. But it does give
//! each task its own partition of an in-memory table. So the first child is such a table, whose
//! one row in each partition is a task's number.

mod labels;
mod task;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties,
};
use futures::TryFutureExt;
use tenon_sql::cluster::Stage;

pub use self::task::Host;

type Plan = Arc<dyn ExecutionPlan>;

/// What travels of a stage.
#[derive(Clone, Debug)]
pub struct Description {
    pub order: Arc<str>,
    pub number: usize,
    pub schema: SchemaRef,
    /// How many tasks the whole stage has.
    pub tasks: usize,
    /// How many tasks its rows are routed among; 0 if each gets them all.
    pub readers: usize,
    /// For each input, whether it is routed.
    pub routed_inputs: Vec<bool>,
}

#[derive(Clone)]
pub struct StageExec {
    pub description: Description,
    host: Option<Host>,
    children: Vec<Plan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl StageExec {
    pub const NAME: &str = "TenonStage";

    pub fn new(description: Description, children: Vec<Plan>) -> Result<Self> {
        if children.len() != 1 + description.routed_inputs.len() {
            return internal_err!("a stage needs its tickets and each of its inputs");
        }
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(description.schema.clone()),
            Partitioning::UnknownPartitioning(children[0].output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Ok(Self { description, host: None, children, properties, metrics: Default::default() })
    }

    /// The same stage, ready to run on an executor.
    pub fn on(&self, host: Host) -> Self {
        Self { host: Some(host), ..self.clone() }
    }

    /// A stage over its inputs, with the operators between them at which Ballista cuts a plan.
    pub fn plan(stage: &Stage, order: &Arc<str>, readers: usize) -> Result<Plan> {
        let ticket = |task| {
            RecordBatch::try_from_iter([(
                "task",
                Arc::new(UInt32Array::from(vec![task])) as ArrayRef,
            )])
        };
        let tickets = (0..stage.tasks as u32).map(|task| Ok(vec![ticket(task)?]));
        let tickets = tickets.collect::<Result<Vec<_>>>()?;
        let mut children: Vec<Plan> =
            vec![MemorySourceConfig::try_new_exec(&tickets, ticket(0)?.schema(), None)?];
        for input in &stage.inputs {
            children.push(if input.is_routed {
                let last = input.schema.fields().len() - 1;
                let label = Arc::new(Column::new(input.schema.field(last).name(), last));
                let rows = Self::plan(input, order, stage.tasks)?;
                Arc::new(RepartitionExec::try_new(
                    rows,
                    Partitioning::Hash(vec![label], stage.tasks),
                )?)
            } else {
                Arc::new(CoalescePartitionsExec::new(Self::plan(input, order, 0)?))
            });
        }
        let description = Description {
            order: order.clone(),
            number: stage.number,
            schema: stage.schema.clone(),
            tasks: stage.tasks,
            readers,
            routed_inputs: stage.inputs.iter().map(|input| input.is_routed).collect(),
        };
        Ok(Arc::new(Self::new(description, children)?))
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.children.iter().collect()
    }

    /// Ballista gives each task all of a child that must be one partition.
    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let is_divided = [true].iter().chain(&self.description.routed_inputs);
        let needs = is_divided.map(|is| {
            if *is { Distribution::UnspecifiedDistribution } else { Distribution::SinglePartition }
        });
        InputDistributionRequirements::new(needs.collect())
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

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self {
            host: self.host.clone(),
            ..Self::new(self.description.clone(), children)?
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = self.clone().run(partition, context).try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

/// The stage's number alone, by which its counts are found among the job's.
impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.description.number)
    }
}

impl fmt::Debug for StageExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", Self::NAME, self.description.number)
    }
}
