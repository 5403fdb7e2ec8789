//! The manifest: a table's definition and live files, as checksummed JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenon_format::{
    Bucketing, Column, ColumnType, Error, Footer, Layout, Result, SortColumn, Value,
};

use super::folders::WriteId;
use super::trash::{Size, Swap, Trash};
use crate::{Partition, TableDefinition};

const MAGIC: &str = "tenon-manifest";
const FORMAT_VERSION: &str = "1";
const FILE_SUFFIX: &str = ".tenon";

/// One sorted run of one bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    /// Its bucket under its own layout; 0 if that has none.
    pub bucket: u32,
    /// How it was bucketed and sorted, which the table's definition may no longer say.
    pub layout: Arc<Layout>,
    /// The number of rows.
    pub rows: u64,
    /// The file's size.
    pub bytes: u64,
    pub(crate) write: WriteId,
    /// The size of the footer and trailer, so that one read fetches them.
    pub(crate) tail_bytes: u64,
    /// The footer's checksum, which shows that the file is the one that was written.
    pub(crate) checksum: u32,
}

impl DataFile {
    /// The file's name in its partition's folder.
    pub fn name(&self) -> String {
        Self::name_of(self.bucket, self.write)
    }

    pub(crate) fn name_of(bucket: u32, write: WriteId) -> String {
        format!("{bucket:06}_{write}{FILE_SUFFIX}")
    }

    /// Fails unless a footer is this file's, with the types that the table gives its columns.
    pub(crate) fn check_footer(&self, footer: &Footer, table: &TableDefinition) -> Result<()> {
        let schema = footer.schema();
        let fits = |(at, column): (usize, &Column)| {
            // Columns seldom move, and looking for each would be slow in a wide table.
            let usual = table.columns.get(at).filter(|known| known.id == column.id);
            let known = usual.or_else(|| Some(&table.columns[table.position_of_id(column.id)?]));
            known.is_none_or(|known| known.column_type == column.column_type)
        };
        let described = (self.checksum, self.rows, &*self.layout, self.bucket);
        let is_it = described == (footer.checksum(), footer.rows(), &schema.layout, schema.bucket);
        match is_it && schema.columns.iter().enumerate().all(fits) {
            true => Ok(()),
            false => Err(damaged("it is not the file that the table's manifest describes")),
        }
    }

    /// The write that made a file, if Tenon named it.
    pub(crate) fn write_in_name(name: &str) -> Option<WriteId> {
        let (bucket, write) = name.strip_suffix(FILE_SUFFIX)?.split_once('_')?;
        let write = write.parse().ok()?;
        (name == Self::name_of(bucket.parse().ok()?, write)).then_some(write)
    }
}

/// A table at one moment.
#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    /// Tells this table from an earlier or later one of the same name.
    pub table_id: WriteId,
    /// The number of commits so far.
    pub version: u64,
    pub definition: TableDefinition,
    pub partitions: BTreeMap<Partition, Vec<DataFile>>,
    pub trash: Option<Trash>,
}

