//! CREATE DATABASE and DROP DATABASE.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tenon_hiveql::CreateDatabase;
use tenon_storage::{TableName, Warehouse};

use super::drop::remove;
use crate::error::invalid;
use crate::session::Context;
use crate::{Error, Result};

/// A file in the database's folder, which no table can be named like.
const DETAILS_FILE: &str = "_database.json";

/// What a database was declared with. Only one that has any of it has the file.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DatabaseDetails {
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

impl DatabaseDetails {
    pub fn read(warehouse: &Warehouse, database: &str) -> Result<Self> {
        let path = Self::path(warehouse, database)?;
        match warehouse.engine().disk().read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => {
                read.and_then(|json| Ok(serde_json::from_slice(&json)?)).map_err(Error::io(&path))
            }
        }
    }

    fn write(&self, warehouse: &Warehouse, database: &str) -> Result<()> {
        let (disk, path) = (warehouse.engine().disk(), Self::path(warehouse, database)?);
        let write = || {
            disk.create(&path, &serde_json::to_vec(self)?)?;
            disk.sync(&path)
        };
        io::Result::map_err(write(), Error::io(&path))
    }

    fn path(warehouse: &Warehouse, database: &str) -> Result<PathBuf> {
        Ok(warehouse.database_path(database)?.join(DETAILS_FILE))
    }
}

pub fn create_database(context: &Context, create: CreateDatabase) -> Result<()> {
    let (warehouse, name) = (context.catalog.warehouse(), &create.name);
    match (warehouse.has_database(name)?, create.if_not_exists) {
        (true, true) => return Ok(()),
        (true, false) => invalid!("database {name} already exists"),
        (false, _) => {}
    }
    if create.location.is_some() {
        return Err(Error::Unsupported(
            "a database's LOCATION is not supported: its tables are in the warehouse. \
             Remove the clause, or give each table a LOCATION"
                .into(),
        ));
    }
    match warehouse.create_database(name) {
        Err(tenon_storage::Error::AlreadyExists(_)) if create.if_not_exists => return Ok(()),
        created => created?,
    }
    let properties = create.properties.into_iter().collect();
    let details = DatabaseDetails { comment: create.comment, properties };
    if details != DatabaseDetails::default() {
        details.write(warehouse, name)?;
    }
    Ok(())
}

pub fn drop_database(
    context: &mut Context,
    name: &str,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let warehouse = context.catalog.warehouse().clone();
    if if_exists && !warehouse.has_database(name)? {
        return Ok(());
    }
    if name == TableName::DEFAULT_DATABASE {
        invalid!("the default database cannot be dropped");
    }
    if let Some(table) = context.catalog.tables(name)?.first().filter(|_| !cascade) {
        invalid!(
            "database {name} is not empty: it has {table}. Add CASCADE to drop its tables too"
        );
    }
    // A temporary table may hide another of its name.
    while let tables @ [_, ..] = &context.catalog.tables(name)?[..] {
        tables.iter().try_for_each(|table| remove(context, &TableName::new(name, table)))?;
    }
    let details = DatabaseDetails::path(&warehouse, name)?;
    match warehouse.engine().disk().remove(&details) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(Error::io(&details)(error));
        }
        _ => warehouse.drop_database(name)?,
    }
    if context.catalog.database() == name {
        context.catalog.use_database(TableName::DEFAULT_DATABASE)?;
    }
    Ok(())
}
