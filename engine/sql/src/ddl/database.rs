//! CREATE DATABASE and DROP DATABASE.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};
use tenon_hiveql::CreateDatabase;
use tenon_storage::{Disposal, TableName, Warehouse};

use super::drop::remove;
use crate::error::invalid;
use crate::session::Context;
use crate::{Error, Result};

/// What a database was declared with. Only one that has any of it has the file.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DatabaseDetails {
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

impl DatabaseDetails {
    pub fn read(warehouse: &Warehouse, database: &str) -> Result<Self> {
        let path = warehouse.description_path(database)?;
        match warehouse.engine().disk().read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => {
                read.and_then(|json| Ok(serde_json::from_slice(&json)?)).map_err(Error::io(&path))
            }
        }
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
    let properties = create.properties.into_iter().collect();
    let details = DatabaseDetails { comment: create.comment, properties };
    let json = serde_json::to_vec(&details).expect("every field has a JSON form");
    let description = (details != DatabaseDetails::default()).then_some(&json[..]);
    match warehouse.create_described_database(name, description) {
        Err(tenon_storage::Error::AlreadyExists(_)) if create.if_not_exists => Ok(()),
        created => Ok(created?),
    }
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
        tables
            .iter()
            .try_for_each(|table| remove(context, &TableName::new(name, table), Disposal::Trash))?;
    }
    warehouse.drop_database(name)?;
    if context.catalog.database() == name {
        context.catalog.use_database(TableName::DEFAULT_DATABASE)?;
    }
    Ok(())
}
