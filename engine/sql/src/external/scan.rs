//! Querying a folder table: pruning its partitions, and reading its splits on all threads.

use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, Result, Statistics, project_schema};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, Partitioning};
use tenon_storage::{Column, Partition, Value};

use super::ExternalTable;
use crate::Error;
use crate::catalog::FolderFormat;
use crate::files::{ReadOptions, Split};
use crate::query::depends_on_row_alone;

/// Less than this is read by one thread, and so keeps the order of its files.
const TASK_BYTES_MIN: u64 = 4 << 20;
/// For estimates: the bytes that a value takes in a text file, and in Parquet or ORC.
const TEXT_VALUE_BYTES: usize = 8;
const COLUMNAR_VALUE_BYTES: usize = 3;
/// For estimates: the bytes that a string takes in memory, with its view.
const STRING_BYTES: usize = 24;

/// Cuts a list of splits into at most `parts` stretches of about equal size, and at least one.
pub fn share_out(splits: Vec<Split>, parts: usize) -> Vec<Vec<Split>> {
    let total: u64 = splits.iter().map(Split::bytes).sum();
    let share = total.div_ceil(parts as u64).max(TASK_BYTES_MIN);
    let (mut tasks, mut before) = (vec![Vec::new(); total.div_ceil(share).max(1) as usize], 0);
    for split in splits {
        let task = (((before + split.bytes() / 2) / share) as usize).min(tasks.len() - 1);
        before += split.bytes();
        tasks[task].push(split);
    }
    tasks.retain(|task| !task.is_empty());
    tasks.resize(tasks.len().max(1), Vec::new());
    tasks
}

/// Takes on the filters that test nothing but partition columns.
pub(super) fn pruning_filters(
    columns: &[Column],
    filters: &[&Expr],
) -> Vec<TableProviderFilterPushDown> {
    let prunes = |filter: &Expr| {
        let mut tested = filter.column_refs().into_iter();
        tested.all(|tested| columns.iter().any(|column| column.name == tested.name))
            && depends_on_row_alone(filter)
    };
    let support = |filter: &&Expr| match prunes(filter) {
        true => TableProviderFilterPushDown::Exact,
        false => TableProviderFilterPushDown::Unsupported,
    };
    filters.iter().map(support).collect()
}

/// The partitions that pass such filters.
pub(super) fn prune<'a>(
    columns: &[Column],
    all: impl Iterator<Item = &'a Partition>,
    session: &dyn Session,
    filters: &[Expr],
) -> Result<Vec<&'a Partition>> {
    let all: Vec<_> = all.collect();
    let Some(filter) = conjunction(filters.iter().cloned()) else { return Ok(all) };
    let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(Column::field))));
    let values = columns.iter().enumerate().map(|(at, column)| {
        Value::array(column.column_type, all.iter().map(|partition| &partition.0[at]))
    });
    let rows = RecordBatchOptions::new().with_row_count(Some(all.len()));
    let values = RecordBatch::try_new_with_options(schema.clone(), values.collect(), &rows)?;
    let filter = session.create_physical_expr(filter, &DFSchema::try_from(schema)?)?;
    let passes = filter.evaluate(&values)?.into_array(all.len())?;
    let verdicts = all.into_iter().zip(passes.as_boolean());
    Ok(verdicts.filter(|(_, passes)| *passes == Some(true)).map(|(kept, _)| kept).collect())
}

fn estimate(
    file_bytes: u64,
    format: FolderFormat,
    options: &ReadOptions,
    read: &Schema,
) -> Statistics {
    let value_bytes = match format {
        FolderFormat::Text => TEXT_VALUE_BYTES,
        FolderFormat::Parquet | FolderFormat::Orc => COLUMNAR_VALUE_BYTES,
    };
    let stored = options.schema.fields().len() - options.partition_columns;
    let rows = (file_bytes as usize).div_ceil(value_bytes * stored.max(1));
    let widths = read.fields().iter().map(|field| field.data_type().primitive_width());
    let row_bytes: usize = widths.map(|width| width.unwrap_or(STRING_BYTES)).sum();
    Statistics::new_unknown(read)
        .with_num_rows(Precision::Inexact(rows))
        .with_total_byte_size(Precision::Inexact(rows * row_bytes))
}

#[async_trait]
impl TableProvider for ExternalTable {
    fn schema(&self) -> SchemaRef {
        self.options.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(pruning_filters(&self.definition.partition_columns, filters))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let options = ReadOptions { projection: projection.cloned(), ..self.options.clone() };
        let (mut splits, mut files) = (Vec::new(), 0);
        let columns = &self.definition.partition_columns;
        for partition in prune(columns, self.partitions.keys(), session, filters)? {
            splits.extend(self.splits(partition, &options)?);
            files += self.partitions[partition].files.len();
        }
        let title = format!("table={}, files={files}", self.name);
        FileScan::plan(title, splits, &options, self.folder.format, session)
    }
}

#[derive(Debug)]
pub(super) struct FileScan {
    /// What EXPLAIN says of it.
    title: String,
    schema: SchemaRef,
    statistics: Arc<Statistics>,
    tasks: Vec<Vec<Split>>,
}

impl FileScan {
    /// The operator that reads some splits. `format` serves only to estimate their rows.
    pub fn plan(
        title: String,
        splits: Vec<Split>,
        options: &ReadOptions,
        format: FolderFormat,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = project_schema(&options.schema, options.projection.as_ref())?;
        let bytes = splits.iter().map(Split::bytes).sum();
        Ok(DataSourceExec::from_data_source(Self {
            title,
            statistics: Arc::new(estimate(bytes, format, options, &schema)),
            tasks: share_out(splits, session.config().target_partitions()),
            schema,
        }))
    }
}

impl DataSource for FileScan {
    fn open(&self, task: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), 2);
        let (sender, splits) = (stream.tx(), self.tasks[task].clone());
        stream.spawn_blocking(move || {
            for batch in splits.iter().flat_map(Split::read) {
                if sender.blocking_send(Ok(batch.map_err(Error::from)?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        Ok(stream.build())
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.title)
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.tasks.len())
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    fn partition_statistics(&self, task: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(match task {
            Some(_) if self.tasks.len() > 1 => Arc::new(Statistics::new_unknown(&self.schema)),
            _ => self.statistics.clone(),
        })
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
