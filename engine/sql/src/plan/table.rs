//! A table in Tenon's format, as DataFusion sees it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::DefaultTableSource;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use tenon_storage::{Snapshot, TableDefinition, TableName};

use crate::external::ExternalTable;
use crate::query::depends_on_row_alone;

/// A table in Tenon's format, at one moment.
#[derive(Debug)]
pub struct StoredTable(pub(super) Snapshot);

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

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        // A join may read a page twice, and must get the same rows both times.
        let support = |filter: &&Expr| match depends_on_row_alone(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let name = self.0.table().name();
        plan_err!(
            "{name} needs Tenon's query planner: build the session with tenon_sql::with_planner"
        )
    }
}

/// A table of the warehouse that a scan reads.
#[derive(Clone, Copy)]
pub(super) enum Scanned<'a> {
    Stored(&'a Snapshot),
    External(&'a ExternalTable),
}

impl<'a> Scanned<'a> {
    pub fn by(scan: &'a TableScan) -> Option<Self> {
        let provider = &scan.source.downcast_ref::<DefaultTableSource>()?.table_provider;
        let stored = provider.downcast_ref::<StoredTable>().map(|table| Self::Stored(&table.0));
        stored.or_else(|| provider.downcast_ref().map(Self::External))
    }

    pub fn name(self) -> &'a TableName {
        match self {
            Self::Stored(snapshot) => snapshot.table().name(),
            Self::External(table) => table.name(),
        }
    }

    /// The name as a user would write it.
    pub fn short_name(self) -> String {
        let name = self.name();
        if name.database == TableName::DEFAULT_DATABASE {
            name.table.clone()
        } else {
            name.to_string()
        }
    }

    pub fn definition(self) -> &'a TableDefinition {
        match self {
            Self::Stored(snapshot) => snapshot.definition(),
            Self::External(table) => table.definition(),
        }
    }
}
