//! Finding the parts of an optimized plan that run on Tenon's operators.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result, plan_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, Sort, TableScan, UserDefinedLogicalNode,
    UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use super::aggregate::Top;
use super::lower::{Lowering, WantedOrder};
use super::table::Scanned;
use super::{PlanContext, aggregate, subqueries};

#[derive(Debug)]
pub(super) struct Planner;

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.apply_with_subqueries(subqueries::refuse_leftovers)?;
        if PlanContext::of(session.config())?.settings.need_partition_filter {
            plan.apply_with_subqueries(|node| match node {
                LogicalPlan::TableScan(scan) => require_partition_filter(scan),
                _ => Ok(TreeNodeRecursion::Continue),
            })?;
        }
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)]);
        planner.create_physical_plan(&claim(plan.clone())?, session).await
    }
}

#[async_trait]
impl ExtensionPlanner for Planner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        planning: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(claimed) = node.as_any().downcast_ref::<Claimed>() else { return Ok(None) };
        let mut lowering = Lowering::new(session, planning, inputs)?;
        Ok(Some(match &claimed.plan {
            LogicalPlan::Aggregate(aggregate) => {
                aggregate::plan(aggregate, claimed.top, &mut lowering)?
            }
            rows => lowering.rows(rows, &claimed.wanted)?,
        }))
    }
}

fn require_partition_filter(scan: &TableScan) -> Result<TreeNodeRecursion> {
    if let Some(table) = Scanned::by(scan)
        && let partitions @ [first, ..] = &table.definition().partition_columns[..]
        && !(scan.filters.iter().flat_map(Expr::column_refs))
            .any(|column| partitions.iter().any(|partition| partition.name == column.name))
    {
        let (name, column) = (table.short_name(), &first.name);
        return plan_err!(
            "strict mode refuses to read the partitioned table {name} with no partition filter. \
             Add a condition on {column}, or SET hive.mapred.mode=nonstrict"
        );
    }
    Ok(TreeNodeRecursion::Continue)
}

/// Whether a node's rows can be a source. A join can, whatever its inputs are.
pub(super) fn is_source(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => matches!(Scanned::by(scan), Some(Scanned::Stored(_))),
        LogicalPlan::Join(_) => true,
        LogicalPlan::SubqueryAlias(alias) => is_source(&alias.input),
        LogicalPlan::Filter(filter) => !filter.predicate.is_volatile() && is_source(&filter.input),
        LogicalPlan::Projection(projection) => {
            !projection.expr.iter().any(Expr::is_volatile) && is_source(&projection.input)
        }
        LogicalPlan::Union(union) => union.inputs.iter().all(|input| is_source(input)),
        _ => false,
    }
}

/// Wraps each largest source, with the aggregate directly above it if there is one.
fn claim(plan: LogicalPlan) -> Result<LogicalPlan> {
    let in_subqueries =
        |node: LogicalPlan| node.map_subqueries(|query| claim(query).map(Transformed::yes));
    claim_from(plan.transform_up(in_subqueries)?.data, None)
}

/// `top` says which of the plan's rows a sort above it keeps.
fn claim_from(plan: LogicalPlan, top: Option<Top>) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Aggregate(ref aggregate)
            if is_source(&aggregate.input) && aggregate::is_plain(aggregate) =>
        {
            Claimed::wrap(plan, WantedOrder::default(), top)
        }
        // The sort stays, and DataFusion drops it if the source turns out to have its order.
        LogicalPlan::Sort(sort) if is_source(&sort.input) => {
            let wanted = WantedOrder { keys: sort.expr.clone(), limit: sort.fetch };
            let input = Claimed::wrap(Arc::unwrap_or_clone(sort.input), wanted, None)?;
            Ok(LogicalPlan::Sort(Sort { input: Arc::new(input), ..sort }))
        }
        _ if is_source(&plan) => Claimed::wrap(plan, WantedOrder::default(), None),
        _ => {
            let top = match &plan {
                LogicalPlan::Sort(sort) => Top::of(sort),
                node => top.and_then(|top| top.beneath(node)),
            };
            Ok(plan.map_children(|input| claim_from(input, top).map(Transformed::yes))?.data)
        }
    }
}

/// A part of a plan that Tenon runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Claimed {
    plan: LogicalPlan,
    wanted: WantedOrder,
    top: Option<Top>,
    /// The inputs of its joins that are not sources, from left to right.
    inputs: Vec<LogicalPlan>,
    /// Its expressions, among which DataFusion looks for the subqueries that it must run first.
    expressions: Vec<Expr>,
}

impl Claimed {
    fn wrap(plan: LogicalPlan, wanted: WantedOrder, top: Option<Top>) -> Result<LogicalPlan> {
        let mut claimed =
            Self { plan: plan.clone(), wanted, top, inputs: Vec::new(), expressions: Vec::new() };
        claimed.gather(&plan)?;
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(claimed) }))
    }

    fn gather(&mut self, node: &LogicalPlan) -> Result<()> {
        self.expressions.extend(node.expressions());
        for input in node.inputs() {
            match is_source(input) {
                true => self.gather(input)?,
                false => self.inputs.push(claim_from(input.clone(), None)?),
            }
        }
        Ok(())
    }
}

impl PartialOrd for Claimed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.plan.partial_cmp(&other.plan).filter(|order| order.is_ne() || self == other)
    }
}

impl UserDefinedLogicalNodeCore for Claimed {
    fn name(&self) -> &str {
        "Tenon"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        self.plan.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        self.expressions.clone()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tenon: {}", self.plan.display())
    }

    /// No rule runs after the claim, so the expressions come back as they were.
    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { inputs, ..self.clone() })
    }
}
