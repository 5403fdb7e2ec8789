//! INSERT and LOAD DATA.
//!
//! A write has four stages. A [`Target`] is checked and changes nothing. Its [`Sink`] takes rows
//! from any threads. That is then [`Prepared`], with every file complete, and only then committed.

mod commit;
mod files;
mod load;
mod multi;
mod publish;
mod sink;
mod stream;
mod target;
mod values;

use datafusion::logical_expr::LogicalPlan;
use tenon_hiveql::Insert;

pub use self::commit::Prepared;
pub use self::load::{explain_load, load};
pub use self::multi::{SharedInsert, multi_insert};
pub use self::publish::restore_files;
pub use self::sink::{Sink, whole_rows};
pub use self::stream::Incoming;
pub use self::target::{TableWrite, Target};
use crate::Result;
use crate::cluster::Usage;
use crate::plan::estimated_rows;
use crate::query::{Physical, Planner, unordered};
use crate::session::Activity;

pub fn insert(planner: Planner, Insert { target, query }: Insert) -> Result<()> {
    let activity = planner.context.activity;
    let prepared = {
        let planner = planner;
        let Some(mut target) = Target::of_insert(&planner, target)? else { return Ok(()) };
        match (values::rows_of(&query), &target) {
            (Some(rows), Target::Table(write)) => {
                let batch = values::evaluate(&planner, rows, write)?;
                let sink = Sink::open(target, activity)?;
                sink.write(&batch)?;
                sink.prepare()?
            }
            _ => {
                let rows = plan_for(&planner, &mut target, planner.logical(query)?, Some(0))?;
                fill(target, &rows, activity)?
            }
        }
    };
    // No snapshot is held any more, so the commit can delete the files that it replaces.
    prepared.commit(activity)
}

/// Plans the query whose rows go to a target. `number` tells it from the others in the statement's
/// text, if it stands there by itself and so can run on a cluster.
pub fn plan_for(
    planner: &Planner,
    target: &mut Target,
    query: LogicalPlan,
    number: Option<usize>,
) -> Result<Physical> {
    target.accept(query.schema().inner())?;
    let is_unordered = target.sorts_rows();
    let plan = if is_unordered { unordered(query)? } else { query };
    match number {
        Some(query) => {
            planner.physical_for(&plan, Usage { query, is_unordered, write: target.stored() })
        }
        None => planner.physical(&plan),
    }
}

/// Runs a query into a target, up to the commit.
pub fn fill(target: Target, rows: &Physical, activity: &Activity) -> Result<Prepared> {
    if let Some((submission, write)) = rows.submission.as_ref().zip(target.stored()) {
        return submission.write(write, rows, activity);
    }
    if let Some(total) = estimated_rows(&rows.plan)? {
        activity.advance(|done| *done.total_rows.get_or_insert(0) += total);
    }
    let sink = Sink::open(target, activity)?;
    rows.drain(activity, |batch| sink.write(&batch))?;
    sink.prepare()
}
