//! Reading every byte of a table, to verify all that its readers rely on.

use std::ops::Range;
use std::path::PathBuf;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, make_comparator};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float64Type};
use bytes::Bytes;
use tenon_format::{Codebook, FileEncoder, Footer, Page, Statistics, Value};

use crate::disk::{FilePath, Reader};
use crate::error::At;
use crate::{
    DataFile, Error, Key, OrderedBy, Result, Snapshot, TableDefinition, Worker, bucket_of,
    hash_rows,
};

/// Codebooks, bitmaps and pages are padded with zeros to a multiple of this.
const ALIGNMENT: u64 = 16;

/// Reads the footer of a data file of this size.
pub fn read_footer(reader: &mut dyn Reader, path: &FilePath, bytes: u64) -> Result<Footer> {
    let mut tail = |length: usize| read(reader, path, bytes.saturating_sub(length as u64)..bytes);
    let length = Footer::tail_bytes(&tail(Footer::TRAILER_BYTES)?, bytes).at(path)?;
    Footer::parse(tail(length)?, bytes).at(path)
}

fn read(reader: &mut dyn Reader, path: &FilePath, range: Range<u64>) -> Result<Bytes> {
    if range.is_empty() {
        return Ok(Bytes::new());
    }
    let started = reader.start(path, &[range]).at(path)?.remove(0);
    Ok(reader.finish(started).at(path)?.0)
}

impl Snapshot {
    /// Verifies the checksums, sort order, bucket membership and statistics of every file. Returns
    /// the first fault of each file that has one.
    pub fn check(&self) -> Result<Vec<Error>> {
        let files = self.partitions().flat_map(|(partition, files)| {
            let folder = PathBuf::from(partition.name(&self.definition().partition_columns));
            files.iter().map(move |file| (self.file_path(&folder.join(file.name())), file))
        });
        let faults =
            self.table().engine().map(files.collect(), |(path, file), worker| match check_file(
                &path,
                file,
                self.definition(),
                worker,
            ) {
                Err(Error::Cancelled) => Err(Error::Cancelled),
                outcome => Ok(outcome.err()),
            })?;
        Ok(faults.into_iter().flatten().collect())
    }
}

fn check_file(
    path: &FilePath,
    file: &DataFile,
    table: &TableDefinition,
    worker: &mut Worker,
) -> Result<()> {
    let tail = read(worker.reader(), path, file.bytes - file.tail_bytes..file.bytes)?;
    let footer = &Footer::parse(tail, file.bytes).at(path)?;
    file.check_footer(footer, table).at(path)?;
    let whole = vec![Statistics::default(); footer.schema().columns.len()];
    let mut check = FileCheck { path, footer, worker, whole, last_key: Key::default() };
    check.ends(file.bytes)?;
    footer.segments().enumerate().try_for_each(|(segment, pages)| check.segment(segment, pages))?;
    for (column, found) in check.whole.iter().enumerate() {
        let name = &footer.schema().columns[column].name;
        let problem = || format!("the statistics of column {name} do not describe its values");
        check.ensure(describes(&footer.statistics(column).at(path)?, found), problem)?;
    }
    Ok(())
}

struct FileCheck<'a> {
    path: &'a FilePath,
    footer: &'a Footer,
    worker: &'a mut Worker,
    /// Each column's statistics in the pages so far.
    whole: Vec<Statistics>,
    last_key: Key,
}

