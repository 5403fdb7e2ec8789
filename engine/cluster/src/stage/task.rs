//! Running one task of a stage on an executor.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, UInt32Type};
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use tenon_sql::cluster::{Batches, Task, TaskRunner};
use tokio::sync::watch;

use super::labels::labels;
use super::{Description, StageExec};
use crate::failure::sealed;

/// What a stage needs on an executor.
#[derive(Clone)]
pub struct Host {
    pub runner: Arc<TaskRunner>,
    /// Becomes true when nobody waits for the task any more.
    pub is_abandoned: watch::Receiver<bool>,
}

impl StageExec {
    /// The rows of the task whose ticket is in a partition. Partitions are numbered anew in each task.
    pub(super) async fn run(
        self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let Description { order, number: stage, readers, .. } = self.description.clone();
        let Host { runner, mut is_abandoned } = self
            .host
            .clone()
            .ok_or_else(|| internal_datafusion_err!("a stage runs only on an executor"))?;
        let ticket = self.children[0].execute(partition, context.clone())?.try_next().await?;
        let number = ticket.and_then(|ticket| last_numbers(&ticket).ok()?.iter().next()?);
        let number =
            number.ok_or_else(|| internal_datafusion_err!("a task has no ticket"))? as usize;

        // Ballista is to hear of a failed fetch as its own error, and not as the statement's.
        let lost = Arc::new(Mutex::new(None));
        let input = |at| -> Batches {
            let lost = lost.clone();
            let keep = move |error| {
                lost.lock().expect("nothing here panics").get_or_insert(error);
                tenon_sql::Error::Cancelled
            };
            self.clone()
                .input(at, partition, number, context.clone())
                .try_flatten_stream()
                .map_err(keep)
                .boxed()
        };
        let inputs = (0..self.children.len() - 1).map(input).collect();
        let rows = runner.run(Task { order, stage, number, inputs, metrics: self.metrics.clone() });
        let blame = move |error| {
            lost.lock().expect("nothing here panics").take().unwrap_or_else(|| sealed(&error))
        };

        let labels = (readers > 0).then(|| labels(readers)).transpose()?;
        let rows = rows.map_err(blame).map(move |batch| for_shuffle(batch?, labels.as_ref()));
        // Ballista goes on reading a cancelled task's rows, and nobody reads what it writes of them.
        Ok(rows.take_until(async move { drop(is_abandoned.wait_for(|is| *is).await) }))
    }

    async fn input(
        self,
        at: usize,
        partition: usize,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<stream::BoxStream<'static, Result<RecordBatch>>> {
        let child = &self.children[1 + at];
        if !self.description.routed_inputs[at] {
            return Ok(child.execute(0, context)?.boxed());
        }
        let own = labels(self.description.tasks)?.value(task);
        let checked = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            match last_numbers(&batch)?.values().iter().all(|label| *label == own) {
                true => Ok(batch),
                false => internal_err!("a task was sent another's rows"),
            }
        };
        Ok(child.execute(partition, context)?.map(checked).boxed())
    }
}

fn last_numbers(batch: &RecordBatch) -> Result<&UInt32Array> {
    let numbers = batch.columns().last().and_then(|column| column.as_primitive_opt::<UInt32Type>());
    numbers.ok_or_else(|| internal_datafusion_err!("rows lack their task's number"))
}

/// Labels routed rows. Of others it copies the strings, since views would take whole pages along.
fn for_shuffle(batch: RecordBatch, labels: Option<&UInt32Array>) -> Result<RecordBatch> {
    let mut columns = batch.columns().to_vec();
    match (labels, columns.last_mut()) {
        (_, None) => return Ok(batch),
        (Some(labels), Some(tasks)) => *tasks = take(labels, tasks, None)?,
        (None, _) => {
            for column in &mut columns {
                match column.data_type() {
                    DataType::Utf8View => *column = Arc::new(column.as_string_view().gc()),
                    DataType::BinaryView => *column = Arc::new(column.as_binary_view().gc()),
                    _ => {}
                }
            }
        }
    }
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}
