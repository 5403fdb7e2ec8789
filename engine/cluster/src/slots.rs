//! Keeping count of the executors' free slots.
//!
//! Ballista frees a slot when its task reports. But a stage that is rolled back forgets its tasks,
//! whose slots then stay taken for ever. So here they are counted afresh from the running jobs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::ExecutorHeartbeat;
use ballista_core::serde::scheduler::{ExecutorData, ExecutorMetadata};
use ballista_scheduler::cluster::{
    BallistaCluster, BoundTask, ClusterState, ClusterStateEventStream, ExecutorSlot,
};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::task_manager::JobInfoCache;
use tokio::sync::Mutex;

pub fn recounted(cluster: BallistaCluster) -> BallistaCluster {
    let state = Recounted { ballista: cluster.cluster_state(), taken: Mutex::default() };
    BallistaCluster::new(Arc::new(state), cluster.job_state())
}

struct Recounted {
    ballista: Arc<dyn ClusterState>,
    /// How many of each executor's slots Ballista holds to be taken.
    taken: Mutex<HashMap<String, u32>>,
}

#[async_trait]
impl ClusterState for Recounted {
    async fn bind_schedulable_tasks(
        &self,
        policy: TaskDistributionPolicy,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
        executors: Option<HashSet<String>>,
    ) -> Result<Vec<BoundTask>> {
        let (mut taken, mut busy) = (self.taken.lock().await, HashMap::<_, u32>::new());
        for job in jobs.values() {
            let graph = job.execution_graph.read().await;
            for task in graph.running_tasks() {
                *busy.entry(task.executor_id).or_default() +=
                    graph.task_vcores(task.stage_id, task.task_id).unwrap_or(0);
            }
        }
        let free = |(executor, taken): (&String, &mut u32)| {
            let freed = taken.saturating_sub(busy.get(executor).copied().unwrap_or(0));
            *taken -= freed;
            (executor.clone(), freed)
        };
        self.ballista.unbind_tasks(taken.iter_mut().map(free).collect()).await?;
        let bound = self.ballista.bind_schedulable_tasks(policy, jobs, executors).await?;
        for (executor, task) in &bound {
            *taken.entry(executor.clone()).or_default() += task.vcores_consumed;
        }
        Ok(bound)
    }

    /// The next binding finds them free.
    async fn unbind_tasks(&self, _: Vec<ExecutorSlot>) -> Result<()> {
        Ok(())
    }

    async fn remove_executor(&self, executor: &str) -> Result<()> {
        let mut taken = self.taken.lock().await;
        taken.remove(executor);
        self.ballista.remove_executor(executor).await
    }

    async fn register_executor(
        &self,
        executor: ExecutorMetadata,
        slots: ExecutorData,
    ) -> Result<()> {
        self.ballista.register_executor(executor, slots).await
    }

    async fn save_executor_metadata(&self, executor: ExecutorMetadata) -> Result<()> {
        self.ballista.save_executor_metadata(executor).await
    }

    async fn get_executor_metadata(&self, executor: &str) -> Result<ExecutorMetadata> {
        self.ballista.get_executor_metadata(executor).await
    }

    async fn registered_executor_metadata(&self) -> Vec<ExecutorMetadata> {
        self.ballista.registered_executor_metadata().await
    }

    async fn save_executor_heartbeat(&self, heartbeat: ExecutorHeartbeat) -> Result<()> {
        self.ballista.save_executor_heartbeat(heartbeat).await
    }

    fn executor_heartbeats(&self) -> HashMap<String, ExecutorHeartbeat> {
        self.ballista.executor_heartbeats()
    }

    fn get_executor_heartbeat(&self, executor: &str) -> Option<ExecutorHeartbeat> {
        self.ballista.get_executor_heartbeat(executor)
    }

    async fn cluster_state_events(&self) -> Result<ClusterStateEventStream> {
        self.ballista.cluster_state_events().await
    }
}
