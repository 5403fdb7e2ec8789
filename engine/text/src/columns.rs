//! Where each of a table's columns comes from: the statement, a folder's name or the file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, RecordBatch, RecordBatchOptions, Scalar, UInt32Array, new_null_array,
};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::take;
use arrow::datatypes::{Field, SchemaRef};
use tenon_format::ColumnType;

use crate::error::{Error, Result};
use crate::file::DataFile;
use crate::options::{Purpose, ReadOptions};
use crate::partition::{PartitionValue, folder_values};
use crate::values::{Printer, parse_value};

/// A column of the table.
pub struct Column {
    /// Its name, in lower case.
    pub name: String,
    /// Its type.
    pub column_type: ColumnType,
}

impl Column {
    fn of(field: &Field) -> Result<Self> {
        let column_type = ColumnType::of_field(field)
            .ok_or_else(|| Error::unsupported(format!("the type of column {}", field.name())))?;
        Ok(Self { name: field.name().to_lowercase(), column_type })
    }
}

/// What all the files of one read share.
pub struct Table {
    /// What the caller asked for.
    pub options: ReadOptions,
    pub(crate) columns: Vec<Column>,
    /// The positions of the columns to return.
    pub projection: Vec<usize>,
    projected_schema: SchemaRef,
}

impl Table {
    /// Checks that the columns have types that a file can hold.
    pub fn new(options: &ReadOptions) -> Result<Self> {
        let columns: Vec<_> =
            options.schema.fields().iter().map(|field| Column::of(field)).collect::<Result<_>>()?;
        let projection = options.projection.clone().unwrap_or_else(|| (0..columns.len()).collect());
        let projected_schema = Arc::new(options.schema.project(&projection)?);
        Ok(Self { options: options.clone(), columns, projection, projected_schema })
    }

    /// Whether a file's named columns may differ from the table's.
    pub fn tolerates_other_columns(&self) -> bool {
        self.options.lenient || self.options.purpose != Purpose::Load
    }

    /// What two names must have in common to match, strictest first.
    fn name_keys(&self) -> &'static [fn(&str) -> String] {
        match self.options.purpose {
            // Each name has a column of its own, so a likeness could only find another's.
            Purpose::Undeclared => &[undeclared_name],
            Purpose::Load | Purpose::Scan => &[
                |name| name.trim().to_lowercase(),
                |name| name.trim().to_lowercase().replace([' ', '_', '-', '.', ':'], ""),
            ],
        }
    }
}

/// A file's name for a column as a table may spell it, for [`Purpose::Undeclared`].
pub fn undeclared_name(name: &str) -> String {
    match name.trim() {
        "" => "_".into(),
        name => name.to_lowercase().replace(['.', ':'], "_"),
    }
}

/// For each of the table's columns, its position among a file's columns.
pub type Positions = Vec<Option<usize>>;

/// A table's columns, as one file provides them.
#[derive(Clone)]
pub struct FileColumns {
    /// The table.
    pub table: Arc<Table>,
    /// The file.
    pub path: PathBuf,
    /// For each column, an array of one row if the statement or a folder gives its value.
    constants: Vec<Option<ArrayRef>>,
}

impl FileColumns {
    /// Finds the values that the statement and the folders of `file` give.
    pub fn new(table: Arc<Table>, file: &DataFile) -> Result<Self> {
        let constants =
            constants(&table, file).map_err(|error| error.within(file.path.display()))?;
        Ok(Self { table, path: file.path.clone(), constants })
    }

    /// The columns that the file itself must provide, with their positions in the table.
    pub(crate) fn needed(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.table.columns.iter().enumerate().filter(|(index, _)| self.constants[*index].is_none())
    }

    /// The positions of the partition columns among them.
    pub(crate) fn needed_partitions(&self) -> impl Iterator<Item = usize> {
        let first = self.constants.len() - self.table.options.partition_columns;
        self.needed().map(|(index, _)| index).filter(move |index| *index >= first)
    }

