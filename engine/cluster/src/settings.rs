//! How Ballista is set up, alike in every process.

use std::sync::Arc;

use ballista_core::extension::SessionConfigExt;
use datafusion::common::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;

pub const HEARTBEAT_SECONDS: u64 = 1;
/// How long an executor may be silent before its tasks go to the others.
pub const SILENCE_SECONDS_MAX: u64 = 6;
/// A task's message lists every block that it is to fetch, and a job's has its statement.
pub const MESSAGE_BYTES_MAX: u32 = 256 << 20;

pub fn config() -> SessionConfig {
    SessionConfig::new_with_ballista()
        // A slot is then free as soon as its own task ends.
        .set_str("ballista.scheduler.max_partitions_per_task", "1")
        // A fetch that fails is not worth a wait of seconds.
        .set_str("ballista.client.io_retries_times", "1")
        .set_str("ballista.client.io_retry_wait_time_ms", "100")
}

/// Anyone who reaches a port can send a plan of DataFusion's own, which is to find no file.
pub fn runtime_without_files(builder: RuntimeEnvBuilder) -> Result<Arc<RuntimeEnv>> {
    let runtime = builder.build_arc()?;
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    Ok(runtime)
}
