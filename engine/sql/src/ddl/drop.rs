//! DROP TABLE, DROP VIEW and TRUNCATE. None of them deletes a file that other tools share.

use tenon_hiveql::PartitionSpec;
use tenon_storage::{Disposal, TableName, WriteSummary};

use super::partitions::existing;
use super::trash::disposal;
use crate::catalog::Kind;
use crate::error::invalid;
use crate::session::{Context, Written};
use crate::settings::IGNORE_MISSING_ON_DROP;
use crate::{Error, Result};

pub fn drop_table(
    context: &mut Context,
    name: &tenon_hiveql::TableName,
    if_exists: bool,
    purge: bool,
) -> Result<()> {
    drop_named(context, name, if_exists, false, disposal(purge))
}

pub fn drop_view(
    context: &mut Context,
    name: &tenon_hiveql::TableName,
    if_exists: bool,
) -> Result<()> {
    drop_named(context, name, if_exists, true, Disposal::Trash)
}

fn drop_named(
    context: &mut Context,
    written: &tenon_hiveql::TableName,
    if_exists: bool,
    is_view: bool,
    disposal: Disposal,
) -> Result<()> {
    let name = context.catalog.qualify(written);
    if !context.catalog.has_temporary(&name) && context.catalog.permanent(&name)?.is_none() {
        if if_exists {
            return Ok(());
        }
        let missing = context.catalog.require(&name).map(drop);
        return tolerate_missing(context, missing);
    }
    match context.catalog.require(&name).map(|entry| entry.is_view()) {
        Ok(found) if found != is_view && if_exists => {
            let kind = if found { "view" } else { "table" };
            context.activity.notice(format!("nothing was dropped: {name} is a {kind}"));
            Ok(())
        }
        Ok(true) if !is_view => invalid!("{name} is a view; use DROP VIEW"),
        Ok(false) if is_view => invalid!("{name} is a table; use DROP TABLE"),
        // Dropping is how one is rid of a table that cannot be read.
        _ => match remove(context, &name, disposal) {
            // Another process has dropped it first.
            Err(error @ Error::Invalid(_)) if context.catalog.permanent(&name)?.is_none() => {
                if if_exists {
                    Ok(())
                } else {
                    tolerate_missing(context, Err(error))
                }
            }
            removed => removed,
        },
    }
}

/// As in Hive, dropping what is not there is by default no error.
pub(super) fn tolerate_missing(context: &Context, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if context.settings.is_on(&IGNORE_MISSING_ON_DROP) => {
            context.activity.notice(format!("nothing was dropped: {error}"));
            Ok(())
        }
        other => other,
    }
}

/// Removes the table or view that a name leads to.
pub(super) fn remove(context: &mut Context, name: &TableName, disposal: Disposal) -> Result<()> {
    let was =
        context.catalog.require(name).map(|entry| (entry.snapshot.rows(), entry.details.kind));
    if context.catalog.take_temporary(name).is_none() {
        context.catalog.warehouse().drop_table(name, disposal)?;
    }
    match was {
        Ok((rows_removed, Kind::Stored)) => {
            let summary = WriteSummary { rows_added: 0, rows_removed };
            context.activity.record(Written::new(name, summary));
        }
        Ok((_, Kind::Folder(folder))) => {
            let path = folder.path.display();
            context.activity.notice(format!("the files of {name} stay in {path}"));
        }
        _ => {}
    }
    Ok(())
}

pub fn truncate(
    context: &Context,
    name: &tenon_hiveql::TableName,
    partition: &PartitionSpec,
) -> Result<()> {
    let table = context.catalog.get(name)?.stored_for("TRUNCATE")?;
    let (name, chosen) = (table.name.clone(), existing(&table, partition)?);
    let summary = table.into_table().truncate(|partition| chosen.admits(partition))?;
    context.activity.record(Written::new(name, summary));
    Ok(())
}