    /// The needed columns' names, for a message.
    pub(crate) fn needed_names(&self) -> String {
        list(self.needed().map(|(_, column)| column.name.as_str()))
    }

    /// The positions in a file that has `width` unnamed columns in the table's order.
    pub(crate) fn in_order(&self, width: usize) -> Positions {
        let mut positions = vec![None; self.constants.len()];
        for (position, (index, _)) in self.needed().take(width).enumerate() {
            positions[index] = Some(position);
        }
        positions
    }

    /// Finds the columns among names in any case. Failing that, `Order Date` is `order_date`.
    pub(crate) fn find(&self, names: &[&str]) -> Positions {
        let mut positions = vec![None; self.table.columns.len()];
        let mut is_taken = vec![false; names.len()];
        for key in self.table.name_keys() {
            let free = (0..names.len()).rev().filter(|at| !is_taken[*at]);
            let mut free: HashMap<_, _> = free.map(|at| (key(names[at]), at)).collect();
            for (position, column) in positions.iter_mut().zip(&self.table.columns) {
                *position = position.or_else(|| free.remove(&key(&column.name)));
                position.inspect(|at| is_taken[*at] = true);
            }
        }
        positions
    }

    /// Finds the columns among a file's names. It is an error if they do not match the table's.
    pub(crate) fn by_name(&self, names: &[&str]) -> Result<Positions> {
        let positions = self.find(names);
        let used: HashSet<_> = positions.iter().flatten().collect();
        let unused = (0..names.len()).filter(|at| !used.contains(at));
        let mut unknown = Vec::from_iter(unused.map(|at| names[at].trim()));
        let own: HashSet<_> = self.table.columns.iter().map(|column| &column.name).collect();
        let mut keys = unknown.iter().map(|name| self.table.name_keys()[0](name));
        if let Some(twice) = keys.find(|key| own.contains(key)) {
            return Err(Error::invalid(format!(
                "two columns are named {twice}. Rename or remove one"
            )));
        }
        unknown.retain(|name| !name.is_empty());
        let is_tolerated =
            self.table.tolerates_other_columns() && positions.iter().any(Option::is_some);
        let first_partition = positions.len() - self.table.options.partition_columns;
        let missing: Vec<_> = self
            .needed()
            .filter(|(index, _)| {
                positions[*index].is_none() && (!is_tolerated || *index >= first_partition)
            })
            .collect();
        if let Some((index, column)) = missing.first() {
            let likeness = |name: &&&str| strsim::jaro_winkler(&name.to_lowercase(), &column.name);
            let fix = match unknown.iter().find(|name| likeness(name) > 0.8) {
                Some(alike) => format!("Is {alike} meant to be {}?", column.name),
                None if *index >= first_partition => {
                    format!("Give its value with PARTITION ({} = ...)", column.name)
                }
                None => {
                    "Make the names agree, or SET tenon.text.lenient = true to load NULL".into()
                }
            };
            return Err(Error::invalid(format!(
                "the file has no column {}; its columns are {}. {fix}",
                list(missing.iter().map(|(_, column)| column.name.as_str())),
                list(names.iter().copied()),
            )));
        }
        if !unknown.is_empty() && !is_tolerated {
            return Err(no_such_column(&list(unknown.into_iter())));
        }
        Ok(positions)
    }

    /// Finds the columns among a file's names, where `_col0`, `_col1` and so on are the table's
    /// columns in order: old versions of Hive write no others. Names that do not match are an error.
    pub fn by_name_or_number(&self, names: &[&str]) -> Result<Positions> {
        let is_numbered = names.iter().enumerate().all(|(at, name)| *name == format!("_col{at}"));
        if !is_numbered || self.find(names).iter().any(Option::is_some) {
            return self.by_name(names);
        }
        let meant = self.needed().map(|(_, column)| column.name.as_str());
        let meant = meant.chain(names.iter().copied().skip(self.needed().count()));
        self.by_name(&Vec::from_iter(meant.take(names.len())))
    }

