//! Rows that a program hands over, in place of a query's.

use std::sync::Mutex;

use arrow::array::RecordBatchReader;
use arrow::datatypes::{FieldRef, SchemaRef};
use tenon_hiveql::{
    Bucketing, CreateTable, PartitionSpec, Statement, TableBody, TableTarget, backticked,
};
use tenon_storage::ColumnType;

use super::{Sink, Target};
use crate::diagnose::unknown;
use crate::error::{invalid, reword};
use crate::query::Planner;
use crate::session::{Activity, lock};
use crate::{Error, Result};

/// A large batch is converted in pieces of this many rows, which threads share.
const PIECE_ROWS: usize = 1 << 16;

/// Batches whose columns fill a table's by name, in any case.
pub struct Incoming {
    schema: SchemaRef,
    batches: Box<dyn RecordBatchReader + Send>,
}

impl Incoming {
    pub fn new(batches: impl RecordBatchReader + Send + 'static) -> Result<Self> {
        let schema = batches.schema();
        if schema.fields().is_empty() {
            invalid!("the rows have no columns");
        }
        Ok(Self { schema, batches: Box::new(batches) })
    }

    pub fn names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().to_lowercase()).collect()
    }

    /// Does what `INSERT` does with a query's rows.
    pub fn insert(
        self,
        planner: Planner,
        table: &str,
        static_partition: PartitionSpec,
        overwrite: bool,
    ) -> Result<()> {
        let activity = planner.context.activity;
        let target = tenon_hiveql::Target::Table(TableTarget {
            table: parse(&backticked(table), tenon_hiveql::parse_table_name)?,
            overwrite,
            static_partition,
            dynamic_partition: Vec::new(),
            if_not_exists: false,
            columns: self.names(),
        });
        let target = Target::of_insert(&planner, target)?;
        if let Some(Target::Table(write)) = &target
            && let Some(missing) = write.filled_columns().nth(self.schema.fields().len())
        {
            let (name, table) = (&missing.name, &write.table.name);
            invalid!(
                "the rows have no column {name}, by which {table} is partitioned. Add it, or name a partition"
            );
        }
        // With no snapshot held, the commit can delete the files that it replaces.
        drop(planner);
        target.map_or(Ok(()), |target| self.write(target, activity))
    }

    /// Writes all the rows, and commits them.
    pub fn write(self, mut target: Target, activity: &Activity) -> Result<()> {
        target.accept(&self.schema)?;
        // One thread keeps the rows in order, if the target has no order of its own.
        let threads = if target.sorts_rows() { activity.engine().threads() } else { 1 };
        let sink = Sink::open(target, activity)?;
        let pieces = self.batches.flat_map(|batch| match batch {
            Ok(batch) => {
                let piece = |at| Ok(batch.slice(at, PIECE_ROWS.min(batch.num_rows() - at)));
                (0..batch.num_rows()).step_by(PIECE_ROWS).map(piece).collect()
            }
            Err(error) => vec![Err(error)],
        });
        let pieces = Mutex::new(pieces);
        let next = || lock(&pieces).next().transpose();
        activity.in_parallel(vec![(); threads], |(), worker| {
            while let Some(piece) = next()? {
                worker.engine().check_cancelled()?;
                sink.write(&piece)?;
            }
            Ok(())
        })?;
        sink.prepare()?.commit(activity)
    }

    /// The statement that creates a table for these rows. It goes through the parser, so that the
    /// table is one which a script could have declared.
    pub fn declaration(
        &self,
        table: &str,
        partitioned_by: &[String],
        bucketing: Option<Bucketing>,
    ) -> Result<CreateTable> {
        let columns = self.schema.fields().iter().map(declare).collect::<Result<Vec<_>>>()?;
        let text = format!("CREATE TABLE {} ({})", backticked(table), columns.join(", "));
        let Statement::CreateTable(mut create) = parse(&text, tenon_hiveql::parse)? else {
            return Err(Error::Engine("CREATE TABLE creates no table".into()));
        };
        if let TableBody::Columns { columns, partitioned_by: moved } = &mut create.body {
            for name in partitioned_by {
                let at = columns.iter().position(|column| column.name == *name);
                moved.push(
                    columns.remove(at.ok_or_else(|| unknown("column", name, &self.names()))?),
                );
            }
        }
        Ok(CreateTable { bucketing, ..*create })
    }
}

fn declare(field: &FieldRef) -> Result<String> {
    let name = field.name();
    match ColumnType::of_field(field) {
        Some(column_type) => Ok(format!("{} {column_type}", backticked(name))),
        None => invalid!(
            "column {name} is of type {}, which a table cannot hold. Convert it, or leave it out",
            reword(&field.data_type().to_string())
        ),
    }
}

/// Parses text that the user has not seen, so an error quotes the part at fault.
fn parse<T>(text: &str, parser: fn(&str) -> tenon_hiveql::Result<T>) -> Result<T> {
    parser(text).map_err(|error| {
        let hint = error.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        let part = text.get(error.range).unwrap_or_default();
        Error::Invalid(format!("at {part}: {}{hint}", error.message))
    })
}
