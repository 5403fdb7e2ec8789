//! Planning a scan: which partitions, buckets, files and pages need reading.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use tenon_format::{Footer, Layout, Statistics, Value};

use super::paged::{KeptPage, PagedRun};
use super::stored::{Origin, StoredFile, StoredPages};
use crate::disk::FilePath;
use crate::error::{At, invalid};
use crate::{
    Arrangement, Buckets, Counters, DataFile, Partition, Predicate, Result, Run, Snapshot, Source,
    Verdict, bucket_of, hash_rows,
};

/// Footers that are read at once.
const FOOTERS_IN_FLIGHT: usize = 32;
/// Buckets are pruned only if at most this many keys have to be hashed to know which are needed.
const HASHED_KEYS_MAX: usize = 1 << 16;

/// A request for some columns and rows of a snapshot.
#[derive(Clone)]
pub struct Scan {
    snapshot: Snapshot,
    columns: Vec<usize>,
    predicates: Vec<Arc<dyn Predicate>>,
    /// The only partition to read, and which of its files.
    only: Option<(Partition, Vec<DataFile>)>,
    counters: Arc<Counters>,
}

/// A file that pruning by the manifest has not ruled out.
struct Candidate<'a> {
    file: &'a DataFile,
    path: FilePath,
    /// The partition's values, each as an array of one.
    partition: Arc<[ArrayRef]>,
    arrangement: Arc<Arrangement>,
    /// The predicates that its rows may yet fail.
    predicates: Vec<Arc<dyn Predicate>>,
}

/// What is the same for all files of one layout.
struct LayoutFacts {
    buckets: Option<Buckets>,
    needed_buckets: Option<HashSet<u32>>,
    projected: Arc<Arrangement>,
}

impl Scan {
    pub(crate) fn new(snapshot: Snapshot) -> Self {
        let columns = (0..snapshot.definition().all_columns().count()).collect();
        Self { snapshot, columns, predicates: Vec::new(), only: None, counters: Arc::default() }
    }

