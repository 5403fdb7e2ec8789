//! Serving the rows that an executor's tasks wrote, and no other file.
//!
//! Ballista's service joins a caller's job id to its folder as it stands, so `../` would lead out.

use std::net::SocketAddr;

use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::{
    Action, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest, PollInfo,
    SchemaResult, Ticket,
};
use async_trait::async_trait;
use ballista_core::error::BallistaError;
use ballista_core::serde::decode_protobuf;
use ballista_core::serde::scheduler::Action::FetchPartition;
use ballista_core::utils::{GrpcServerConfig, create_grpc_server};
use ballista_executor::flight_service::BallistaFlightService as Ballista;
use ballista_executor::shutdown::Shutdown;
use tokio::task::JoinHandle;
use tonic::{Request, Response, Status, Streaming};

use crate::gate::check_job;

pub fn serve(
    folder: String,
    address: SocketAddr,
    mut shutdown: Shutdown,
    config: GrpcServerConfig,
) -> JoinHandle<Result<(), BallistaError>> {
    tokio::spawn(async move {
        let service = FlightServiceServer::new(OwnRows(Ballista::new(folder)));
        let server = create_grpc_server(&config).add_service(service);
        Ok(server.serve_with_shutdown(address, shutdown.recv()).await?)
    })
}

struct OwnRows(Ballista);

type Answer<T> = Result<Response<T>, Status>;

/// Clients and tasks fetch whole blocks, which is an action.
fn unused<T>() -> Answer<T> {
    Err(Status::unimplemented("an executor serves only blocks of shuffled rows"))
}

#[async_trait]
impl FlightService for OwnRows {
    type DoActionStream = <Ballista as FlightService>::DoActionStream;
    type DoExchangeStream = <Ballista as FlightService>::DoExchangeStream;
    type DoGetStream = <Ballista as FlightService>::DoGetStream;
    type DoPutStream = <Ballista as FlightService>::DoPutStream;
    type HandshakeStream = <Ballista as FlightService>::HandshakeStream;
    type ListActionsStream = <Ballista as FlightService>::ListActionsStream;
    type ListFlightsStream = <Ballista as FlightService>::ListFlightsStream;

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let FetchPartition { job_id, .. } = decode_protobuf(&request.get_ref().body)
            .map_err(|cause| Status::invalid_argument(cause.to_string()))?;
        check_job(&job_id).map_err(|cause| Status::permission_denied(cause.message()))?;
        self.0.do_action(request).await
    }

    async fn do_exchange(
        &self,
        _: Request<Streaming<FlightData>>,
    ) -> Answer<Self::DoExchangeStream> {
        unused()
    }

    async fn do_get(&self, _: Request<Ticket>) -> Answer<Self::DoGetStream> {
        unused()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        unused()
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        unused()
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        unused()
    }

    async fn handshake(
        &self,
        _: Request<Streaming<HandshakeRequest>>,
    ) -> Answer<Self::HandshakeStream> {
        unused()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        unused()
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        unused()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<PollInfo> {
        unused()
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::net::TcpListener;

    use ballista_core::serde::scheduler::{PartitionId, ShuffleLayout};
    use ballista_executor::shutdown::ShutdownNotifier;
    use datafusion::arrow::datatypes::Schema;
    use datafusion::arrow::ipc::writer::StreamWriter;

    use super::*;
    use crate::peers::Peers;

    #[tokio::test]
    async fn rows_outside_the_folder_are_refused() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
        for job in [path("own/job"), path("other")] {
            fs::create_dir_all(format!("{job}/1/0")).unwrap();
            let file = File::create(format!("{job}/1/0/data.arrow")).unwrap();
            StreamWriter::try_new(file, &Schema::empty()).unwrap().finish().unwrap();
        }
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let notifier = ShutdownNotifier::new();
        serve(path("own"), address, notifier.subscribe_for_shutdown(), Default::default());
        // The runtime has one thread, so the server listens once it has had its turn.
        tokio::task::yield_now().await;

        let mut client = Peers::default().get("127.0.0.1", address.port()).await.unwrap();
        let mut fetch = async |job: &str, decoded| {
            let id = PartitionId { job_id: job.to_owned().into(), stage_id: 1, partition_id: 0 };
            let rows = client.fetch_partition("", &id, None, ShuffleLayout::Passthrough, decoded);
            rows.await.map(drop).map_err(|error| error.to_string())
        };
        assert_eq!(fetch("job", false).await, Ok(()));
        for job in ["../other", &path("other")] {
            assert!(fetch(job, false).await.unwrap_err().contains("cannot name a job"));
            assert!(fetch(job, true).await.unwrap_err().contains("serves only blocks"));
        }
    }
}
