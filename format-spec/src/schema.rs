//! What a file says it is: its columns, its bucket and its order.

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};

use crate::ColumnType;
use crate::error::{Error, Result, ensure};
use crate::limits::{BUCKETS_MAX, COLUMNS_MAX};
use crate::wire::{Put, Reader};

/// A column of a file or a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Identifies the column in every file of its table, through renames.
    pub id: u32,
    /// The name.
    pub name: String,
    /// The type.
    pub column_type: ColumnType,
}

impl Column {
    /// A column.
    pub fn new(id: u32, name: impl Into<String>, column_type: ColumnType) -> Self {
        Self { id, name: name.into(), column_type }
    }

    /// The Arrow field that holds this column.
    pub fn field(&self) -> Field {
        self.column_type.field(&self.name)
    }
}

/// Which of Hive's two bucket hashes places the rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HashVersion {
    /// Java's `hashCode`, as in Hive 1 and 2.
    #[default]
    V1 = 1,
    /// Murmur3, as in Hive 3 and later.
    V2 = 2,
}

impl TryFrom<u8> for HashVersion {
    type Error = Error;

    fn try_from(version: u8) -> Result<Self> {
        match version {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(Error::Unsupported(format!("bucketing version {version}"))),
        }
    }
}

/// How rows are dealt into buckets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bucketing {
    /// The ids of the hashed columns, in CLUSTERED BY order.
    pub columns: Vec<u32>,
    /// The number of buckets.
    pub count: u32,
    /// The hash function.
    pub version: HashVersion,
}

/// One column of a sort order. NULL is the lowest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortColumn {
    /// The column's id.
    pub column: u32,
    /// Whether high values come first.
    pub descending: bool,
}

/// How rows are arranged: CLUSTERED BY and SORTED BY.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The buckets, if there are any.
    pub bucketing: Option<Bucketing>,
    /// The order of rows within a file; empty if there is none.
    pub order: Vec<SortColumn>,
}

/// A file's description of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileSchema {
    /// The columns, in stored order.
    pub columns: Vec<Column>,
    /// How the rows were bucketed and sorted.
    pub layout: Layout,
    /// The bucket that these rows belong to; 0 if there are no buckets.
    pub bucket: u32,
}

impl FileSchema {
    /// The schema of a file with no buckets and no order.
    pub fn unordered(columns: Vec<Column>) -> Self {
        Self { columns, layout: Layout::default(), bucket: 0 }
    }

    /// The position of the column with this id.
    pub fn position(&self, id: u32) -> Option<usize> {
        self.columns.iter().position(|column| column.id == id)
    }

    /// The Arrow schema of the file's rows.
    pub fn arrow(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(Column::field).collect::<Vec<_>>()))
    }

    /// The positions of the sort columns.
    pub(crate) fn sort_positions(&self) -> impl Iterator<Item = usize> {
        self.layout.order.iter().filter_map(|sort| self.position(sort.column))
    }

    /// What contradicts the rest, if anything. Writers and readers both ask.
    pub(crate) fn contradiction(&self) -> Option<String> {
        let mut ids: Vec<u32> = self.columns.iter().map(|column| column.id).collect();
        ids.sort_unstable();
        let bucketing = self.layout.bucketing.as_ref();
        let buckets = bucketing.map_or(1, |bucketing| bucketing.count);
        let hashed = bucketing.iter().flat_map(|bucketing| bucketing.columns.iter().copied());
        let mut named = hashed.chain(self.layout.order.iter().map(|sort| sort.column));
        if !(1..=COLUMNS_MAX).contains(&ids.len()) {
            Some(format!("there are {} columns, and 1 to {COLUMNS_MAX} are possible", ids.len()))
        } else if ids.windows(2).any(|pair| pair[0] == pair[1]) {
            Some("two columns have the same id".into())
        } else if buckets > BUCKETS_MAX || self.bucket >= buckets {
            Some(format!("there is no bucket {} of {buckets}", self.bucket))
        } else {
            let unknown = named.find(|id| ids.binary_search(id).is_err())?;
            Some(format!("the layout names the unknown column id {unknown}"))
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.count(self.columns.len());
        for column in &self.columns {
            out.u32(column.id);
            out.text(&column.name);
            out.text(&column.column_type.to_string());
        }
        let bucketing = self.layout.bucketing.as_ref();
        out.count(bucketing.map_or(0, |bucketing| bucketing.columns.len()));
        if let Some(bucketing) = bucketing {
            bucketing.columns.iter().for_each(|id| out.u32(*id));
            out.u8(bucketing.version as u8);
            out.u32(bucketing.count);
            out.u32(self.bucket);
        }
        out.count(self.layout.order.len());
        for sort in &self.layout.order {
            out.u32(sort.column);
            out.u8(sort.descending.into());
        }
    }

    pub(crate) fn decode(reader: &mut Reader) -> Result<Self> {
        let columns = (0..reader.count(COLUMNS_MAX, "columns")?)
            .map(|_| Ok(Column::new(reader.u32()?, reader.text()?, parse_type(reader.text()?)?)))
            .collect::<Result<_>>()?;
        let mut schema = Self::unordered(columns);
        let hashed = reader.count(COLUMNS_MAX, "bucket columns")?;
        if hashed > 0 {
            schema.layout.bucketing = Some(Bucketing {
                columns: (0..hashed).map(|_| reader.u32()).collect::<Result<_>>()?,
                version: reader.u8()?.try_into()?,
                count: reader.u32()?,
            });
            schema.bucket = reader.u32()?;
        }
        for _ in 0..reader.count(COLUMNS_MAX, "sort columns")? {
            let (column, direction) = (reader.u32()?, reader.u8()?);
            ensure!(direction <= 1, "{direction} is not a sort direction");
            schema.layout.order.push(SortColumn { column, descending: direction == 1 });
        }
        schema.contradiction().map_or(Ok(schema), |problem| Err(Error::Damaged(problem)))
    }
}

/// In a file, a type with impossible parameters is damage and not the caller's mistake.
fn parse_type(text: &str) -> Result<ColumnType> {
    text.parse().map_err(|error| match error {
        Error::Invalid(problem) => Error::Damaged(problem),
        other => other,
    })
}
