//! How rows lie in files.

use super::Properties;

/// The `ROW FORMAT` and `STORED AS` clauses, with Hive's class names resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// How a line of text splits into fields, if stated.
    pub row_format: Option<RowFormat>,
    /// The kind of file, if stated by `STORED AS` or implied by a serde.
    pub file_format: Option<FileFormat>,
    /// The `SERDEPROPERTIES` that `row_format` does not hold. Hive reads them as table properties.
    pub properties: Properties,
}

/// A kind of file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// Lines of text.
    Text,
    /// Parquet.
    Parquet,
    /// ORC.
    Orc,
    /// Any other, by the name that the statement gives: `AVRO`, or a serde's or a format's class.
    Other(String),
}

/// How a line of text splits into fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowFormat {
    /// `ROW FORMAT DELIMITED`, or `LazySimpleSerDe`.
    Delimited(Delimited),
    /// `OpenCSVSerde`.
    Csv(Csv),
    /// `JsonSerDe`, or `STORED AS JSONFILE`.
    Json,
}

/// Hive's unquoted text. What the statement does not give is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delimited {
    /// `FIELDS TERMINATED BY`.
    pub field: Option<u8>,
    /// `ESCAPED BY`.
    pub escape: Option<u8>,
    /// `COLLECTION ITEMS TERMINATED BY`.
    pub collection: Option<u8>,
    /// `MAP KEYS TERMINATED BY`.
    pub map_key: Option<u8>,
    /// `NULL DEFINED AS`.
    pub null: Option<String>,
}

/// Quoted text. What the statement does not give is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Csv {
    /// `separatorChar`.
    pub separator: Option<u8>,
    /// `quoteChar`.
    pub quote: Option<u8>,
    /// `escapeChar`.
    pub escape: Option<u8>,
}
