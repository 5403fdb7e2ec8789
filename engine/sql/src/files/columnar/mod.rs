//! Reading Parquet and ORC. Each format gives arrays, which are matched to a table's columns and
//! converted here.

mod julian;
mod orc;
mod panics;
mod parquet;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Fields, Int64Type};
use tenon_format::ColumnType;
use tenon_text::{
    Batches, DataFile, Described, Error, FileColumns, Guess, Positions, Purpose, Result, Split,
    convert,
};

pub use self::panics::is_panic_handled;
use crate::error::reword;

/// The digits of the largest unsigned 64-bit integer.
const UINT64_DIGITS: u8 = 20;

/// A format that names and types its columns.
#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Parquet,
    Orc,
}

/// A file whose footer has been read.
trait Columnar: Send + Sync {
    /// Its columns.
    fn fields(&self) -> &Fields;

    /// The size of each row group or stripe.
    fn part_bytes(&self) -> Vec<u64>;

    /// Reads the columns at some ascending positions from one part.
    fn read(&self, part: usize, selected: &[usize], lenient: bool) -> Result<Batches>;

    /// Whether a column counts days before October 1582 as the Julian calendar does.
    fn is_julian(&self, position: usize) -> bool;
}

impl Format {
    /// One split for each row group or stripe.
    pub fn splits(self, file: &DataFile, columns: FileColumns) -> Result<Vec<Split>> {
        let reader = Arc::new(Reader::new(self, self.open(file)?, columns)?);
        let splits = reader.file.part_bytes().into_iter().enumerate().map(|(part, bytes)| {
            let reader = reader.clone();
            Split::new(bytes.min(file.bytes), move || reader.clone().read(part))
        });
        Ok(splits.collect())
    }

    /// A file's columns. One of a type that no table has is given as text.
    pub fn describe(self, file: &DataFile) -> Result<Described> {
        let guess = |field: &Field| match field.data_type() {
            DataType::Null => Guess::default(),
            DataType::UInt64 => ColumnType::Decimal { precision: UINT64_DIGITS, scale: 0 }.into(),
            _ => ColumnType::of_field(field).unwrap_or(ColumnType::String).into(),
        };
        let opened = self.open(file)?;
        Ok(opened.fields().iter().map(|field| (field.name().clone(), guess(field))).collect())
    }

    fn open(self, file: &DataFile) -> Result<Box<dyn Columnar>> {
        self.guarded(&file.path, || -> Result<Box<dyn Columnar>> {
            Ok(match self {
                Self::Parquet => Box::new(parquet::ParquetFile::open(file.clone())?),
                Self::Orc => Box::new(orc::OrcFile::open(file.clone())?),
            })
        })
    }

    /// Calls into a library that panics at some kinds of damage.
    fn guarded<T>(self, path: &Path, call: impl FnOnce() -> Result<T>) -> Result<T> {
        panics::caught(call).unwrap_or_else(|| Err(self.damaged(path)("its bytes make no sense")))
    }

    fn damaged<E: Display>(self, path: &Path) -> impl Fn(E) -> Error + '_ {
        let format = match self {
            Self::Parquet => "Parquet",
            Self::Orc => "ORC",
        };
        move |error| {
            Error::invalid(format!(
                "{} cannot be read as {format}, and may be truncated or damaged: {}",
                path.display(),
                reword(&error.to_string())
            ))
        }
    }
}

/// Reads one file for a table.
struct Reader {
    format: Format,
    file: Box<dyn Columnar>,
    columns: FileColumns,
    positions: Positions,
    /// The positions that are read, in ascending order.
    selected: Vec<usize>,
}

impl Reader {
    fn new(format: Format, file: Box<dyn Columnar>, columns: FileColumns) -> Result<Self> {
        let (path, fields) = (&columns.path, file.fields());
        if !columns.table.tolerates_other_columns() {
            fields.iter().try_for_each(|field| refuse_type(path, field))?;
        }
        let names = Vec::from_iter(fields.iter().map(|field| field.name().as_str()));
        let positions =
            columns.by_name_or_number(&names).map_err(|error| error.within(path.display()))?;
        let mut selected: Vec<_> =
            columns.table.projection.iter().filter_map(|at| positions[*at]).collect();
        selected.sort_unstable();
        selected.dedup();
        selected.iter().try_for_each(|at| refuse_type(path, &fields[*at]))?;
        Ok(Self { format, file, columns, positions, selected })
    }

    fn read(self: Arc<Self>, part: usize) -> Result<Batches> {
        let start = || self.file.read(part, &self.selected, self.columns.table.options.lenient);
        let mut batches = self.format.guarded(&self.columns.path, start)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let next = self.format.guarded(&self.columns.path, || batches.next().transpose());
            Some(next.transpose()?.and_then(|batch| self.converted(&batch)))
        })))
    }

    fn converted(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.columns.batch(batch.num_rows(), &self.positions, |position, column| {
            let mut array =
                batch.column(self.selected.partition_point(|at| *at < position)).clone();
            if self.file.is_julian(position) {
                array = julian::to_gregorian(array)?;
            }
            let options = &self.columns.table.options;
            let is_guessed = options.purpose == Purpose::Undeclared && !options.lenient;
            match column.column_type {
                ColumnType::Double if is_guessed => refuse_rounding(&array, &column.name),
                _ => Ok(()),
            }
            .and_then(|()| convert(&array, &column.name, column.column_type, options.lenient))
            .map_err(|error| error.within(self.columns.path.display()))
        })
    }
}

fn refuse_type(path: &Path, field: &Field) -> Result<()> {
    let kind = match field.data_type() {
        DataType::Struct(_) => "a STRUCT",
        DataType::Map(..) => "a MAP",
        DataType::Union(..) => "a UNIONTYPE",
        other if other.is_nested() => "an ARRAY",
        // The library would drop an interval's months, and give a period as a bare number.
        DataType::Interval(_) => "an INTERVAL",
        _ if field.extension_type_name() == Some("pandas.period") => "a pandas period",
        _ => return Ok(()),
    };
    let (path, name) = (path.display(), field.name());
    Err(Error::Unsupported(format!(
        "{path}: column {name} is {kind}, which is not supported in a table or a file. Leave it \
         out, as in [INSERT INTO t] SELECT * EXCEPT (`{name}`) FROM '{path}'"
    )))
}

/// Integers become doubles when another file of their path has doubles, which nobody asked for.
fn refuse_rounding(array: &ArrayRef, column: &str) -> Result<()> {
    let mut integers = array.as_primitive_opt::<Int64Type>().into_iter().flatten().flatten();
    match integers.find(|value| *value as f64 as i128 != i128::from(*value)) {
        None => Ok(()),
        Some(value) => Err(Error::invalid(format!(
            "column {column} is a DOUBLE in another file, and that cannot hold {value}. Declare a \
             table with the type that you mean, or SET tenon.text.lenient = true to round it"
        ))),
    }
}

fn lost_nanoseconds(path: &Path, column: &str) -> Error {
    Error::invalid(format!(
        "{}: column {column} has times finer than TIMESTAMP's microseconds. \
         SET tenon.text.lenient = true to cut them",
        path.display(),
    ))
}
