//! Bringing a job's rows to the client.
//!
//! All are fetched before any is given out. Until then an executor can be lost with some of them,
//! and a job can start again only while nobody has seen its rows.

use std::fs::File;
use std::io::Seek;
use std::time::Duration;

use ballista_core::serde::protobuf::PartitionLocation;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use futures::{StreamExt, TryStreamExt, stream};
use tenon_sql::cluster::{Batches, Stage};
use tenon_sql::{Error, Result};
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

/// Keeps rows in memory up to some bytes, and the rest in a file.
async fn spool(
    mut rows: SendableRecordBatchStream,
    memory: usize,
    engine: &Engine,
) -> Result<Batches, Failure> {
    let (mut held, mut bytes, mut spill) = (Vec::new(), 0, None);
    while let Some(batch) =
        timeout(SILENCE_MAX, rows.try_next()).await.map_err(lost)?.map_err(lost)?
    {
        bytes += get_record_batch_memory_size(&batch);
        match &mut spill {
            None if bytes <= memory => held.push(Ok(batch)),
            None => spill.insert(Spill::new(engine, &batch.schema())?).write(&batch)?,
            Some(spill) => spill.write(&batch)?,
        }
    }
    let spilled = spill.map(Spill::read).transpose()?;
    Ok(stream::iter(held.into_iter().chain(spilled.into_iter().flatten())).boxed())
}

/// A file with no name, so that nothing is left of it however the process ends.
struct Spill(StreamWriter<File>);

impl Spill {
    fn new(engine: &Engine, schema: &Schema) -> Result<Self> {
        let folder = engine.scratch()?;
        let file = tempfile::tempfile_in(folder.path()).map_err(Error::io(folder.path()))?;
        Ok(Self(StreamWriter::try_new(file, schema)?))
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.0.write(batch)?)
    }

    fn read(self) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let mut file = self.0.into_inner()?;
        file.rewind().map_err(ArrowError::from)?;
        Ok(StreamReader::try_new(file, None)?.map(|batch| Ok(batch?)))
    }
}

fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure::Passing(format!("its rows could not be fetched from an executor: {cause}"))
}
