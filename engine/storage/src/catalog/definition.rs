//! What a table is declared to be.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use tenon_format::limits::{BUCKETS_MAX, COLUMNS_MAX};
use tenon_format::{Bucketing, Column, ColumnType, Compression, HashVersion, Layout, SortColumn};

use crate::Result;
use crate::error::invalid;

/// A table's columns, and how new rows are laid out. Rows already stored keep their own layout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableDefinition {
    /// The columns stored in files.
    pub columns: Vec<Column>,
    /// The columns whose values name folders. They follow the others in every row.
    pub partition_columns: Vec<Column>,
    /// CLUSTERED BY and SORTED BY.
    pub layout: Layout,
    /// TBLPROPERTIES. Storage reads `bucketing_version`, `tenon.compression` and `auto.purge`.
    pub properties: BTreeMap<String, String>,
    /// Whatever else a front end needs to remember about the table.
    pub attributes: BTreeMap<String, String>,
}

impl TableDefinition {
    /// A table with these columns, and no partitions, buckets or order.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, ColumnType)>) -> Self {
        let mut definition = Self::default();
        columns.into_iter().for_each(|(name, of)| definition.add_column(name, of));
        definition
    }

    /// Adds a column after the stored ones. It is NULL in rows that are already stored.
    pub fn add_column(&mut self, name: &str, column_type: ColumnType) {
        self.columns.push(Column::new(self.next_id(), name, column_type));
    }

    /// Adds a partition column.
    pub fn partitioned_by(mut self, name: &str, column_type: ColumnType) -> Self {
        self.partition_columns.push(Column::new(self.next_id(), name, column_type));
        self
    }

    /// Sets a property. Set `bucketing_version` before calling [`clustered_by`](Self::clustered_by).
    pub fn with_property(mut self, name: &str, value: &str) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    /// Deals rows into buckets by the hash of these columns.
    pub fn clustered_by(mut self, columns: &[&str], count: u32) -> Result<Self> {
        let columns = columns.iter().map(|name| self.stored_id(name)).collect::<Result<_>>()?;
        self.layout.bucketing = Some(Bucketing { columns, count, version: self.hash_version()? });
        Ok(self)
    }

    /// Sorts each bucket by these columns, ascending.
    pub fn sorted_by(self, columns: &[&str]) -> Result<Self> {
        self.ordered_by(columns.iter().map(|name| (*name, false)))
    }

    /// Sorts each bucket by these columns, each descending if its flag is set.
    pub fn ordered_by<'a>(mut self, by: impl IntoIterator<Item = (&'a str, bool)>) -> Result<Self> {
        let sort =
            |(name, descending)| Ok(SortColumn { column: self.stored_id(name)?, descending });
        self.layout.order = by.into_iter().map(sort).collect::<Result<_>>()?;
        Ok(self)
    }

    /// The stored columns, and then the partition columns.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().chain(&self.partition_columns)
    }

    /// The column at a position in [`all_columns`](Self::all_columns).
    pub fn column(&self, position: usize) -> &Column {
        let partition = || &self.partition_columns[position - self.columns.len()];
        self.columns.get(position).unwrap_or_else(partition)
    }

    /// The position of a column, by its name in any case.
    pub fn position(&self, name: &str) -> Result<usize> {
        let wanted = name.to_lowercase();
        let Some(position) = self.all_columns().position(|c| c.name.to_lowercase() == wanted)
        else {
            let known: Vec<_> = self.all_columns().map(|column| column.name.as_str()).collect();
            invalid!("there is no column {name}; the columns are {}", known.join(", "));
        };
        Ok(position)
    }

    /// The position of a stored column, by its id.
    pub fn position_of_id(&self, id: u32) -> Option<usize> {
        self.columns.iter().position(|column| column.id == id)
    }

    /// The Arrow schema of the table's rows.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.all_columns().map(Column::field).collect::<Vec<_>>()))
    }

    /// The hash that the `bucketing_version` property names.
    pub fn hash_version(&self) -> Result<HashVersion> {
        match self.properties.get("bucketing_version").map(String::as_str) {
            None | Some("1") => Ok(HashVersion::V1),
            Some("2") => Ok(HashVersion::V2),
            Some(other) => invalid!("bucketing_version is '{other}', and must be '1' or '2'"),
        }
    }

    /// The compression that the `tenon.compression` property asks for, if it is set.
    pub(crate) fn compression(&self) -> Result<Option<Compression>> {
        match self.properties.get("tenon.compression").map(|name| name.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("light") => Ok(Some(Compression::Light)),
            Some("zstd") => Ok(Some(Compression::Zstd)),
            Some(other) => {
                invalid!("tenon.compression is '{other}', and must be 'light' or 'zstd'")
            }
        }
    }

    /// Whether the `auto.purge` property asks that nothing go to the trash.
    pub fn purges(&self) -> bool {
        self.properties.get("auto.purge").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// A stored column that another definition lacks, or gives another type.
    pub(crate) fn column_lost_in(&self, other: &Self) -> Option<&Column> {
        let kept = |id| other.position_of_id(id).map(|at| other.columns[at].column_type);
        let moved = |(at, column): &(usize, &Column)| {
            other.columns.get(*at) != Some(column) && kept(column.id) != Some(column.column_type)
        };
        self.columns.iter().enumerate().find(moved).map(|(_, column)| column)
    }

    /// Fails, with the reason, unless a table can have this definition.
    pub fn check(&self) -> Result<()> {
        let count = self.all_columns().count();
        if self.columns.is_empty() || count > COLUMNS_MAX {
            invalid!("a table needs a column besides its partitions, and at most {COLUMNS_MAX}");
        }
        let (mut names, mut ids) = (HashSet::new(), HashSet::new());
        for Column { id, name, column_type } in self.all_columns() {
            if name.is_empty() || !names.insert(name.to_lowercase()) || !ids.insert(id) {
                invalid!("there is more than one column `{name}`, or it has no name");
            }
            if let Err(error) = column_type.checked() {
                invalid!("column {name}: {error}");
            }
        }
        if let Some(column) =
            self.partition_columns.iter().find(|c| c.column_type == ColumnType::Binary)
        {
            invalid!("the BINARY column {} cannot be a partition column", column.name);
        }
        self.compression()?;
        self.hash_version()?;
        self.check_layout(&self.layout)
    }

    pub(crate) fn check_layout(&self, layout: &Layout) -> Result<()> {
        let hashed =
            layout.bucketing.iter().flat_map(|bucketing| bucketing.columns.clone()).collect();
        let sorted: Vec<u32> = layout.order.iter().map(|sort| sort.column).collect();
        for ids in [hashed, sorted] {
            let known: HashSet<_> = ids.iter().filter_map(|id| self.position_of_id(*id)).collect();
            if known.len() < ids.len() {
                invalid!("CLUSTERED BY and SORTED BY must name stored columns, each once");
            }
        }
        match &layout.bucketing {
            Some(Bucketing { columns, .. }) if columns.is_empty() => {
                invalid!("CLUSTERED BY needs a column")
            }
            Some(Bucketing { count, .. }) if !(1..=BUCKETS_MAX).contains(count) => {
                invalid!("a table can have 1 to {BUCKETS_MAX} buckets, not {count}")
            }
            _ => Ok(()),
        }
    }

    fn stored_id(&self, name: &str) -> Result<u32> {
        match self.columns.get(self.position(name)?) {
            Some(column) => Ok(column.id),
            None => invalid!("{name} is a partition column, so it cannot bucket or sort the rows"),
        }
    }

    fn next_id(&self) -> u32 {
        self.all_columns().map(|column| column.id + 1).max().unwrap_or(0)
    }
}
