//! CREATE TABLE, in all its forms.

use std::collections::HashSet;
use std::path::PathBuf;

use arrow::datatypes::Field;
use datafusion::logical_expr::LogicalPlan;
use tenon_hiveql::{Bucketing, CreateTable, FileFormat, TableBody, column_name};
use tenon_storage::{Column, ColumnType, StagedTable, TableDefinition, TableName};

use super::properties;
use crate::catalog::{Details, Entry, Folder, FolderFormat, Kind};
use crate::diagnose::unknown;
use crate::error::{invalid, reword};
use crate::files::{absolute_path, list_folder};
use crate::query::LazyState;
use crate::session::Context;
use crate::write::{Incoming, Target, fill, plan_for};
use crate::{Error, Result, settings};

/// Holds the files of EXTERNAL tables that have no LOCATION, apart from any folder that DROP removes.
const EXTERNAL_FOLDER: &str = "_external";

/// The new table holds its query's rows or else the `incoming` ones, from the moment it exists.
pub fn create_table(
    context: &mut Context,
    datafusion: &mut LazyState,
    create: CreateTable,
    incoming: Option<Incoming>,
) -> Result<()> {
    let name = context.catalog.qualify(&create.table);
    context.catalog.require_database(&name.database)?;
    let exists = match create.temporary {
        true => context.catalog.has_temporary(&name),
        false => context.catalog.permanent(&name)?.is_some(),
    };
    match (exists, create.if_not_exists) {
        (true, true) => return Ok(()),
        (true, false) => invalid!("table {name} already exists; drop it, or add IF NOT EXISTS"),
        (false, _) => {}
    }

    let target_in = |staged: &StagedTable, context: &Context, columns: &[String]| {
        let table = Entry::of(staged.table().snapshot()?, create.temporary)?;
        Target::of_new_table(context, table, columns)
    };
    let staged = match &create.body {
        TableBody::Query { query, .. } => {
            let planner = datafusion.planner(context)?;
            let query = planner.logical(query.clone())?;
            let new = NewTable::declare(context, &create, Some(&query))?;
            new.check_empty()?;
            let staged = new.stage(context, create.temporary)?;
            let names =
                query.schema().fields().iter().map(|field| column_name(field.name()).into());
            let mut target = target_in(&staged, context, &Vec::from_iter(names))?;
            let rows = plan_for(&planner, &mut target, query, Some(0))?;
            fill(target, &rows, context.activity)?.commit(context.activity)?;
            staged
        }
        _ => {
            let staged =
                NewTable::declare(context, &create, None)?.stage(context, create.temporary)?;
            if let Some(rows) = incoming {
                let target = target_in(&staged, context, &rows.names())?;
                rows.write(target, context.activity)?;
            }
            staged
        }
    };
    if create.temporary {
        context.catalog.add_temporary(name, staged);
        return Ok(());
    }
    match staged.publish() {
        Err(tenon_storage::Error::AlreadyExists(_)) if create.if_not_exists => {
            context.activity.notice(format!("another process created {name} first, and it stays"));
            Ok(())
        }
        published => Ok(published.map(drop)?),
    }
}

/// A table as a statement declares it.
pub struct NewTable {
    pub name: TableName,
    pub definition: TableDefinition,
    details: Details,
}