impl Manifest {
    /// Every file, live or in the trash, relative to the table's folder.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let live = self.partitions.iter().map(|(partition, files)| (partition, &files[..]));
        live.chain(self.trash.iter().flat_map(Trash::files)).flat_map(|(partition, files)| {
            let folder = PathBuf::from(partition.name(&self.definition.partition_columns));
            files.iter().map(move |file| folder.join(file.name()))
        })
    }

    pub fn has_rows(&self) -> bool {
        self.partitions.values().any(|files| !files.is_empty())
    }

    pub fn encode(&self) -> Vec<u8> {
        let TableDefinition { columns, partition_columns, layout, properties, attributes } =
            &self.definition;
        let mut layouts = vec![Arc::new(layout.clone())];
        let mut encode_files = |files: &Vec<DataFile>| {
            Vec::from_iter(files.iter().map(|file| encode_file(file, &mut layouts)))
        };
        let values = |partition: &Partition| partition.0.iter().map(encode_value).collect();
        let partitions = self.partitions.iter().map(|(partition, files)| StoredPartition {
            values: values(partition),
            files: encode_files(files),
        });
        let partitions = partitions.collect();
        let trash = self.trash.as_ref().map(|trash| {
            let swaps = trash.swaps.iter().map(|(partition, swap)| StoredSwap {
                values: values(partition),
                files: swap.files.as_ref().map(&mut encode_files),
                replaces: swap.replaces,
            });
            StoredTrash {
                time: WriteId::at(trash.time).to_string(),
                partitions: swaps.collect(),
                outside: trash.outside.map(|(version, kept)| (version, kept.rows, kept.bytes)),
            }
        });
        let stored = StoredManifest {
            required_features: Vec::new(),
            table_id: self.table_id.to_string(),
            version: self.version,
            columns: columns.iter().map(encode_column).collect(),
            partition_columns: partition_columns.iter().map(encode_column).collect(),
            properties: properties.clone(),
            attributes: attributes.clone(),
            layouts: layouts.iter().map(|layout| StoredLayout::from(&**layout)).collect(),
            partitions,
            trash,
        };
        let body = serde_json::to_string(&stored).expect("every field has a JSON form") + "\n";
        format!("{MAGIC} {FORMAT_VERSION} {:08x}\n{body}", crc32fast::hash(body.as_bytes())).into()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let stored: StoredManifest = serde_json::from_str(checked_body(bytes)?).map_err(damaged)?;
        if let Some(feature) = stored.required_features.first() {
            return Err(Error::Unsupported(format!("the table feature {feature:?}")));
        }
        let layouts = stored.layouts.into_iter().map(|layout| layout.try_into().map(Arc::new));
        let layouts: Vec<Arc<Layout>> = layouts.collect::<Result<_>>()?;
        let layout =
            |number: usize| layouts.get(number).ok_or_else(|| damaged("a layout is missing"));
        let columns = |stored: Vec<_>| stored.into_iter().map(decode_column).collect::<Result<_>>();
        let definition = TableDefinition {
            columns: columns(stored.columns)?,
            partition_columns: columns(stored.partition_columns)?,
            layout: Layout::clone(layout(0)?),
            properties: stored.properties,
            attributes: stored.attributes,
        };
        definition.check().map_err(damaged)?;
        layouts.iter().try_for_each(|layout| definition.check_layout(layout)).map_err(damaged)?;
        let file = |(write, bucket, number, rows, bytes, tail_bytes, checksum): StoredFile| {
            let (write, layout) = (write.parse().map_err(damaged)?, layout(number)?.clone());
            if tail_bytes > bytes || bucket >= layout.bucketing.as_ref().map_or(1, |b| b.count) {
                return Err(damaged("a file's entry contradicts itself"));
            }
            Ok(DataFile { bucket, layout, rows, bytes, write, tail_bytes, checksum })
        };
        let files = |stored: Vec<_>| stored.into_iter().map(file).collect::<Result<Vec<_>>>();
        let partition = |values: Vec<_>| {
            if values.len() != definition.partition_columns.len() {
                return Err(damaged("a partition has the wrong number of values"));
            }
            let values = definition.partition_columns.iter().zip(values);
            let values = values.map(|(column, text)| decode_value(column.column_type, text));
            values.collect::<Result<_>>().map(Partition)
        };
        let live = |stored: StoredPartition| Ok((partition(stored.values)?, files(stored.files)?));
        let partitions = stored.partitions.into_iter().map(live).collect::<Result<_>>()?;
        let swap = |StoredSwap { values, files: stored, replaces }| {
            Ok((partition(values)?, Swap { files: stored.map(files).transpose()?, replaces }))
        };
        let trash = stored.trash.map(|StoredTrash { time, partitions, outside }| {
            Ok(Trash {
                time: time.parse().map(WriteId::time).map_err(damaged)?,
                swaps: partitions.into_iter().map(swap).collect::<Result<_>>()?,
                outside: outside.map(|(version, rows, bytes)| (version, Size { rows, bytes })),
            })
        });
        let (table_id, trash) = (stored.table_id.parse().map_err(damaged)?, trash.transpose()?);
        Ok(Self { table_id, version: stored.version, definition, partitions, trash })
    }
}

