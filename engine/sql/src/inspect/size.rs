//! How large a table's partitions are, and ANALYZE TABLE, which says so.

use tenon_hiveql::{Analyze, PartitionSpec};
use tenon_storage::Partition;

use crate::Result;
use crate::catalog::{Entry, Kind};
use crate::ddl::existing;
use crate::diagnose::unknown;
use crate::external::ExternalTable;
use crate::session::Context;
use crate::settings::LENIENT;

/// What one partition holds.
pub struct Size {
    pub partition: Partition,
    pub files: usize,
    pub bytes: u64,
    /// Unknown for files that would have to be read, and were not.
    pub rows: Option<u64>,
}

/// The size of each partition that a clause matches. With `scan`, other tools' files are read.
pub fn sizes(
    context: &Context,
    table: &Entry,
    spec: &PartitionSpec,
    scan: bool,
) -> Result<Vec<Size>> {
    let chosen = existing(table, spec)?;
    let Kind::Folder(_) = &table.details.kind else {
        let partitions =
            table.snapshot.partitions().filter(|(partition, _)| chosen.admits(partition));
        let size = |(partition, files): (&Partition, &[tenon_storage::DataFile])| Size {
            partition: partition.clone(),
            files: files.len(),
            bytes: files.iter().map(|file| file.bytes).sum(),
            rows: Some(files.iter().map(|file| file.rows).sum()),
        };
        return Ok(partitions.map(size).collect());
    };
    let external = ExternalTable::open(table, context.settings.is_on(&LENIENT))?;
    let partitions = external.partitions().iter().filter(|(partition, _)| chosen.admits(partition));
    let sizes = partitions.map(|(partition, contents)| {
        Ok(Size {
            partition: partition.clone(),
            files: contents.files.len(),
            bytes: contents.files.iter().map(|file| file.bytes).sum(),
            rows: scan.then(|| external.count(partition, context.activity)).transpose()?,
        })
    });
    sizes.collect()
}

/// The sums of some sizes, under Hive's names.
pub fn totals(sizes: &[Size]) -> Vec<(&'static str, u64)> {
    let files = sizes.iter().map(|size| size.files as u64).sum();
    let rows: Option<u64> = sizes.iter().map(|size| size.rows).sum();
    let bytes = sizes.iter().map(|size| size.bytes).sum();
    let all = [("numFiles", Some(files)), ("numRows", rows), ("totalSize", Some(bytes))];
    all.into_iter().filter_map(|(name, total)| Some((name, total?))).collect()
}

/// Every write keeps its own statistics, so there is nothing to store, only to report.
pub fn analyze(context: &Context, analyze: &Analyze) -> Result<()> {
    let table = context.catalog.get(&analyze.table)?.table_for("ANALYZE")?;
    let (name, definition) = (&table.name, table.definition());
    let known = Vec::from_iter(definition.all_columns().map(|column| &column.name));
    if let Some(column) = analyze.columns.iter().flatten().find(|column| !known.contains(column)) {
        return Err(unknown("column", column, &known));
    }
    let report = |subject: String, sizes: &[Size]| {
        let totals = totals(sizes).into_iter().map(|(name, total)| format!("{name}={total}"));
        context
            .activity
            .notice(format!("{subject} stats: [{}]", Vec::from_iter(totals).join(", ")));
    };
    let (sizes, columns) = (
        sizes(context, &table, &analyze.partition, !analyze.no_scan)?,
        &definition.partition_columns,
    );
    if analyze.partition.is_empty() {
        report(format!("Table {name}"), &sizes);
    } else {
        for one in sizes.chunks(1) {
            report(format!("Partition {name}{{{}}}", one[0].partition.name(columns)), one);
        }
    }
    if analyze.columns.is_some() {
        context.activity.notice(match table.details.kind {
            Kind::Stored => format!("DESC FORMATTED {name} column shows a column's statistics"),
            _ => "Tenon keeps no statistics of columns in files that other tools share".into(),
        });
    }
    Ok(())
}
