//! How a run's rows are bucketed and ordered, in terms of the columns that it yields.

use tenon_format::{ColumnType, HashVersion, Layout};

use crate::TableDefinition;

/// What an operator may rely on about a run.
///
/// Each key is given as all the columns that hold it, since a join's output has both sides' keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arrangement {
    /// The buckets, of which the run is part of one.
    pub buckets: Option<Buckets>,
    /// The order of the rows.
    pub order: Vec<OrderedBy>,
    /// Whether the order holds only within each chunk, and across the points at which the stream
    /// is [`settled`](crate::Stream::settled).
    pub windowed: bool,
    /// Whether a row with a NULL in a key may be out of its bucket and its place, as after an
    /// outer join. A part of the order then tells nothing.
    pub stray_nulls: bool,
}

/// A way of dealing rows into buckets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buckets {
    /// The hashed keys, in order.
    pub columns: Vec<Vec<usize>>,
    /// The type that each was hashed as.
    pub types: Vec<ColumnType>,
    /// The hash function.
    pub version: HashVersion,
    /// The number of buckets.
    pub count: u32,
}

/// One key of an order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OrderedBy {
    /// The columns that hold it.
    pub columns: Vec<usize>,
    /// Whether high values come first, and NULL last.
    pub descending: bool,
}

impl Arrangement {
    /// The arrangement of a table's rows, with all its columns, under a layout.
    pub fn of(layout: &Layout, table: &TableDefinition) -> Self {
        let position = |id: u32| table.position_of_id(id).expect("layouts name stored columns");
        let buckets = layout.bucketing.as_ref().map(|bucketing| Buckets {
            columns: bucketing.columns.iter().map(|id| vec![position(*id)]).collect(),
            types: bucketing
                .columns
                .iter()
                .map(|id| table.columns[position(*id)].column_type)
                .collect(),
            version: bucketing.version,
            count: bucketing.count,
        });
        let order = layout.order.iter().map(|sort| OrderedBy {
            columns: vec![position(sort.column)],
            descending: sort.descending,
        });
        Self { buckets, order: order.collect(), ..Self::default() }
    }

    /// What is left when each new column is the old one that `origins` gives, or is computed.
    pub fn project(&self, origins: &[Option<usize>]) -> Self {
        let holders = |old: &[usize]| -> Option<Vec<usize>> {
            let holds = |new: &usize| origins[*new].is_some_and(|origin| old.contains(&origin));
            Some((0..origins.len()).filter(holds).collect::<Vec<_>>()).filter(|new| !new.is_empty())
        };
        let buckets = self.buckets.as_ref().and_then(|buckets| {
            let columns = buckets.columns.iter().map(|old| holders(old)).collect::<Option<_>>()?;
            Some(Buckets { columns, ..buckets.clone() })
        });
        let order = self.order.iter().map_while(|key| {
            Some(OrderedBy { columns: holders(&key.columns)?, descending: key.descending })
        });
        let mut order: Vec<_> = order.collect();
        if self.stray_nulls && order.len() < self.order.len() {
            order.clear();
        }
        Self { buckets, order, ..*self }
    }
}

/// The greatest common divisor. Bucket `i` of `n` and bucket `j` of `m` can hold the same key
/// only if `i` and `j` are equal modulo `gcd(n, m)`.
pub fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
