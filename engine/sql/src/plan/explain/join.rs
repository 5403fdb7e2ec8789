//! Why a join runs as it does, and which statement would make it faster.

use datafusion::logical_expr::{Expr, LogicalPlan};
use tenon_join::{JoinKind, Obstacle, Plan, Side, Strategy};
use tenon_storage::TableDefinition;

use super::readable;
use crate::plan::expression::widened_column;
use crate::plan::lineage::{name_of, table_column};
use crate::plan::table::Scanned;

/// The bucket count that is suggested when neither table has one.
const SUGGESTED_BUCKETS: u32 = 16;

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

struct KeyedTable {
    name: String,
    keys: Vec<String>,
    definition: TableDefinition,
    is_external: bool,
}

impl JoinWords {
    pub fn new(inputs: [&LogicalPlan; 2], branches: Vec<Branch>, rest: &[Expr]) -> Self {
        let table = |side: Side| {
            let ([keys], input) = (&branches[..], inputs[side]) else { return None };
            let column = |(key, _): &([Expr; 2], bool)| {
                table_column(input, widened_column(&key[side], input.schema())?)
            };
            let columns = keys.iter().map(column).collect::<Option<Vec<_>>>()?;
            let (table, definition) = (columns[0].0, columns[0].0.definition());
            let stored =
                |name: &&str| definition.columns.iter().any(|column| column.name == **name);
            let keys: Vec<_> =
                columns.iter().map(|(_, name)| *name).filter(stored).map(String::from).collect();
            let is_external = matches!(table, Scanned::External(_));
            (!keys.is_empty()).then(|| KeyedTable {
                name: table.short_name(),
                keys,
                definition: definition.clone(),
                is_external,
            })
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
            1 => "as one group".into(),
            groups => format!("in {groups} bucket groups"),
        };
        let held = plan.held.map_or("", |side| &self.names[side]);
        let mut notes = vec![match (plan.strategy, plan.shuffled) {
            (Strategy::Smb, _) => {
                format!("merges the stored runs {groups}, with no sort and no shuffle")
            }
            (Strategy::BucketMap, _) => format!("hashes {held} {groups}, with no shuffle"),
            (Strategy::Map, _) => format!("hashes {held} once, and streams the other side past it"),
            (Strategy::ReduceSide, [true, true]) => {
                format!("shuffles and sorts both sides, and merges them {groups}")
            }
            (Strategy::ReduceSide, [left, _]) => {
                let (sorted, kept) =
                    (&self.names[usize::from(!left)], &self.names[usize::from(left)]);
                format!("sorts only {sorted}, and merges it with {kept} as stored, {groups}")
            }
            (Strategy::Cartesian, _) => "compares every pair of rows".into(),
        }];
        for (strategy, obstacle) in &plan.passed_over {
            notes.push(format!("not {strategy}: {}", self.reason(*strategy, obstacle)));
            let advice =
                self.advice(*strategy, obstacle).map(|advice| format!("  to allow it: {advice}"));
            notes.extend(advice.filter(|advice| !notes.contains(advice)));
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
            _ => {
                let [Some(left), Some(right)] = &self.tables else { return None };
                let count = [left, right]
                    .iter()
                    .find_map(|table| table.buckets_on_keys())
                    .unwrap_or(SUGGESTED_BUCKETS);
                let at_fault =
                    if let Obstacle::NotSorted(side) | Obstacle::NotBucketed(side) = obstacle {
                        Some(*side)
                    } else {
                        None
                    };
                let statement =
                    |side: Side| [left, right][side].rearrangement(count, at_fault == Some(side));
                let mut statements = Vec::from_iter(Side::BOTH.into_iter().filter_map(statement));
                statements.dedup();
                (!statements.is_empty()).then(|| statements.join(" "))
            }
        }
    }
}

impl KeyedTable {
    fn is_key(&self, ids: impl Iterator<Item = u32>) -> bool {
        let name =
            |id| self.definition.position_of_id(id).map(|at| &self.definition.columns[at].name);
        ids.map(name).eq(self.keys.iter().map(Some))
    }

    fn buckets_on_keys(&self) -> Option<u32> {
        let bucketing = self.definition.layout.bucketing.as_ref();
        bucketing
            .filter(|bucketing| self.is_key(bucketing.columns.iter().copied()))
            .map(|bucketing| bucketing.count)
    }

    /// The statements that store the table bucketed and sorted on the keys, unless it already is.
    fn rearrangement(&self, count: u32, files_lag: bool) -> Option<String> {
        let ascending =
            self.definition.layout.order.iter().take(self.keys.len()).filter(|key| !key.descending);
        let declared = self.is_key(ascending.map(|key| key.column));
        let quoted = |name: &String| {
            if name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric()) {
                name.clone()
            } else {
                format!("`{}`", name.replace('`', "``"))
            }
        };
        let (name, keys) = (&self.name, Vec::from_iter(self.keys.iter().map(quoted)).join(", "));
        let layout = format!(
            "CLUSTERED BY ({keys}) SORTED BY ({keys}) INTO {} BUCKETS",
            self.buckets_on_keys().unwrap_or(count)
        );
        if self.is_external {
            Some(format!("CREATE TABLE {name}_sorted {layout} AS SELECT * FROM {name};"))
        } else if !declared {
            Some(format!("ALTER TABLE {name} {layout}; ALTER TABLE {name} COMPACT;"))
        } else {
            files_lag.then(|| format!("ALTER TABLE {name} COMPACT;"))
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
