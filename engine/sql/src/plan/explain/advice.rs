//! The statements that would let a join merge its tables.

use datafusion::logical_expr::{Expr, LogicalPlan};
use tenon_join::{Obstacle, Side, Strategy};
use tenon_storage::TableDefinition;

use crate::plan::expression::widened_column;
use crate::plan::lineage::table_column;
use crate::plan::table::Scanned;

/// The bucket count that is suggested when neither table has one.
const SUGGESTED_BUCKETS: u32 = 16;

/// The table whose columns are an input's join keys.
pub(super) struct KeyedTable {
    name: String,
    /// The stored column that each key is, if it is one.
    keys: Vec<Option<String>>,
    definition: TableDefinition,
    pub is_external: bool,
    /// Whether some files were written under another sort order.
    files_lag: bool,
}

impl KeyedTable {
    pub fn of<'a>(input: &LogicalPlan, keys: impl Iterator<Item = &'a Expr>) -> Option<Self> {
        let column = |key| table_column(input, widened_column(key, input.schema())?);
        let columns = Vec::from_iter(keys.map(column));
        let table = columns.iter().flatten().next()?.0;
        let definition = table.definition();
        let stored = |(of, name): (Scanned, &str)| {
            let is_stored = definition.columns.iter().any(|column| column.name == name);
            (of.name() == table.name() && is_stored).then(|| name.to_owned())
        };
        Some(Self {
            name: table.short_name(),
            keys: columns.into_iter().map(|column| stored(column?)).collect(),
            definition: definition.clone(),
            is_external: matches!(table, Scanned::External(_)),
            files_lag: matches!(table, Scanned::Stored(snapshot)
                if snapshot.files().any(|file| file.layout.order != definition.layout.order)),
        })
    }

    /// Which of the join's keys a column is.
    fn key_of(&self, id: u32) -> Option<usize> {
        let column = &self.definition.columns[self.definition.position_of_id(id)?];
        self.keys.iter().position(|key| key.as_ref() == Some(&column.name))
    }

    /// The keys that its declared order starts with, ascending.
    fn sorted_on(&self) -> Vec<usize> {
        let order = self.definition.layout.order.iter();
        order.map_while(|key| self.key_of(key.column).filter(|_| !key.descending)).collect()
    }

    fn buckets_on(&self, keys: &[usize]) -> Option<u32> {
        let bucketing = self.definition.layout.bucketing.as_ref()?;
        let hashed = bucketing.columns.iter().map(|id| self.key_of(*id));
        hashed.eq(keys.iter().copied().map(Some)).then_some(bucketing.count)
    }

    /// The statements that arrange it on some keys, unless a strategy can use it as it is.
    fn rearrangement(&self, keys: &[usize], count: u32, strategy: Strategy) -> Option<String> {
        let columns = keys.iter().filter_map(|key| self.keys[*key].as_deref()).map(quoted);
        let (name, columns) = (&self.name, Vec::from_iter(columns).join(", "));
        let own_count = self.buckets_on(keys);
        let layout = format!(
            "CLUSTERED BY ({columns}) SORTED BY ({columns}) INTO {} BUCKETS",
            own_count.unwrap_or(count)
        );
        let is_declared = self.sorted_on().first() == keys.first()
            && (strategy == Strategy::Smb || own_count.is_some());
        if self.is_external {
            Some(format!("CREATE TABLE {name}_sorted {layout} AS SELECT * FROM {name};"))
        } else if !is_declared {
            Some(format!("ALTER TABLE {name} {layout}; ALTER TABLE {name} COMPACT;"))
        } else {
            self.files_lag.then(|| format!("ALTER TABLE {name} COMPACT;"))
        }
    }
}

/// The statements that remove an obstacle of the inputs' layouts, if any would.
pub(super) fn rearrangement(
    inputs: &[Option<KeyedTable>; 2],
    strategy: Strategy,
    obstacle: &Obstacle,
) -> Option<String> {
    let tables: Vec<&KeyedTable> = match inputs {
        [Some(left), Some(right)] => vec![left, right],
        // The left input is judged first, so here it is known to be in order.
        [None, Some(right)] if *obstacle == Obstacle::NotSorted(Side::Right) => vec![right],
        _ => inputs.iter().flatten().filter(|table| table.is_external).collect(),
    };
    // A column that is in two equalities can be a key only once.
    let is_usable = |key: &usize| {
        let is_new = |keys: &[Option<String>]| !keys[..*key].contains(&keys[*key]);
        tables.iter().all(|table| table.keys[*key].is_some() && is_new(&table.keys))
    };
    // An order that one table has already saves rewriting that table.
    let choices = tables.iter().map(|table| table.sorted_on());
    let choices = choices.chain([(0..tables.first()?.keys.len()).filter(is_usable).collect()]);
    let keys = choices
        .map(|keys| Vec::from_iter(keys.into_iter().take_while(is_usable)))
        .find(|keys| !keys.is_empty())?;
    if let [left, right] = tables[..]
        && left.name == right.name
        && keys.iter().any(|key| left.keys[*key] != right.keys[*key])
    {
        return None;
    }
    let count = tables.iter().find_map(|table| table.buckets_on(&keys));
    let statement = |table: &&KeyedTable| {
        table.rearrangement(&keys, count.unwrap_or(SUGGESTED_BUCKETS), strategy)
    };
    let mut statements = Vec::from_iter(tables.iter().filter_map(statement));
    statements.dedup();
    (!statements.is_empty()).then(|| statements.join(" "))
}

fn quoted(name: &str) -> String {
    match name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric()) {
        true => name.into(),
        false => tenon_hiveql::backticked(name),
    }
}
