//! `tenon cluster` and `--cluster`.

use std::net::SocketAddr;
use std::sync::Arc;

use tenon_cluster::{Client, Executor, Scheduler};
use tenon_sql::Session;
use tenon_sql::cluster::TaskRunner;
use tokio::runtime::{self, Handle};

use crate::arguments::{Arguments, Role};
use crate::console;
use crate::failure::{Failure, Result};

/// Enough to answer the scheduler while shuffled rows are being served.
const NETWORK_THREADS: usize = 2;

pub fn connect(session: &mut Session, scheduler: &str) -> Result<()> {
    let client = Handle::current().block_on(Client::connect(scheduler, session.engine()))?;
    session.use_cluster(Arc::new(client));
    Ok(())
}

pub fn serve(role: &Role, arguments: &Arguments) -> Result<()> {
    // A server has no statement to report a panic in, so it prints them as they come.
    drop(std::panic::take_hook());
    env_logger::init_from_env(env_logger::Env::new().default_filter_or("warn"));
    let say = |line: String| (!arguments.silent).then(|| console::say(line));
    match role {
        Role::Scheduler { port, bind } => Handle::current().block_on(async {
            let scheduler = Scheduler::bind(SocketAddr::from((*bind, *port)))?;
            say(format!("the scheduler is listening on {}", scheduler.address()));
            Ok(scheduler.serve().await?)
        }),
        Role::Executor { scheduler, port, bind } => {
            let runner =
                TaskRunner::open(arguments.warehouse(), arguments.options(arguments.threads()))?;
            let executor =
                Executor { scheduler: scheduler.clone(), bind: *bind, port: *port, runner };
            // Tasks keep their own runtime busy, and a late heartbeat would be taken for death.
            let network = runtime::Builder::new_multi_thread()
                .worker_threads(NETWORK_THREADS)
                .enable_all()
                .build();
            let network = network.map_err(Failure::system("start threads"))?;
            let joined =
                |address| _ = say(format!("the executor on {address} has joined {scheduler}"));
            let served = network.block_on(executor.serve(joined));
            network.shutdown_background();
            Ok(served?)
        }
    }
}
