//! What SQL knows about a table and storage does not, kept in one of its attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenon_hiveql::Storage;
use tenon_storage::{Column, Table, TableDefinition, Warehouse};

use super::partition::PartitionText;
use crate::files::{FileFormat, RowFormat, TextFormat};
use crate::{Error, Result};

const ATTRIBUTE: &str = "hiveql";

/// A table that was not made through SQL has the default details.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub kind: Kind,
    pub comment: Option<String>,
    /// By the column's id.
    pub column_comments: BTreeMap<u32, String>,
    pub row_format: RowFormat,
    /// The clauses of ROW FORMAT under Hive's keys, and any other SERDEPROPERTIES.
    pub serde_properties: BTreeMap<String, String>,
}

/// Where the rows come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// The warehouse, in Tenon's format.
    #[default]
    Stored,
    Folder(Folder),
    View(View),
}

/// The files of a table that is EXTERNAL or has a LOCATION.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    /// Absolute, as are the other paths here.
    pub path: PathBuf,
    pub format: FolderFormat,
    pub is_external: bool,
    /// The partitions that exist whatever the folder holds, each with any LOCATION of its own.
    pub added: Vec<(PartitionText, Option<PathBuf>)>,
    /// The partitions that are no part of the table, though their files may remain.
    pub dropped: BTreeSet<PartitionText>,
    /// The journals of the last write. One that is still there was committed all the same.
    #[serde(default)]
    pub journals: Vec<PathBuf>,
}

/// What STORED AS says of a folder's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FolderFormat {
    Text,
    Parquet,
    Orc,
}

/// A stored query. The table's definition names its columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub text: String,
    /// The database in which the text's tables are looked up.
    pub database: String,
    /// The query's own name for each column. A `*` does not grow when its table does.
    pub outputs: Vec<String>,
    /// By the column's id, the types that no table could have, such as `array<int>`.
    pub other_types: BTreeMap<u32, String>,
}

impl Details {
    pub fn of(definition: &TableDefinition, warehouse: &Warehouse) -> Result<Self> {
        let Some(json) = definition.attributes.get(ATTRIBUTE) else { return Ok(Self::default()) };
        let stored: Self = serde_json::from_str(json).map_err(|_| {
            Error::Unsupported("it is declared in a way that needs a newer Tenon".into())
        })?;
        Ok(stored.with_paths(|path| warehouse.path().join(path)))
    }

    /// Paths within the warehouse are stored relative to it, so that its copy has its own files.
    pub fn store_in(&self, definition: &mut TableDefinition, warehouse: &Warehouse) -> Result<()> {
        let stored = self.clone().with_paths(|path| relative_to(warehouse.path(), path));
        let json =
            serde_json::to_string(&stored).map_err(|error| Error::invalid(error.to_string()))?;
        definition.attributes.insert(ATTRIBUTE.into(), json);
        Ok(())
    }

    fn with_paths(mut self, change: impl Fn(&Path) -> PathBuf) -> Self {
        if let Kind::Folder(Folder { path, added, journals, .. }) = &mut self.kind {
            let located = added.iter_mut().flat_map(|(_, location)| location);
            located.chain(journals).chain([path]).for_each(|path| *path = change(path));
        }
        self
    }

    /// Changes a table's newest definition and details in one commit.
    pub fn alter(
        table: &Table,
        change: impl FnOnce(&mut TableDefinition, &mut Self) -> Result<()>,
    ) -> Result<()> {
        Ok(table.alter(|mut definition| {
            let mut details = Self::of(&definition, table.warehouse())?;
            change(&mut definition, &mut details)?;
            details.store_in(&mut definition, table.warehouse())?;
            Ok(definition)
        })?)
    }

