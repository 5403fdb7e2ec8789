//! Reading Parquet: one split for each row group.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, Field, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::basic::Type as PhysicalType;
use tenon_text::{Batches, DataFile, Error, FileColumns, Positions, Result, Split, convert};

use crate::error::reword;

/// Batches have about this size, within the bounds on their rows.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_ROWS_MIN: usize = 256;
const BATCH_ROWS_MAX: usize = 1 << 16;

pub(super) fn splits(file: &DataFile, columns: FileColumns) -> Result<Vec<Split>> {
    let parquet = Arc::new(ParquetFile::open(file.clone(), columns)?);
    let groups = parquet.metadata.metadata().row_groups().iter().enumerate();
    let splits = groups.map(|(index, group)| {
        let parquet = parquet.clone();
        let bytes = group.compressed_size().unsigned_abs().min(file.bytes);
        Split::new(bytes, move || parquet.clone().read_group(index))
    });
    Ok(splits.collect())
}

struct ParquetFile {
    file: DataFile,
    columns: FileColumns,
    positions: Positions,
    /// The positions that are read, in ascending order.
    selected: Vec<usize>,
    /// The footer, with the types that are cheapest to convert.
    metadata: ArrowReaderMetadata,
    /// The footer, with the types that the file declares.
    declared: ArrowReaderMetadata,
}

impl ParquetFile {
    fn open(file: DataFile, columns: FileColumns) -> Result<Self> {
        let path = &columns.path;
        let declared = ArrowReaderMetadata::load(&file.open()?, ArrowReaderOptions::new())
            .map_err(damaged(path))?;
        let fields = declared.schema().fields();
        let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        let positions = columns.by_name(&names).map_err(|error| error.within(path.display()))?;
        let mut selected: Vec<_> =
            columns.table.projection.iter().filter_map(|at| positions[*at]).collect();
        selected.sort_unstable();
        selected.dedup();
        if let Some(nested) =
            selected.iter().map(|at| &fields[*at]).find(|f| f.data_type().is_nested())
        {
            return Err(Error::Unsupported(format!(
                "{}: column {} is an array, map or struct, which is not supported. Leave it out \
                 of the table, and SET tenon.text.lenient = true to load the other columns",
                path.display(),
                nested.name(),
            )));
        }
        let cheapest = fields.iter().enumerate().map(|(at, field)| {
            Field::clone(field)
                .with_data_type(cheapest_type(field.data_type(), is_int96(&declared, at)))
        });
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(Schema::new(cheapest.collect::<Vec<_>>())));
        let metadata = ArrowReaderMetadata::try_new(declared.metadata().clone(), options)
            .map_err(damaged(path))?;
        Ok(Self { file, columns, positions, selected, metadata, declared })
    }

    fn read_group(self: Arc<Self>, group: usize) -> Result<Batches> {
        self.refuse_lost_nanoseconds(group)?;
        let reader = self.reader(&self.metadata, group, &self.selected)?;
        Ok(Box::new(
            reader.map(move |batch| self.converted(&batch.map_err(damaged(&self.columns.path))?)),
        ))
    }

    fn reader(
        &self,
        metadata: &ArrowReaderMetadata,
        group: usize,
        selected: &[usize],
    ) -> Result<ParquetRecordBatchReader> {
        let path = &self.columns.path;
        let sizes = metadata.metadata().row_group(group);
        let stored_row_bytes = (sizes.total_byte_size() / sizes.num_rows().max(1)).unsigned_abs();
        let row_bytes = stored_row_bytes as usize + size_of::<u128>() * (selected.len() + 1);
        let file = self.file.open()?;
        ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::roots(
                metadata.parquet_schema(),
                selected.iter().copied(),
            ))
            .with_batch_size((BATCH_BYTES / row_bytes).clamp(BATCH_ROWS_MIN, BATCH_ROWS_MAX))
            .build()
            .map_err(damaged(path))
    }

    fn converted(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.columns.batch(batch.num_rows(), &self.positions, |position, column| {
            let array = batch.column(self.selected.partition_point(|at| *at < position));
            convert(array, &column.name, column.column_type, self.columns.table.options.lenient)
                .map_err(|error| error.within(self.columns.path.display()))
        })
    }

    /// INT96 is read in microseconds, since nanoseconds wrap outside the years 1677 to 2262. Only
    /// a second reading, in nanoseconds, shows whether that cuts anything off.
    fn refuse_lost_nanoseconds(&self, group: usize) -> Result<()> {
        let path = &self.columns.path;
        let in_nanos = |at: &usize| {
            let data_type = self.declared.schema().field(*at).data_type();
            is_int96(&self.declared, *at)
                && matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _))
        };
        let int96: Vec<_> = self.selected.iter().copied().filter(in_nanos).collect();
        if int96.is_empty() || self.columns.table.options.lenient {
            return Ok(());
        }
        let coarse = self.reader(&self.metadata, group, &int96)?;
        for (micros, nanos) in coarse.zip(self.reader(&self.declared, group, &int96)?) {
            let (micros, nanos) = (micros.map_err(damaged(path))?, nanos.map_err(damaged(path))?);
            for (at, field) in nanos.schema().fields().iter().enumerate() {
                let micros = micros.column(at).as_primitive::<TimestampMicrosecondType>();
                let nanos = nanos.column(at).as_primitive::<TimestampNanosecondType>();
                if micros
                    .iter()
                    .zip(nanos)
                    .any(|(micros, nanos)| micros.map(|m| m.wrapping_mul(1000)) != nanos)
                {
                    return Err(Error::invalid(format!(
                        "{}: column {} has times finer than TIMESTAMP's microseconds. \
                         SET tenon.text.lenient = true to cut them",
                        path.display(),
                        field.name(),
                    )));
                }
            }
        }
        Ok(())
    }
}

fn is_int96(metadata: &ArrowReaderMetadata, position: usize) -> bool {
    let stored = &metadata.parquet_schema().root_schema().get_fields()[position];
    stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96
}

/// Views point into the decompressed pages, so that no string is copied.
fn cheapest_type(declared: &DataType, is_int96: bool) -> DataType {
    match declared {
        _ if is_int96 => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        DataType::Dictionary(_, plain) => cheapest_type(plain, false),
        other => other.clone(),
    }
}

fn damaged<E: Display>(path: &Path) -> impl Fn(E) -> Error + '_ {
    move |error| {
        Error::invalid(format!(
            "{} cannot be read as Parquet, and may be truncated or damaged: {}",
            path.display(),
            reword(&error.to_string())
        ))
    }
}
