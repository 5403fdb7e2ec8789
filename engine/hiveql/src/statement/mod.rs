//! What a statement says, as plain data. Names are in lower case.

mod query;
mod storage;
mod table;

pub use query::*;
pub use storage::*;
pub use table::*;

/// Keys and values in the order written, with their case kept.
pub type Properties = Vec<(String, String)>;

/// One HiveQL statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// `SELECT ...`, `FROM t SELECT ...`, `WITH ...` or `VALUES ...`.
    Query(Query),
    /// `INSERT ...`, or `FROM t INSERT ...` with a single target.
    Insert(Insert),
    /// `FROM t INSERT ... INSERT ...`, with at least two targets.
    MultiInsert(MultiInsert),
    /// `LOAD DATA`.
    Load(Load),
    /// `EXPLAIN` of a query, an insert, a load or a `CREATE TABLE ... AS`.
    Explain(Explain),
    /// `CREATE DATABASE`.
    CreateDatabase(CreateDatabase),
    /// `DROP DATABASE`.
    DropDatabase {
        /// The database.
        name: String,
        /// Whether a missing database is fine.
        if_exists: bool,
        /// Whether its tables go too.
        cascade: bool,
    },
    /// `USE database`.
    Use(String),
    /// `CREATE TABLE`.
    CreateTable(Box<CreateTable>),
    /// `ALTER TABLE`.
    AlterTable {
        /// The table.
        table: TableName,
        /// What changes.
        change: TableChange,
    },
    /// `DROP TABLE`.
    DropTable {
        /// The table.
        table: TableName,
        /// Whether a missing table is fine.
        if_exists: bool,
        /// Whether `PURGE` is written.
        purge: bool,
    },
    /// `TRUNCATE TABLE`.
    Truncate {
        /// The table.
        table: TableName,
        /// The partitions to empty; all if empty.
        partition: PartitionSpec,
    },
    /// `RESTORE TABLE t [AS u]`.
    Restore {
        /// The table, which may have been dropped.
        table: TableName,
        /// The name to give a dropped table.
        new_name: Option<TableName>,
    },
    /// `PURGE TRASH [FOR t]`.
    PurgeTrash(Option<TableName>),
    /// `MSCK REPAIR TABLE` or `ALTER TABLE ... RECOVER PARTITIONS`.
    Repair {
        /// The table.
        table: TableName,
        /// Whether to add partitions whose folders have appeared.
        add: bool,
        /// Whether to drop partitions whose folders are gone.
        drop: bool,
    },
    /// `ANALYZE TABLE ... COMPUTE STATISTICS`.
    Analyze(Analyze),
    /// `CREATE VIEW`.
    CreateView(CreateView),
    /// `ALTER VIEW`.
    AlterView {
        /// The view.
        view: TableName,
        /// What changes.
        change: ViewChange,
    },
    /// `DROP VIEW`.
    DropView {
        /// The view.
        view: TableName,
        /// Whether a missing view is fine.
        if_exists: bool,
    },
    /// `DESC` of a table, view, column or partition.
    Describe(Describe),
    /// `DESC DATABASE`.
    DescribeDatabase {
        /// The database.
        name: String,
        /// Whether to list its properties too.
        extended: bool,
    },
    /// `DESC FUNCTION name`.
    DescribeFunction(String),
    /// `SHOW ...`.
    Show(Show),
    /// `ADVISE BUCKETS FOR t [PARTITION (...)] [JOIN t2, t3]`.
    AdviseBuckets {
        /// The table to advise on.
        table: TableName,
        /// The partitions to judge by; all if empty.
        partition: PartitionSpec,
        /// The tables that it is to be joined with.
        joined: Vec<TableName>,
    },
    /// `SET key=value`. Both are raw text, trimmed, with case and quotes kept.
    Set {
        /// The setting or variable, with any prefix such as `hivevar:`.
        key: String,
        /// Everything after the first `=`.
        value: String,
    },
    /// `SET key`, which prints one value. The key is raw text, as in [`Set`](Self::Set).
    ShowSetting(String),
    /// `SET` or `SET -v`, which print every value.
    ShowSettings,
    /// `RESET [key ...]`; every setting if there is no key.
    Reset(Vec<String>),
    /// `SOURCE path`.
    Source(String),
}

/// `CREATE DATABASE`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CreateDatabase {
    /// The database.
    pub name: String,
    /// Whether an existing database is fine.
    pub if_not_exists: bool,
    /// `COMMENT`.
    pub comment: Option<String>,
    /// `LOCATION`.
    pub location: Option<String>,
    /// `WITH DBPROPERTIES`.
    pub properties: Properties,
}

/// `EXPLAIN`.
#[derive(Clone, Debug, PartialEq)]
pub struct Explain {
    /// Whether to run the statement and report what happened.
    pub analyze: bool,
    /// `EXTENDED` or `FORMATTED`.
    pub detail: Detail,
    /// The statement to explain.
    pub statement: Box<Statement>,
}

/// How much `DESC` or `EXPLAIN` prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Neither keyword.
    Plain,
    /// `EXTENDED`.
    Extended,
    /// `FORMATTED`.
    Formatted,
}

/// `DESC [FORMATTED | EXTENDED] t [PARTITION (...)] [column]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Describe {
    /// The table or view.
    pub table: TableName,
    /// How much to print.
    pub detail: Detail,
    /// The partition to describe, if not empty.
    pub partition: PartitionSpec,
    /// The one column to describe.
    pub column: Option<String>,
}

/// `ANALYZE TABLE t [PARTITION (...)] COMPUTE STATISTICS [FOR COLUMNS [a, b] | NOSCAN]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Analyze {
    /// The table.
    pub table: TableName,
    /// The partitions to analyze; all if empty. Columns named without a value are left out.
    pub partition: PartitionSpec,
    /// `FOR COLUMNS`; an empty list means every column.
    pub columns: Option<Vec<String>>,
    /// `NOSCAN`.
    pub no_scan: bool,
}

/// What `SHOW` lists. A pattern is as written: `*` is any text and `|` separates choices.
#[derive(Clone, Debug, PartialEq)]
pub enum Show {
    /// `SHOW DATABASES [LIKE pattern]`.
    Databases(Option<String>),
    /// `SHOW TABLES [IN database] [LIKE pattern]`.
    Tables(Listing),
    /// `SHOW VIEWS [IN database] [LIKE pattern]`.
    Views(Listing),
    /// `SHOW FUNCTIONS [LIKE pattern]`.
    Functions(Option<String>),
    /// `SHOW PARTITIONS t [PARTITION (...)]`.
    Partitions(TableName, PartitionSpec),
    /// `SHOW BUCKETS t [PARTITION (...)]`.
    Buckets(TableName, PartitionSpec),
    /// `SHOW COLUMNS IN t [IN database] [LIKE pattern]`.
    Columns(TableName, Option<String>),
    /// `SHOW TBLPROPERTIES t [('key')]`.
    Properties(TableName, Option<String>),
    /// `SHOW CREATE TABLE t`.
    CreateTable(TableName),
    /// `SHOW TRASH`.
    Trash,
}

/// Which tables or views `SHOW` lists.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    /// The database, if not the current one.
    pub database: Option<String>,
    /// The pattern that names must match.
    pub pattern: Option<String>,
}