    /// Reads only the columns at these positions.
    pub fn columns(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().collect(), ..self }
    }

    /// Reads only the columns with these names.
    pub fn named(self, names: &[&str]) -> Result<Self> {
        let positions = names.iter().map(|name| self.snapshot.definition().position(name));
        Ok(Self { columns: positions.collect::<Result<_>>()?, ..self })
    }

    /// Keeps only the rows that meet a predicate on the table's columns, whether read or not.
    pub fn filter(self, predicate: impl Predicate + 'static) -> Self {
        self.filters([Arc::new(predicate) as _])
    }

    /// Keeps only the rows that meet all these predicates, which are tried in order.
    pub fn filters(mut self, predicates: impl IntoIterator<Item = Arc<dyn Predicate>>) -> Self {
        self.predicates.extend(predicates);
        self
    }

    /// Reads only one partition.
    pub fn partition(self, partition: Partition) -> Self {
        let files = self.snapshot.manifest().partitions.get(&partition).cloned();
        self.files(partition, files.unwrap_or_default())
    }

    /// Reads only some of one partition's files.
    pub(crate) fn files(self, partition: Partition, files: Vec<DataFile>) -> Self {
        Self { only: Some((partition, files)), ..self }
    }

    /// Counts the scan's work here.
    pub fn counters(self, counters: &Arc<Counters>) -> Self {
        Self { counters: counters.clone(), ..self }
    }

    /// Reads the footers of the files that may have rows, and returns a run for each that does.
    pub fn source(&self) -> Result<Source> {
        let mut runs: Vec<Arc<dyn Run>> = Vec::new();
        self.each_file(|pages, candidate| {
            let kept = kept_pages(&pages)?;
            if !kept.is_empty() {
                let (arrangement, bucket) = (candidate.arrangement.clone(), candidate.file.bucket);
                runs.push(Arc::new(PagedRun { pages: Arc::new(pages), kept, arrangement, bucket }));
            }
            Ok(())
        })?;
        Ok(Source { schema: Arc::new(self.snapshot.schema().project(&self.columns)?), runs })
    }

    /// The number of rows and each column's statistics, if the footers alone tell which rows pass.
    pub fn statistics(&self) -> Result<Option<(u64, Vec<Statistics>)>> {
        let mut known = Some((0, vec![Statistics::default(); self.columns.len()]));
        self.each_file(|pages, _| {
            for page in kept_pages(&pages)?.iter() {
                known.take_if(|_| !page.passes);
                let Some((rows, columns)) = &mut known else { break };
                *rows += u64::from(pages.file.footer.page_rows()[page.number]);
                for (column, statistics) in columns.iter_mut().enumerate() {
                    statistics.merge(&pages.statistics_of(column, Some(page.number))?);
                }
            }
            Ok(())
        })?;
        Ok(known)
    }

    fn each_file(
        &self,
        mut visit: impl FnMut(StoredPages, &Candidate) -> Result<()>,
    ) -> Result<()> {
        let width = self.snapshot.definition().all_columns().count();
        let tested = self.predicates.iter().flat_map(|predicate| predicate.columns());
        if let Some(column) = self.columns.iter().chain(tested).find(|column| **column >= width) {
            invalid!("there is no column {column} in a table of {width}");
        }
        let mut worker = self.snapshot.table().engine().worker();
        for candidates in self.candidates()?.chunks(FOOTERS_IN_FLIGHT) {
            let start = |Candidate { file, path, .. }: &Candidate| {
                let tail = file.bytes - file.tail_bytes..file.bytes;
                Ok(worker.reader().start(path, &[tail]).at(path)?.remove(0))
            };
            let reads = candidates.iter().map(start).collect::<Result<Vec<_>>>()?;
            for (candidate @ Candidate { file, path, .. }, read) in candidates.iter().zip(reads) {
                let (tail, _) = worker.reader().finish(read).at(path)?;
                let footer = Footer::parse(tail, file.bytes).at(path)?;
                self.counters.files_opened.add(1);
                self.counters.bytes_read.add(file.tail_bytes);
                self.counters.pages.add(footer.page_rows().len() as u64);
                visit(self.bind(candidate, footer)?, candidate)?;
            }
        }
        Ok(())
    }

    /// Prunes partitions and buckets, which takes only the manifest.
    fn candidates(&self) -> Result<Vec<Candidate<'_>>> {
        let table = self.snapshot.definition();
        let partitions: Vec<_> = match &self.only {
            Some((partition, files)) => vec![(partition, files.as_slice())],
            None => self.snapshot.partitions().filter(|(_, files)| !files.is_empty()).collect(),
        };
        let values: Vec<ArrayRef> = (table.partition_columns.iter().enumerate())
            .map(|(at, column)| {
                Value::array(column.column_type, partitions.iter().map(|p| &p.0.0[at]))
            })
            .collect();
        let (on_partitions, on_rows): (Vec<_>, Vec<_>) =
            self.predicates.iter().partition(|predicate| {
                predicate.is_deterministic()
                    && predicate.columns().iter().all(|c| *c >= table.columns.len())
            });
        let passing = on_partitions.iter().map(|predicate| {
            let columns =
                predicate.columns().iter().map(|c| values[c - table.columns.len()].clone());
            predicate.evaluate(&columns.collect::<Vec<_>>(), partitions.len())
        });
        let passing = passing.collect::<Result<Vec<_>>>()?;

        let (mut candidates, mut layouts) = (Vec::new(), HashMap::new());
        for (number, (partition, files)) in partitions.into_iter().enumerate() {
            if !passing.iter().all(|passes| passes.value(number)) {
                continue;
            }
            let folder = PathBuf::from(partition.name(&table.partition_columns));
            let partition: Arc<[_]> = values.iter().map(|column| column.slice(number, 1)).collect();
            for file in files {
                let facts = layouts.entry(&file.layout).or_insert_with(|| self.facts(&file.layout));
                let verdict = |predicate: &Arc<dyn Predicate>| match &facts.buckets {
                    Some(buckets) => predicate.judge_bucket(buckets, file.bucket),
                    None => Verdict::Unknown,
                };
                let needed =
                    facts.needed_buckets.as_ref().is_none_or(|set| set.contains(&file.bucket));
                if needed && on_rows.iter().all(|predicate| verdict(predicate) != Verdict::None) {
                    let open =
                        on_rows.iter().filter(|predicate| verdict(predicate) != Verdict::All);
                    candidates.push(Candidate {
                        file,
                        path: self.snapshot.file_path(&folder.join(file.name())),
                        partition: partition.clone(),
                        arrangement: facts.projected.clone(),
                        predicates: open.copied().cloned().collect(),
                    });
                }
            }
        }
        Ok(candidates)
    }

    fn facts(&self, layout: &Layout) -> LayoutFacts {
        let whole = Arrangement::of(layout, self.snapshot.definition());
        let origins: Vec<_> = self.columns.iter().copied().map(Some).collect();
        LayoutFacts {
            needed_buckets: whole.buckets.as_ref().and_then(|buckets| self.needed_buckets(buckets)),
            projected: Arc::new(whole.project(&origins)),
            buckets: whole.buckets,
        }
    }

    /// The buckets of all the keys that the predicates allow, if they pin every hashed column.
    fn needed_buckets(&self, buckets: &Buckets) -> Option<HashSet<u32>> {
        let mut hashes = vec![0i32];
        for (holders, column_type) in buckets.columns.iter().zip(&buckets.types) {
            let pins =
                self.predicates.iter().filter_map(|predicate| predicate.values_of(holders[0]));
            let values = Value::array(*column_type, &pins.min_by_key(Vec::len)?);
            if hashes.len() * values.len() > HASHED_KEYS_MAX {
                return None;
            }
            let own = hash_rows(buckets.version, &[(*column_type, &*values)], values.len()).ok()?;
            let extend =
                |hash: i32| own.iter().map(move |own| hash.wrapping_mul(31).wrapping_add(*own));
            hashes = hashes.into_iter().flat_map(extend).collect();
        }
        Some(hashes.into_iter().map(|hash| bucket_of(hash, buckets.count)).collect())
    }

    /// Finds in a file the columns that are asked for, and those that its predicates need.
    fn bind(&self, candidate: &Candidate, footer: Footer) -> Result<StoredPages> {
        let (table, file, schema) = (self.snapshot.definition(), candidate.file, footer.schema());
        file.check_footer(&footer, table).at(&candidate.path)?;
        let mut numbers = self.columns.clone();
        for column in candidate.predicates.iter().flat_map(|predicate| predicate.columns()) {
            numbers.extend((!numbers.contains(column)).then_some(*column));
        }
        let origin = |number: &usize| {
            let Some(column) = table.columns.get(*number) else {
                return Origin::Constant(candidate.partition[number - table.columns.len()].clone());
            };
            let nulls = || Origin::Constant(new_null_array(&column.column_type.data_type(), 1));
            schema.position(column.id).map_or_else(nulls, Origin::Stored)
        };
        Ok(StoredPages {
            columns: numbers.iter().map(origin).collect(),
            numbers: numbers.into(),
            predicates: candidate.predicates.clone(),
            counters: self.counters.clone(),
            file: StoredFile {
                path: candidate.path.clone(),
                footer,
                _keeper: Arc::new(self.snapshot.clone()),
            },
        })
    }
}

/// Prunes a file, and then its pages, by their statistics.
fn kept_pages(pages: &StoredPages) -> Result<Arc<[KeptPage]>> {
    let judge = |page: Option<usize>| {
        pages.predicates.iter().try_fold(Verdict::All, |verdict, predicate| {
            let columns = predicate.columns().iter().map(|number| pages.position(*number));
            let statistics = columns.map(|column| pages.statistics_of(column, page));
            statistics.collect::<Result<Vec<_>>>().map(|found| verdict.min(predicate.judge(&found)))
        })
    };
    let (whole, mut kept) = (judge(None)?, Vec::new());
    for number in 0..pages.file.footer.page_rows().len() {
        let verdict = if whole == Verdict::Unknown { judge(Some(number))? } else { whole };
        kept.extend(
            (verdict > Verdict::None)
                .then_some(KeptPage { number, passes: verdict == Verdict::All }),
        );
    }
    Ok(kept.into())
}
