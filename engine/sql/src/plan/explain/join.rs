//! Why a join runs as it does, and which statement would make it faster.

use datafusion::logical_expr::{Expr, LogicalPlan};
use tenon_join::{JoinKind, Obstacle, Plan, Side, Strategy};

use super::advice::{KeyedTable, rearrangement};
use super::readable;
use crate::plan::lineage::name_of;

/// The left and right expressions of each equality in a branch, and whether it is `<=>`.
type Branch = Vec<([Expr; 2], bool)>;

/// What can be said about a join without running it.
pub(in crate::plan) struct JoinWords {
    pub names: [String; 2],
    branches: Vec<Branch>,
    rest: Vec<Expr>,
    /// The table that each input reads, if the keys are its own columns.
    tables: [Option<KeyedTable>; 2],
}

impl JoinWords {
    pub fn new(inputs: [&LogicalPlan; 2], branches: Vec<Branch>, rest: &[Expr]) -> Self {
        let table = |side: Side| {
            let [keys] = &branches[..] else { return None };
            KeyedTable::of(inputs[side], keys.iter().map(|(key, _)| &key[side]))
        };
        Self {
            names: inputs.map(name_of),
            tables: Side::BOTH.map(table),
            branches,
            rest: rest.to_vec(),
        }
    }

    pub fn title(&self, kind: JoinKind, plan: &Plan) -> String {
        let side = |side| if side == Side::Left { "Left" } else { "Right" };
        let kind = match kind {
            JoinKind::Inner => "Inner".into(),
            JoinKind::Full => "Full outer".into(),
            JoinKind::NotIn => "NOT IN".into(),
            JoinKind::Outer(kept) => format!("{} outer", side(kept)),
            JoinKind::Semi(kept) => format!("{} semi", side(kept)),
            JoinKind::Anti(kept) => format!("{} anti", side(kept)),
            JoinKind::Mark(_) => "Existence".into(),
        };
        let equality = |(sides, null_safe): &([Expr; 2], bool)| {
            readable(sides, if *null_safe { " <=> " } else { " = " })
        };
        let branch = |keys: &Branch| Vec::from_iter(keys.iter().map(equality)).join(" AND ");
        let mut keys = Vec::from_iter(self.branches.iter().map(branch)).join(" OR ");
        if self.branches.len() > 1 {
            keys = format!("({keys})");
        }
        let parts = [keys, readable(&self.rest, " AND ")];
        let condition =
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" AND ");
        let on = if condition.is_empty() { "" } else { " on " };
        format!("{kind} join strategy={}{on}{condition}", plan.strategy)
    }

    /// What the strategy does here, and why each earlier one was passed over.
    pub fn notes(&self, plan: &Plan) -> Vec<String> {
        let groups = match plan.groups() {
            1 => String::new(),
            groups => format!(" in {groups} bucket groups"),
        };
        let held = plan.held.map_or("", |side| &self.names[side]);
        let mut notes = vec![match (plan.strategy, plan.shuffled) {
            (Strategy::Smb, _) => {
                format!("merges the stored runs{groups}, with no sort and no shuffle")
            }
            (Strategy::BucketMap, _) => format!("hashes {held}{groups}, with no shuffle"),
            (Strategy::Map, _) => format!("hashes {held} once, and streams the other side past it"),
            (Strategy::ReduceSide, [true, true]) => {
                format!("shuffles and sorts both sides, and merges them{groups}")
            }
            (Strategy::ReduceSide, [left, _]) => {
                let (sorted, kept) =
                    (&self.names[usize::from(!left)], &self.names[usize::from(left)]);
                format!("sorts only {sorted}, and merges it with {kept} as stored{groups}")
            }
            (Strategy::Cartesian, _) => "compares every pair of rows".into(),
        }];
        let mut advised = false;
        for (strategy, obstacle) in &plan.passed_over {
            notes.push(format!("not {strategy}: {}", self.reason(*strategy, obstacle)));
            // Only the way to the fastest strategy is worth taking.
            if let Some(advice) = self.advice(*strategy, obstacle).filter(|_| !advised) {
                notes.push(format!("to allow {strategy}: {advice}"));
                advised = true;
            }
        }
        notes
    }

    pub fn reason(&self, strategy: Strategy, obstacle: &Obstacle) -> String {
        match obstacle {
            Obstacle::Disabled => format!("{} is false", switch(strategy)),
            Obstacle::NotSorted(side) | Obstacle::NotBucketed(side)
                if self.tables[*side].as_ref().is_some_and(|table| table.is_external) =>
            {
                format!(
                    "{} is a folder of other tools' files, which Tenon does not trust to be sorted or bucketed",
                    self.names[*side]
                )
            }
            _ => obstacle.describe([&self.names[0], &self.names[1]]),
        }
    }

    /// The statements that would remove an obstacle, if there are any.
    pub fn advice(&self, strategy: Strategy, obstacle: &Obstacle) -> Option<String> {
        match obstacle {
            Obstacle::Disabled => Some(format!("SET {} = true;", switch(strategy))),
            Obstacle::TooLarge { .. } => Some("add a MAPJOIN hint, or raise --memory-limit".into()),
            Obstacle::NoEquality | Obstacle::SeveralBranches => None,
            _ => rearrangement(&self.tables, strategy, obstacle),
        }
    }
}

/// The setting that turns a strategy off.
fn switch(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Smb => "hive.optimize.bucketmapjoin.sortedmerge",
        Strategy::BucketMap => "hive.optimize.bucketmapjoin",
        _ => "hive.auto.convert.join",
    }
}
