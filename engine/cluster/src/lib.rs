//! Runs Tenon's queries on Apache Ballista.
//!
//! `tenon-sql` divides a query into stages and runs their tasks. Here each stage becomes one
//! operator that Ballista cannot see into, and Ballista schedules the tasks, carries rows between
//! them, and finds out when an executor is lost.
//!
//! ```no_run
//! # #[tokio::main] async fn main() -> tenon_sql::Result<()> {
//! let mut session = tenon_sql::Session::open("warehouse", Default::default())?;
//! let client = tenon_cluster::Client::connect("localhost:50050", session.engine()).await?;
//! session.use_cluster(std::sync::Arc::new(client));
//! # Ok(()) }
//! ```
//!
//! Nothing is authenticated or encrypted, so keep a cluster to a network that you trust.

mod client;
mod codec;
mod connection;
mod executor;
mod failure;
mod gate;
mod peers;
mod results;
mod routes;
mod scheduler;
mod settings;
mod shuffled;
mod slots;
mod stage;

pub use client::Client;
pub use executor::Executor;
pub use scheduler::Scheduler;
