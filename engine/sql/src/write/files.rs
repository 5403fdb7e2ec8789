//! Writing a LOCATION or DIRECTORY: a file for each bucket of each partition, as Hive would.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use tenon_storage::{
    Arrangement, Chunk, ColumnType, Key, OrderedBy, Partition, Shuffle, Source, Value, Worker,
    WriteSummary, chain, limit_fan_in, merge_sorted,
};

use super::publish::{Areas, StagedFiles};
use super::target::{DirectoryWrite, TableWrite, Target};
use crate::Result;
use crate::external::{ExternalTable, count_rows};
use crate::files::{FileFormat, FileWriter, Purpose, ReadOptions, list_folder, plan_splits};
use crate::session::{Activity, lock};

/// Takes rows, which have the partition columns last, from any number of threads.
pub struct FolderWriter {
    route: Route,
    rows: AtomicU64,
    stage: Stage,
}

enum Route {
    /// All rows go to one file, in the order of their coming.
    Direct(Box<Mutex<FileWriter>>),
    /// Rows are dealt into buckets, and sorted by partition and then as the table says.
    Shuffled { shuffle: Box<Shuffle>, order: Vec<OrderedBy>, seen: Mutex<HashSet<Box<[u8]>>> },
}

/// The new files, hidden until they are published.
struct Stage {
    /// The columns that files hold.
    schema: SchemaRef,
    format: FileFormat,
    areas: Areas,
}

impl FolderWriter {
    pub fn for_directory(write: &DirectoryWrite) -> Result<Self> {
        let stage = Stage::new(&write.path, write.schema.clone(), write.format.clone());
        let route = Route::Direct(Box::new(Mutex::new(stage.create(&write.path, 0)?)));
        Ok(Self { route, rows: AtomicU64::new(0), stage })
    }

    pub fn for_table(
        write: &TableWrite,
        external: &ExternalTable,
        activity: &Activity,
    ) -> Result<Self> {
        let (definition, folder) = (external.definition(), external.folder());
        let (whole, stored) = (definition.schema(), definition.columns.len());
        let text = write.table.details.text_format(&definition.properties)?;
        let format = folder.format.for_writing(text)?;
        let stage =
            Stage::new(&folder.path, Arc::new(Schema::new(&whole.fields()[..stored])), format);
        let mut arrangement = Arrangement::of(&definition.layout, definition);
        let route = match write.static_partition() {
            Some(only) if arrangement == Arrangement::default() => {
                Route::Direct(Box::new(Mutex::new(stage.create(&external.folders(&only)[0], 0)?)))
            }
            only => {
                let dynamic = (stored..whole.fields().len()).filter(|_| only.is_none());
                let by_partition =
                    dynamic.map(|at| OrderedBy { columns: vec![at], descending: false });
                arrangement.order.splice(..0, by_partition);
                let order = arrangement.order.clone();
                let shuffle = Shuffle::new(activity.engine(), whole, arrangement, &Arc::default())?;
                Route::Shuffled { shuffle: Box::new(shuffle), order, seen: Mutex::default() }
            }
        };
        Ok(Self { route, rows: AtomicU64::new(0), stage })
    }

    pub fn write(&self, batch: &RecordBatch) -> Result<()> {
        self.rows.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
        match &self.route {
            Route::Direct(file) => lock(file).write(&self.stage.stored_part(batch)?),
            Route::Shuffled { shuffle, seen, .. } => {
                note_distinct(&batch.columns()[self.stage.schema.fields().len()..], seen)?;
                Ok(shuffle.push(&Chunk::of_arrays(batch.columns().into(), batch.num_rows()))?)
            }
        }
    }

    /// How many partitions the rows so far belong to.
    pub fn partition_count(&self) -> usize {
        match &self.route {
            Route::Direct(_) => 1,
            Route::Shuffled { seen, .. } => lock(seen).len(),
        }
    }

    /// Completes every file.
    pub fn finish(self, target: Target, activity: &Activity) -> Result<StagedFiles> {
        let Self { route, rows, stage } = self;
        let dealt = match route {
            Route::Direct(file) => {
                file.into_inner().expect("no writer panicked").finish()?;
                None
            }
            Route::Shuffled { shuffle, order, .. } => Some((shuffle.finish()?, order)),
        };
        let mut summary = WriteSummary { rows_added: rows.into_inner(), rows_removed: 0 };
        let table = match target {
            Target::Table(write) => {
                let external = write.external.as_ref().expect("the table is a folder of files");
                let mut partitions = BTreeSet::from_iter(write.static_partition());
                if let Some((rows, order)) = dealt {
                    let buckets = Buckets { stage: &stage, table: external, order };
                    buckets.write(rows, &mut partitions, activity)?;
                }
                for partition in partitions.iter().filter(|_| write.overwrite) {
                    external
                        .folders(partition)
                        .iter()
                        .try_for_each(|at| stage.areas.replace(at))?;
                    // Files that cannot be read are no reason not to replace them.
                    summary.rows_removed += external.count(partition, activity).unwrap_or(0);
                }
                Some((write, partitions))
            }
            Target::Directory(_) => {
                summary.rows_removed = stage.count_old_lines(activity)?;
                stage.areas.replace(stage.areas.root())?;
                None
            }
        };
        Ok(StagedFiles { areas: stage.areas, summary, table })
    }
}

