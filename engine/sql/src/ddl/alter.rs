//! ALTER TABLE. Only COMPACT touches a stored row.

use std::sync::Arc;

use tenon_hiveql::{ColumnPosition, PartitionSpec, TableChange};
use tenon_storage::TableDefinition;

use super::create::{add_columns, cluster, column_type};
use super::trash::disposal;
use super::{partitions, properties};
use crate::catalog::{Details, Entry, Folder, FolderFormat, Kind};
use crate::diagnose::unknown;
use crate::error::invalid;
use crate::files::RowFormat;
use crate::session::{Context, Written};
use crate::{Error, Result};

pub fn alter_table(
    context: &mut Context,
    name: &tenon_hiveql::TableName,
    change: TableChange,
) -> Result<()> {
    let table = context.catalog.get(name)?.table_for("ALTER TABLE")?;
    match change {
        TableChange::Rename(to) => rename(context, table, &to),
        TableChange::Compact(partition) => compact(context, table, &partition),
        TableChange::AddPartitions { partitions, if_not_exists } => {
            partitions::add(context, table, &partitions, if_not_exists)
        }
        TableChange::DropPartitions { filters, if_exists, purge } => {
            partitions::drop(context, table, &filters, if_exists, disposal(purge))
        }
        TableChange::AddColumns(columns) => {
            edit(table, |definition, details| add_columns(definition, details, &columns, false))
        }
        TableChange::RenameColumn { old, new } => edit(table, |definition, details| {
            rename_column(context, definition, details, &old, new).map(drop)
        }),
        TableChange::ChangeColumn { old, new, position } => edit(table, |definition, details| {
            let at = rename_column(context, definition, details, &old, new.name.clone())?;
            check_unchanged(definition, at, &new, position)?;
            let comment = new.comment.map(|comment| (definition.columns[at].id, comment));
            details.column_comments.extend(comment);
            Ok(())
        }),
        TableChange::SetProperties(new) => {
            edit(table, |definition, details| properties::set(definition, details, new))
        }
        TableChange::UnsetProperties { keys, if_exists } => edit(table, |definition, details| {
            properties::unset(definition, details, &keys, if_exists)
        }),
        TableChange::Cluster(bucketing) => {
            let (name, has_rows) = (table.name.clone(), table.snapshot.rows() > 0);
            edit(table, |definition, _| cluster(definition, &bucketing))?;
            if has_rows {
                context.activity.notice(format!(
                    "new rows get this layout. ALTER TABLE {name} COMPACT gives it to the old ones"
                ));
            }
            Ok(())
        }
        TableChange::NotClustered => edit(table, |definition, _| {
            definition.layout = Default::default();
            Ok(())
        }),
        TableChange::NotSorted => edit(table, |definition, _| {
            definition.layout.order.clear();
            Ok(())
        }),
    }
}

pub(super) fn edit(
    table: Entry,
    change: impl FnOnce(&mut TableDefinition, &mut Details) -> Result<()>,
) -> Result<()> {
    Details::alter(&table.into_table(), change)
}

pub(super) fn rename(
    context: &mut Context,
    table: Entry,
    to: &tenon_hiveql::TableName,
) -> Result<()> {
    let catalog = &mut *context.catalog;
    let to = catalog.qualify(to);
    catalog.require_database(&to.database)?;
    if catalog.has_temporary(&to) || catalog.permanent(&to)?.is_some() {
        invalid!("table {to} already exists");
    }
    match catalog.take_temporary(&table.name) {
        Some(temporary) => catalog.add_temporary(to, temporary),
        None => catalog.warehouse().rename_table(&table.name, to)?,
    }
    Ok(())
}

/// Renames a stored column, and returns its position.
fn rename_column(
    context: &Context,
    definition: &mut TableDefinition,
    details: &Details,
    old: &str,
    new: String,
) -> Result<usize> {
    let known = Vec::from_iter(definition.columns.iter().map(|column| &column.name));
    let at = definition.position(old).map_err(|_| unknown("column", old, &known))?;
    let Some(column) = definition.columns.get_mut(at) else {
        invalid!("{old} is a partition column, which names folders and cannot be changed");
    };
    if old != new
        && let Kind::Folder(Folder { format, .. }) = details.kind
        && (format != FolderFormat::Text || details.row_format == RowFormat::Json)
    {
        context.activity.notice(format!(
            "the files' columns are found by name, so {new} is NULL in files that call it {old}"
        ));
    }
    column.name = new;
    Ok(at)
}

/// Refuses what CHANGE COLUMN could only do by rewriting or misreading the stored rows.
fn check_unchanged(
    definition: &TableDefinition,
    at: usize,
    new: &tenon_hiveql::Column,
    position: Option<ColumnPosition>,
) -> Result<()> {
    let old_type = definition.columns[at].column_type;
    let stays = match position {
        None => true,
        Some(ColumnPosition::First) => at == 0,
        Some(ColumnPosition::After(other)) => definition.position(&other)? + 1 == at,
    };
    let refused = match (column_type(new.column_type) == old_type, stays) {
        (true, true) => return Ok(()),
        (false, _) => format!("changing the type of {} from {old_type}", new.name),
        (_, false) => format!("moving {} with FIRST or AFTER", new.name),
    };
    Err(Error::Unsupported(format!(
        "{refused} is not supported. Copy the table with CREATE TABLE ... AS SELECT"
    )))
}

fn compact(context: &Context, table: Entry, partition: &PartitionSpec) -> Result<()> {
    let table = table.stored_for("COMPACT")?;
    let (name, chosen) = (table.name.clone(), partitions::existing(&table, partition)?);
    let summary =
        table.into_table().compact(|partition| chosen.admits(partition), &Arc::default())?;
    if summary == Default::default() {
        context.activity.notice(format!("{name} already has one run for each bucket"));
    }
    context.activity.record(Written::new(name, summary));
    Ok(())
}
