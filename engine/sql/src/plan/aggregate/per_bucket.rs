//! GROUP BY the bucket key: no group spans two buckets, so each is aggregated by itself.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateMode;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};
use tenon_join::{Shape, by_bucket};
use tenon_storage::{BoxStream, Engine, Source, chain};

use super::Aggregation;
use crate::plan::finish::{Batches, Decode, Finish, Tasks, whole_runs};

pub(super) struct PerBucket {
    pub aggregation: Aggregation,
}

impl Finish for PerBucket {
    fn describe(&self) -> Option<String> {
        Some(format!("{}: bucket by bucket, with no shuffle", self.aggregation.text))
    }

    fn tasks(&self, source: &Source, _: &Engine) -> Result<Vec<BoxStream>> {
        let groups = Shape::from(source).groups_on(&self.aggregation.key_columns());
        by_bucket(source, groups).iter().map(|bucket| whole_runs(bucket).map(chain)).collect()
    }

    fn run(&self, tasks: Tasks, context: &Arc<TaskContext>) -> Result<Batches> {
        let (aggregation, context) = (self.aggregation.clone(), context.clone());
        let aggregate = move |tasks| {
            let (schema, aggregation) = (aggregation.input.clone(), aggregation.clone());
            let bucket = Arc::new(Bucket { schema: schema.clone(), tasks });
            let rows =
                Arc::new(StreamingTableExec::try_new(schema, vec![bucket], None, [], false, None)?);
            let groups =
                aggregation.step(AggregateMode::Single, rows)?.execute(0, context.clone())?;
            Result::<_>::Ok(groups.map(move |batch| {
                let (_, columns, rows) = batch?.into_parts();
                aggregation.batch(columns, rows)
            }))
        };
        Ok(stream::iter(std::iter::from_fn(move || tasks.split_off_one()))
            .map(aggregate)
            .try_flatten()
            .boxed())
    }
}

/// The rows of one bucket, as an input for DataFusion.
struct Bucket {
    schema: SchemaRef,
    tasks: Tasks,
}

impl PartitionStream for Bucket {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.tasks.clone().feed(Decode(self.schema.clone()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Bucket")
    }
}
