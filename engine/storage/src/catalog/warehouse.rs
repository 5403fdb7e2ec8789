//! A folder of databases and tables, laid out as Hive lays it out.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::folders::{Scratch, create_all, if_present};
use super::name::check_name;
use crate::disk::LockMode;
use crate::error::{At, invalid};
use crate::{Engine, Error, Options, Result, Table, TableDefinition, TableName};

const DATABASE_SUFFIX: &str = ".db";

/// The way in: tables by name.
#[derive(Clone, Debug)]
pub struct Warehouse {
    root: PathBuf,
    engine: Engine,
}

impl Warehouse {
    /// Opens a folder. If it does not exist, the first write creates it.
    pub fn open(path: impl AsRef<Path>, mut options: Options) -> Result<Self> {
        let absolute = |path: &Path| std::path::absolute(path).at(path);
        let root = absolute(path.as_ref())?;
        options.temp_dir = options.temp_dir.as_deref().map(absolute).transpose()?;
        Ok(Self { engine: Engine::new(options, root.clone())?, root })
    }

    /// The same warehouse, with its work done on another engine, such as a cancellable one.
    pub fn with_engine(&self, engine: Engine) -> Self {
        Self { root: self.root.clone(), engine }
    }

    /// The warehouse's folder.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The disk, threads and memory that its tables use.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The databases, in order.
    pub fn databases(&self) -> Result<Vec<String>> {
        let names = self.names_in(&self.root)?.unwrap_or_default();
        let stems = names.iter().filter_map(|name| name.strip_suffix(DATABASE_SUFFIX));
        let mut databases = vec![TableName::DEFAULT_DATABASE.to_owned()];
        for stem in stems.filter(|stem| check_name(stem, "database").is_ok()) {
            databases.extend(self.has_database(stem)?.then(|| stem.to_owned()));
        }
        databases.sort();
        databases.dedup();
        Ok(databases)
    }

    /// Whether a database exists.
    pub fn has_database(&self, name: &str) -> Result<bool> {
        let folder = self.database_path(name)?;
        Ok(folder == self.root || self.names_in(&folder)?.is_some())
    }

    /// A database's folder, which may not exist.
    pub fn database_path(&self, name: &str) -> Result<PathBuf> {
        Ok(match check_name(&name.to_lowercase(), "database")? {
            TableName::DEFAULT_DATABASE => self.root.clone(),
            name => self.root.join(format!("{name}{DATABASE_SUFFIX}")),
        })
    }

