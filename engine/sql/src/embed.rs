//! Tenon's tables and planner in a DataFusion context of the caller's own.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::Result;
use datafusion::execution::SessionStateBuilder;
use tenon_storage::{TableName, Warehouse};

use crate::catalog::{Catalog, Kind};
use crate::error::invalid;
use crate::external::ExternalTable;
use crate::plan::{self, PlanContext, StoredTable};
use crate::settings::Settings;

/// Gives a session Tenon's query planner, which a [`Database`]'s tables need.
///
/// Call it after `with_config`. SQL keeps DataFusion's syntax, functions and types. Scans of
/// Tenon's tables, all joins, and the aggregates over them then run on Tenon's operators, within
/// the warehouse's memory limit.
pub fn with_planner(
    mut builder: SessionStateBuilder,
    warehouse: &Warehouse,
) -> SessionStateBuilder {
    let (engine, settings) = (warehouse.engine().clone(), Settings::default().for_planning());
    let config = builder.config().get_or_insert_default();
    config.set_extension(Arc::new(PlanContext { engine, settings }));
    plan::configure(builder)
}

/// One database of a warehouse, as a schema that DataFusion can read. Each query sees a table as
/// it is when the query is planned.
#[derive(Clone, Debug)]
pub struct Database {
    warehouse: Warehouse,
    name: String,
}

impl Database {
    /// The database of this name, which must exist.
    pub fn new(warehouse: &Warehouse, name: &str) -> crate::Result<Self> {
        let database = Self { warehouse: warehouse.clone(), name: name.to_lowercase() };
        database.catalog().require_database(&database.name)?;
        Ok(database)
    }

    fn catalog(&self) -> Catalog {
        Catalog::new(self.warehouse.clone())
    }

    fn provider(&self, table: &str) -> crate::Result<Option<Arc<dyn TableProvider>>> {
        let Some(entry) = self.catalog().find(&TableName::new(&self.name, table))? else {
            return Ok(None);
        };
        Ok(Some(match entry.details.kind {
            Kind::Stored => Arc::new(StoredTable::new(entry.snapshot)),
            Kind::Folder(_) => Arc::new(ExternalTable::open(&entry, false)?),
            Kind::View(_) => {
                invalid!("{} is a view in HiveQL, so only a Tenon session can read it", entry.name)
            }
        }))
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        self.catalog().tables(&self.name).unwrap_or_default()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        Ok(self.provider(name)?)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.warehouse.table(TableName::new(&self.name, name)).is_ok()
    }
}
