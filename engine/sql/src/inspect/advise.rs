//! ADVISE BUCKETS: a bucket count for a table, and the reasons for it.
//!
//! A bucket should fit a task's memory when decoded, which asks for at least
//! `expansion · partition size / memory` buckets, and its file should be worth opening, which asks
//! for at most `partition size / least file size`. Tables that are joined want counts that divide.

use tenon_hiveql::PartitionSpec;
use tenon_storage::limits::BUCKETS_MAX;
use tenon_storage::{Bucketing, ColumnType, HashVersion, Partition, gcd};

use super::layout_clause;
use super::show::bucket_sizes;
use super::size::sizes;
use crate::Result;
use crate::catalog::{Entry, FolderFormat, Kind};
use crate::error::invalid;
use crate::session::{Context, Rows};
use crate::settings::{ADVICE_FILE_SIZE, ADVICE_TASK_MEMORY};

/// How many times larger rows are taken to be in memory than in files that have not been read.
const TEXT_EXPANSION: f64 = 1.5;
const PARQUET_EXPANSION: f64 = 4.0;
/// A bucket with this many times the mean number of rows is worth a warning.
const SKEW_MIN: f64 = 2.0;

pub fn advise(
    context: &Context,
    name: &tenon_hiveql::TableName,
    spec: &PartitionSpec,
    joined: &[tenon_hiveql::TableName],
) -> Result<Rows> {
    let table = context.catalog.get(name)?.table_for("ADVISE BUCKETS")?;
    let mut advice = Advice { table: &table, buckets: 1, reasons: Vec::new() };
    advice.by_size(context, spec)?;
    if table.details.kind == Kind::Stored {
        advice.on_skew(spec)?;
    }
    let joined = joined.iter().map(|name| context.catalog.get(name)?.table_for("ADVISE BUCKETS"));
    advice.by_joins(&joined.collect::<Result<Vec<_>>>()?);
    advice.conclude();
    advice.reasons.insert(0, ["buckets".into(), advice.buckets.to_string()]);
    Rows::of_text(["topic", "advice"], &advice.reasons)
}

struct Advice<'a> {
    table: &'a Entry,
    buckets: u32,
    reasons: Vec<[String; 2]>,
}