    /// Creates an empty database.
    pub fn create_database(&self, name: &str) -> Result<()> {
        let folder = self.database_path(name)?;
        create_all(self.engine.disk(), &self.root)?;
        match self.engine.disk().create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists(format!("database {name}")))
            }
            created => created.and_then(|()| self.engine.disk().sync(&self.root)).at(&folder),
        }
    }

    /// Removes a database that has no tables.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        let folder = self.database_path(name)?;
        if folder == self.root {
            invalid!("the default database cannot be dropped");
        }
        if let Some(table) = self.tables(name)?.first() {
            invalid!("database {name} still has tables, such as {table}");
        }
        self.engine.disk().remove(&folder).at(&folder)?;
        self.engine.disk().sync(&self.root).at(&self.root)
    }

    /// The names of a database's tables, in order.
    pub fn tables(&self, database: &str) -> Result<Vec<String>> {
        let folder = self.existing_database(database)?;
        let mut tables = Vec::new();
        for name in self.names_in(&folder)?.unwrap_or_default() {
            if check_name(&name, "table").is_ok()
                && Table::is_at(&self.engine, &folder.join(&name))?
            {
                tables.push(name);
            }
        }
        tables.sort();
        Ok(tables)
    }

    /// An existing table.
    pub fn table(&self, name: impl Into<TableName>) -> Result<Table> {
        let table = self.handle(name.into())?;
        match Table::is_at(&self.engine, table.path())? {
            true => Ok(table),
            false => Err(Error::NotFound(format!("table {}", table.name()))),
        }
    }

    /// Whether a folder, in this warehouse or another, is a table's.
    pub fn is_table_folder(&self, folder: &Path) -> Result<bool> {
        Table::is_at(&self.engine, folder)
    }

    /// Creates an empty table.
    pub fn create_table(
        &self,
        name: impl Into<TableName>,
        definition: TableDefinition,
    ) -> Result<Table> {
        self.stage_table(name, definition)?.publish()
    }

    /// Creates a table that nobody else sees until it is published, so that it can be filled first.
    pub fn stage_table(
        &self,
        name: impl Into<TableName>,
        definition: TableDefinition,
    ) -> Result<StagedTable> {
        let target = self.handle(name.into())?;
        definition.check()?;
        self.check_free(&target)?;
        self.stage(target, definition, Scratch::new(&self.engine, &self.root)?)
    }

    /// Creates a table among the spills, for its maker alone. Another table may have its name.
    pub fn temporary_table(
        &self,
        name: impl Into<TableName>,
        definition: TableDefinition,
    ) -> Result<StagedTable> {
        let target = self.handle(name.into())?;
        definition.check()?;
        self.stage(target, definition, self.engine.scratch()?)
    }

    fn stage(
        &self,
        target: Table,
        definition: TableDefinition,
        scratch: Scratch,
    ) -> Result<StagedTable> {
        let staged =
            Table::new(&self.engine, target.name().clone(), scratch.claim.path.join("new"));
        staged.initialise(scratch.claim.id, definition)?;
        Ok(StagedTable { warehouse: self.clone(), staged, target, _scratch: scratch })
    }

    /// Gives a table another name, in the same database or another.
    pub fn rename_table(&self, from: impl Into<TableName>, to: impl Into<TableName>) -> Result<()> {
        self.move_table(&self.table(from)?, &self.handle(to.into())?)
    }

    /// Removes a table and its files.
    pub fn drop_table(&self, name: impl Into<TableName>) -> Result<()> {
        let table = self.table(name)?;
        let scratch = Scratch::new(&self.engine, &self.root)?;
        let dropped =
            Table::new(&self.engine, table.name().clone(), scratch.claim.path.join("old"));
        self.move_table(&table, &dropped)
    }

    fn move_table(&self, from: &Table, to: &Table) -> Result<()> {
        let disk = self.engine.disk();
        let _no_commits = disk.lock(from.path(), LockMode::Exclusive).at(from.path())?;
        let moved = disk.rename(from.path(), to.path());
        moved.at(to.path()).or_else(|error| self.check_free(to).and(Err(error)))?;
        let parents = [to.path(), from.path()].map(Path::parent);
        parents.into_iter().flatten().try_for_each(|parent| disk.sync(parent).at(parent))
    }

    fn check_free(&self, table: &Table) -> Result<()> {
        if Table::is_at(&self.engine, table.path())? {
            return Err(Error::AlreadyExists(format!("table {}", table.name())));
        }
        if self.names_in(table.path())?.is_some_and(|names| !names.is_empty()) {
            invalid!("{} holds files that are not a Tenon table's", table.path().display());
        }
        Ok(())
    }

    fn handle(&self, name: TableName) -> Result<Table> {
        let path = self.existing_database(&name.database)?.join(check_name(&name.table, "table")?);
        Ok(Table::new(&self.engine, name, path))
    }

    fn existing_database(&self, name: &str) -> Result<PathBuf> {
        match self.has_database(name)? {
            true => self.database_path(name),
            false => Err(Error::NotFound(format!("database {name}"))),
        }
    }

    fn names_in(&self, folder: &Path) -> Result<Option<Vec<String>>> {
        if_present(self.engine.disk().list(folder)).at(folder)
    }
}

/// A table that only its maker sees. Unless it is published, it is removed on drop.
pub struct StagedTable {
    warehouse: Warehouse,
    staged: Table,
    target: Table,
    _scratch: Scratch,
}

impl StagedTable {
    /// The table, to write and read.
    pub fn table(&self) -> &Table {
        &self.staged
    }

    /// Gives the table its name, with all the rows committed to it.
    pub fn publish(self) -> Result<Table> {
        self.warehouse.move_table(&self.staged, &self.target)?;
        Ok(self.target)
    }
}
