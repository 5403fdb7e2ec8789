//! Tables: their names, columns, layouts and partitions.

use std::fmt;

use super::{Properties, Query, Storage};

/// `[database.]name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The database, if not the current one.
    pub database: Option<String>,
    /// The table or view.
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// `BOOLEAN`.
    Boolean,
    /// `TINYINT`.
    TinyInt,
    /// `SMALLINT`.
    SmallInt,
    /// `INT` or `INTEGER`.
    Int,
    /// `BIGINT`.
    BigInt,
    /// `FLOAT`.
    Float,
    /// `DOUBLE`.
    Double,
    /// `DECIMAL(precision, scale)`.
    Decimal(u8, u8),
    /// `STRING`.
    String,
    /// `VARCHAR(length)`.
    Varchar(u32),
    /// `CHAR(length)`.
    Char(u32),
    /// `BINARY`.
    Binary,
    /// `DATE`.
    Date,
    /// `TIMESTAMP`.
    Timestamp,
}

/// Hive's spelling: `int`, `decimal(10,0)`, `varchar(20)`.
impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Decimal(precision, scale) => return write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(f, "varchar({length})"),
            Self::Char(length) => return write!(f, "char({length})"),
        })
    }
}

/// A column's declaration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type.
    pub column_type: ColumnType,
    /// `COMMENT`.
    pub comment: Option<String>,
}

/// `CLUSTERED BY (...) [SORTED BY (...)] INTO n BUCKETS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucketing {
    /// The columns whose hash picks the bucket.
    pub columns: Vec<String>,
    /// The order within a bucket.
    pub sorted_by: Vec<SortColumn>,
    /// The number of buckets, at least 1.
    pub buckets: u32,
}

/// One column of `SORTED BY`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortColumn {
    /// The column.
    pub name: String,
    /// Whether `DESC` is written.
    pub descending: bool,
}

/// The `column = value` pairs of a `PARTITION` clause, in the order written; empty if there is no
/// clause. A value is a literal's text without its quotes, or `None` for NULL.
pub type PartitionSpec = Vec<(String, Option<String>)>;

/// `CREATE TABLE`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    /// The table.
    pub table: TableName,
    /// `EXTERNAL`.
    pub external: bool,
    /// `TEMPORARY`.
    pub temporary: bool,
    /// Whether an existing table is fine.
    pub if_not_exists: bool,
    /// Where its columns come from.
    pub body: TableBody,
    /// `COMMENT`.
    pub comment: Option<String>,
    /// `CLUSTERED BY`.
    pub bucketing: Option<Bucketing>,
    /// `ROW FORMAT` and `STORED AS`.
    pub storage: Storage,
    /// `LOCATION`.
    pub location: Option<String>,
    /// `TBLPROPERTIES`.
    pub properties: Properties,
}

/// Where a new table's columns come from.
#[derive(Clone, Debug, PartialEq)]
pub enum TableBody {
    /// A list of columns.
    Columns {
        /// The stored columns.
        columns: Vec<Column>,
        /// `PARTITIONED BY`.
        partitioned_by: Vec<Column>,
    },
    /// `LIKE other`.
    Like(TableName),
    /// `AS SELECT`.
    Query {
        /// The rows.
        query: Query,
        /// The columns of the query that `PARTITIONED BY` names.
        partitioned_by: Vec<String>,
    },
}

/// What `ALTER TABLE` changes.
#[derive(Clone, Debug, PartialEq)]
pub enum TableChange {
    /// `RENAME TO`.
    Rename(TableName),
    /// `ADD COLUMNS`.
    AddColumns(Vec<Column>),
    /// `CHANGE [COLUMN] old new type [COMMENT ...] [FIRST | AFTER column]`.
    ChangeColumn {
        /// The column's name until now.
        old: String,
        /// Its new declaration.
        new: Column,
        /// Its new place, if it moves.
        position: Option<ColumnPosition>,
    },
    /// `RENAME COLUMN old TO new`.
    RenameColumn {
        /// The column's name until now.
        old: String,
        /// Its new name.
        new: String,
    },
    /// `ADD PARTITION`.
    AddPartitions {
        /// Each partition, with its `LOCATION`.
        partitions: Vec<(PartitionSpec, Option<String>)>,
        /// Whether an existing partition is fine.
        if_not_exists: bool,
    },
    /// `DROP PARTITION`.
    DropPartitions {
        /// A partition goes if it passes every test of any one list.
        filters: Vec<Vec<PartitionTest>>,
        /// Whether it is fine for nothing to match.
        if_exists: bool,
        /// Whether `PURGE` is written.
        purge: bool,
    },
    /// `SET TBLPROPERTIES`.
    SetProperties(Properties),
    /// `UNSET TBLPROPERTIES`.
    UnsetProperties {
        /// The keys.
        keys: Vec<String>,
        /// Whether a missing key is fine.
        if_exists: bool,
    },
    /// `CLUSTERED BY ... INTO n BUCKETS`.
    Cluster(Bucketing),
    /// `NOT CLUSTERED`.
    NotClustered,
    /// `NOT SORTED`.
    NotSorted,
    /// `[PARTITION (...)] COMPACT ['major' | 'minor']` or `CONCATENATE`, which all ask for one run
    /// per bucket. Every partition if the list is empty.
    Compact(PartitionSpec),
}

/// Where `CHANGE COLUMN` moves a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnPosition {
    /// `FIRST`.
    First,
    /// `AFTER column`.
    After(String),
}

/// `column < value` or the like, in `DROP PARTITION`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionTest {
    /// The partition column.
    pub column: String,
    /// How it must compare with the value.
    pub comparison: Comparison,
    /// A literal's text without its quotes, or `None` for NULL.
    pub value: Option<String>,
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `=`.
    Eq,
    /// `!=` or `<>`.
    NotEq,
    /// `<`.
    Lt,
    /// `<=`.
    LtEq,
    /// `>`.
    Gt,
    /// `>=`.
    GtEq,
}