impl Advice<'_> {
    fn say(&mut self, topic: &str, text: String) {
        self.reasons.push([topic.into(), text]);
    }

    fn by_size(&mut self, context: &Context, spec: &PartitionSpec) -> Result<()> {
        let mut sizes = sizes(context, self.table, spec, false)?;
        sizes.retain(|size| size.bytes > 0);
        sizes.sort_by_key(|size| size.bytes);
        let (Some(largest), Some(median)) = (sizes.last(), sizes.get(sizes.len() / 2)) else {
            invalid!("{} has no rows to judge by; load a typical partition first", self.table.name);
        };
        let (stored, typical) = (megabytes(largest.bytes), megabytes(median.bytes));
        let text = match sizes.len() {
            1 => format!("the rows take {stored}"),
            count => format!(
                "the largest of {count} partitions takes {stored}, and the median {typical}"
            ),
        };
        self.say("size", text);

        let engine = context.activity.engine();
        let share = (engine.memory().capacity() / engine.threads()).max(1) as u64;
        let memory = context.settings.bytes(&ADVICE_TASK_MEMORY).unwrap_or(share);
        let expansion = self.expansion(&largest.partition, largest.bytes)?;
        let least = (expansion * largest.bytes as f64 / memory as f64).ceil().max(1.0) as u64;
        self.say("memory", format!(
            "rows are {expansion:.1} times as large in memory, and a task has {} ({}), so it takes \
             at least {least} for a bucket to fit",
            megabytes(memory), ADVICE_TASK_MEMORY.name
        ));

        let file = context.settings.bytes(&ADVICE_FILE_SIZE).unwrap_or(1);
        let most = (median.bytes / file).max(1);
        self.say(
            "file size",
            format!(
                "files should be at least {} ({}), which allows at most {most}",
                megabytes(file),
                ADVICE_FILE_SIZE.name
            ),
        );

        // Powers of two divide one another, so tables advised apart still line up.
        let is_sorted = !self.table.definition().layout.order.is_empty();
        let (count, why) = match (least.next_power_of_two(), 1 << most.ilog2()) {
            (least, most) if least <= most => (least, "the least power of two that meets both"),
            (_, most) if is_sorted => {
                (most, "file size wins, since a merge of sorted buckets needs next to no memory")
            }
            (least, _) => (least, "memory wins, since a join hashes buckets that are not sorted"),
        };
        self.buckets = count.min(BUCKETS_MAX.into()) as u32;
        self.say("choice", format!("{}: {why}", self.buckets));
        Ok(())
    }

    /// How many times larger a partition is in memory than on disk.
    fn expansion(&self, partition: &Partition, bytes: u64) -> Result<f64> {
        Ok(match &self.table.details.kind {
            Kind::Folder(folder) if folder.format == FolderFormat::Text => TEXT_EXPANSION,
            Kind::Folder(_) => PARQUET_EXPANSION,
            _ => {
                let scan = self.table.snapshot.scan().partition(partition.clone());
                let stored = scan.columns(0..self.table.definition().columns.len());
                stored.source()?.bytes() as f64 / bytes as f64
            }
        })
    }

    fn on_skew(&mut self, spec: &PartitionSpec) -> Result<()> {
        let Some(bucketing) = &self.table.definition().layout.bucketing else { return Ok(()) };
        let sizes = bucket_sizes(self.table, spec)?;
        let current = sizes.range((bucketing.count, 0)..=(bucketing.count, u32::MAX));
        let current = Vec::from_iter(current.map(|((_, bucket), size)| (size.rows, *bucket)));
        let total: u64 = current.iter().map(|(rows, _)| rows).sum();
        let Some((rows, bucket)) =
            current.iter().max().filter(|_| total > 0 && bucketing.count > 1)
        else {
            return Ok(());
        };
        let ratio = *rows as f64 * f64::from(bucketing.count) / total as f64;
        let verdict = match (ratio < SKEW_MIN, bucketing.version) {
            (true, _) => "which is even enough",
            (false, HashVersion::V1) => {
                "and more buckets never split a key. If no key is that common, the keys follow a \
                 pattern that TBLPROPERTIES ('bucketing_version'='2') would scatter"
            }
            (false, HashVersion::V2) => "and more buckets never split a key",
        };
        self.say(
            "skew",
            format!("bucket {bucket} has {ratio:.1} times the mean number of rows, {verdict}"),
        );
        Ok(())
    }

    fn by_joins(&mut self, joined: &[Entry]) {
        let own = hashing(self.table);
        let mut shared = 0;
        for other in joined {
            let name = &other.name;
            let text = match (hashing(other), &own) {
                (None, _) => {
                    format!("{name} has no buckets that a join can rely on; bucket it alike")
                }
                (Some((theirs, types)), Some((ours, own_types)))
                    if types != *own_types || theirs.version != ours.version =>
                {
                    format!(
                        "{name} hashes other types or with another version, so no count lines up"
                    )
                }
                (Some((theirs, _)), _) => {
                    shared = gcd(shared, theirs.count);
                    format!("{name} has {} buckets", theirs.count)
                }
            };
            self.say("join", text);
        }
        if shared > 0 {
            let divisor = (self.buckets..=shared).find(|count| shared.is_multiple_of(*count));
            let multiple = self.buckets.next_multiple_of(shared).min(BUCKETS_MAX / shared * shared);
            self.buckets = divisor.unwrap_or(multiple);
            let why = format!("the nearest count that divides {shared} or is a multiple of it");
            self.say("choice", format!("{}: {why}", self.buckets));
        }
    }

    fn conclude(&mut self) {
        let (name, buckets) = (&self.table.name, self.buckets);
        let mut advised = self.table.definition().clone();
        let is_stored = self.table.details.kind == Kind::Stored;
        let layout = match &mut advised.layout.bucketing {
            Some(bucketing) if is_stored && bucketing.count == buckets => {
                return self.say("to do", format!("nothing: {name} has this count already"));
            }
            Some(bucketing) => {
                bucketing.count = buckets;
                layout_clause(&advised).unwrap_or_default()
            }
            None => format!("CLUSTERED BY (key) SORTED BY (key) INTO {buckets} BUCKETS"),
        };
        self.say(
            "to do",
            match is_stored {
                true => format!("ALTER TABLE {name} {layout}; ALTER TABLE {name} COMPACT;"),
                false => format!("CREATE TABLE {name}_bucketed {layout} AS SELECT * FROM {name};"),
            },
        );
    }
}

/// How a table in Tenon's format is bucketed, and the types that it hashes.
fn hashing(table: &Entry) -> Option<(&Bucketing, Vec<ColumnType>)> {
    let definition = table.definition();
    let bucketing =
        definition.layout.bucketing.as_ref().filter(|_| table.details.kind == Kind::Stored)?;
    let positions = bucketing.columns.iter().filter_map(|id| definition.position_of_id(*id));
    Some((bucketing, positions.map(|at| definition.columns[at].column_type).collect()))
}

fn megabytes(bytes: u64) -> String {
    match bytes {
        ..100_000 => format!("{bytes} bytes"),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
