//! Submitting jobs to a scheduler, and waiting for them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobMetricsParams,
    GetJobStatusParams, PartitionLocation, execute_query_result,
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
/// The pause between two looks at a job is this part of its age, so it adds little to its time.
const PAUSE_FRACTION: u32 = 50;
const PAUSE_MAX: Duration = Duration::from_millis(200);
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
        let mut running = CancelOnDrop { address: &self.connection.address, job: None };
        let id = running.job.insert(self.submit(plan).await?).clone();
        let ended = self.wait(&id).await;
        // A job that has found no executor would still start when one comes.
        running.job.take_if(|_| !matches!(ended, Err(Failure::Final(_))));
        let locations = ended?;
        let measures = if job.is_measured { self.measures(&id).await? } else { BTreeMap::new() };
        let outputs = results::fetch(locations, &job.stage, &self.engine).await;
        // Whatever stays is removed after an hour.
        let _ = self
            .connection
            .scheduler()
            .clean_job_data(CleanJobDataParams { job_id: id, ..Default::default() })
            .await;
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
        let (started, mut scheduler) = (Instant::now(), self.connection.scheduler());
        let mut had_executors = started;
        loop {
            tokio::time::sleep(PAUSE_MAX.min(started.elapsed() / PAUSE_FRACTION)).await;
            let asked = scheduler.get_job_status(GetJobStatusParams { job_id: id.into() });
            match self.connection.call(asked).await?.status.and_then(|job| job.status) {
                Some(Status::Successful(job)) => return Ok(job.partition_location),
                Some(Status::Failed(job)) => return Err(Failure::reported(&job.error)),
                // A scheduler that has been started again knows nothing of the job.
                None if started.elapsed() > EXECUTOR_WAIT => {
                    return Err(Failure::Passing("the scheduler lost the job".into()));
                }
                _ if had_executors.elapsed() < Duration::from_secs(1) => {}
                _ if self.connection.slots().await? > 0 => had_executors = Instant::now(),
                _ if had_executors.elapsed() < EXECUTOR_WAIT => {}
                _ => {
                    let Address { host, port, .. } = &self.connection.address;
                    let advice = format!(
                        "start one with `tenon cluster executor --scheduler {host}:{port}`"
                    );
                    return Err(
                        Error::Engine(format!("the cluster has no executor; {advice}")).into()
                    );
                }
            }
        }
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

/// Cancels a job that nobody waits for any more.
struct CancelOnDrop<'a> {
    address: &'a Address,
    job: Option<String>,
}

impl Drop for CancelOnDrop<'_> {
    /// The process may be ending, and its runtime with it. So this waits, on a runtime of its own.
    fn drop(&mut self) {
        let Some(job_id) = self.job.take() else { return };
        let cancel = async {
            let mut scheduler = Connection::open(self.address).await.ok()?.scheduler();
            scheduler.cancel_job(CancelJobParams { job_id }).await.ok()
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
        std::thread::scope(|scope| _ = scope.spawn(|| runtime()?.block_on(cancel)));
    }
}