fn checked_body(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(damaged)?;
    let (header, body) = text.split_once('\n').unwrap_or_default();
    match *header.split(' ').collect::<Vec<_>>() {
        [MAGIC, FORMAT_VERSION, checksum] => {
            let intact = checksum == format!("{:08x}", crc32fast::hash(body.as_bytes()));
            intact.then_some(body).ok_or_else(|| damaged("its checksum does not match"))
        }
        [MAGIC, version, ..] if version != FORMAT_VERSION => {
            Err(Error::Unsupported(format!("manifest version {version}")))
        }
        _ => Err(damaged("it does not start as a manifest does")),
    }
}

fn damaged(problem: impl ToString) -> Error {
    Error::Damaged(problem.to_string())
}

#[derive(Serialize, Deserialize)]
struct StoredManifest {
    required_features: Vec<String>,
    table_id: String,
    version: u64,
    columns: Vec<StoredColumn>,
    partition_columns: Vec<StoredColumn>,
    properties: BTreeMap<String, String>,
    attributes: BTreeMap<String, String>,
    /// The first is the one for new rows.
    layouts: Vec<StoredLayout>,
    partitions: Vec<StoredPartition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trash: Option<StoredTrash>,
}

/// Id, name and type.
type StoredColumn = (u32, String, String);
/// Write, bucket, layout, rows, bytes, tail bytes and checksum.
type StoredFile = (String, u32, usize, u64, u64, u64, u32);

#[derive(Serialize, Deserialize)]
struct StoredLayout {
    /// Column ids, bucket count and hash version.
    bucketing: Option<(Vec<u32>, u32, u8)>,
    /// Column id, and whether it descends.
    order: Vec<(u32, bool)>,
}

#[derive(Serialize, Deserialize)]
struct StoredPartition {
    values: Vec<Option<String>>,
    files: Vec<StoredFile>,
}

#[derive(Serialize, Deserialize)]
struct StoredTrash {
    time: String,
    partitions: Vec<StoredSwap>,
    /// Version, rows and bytes.
    outside: Option<(u64, u64, u64)>,
}

#[derive(Serialize, Deserialize)]
struct StoredSwap {
    values: Vec<Option<String>>,
    files: Option<Vec<StoredFile>>,
    replaces: usize,
}

impl From<&Layout> for StoredLayout {
    fn from(layout: &Layout) -> Self {
        Self {
            bucketing: layout.bucketing.clone().map(|b| (b.columns, b.count, b.version as u8)),
            order: layout.order.iter().map(|sort| (sort.column, sort.descending)).collect(),
        }
    }
}

impl TryFrom<StoredLayout> for Layout {
    type Error = Error;

    fn try_from(stored: StoredLayout) -> Result<Self> {
        let bucketing = |(columns, count, version): (_, _, u8)| {
            version.try_into().map(|version| Bucketing { columns, count, version })
        };
        let sort = |(column, descending)| SortColumn { column, descending };
        let order = stored.order.into_iter().map(sort).collect();
        Ok(Self { bucketing: stored.bucketing.map(bucketing).transpose()?, order })
    }
}

/// Adds the file's layout to the list, unless it is there.
fn encode_file(file: &DataFile, layouts: &mut Vec<Arc<Layout>>) -> StoredFile {
    let DataFile { bucket, layout, rows, bytes, write, tail_bytes, checksum } = file;
    let number = layouts.iter().position(|known| known == layout).unwrap_or_else(|| {
        layouts.push(layout.clone());
        layouts.len() - 1
    });
    (write.to_string(), *bucket, number, *rows, *bytes, *tail_bytes, *checksum)
}

fn encode_column(column: &Column) -> StoredColumn {
    (column.id, column.name.clone(), column.column_type.to_string())
}

fn decode_column((id, name, column_type): StoredColumn) -> Result<Column> {
    Ok(Column::new(id, name, column_type.parse()?))
}

fn encode_value(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Int(int) => Some(int.to_string()),
        Value::Float(float) => Some(float.to_string()),
        Value::Bytes(text) => Some(String::from_utf8_lossy(text).into()),
    }
}

fn decode_value(column_type: ColumnType, text: Option<String>) -> Result<Value> {
    let Some(text) = text else { return Ok(Value::Null) };
    match column_type {
        ColumnType::Float | ColumnType::Double => text.parse().map(Value::Float).map_err(damaged),
        _ if column_type.is_text() => Ok(Value::Bytes(text.into())),
        _ => text.parse().map(Value::Int).map_err(damaged),
    }
}
