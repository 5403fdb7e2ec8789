//! From files to splits: pieces that can be read at the same time, on any threads.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::columns::{FileColumns, Table};
use super::discover::{DataFile, name_of};
use super::format::TextFormat;
use super::partition::PartitionValue;
use super::{parquet, text};
use crate::error::{Error, Result};

/// A file up to this size is one split, and is not opened until that is read.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// Why files are read, which decides how closely their columns must match the table's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// LOAD DATA: a missing or an unknown column is an error.
    Load,
    /// A query of a table's own files. As in Hive, a column added since a file was written is NULL
    /// there, and the table may leave out named columns.
    Scan,
}

/// The table that files are read for.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// All the table's columns, as made by `ColumnType::field`, with the partition columns last.
    pub schema: SchemaRef,
    /// How many of them are partition columns.
    pub partition_columns: usize,
    /// The values that a PARTITION clause gives. Other partition columns come from folder names,
    /// or else from the files.
    pub partition: Vec<PartitionValue>,
    /// The positions in `schema` of the columns to return, if not all.
    pub projection: Option<Vec<usize>>,
    /// How the table's text is laid out.
    pub text: TextFormat,
    /// Why the files are read.
    pub purpose: Purpose,
    /// The setting `tenon.text.lenient`.
    pub lenient: bool,
}

impl ReadOptions {
    /// Strict options to load all the columns of a table with no partitions and no ROW FORMAT.
    pub fn new(schema: SchemaRef) -> Self {
        Self {
            schema,
            partition_columns: 0,
            partition: Vec::new(),
            projection: None,
            text: TextFormat::default(),
            purpose: Purpose::Load,
            lenient: false,
        }
    }
}

/// The rows of a split, in the table's types. Nothing follows an error.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A part of a file. It holds no open file, and can be read any number of times.
#[derive(Clone)]
pub struct Split {
    bytes: u64,
    open: Arc<dyn Fn() -> Result<Batches> + Send + Sync>,
}

impl Split {
    pub(super) fn new(
        bytes: u64,
        open: impl Fn() -> Result<Batches> + Send + Sync + 'static,
    ) -> Self {
        Self { bytes, open: Arc::new(open) }
    }

    /// About how much of its file this split is, for showing progress and sharing out work.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The split's rows. No file is touched until the first batch is asked for.
    pub fn read(&self) -> Batches {
        let open = self.open.clone();
        let opened = std::iter::once_with(move || open());
        until_error(
            opened.flat_map(|batches| {
                batches.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
            }),
        )
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

fn until_error(mut batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Batches {
    let mut failed = false;
    Box::new(std::iter::from_fn(move || {
        if failed { None } else { batches.next().inspect(|batch| failed = batch.is_err()) }
    }))
}

/// Cuts files into splits. Read one after another, the splits give the rows in the files' order.
pub fn plan_splits(files: &[DataFile], options: &ReadOptions) -> Result<Vec<Split>> {
    let table = Arc::new(Table::new(options)?);
    let mut splits = Vec::new();
    for file in files {
        let columns = FileColumns::new(table.clone(), file)?;
        if file.bytes > SMALL_FILE_BYTES {
            splits.extend(split_file(file, columns)?);
        } else {
            let file = file.clone();
            splits.push(Split::new(file.bytes, move || {
                let parts = split_file(&file, columns.clone())?;
                Ok(Box::new(parts.into_iter().flat_map(|part| part.read())))
            }));
        }
    }
    Ok(splits)
}

/// Tells the format from the file's first and last bytes, and failing that from its name.
fn split_file(file: &DataFile, columns: FileColumns) -> Result<Vec<Split>> {
    let (head, tail) = ends(&file.path).map_err(Error::io(&file.path))?;
    let name = name_of(&file.path).to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, last)| last);
    let foreign = match (&head[..], &tail[..], extension) {
        // Parquet's first page header starts with 0x15, which no text has there.
        ([b'P', b'A', b'R', b'1', 0x15, ..], ..)
        | ([b'P', b'A', b'R', b'1', ..], b"PAR1", _)
        | (.., "parquet") => {
            return parquet::splits(file, columns);
        }
        ([b'O', b'R', b'C', ..], [b'O', b'R', b'C', _], _) | (.., "orc") => "ORC",
        ([b'O', b'b', b'j', 1, ..], _, "avro") => "Avro",
        ([b'S', b'E', b'Q', 6, ..], ..) => "a SequenceFile",
        ([b'P', b'K', 3, 4, ..], ..) | (.., "xls") => "a zip archive or a spreadsheet",
        (.., "zst" | "bz2" | "xz" | "lz4" | "lzo" | "snappy" | "deflate") => {
            "text that is compressed with anything but gzip"
        }
        _ => return text::splits(file, columns, &head, extension),
    };
    Err(Error::Unsupported(format!(
        "{}: reading {foreign} is not supported. Save it as Parquet, CSV or delimited text",
        file.path.display()
    )))
}

fn ends(path: &Path) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let (mut file, mut head, mut tail) = (File::open(path)?, Vec::new(), Vec::new());
    if file.by_ref().take(8).read_to_end(&mut head)? == 8 {
        file.seek(SeekFrom::End(-4))?;
        file.take(4).read_to_end(&mut tail)?;
    }
    Ok((head, tail))
}