    /// The position in the table of the column that a key of JSON stands for.
    pub(crate) fn by_key(&self, key: &str) -> Result<Option<usize>> {
        match self.find(&[key]).iter().position(Option::is_some) {
            None if !self.table.tolerates_other_columns() => Err(no_such_column(key)),
            index => Ok(index),
        }
    }

    /// Makes a batch of the projected columns. `read` gives the one at a position of the file.
    pub fn batch(
        &self,
        rows: usize,
        positions: &Positions,
        read: impl Fn(usize, &Column) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let array = |&index: &usize| {
            let column = &self.table.columns[index];
            match (positions[index], &self.constants[index]) {
                (Some(position), None) => read(position, column),
                (Some(position), Some(constant)) => {
                    let array = read(position, column)?;
                    check_agreement(&array, constant, column, &self.path).map(|()| array)
                }
                (None, Some(constant)) => {
                    Ok(take(constant, &UInt32Array::from_value(0, rows), None)?)
                }
                (None, None) => Ok(new_null_array(&column.column_type.data_type(), rows)),
            }
        };
        let arrays = self.table.projection.iter().map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            self.table.projected_schema.clone(),
            arrays,
            &options,
        )?)
    }
}

fn no_such_column(names: &str) -> Error {
    Error::invalid(format!(
        "the table has no column {names}. Add it to the table, or \
         SET tenon.text.lenient = true to leave it out"
    ))
}

fn constants(table: &Table, file: &DataFile) -> Result<Vec<Option<ArrayRef>>> {
    let is_column = |name: &String| table.columns.iter().any(|column| column.name == *name);
    if let Some((name, _)) = file.partition.iter().find(|(name, _)| !is_column(name))
        && !table.tolerates_other_columns()
    {
        return Err(Error::invalid(format!(
            "its folder gives a value for {name}, but the table has no such column. Add it to the \
             table, name one such folder, or SET tenon.text.lenient = true to leave it out"
        )));
    }
    let whole_path = file.path.parent().map(folder_values).unwrap_or_default();
    let first_partition = table.columns.len() - table.options.partition_columns;
    let constant = |(index, column): (usize, &Column)| {
        let value_in = |values: &[PartitionValue]| {
            let found = values.iter().rfind(|(name, _)| *name == column.name);
            let parsed = found.map(|(_, text)| {
                parse_value(text.as_deref(), column.column_type, table.options.lenient)
            });
            parsed.transpose().map_err(|misfit| misfit.in_column(&column.name))
        };
        match (value_in(&table.options.partition)?, value_in(&file.partition)?) {
            (Some(stated), Some(found)) => {
                check_agreement(&found, &stated, column, Path::new("its folder"))?;
                Ok(Some(stated))
            }
            (None, None) if index >= first_partition => value_in(&whole_path),
            (stated, found) => Ok(stated.or(found)),
        }
    };
    table.columns.iter().enumerate().map(constant).collect()
}

/// A value given twice must be the same both times: picking either could misplace rows.
fn check_agreement(
    found: &ArrayRef,
    given: &ArrayRef,
    column: &Column,
    holder: &Path,
) -> Result<()> {
    let Some(row) = distinct(found, &Scalar::new(given))?.values().set_indices().next() else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "{} has '{}' for {}, but the partition's value is '{}'. Leave the value out of the \
         PARTITION clause, or move the file to the folder that it belongs in",
        holder.display(),
        Printer::plain(found)?.text(row),
        column.name,
        Printer::plain(given)?.text(0),
    )))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const SHOWN_MAX: usize = 20;
    let mut names: Vec<_> = names.take(SHOWN_MAX + 1).collect();
    if let Some(rest) = names.get_mut(SHOWN_MAX) {
        *rest = "...";
    }
    names.join(", ")
}
