//! Planning scans and joins of stored tables.

#![expect(dead_code, reason = "joins are left to DataFusion, which reads no settings")]

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, not_impl_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::planner::{
    RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::sql::sqlparser::ast::TableFactor;
use tenon_storage::{Engine, Snapshot};

use crate::Error;

/// What a statement's plan runs on. It is an extension of the statement's `SessionConfig`.
#[derive(Debug)]
pub struct PlanContext {
    pub engine: Engine,
    pub settings: PlanSettings,
}

/// The settings that bear on scans and joins.
#[derive(Clone, Debug, Default)]
pub struct PlanSettings {
    /// The join strategy that is forced, if one is.
    pub strategy: Option<String>,
    pub smb: bool,
    pub bucket_map: bool,
    pub auto_map: bool,
    pub enforce_smb: bool,
    pub enforce_bucket_map: bool,
    pub refuse_products: bool,
    pub need_partition_filter: bool,
    pub share_scans: bool,
    pub parallel: bool,
    pub reducers: Option<u32>,
}

/// Gives a session Tenon's planners.
pub fn configure(builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.with_relation_planners(vec![Arc::new(Annotated)])
}

/// The text of EXPLAIN, with each operator's counters if the plan has run.
pub fn explain(plan: &Arc<dyn ExecutionPlan>, analyzed: bool) -> String {
    let shown = match analyzed {
        true => DisplayableExecutionPlan::with_metrics(plan.as_ref()),
        false => DisplayableExecutionPlan::new(plan.as_ref()),
    };
    shown.indent(false).to_string()
}

#[derive(Debug)]
struct Annotated;

impl RelationPlanner for Annotated {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        match tenon_hiveql::take_annotations(&mut relation).sample {
            Some(_) => not_impl_err!("TABLESAMPLE"),
            None => Ok(RelationPlanning::Original(Box::new(relation))),
        }
    }
}

/// A table in Tenon's format, at one moment.
#[derive(Debug)]
pub struct StoredTable(Snapshot);

impl StoredTable {
    pub fn new(snapshot: Snapshot) -> Self {
        Self(snapshot)
    }
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or((0..self.schema().fields().len()).collect());
        let source = self.0.scan().columns(columns).source().map_err(Error::from)?;
        let batches = source.batches(self.0.table().engine()).collect::<Result<Vec<_>, _>>();
        let batches = batches.map_err(Error::from)?;
        Ok(MemorySourceConfig::try_new_exec(&[batches], source.schema, None)?)
    }
}
