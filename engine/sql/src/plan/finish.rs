//! What is done with a flow's rows, and how a thread is fed them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::BaselineMetrics;
use futures::{Stream, StreamExt, stream};
use tenon_storage::{BoxStream, Chunk, Engine, Key, OrderedBy, Source, chain, limits};

use super::Across;

/// Turns one thread's chunks into batches: as they are, or aggregated.
pub(super) trait Sink: Send {
    fn consume(&mut self, chunk: Chunk, out: &mut VecDeque<RecordBatch>) -> Result<()>;

    /// Called after each task.
    fn end_task(&mut self, _out: &mut VecDeque<RecordBatch>) -> Result<()> {
        Ok(())
    }

    /// Called after the last task.
    fn finish(&mut self, _out: &mut VecDeque<RecordBatch>) -> Result<()> {
        Ok(())
    }
}

/// What is done with a flow's rows.
pub(super) trait Finish: Send + Sync {
    /// What EXPLAIN says of it, unless it only passes rows on.
    fn describe(&self) -> Option<String>;

    /// Cuts the rows into tasks.
    fn tasks(&self, source: &Source, engine: &Engine) -> Result<Vec<BoxStream>> {
        source.tasks(engine).across()
    }

    /// One thread's output, for the tasks that it takes.
    fn run(&self, tasks: Tasks, context: &Arc<TaskContext>) -> Result<Batches>;
}

pub(super) type Batches = stream::BoxStream<'static, Result<RecordBatch>>;

/// Rows as they are, or merged into an order.
pub(super) struct Rows {
    pub schema: SchemaRef,
    pub order: Vec<OrderedBy>,
}

impl Finish for Rows {
    fn describe(&self) -> Option<String> {
        let names: Vec<_> = self
            .order
            .iter()
            .map(|key| self.schema.field(key.columns[0]).name().as_str())
            .collect();
        (!names.is_empty()).then(|| {
            format!("Merge the stored runs in order of {}, with no sort", names.join(", "))
        })
    }

    fn tasks(&self, source: &Source, engine: &Engine) -> Result<Vec<BoxStream>> {
        if self.order.is_empty() {
            return source.tasks(engine).across();
        }
        whole_runs(&tenon_join::in_order(source, 1, &self.order, engine, &Arc::default()).across()?)
    }

    fn run(&self, tasks: Tasks, _: &Arc<TaskContext>) -> Result<Batches> {
        Ok(tasks.feed(Decode(self.schema.clone())).boxed())
    }
}

/// One stream for each run.
pub(super) fn whole_runs(source: &Source) -> Result<Vec<BoxStream>> {
    source.runs.iter().map(|run| run.open(&Key::all(), 1).map(chain).across()).collect()
}

pub(super) struct Decode(pub SchemaRef);

impl Sink for Decode {
    fn consume(&mut self, chunk: Chunk, out: &mut VecDeque<RecordBatch>) -> Result<()> {
        // Rows that were only counted can be billions in one chunk.
        let most = 2 * limits::PAGE_ROWS_MAX;
        for start in (0..chunk.len()).step_by(most) {
            out.push_back(
                chunk.slice(start..chunk.len().min(start + most)).to_batch(&self.0).across()?,
            );
        }
        Ok(())
    }
}

pub(super) type Queue = Arc<Mutex<VecDeque<BoxStream>>>;

/// The queue from which every thread takes its next task.
#[derive(Clone)]
pub(super) struct Tasks {
    pub queue: Queue,
    pub engine: Engine,
    pub metrics: BaselineMetrics,
}

impl Tasks {
    fn take(&self) -> Option<BoxStream> {
        self.queue.lock().expect("nothing here panics").pop_front()
    }

    /// Takes the next task into a queue of its own.
    pub fn split_off_one(&self) -> Option<Self> {
        Some(Self { queue: Arc::new(Mutex::new([self.take()?].into())), ..self.clone() })
    }

    /// Runs tasks into a sink for as long as its output is asked for.
    pub fn feed<S: Sink + 'static>(
        self,
        sink: S,
    ) -> impl Stream<Item = Result<RecordBatch>> + Send + use<S> {
        let feeder = Feeder {
            worker: self.engine.worker(),
            tasks: self,
            sink,
            task: None,
            out: VecDeque::new(),
            done: false,
        };
        stream::try_unfold(feeder, async |mut feeder| {
            while feeder.out.is_empty() && !feeder.done {
                tokio::task::coop::consume_budget().await;
                let started = Instant::now();
                feeder.step()?;
                feeder.tasks.metrics.elapsed_compute().add_elapsed(started);
            }
            Ok(feeder.out.pop_front().map(|batch| (batch, feeder)))
        })
    }
}

struct Feeder<S> {
    tasks: Tasks,
    task: Option<BoxStream>,
    worker: tenon_storage::Worker,
    sink: S,
    out: VecDeque<RecordBatch>,
    done: bool,
}

impl<S: Sink> Feeder<S> {
    fn step(&mut self) -> Result<()> {
        self.tasks.engine.check_cancelled().across()?;
        self.task = self.task.take().or_else(|| self.tasks.take());
        let Some(task) = &mut self.task else {
            self.done = true;
            return self.sink.finish(&mut self.out);
        };
        match task.next(&mut self.worker).across()? {
            Some(chunk) if chunk.is_empty() => Ok(()),
            Some(chunk) => self.sink.consume(chunk, &mut self.out),
            None => {
                self.task = None;
                self.sink.end_task(&mut self.out)
            }
        }
    }
}