impl NewTable {
    /// `query` is the plan of the statement's AS SELECT.
    pub fn declare(
        context: &Context,
        create: &CreateTable,
        query: Option<&LogicalPlan>,
    ) -> Result<Self> {
        let name = context.catalog.qualify(&create.table);
        let mut new = Self { name, definition: Default::default(), details: Default::default() };
        let mut format = None;
        match &create.body {
            TableBody::Columns { columns, partitioned_by } => {
                add_columns(&mut new.definition, &mut new.details, columns, false)?;
                add_columns(&mut new.definition, &mut new.details, partitioned_by, true)?;
            }
            TableBody::Like(other) => format = new.copy(context.catalog.get(other)?)?,
            TableBody::Query { partitioned_by, .. } => {
                let fields = query.iter().flat_map(|query| query.schema().fields());
                new.take_columns(&Vec::from_iter(fields.map(AsRef::as_ref)), partitioned_by)?;
            }
        }
        new.details.comment = create.comment.clone();
        new.details.set_row_format(&create.storage);
        new.details.kind = new.kind(context, create, format)?;
        let serde =
            create.storage.properties.iter().filter(|_| create.storage.row_format.is_none());
        let properties = serde.chain(&create.properties).cloned().collect();
        properties::set(&mut new.definition, &mut new.details, properties)?;
        if let Some(bucketing) = &create.bucketing {
            cluster(&mut new.definition, bucketing)?;
        }
        new.details.store_in(&mut new.definition, context.catalog.warehouse())?;
        new.definition.check()?;
        Ok(new)
    }

    /// As in Hive, this copies no TBLPROPERTIES but those that are part of the layout.
    fn copy(&mut self, other: Entry) -> Result<Option<FolderFormat>> {
        self.definition = other.definition().clone();
        self.definition.attributes.clear();
        let is_layout = |key: &str| key == "bucketing_version" || key.starts_with("tenon.");
        self.definition.properties.retain(|key, _| is_layout(key));
        self.details = other.details;
        match &self.details.kind {
            Kind::Folder(folder) => Ok(Some(folder.format)),
            Kind::View(view) if let Some(nested) = view.other_types.values().next() => {
                Err(Error::unsupported(format_args!("a table with a column of type {nested}")))
            }
            _ => Ok(None),
        }
    }

    fn take_columns(&mut self, fields: &[&Field], partitioned_by: &[String]) -> Result<()> {
        let names: Vec<_> = fields.iter().map(|field| column_name(field.name())).collect();
        refuse_repeats(&names)?;
        let column = |id: usize| match ColumnType::of_field(fields[id]) {
            Some(column_type) => Ok(Column::new(id as u32, names[id], column_type)),
            None => invalid!(
                "column {} is of type {}, which a table cannot hold. Give it a type with CAST",
                names[id],
                reword(&fields[id].data_type().to_string()).to_uppercase()
            ),
        };
        let is_stored = |at: &usize| !partitioned_by.iter().any(|name| name == names[*at]);
        let mut places: Vec<_> = (0..names.len()).filter(is_stored).collect();
        let stored = places.len();
        for name in partitioned_by {
            let at = names.iter().position(|known| known == name);
            places.push(at.ok_or_else(|| unknown("column", name, &names))?);
        }
        let numbered = places.into_iter().zip(0..).map(|(at, id)| Ok(Column { id, ..column(at)? }));
        self.definition.columns = numbered.collect::<Result<_>>()?;
        self.definition.partition_columns = self.definition.columns.split_off(stored);
        Ok(())
    }

    /// Decides between Tenon's format and a folder. `like` is the format that LIKE would copy.
    fn kind(
        &self,
        context: &Context,
        create: &CreateTable,
        like: Option<FolderFormat>,
    ) -> Result<Kind> {
        let (warehouse, name) = (context.catalog.warehouse(), &self.name);
        let path = match &create.location {
            Some(location) => location_of(context, location)?,
            None if create.external => {
                warehouse.path().join(EXTERNAL_FOLDER).join(name.to_string())
            }
            None => {
                if create.storage.file_format.is_some() {
                    context.activity.notice(format!(
                        "{name} is stored in Tenon's format, whatever STORED AS says. For files \
                         that other tools read, give it a LOCATION"
                    ));
                }
                return Ok(Kind::Stored);
            }
        };
        let own = warehouse.database_path(&name.database)?.join(&name.table);
        if path.starts_with(&own) {
            invalid!(
                "Tenon keeps {} for the definition of {name}. Choose another LOCATION",
                own.display()
            );
        }
        let format = match (&create.storage.file_format, like) {
            (Some(format), _) => FolderFormat::of(format)?,
            (None, _) if create.storage.row_format.is_some() => FolderFormat::Text,
            (None, Some(like)) => like,
            (None, None) => {
                FolderFormat::of(&match context.settings.text(&settings::FILE_FORMAT) {
                    "textfile" => FileFormat::Text,
                    "parquet" => FileFormat::Parquet,
                    "orc" => FileFormat::Orc,
                    other => FileFormat::Other(other.to_uppercase()),
                })?
            }
        };
        let (added, dropped, journals) = Default::default();
        Ok(Kind::Folder(Folder {
            path,
            format,
            is_external: create.external,
            added,
            dropped,
            journals,
        }))
    }

