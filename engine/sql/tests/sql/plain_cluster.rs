//! A cluster with no network: it runs a job's tasks one after another, on two runners in turn.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::UInt32Type;
use async_trait::async_trait;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::{StreamExt, TryStreamExt, stream};
use tenon_sql::cluster::{Batches, Cluster, Finished, Job, Stage, Task, TaskRunner};
use tenon_sql::{Result, Session};
use tenon_storage::Options;

use crate::fixture;

pub struct PlainCluster {
    runners: [Arc<TaskRunner>; 2],
    /// How often each task is run. The rows of all but the last time are lost.
    pub attempts: usize,
}

impl PlainCluster {
    /// Runners on the warehouse within a folder, which differ in their threads and memory.
    pub fn new(folder: &Path, options: &Options) -> Self {
        let runner =
            |options| Arc::new(TaskRunner::open(folder.join("warehouse"), options).unwrap());
        let roomy = Options { threads: Some(3), write: options.write, ..Options::default() };
        Self {
            runners: [runner(Options { threads: Some(1), ..options.clone() }), runner(roomy)],
            attempts: 1,
        }
    }

    /// The rows of each of a stage's tasks.
    async fn run_stage(
        &self,
        job: &Job,
        stage: &Stage,
        finished: &mut Finished,
    ) -> Result<Vec<Vec<RecordBatch>>> {
        let mut inputs = Vec::new();
        for input in &stage.inputs {
            inputs.push((
                input.is_routed,
                Box::pin(self.run_stage(job, input, finished)).await?.concat(),
            ));
        }
        let (mut outputs, metrics) =
            (vec![Vec::new(); stage.tasks], ExecutionPlanMetricsSet::new());
        for (attempt, number) in (0..self.attempts)
            .flat_map(|attempt| (0..stage.tasks).map(move |number| (attempt, number)))
        {
            let own = |(is_routed, batches): &(bool, Vec<RecordBatch>)| {
                let own = batches
                    .iter()
                    .rev()
                    .map(|batch| if *is_routed { rows_for(number, batch) } else { batch.clone() });
                given(own.collect())
            };
            let (order, inputs) = (job.order.clone(), inputs.iter().map(own).collect());
            let task =
                Task { order, stage: stage.number, number, inputs, metrics: metrics.clone() };
            outputs[number] = self.runners[(attempt + number) % 2].run(task).try_collect().await?;
            assert!(outputs[number].iter().all(|batch| batch.schema() == stage.schema));
        }
        let sums = metrics.clone_inner().aggregate_by_name();
        let sums =
            sums.iter().map(|sum| (sum.value().name().into(), sum.value().as_usize() as u64));
        finished.measures.insert(stage.number, sums.collect());
        Ok(outputs)
    }

    /// A session on the warehouse within a folder, whose tasks have about this many rows.
    pub fn session(self, folder: &Path, task_rows: usize) -> Session {
        let mut session = fixture::open(folder, Options::default());
        session.use_cluster(Arc::new(self));
        session.set("tenon.cluster.task.rows", &task_rows.to_string()).unwrap();
        session
    }
}

fn rows_for(task: usize, batch: &RecordBatch) -> RecordBatch {
    let tasks = batch.columns().last().unwrap().as_primitive::<UInt32Type>();
    filter_record_batch(batch, &BooleanArray::from_unary(tasks, |to| to as usize == task)).unwrap()
}

fn given(batches: Vec<RecordBatch>) -> Batches {
    stream::iter(batches).map(Ok).boxed()
}

#[async_trait]
impl Cluster for PlainCluster {
    async fn slots(&self) -> Result<u64> {
        Ok(self.runners.len() as u64)
    }

    async fn run(&self, job: Job) -> Result<Finished> {
        let mut finished = Finished { outputs: Vec::new(), measures: Default::default() };
        let outputs = self.run_stage(&job, &job.stage, &mut finished).await?;
        Ok(Finished { outputs: outputs.into_iter().map(given).collect(), ..finished })
    }
}
