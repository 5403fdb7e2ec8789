//! The process that hands out tasks.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_core::error::BallistaError;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use tenon_sql::{Error, Result};
use tokio::net::{TcpListener, TcpSocket};

use crate::codec::codec;
use crate::routes::routes;
use crate::settings::{self, HEARTBEAT_SECONDS, MESSAGE_BYTES_MAX, SILENCE_SECONDS_MAX};
use crate::slots::recounted;

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 1024;
/// How long a client has to learn that its job has ended, and then to fetch its rows.
const STATE_KEPT_SECONDS: u64 = 300;
const ROWS_KEPT_SECONDS: u64 = 3600;

/// A Ballista scheduler that knows Tenon's stages. It reads no table.
pub struct Scheduler {
    listener: TcpListener,
    address: SocketAddr,
}

impl Scheduler {
    /// Starts to listen on an IPv4 address, within a Tokio runtime. Port 0 takes a free one.
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let listen = || {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true)?;
            // Connections inherit it. Without it, each small answer can wait 40 ms.
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            std::io::Result::Ok(Self {
                address: socket.local_addr()?,
                listener: socket.listen(BACKLOG)?,
            })
        };
        listen().map_err(|cause| Error::Engine(format!("cannot listen on {address}: {cause}")))
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves clients and executors for as long as it is polled.
    pub async fn serve(self) -> Result<()> {
        let session = |config| {
            let runtime = settings::runtime_without_files(RuntimeEnvBuilder::new())?;
            Ok(SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).build())
        };
        let config = Arc::new(SchedulerConfig {
            external_host: self.address.ip().to_string(),
            bind_port: self.address.port(),
            task_distribution: TaskDistributionPolicy::RoundRobin,
            executor_timeout_seconds: SILENCE_SECONDS_MAX,
            expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
            finished_job_data_clean_up_interval_seconds: ROWS_KEPT_SECONDS,
            finished_job_state_clean_up_interval_seconds: STATE_KEPT_SECONDS,
            grpc_client_max_message_size: MESSAGE_BYTES_MAX,
            override_config_producer: Some(Arc::new(settings::config)),
            override_session_builder: Some(Arc::new(session)),
            override_physical_codec: Some(codec()),
            ..SchedulerConfig::default()
        });
        let served = async {
            let cluster = recounted(BallistaCluster::new_from_config(&config).await?);
            let scheduler = create_scheduler(cluster, config.clone()).await?;
            let routes = routes(scheduler).into_make_service_with_connect_info::<SocketAddr>();
            Ok::<_, BallistaError>(axum::serve(self.listener, routes).await?)
        };
        served.await.map_err(|cause| Error::Engine(format!("the scheduler has stopped: {cause}")))
    }
}
