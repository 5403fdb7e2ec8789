//! Running a session's queries on other machines that share its warehouse.
//!
//! This is all that needs no network. A session that is given a [`Cluster`] cuts each query into
//! [`Stage`]s, and hands them over as a [`Job`]. The cluster runs every [`Task`] on some
//! [`TaskRunner`], and carries the rows between them. `tenon-cluster` does that on Apache Ballista.
//!
//! No operator is ever encoded. A job carries the statement's text and the versions of its tables,
//! and each runner plans it again, to the same stages.

mod exchange;
mod explain;
mod order;
mod route;
mod runner;
mod stages;
mod submit;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::stream::BoxStream;

pub use self::runner::TaskRunner;
pub(crate) use self::submit::{Submission, Submitter, Usage};
use crate::Result;

/// Rows on their way between tasks. Dropping them stops whatever makes them.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Counts of work, by name.
pub type Measures = BTreeMap<String, u64>;

/// Something that runs jobs.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// How many tasks it can run at once just now.
    async fn slots(&self) -> Result<u64>;

    /// Runs a job to its end. Dropping the future cancels it.
    ///
    /// A task may be run again if its rows are lost. But they need not come out the same, so once
    /// another task has read any of them, the whole job must start again.
    async fn run(&self, job: Job) -> Result<Finished>;
}

/// Stages whose last gives its rows to the session.
#[derive(Clone, Debug)]
pub struct Job {
    /// What every [`Task`] is to be told.
    pub order: Arc<str>,
    /// The last stage.
    pub stage: Stage,
    /// Whether [`Finished::measures`] will be looked at.
    pub is_measured: bool,
}

/// Tasks that can all run at once, when their inputs are complete.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Tells it from the statement's other stages.
    pub number: usize,
    /// How many tasks it has.
    pub tasks: usize,
    /// The columns that they give.
    pub schema: SchemaRef,
    /// Whether its last column, a `UInt32`, says which task of the next stage is to get each row.
    /// Otherwise each gets them all.
    pub is_routed: bool,
    /// The stages whose rows it reads.
    pub inputs: Vec<Stage>,
}

/// One task of a stage.
pub struct Task {
    /// The job's [`order`](Job::order).
    pub order: Arc<str>,
    /// The stage's [`number`](Stage::number).
    pub stage: usize,
    /// Which of its tasks this is, from 0.
    pub number: usize,
    /// Its rows of each of the stage's inputs. It may never read some, so they should start lazily.
    pub inputs: Vec<Batches>,
    /// Where it counts its work.
    pub metrics: ExecutionPlanMetricsSet,
}

/// What a job has given.
pub struct Finished {
    /// The rows of each task of the last stage, from one attempt, and safe from the loss of any machine.
    pub outputs: Vec<Batches>,
    /// For each stage by its number, the sums of its tasks' counts.
    pub measures: BTreeMap<usize, Measures>,
}
