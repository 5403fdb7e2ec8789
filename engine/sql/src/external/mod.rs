//! Tables that are a folder of text, Parquet or ORC files which other tools share.
//!
//! Their partitions are the `col=value` folders that hold files, plus those that were added by
//! name and less those that were dropped.

mod by_path;
mod replaced;
mod scan;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_storage::{Partition, Snapshot, TableDefinition, TableName};
use tenon_text::Keeper;

pub use self::by_path::FilesByPath;
use self::replaced::KeptFor;
pub use self::replaced::{Keeping, Replaced};
pub use self::scan::share_out;
use crate::catalog::partition::{from_text, to_text};
use crate::catalog::{Details, Entry, Folder, FolderFormat, Kind};
use crate::files::{DataFile, Purpose, ReadOptions, Split, confirm, list_folder, plan_splits};
use crate::session::Activity;
use crate::{Error, Result};

/// Hive's table property that says whether folders become partitions by themselves.
const DISCOVER_PARTITIONS: &str = "discover.partitions";

/// A folder table's files at one moment.
#[derive(Debug)]
pub struct ExternalTable {
    name: TableName,
    definition: TableDefinition,
    folder: Folder,
    options: ReadOptions,
    partitions: BTreeMap<Partition, Contents>,
}

/// What one partition holds.
#[derive(Debug, Default)]
pub struct Contents {
    /// New files go in the first. There can be several, as `month=1` and `month=01`.
    pub folders: Vec<PathBuf>,
    pub files: Vec<DataFile>,
}

impl ExternalTable {
    /// Lists the files of a table's partitions.
    pub fn open(entry: &Entry, lenient: bool) -> Result<Self> {
        Self::between_commits(entry, |newest, folder| Self::of(entry, folder, lenient, newest))
    }

    /// Like [`open`](Self::open), but with every partition that has a folder, dropped or not.
    pub fn discover(entry: &Entry, lenient: bool) -> Result<Self> {
        Self::between_commits(entry, |newest, folder| {
            let folder = Folder { dropped: Default::default(), ..folder };
            Self::list(entry, &folder, lenient, true, newest)
        })
    }

    /// Lists the files for a caller that holds off commits, and has the newest `folder`.
    pub fn of(entry: &Entry, folder: Folder, lenient: bool, reader: &Snapshot) -> Result<Self> {
        let discover = entry.definition().properties.get(DISCOVER_PARTITIONS);
        let discover = discover.is_none_or(|value| !value.eq_ignore_ascii_case("false"));
        Self::list(entry, &folder, lenient, discover, reader)
    }

    fn between_commits(
        entry: &Entry,
        list: impl FnOnce(&Snapshot, Folder) -> Result<Self>,
    ) -> Result<Self> {
        let table = entry.snapshot.table();
        table.between_commits(|newest| {
            list(&newest, settled_folder(Details::of(newest.definition(), table.warehouse())?)?)
        })?
    }

    fn list(
        entry: &Entry,
        folder: &Folder,
        lenient: bool,
        discover: bool,
        reader: &Snapshot,
    ) -> Result<Self> {
        let definition = entry.definition().clone();
        let mut table = Self {
            name: entry.name.clone(),
            folder: folder.clone(),
            options: read_options(entry, Purpose::Scan, lenient)?,
            partitions: BTreeMap::new(),
            definition,
        };
        let columns = &table.definition.partition_columns;
        let mut found = table.find_partitions()?;
        for (text, location) in &folder.added {
            let partition = from_text(columns, text, false)?;
            let contents = match (found.remove(&partition), location) {
                (_, Some(own)) => Contents { folders: vec![own.clone()], files: list_folder(own)? },
                (Some(contents), None) => contents,
                (None, None) => {
                    Contents { folders: vec![table.usual_folder(&partition)], files: Vec::new() }
                }
            };
            table.partitions.insert(partition, contents);
        }
        for text in &folder.dropped {
            found.remove(&from_text(columns, text, false)?);
        }
        if discover || columns.is_empty() {
            table.partitions.append(&mut found);
        }
        let keeper: Arc<dyn Keeper> = Arc::new(KeptFor(reader.clone()));
        let files = table.partitions.values_mut().flat_map(|contents| &mut contents.files);
        files.for_each(|file| file.keeper = Some(keeper.clone()));
        Ok(table)
    }

