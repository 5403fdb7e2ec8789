//! What a scheduler serves: Ballista's own service, and the two answers that it lacks.

use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::CleanJobDataParams;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SchedulerGrpc, SchedulerGrpcServer};
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::StreamExt;
use tokio::sync::oneshot;
use tonic::service::Routes;

use crate::settings::MESSAGE_BYTES_MAX;

/// Answers 200 if there is an executor, and says in a header how many tasks can run at once.
pub const READY_PATH: &str = "/readyz";
pub const SLOTS_HEADER: &str = "tenon-slots";
/// With a job's id after it, answers when that job has ended. Hanging up cancels the job.
pub const ENDED_PATH: &str = "/ended/";

/// A job that has been submitted is known within this time.
const QUEUE_TIME: Duration = Duration::from_secs(10);
/// A cancelled task has stopped within this time.
const STOPPING_TIME: Duration = Duration::from_secs(2);
/// Not every change of a job is announced.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

type Server = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

pub fn routes(scheduler: Server) -> Router {
    let own = Router::new()
        .route(READY_PATH, get(ready))
        .route(&format!("{ENDED_PATH}{{job}}"), get(ended));
    let service = SchedulerGrpcServer::new(scheduler.clone())
        .max_decoding_message_size(MESSAGE_BYTES_MAX as usize);
    Routes::new(service).into_axum_router().merge(own.with_state(scheduler))
}

async fn ready(State(scheduler): State<Server>) -> impl IntoResponse {
    let executors =
        scheduler.state.executor_manager.get_executors_state().await.unwrap_or_default();
    let slots: u32 = executors.iter().map(|(executor, ..)| executor.specification.vcores).sum();
    let status = if slots > 0 { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, [(SLOTS_HEADER, slots.to_string())])
}

/// Ballista's own stream of a job's states names the job too late to cancel it, and asking again
/// and again takes time from the executors.
async fn ended(State(scheduler): State<Server>, Path(job): Path<String>) {
    let (client, end) = oneshot::channel();
    tokio::spawn(watch(scheduler, job.into(), client));
    let _ = end.await;
}

/// Holds `client` until the job has ended, and cancels the job if its other end is dropped first.
async fn watch(scheduler: Server, job: JobId, mut client: oneshot::Sender<()>) -> Result<()> {
    let (started, mut changes) = (Instant::now(), scheduler.job_state_events().await?);
    loop {
        let has_hung_up = client.is_closed();
        match scheduler.state.task_manager.get_job_status(&job).await?.and_then(|job| job.status) {
            Some(Status::Successful(_)) => return Ok(()),
            Some(Status::Failed(_)) => break,
            None if started.elapsed() > QUEUE_TIME => return Ok(()),
            // Until a job runs, cancelling it does nothing.
            Some(Status::Running(_)) if has_hung_up => {
                break scheduler.cancel_job(job.clone()).await?;
            }
            _ => {}
        }
        tokio::select! {
            Some(_) = changes.next() => {}
            () = client.closed(), if !has_hung_up => {}
            () = tokio::time::sleep(LOOK_INTERVAL) => {}
        }
    }
    drop(client);
    // Ballista removes a failed job's files at once, while its cancelled tasks may still write some.
    tokio::time::sleep(STOPPING_TIME).await;
    let job = CleanJobDataParams { job_id: job.into(), ..Default::default() };
    scheduler.clean_job_data(tonic::Request::new(job)).await?;
    Ok(())
}
