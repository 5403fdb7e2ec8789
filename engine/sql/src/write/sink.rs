//! Taking a write's rows, and committing them.

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use tenon_storage::{PreparedWrite, TableWriter, Value};
use tenon_text::convert;

use super::commit::{Prepared, PreparedFiles};
use super::files::FolderWriter;
use super::target::{TableWrite, Target};
use crate::Result;
use crate::error::invalid;
use crate::session::Activity;

/// Takes rows from any number of threads. Dropping it leaves the target as it was.
pub struct Sink<'a> {
    target: Target,
    output: Output,
    activity: &'a Activity,
}

enum Output {
    Stored(Box<TableWriter>),
    Folder(Box<FolderWriter>),
}

impl<'a> Sink<'a> {
    pub fn open(target: Target, activity: &'a Activity) -> Result<Self> {
        let output = match &target {
            Target::Directory(write) => {
                Output::Folder(Box::new(FolderWriter::for_directory(write)?))
            }
            Target::Table(write) if let Some(external) = &write.external => {
                Output::Folder(Box::new(FolderWriter::for_table(write, external, activity)?))
            }
            Target::Table(write) => {
                Output::Stored(Box::new(write.table.snapshot.writer(write.mode())?))
            }
        };
        Ok(Self { target, output, activity })
    }

    /// Takes rows with the columns that the target has accepted.
    pub fn write(&self, batch: &RecordBatch) -> Result<()> {
        match &self.target {
            Target::Table(write) => self.write_whole(&whole_rows(write, batch)?),
            Target::Directory(write) => self
                .write_whole(&RecordBatch::try_new(write.schema.clone(), batch.columns().into())?),
        }
    }

    /// Takes rows that have all of the target's columns, in its types.
    pub fn write_whole(&self, batch: &RecordBatch) -> Result<()> {
        match &self.output {
            Output::Stored(writer) => writer.write(batch)?,
            Output::Folder(writer) => writer.write(batch)?,
        }
        self.activity.advance(|done| done.rows += batch.num_rows() as u64);
        match &self.target {
            Target::Table(write) => write.check_partitions(self.partition_count()),
            Target::Directory(_) => Ok(()),
        }
    }

    fn partition_count(&self) -> usize {
        match &self.output {
            Output::Stored(writer) => writer.partition_count(),
            Output::Folder(writer) => writer.partition_count(),
        }
    }

    pub fn prepare(self) -> Result<Prepared> {
        let writer = match (self.output, &self.target) {
            (Output::Folder(writer), _) => writer,
            (Output::Stored(writer), Target::Table(write)) => {
                return write.prepared(writer.prepare()?);
            }
            (Output::Stored(_), Target::Directory(_)) => unreachable!("a directory holds files"),
        };
        let target = match &self.target {
            Target::Table(write) => {
                write.check_has_rows(writer.partition_count())?;
                write.table.name.to_string()
            }
            Target::Directory(write) => write.path.display().to_string(),
        };
        let files = PreparedFiles::Folder(Box::new(writer.finish(self.target, self.activity)?));
        Ok(Prepared { target, files })
    }
}

impl TableWrite {
    /// Holds the complete files for a table in Tenon's format to what the statement asks.
    pub fn prepared(&self, mut files: PreparedWrite) -> Result<Prepared> {
        self.check_partitions(files.partition_count())?;
        self.check_has_rows(files.partition_count())?;
        // The partition that the statement names is to exist even with no rows.
        if let Some(named) = self.static_partition().filter(|named| !named.0.is_empty()) {
            files.add_partition(named)?;
        }
        Ok(Prepared {
            target: self.table.name.to_string(),
            files: PreparedFiles::Stored(Box::new(files)),
        })
    }

    fn check_partitions(&self, count: usize) -> Result<()> {
        if let Some((limit, setting)) =
            self.partitions_max.filter(|(limit, _)| count as u64 > *limit)
        {
            invalid!(
                "the rows belong to more than {limit} partitions of {}, which is all that \
                 {setting} allows. Check that the partition columns come last, or raise it",
                self.table.name
            );
        }
        Ok(())
    }

    fn check_has_rows(&self, partitions: usize) -> Result<()> {
        if self.needs_rows && partitions == 0 {
            invalid!("there are no rows for {self}, and hive.error.on.empty.partition is true");
        }
        Ok(())
    }
}

/// A query's rows as the table's: converted, with the given partition values, and NULL elsewhere.
pub fn whole_rows(write: &TableWrite, batch: &RecordBatch) -> Result<RecordBatch> {
    let (definition, rows) = (write.table.definition(), batch.num_rows());
    let mut incoming = vec![None; definition.all_columns().count()];
    write.filled.iter().zip(batch.columns()).for_each(|(at, array)| incoming[*at] = Some(array));
    let given = definition.columns.iter().map(|_| &None).chain(&write.given);
    let sources = definition.all_columns().zip(incoming.into_iter().zip(given));
    let columns = sources.map(|(column, source)| match source {
        (Some(array), _) => convert(array, &column.name, column.column_type, write.lenient),
        (None, Some(value)) => {
            let first = UInt32Array::from_value(0, rows);
            Ok(take(&Value::array(column.column_type, [value]), &first, None)?)
        }
        (None, None) => Ok(new_null_array(&column.column_type.data_type(), rows)),
    });
    let columns: Vec<ArrayRef> = columns.collect::<Result<_, _>>()?;
    Ok(RecordBatch::try_new(write.table.snapshot.schema(), columns)?)
}
