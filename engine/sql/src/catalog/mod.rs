//! Tables and views by name: the warehouse's, and the session's temporary ones that shadow them.

mod details;
pub mod partition;

use std::collections::BTreeMap;
use std::path::Path;

use tenon_storage::{
    Engine, Partition, Snapshot, StagedTable, Table, TableDefinition, TableName, Warehouse,
};

pub use self::details::{Details, Folder, FolderFormat, Kind, View, relative_to};
use crate::Result;
use crate::diagnose::unknown;
use crate::error::invalid;
use crate::external::ExternalTable;

/// The names that a session can see.
pub struct Catalog {
    warehouse: Warehouse,
    database: String,
    temporary: BTreeMap<TableName, StagedTable>,
}

/// A table or view at one moment.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: TableName,
    pub snapshot: Snapshot,
    pub details: Details,
    pub is_temporary: bool,
}

impl Entry {
    pub fn of(snapshot: Snapshot, is_temporary: bool) -> Result<Self> {
        let (table, name) = (snapshot.table(), snapshot.table().name().clone());
        let details = Details::of(snapshot.definition(), table.warehouse())
            .map_err(|error| error.within(&name))?;
        Ok(Self { name, snapshot, details, is_temporary })
    }

    pub fn definition(&self) -> &TableDefinition {
        self.snapshot.definition()
    }

    pub fn is_view(&self) -> bool {
        matches!(self.details.kind, Kind::View(_))
    }

    /// Fails if this is a view, on which `action` cannot be done.
    pub fn table_for(self, action: &str) -> Result<Self> {
        if self.is_view() {
            invalid!("{} is a view, and {action} needs a table", self.name);
        }
        Ok(self)
    }

    /// Fails unless the rows are in Tenon's format, which `action` needs.
    pub fn stored_for(self, action: &str) -> Result<Self> {
        if let Kind::Folder(Folder { path, .. }) = &self.details.kind {
            invalid!(
                "{action} needs a table in Tenon's format, and {} is a folder of files that other \
                 tools share, at {}",
                self.name,
                path.display()
            );
        }
        self.table_for(action)
    }

    /// The table's partitions, in order of value.
    pub fn partitions(&self) -> Result<Vec<Partition>> {
        Ok(match &self.details.kind {
            Kind::Folder(_) => {
                ExternalTable::open(self, false)?.partitions().keys().cloned().collect()
            }
            _ => self.snapshot.partitions().map(|(partition, _)| partition.clone()).collect(),
        })
    }

    /// Lets go of the snapshot, so that a commit can delete the files that it removes.
    pub fn into_table(self) -> Table {
        self.snapshot.table().clone()
    }
}

impl Catalog {
    pub fn new(warehouse: Warehouse) -> Self {
        let database = TableName::DEFAULT_DATABASE.into();
        Self { warehouse, database, temporary: BTreeMap::new() }
    }

    /// Has tables do their work on a statement's engine.
    pub fn use_engine(&mut self, engine: &Engine) {
        self.warehouse = self.warehouse.with_engine(engine.clone());
    }

    pub fn warehouse(&self) -> &Warehouse {
        &self.warehouse
    }

    /// The current database.
    pub fn database(&self) -> &str {
        &self.database
    }

    pub fn use_database(&mut self, name: &str) -> Result<()> {
        self.require_database(name)?;
        self.database = name.into();
        Ok(())
    }

    pub fn require_database(&self, name: &str) -> Result<()> {
        match self.warehouse.has_database(name)? {
            true => Ok(()),
            false => Err(unknown("database", name, &self.warehouse.databases()?)),
        }
    }

    /// A written name, with the current database if it has none.
    pub fn qualify(&self, name: &tenon_hiveql::TableName) -> TableName {
        TableName::new(name.database.as_ref().unwrap_or(&self.database), &name.name)
    }

    /// The table or view that a statement names.
    pub fn get(&self, name: &tenon_hiveql::TableName) -> Result<Entry> {
        self.require(&self.qualify(name))
    }

    pub fn require(&self, name: &TableName) -> Result<Entry> {
        if let Some(entry) = self.find(name)? {
            return Ok(entry);
        }
        self.require_database(&name.database)?;
        Err(unknown("table", &name.to_string(), &self.table_names()))
    }

    pub fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        if let Some(staged) = self.temporary.get(name) {
            let table = staged.table().with_engine(self.warehouse.engine().clone());
            return Entry::of(table.snapshot()?, true).map(Some);
        }
        self.permanent(name)?.map(|table| Entry::of(table.snapshot()?, false)).transpose()
    }

    /// The warehouse's table of this name, even if it is shadowed or damaged.
    pub fn permanent(&self, name: &TableName) -> Result<Option<Table>> {
        match self.warehouse.table(name) {
            Err(tenon_storage::Error::NotFound(_)) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    pub fn has_temporary(&self, name: &TableName) -> bool {
        self.temporary.contains_key(name)
    }

    pub fn add_temporary(&mut self, name: TableName, table: StagedTable) {
        self.temporary.insert(name, table);
    }

    /// Takes a temporary table out of the catalog. Its files go when it is dropped.
    pub fn take_temporary(&mut self, name: &TableName) -> Option<StagedTable> {
        self.temporary.remove(name)
    }

    /// The names of a database's tables and views, in order.
    pub fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.require_database(database)?;
        let mut names = self.warehouse.tables(database)?;
        let temporary = self.temporary.keys().filter(|name| name.database == database);
        names.extend(temporary.map(|name| name.table.clone()));
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Every table that can be listed, as a statement would name it.
    fn table_names(&self) -> Vec<String> {
        let in_database = |database: String| {
            let tables = self.tables(&database).unwrap_or_default().into_iter();
            tables.map(move |table| match database == self.database {
                true => table,
                false => format!("{database}.{table}"),
            })
        };
        self.warehouse.databases().into_iter().flatten().flat_map(in_database).collect()
    }

    /// The databases, tables and the current database's columns, as far as they can be read.
    pub fn names(&self) -> Vec<String> {
        let mut names = self.table_names();
        names.extend(self.warehouse.databases().unwrap_or_default());
        for table in self.tables(&self.database).unwrap_or_default() {
            if let Ok(entry) = self.require(&TableName::new(&self.database, &table)) {
                names.extend(entry.definition().all_columns().map(|column| column.name.clone()));
            }
        }
        names
    }

    /// Fails if a folder is within a table's own, whose DROP would take a user's files along.
    pub fn refuse_inside_table(&self, folder: &Path) -> Result<()> {
        let real = folder.ancestors().find_map(|existing| existing.canonicalize().ok());
        for ancestor in real.iter().flat_map(|real| real.ancestors()) {
            if self.warehouse.is_table_folder(ancestor)? {
                invalid!(
                    "{} is within {}, which Tenon keeps for a table. Choose another folder",
                    folder.display(),
                    ancestor.display()
                );
            }
        }
        Ok(())
    }
}
