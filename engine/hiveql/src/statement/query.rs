//! Queries, and the statements that write rows or keep a query.

use sqlparser::ast;

use super::{PartitionSpec, Properties, Storage, TableName};
use crate::Header;

/// The function around each key of `DISTRIBUTE BY`. Such keys come last in a query's `ORDER BY`,
/// so that the planner checks their columns, and nothing is to be sorted by them.
pub const DISTRIBUTE_BY: &str = "distribute_by";

/// The table that [`Branch::over_source`] reads. No user's table can have this name.
pub const SHARED_SOURCE: &str = "shared:source";

/// A query, ready for DataFusion's planner.
///
/// Its tables may carry [`Annotations`](crate::Annotations). The planner refuses two columns of
/// one name, so some get a suffix, which [`column_name`](crate::column_name) removes.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The tree. `SORT BY` and `CLUSTER BY` are `ORDER BY` here, as with a single reducer.
    pub ast: Box<ast::Query>,
    /// Gives the names that `hive.cli.print.header` prints.
    pub header: Header,
    /// Whether the text has an `ORDER BY` with no `LIMIT`, which strict mode refuses.
    pub orders_without_limit: bool,
}

/// A query and the place for its rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    /// Where the rows go.
    pub target: Target,
    /// The rows, from `SELECT` or `VALUES`.
    pub query: Query,
}

/// Where an insert writes.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// `INSERT INTO` or `INSERT OVERWRITE TABLE`.
    Table(TableTarget),
    /// `INSERT OVERWRITE [LOCAL] DIRECTORY`.
    Directory(DirectoryTarget),
}

/// The table that an insert writes.
#[derive(Clone, Debug, PartialEq)]
pub struct TableTarget {
    /// The table.
    pub table: TableName,
    /// Whether the new rows replace the old.
    pub overwrite: bool,
    /// The columns of the `PARTITION` clause that have a value.
    pub static_partition: PartitionSpec,
    /// The columns of the `PARTITION` clause that take their values from the query.
    pub dynamic_partition: Vec<String>,
    /// Whether to do nothing if the partition exists.
    pub if_not_exists: bool,
    /// The columns that the query fills; all if empty.
    pub columns: Vec<String>,
}

/// The folder that an insert writes.
#[derive(Clone, Debug, PartialEq)]
pub struct DirectoryTarget {
    /// The folder.
    pub path: String,
    /// Whether `LOCAL` is written.
    pub local: bool,
    /// The form of its files.
    pub storage: Storage,
}

/// Several inserts that share a `FROM` clause.
#[derive(Clone, Debug, PartialEq)]
pub struct MultiInsert {
    /// `SELECT * FROM` the shared clause.
    pub source: Query,
    /// The inserts, in order.
    pub branches: Vec<Branch>,
}

/// One insert of a [`MultiInsert`].
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// The insert as if it stood alone, with the shared clause as its `FROM`.
    pub insert: Insert,
    /// The same query over the table [`SHARED_SOURCE`], which must have the columns of
    /// [`MultiInsert::source`] with their qualifiers.
    pub over_source: Query,
}

/// `LOAD DATA [LOCAL] INPATH path [OVERWRITE] INTO TABLE t [PARTITION (...)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    /// A file, folder or glob.
    pub path: String,
    /// Whether `LOCAL` is written.
    pub local: bool,
    /// Whether the new rows replace the old.
    pub overwrite: bool,
    /// The table.
    pub table: TableName,
    /// The partition values given. Columns named without a value are left out.
    pub partition: PartitionSpec,
}

/// `CREATE [OR REPLACE] VIEW`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    /// The view.
    pub view: TableName,
    /// Whether it replaces a view of that name.
    pub or_replace: bool,
    /// Whether an existing view is fine.
    pub if_not_exists: bool,
    /// A name and a comment for each column; the query's own names if empty.
    pub columns: Vec<(String, Option<String>)>,
    /// `COMMENT`.
    pub comment: Option<String>,
    /// `TBLPROPERTIES`.
    pub properties: Properties,
    /// What the view shows.
    pub definition: ViewDefinition,
}

/// A view's query.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewDefinition {
    /// The query as written, after variable substitution: what
    /// [`parse_view`](crate::parse_view) reads.
    pub text: String,
    /// The query.
    pub query: Query,
}

/// What `ALTER VIEW` changes.
#[derive(Clone, Debug, PartialEq)]
pub enum ViewChange {
    /// `AS SELECT ...`.
    Redefine(ViewDefinition),
    /// `RENAME TO`.
    Rename(TableName),
    /// `SET TBLPROPERTIES`.
    SetProperties(Properties),
    /// `UNSET TBLPROPERTIES`.
    UnsetProperties {
        /// The keys.
        keys: Vec<String>,
        /// Whether a missing key is fine.
        if_exists: bool,
    },
}
