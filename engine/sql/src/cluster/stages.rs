//! Cutting a plan into stages, wherever rows pass from one partition to another.
//!
//! A stage's task `n` is partition `n` of its plan, which keeps all its partitions. So no scan is
//! ever read twice, whatever kind it is.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::physical_planning_context::{ScalarSubqueryResults, SubqueryIndex};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::{ScalarSubqueryExec, ScalarSubqueryLink};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};
use tenon_storage::Arrangement;

use super::exchange::Received;
use super::route::{Keys, Route};
use crate::plan::{self, Delivery, Sizing};
use crate::write::TableWrite;

/// What is assumed of a write whose size cannot be estimated.
const UNKNOWN_ROWS: u64 = 100_000_000;

type Plan = Arc<dyn ExecutionPlan>;

pub(super) struct Stage {
    pub plan: Plan,
    /// The numbers of the stages whose rows the plan receives.
    pub inputs: Vec<usize>,
    /// The table's columns, if the plan's rows are to be made into them.
    pub converts_to: Option<SchemaRef>,
    pub output: Output,
}

/// Where a stage's rows go.
pub(super) enum Output {
    /// All of them to whoever reads the stage.
    Gathered,
    Routed(Route),
    /// Into a draft of the table, whose name is the one row that the task gives.
    Drafted,
}

impl Stage {
    pub fn tasks(&self) -> usize {
        partitions(&self.plan)
    }

    /// The columns that its tasks give. Names and promises of no NULL need not travel.
    pub fn schema(&self) -> SchemaRef {
        let rows = self.converts_to.clone().unwrap_or_else(|| self.plan.schema());
        let types = rows.fields().iter().map(|field| field.data_type().clone());
        let types: Vec<_> = match self.output {
            Output::Gathered => types.collect(),
            Output::Routed(_) => types.chain([DataType::UInt32]).collect(),
            Output::Drafted => vec![DataType::Utf8],
        };
        let field = |(at, of)| Field::new(format!("_c{at}"), of, true);
        Arc::new(Schema::new(Vec::from_iter(types.into_iter().enumerate().map(field))))
    }
}

/// All the stages of a query, each after those that it reads.
#[derive(Default)]
pub(super) struct Stages {
    pub all: Vec<Stage>,
    /// Where the plans look for the value of each subquery that runs before them.
    pub subqueries: Vec<(ScalarSubqueryResults, SubqueryIndex)>,
}

impl Stages {
    /// Returns the stages, and the part of the plan that the session runs over their rows.
    pub fn of(plan: &Plan, write: Option<&TableWrite>, sizing: Sizing) -> Result<(Self, Plan)> {
        let (mut stages, mut lifted) = (Self::default(), Vec::new());
        let lift = |node: Plan| {
            let Some(exec) = node.downcast_ref::<ScalarSubqueryExec>() else {
                return Ok(Transformed::no(node));
            };
            let mut links = Vec::new();
            for ScalarSubqueryLink { plan, index } in exec.subqueries() {
                links.push(ScalarSubqueryLink { plan: stages.for_session(plan)?, index: *index });
                stages.subqueries.push((exec.results().clone(), *index));
            }
            lifted.push((links, exec.results().clone()));
            Ok(Transformed::yes(exec.input().clone()))
        };
        let plan = plan.clone().transform_up(lift)?.data;
        let rest = match write {
            Some(write) => stages.for_writing(plan, write, sizing)?,
            None => stages.for_session(&plan)?,
        };
        // Inner subqueries were met first, and the outermost operator runs its own first.
        let after = |rest, (links, results)| {
            Arc::new(ScalarSubqueryExec::new(rest, links, results)) as Plan
        };
        Ok((stages, lifted.into_iter().rev().fold(rest, after)))
    }

    /// Leaves the session the last merge and what stands above it, which would be one task anyway.
    fn for_session(&mut self, plan: &Plan) -> Result<Plan> {
        let below = if is_gather(plan) {
            self.received_by_session(limited(plan.children()[0], plan.fetch()))?
        } else if stands_on_gather(plan) {
            self.for_session(plan.children()[0])?
        } else {
            return self.received_by_session(plan.clone());
        };
        replace_children_if_necessary(plan.clone(), vec![below])
    }

    fn received_by_session(&mut self, plan: Plan) -> Result<Plan> {
        let stage = self.add(&plan, None, Output::Gathered)?;
        Ok(Received::plan(
            stage,
            plan.equivalence_properties().clone(),
            plan.output_partitioning().clone(),
        ))
    }