    /// Files that are already there would become rows that the query did not give.
    fn check_empty(&self) -> Result<()> {
        if let Kind::Folder(folder) = &self.details.kind
            && let Some(file) = list_folder(&folder.path)?.first()
        {
            let file = file.path.display();
            invalid!("CREATE TABLE AS needs an empty LOCATION, but there is {file}");
        }
        Ok(())
    }

    fn stage(self, context: &Context, is_temporary: bool) -> Result<StagedTable> {
        let warehouse = context.catalog.warehouse();
        Ok(match is_temporary {
            true => warehouse.temporary_table(self.name, self.definition)?,
            false => warehouse.stage_table(self.name, self.definition)?,
        })
    }
}

/// The absolute path of a LOCATION clause.
pub(super) fn location_of(context: &Context, location: &str) -> Result<PathBuf> {
    let path = absolute_path(location)?;
    if path.is_file() {
        invalid!(
            "{location} is a file, and a LOCATION is a folder. Name its folder, or use LOAD DATA"
        );
    }
    context.catalog.refuse_inside_table(&path)?;
    Ok(path)
}

/// Adds stored columns, or partition columns.
pub(super) fn add_columns(
    definition: &mut TableDefinition,
    details: &mut Details,
    columns: &[tenon_hiveql::Column],
    as_partitions: bool,
) -> Result<()> {
    let first_id = definition.all_columns().map(|column| column.id + 1).max().unwrap_or(0);
    for (id, column) in (first_id..).zip(columns) {
        details.column_comments.extend(column.comment.clone().map(|comment| (id, comment)));
        let column = Column::new(id, &column.name, column_type(column.column_type));
        match as_partitions {
            true => definition.partition_columns.push(column),
            false => definition.columns.push(column),
        }
    }
    refuse_repeats(&Vec::from_iter(definition.all_columns().map(|column| column.name.as_str())))
}

pub(super) fn refuse_repeats(names: &[&str]) -> Result<()> {
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
        invalid!("there would be more than one column named {name}; give one another name");
    }
    Ok(())
}

pub(super) fn cluster(definition: &mut TableDefinition, bucketing: &Bucketing) -> Result<()> {
    let hashed = Vec::from_iter(bucketing.columns.iter().map(String::as_str));
    let sorted = bucketing.sorted_by.iter().map(|key| (key.name.as_str(), key.descending));
    *definition =
        definition.clone().clustered_by(&hashed, bucketing.buckets)?.ordered_by(sorted)?;
    Ok(())
}

pub(super) fn column_type(written: tenon_hiveql::ColumnType) -> ColumnType {
    use tenon_hiveql::ColumnType as Written;
    match written {
        Written::Boolean => ColumnType::Boolean,
        Written::TinyInt => ColumnType::TinyInt,
        Written::SmallInt => ColumnType::SmallInt,
        Written::Int => ColumnType::Int,
        Written::BigInt => ColumnType::BigInt,
        Written::Float => ColumnType::Float,
        Written::Double => ColumnType::Double,
        Written::Decimal(precision, scale) => ColumnType::Decimal { precision, scale },
        Written::String => ColumnType::String,
        Written::Varchar(length) => ColumnType::Varchar(length),
        Written::Char(length) => ColumnType::Char(length),
        Written::Binary => ColumnType::Binary,
        Written::Date => ColumnType::Date,
        Written::Timestamp => ColumnType::Timestamp,
    }
}
