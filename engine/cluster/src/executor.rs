//! The process that runs tasks.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::metrics::ExecutorMetricCollectionPolicy;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use tenon_sql::cluster::TaskRunner;
use tenon_sql::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use crate::codec::codec;
use crate::connection::{ANSWER_TIME, Address, Connection};
use crate::gate::Gate;
use crate::settings::{self, HEARTBEAT_SECONDS, MESSAGE_BYTES_MAX};
use crate::shuffled;

/// How long an executor waits for a scheduler that has not started yet, or has stopped answering.
const SCHEDULER_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);
/// How long a stopped executor gets to tell the scheduler, which gives its tasks to the others.
const LEAVING_TIME: Duration = Duration::from_secs(2);
/// The part of the memory budget that rows may wait in on their way into a shuffle.
const SHUFFLE_MEMORY_FRACTION: usize = 4;

/// A Ballista executor that runs Tenon's stages and nothing else.
pub struct Executor {
    /// The scheduler's `HOST:PORT`.
    pub scheduler: String,
    /// The address to listen on.
    pub bind: Ipv4Addr,
    /// The first of the two ports to listen on. By default, free ones.
    pub port: Option<u16>,
    /// What runs the tasks, one on each of its threads. It should not share this one's runtime.
    pub runner: TaskRunner,
}

impl Executor {
    /// Joins the scheduler, calls `joined` with its own address, and serves until the process gets
    /// SIGINT or SIGTERM. It fails if the scheduler is gone for some seconds.
    pub async fn serve(self, joined: impl FnOnce(SocketAddr)) -> Result<()> {
        let scheduler = Address::parse(&self.scheduler)?;
        wait_for(&scheduler).await?;
        let (engine, [port, grpc_port]) = (self.runner.engine().clone(), self.ports()?);
        let shuffles = engine.scratch()?;
        let (endpoint, folder) =
            (scheduler.endpoint.clone().timeout(ANSWER_TIME), shuffles.path().to_owned());
        let runtime = move |_: &_| {
            settings::runtime_without_files(RuntimeEnvBuilder::new().with_temp_file_path(&folder))
        };
        let (scalar_functions, aggregate_functions, window_functions, higher_order_functions) =
            Default::default();
        let config = Arc::new(ExecutorProcessConfig {
            bind_host: self.bind.to_string(),
            // Otherwise others are told the address from which it reaches the scheduler.
            external_host: (!self.bind.is_unspecified()).then(|| self.bind.to_string()),
            port,
            grpc_port,
            scheduler_host: scheduler.host.clone(),
            scheduler_port: scheduler.port,
            vcores: engine.threads(),
            work_dir: Some(shuffles.path().to_string_lossy().into()),
            memory_pool_size: Some((engine.memory().capacity() / SHUFFLE_MEMORY_FRACTION) as u64),
            grpc_max_decoding_message_size: MESSAGE_BYTES_MAX,
            grpc_max_encoding_message_size: MESSAGE_BYTES_MAX,
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
            override_execution_engine: Some(Arc::new(Gate::new(self.runner))),
            override_arrow_flight_service: Some(Arc::new(shuffled::serve)),
            override_function_registry: Some(Arc::new(BallistaFunctionRegistry {
                scalar_functions,
                aggregate_functions,
                window_functions,
                higher_order_functions,
            })),
            override_runtime_producer: Some(Arc::new(runtime)),
            override_config_producer: Some(Arc::new(settings::config)),
            override_physical_codec: Some(codec()),
            // It reports to the scheduler that it was given, whatever address a task names.
            override_create_grpc_client_endpoint: Some(Arc::new(move |_| Ok(endpoint.clone()))),
            ..ExecutorProcessConfig::default()
        });

        let listen = |kind| {
            signal(kind).map_err(|cause| Error::Engine(format!("cannot catch signals: {cause}")))
        };
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let mut serving = pin!(start_executor_process(config.clone()));
        // Ballista's own way out waits for running tasks, whose rows nobody can ask for any more.
        let deserted = async {
            while !config.health.is_ready() {
                sleep(PAUSE).await;
            }
            joined(SocketAddr::from((self.bind, port)));
            let mut heard = Instant::now();
            while heard.elapsed() < SCHEDULER_WAIT {
                sleep(Duration::from_secs(HEARTBEAT_SECONDS)).await;
                heard = if config.health.is_ready() { Instant::now() } else { heard };
            }
        };
        let gone = || scheduler.unreachable("it has gone, or has given up on this executor");
        tokio::select! {
            biased;
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            () = deserted => return Err(gone()),
            ended = &mut serving => return Err(ended.err().map_or_else(gone, |cause| {
                let problem = format!("the scheduler must be able to reach this executor on {}", self.bind);
                Error::Engine(format!("{problem}, which --bind changes: {cause}"))
            })),
        }
        drop(timeout(LEAVING_TIME, serving).await);
        Ok(())
    }

    /// Ballista takes ports by number, so they are tried here and then let go.
    fn ports(&self) -> Result<[u16; 2]> {
        let try_port = |port| {
            let address = SocketAddr::from((self.bind, port));
            let bound =
                TcpListener::bind(address).and_then(|held| Ok((held.local_addr()?.port(), held)));
            bound.map_err(|cause| Error::Engine(format!("cannot listen on {address}: {cause}")))
        };
        let [first, second] =
            self.port.map_or([0, 0], |port| [port, port.saturating_add(1)]).map(try_port);
        Ok([first?.0, second?.0])
    }
}

async fn wait_for(scheduler: &Address) -> Result<()> {
    let started = Instant::now();
    loop {
        match Connection::open(scheduler).await {
            Err(_) if started.elapsed() < SCHEDULER_WAIT => sleep(PAUSE).await,
            opened => return opened.map(drop),
        }
    }
}
