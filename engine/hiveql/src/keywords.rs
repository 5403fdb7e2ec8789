//! HiveQL's words.

/// The keywords worth completing at a prompt, in upper case and in order.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "ADD", "ADVISE", "AFTER", "ALL", "ALTER", "ANALYZE", "AND", "ANTI", "AS", "ASC", "BETWEEN",
    "BIGINT", "BINARY", "BOOLEAN", "BUCKET", "BUCKETS", "BY", "CASCADE", "CASE", "CAST", "CHANGE",
    "CHAR", "CLUSTER", "CLUSTERED", "COLLECTION", "COLUMN", "COLUMNS", "COMMENT", "COMPACT",
    "COMPUTE", "CONCATENATE", "CREATE", "CROSS", "CUBE", "CURRENT", "CURRENT_DATE",
    "CURRENT_TIMESTAMP", "DATA", "DATABASE", "DATABASES", "DATE", "DBPROPERTIES", "DECIMAL",
    "DEFINED", "DELIMITED", "DESC", "DESCRIBE", "DIRECTORY", "DISTINCT", "DISTRIBUTE", "DIV",
    "DOUBLE", "DROP", "ELSE", "END", "ESCAPED", "EXCEPT", "EXISTS", "EXPLAIN", "EXTENDED",
    "EXTERNAL", "FALSE", "FIELDS", "FIRST", "FLOAT", "FOLLOWING", "FOR", "FORMAT", "FORMATTED",
    "FROM", "FULL", "FUNCTIONS", "GROUP", "GROUPING", "HAVING", "IF", "IN", "INNER", "INPATH",
    "INPUTFORMAT", "INSERT", "INT", "INTERSECT", "INTERVAL", "INTO", "IS", "ITEMS", "JOIN", "KEYS",
    "LAST", "LATERAL", "LEFT", "LIKE", "LIMIT", "LINES", "LOAD", "LOCAL", "LOCATION", "MAP",
    "MAPJOIN", "MSCK", "NOSCAN", "NOT", "NULL", "NULLS", "OF", "OFFSET", "ON", "OR", "ORC", "ORDER",
    "OUT", "OUTER", "OUTPUTFORMAT", "OVER", "OVERWRITE", "PARQUET", "PARTITION", "PARTITIONED",
    "PARTITIONS", "PERCENT", "PRECEDING", "PURGE", "QUALIFY", "RANGE", "REGEXP", "RENAME", "REPAIR",
    "REPLACE", "RESET", "RESTORE", "RIGHT", "RLIKE", "ROLLUP", "ROW", "ROWS", "SELECT", "SEMI",
    "SERDE", "SERDEPROPERTIES", "SET", "SETS", "SHOW", "SMALLINT", "SORT", "SORTED", "SOURCE",
    "STATISTICS", "STORED", "STRING", "TABLE", "TABLES", "TABLESAMPLE", "TBLPROPERTIES",
    "TEMPORARY", "TERMINATED", "TEXTFILE", "THEN", "TIMESTAMP", "TINYINT", "TO", "TRASH", "TRUE",
    "TRUNCATE", "UNBOUNDED", "UNION", "UNSET", "USE", "USING", "VALUES", "VARCHAR", "VIEW", "VIEWS",
    "WHEN", "WHERE", "WINDOW", "WITH",
];

/// Words that name a column only in backticks. Hive reserves more; old scripts use those freely.
#[rustfmt::skip]
pub(crate) const RESERVED: &[&str] = &[
    "AND", "AS", "BETWEEN", "BY", "CASE", "CROSS", "DISTINCT", "ELSE", "END", "FROM", "GROUP",
    "HAVING", "IN", "INNER", "INSERT", "INTERSECT", "INTO", "IS", "JOIN", "LATERAL", "LIMIT", "NOT",
    "NULL", "ON", "OR", "ORDER", "SELECT", "THEN", "UNION", "WHEN", "WHERE",
];

/// Words that may name a column, but are an alias only after `AS`, since they start a clause.
#[rustfmt::skip]
pub(crate) const CLAUSE_STARTS: &[&str] = &[
    "ANTI", "CLUSTER", "DISTRIBUTE", "EXCEPT", "FETCH", "FOR", "FULL", "LEFT", "LIKE", "MINUS",
    "NATURAL", "OFFSET", "OUTER", "PARTITION", "QUALIFY", "RIGHT", "SEMI", "SORT", "TABLESAMPLE",
    "USING", "WINDOW", "WITH",
];

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let tolerance = match word.len() {
        3..=5 => 1,
        6..=30 => 2,
        _ => return None,
    };
    let word = word.to_ascii_uppercase();
    let distances = candidates.iter().map(|&other| (strsim::osa_distance(&word, other), other));
    let (distance, best) = distances.min()?;
    (1..=tolerance).contains(&distance).then_some(best)
}
