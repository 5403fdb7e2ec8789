//! Bringing a job's rows to the client.
//!
//! All are fetched before any is given out. Until then an executor can be lost with some of them,
//! and a job can start again only while nobody has seen its rows.

use std::io::{BufWriter, Seek};
use std::time::Duration;

use ballista_core::serde::protobuf::PartitionLocation;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryStreamExt, stream};
use tenon_sql::Error;
use tenon_sql::cluster::{Batches, Stage};
use tenon_storage::Engine;
use tokio::time::timeout;

use crate::failure::Failure;
use crate::peers::Peers;

/// How many tasks' rows are fetched at once.
const FETCHES: usize = 8;
/// How long an executor may send nothing before it is taken to be lost.
const SILENCE_MAX: Duration = Duration::from_secs(20);
/// The part of the memory budget that rows may wait in. The rest wait in temporary files.
const MEMORY_FRACTION: usize = 8;

/// The rows of each of a stage's tasks.
pub async fn fetch(
    locations: Vec<PartitionLocation>,
    stage: &Stage,
    engine: &Engine,
) -> Result<Vec<Batches>, Failure> {
    let mut outputs = Vec::from_iter((0..stage.tasks).map(|_| stream::empty().boxed()));
    let memory = engine.memory().capacity() / MEMORY_FRACTION / stage.tasks;
    let peers = &Peers::default();
    let fetches = locations.into_iter().map(|location| async move {
        let task = location.partition_id.as_ref().map_or(0, |id| id.partition_id as usize);
        let rows = timeout(SILENCE_MAX, open(location, peers)).await.map_err(lost)??;
        Ok::<_, Failure>((task, spool(rows, memory, engine).await?))
    });
    let mut fetched = stream::iter(fetches).buffer_unordered(FETCHES);
    while let Some((task, rows)) = fetched.try_next().await? {
        outputs[task] = rows;
    }
    Ok(outputs)
}

async fn open(
    location: PartitionLocation,
    peers: &Peers,
) -> Result<SendableRecordBatchStream, Failure> {
    let layout = location.layout();
    let PartitionLocation {
        executor_meta: Some(executor), partition_id: Some(id), file_id, ..
    } = location
    else {
        return Err(lost("the scheduler does not say where they are"));
    };
    let mut client = peers.get(&executor.host, executor.port as u16).await.map_err(lost)?;
    client.fetch_partition(&executor.id, &id.into(), file_id, layout, false).await.map_err(lost)
}

async fn spool(
    mut rows: SendableRecordBatchStream,
    memory: usize,
    engine: &Engine,
) -> Result<Batches, Failure> {
    // A query that reads no table can be the first to need the warehouse's folder.
    let folder = Some(engine.temp_dir().to_owned()).filter(|folder| folder.exists());
    let folder = folder.unwrap_or_else(std::env::temp_dir);
    let file = BufWriter::new(tempfile::spooled_tempfile_in(memory, &folder));
    let mut writer = StreamWriter::try_new(file, &rows.schema()).map_err(Error::from)?;
    while let Some(batch) =
        timeout(SILENCE_MAX, rows.try_next()).await.map_err(lost)?.map_err(lost)?
    {
        writer.write(&batch).map_err(Error::from)?;
    }
    let file = writer.into_inner().map_err(Error::from)?.into_inner().map_err(Into::into);
    let file =
        file.and_then(|mut file| file.rewind().map(|()| file)).map_err(Error::io(&folder))?;
    let batches = StreamReader::try_new_buffered(file, None).map_err(Error::from)?;
    Ok(stream::iter(batches).map_err(Error::from).boxed())
}

fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure::Passing(format!("its rows could not be fetched from an executor: {cause}"))
}