    /// Takes on a statement's ROW FORMAT, if it has one.
    pub fn set_row_format(&mut self, storage: &Storage) {
        // To Hive's text a digit is a byte's number, so a digit as a delimiter is written as one.
        let delimiter = |byte: Option<u8>| match byte? {
            byte if byte.is_ascii() && !byte.is_ascii_digit() => Some(char::from(byte).into()),
            byte => Some(byte.to_string()),
        };
        let character = |byte: Option<u8>| Some(char::from(byte?).into());
        let (row_format, clauses) = match &storage.row_format {
            None => return,
            Some(tenon_hiveql::RowFormat::Delimited(text)) => {
                let clauses = vec![
                    ("field.delim", delimiter(text.field)),
                    ("escape.delim", delimiter(text.escape)),
                    ("collection.delim", delimiter(text.collection)),
                    ("mapkey.delim", delimiter(text.map_key)),
                    ("serialization.null.format", text.null.clone()),
                ];
                (RowFormat::Delimited, clauses)
            }
            Some(tenon_hiveql::RowFormat::Csv(csv)) => {
                let clauses = vec![
                    ("separatorChar", character(csv.separator)),
                    ("quoteChar", character(csv.quote)),
                    ("escapeChar", character(csv.escape)),
                ];
                (RowFormat::Csv, clauses)
            }
            Some(tenon_hiveql::RowFormat::Json) => (RowFormat::Json, Vec::new()),
        };
        let given = clauses.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        self.serde_properties = storage.properties.iter().cloned().chain(given).collect();
        self.row_format = row_format;
    }

    /// How the table's text files are laid out. TBLPROPERTIES override SERDEPROPERTIES.
    pub fn text_format(&self, properties: &BTreeMap<String, String>) -> Result<TextFormat> {
        let all = self.serde_properties.iter().chain(properties);
        Ok(TextFormat::new(self.row_format, all.map(|(key, value)| (&**key, &**value)))?)
    }

    /// A column's type, as DESC prints it.
    pub fn type_name(&self, column: &Column) -> String {
        match &self.kind {
            Kind::View(view) if let Some(name) = view.other_types.get(&column.id) => name.clone(),
            _ => column.column_type.to_string(),
        }
    }
}

/// A path as seen from a folder if it lies within that, and otherwise as it is.
pub fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let within = path.strip_prefix(folder).ok().filter(|rest| rest.iter().all(|name| name != ".."));
    within.unwrap_or(path).into()
}

impl Folder {
    /// Makes partitions part of the table. One that is already keeps its place, unless given one.
    pub fn add(&mut self, partitions: impl IntoIterator<Item = (PartitionText, Option<PathBuf>)>) {
        let mut added: BTreeMap<_, _> = self.added.drain(..).collect();
        for (partition, location) in partitions {
            self.dropped.remove(&partition);
            let known = added.entry(partition).or_default();
            *known = location.or(known.take());
        }
        self.added.extend(added);
    }
}

impl FolderFormat {
    pub fn of(written: &tenon_hiveql::FileFormat) -> Result<Self> {
        match written {
            tenon_hiveql::FileFormat::Text => Ok(Self::Text),
            tenon_hiveql::FileFormat::Parquet => Ok(Self::Parquet),
            tenon_hiveql::FileFormat::Orc => Ok(Self::Orc),
            tenon_hiveql::FileFormat::Other(name) => Err(Error::Unsupported(format!(
                "a folder of {name} files is not supported; use STORED AS PARQUET or TEXTFILE"
            ))),
        }
    }

    /// How new files are written.
    pub fn for_writing(self, text: TextFormat) -> Result<FileFormat> {
        let name = match self {
            Self::Text if text.row_format() == RowFormat::Json => "JSON",
            Self::Text => return Ok(FileFormat::Text(text)),
            Self::Parquet => return Ok(FileFormat::Parquet),
            Self::Orc => "ORC",
        };
        Err(Error::Unsupported(format!(
            "writing {name} files is not supported, only reading them; write to a folder that is \
             STORED AS PARQUET or TEXTFILE, or to a table with no LOCATION"
        )))
    }

    /// The word for it after STORED AS.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Text => "TEXTFILE",
            Self::Parquet => "PARQUET",
            Self::Orc => "ORC",
        }
    }
}
