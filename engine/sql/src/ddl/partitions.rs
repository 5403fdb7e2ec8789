//! Adding, dropping and recovering partitions.

use std::collections::BTreeSet;

use tenon_hiveql::{PartitionSpec, PartitionTest};
use tenon_storage::{Disposal, Partition};

use super::alter::edit;
use super::create::location_of;
use super::drop::tolerate_missing;
use crate::catalog::partition::{self, PartitionFilter, PartitionText, from_text, to_text};
use crate::catalog::{Entry, Folder, Kind};
use crate::error::invalid;
use crate::external::ExternalTable;
use crate::session::{Context, Written};
use crate::{Error, Result};

pub(super) fn add(
    context: &Context,
    table: Entry,
    specs: &[(PartitionSpec, Option<String>)],
    if_not_exists: bool,
) -> Result<()> {
    let columns = table.definition().partition_columns.clone();
    // A folder that was merely found does not count: Hive's scripts add those by name.
    let known: BTreeSet<Partition> = match &table.details.kind {
        Kind::Folder(folder) => {
            let added = folder.added.iter().map(|(text, _)| from_text(&columns, text, false));
            added.collect::<Result<_>>()?
        }
        _ if specs.iter().any(|(_, location)| location.is_some()) => invalid!(
            "a partition of {}, which is in Tenon's format, cannot have a LOCATION. Use LOAD \
             DATA LOCAL INPATH ... INTO TABLE ... PARTITION (...) to copy its files in",
            table.name
        ),
        _ => table.partitions()?.into_iter().collect(),
    };
    let mut new = Vec::new();
    for (spec, location) in specs {
        let partition = partition::named(&table, spec)?;
        let text = to_text(&columns, &partition)?;
        let exists = known.contains(&partition);
        if exists && !if_not_exists {
            let name = partition.name(&columns);
            invalid!("partition {name} already exists; add IF NOT EXISTS if that is fine");
        }
        if !exists {
            new.push((partition, text, location));
        }
    }
    let Kind::Folder(folder) = &table.details.kind else {
        let new = Vec::from_iter(new.into_iter().map(|(partition, ..)| partition));
        return Ok(table.into_table().add_partitions(&new)?);
    };
    let locate = |location: &String| match location.contains(":/") {
        true => location_of(context, location),
        // As in Hive, a relative path starts at the table's folder.
        false => location_of(context, &folder.path.join(location).to_string_lossy()),
    };
    let located =
        new.into_iter().map(|(_, text, at)| Ok((text, at.as_ref().map(locate).transpose()?)));
    let located: Vec<_> = located.collect::<Result<_>>()?;
    edit_folder(table, |folder| folder.add(located))
}

pub(super) fn drop(
    context: &Context,
    table: Entry,
    filters: &[Vec<PartitionTest>],
    if_exists: bool,
    disposal: Disposal,
) -> Result<()> {
    let filters = filters.iter().map(|tests| PartitionFilter::new(&table, tests));
    let filters: Vec<_> = filters.collect::<Result<_>>()?;
    let (name, all) = (table.name.clone(), table.partitions()?);
    if !if_exists && filters.iter().any(|filter| filter.among(&all).next().is_none()) {
        tolerate_missing(context, Err(no_match(&table)))?;
    }
    let dropped: BTreeSet<_> = filters.iter().flat_map(|filter| filter.among(&all)).collect();
    // A partition that another statement has added meanwhile is not among those seen here.
    let chosen = |partition: &Partition| match all.binary_search(partition) {
        Ok(_) => dropped.contains(partition),
        Err(_) => filters.iter().any(|filter| filter.admits(partition)),
    };
    let columns = table.definition().partition_columns.clone();
    let fate = if let Kind::Folder(_) = table.details.kind {
        let texts = dropped.iter().map(|partition| to_text(&columns, partition));
        let texts: BTreeSet<_> = texts.collect::<Result<_>>()?;
        edit_folder(table, |folder| {
            folder.added.retain(|(added, _)| !texts.contains(added));
            folder.dropped.extend(texts);
        })?;
        "; its files stay"
    } else {
        let summary = table.into_table().drop_partitions(chosen, disposal)?;
        context.activity.record(Written::new(name, summary));
        ""
    };
    for partition in dropped {
        context
            .activity
            .notice(format!("dropped the partition {}{fate}", partition.name(&columns)));
    }
    Ok(())
}

/// MSCK REPAIR TABLE.
pub fn repair(
    context: &Context,
    name: &tenon_hiveql::TableName,
    add: bool,
    drop: bool,
) -> Result<()> {
    let table = context.catalog.get(name)?.table_for("MSCK")?;
    let columns = table.definition().partition_columns.clone();
    let (Kind::Folder(_), [_, ..]) = (&table.details.kind, &columns[..]) else {
        let name = &table.name;
        context
            .activity
            .notice(format!("{name} has no partition folders for other tools to change"));
        return Ok(());
    };
    let (known, found) = (table.partitions()?, ExternalTable::discover(&table, false)?);
    let (mut present, mut gone) = (Vec::new(), BTreeSet::<PartitionText>::new());
    for (partition, contents) in found.partitions() {
        let (name, text) = (partition.name(&columns), to_text(&columns, partition)?);
        let (exists, is_known) =
            (contents.folders[0].exists(), known.binary_search(partition).is_ok());
        match (exists, is_known) {
            (true, true) if add => present.push((text, None)),
            (true, false) if add => {
                context.activity.notice(format!("added the partition {name}"));
                present.push((text, None));
            }
            (true, false) => context.activity.notice(format!("{name} is not in the table")),
            (false, _) if drop => {
                context.activity.notice(format!("dropped the partition {name}"));
                gone.insert(text);
            }
            (false, _) => context.activity.notice(format!("{name} has no folder")),
            (true, true) => {}
        }
    }
    edit_folder(table, |folder| {
        folder.added.retain(|(added, _)| !gone.contains(added));
        folder.add(present);
    })
}

/// The filter for a PARTITION clause, which must match a partition unless it is empty.
pub fn existing(table: &Entry, spec: &PartitionSpec) -> Result<PartitionFilter> {
    let filter = PartitionFilter::matching(table, spec)?;
    match spec.is_empty() || table.partitions()?.iter().any(|known| filter.admits(known)) {
        true => Ok(filter),
        false => Err(no_match(table)),
    }
}

fn no_match(table: &Entry) -> Error {
    let name = &table.name;
    Error::invalid(format!("{name} has no such partition; SHOW PARTITIONS {name} lists them"))
}

fn edit_folder(table: Entry, change: impl FnOnce(&mut Folder)) -> Result<()> {
    edit(table, |_, details| {
        if let Kind::Folder(folder) = &mut details.kind {
            change(folder);
        }
        Ok(())
    })
}
