//! Submitting jobs to a scheduler, and waiting for them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::{
    CleanJobDataParams, ExecuteQueryParams, GetJobMetricsParams, GetJobStatusParams,
    PartitionLocation, execute_query_result,
};
use ballista_core::version::insert_version_header;
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use tenon_sql::cluster::{Cluster, Finished, Job, Measures};
use tenon_sql::{Error, Result};
use tenon_storage::Engine;

use crate::codec::codec;
use crate::connection::{Address, Connection};
use crate::failure::Failure;
use crate::results;
use crate::stage::StageExec;

/// How often a job is started before the loss of executors fails it.
const ATTEMPTS: usize = 4;
/// How long a job waits while the scheduler has no executor.
const EXECUTOR_WAIT: Duration = Duration::from_secs(15);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// The scheduler keeps each session's settings for ever, and ours are all alike.
const SESSION: &str = "tenon";

/// A cluster, by way of its scheduler.
pub struct Client {
    connection: Connection,
    engine: Engine,
}

impl Client {
    /// Connects to the scheduler at `HOST:PORT`. Large results wait in the engine's folder for spills.
    pub async fn connect(scheduler: &str, engine: &Engine) -> Result<Self> {
        let connection = Connection::open(&Address::parse(scheduler)?).await?;
        Ok(Self { connection, engine: engine.clone() })
    }

    async fn attempt(&self, job: &Job, plan: &[u8]) -> Result<Finished, Failure> {
        let id = self.submit(plan).await?;
        let locations = self.wait(&id).await?;
        let measures = if job.is_measured { self.measures(&id).await? } else { BTreeMap::new() };
        let outputs = results::fetch(locations, &job.stage, &self.engine).await;
        // Whatever stays is removed after an hour.
        let (mut scheduler, job) =
            (self.connection.scheduler(), CleanJobDataParams { job_id: id, ..Default::default() });
        let _ = self.connection.call(scheduler.clean_job_data(job)).await;
        Ok(Finished { outputs: outputs?, measures })
    }

    async fn submit(&self, plan: &[u8]) -> Result<String> {
        let query = Some(Query::PhysicalPlan(plan.into()));
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query,
            session_id: SESSION.into(),
            ..Default::default()
        });
        insert_version_header(request.metadata_mut());
        match self.connection.call(self.connection.scheduler().execute_query(request)).await?.result
        {
            Some(execute_query_result::Result::Success(job)) => Ok(job.job_id),
            _ => Err(Error::Engine(
                "the scheduler cannot read the job. Run the same version of Tenon on every machine"
                    .into(),
            )),
        }
    }

    /// Waits for a job's end, and returns where its rows are.
    async fn wait(&self, id: &str) -> Result<Vec<PartitionLocation>, Failure> {
        tokio::select! {
            ended = self.connection.until_ended(id) => ended?,
            error = self.until_deserted() => return Err(error.into()),
        }
        let mut scheduler = self.connection.scheduler();
        let asked = scheduler.get_job_status(GetJobStatusParams { job_id: id.into() });
        match self.connection.call(asked).await?.status.and_then(|job| job.status) {
            Some(Status::Successful(job)) => Ok(job.partition_location),
            Some(Status::Failed(job)) => Err(Failure::reported(&job.error)),
            _ => Err(Failure::Passing("the scheduler has lost the job".into())),
        }
    }

    /// Ends only if the scheduler stops answering, or has no executor for too long.
    async fn until_deserted(&self) -> Error {
        let mut had_executors = Instant::now();
        while had_executors.elapsed() < EXECUTOR_WAIT {
            tokio::time::sleep(LOOK_INTERVAL).await;
            match self.connection.slots().await {
                Ok(0) => {}
                Ok(_) => had_executors = Instant::now(),
                Err(error) => return error,
            }
        }
        let Address { host, port, .. } = &self.connection.address;
        Error::Engine(format!(
            "the cluster has no executor; start one with \
             `tenon cluster executor --scheduler {host}:{port}`"
        ))
    }

    async fn measures(&self, id: &str) -> Result<BTreeMap<usize, Measures>> {
        let mut scheduler = self.connection.scheduler();
        let job = self
            .connection
            .call(scheduler.get_job_metrics(GetJobMetricsParams { job_id: id.into() }))
            .await?;
        let mut stages = BTreeMap::<_, Measures>::new();
        let operators = job.stages.into_iter().flat_map(|stage| stage.operators);
        for operator in operators.filter(|operator| operator.operator_type == StageExec::NAME) {
            let Ok(number) = operator.operator_desc.parse() else { continue };
            for metric in operator.metrics {
                if let Some(Metric::Count(count)) = metric.metric {
                    *stages.entry(number).or_default().entry(count.name).or_default() +=
                        count.value;
                }
            }
        }
        Ok(stages)
    }
}

#[async_trait]
impl Cluster for Client {
    async fn slots(&self) -> Result<u64> {
        self.connection.slots().await
    }

    async fn run(&self, job: Job) -> Result<Finished> {
        let plan = StageExec::plan(&job.stage, &job.order, 0)?;
        let plan = physical_plan_to_bytes_with_extension_codec(plan, &*codec())?;
        let mut cause = String::new();
        for _ in 0..ATTEMPTS {
            match self.attempt(&job, &plan).await {
                Ok(finished) => return Ok(finished),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing(latest)) => cause = latest,
            }
        }
        Err(Error::Engine(format!(
            "the cluster failed {ATTEMPTS} times to run the statement: {cause}"
        )))
    }
}