    /// Has each of the table's files written by one task, unless its layout gives no reason to.
    fn for_writing(&mut self, plan: Plan, write: &TableWrite, sizing: Sizing) -> Result<Plan> {
        let (table, schema) = (write.table.definition(), write.table.snapshot.schema());
        let rows = plan::estimated_rows(&plan)?.unwrap_or(UNKNOWN_ROWS);
        let keeps_order = table.layout.order.is_empty() && plan.output_ordering().is_some();
        let is_one_task = partitions(&plan) == 1 && (keeps_order || rows <= sizing.task_rows(rows));
        let (plan, route) = match Arrangement::of(&table.layout, table).buckets {
            _ if is_one_task => (plan, None),
            Some(buckets) => match plan::divided_by(&plan, &buckets, &write.filled)? {
                Some(aligned) => (aligned, None),
                None => {
                    let tasks = 0..Sizing::TASKS_MAX.min(buckets.count.into()) as usize;
                    (plan, Some(Route { keys: Keys::Buckets(buckets), tasks }))
                }
            },
            None if write.static_partition().is_none() => {
                let column = |at| {
                    Arc::new(Column::new(schema.field(at).name(), at)) as Arc<dyn PhysicalExpr>
                };
                let keys = Keys::Values(
                    (table.columns.len()..schema.fields().len()).map(column).collect(),
                );
                (plan, Some(Route { keys, tasks: 0..sizing.shuffle_tasks(rows) as usize }))
            }
            None => (plan, None),
        };
        let last = match route {
            None => self.add(&plan, Some(schema), Output::Drafted)?,
            Some(route) => {
                let writers = route.tasks.len();
                let routed = self.add(&plan, Some(schema.clone()), Output::Routed(route))?;
                let (plan, inputs) = (Received::plain(routed, schema, writers), vec![routed]);
                self.all.push(Stage { plan, inputs, converts_to: None, output: Output::Drafted });
                routed + 1
            }
        };
        Ok(Received::plain(last, self.all[last].schema(), self.all[last].tasks()))
    }

    /// Adds a plan as a stage, after the stages that it needs, and returns its number.
    fn add(
        &mut self,
        plan: &Plan,
        converts_to: Option<SchemaRef>,
        output: Output,
    ) -> Result<usize> {
        let mut inputs = Vec::new();
        let plan = self.cut(plan, 0, &mut inputs)?;
        self.all.push(Stage { plan, inputs, converts_to, output });
        Ok(self.all.len() - 1)
    }

    /// What stays of a plan in the stage whose tasks, from `first` on, run its partitions.
    fn cut(&mut self, plan: &Plan, first: usize, inputs: &mut Vec<usize>) -> Result<Plan> {
        let children = plan.children();
        if let Some(Partitioning::Hash(keys, count)) =
            plan.downcast_ref().map(RepartitionExec::partitioning)
        {
            let route = Route { keys: Keys::Values(keys.clone()), tasks: first..first + count };
            inputs.push(self.add(children[0], None, Output::Routed(route))?);
            return Ok(in_place_of(plan, self.all.len() - 1));
        }
        if is_gather(plan) {
            inputs.push(self.add(&limited(children[0], plan.fetch()), None, Output::Gathered)?);
            return Ok(in_place_of(plan, self.all.len() - 1));
        }
        let (mut kept, mut before) = (Vec::new(), 0);
        for (at, child) in children.into_iter().enumerate() {
            let delivery = match plan::division(plan) {
                Some(division) => division.deliveries[at].clone(),
                None if plan.is::<UnionExec>() => Delivery::Inline { first: before },
                None if partitions(child) == partitions(plan) => Delivery::Inline { first: 0 },
                None => return internal_err!("{} cannot run on a cluster", plan.name()),
            };
            before += partitions(child);
            let output = match delivery {
                Delivery::Inline { first: own } => {
                    kept.push(self.cut(child, first + own, inputs)?);
                    continue;
                }
                Delivery::Whole => Output::Gathered,
                Delivery::Routed { buckets, tasks } => Output::Routed(Route {
                    keys: Keys::Buckets(buckets),
                    tasks: first + tasks.start..first + tasks.end,
                }),
            };
            inputs.push(self.add(child, None, output)?);
            kept.push(Received::plain(self.all.len() - 1, child.schema(), 1));
        }
        replace_children_if_necessary(plan.clone(), kept)
    }

    /// A stage and those that it reads, as a cluster is to see them.
    pub fn outline(&self, number: usize) -> super::Stage {
        let stage = &self.all[number];
        super::Stage {
            number,
            tasks: stage.tasks(),
            schema: stage.schema(),
            is_routed: matches!(stage.output, Output::Routed(_)),
            inputs: stage.inputs.iter().map(|input| self.outline(*input)).collect(),
        }
    }
}

fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

/// Whether an operator makes one partition of several.
fn is_gather(plan: &Plan) -> bool {
    (plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>())
        && partitions(plan.children()[0]) > 1
}

/// Whether a plan is a gather with only a line of DataFusion's operators above it.
fn stands_on_gather(plan: &Plan) -> bool {
    let is_in_line = partitions(plan) == 1 && plan::division(plan).is_none();
    is_gather(plan)
        || is_in_line && matches!(plan.children()[..], [input] if stands_on_gather(input))
}

fn limited(plan: &Plan, rows: Option<usize>) -> Plan {
    rows.map_or_else(|| plan.clone(), |rows| Arc::new(LocalLimitExec::new(plan.clone(), rows)))
}

/// The rows that an exchange would give, out of a stage's, which arrive in no certain order.
fn in_place_of(exchange: &Plan, stage: usize) -> Plan {
    let mut facts = exchange.equivalence_properties().clone();
    facts.clear_orderings();
    let received = Received::plan(stage, facts, exchange.output_partitioning().clone());
    match exchange.downcast_ref().map(SortPreservingMergeExec::expr).or(exchange.output_ordering())
    {
        Some(order) => {
            let sort = SortExec::new(order.clone(), received).with_preserve_partitioning(true);
            Arc::new(sort.with_fetch(exchange.fetch()))
        }
        None => limited(&received, exchange.fetch()),
    }
}