    /// The files under the table's folder, by partition. As in Hive, others do not count.
    fn find_partitions(&self) -> Result<BTreeMap<Partition, Contents>> {
        let (root, columns) = (&self.folder.path, &self.definition.partition_columns);
        let elsewhere: HashSet<_> =
            self.folder.added.iter().flat_map(|(_, own)| own.as_deref()).collect();
        let mut partitions = BTreeMap::<_, Contents>::new();
        for file in list_folder(root)? {
            let names = file.partition.iter().map(|(name, _)| name).take(columns.len());
            let depth = file.path.iter().count() - root.iter().count();
            let folder = file.path.ancestors().nth(depth.saturating_sub(columns.len()));
            let Some(folder) = folder.filter(|folder| is_partition_path(root, folder)) else {
                continue;
            };
            if !names.eq(columns.iter().map(|column| &column.name))
                || file.path.ancestors().any(|above| elsewhere.contains(above))
            {
                continue;
            }
            let text = file.partition.iter().map(|(_, value)| value.clone()).collect();
            let partition = from_text(columns, &text, self.options.lenient);
            let partition = partition.map_err(|error| error.within(folder.display()))?;
            let contents = partitions.entry(partition).or_default();
            if contents.folders.last().is_none_or(|last| last != folder) {
                contents.folders.push(folder.to_owned());
            }
            contents.files.push(file);
        }
        Ok(partitions)
    }

    pub fn name(&self) -> &TableName {
        &self.name
    }

    pub fn definition(&self) -> &TableDefinition {
        &self.definition
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Each partition, in order of value. A table with no partition columns has at most one.
    pub fn partitions(&self) -> &BTreeMap<Partition, Contents> {
        &self.partitions
    }

    /// The folders that hold a partition or would. New files go in the first.
    pub fn folders(&self, partition: &Partition) -> Vec<PathBuf> {
        let known = self.partitions.get(partition).map(|contents| contents.folders.clone());
        known.unwrap_or_else(|| vec![self.usual_folder(partition)])
    }

    fn usual_folder(&self, partition: &Partition) -> PathBuf {
        let relative = partition.name(&self.definition.partition_columns);
        self.folder.path.join(relative).components().collect()
    }

    /// The pieces in which these columns of a partition can be read.
    fn splits(&self, partition: &Partition, options: &ReadOptions) -> Result<Vec<Split>> {
        let columns = &self.definition.partition_columns;
        let names = columns.iter().map(|column| column.name.clone());
        let values = names.zip(to_text(columns, partition)?).collect();
        let files = self.partitions.get(partition).into_iter().flat_map(|contents| &contents.files);
        // The partition is settled, whatever the folders below its own are called.
        let files = files.map(|file| DataFile { partition: Vec::new(), ..file.clone() });
        plan_splits(&Vec::from_iter(files), &ReadOptions { partition: values, ..options.clone() })
    }

    /// Counts a partition's rows by reading its files.
    pub fn count(&self, partition: &Partition, activity: &Activity) -> Result<u64> {
        let options = ReadOptions { projection: Some(Vec::new()), ..self.options.clone() };
        count_rows(self.splits(partition, &options)?, activity)
    }

    /// Counts a partition's rows by reading every value.
    pub fn read_through(&self, partition: &Partition, activity: &Activity) -> Result<u64> {
        count_rows(self.splits(partition, &self.options)?, activity)
    }

    /// Whether a partition has the same files in another listing.
    pub fn agrees_with(&self, other: &Self, partition: &Partition) -> bool {
        let [own, others] = [self, other].map(|table| {
            let files = table.partitions.get(partition).into_iter().flat_map(|held| &held.files);
            files.map(|file| (&file.identity, file.bytes))
        });
        own.eq(others)
    }
}

/// A table's folder, once the last write to it is complete even if its process has died.
pub fn settled_folder(details: Details) -> Result<Folder> {
    let Kind::Folder(folder) = details.kind else {
        return Err(Error::invalid("the table is no folder of files"));
    };
    folder.journals.iter().try_for_each(|journal| confirm(journal)).map(|()| folder)
}

/// Whether all the folders from `root` down to `folder` have the form `col=value`.
fn is_partition_path(root: &Path, folder: &Path) -> bool {
    let mut names = folder.strip_prefix(root).into_iter().flatten();
    names.all(|name| name.to_string_lossy().contains('='))
}

/// The options to read all of a table's columns from files.
pub fn read_options(table: &Entry, purpose: Purpose, lenient: bool) -> Result<ReadOptions> {
    let definition = table.definition();
    Ok(ReadOptions {
        partition_columns: definition.partition_columns.len(),
        text: table.details.text_format(&definition.properties)?,
        expects_orc: matches!(&table.details.kind, Kind::Folder(it) if it.format == FolderFormat::Orc),
        purpose,
        lenient,
        ..ReadOptions::new(definition.schema())
    })
}

pub fn count_rows(splits: Vec<Split>, activity: &Activity) -> Result<u64> {
    let counts = activity.engine().map(splits, |split, worker| {
        split.read().try_fold(0, |rows, batch| {
            worker.engine().check_cancelled()?;
            Ok(rows + batch.map_err(Error::from)?.num_rows() as u64)
        })
    })?;
    Ok(counts.iter().sum())
}
