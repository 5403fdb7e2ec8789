//! What stands between an executor and each task that it is given.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::execution_plans::{ShuffleReaderExec, ShuffleWriterExec, SortShuffleWriterExec};
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, exec_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;
use tenon_sql::cluster::TaskRunner;
use tokio::sync::watch;

use crate::peers::Peers;
use crate::stage::{Host, StageExec};

/// Runs Tenon's stages, and refuses every other plan.
pub struct Gate {
    runner: Arc<TaskRunner>,
    ballista: DefaultExecutionEngine,
}

impl Gate {
    pub fn new(runner: TaskRunner) -> Self {
        Self {
            runner: Arc::new(runner),
            ballista: DefaultExecutionEngine::with_client_pool(Arc::new(Peers::default())),
        }
    }
}

impl ExecutionEngine for Gate {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        work_dir: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        check_job(&job)?;
        let (abandon, is_abandoned) = watch::channel(false);
        let host = Host { runner: self.runner.clone(), is_abandoned };
        let bind = |node: Arc<dyn ExecutionPlan>| match node.downcast_ref::<StageExec>() {
            Some(stage) => Ok(Transformed::yes(Arc::new(stage.on(host.clone())) as _)),
            None if only_carries_rows(&*node, &job) => Ok(Transformed::no(node)),
            None => exec_err!("an executor runs only Tenon's stages, and not {}", node.name()),
        };
        let plan = plan.transform_up(bind)?.data;
        let inner = self
            .ballista
            .create_query_stage_exec(job, stage, task, partitions, plan, work_dir, config)?;
        Ok(Arc::new(Guarded { inner, abandon }))
    }
}

/// A job's id becomes the name of a folder.
pub fn check_job(job: &JobId) -> Result<()> {
    if !job.as_str().chars().all(|character| character.is_ascii_alphanumeric()) {
        return exec_err!("`{job}` cannot name a job");
    }
    Ok(())
}

fn only_carries_rows(node: &dyn ExecutionPlan, job: &JobId) -> bool {
    let reads_own_job = |reader: &ShuffleReaderExec| {
        reader.partition.iter().flatten().all(|block| block.partition_id.job_id == *job)
    };
    let is_tickets = |source: &DataSourceExec| source.data_source().is::<MemorySourceConfig>();
    node.is::<ShuffleWriterExec>()
        || node.is::<SortShuffleWriterExec>()
        || node.downcast_ref().is_some_and(reads_own_job)
        || node.is::<CoalescePartitionsExec>()
        || node.downcast_ref().is_some_and(is_tickets)
}

/// A task that stops when it is cancelled. By itself, Ballista only stops waiting for it.
#[derive(Debug)]
struct Guarded {
    inner: Arc<dyn QueryStageExecutor>,
    abandon: watch::Sender<bool>,
}

struct AbandonOnDrop<'a>(&'a watch::Sender<bool>);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}

#[async_trait]
impl QueryStageExecutor for Guarded {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        // Some tasks may have read rows that are now lost, and new ones need not be the same.
        if !context.task_id().is_some_and(|id| is_first_attempt(&id)) {
            return exec_err!("rows between two stages were lost with an executor");
        }
        let _abandon = AbandonOnDrop(&self.abandon);
        self.inner.execute_query_stage(task, context).await
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.inner.collect_plan_metrics()
    }
}

/// Whether a task's stage runs for the first time. An id is `TID job/stage.attempt/task.attempt`.
fn is_first_attempt(task_id: &str) -> bool {
    task_id.rsplit('/').nth(1).is_some_and(|stage| stage.ends_with(".0"))
}

impl fmt::Display for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.inner, f)
    }
}

#[cfg(test)]
mod tests {
    use ballista_core::serde::scheduler::{ExecutorMetadata, PartitionId, PartitionLocation};
    use datafusion::arrow::datatypes::Schema;
    use datafusion::physical_plan::Partitioning;

    use super::*;

    fn block_of(job: &str) -> PartitionLocation {
        PartitionLocation {
            partition_id: PartitionId {
                job_id: job.to_owned().into(),
                stage_id: 1,
                partition_id: 0,
            },
            executor_meta: ExecutorMetadata {
                id: String::new(),
                host: String::new(),
                port: 0,
                grpc_port: 0,
                specification: Default::default(),
                os_info: Default::default(),
            },
            map_partition_id: 0,
            partition_stats: Default::default(),
            file_id: None,
            is_sort_shuffle: false,
        }
    }

    #[test]
    fn a_task_reads_only_its_own_jobs_blocks() {
        let is_allowed = |second: &str| {
            let (blocks, schema) =
                (vec![block_of("own"), block_of(second)], Schema::empty().into());
            let reader = ShuffleReaderExec::try_new(
                1,
                vec![blocks],
                schema,
                Partitioning::UnknownPartitioning(1),
            );
            only_carries_rows(&reader.unwrap(), &"own".to_owned().into())
        };
        assert_eq!(["own", "other", "../own"].map(is_allowed), [true, false, false]);
    }
}
