//! A folder of databases and tables, laid out as Hive lays it out.

use std::path::{Path, PathBuf};

use super::folders::{Scratch, if_present, move_durably, names_in};
use super::name::check_name;
use crate::disk::{Lock, LockMode};
use crate::error::{At, invalid};
use crate::{Engine, Error, Options, Result, Table, TableDefinition, TableName};

const DATABASE_SUFFIX: &str = ".db";
/// A file in a database's folder, which no table can be named like.
const DESCRIPTION: &str = "_database.json";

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

    /// Another folder as a warehouse, with the same engine.
    pub(crate) fn at(&self, root: &Path) -> Self {
        Self { root: root.into(), engine: self.engine.clone() }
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
        let names = names_in(self.engine.disk(), &self.root)?;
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
        Ok(folder == self.root
            || if_present(self.engine.disk().list(&folder)).at(&folder)?.is_some())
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
        self.create_described_database(name, None)
    }

    /// Creates an empty database, with whatever a front end needs to remember about it.
    pub fn create_described_database(&self, name: &str, description: Option<&[u8]>) -> Result<()> {
        let (disk, folder) = (self.engine.disk(), self.database_path(name)?);
        let scratch = Scratch::new(&self.engine, &self.root)?;
        if let Some(bytes) = description {
            let path = scratch.path().join(DESCRIPTION);
            let written = disk.create(&path, bytes).and_then(|()| disk.sync(&path));
            written.and_then(|()| disk.sync(scratch.path())).at(&path)?;
        }
        let _names = self.lock_names()?;
        if self.has_database(name)? {
            return Err(Error::AlreadyExists(format!("database {name}")));
        }
        move_durably(disk, scratch.path(), &folder)
    }

    /// The file that holds a database's description, if it was created with one.
    pub fn description_path(&self, database: &str) -> Result<PathBuf> {
        Ok(self.database_path(database)?.join(DESCRIPTION))
    }

    /// Removes a database that has no tables.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        let (disk, folder) = (self.engine.disk(), self.existing_database(name)?);
        if folder == self.root {
            invalid!("the default database cannot be dropped");
        }
        let _names = self.lock_names()?;
        if let Some(table) = self.tables(name)?.first() {
            invalid!("database {name} still has tables, such as {table}");
        }
        if let Some(other) = names_in(disk, &folder)?.iter().find(|name| *name != DESCRIPTION) {
            let path = folder.join(other);
            invalid!("database {name} holds {}, which is not a table; move it", path.display());
        }
        self.discard(&folder).map(drop)
    }

    /// The names of a database's tables, in order.
    pub fn tables(&self, database: &str) -> Result<Vec<String>> {
        let folder = self.existing_database(database)?;
        let mut tables = Vec::new();
        for name in names_in(self.engine.disk(), &folder)? {
            if check_name(&name, "table").is_ok()
                && Table::is_at(&self.engine, &folder.join(&name))?
            {
                tables.push(name);
            }
        }
        tables.sort();
        Ok(tables)
    }

    /// The tables of every database, in order.
    pub fn all_tables(&self) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        for database in self.databases()? {
            let folder = self.database_path(&database)?;
            let table = |name: &String| {
                Table::new(self, TableName::new(&database, name), folder.join(name))
            };
            tables.extend(self.tables(&database)?.iter().map(table));
        }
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
        let staged = Table::new(self, target.name().clone(), scratch.claim.path.join("new"));
        staged.initialise(scratch.claim.id, definition)?;
        Ok(StagedTable { staged, target, _scratch: scratch })
    }

    /// Gives a table another name, in the same database or another.
    pub fn rename_table(&self, from: impl Into<TableName>, to: impl Into<TableName>) -> Result<()> {
        self.move_table(&self.table(from)?, &self.handle(to.into())?)
    }

    pub(super) fn move_table(&self, from: &Table, to: &Table) -> Result<()> {
        {
            let (_names, _no_commits) =
                (self.lock_names()?, from.lock_folder(LockMode::Exclusive)?);
            self.existing_database(&to.name().database)?;
            self.check_free(to)?;
            self.engine.check_cancelled()?;
            move_durably(self.engine.disk(), from.path(), to.path())?;
        }
        self.sweep();
        Ok(())
    }

    /// Takes a folder away at once. What it holds is removed when the result is dropped.
    pub(super) fn discard(&self, folder: &Path) -> Result<Scratch> {
        let lock = self.engine.disk().lock(folder, LockMode::Exclusive).at(folder)?;
        Scratch::adopt(&self.engine, &self.root, folder, lock)
    }

    /// Keeps others from creating, renaming, dropping and restoring. Taken before a table's lock.
    pub(super) fn lock_names(&self) -> Result<Lock> {
        self.engine.disk().lock(&self.root, LockMode::Exclusive).at(&self.root)
    }

    fn check_free(&self, table: &Table) -> Result<()> {
        if Table::is_at(&self.engine, table.path())? {
            return Err(Error::AlreadyExists(format!("table {}", table.name())));
        }
        if !names_in(self.engine.disk(), table.path())?.is_empty() {
            invalid!("{} holds files that are not a Tenon table's", table.path().display());
        }
        Ok(())
    }

    pub(super) fn handle(&self, name: TableName) -> Result<Table> {
        let path = self.existing_database(&name.database)?.join(check_name(&name.table, "table")?);
        Ok(Table::new(self, name, path))
    }

    fn existing_database(&self, name: &str) -> Result<PathBuf> {
        match self.has_database(name)? {
            true => self.database_path(name),
            false => Err(Error::NotFound(format!("database {name}"))),
        }
    }
}

/// A table that only its maker sees. Unless it is published, it is removed on drop.
pub struct StagedTable {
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
        self.target.warehouse().move_table(&self.staged, &self.target)?;
        Ok(self.target)
    }
}
