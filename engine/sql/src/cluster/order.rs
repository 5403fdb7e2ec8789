//! What a task is told, and how every process gets the same stages from it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use serde::{Deserialize, Serialize};
use tenon_hiveql::PartitionSpec;
use tenon_storage::Pin;

use super::stages::Stages;
use crate::plan::{self, PlanContext, PlanSettings};
use crate::query::Planner;
use crate::write::TableWrite;
use crate::{Error, Result};

/// Plans are made for a machine of this size, since the real ones differ. A task's joins choose
/// again, by the memory that it has.
const NOMINAL_THREADS: usize = 2;
const NOMINAL_BYTES: usize = 3 << 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub recipe: Recipe,
    /// What the session made of the recipe.
    pub fingerprint: u32,
    /// The value of each subquery that has run, as [`pack`] gives it.
    pub values: Vec<Option<String>>,
    /// The folder for the tasks' drafts. With none, their rows are dropped.
    pub drafts: Option<String>,
}

/// All that planning a query depends on.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Recipe {
    /// With its variables substituted.
    pub statement: String,
    /// Which of the statement's queries is meant.
    pub query: usize,
    /// Whether its ORDER BY is to be left out.
    pub is_unordered: bool,
    pub database: String,
    pub settings: Vec<(String, String)>,
    /// In nanoseconds since 1970.
    pub started: i64,
    /// The tables and views that it names.
    pub tables: Vec<Pin>,
    /// The rows in all of those.
    pub rows: u64,
    /// How many tasks the cluster ran at once when the statement began.
    pub slots: u64,
    pub write: Option<Writing>,
}

/// The table that a query's rows are for.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Writing {
    pub table: Pin,
    pub partition: PartitionSpec,
    pub overwrite: bool,
    pub filled: Vec<usize>,
}

/// A query that has been divided.
pub(super) struct Divided {
    /// The plan before it was cut, for EXPLAIN.
    pub whole: Arc<dyn ExecutionPlan>,
    pub stages: Stages,
    pub fingerprint: u32,
    /// What is left for the session to run.
    pub rest: Arc<dyn ExecutionPlan>,
}

impl Recipe {
    pub fn divide(
        &self,
        planner: &Planner,
        query: &LogicalPlan,
        write: Option<&TableWrite>,
    ) -> Result<Divided> {
        let activity = planner.context.activity;
        let sizing = planner.context.settings.sizing(self.slots);
        let settings =
            PlanSettings { cluster: Some(sizing), ..planner.context.settings.for_planning() };
        let engine = activity.engine().with_limits(NOMINAL_THREADS, NOMINAL_BYTES);
        let mut session = planner.session().clone();
        let config = session.config_mut();
        config.set_extension(Arc::new(PlanContext { engine, settings }));
        let options = config.options_mut();
        options.execution.target_partitions = sizing.shuffle_tasks(self.rows) as usize;
        // These pass rows or bounds between the threads of one process.
        options.optimizer.enable_round_robin_repartition = false;
        options.optimizer.repartition_file_scans = false;
        options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
        // It orders the columns that it adds by a hash table.
        options.optimizer.enable_leaf_expression_pushdown = false;
        let optimized = session.optimize(query)?;
        let planning = session.query_planner().create_physical_plan(&optimized, &session);
        let whole = activity.runtime().block_on(planning)?;
        let (stages, rest) = Stages::of(&whole, write, sizing)?;
        Ok(Divided { fingerprint: fingerprint(&optimized, &stages)?, whole, stages, rest })
    }
}

/// Differs between two processes whose rows would not fit together.
fn fingerprint(query: &LogicalPlan, stages: &Stages) -> Result<u32> {
    let mut text = String::from(env!("CARGO_PKG_VERSION"));
    query.apply_with_subqueries(|node| {
        text.extend(node.schema().field_names());
        Ok(TreeNodeRecursion::Continue)
    })?;
    for stage in &stages.all {
        text += &format!("{:?}{:?}", stage.inputs, stage.schema().fields());
        text.extend(stage.plan.schema().fields().iter().map(|field| field.name().as_str()));
        stage.plan.apply(|node| {
            text += &format!(
                "{}{}{:?}",
                node.name(),
                node.output_partitioning().partition_count(),
                plan::division(node)
            );
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(crc32fast::hash(text.as_bytes()))
}

pub(super) fn pack(value: &ScalarValue) -> Result<String> {
    let batch = RecordBatch::try_from_iter([("value", value.to_array()?)])?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    Ok(BASE64_STANDARD.encode(writer.into_inner()?))
}

pub(super) fn unpack(text: &str) -> Result<ScalarValue> {
    let bytes = BASE64_STANDARD.decode(text).map_err(unreadable)?;
    let batch = StreamReader::try_new(&bytes[..], None)?.next().transpose()?;
    let column = batch.and_then(|batch| batch.columns().first().cloned());
    let column = column
        .filter(|column| column.len() == 1)
        .ok_or_else(|| unreadable("a value is missing"))?;
    Ok(ScalarValue::try_from_array(&column, 0)?)
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Engine(format!(
        "an executor cannot follow the statement's plan ({cause}). Run the same version of Tenon \
         on every machine"
    ))
}
