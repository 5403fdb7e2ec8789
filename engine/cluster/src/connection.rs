//! Reaching a scheduler.

use std::time::Duration;

use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use tenon_sql::{Error, Result};
use tonic::body::Body;
use tonic::codegen::{Service, http};
use tonic::transport::{Channel, Endpoint};

use crate::failure::root_cause;
use crate::routes::{ENDED_PATH, READY_PATH, SLOTS_HEADER};
use crate::settings::MESSAGE_BYTES_MAX;

/// How long a scheduler gets to answer the first call, and any later one.
const FIRST_ANSWER_TIME: Duration = Duration::from_secs(3);
pub const ANSWER_TIME: Duration = Duration::from_secs(20);

/// A scheduler's `HOST:PORT`.
#[derive(Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub endpoint: Endpoint,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = || {
            let (host, port) = text
                .rsplit_once(':')
                .filter(|(host, _)| !host.is_empty() && !host.contains(['/', '@']))?;
            let endpoint = Endpoint::from_shared(format!("http://{text}")).ok()?;
            let endpoint = endpoint.connect_timeout(FIRST_ANSWER_TIME);
            Some(Self { host: host.into(), port: port.parse().ok()?, endpoint })
        };
        parsed().ok_or_else(|| {
            Error::invalid(format!(
                "`{text}` is not a scheduler's address; write HOST:PORT, such as localhost:50050"
            ))
        })
    }

    pub fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::Engine(format!("cannot reach the scheduler at {}:{}: {cause}", self.host, self.port))
    }
}

#[derive(Clone)]
pub struct Connection {
    pub address: Address,
    channel: Channel,
}

impl Connection {
    /// Connects, and makes sure that it is a scheduler which answers.
    pub async fn open(address: &Address) -> Result<Self> {
        let connection =
            Self { address: address.clone(), channel: address.endpoint.connect_lazy() };
        connection.within(FIRST_ANSWER_TIME, connection.slots()).await??;
        Ok(connection)
    }

    pub fn scheduler(&self) -> SchedulerGrpcClient<Channel> {
        SchedulerGrpcClient::new(self.channel.clone())
            .max_decoding_message_size(MESSAGE_BYTES_MAX as usize)
    }

    /// How many tasks the scheduler's executors can run at once.
    pub async fn slots(&self) -> Result<u64> {
        let answer = self.within(ANSWER_TIME, self.get(READY_PATH)).await??;
        let slots =
            answer.headers().get(SLOTS_HEADER).and_then(|slots| slots.to_str().ok()?.parse().ok());
        slots.ok_or_else(|| {
            self.address.unreachable("what answers there is not `tenon cluster scheduler`")
        })
    }

    /// Waits for as long as a job runs. Dropping the future, or ending the process, cancels the job.
    pub async fn until_ended(&self, job: &str) -> Result<()> {
        self.get(&format!("{ENDED_PATH}{job}")).await.map(drop)
    }

    async fn get(&self, path: &str) -> Result<http::Response<Body>> {
        let request = http::Request::get(path).body(Body::empty());
        let (request, mut channel) =
            (request.map_err(|error| self.address.unreachable(error))?, self.channel.clone());
        let answer = async {
            std::future::poll_fn(|context| channel.poll_ready(context)).await?;
            channel.call(request).await
        };
        answer.await.map_err(|error| self.address.unreachable(root_cause(&error)))
    }

    async fn within<T>(&self, time: Duration, answer: impl Future<Output = T>) -> Result<T> {
        tokio::time::timeout(time, answer)
            .await
            .map_err(|_| self.address.unreachable("it does not answer"))
    }

    /// Makes a call, whose failure is the scheduler's.
    pub async fn call<T>(
        &self,
        call: impl Future<Output = tonic::Result<tonic::Response<T>>>,
    ) -> Result<T> {
        let failed = |status: tonic::Status| match std::error::Error::source(&status) {
            Some(cause) => self.address.unreachable(root_cause(cause)),
            None => Error::Engine(format!("the scheduler says: {}", status.message())),
        };
        self.within(ANSWER_TIME, call).await?.map(tonic::Response::into_inner).map_err(failed)
    }
}
