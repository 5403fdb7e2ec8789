//! Aggregates that run inside a scan or a join, and use its layout.
//!
//! | the groups are | how |
//! | --- | --- |
//! | none, and the footers know the answer | no page is read |
//! | the sort key | each group is finished as it streams past, with no hash table |
//! | the bucket key, or more | each bucket is aggregated by itself, with no shuffle |
//! | anything else | partly on each thread, by dictionary code where there is one |
//!
//! The arithmetic is DataFusion's accumulators'. What is Tenon's is how rows find their group.

mod footers;
mod hashed;
mod measure;
mod per_bucket;
mod sorted;
mod top;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::{Aggregate, Expr};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::LoweredAggregateBuilder;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::empty::EmptyExec;
use tenon_join::Together;

use self::measure::Measure;
pub(super) use self::top::Top;
use super::exec::Output;
use super::explain::readable;
use super::lower::Lowering;

/// Whether an aggregate has one list of groups, and functions of nothing but their arguments.
pub(super) fn is_plain(aggregate: &Aggregate) -> bool {
    let is_plain_call = |expr: &Expr| match expr.clone().unalias_nested().data {
        Expr::AggregateFunction(call) => {
            let call = call.params;
            !call.distinct && call.filter.is_none() && call.order_by.is_empty()
        }
        _ => false,
    };
    let mut all = aggregate.group_expr.iter().chain(&aggregate.aggr_expr);
    aggregate.aggr_expr.iter().all(is_plain_call)
        && all.all(|expr| !matches!(expr, Expr::GroupingSet(_)) && !expr.is_volatile())
}

/// What is computed, from rows that have the group keys and then the functions' arguments.
#[derive(Clone)]
struct Aggregation {
    keys: usize,
    measures: Vec<Measure>,
    input: SchemaRef,
    /// The columns of what the operator gives: final values or partial states.
    output: SchemaRef,
    text: String,
}

pub(super) fn plan(
    aggregate: &Aggregate,
    top: Option<Top>,
    lowering: &mut Lowering,
) -> Result<Arc<dyn ExecutionPlan>> {
    let (keys, mut columns) = (aggregate.group_expr.len(), aggregate.group_expr.clone());
    let (schema, compiler) = (aggregate.input.schema(), lowering.compiler);
    let mut measures = Vec::new();
    for call in &aggregate.aggr_expr {
        let lowered = LoweredAggregateBuilder::new(
            call,
            schema,
            schema.as_arrow(),
            compiler.properties,
            compiler.planning,
        );
        measures.push(Measure::new(call, lowered.build()?.aggregate, &mut columns));
    }
    let flow = lowering.project(&aggregate.input, &columns)?;
    let (input, output) = (flow.shape.schema.clone(), aggregate.schema.inner().clone());
    let by = if keys > 0 {
        format!(" by {}", readable(&aggregate.group_expr, ", "))
    } else {
        String::new()
    };
    let text = format!("Aggregate {}{by}", readable(&aggregate.aggr_expr, ", ")).replace("  ", " ");
    let aggregation = Aggregation { keys, measures, input, output, text };

    let key_columns = Vec::from_iter(0..keys);
    let (groups, order) = (flow.shape.groups_on(&key_columns), flow.shape.order_on(&key_columns));
    let (threads, rows) = (lowering.context.engine.threads(), Some(flow.shape.rows));
    let has_floats =
        aggregation.input.fields()[..keys].iter().any(|key| key.data_type().is_floating());
    if keys > 0
        && order.len() == keys
        && !has_floats
        && aggregation.measures.iter().all(Measure::has_groups)
    {
        let together = Some(Together { groups, by_key: true });
        let output = Output { together, ..Output::new(&aggregation.output, rows) };
        let counts_rows =
            aggregation.measures.iter().all(|measure| measure.counted() == Some(None));
        let top = top.filter(|top| counts_rows && top.column >= keys);
        return lowering.operator(flow, sorted::Sorted { aggregation, order, top }, output);
    }
    if groups > 1 && 2 * groups as usize > threads {
        let together = Some(Together { groups, by_key: false });
        let output = Output { together, ..Output::new(&aggregation.output, rows) };
        return lowering.operator(flow, per_bucket::PerBucket { aggregation }, output);
    }
    let over = |input| aggregation.step(AggregateMode::Partial, input);
    let template = over(Arc::new(EmptyExec::new(aggregation.input.clone())))?;
    let states = Aggregation { output: template.schema(), ..aggregation.clone() };
    let partial: Arc<dyn ExecutionPlan> = if let Some(known) = footers::known(&states, &flow)? {
        lowering.operator(
            flow,
            known,
            Output { serial: true, ..Output::new(&states.output, Some(1)) },
        )?
    } else if keys == 0 || aggregation.measures.iter().all(Measure::has_groups) {
        let output =
            Output::new(&states.output, if keys == 0 { Some(threads as u64) } else { rows });
        lowering.operator(flow, hashed::Partial(states), output)?
    } else {
        let decoded = super::finish::Rows { schema: aggregation.input.clone(), order: Vec::new() };
        Arc::new(over(lowering.operator(flow, decoded, Output::new(&aggregation.input, rows))?)?)
    };
    let mode = if keys > 0 && lowering.partitions > 1 {
        AggregateMode::FinalPartitioned
    } else {
        AggregateMode::Final
    };
    let (groups, functions) = (template.group_expr().as_final(), template.aggr_expr().to_vec());
    let no_filters = vec![None; functions.len()];
    Ok(Arc::new(AggregateExec::try_new(
        mode,
        groups,
        functions,
        no_filters,
        partial,
        aggregation.input,
    )?))
}

impl Aggregation {
    /// DataFusion's own operator for this aggregation, over rows of the input's columns.
    fn step(&self, mode: AggregateMode, input: Arc<dyn ExecutionPlan>) -> Result<AggregateExec> {
        let key = |at: usize| (self.column(at), self.output.field(at).name().clone());
        let groups = PhysicalGroupBy::new_single((0..self.keys).map(key).collect());
        let functions =
            self.measures.iter().map(|measure| measure.reading(|at| self.column(at), &self.input));
        let (functions, no_filters) =
            (functions.collect::<Result<_>>()?, vec![None; self.measures.len()]);
        AggregateExec::try_new(mode, groups, functions, no_filters, input, self.input.clone())
    }

    fn column(&self, at: usize) -> Arc<dyn PhysicalExpr> {
        Arc::new(Column::new(self.input.field(at).name(), at))
    }

    fn key_columns(&self) -> Vec<usize> {
        (0..self.keys).collect()
    }
}
