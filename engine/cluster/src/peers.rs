//! One connection to each executor, which all fetches from it share.
//!
//! Ballista keeps its own pool private, and with none it connects anew for every block.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use ballista_core::client::BallistaClient;
use ballista_core::client_pool::{BallistaClientPool, PooledClient};
use ballista_core::error::Result;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::utils::GrpcClientConfig;
use tokio::sync::OnceCell;

use crate::settings::MESSAGE_BYTES_MAX;

/// Rows that cannot be fetched are soonest had by running their job again.
const TRIES: u8 = 1;
/// The bytes that may be on their way over one connection, and for one fetch.
const WINDOWS: [u32; 2] = [64 << 20, 16 << 20];

type HostAndPort = (String, u16);

#[derive(Default)]
pub struct Peers(Mutex<HashMap<HostAndPort, Arc<OnceCell<BallistaClient>>>>);

impl Peers {
    /// The connection to an executor. One that has broken connects again when it is used.
    pub async fn get(&self, host: &str, port: u16) -> Result<BallistaClient> {
        let known = self
            .0
            .lock()
            .expect("nothing here panics")
            .entry((host.into(), port))
            .or_default()
            .clone();
        let (most, [all, each]) = (MESSAGE_BYTES_MAX as usize, WINDOWS);
        let connect =
            || BallistaClient::try_new(host, port, most, false, None, TRIES, 0, all, each);
        known.get_or_try_init(connect).await.cloned()
    }
}

#[async_trait]
impl BallistaClientPool for Peers {
    async fn acquire(
        &self,
        host: &str,
        port: u16,
        _: &GrpcClientConfig,
        _: Option<Arc<BallistaConfigGrpcEndpoint>>,
    ) -> Result<PooledClient> {
        Ok(PooledClient::new(self.get(host, port).await?, Box::new(drop)))
    }

    async fn evict_idle(&self) {}
}

impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Peers")
    }
}
