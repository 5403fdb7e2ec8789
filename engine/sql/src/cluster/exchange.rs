//! The operator that stands where a plan was cut, and gives the rows of the stage beneath.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::StreamExt;

use super::Batches;

/// Gives the rows of a stage, by its number, for a partition. It is an extension of the
/// `SessionConfig` that a cut plan runs with.
pub(super) struct Inbox(pub Box<dyn Fn(usize, usize) -> Batches + Send + Sync>);

#[derive(Debug)]
pub(super) struct Received {
    stage: usize,
    properties: Arc<PlanProperties>,
}

impl Received {
    pub fn plan(
        stage: usize,
        facts: EquivalenceProperties,
        partitioning: Partitioning,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = PlanProperties::new(
            facts,
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self { stage, properties: Arc::new(properties) })
    }

    /// Rows of which only the columns are known.
    pub fn plain(stage: usize, schema: SchemaRef, partitions: usize) -> Arc<dyn ExecutionPlan> {
        Self::plan(
            stage,
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
        )
    }
}

/// A batch's first columns, under other names.
pub(super) fn relabel(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().take(schema.fields().len()).cloned().collect();
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &rows)?)
}

impl ExecutionPlan for Received {
    fn name(&self) -> &str {
        "Received"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let inbox = task.session_config().get_extension::<Inbox>();
        let inbox = inbox.ok_or_else(|| internal_datafusion_err!("the task has no inbox"))?;
        let schema = self.schema();
        let batches = inbox.0(self.stage, partition).map(move |batch| relabel(&batch?, &schema));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for Received {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Received: stage={}", self.stage)
    }
}
