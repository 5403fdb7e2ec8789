//! Parquet's row groups as arrays.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{
    DataType, Field, Fields, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::basic::Type as PhysicalType;
use tenon_text::{Batches, DataFile, Result};

use super::Format::Parquet;
use super::panics::caught;
use super::{Columnar, lost_nanoseconds};

/// Batches have about this size, within the bounds on their rows.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_ROWS_MIN: usize = 256;
const BATCH_ROWS_MAX: usize = 1 << 16;

pub(super) struct ParquetFile {
    file: DataFile,
    /// The footer, with the types that are cheapest to convert.
    metadata: ArrowReaderMetadata,
    /// The footer, with the types that the file declares.
    declared: ArrowReaderMetadata,
}

impl Columnar for ParquetFile {
    fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    fn part_bytes(&self) -> Vec<u64> {
        let groups = self.metadata.metadata().row_groups().iter();
        groups.map(|group| group.compressed_size().unsigned_abs()).collect()
    }

    fn read(&self, group: usize, selected: &[usize], lenient: bool) -> Result<Batches> {
        if !lenient {
            self.refuse_lost_nanoseconds(group, selected)?;
        }
        let (reader, path) =
            (self.reader(&self.metadata, group, selected)?, self.file.path.clone());
        Ok(Box::new(reader.map(move |batch| batch.map_err(Parquet.damaged(&path)))))
    }

    fn is_julian(&self, position: usize) -> bool {
        let is_int96 = is_int96(&self.declared, position);
        let (marker, gregorian_since) = match is_int96 {
            true => ("org.apache.spark.legacyINT96", "3.1"),
            false => ("org.apache.spark.legacyDateTime", "3.0"),
        };
        let notes = self.declared.metadata().file_metadata().key_value_metadata();
        notes.into_iter().flatten().any(|note| match (&*note.key, note.value.as_deref()) {
            ("org.apache.spark.version", Some(version)) => version < gregorian_since,
            ("writer.date.proleptic", Some(hives_answer)) => hives_answer == "false" && !is_int96,
            (key, _) => key == marker,
        })
    }
}

impl ParquetFile {
    pub fn open(file: DataFile) -> Result<Self> {
        let path = &file.path;
        let opened = file.open()?;
        let load = |options| ArrowReaderMetadata::load(&opened, options);
        // The library panics at an Arrow type that it lacks, such as Polars' Int128. Parquet's own
        // types are enough to read the file.
        let declared = caught(|| load(ArrowReaderOptions::new()))
            .unwrap_or_else(|| load(ArrowReaderOptions::new().with_skip_arrow_metadata(true)))
            .map_err(Parquet.damaged(path))?;
        let fields = declared.schema().fields();
        let cheapest = fields.iter().enumerate().map(|(at, field)| {
            Field::clone(field)
                .with_data_type(cheapest_type(field.data_type(), is_int96(&declared, at)))
        });
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(Schema::new(cheapest.collect::<Vec<_>>())));
        let metadata = ArrowReaderMetadata::try_new(declared.metadata().clone(), options)
            .map_err(Parquet.damaged(path))?;
        Ok(Self { file, metadata, declared })
    }

    fn reader(
        &self,
        metadata: &ArrowReaderMetadata,
        group: usize,
        selected: &[usize],
    ) -> Result<ParquetRecordBatchReader> {
        let path = &self.file.path;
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
            .map_err(Parquet.damaged(path))
    }

    /// INT96 is read in microseconds, since nanoseconds wrap outside the years 1677 to 2262. Only
    /// a second reading, in nanoseconds, shows whether that cuts anything off.
    fn refuse_lost_nanoseconds(&self, group: usize, selected: &[usize]) -> Result<()> {
        let path = &self.file.path;
        let in_nanos = |at: &usize| {
            let data_type = self.declared.schema().field(*at).data_type();
            is_int96(&self.declared, *at)
                && matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _))
        };
        let int96: Vec<_> = selected.iter().copied().filter(in_nanos).collect();
        if int96.is_empty() {
            return Ok(());
        }
        let coarse = self.reader(&self.metadata, group, &int96)?;
        for (micros, nanos) in coarse.zip(self.reader(&self.declared, group, &int96)?) {
            let (micros, nanos) =
                (micros.map_err(Parquet.damaged(path))?, nanos.map_err(Parquet.damaged(path))?);
            for (at, field) in nanos.schema().fields().iter().enumerate() {
                let micros = micros.column(at).as_primitive::<TimestampMicrosecondType>();
                let nanos = nanos.column(at).as_primitive::<TimestampNanosecondType>();
                if micros
                    .iter()
                    .zip(nanos)
                    .any(|(micros, nanos)| micros.map(|m| m.wrapping_mul(1000)) != nanos)
                {
                    return Err(lost_nanoseconds(path, field.name()));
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
