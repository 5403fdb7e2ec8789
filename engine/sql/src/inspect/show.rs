//! SHOW.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::{ArrayRef, Int64Array};
use regex::{Regex, RegexBuilder};
use tenon_hiveql::{Listing, PartitionSpec, Show, escaped};
use tenon_storage::{ColumnType, TableName, Trashed, Value, Warehouse};

use super::declaration::create_statement;
use crate::catalog::Entry;
use crate::catalog::partition::PartitionFilter;
use crate::ddl::existing;
use crate::error::invalid;
use crate::query::LazyState;
use crate::session::{Context, Rows};
use crate::{Error, Result};

pub fn show(context: &Context, datafusion: &mut LazyState, show: Show) -> Result<Rows> {
    let catalog = &*context.catalog;
    match show {
        Show::Databases(like) => matching("database_name", catalog.warehouse().databases()?, like),
        Show::Functions(like) => matching("tab_name", datafusion.function_names(), like),
        Show::Tables(Listing { database, pattern }) => {
            let database = database.as_deref().unwrap_or(catalog.database());
            matching("tab_name", catalog.tables(database)?, pattern)
        }
        Show::Views(Listing { database, pattern }) => {
            let database = database.as_deref().unwrap_or(catalog.database());
            let mut names = catalog.tables(database)?;
            let entry = |name: &String| catalog.require(&TableName::new(database, name));
            names.retain(|name| entry(name).is_ok_and(|entry| entry.is_view()));
            matching("tab_name", names, pattern)
        }
        Show::Columns(table, like) => {
            let table = catalog.get(&table)?;
            let names = table.definition().all_columns().map(|column| column.name.clone());
            matching("field", names.collect(), like)
        }
        Show::Partitions(table, spec) => partitions(&catalog.get(&table)?, &spec),
        Show::Buckets(table, spec) => {
            buckets(&catalog.get(&table)?.stored_for("SHOW BUCKETS")?, &spec)
        }
        Show::Properties(table, key) => properties(&catalog.get(&table)?, key),
        Show::Trash => trash(catalog.warehouse()),
        Show::CreateTable(table) => {
            Rows::of_lines("createtab_stmt", create_statement(&catalog.get(&table)?).lines())
        }
    }
}

fn matching(heading: &str, mut names: Vec<String>, pattern: Option<String>) -> Result<Rows> {
    if let Some(pattern) = pattern.as_deref().map(wildcards).transpose()? {
        names.retain(|name| pattern.is_match(name));
    }
    Rows::of_lines(heading, names)
}

/// Hive's patterns have `*`, `.` and `|`. Hive 4's have `%`, which no name holds, so that works too.
fn wildcards(pattern: &str) -> Result<Regex> {
    let translate = |character: char| match character {
        '*' | '%' => ".*".into(),
        '.' | '|' => character.to_string(),
        _ => regex::escape(&character.to_string()),
    };
    let translated: String = pattern.replace(".*", "*").chars().map(translate).collect();
    let built = RegexBuilder::new(&format!("^({translated})$")).case_insensitive(true).build();
    built.map_err(|_| Error::invalid("the pattern is too long"))
}

fn partitions(table: &Entry, spec: &PartitionSpec) -> Result<Rows> {
    let columns = &table.definition().partition_columns;
    if columns.is_empty() {
        invalid!("{} is not a partitioned table", table.name);
    }
    let (chosen, all) = (PartitionFilter::matching(table, spec)?, table.partitions()?);
    let shown = all.iter().filter(|partition| chosen.admits(partition));
    // Hive lists them in the order of their names, so `m=10` comes before `m=2`.
    let mut names = Vec::from_iter(shown.map(|partition| partition.name(columns)));
    names.sort();
    Rows::of_lines("partition", names)
}

/// What one bucket holds, over all the chosen partitions.
#[derive(Clone, Copy, Default)]
pub struct BucketSize {
    pub rows: u64,
    pub bytes: u64,
    pub runs: u64,
}

/// Each bucket of the current count, and each of an older count that still has rows, by the count
/// and then the bucket's number.
pub fn bucket_sizes(
    table: &Entry,
    spec: &PartitionSpec,
) -> Result<BTreeMap<(u32, u32), BucketSize>> {
    let count_of =
        |layout: &tenon_storage::Layout| layout.bucketing.as_ref().map_or(1, |b| b.count);
    let (chosen, count) = (existing(table, spec)?, count_of(&table.definition().layout));
    let mut sizes = BTreeMap::from_iter((0..count).map(|at| ((count, at), BucketSize::default())));
    let partitions = table.snapshot.partitions().filter(|(partition, _)| chosen.admits(partition));
    for file in partitions.flat_map(|(_, files)| files) {
        let size = sizes.entry((count_of(&file.layout), file.bucket)).or_default();
        size.rows += file.rows;
        size.bytes += file.bytes;
        size.runs += 1;
    }
    Ok(sizes)
}

fn buckets(table: &Entry, spec: &PartitionSpec) -> Result<Rows> {
    let rows = bucket_sizes(table, spec)?.into_iter().map(|((count, bucket), size)| {
        [bucket.into(), size.rows, size.bytes, size.runs, count.into()]
    });
    let rows: Vec<[u64; 5]> = rows.collect();
    let column = |at: usize| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row[at] as i64)))
    };
    Rows::of_columns(
        ["bucket", "rows", "bytes", "runs", "out_of"].into_iter().zip((0..).map(column)),
    )
}

fn trash(warehouse: &Warehouse) -> Result<Rows> {
    let row = |Trashed { table, is_dropped, time, size }: Trashed| {
        let number = |number: Option<u64>| number.map_or(Value::Null, |it| Value::Int(it.into()));
        let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        [
            table.to_string().as_str().into(),
            if is_dropped { "table" } else { "rows" }.into(),
            number(Some(seconds * 1_000_000)),
            number(size.map(|size| size.rows)),
            number(size.map(|size| size.bytes)),
        ]
    };
    let (text, number) = (ColumnType::String, ColumnType::BigInt);
    let time = ("removed_at", ColumnType::Timestamp);
    let columns =
        [("tab_name", text), ("removed", text), time, ("rows", number), ("bytes", number)];
    Rows::of_values(columns, &Vec::from_iter(warehouse.trash()?.into_iter().map(row)))
}

fn properties(table: &Entry, key: Option<String>) -> Result<Rows> {
    let mut all = table.definition().properties.clone();
    all.extend(table.details.comment.clone().map(|comment| ("comment".into(), comment)));
    match key {
        Some(key) if let Some(value) = all.get(&key) => Rows::of_lines("prpt_value", [value]),
        Some(key) => invalid!("{} has no property '{key}'", table.name),
        None => {
            let rows = all.iter().map(|(key, value)| [escaped(key), escaped(value)]);
            Rows::of_text(["prpt_name", "prpt_value"], &Vec::from_iter(rows))
        }
    }
}