/// Adds the distinct rows of some columns to a set.
fn note_distinct(columns: &[ArrayRef], seen: &Mutex<HashSet<Box<[u8]>>>) -> Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    let rows = RowConverter::new(fields.collect())?.convert_columns(columns)?;
    let distinct: HashSet<&[u8]> = rows.iter().map(|row| row.data()).collect();
    lock(seen).extend(distinct.into_iter().map(Box::from));
    Ok(())
}

/// Turns shuffled rows into a table's files.
struct Buckets<'a> {
    stage: &'a Stage,
    table: &'a ExternalTable,
    order: Vec<OrderedBy>,
}

impl Buckets<'_> {
    /// Adds the rows' partitions to `partitions`, and gives each of those a file for every bucket.
    fn write(
        &self,
        rows: Source,
        partitions: &mut BTreeSet<Partition>,
        activity: &Activity,
    ) -> Result<()> {
        let mut runs = BTreeMap::<u32, Vec<_>>::new();
        rows.runs.into_iter().for_each(|run| runs.entry(run.bucket()).or_default().push(run));
        let written = Mutex::new(BTreeSet::new());
        activity.in_parallel(runs.into_iter().collect(), |(bucket, runs), worker| {
            let runs = Source { schema: rows.schema.clone(), runs };
            let filled = self.write_bucket(bucket, runs, worker)?;
            lock(&written).extend(filled.into_iter().map(|partition| (partition, bucket)));
            Ok(())
        })?;

        let written = lock(&written);
        partitions.extend(written.iter().map(|(partition, _)| partition.clone()));
        let bucketing = self.table.definition().layout.bucketing.as_ref();
        let buckets = 0..bucketing.map_or(1, |bucketing| bucketing.count);
        let all = partitions.iter().flat_map(|p| buckets.clone().map(|bucket| (p.clone(), bucket)));
        let empty = all.filter(|file| !written.contains(file)).collect();
        activity
            .in_parallel(empty, |(partition, bucket), _| self.create(&partition, bucket)?.finish())
    }

    /// Merges one bucket's runs, and starts a file at each new partition. Returns the partitions.
    fn write_bucket(
        &self,
        bucket: u32,
        runs: Source,
        worker: &mut Worker,
    ) -> Result<Vec<Partition>> {
        let is_ordered = !self.order.is_empty();
        let Source { schema, runs } = match is_ordered {
            true => limit_fan_in(runs, &self.order, &Arc::default(), worker)?,
            false => runs,
        };
        let streams = runs.iter().map(|run| run.open(&Key::all(), 1).map(chain));
        let streams = streams.collect::<Result<_, _>>()?;
        let mut merged = match is_ordered {
            true => merge_sorted(streams, &self.order, schema.fields().len()),
            false => chain(streams),
        };

        let (mut partitions, mut file) = (Vec::new(), None::<FileWriter>);
        while let Some(chunk) = merged.next(worker)? {
            worker.engine().check_cancelled()?;
            let batch = chunk.to_batch(&schema)?;
            let keys = &batch.columns()[self.stage.schema.fields().len()..];
            let stretches = match keys.is_empty() {
                true => Vec::from_iter((!chunk.is_empty()).then(|| 0..chunk.len())),
                false => arrow::compute::partition(keys)?.ranges(),
            };
            for rows in stretches {
                let partition =
                    Partition(keys.iter().map(|key| Value::at(key, rows.start)).collect());
                if partitions.last() != Some(&partition) {
                    file.replace(self.create(&partition, bucket)?)
                        .map(FileWriter::finish)
                        .transpose()?;
                    partitions.push(partition);
                }
                let rows = self.stage.stored_part(&batch.slice(rows.start, rows.len()))?;
                file.as_mut().expect("a partition has a file").write(&rows)?;
            }
        }
        file.map(FileWriter::finish).transpose()?;
        Ok(partitions)
    }

    fn create(&self, partition: &Partition, bucket: u32) -> Result<FileWriter> {
        self.stage.create(&self.table.folders(partition)[0], bucket)
    }
}

impl Stage {
    fn new(root: &Path, schema: SchemaRef, format: FileFormat) -> Self {
        Self { schema, format, areas: Areas::new(root) }
    }

    fn stored_part(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = &batch.columns()[..self.schema.fields().len()];
        Ok(RecordBatch::try_new(self.schema.clone(), columns.into())?)
    }

    fn create(&self, folder: &Path, bucket: u32) -> Result<FileWriter> {
        let path = self.areas.file(&folder.join(format!("{bucket:06}_0")))?;
        FileWriter::create(&path, self.schema.clone(), &self.format)
    }

    fn count_old_lines(&self, activity: &Activity) -> Result<u64> {
        let any_column = Arc::new(Schema::new([ColumnType::String.field("line")].to_vec()));
        let mut options = ReadOptions::new(any_column);
        (options.purpose, options.lenient) = (Purpose::Scan, true);
        options.projection = Some(Vec::new());
        if let FileFormat::Text(text) = &self.format {
            options.text = text.clone();
        }
        let old = plan_splits(&list_folder(self.areas.root())?, &options);
        Ok(old.and_then(|old| count_rows(old, activity)).unwrap_or(0))
    }
}
