//! The table that files are read for.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::datatypes::SchemaRef;

use crate::format::TextFormat;
use crate::partition::PartitionValue;

/// Why files are read, which decides how closely their columns must match the table's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// LOAD DATA: a missing or an unknown column is an error.
    Load,
    /// A query of a table's own files. As in Hive, a column added since a file was written is NULL
    /// there, and the table may leave out named columns.
    Scan,
    /// A query of files by their path. Each says for itself how its text is laid out, and has
    /// some of the columns.
    Undeclared,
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
    /// Whether the table is STORED AS ORC, so that a file without ORC's ending is no text but cut.
    pub expects_orc: bool,
    /// Why the files are read.
    pub purpose: Purpose,
    /// The setting `tenon.text.lenient`.
    pub lenient: bool,
    /// Counts the skipped rows of CSV that have no values, but could be rows of NULLs.
    pub empty_rows: Arc<AtomicU64>,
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
            expects_orc: false,
            purpose: Purpose::Load,
            lenient: false,
            empty_rows: Arc::default(),
        }
    }
}
