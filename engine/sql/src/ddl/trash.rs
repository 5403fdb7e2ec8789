//! RESTORE TABLE and PURGE TRASH.

use tenon_storage::{Disposal, TableName, WriteSummary};

use crate::Result;
use crate::catalog::{Entry, Kind};
use crate::error::invalid;
use crate::session::{Context, Written};
use crate::write::restore_files;

pub(super) fn disposal(purge: bool) -> Disposal {
    if purge { Disposal::Purge } else { Disposal::Trash }
}

pub fn restore(
    context: &Context,
    name: &tenon_hiveql::TableName,
    new_name: Option<&tenon_hiveql::TableName>,
) -> Result<()> {
    let (catalog, name) = (&context.catalog, context.catalog.qualify(name));
    match new_name {
        Some(new_name) => restore_dropped(context, &name, catalog.qualify(new_name)),
        None if let Some(table) = catalog.find(&name)? => restore_rows(context, table),
        None => restore_dropped(context, &name, name.clone()),
    }
}

fn restore_dropped(context: &Context, name: &TableName, to: TableName) -> Result<()> {
    let table = context.catalog.warehouse().restore_table(name, &to)?;
    // A table that was damaged when it was dropped is back all the same.
    let rows_added = table.snapshot().map_or(0, |snapshot| snapshot.rows());
    match rows_added {
        0 => context.activity.notice(format!("{to} is back")),
        _ => {
            context.activity.record(Written::new(to, WriteSummary { rows_added, rows_removed: 0 }))
        }
    }
    Ok(())
}

fn restore_rows(context: &Context, entry: Entry) -> Result<()> {
    let (name, is_folder) = (entry.name.clone(), matches!(entry.details.kind, Kind::Folder(_)));
    let table = entry.into_table();
    if table.trash()?.is_none() && table.warehouse().trash()?.iter().any(|it| it.table == name) {
        invalid!(
            "{name} has no rows in the trash, but an earlier table of its name is there. \
             RESTORE TABLE {name} AS another_name brings that back"
        );
    }
    let summary = if is_folder { restore_files(&table)? } else { table.restore()? };
    context.activity.record(Written::new(name, summary));
    Ok(())
}

pub fn purge_trash(context: &Context, only: Option<&tenon_hiveql::TableName>) -> Result<()> {
    let only = only.map(|name| context.catalog.qualify(name));
    let is_chosen = |name: &TableName| only.as_ref().is_none_or(|only| only == name);
    let warehouse = context.catalog.warehouse();
    let chosen = warehouse.trash()?.into_iter().filter(|trashed| is_chosen(&trashed.table));
    let bytes: u64 = chosen.filter_map(|trashed| Some(trashed.size?.bytes)).sum();
    warehouse.empty_trash(|name, _| is_chosen(name))?;
    warehouse.sweep();
    context.activity.notice(format!("deleted {bytes} bytes of trash"));
    Ok(())
}
