//! Choosing how a join's inputs are dealt among a cluster's tasks.

use datafusion::common::{Result, internal_datafusion_err};
use tenon_join::{Join, JoinKind, Plan, Shape, Side, Strategy, Together};
use tenon_storage::{Arrangement, Buckets, ColumnType, HashVersion, stored_as};

use super::Lowering;
use crate::plan::division::Dealing;
use crate::plan::exec::Output;
use crate::plan::finish::Rows;
use crate::plan::flow::{Flow, Node};

impl Lowering<'_> {
    /// Sets apart the inputs that have to be sent to the join's tasks, and takes from the plan's
    /// output any arrangement that would hold only within a task.
    pub(super) fn deal(
        &mut self,
        join: &mut Join,
        plan: &mut Plan,
        inputs: [Flow; 2],
    ) -> Result<(Dealing, [Flow; 2])> {
        let Some(sizing) = self.context.settings.cluster else {
            return Ok((Dealing::Undivided, inputs));
        };
        let (strategy, rows) = (plan.strategy, inputs.each_ref().map(|input| input.shape.rows));
        // A NULL anywhere on the right of NOT IN bears on every row of the left.
        let has_key = join.branches.len() == 1
            && join.kind != JoinKind::NotIn
            && strategy != Strategy::Cartesian;
        if has_key
            && (strategy == Strategy::Smb || strategy == Strategy::BucketMap && plan.groups() > 1)
        {
            let together = Together { groups: plan.groups(), by_key: strategy == Strategy::Smb };
            return Ok((Dealing::Aligned(together), inputs));
        }

        // A side that is given whole to every task must give no row by itself.
        let repeatable = Side::BOTH.into_iter().filter(|side| !join.kind.tracks(*side));
        let whole = repeatable.min_by_key(|side| (plan.held != Some(*side), rows[*side]));
        let is_map_of = |side| strategy == Strategy::Map && plan.held == Some(side);
        let is_asked_for = join.preferences.hashed.is_some() || join.preferences.forced.is_some();
        let all_rows = rows[0].saturating_add(rows[1]);
        let is_small = |side: Side| rows[side] <= sizing.broadcast_rows(all_rows);
        let dealing = match whole {
            Some(side) if !has_key || is_map_of(side) && (is_small(side) || is_asked_for) => {
                Dealing::Broadcast(side)
            }
            _ if has_key && all_rows > sizing.task_rows(all_rows) => {
                let [left, right] = Side::BOTH.map(|side| {
                    key_buckets(join, side, &inputs[side], sizing.shuffle_tasks(all_rows))
                });
                Dealing::Shuffled([left?, right?])
            }
            _ => Dealing::Undivided,
        };
        if !matches!(dealing, Dealing::Broadcast(side) if is_map_of(side)) {
            plan.output.arrangements = vec![Arrangement::default()];
        }
        let [left, right] = inputs;
        let mut deal = |side, input: Flow| match dealing {
            Dealing::Shuffled(_) => self.set_apart(input),
            Dealing::Broadcast(whole)
                if whole == side && !is_small(side) && input.joins().next().is_some() =>
            {
                self.set_apart(input)
            }
            _ => Ok(input),
        };
        let inputs = [deal(Side::Left, left)?, deal(Side::Right, right)?];
        // Rows that have travelled have lost the layout that these two need.
        if inputs.iter().any(|input| matches!(input.node, Node::Input { .. })) {
            join.preferences
                .forced
                .take_if(|forced| matches!(forced, Strategy::Smb | Strategy::BucketMap));
        }
        Ok((dealing, inputs))
    }

    /// Makes a flow an operator with tasks of its own, and gives its rows as an input.
    fn set_apart(&mut self, flow: Flow) -> Result<Flow> {
        let shape = Shape { arrangements: vec![Arrangement::default()], ..flow.shape.clone() };
        let rows = Rows { schema: shape.schema.clone(), order: Vec::new() };
        let operator = self.operator(flow, rows, Output::new(&shape.schema, Some(shape.rows)))?;
        self.children.push(operator);
        let node = Node::Input { child: self.children.len() - 1, counters: Default::default() };
        Ok(Flow { shape, node })
    }
}

/// Buckets in which one side's keys meet the other's that are equal.
fn key_buckets(join: &Join, side: Side, input: &Flow, count: u32) -> Result<Buckets> {
    let columns = Vec::from_iter(join.branches[0].iter().map(|key| key.columns[side]));
    let hashed_as = |column: &usize| match input.shape.schema.field(*column).data_type() {
        integer if integer.is_signed_integer() => Ok(ColumnType::BigInt),
        other => {
            stored_as(other).ok_or_else(|| internal_datafusion_err!("a key is of type {other}"))
        }
    };
    Ok(Buckets {
        types: columns.iter().map(hashed_as).collect::<Result<_>>()?,
        columns: columns.into_iter().map(|column| vec![column]).collect(),
        version: HashVersion::V2,
        count,
    })
}
