//! What the rest of the crate may ask of an operator in a finished plan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use tenon_join::Together;
use tenon_storage::{Buckets, Counters, gcd};

use super::Division;
use super::exec::{FlowExec, Output};
use super::flow::Node;

type Plan = Arc<dyn ExecutionPlan>;

/// About how many rows a plan gives, if that is known.
pub fn estimated_rows(plan: &Plan) -> Result<Option<u64>> {
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new())?;
    Ok(statistics.num_rows.get_value().map(|rows| *rows as u64))
}

/// The tasks of an operator of Tenon's, if it was planned for a cluster.
pub fn division(plan: &Plan) -> Option<&Division> {
    plan.downcast_ref::<FlowExec>()?.division.as_deref()
}

/// An operator with a task for each group of a table's buckets, if its rows are bucketed alike.
/// `filled` says which of the table's columns each of its own becomes.
pub fn divided_by(plan: &Plan, wanted: &Buckets, filled: &[usize]) -> Result<Option<Plan>> {
    let passes_rows_on = |exec: &&FlowExec| exec.finish.describe().is_none();
    let exec = plan.downcast_ref().filter(passes_rows_on);
    let own_column = |holders: &Vec<usize>| filled.iter().position(|column| *column == holders[0]);
    let keys: Option<Vec<_>> = wanted.columns.iter().map(own_column).collect();
    let (Some(exec), Some(keys)) = (exec, keys) else { return Ok(None) };
    let hashes_alike = |own: &Buckets| {
        (&own.types, own.version) == (&wanted.types, wanted.version)
            && own.columns.iter().zip(&keys).all(|(holders, key)| holders.contains(key))
    };
    let shape = &exec.flow.shape;
    let groups = gcd(shape.groups_on(&keys), wanted.count);
    if groups == 1
        || !shape.arrangements.iter().all(|run| run.buckets.as_ref().is_some_and(hashes_alike))
    {
        return Ok(None);
    }
    let output =
        Output { together: Some(Together { groups, by_key: false }), ..exec.output.clone() };
    Ok(Some(Arc::new(exec.remade(output, plan.children().into_iter().cloned().collect())?)))
}

/// The names of the tables that an operator scans.
pub fn scanned_tables(plan: &Plan) -> impl Iterator<Item = String> {
    nodes(plan).filter_map(|node| {
        if let Node::Scan(scan) = node { Some(scan.table.clone()) } else { None }
    })
}

/// Where an operator's scans and joins count their work.
pub fn counters(plan: &Plan) -> impl Iterator<Item = &Arc<Counters>> {
    nodes(plan).filter_map(|node| match node {
        Node::Scan(scan) => Some(&scan.counters),
        Node::Join(join) => Some(&join.join.counters),
        Node::Input { counters, .. } => Some(counters),
        _ => None,
    })
}

fn nodes(plan: &Plan) -> impl Iterator<Item = &Node> {
    let flows = plan.downcast_ref::<FlowExec>().into_iter().flat_map(|exec| exec.flow.all());
    flows.map(|flow| &flow.node)
}