impl FileCheck<'_> {
    fn ends(&mut self, bytes: u64) -> Result<()> {
        let (_, header) = FileEncoder::start(self.footer.schema().clone()).at(self.path)?;
        let found = read(self.worker.reader(), self.path, 0..header.len() as u64)?;
        self.ensure(found == header, || "it does not start as a Tenon file does".into())?;
        let goes_on = read(self.worker.reader(), self.path, bytes..bytes + 1).is_ok();
        self.ensure(!goes_on, || format!("it is longer than the {bytes} bytes that were written"))
    }

    fn segment(&mut self, segment: usize, pages: Range<usize>) -> Result<()> {
        let (footer, path) = (self.footer, self.path);
        let mut codebooks = Vec::new();
        for (column, declared) in footer.schema().columns.iter().enumerate() {
            let info = footer.codebook(column, segment).at(path)?;
            let opened = Codebook::open(&info, declared.column_type, self.padded(info.range())?);
            codebooks
                .push(opened.map_err(|e| footer.locate_codebook(e, column, segment)).at(path)?);
        }
        for page in pages {
            self.worker.engine().check_cancelled()?;
            let columns = codebooks.iter().enumerate();
            let columns = columns.map(|(column, codebook)| self.page(column, page, codebook));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            self.order(page, &columns)?;
            self.bucket(page, &columns)?;
        }
        Ok(())
    }

    fn page(&mut self, column: usize, page: usize, codebook: &Codebook) -> Result<ArrayRef> {
        let (footer, path) = (self.footer, self.path);
        let info = footer.page(column, page).at(path)?;
        self.padded(info.validity_range())?;
        let decoded = Page::open(&info, self.padded(info.range())?, codebook.clone())
            .and_then(|page| page.decode());
        let array = decoded.map_err(|error| footer.locate(error, column, page)).at(path)?;
        let found = Statistics::of(info.column_type, &array);
        let name = &footer.schema().columns[column].name;
        self.ensure(describes(&footer.page_statistics(column, page).at(path)?, &found), || {
            format!("the statistics of column {name} in page {page} do not describe its values")
        })?;
        self.whole[column].merge(&found);
        Ok(array)
    }

    fn order(&mut self, page: usize, columns: &[ArrayRef]) -> Result<()> {
        let (rows, sort) = (columns[0].len(), &self.footer.schema().layout.order);
        let keys =
            Vec::from_iter(sort.iter().map(|key| columns[self.position(key.column)].clone()));
        let mut comparators = Vec::new();
        for (key, array) in sort.iter().zip(&keys) {
            let options = SortOptions { descending: key.descending, nulls_first: !key.descending };
            let array = comparable(array)?;
            comparators.push(make_comparator(&array, &array, options)?);
        }
        let falls = |row: &usize| {
            let mut steps = comparators.iter().map(|compare| compare(row - 1, *row));
            steps.find(|step| step.is_ne()).is_some_and(|step| step.is_gt())
        };
        let order =
            sort.iter().map(|key| OrderedBy { columns: vec![], descending: key.descending });
        let order = Vec::from_iter(order);
        let ends = [0, rows - 1].map(|row| Key::at(&keys, row, &order));
        let fall = if ends[0] < self.last_key { Some(0) } else { (1..rows).find(falls) };
        if let Some(row) = fall {
            return Err(self.fault(format!("row {row} of page {page} is out of order")));
        }
        let stated = self.footer.sort_keys(page, order.len()).at(self.path)?;
        self.ensure(stated.map(|values| Key::new(values, &order)) == ends, || {
            format!("the sort keys in the index are not those of page {page}")
        })?;
        [_, self.last_key] = ends;
        Ok(())
    }

    fn bucket(&self, page: usize, columns: &[ArrayRef]) -> Result<()> {
        let schema = self.footer.schema();
        let Some(bucketing) = &schema.layout.bucketing else { return Ok(()) };
        let hashed = bucketing.columns.iter().map(|id| self.position(*id));
        let hashed =
            Vec::from_iter(hashed.map(|at| (schema.columns[at].column_type, &*columns[at])));
        let hashes = hash_rows(bucketing.version, &hashed, columns[0].len())?;
        let mut buckets =
            hashes.into_iter().map(|hash| bucket_of(hash, bucketing.count)).enumerate();
        match buckets.find(|(_, bucket)| *bucket != schema.bucket) {
            Some((row, bucket)) => {
                Err(self.fault(format!("row {row} of page {page} belongs in bucket {bucket}")))
            }
            None => Ok(()),
        }
    }

    /// Reads a range, and checks the padding after it, which no checksum covers.
    fn padded(&mut self, range: Range<u64>) -> Result<Bytes> {
        let padded = range.start..range.end.next_multiple_of(ALIGNMENT);
        let mut bytes = read(self.worker.reader(), self.path, padded)?;
        let padding = bytes.split_off((range.end - range.start) as usize);
        let problem = || format!("the padding at byte {} is not zero", range.end);
        self.ensure(padding.iter().all(|byte| *byte == 0), problem).map(|()| bytes)
    }

    fn position(&self, id: u32) -> usize {
        self.footer.schema().position(id).expect("a footer's layout names its columns")
    }

    fn ensure(&self, holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(self.fault(problem())) }
    }

    fn fault(&self, problem: String) -> Error {
        Error::Damaged { path: self.path.to_path_buf(), problem }
    }
}

/// An array that Arrow orders as files do: with the zeros equal, and every NaN equal and last.
fn comparable(array: &ArrayRef) -> Result<ArrayRef> {
    if !array.data_type().is_floating() {
        return Ok(array.clone());
    }
    let doubles = cast(array, &DataType::Float64)?;
    let ordered: Int64Array = doubles.as_primitive::<Float64Type>().unary(Value::float_order);
    Ok(std::sync::Arc::new(ordered))
}

/// Whether stated statistics are true of values that have the found ones. Bounds may be loose.
fn describes(stated: &Statistics, found: &Statistics) -> bool {
    let holds =
        |stated: &Option<Value>, found: &Option<Value>, order: fn(&Value, &Value) -> bool| {
            stated
                .as_ref()
                .is_none_or(|stated| found.as_ref().is_some_and(|found| order(stated, found)))
        };
    stated.nulls == found.nulls
        && holds(&stated.min, &found.min, Value::le)
        && holds(&stated.max, &found.max, Value::ge)
        && (!stated.exact || (&stated.min, &stated.max) == (&found.min, &found.max))
}
