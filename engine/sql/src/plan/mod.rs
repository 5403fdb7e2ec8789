//! Planning scans, joins and the aggregates over them on Tenon's own operators.
//!
//! After DataFusion has optimized a query, [`claim`] wraps each part that Tenon can run. [`lower`]
//! turns that part into a [`flow::Flow`], a tree of sources, and [`exec::FlowExec`] runs it on
//! DataFusion's threads. Whatever stands above or below is DataFusion's.

mod aggregate;
mod bounds;
mod claim;
mod division;
mod exec;
mod explain;
mod expression;
mod finish;
mod flow;
mod last_rows;
mod lineage;
mod lookup;
mod lower;
mod relations;
mod same_text;
mod set_operations;
mod shared_scan;
mod sizing;
mod subqueries;
mod table;
mod two_numbers;

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionConfig;
use tenon_storage::Engine;

pub use self::division::{Delivery, Division};
pub use self::explain::{counted, explain};
pub use self::lookup::{counters, divided_by, division, estimated_rows, scanned_tables};
pub use self::relations::PERCENT_SAMPLE;
pub use self::sizing::Sizing;
pub use self::table::StoredTable;

/// What a statement's plan runs on. It is an extension of the statement's `SessionConfig`.
#[derive(Debug)]
pub struct PlanContext {
    pub engine: Engine,
    pub settings: PlanSettings,
}

impl PlanContext {
    fn of(config: &SessionConfig) -> Result<Arc<Self>> {
        let context = config.get_extension();
        context.ok_or_else(|| internal_datafusion_err!("the session has no plan context"))
    }
}

/// The settings that bear on scans and joins.
#[derive(Clone, Debug, Default)]
pub struct PlanSettings {
    /// The join strategy that is forced, if one is.
    pub strategy: Option<String>,
    pub smb: bool,
    pub bucket_map: bool,
    /// Whether a map join needs no hint.
    pub auto_map: bool,
    pub enforce_smb: bool,
    pub enforce_bucket_map: bool,
    pub refuse_products: bool,
    pub need_partition_filter: bool,
    pub share_scans: bool,
    /// Whether stages that do not depend on each other run at once.
    pub parallel: bool,
    pub reducers: Option<u32>,
    /// Present if the plan is for a cluster.
    pub cluster: Option<Sizing>,
}

/// Gives a session Tenon's planners.
pub fn configure(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.relation_planners().get_or_insert_default().insert(0, Arc::new(relations::Annotated));
    builder
        .with_analyzer_rule(Arc::new(subqueries::SpellOutTests))
        .with_analyzer_rule(Arc::new(set_operations::CountCopies))
        .with_query_planner(Arc::new(claim::Planner))
}

/// Lets `?` carry errors between storage and DataFusion.
trait Across<T, E> {
    fn across(self) -> Result<T, E>;
}

impl<T> Across<T, datafusion::error::DataFusionError> for tenon_storage::Result<T> {
    fn across(self) -> Result<T> {
        self.map_err(|error| crate::Error::from(error).into())
    }
}

impl<T> Across<T, tenon_storage::Error> for Result<T> {
    fn across(self) -> tenon_storage::Result<T> {
        self.map_err(|error| tenon_storage::Error::External(Box::new(crate::Error::from(error))))
    }
}
