//! Writing one text or Parquet file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::properties::WriterProperties;
use tenon_text::{TextEncoder, TextFormat};

use crate::error::{Error, Result, reword};

/// A row group is closed once its buffers reach this size.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// The format in which a file is written.
#[derive(Clone, Debug, PartialEq)]
pub enum FileFormat {
    /// Hive's delimited text, or CSV.
    Text(TextFormat),
    /// Parquet, compressed with Snappy.
    Parquet,
}

/// Writes batches to a new file, which is whole and on disk once [`finish`](Self::finish) returns.
pub struct FileWriter {
    path: PathBuf,
    encoder: Encoder,
}

enum Encoder {
    Text(File, TextEncoder),
    Parquet(Box<ArrowWriter<File>>),
}

impl FileWriter {
    /// Creates the file, which must not exist. Batches are to have the types of `schema`.
    pub fn create(path: &Path, schema: SchemaRef, format: &FileFormat) -> Result<Self> {
        let file = File::create_new(path).map_err(Error::io(path))?;
        let encoder = match format {
            FileFormat::Text(format) => {
                Encoder::Text(file, TextEncoder::new(schema, format.clone())?)
            }
            FileFormat::Parquet => {
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
                // Without Arrow's own schema in the footer, readers need not know string views.
                let options = ArrowWriterOptions::new()
                    .with_properties(properties.build())
                    .with_skip_arrow_metadata(true);
                let writer = ArrowWriter::try_new_with_options(file, schema, options);
                Encoder::Parquet(Box::new(writer.map_err(parquet_failure(path))?))
            }
        };
        Ok(Self { path: path.to_owned(), encoder })
    }

    /// Appends rows. A value that would not read back as itself is an error.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.encoder {
            Encoder::Text(file, encoder) => {
                encoder.push_rows(batch)?;
                Ok(encoder.flush(file, &self.path)?)
            }
            Encoder::Parquet(writer) => {
                writer.write(batch).map_err(parquet_failure(&self.path))?;
                if writer.memory_size() >= ROW_GROUP_BYTES {
                    writer.flush().map_err(parquet_failure(&self.path))?;
                }
                Ok(())
            }
        }
    }

    /// Ends the file and syncs it.
    pub fn finish(self) -> Result<()> {
        let file = match self.encoder {
            Encoder::Text(mut file, mut encoder) => {
                encoder.push_footer();
                encoder.flush(&mut file, &self.path)?;
                file
            }
            Encoder::Parquet(writer) => writer.into_inner().map_err(parquet_failure(&self.path))?,
        };
        file.sync_all().map_err(Error::io(&self.path))
    }
}

fn parquet_failure(path: &Path) -> impl Fn(ParquetError) -> Error + '_ {
    move |error| match error {
        ParquetError::External(cause) => {
            Error::io(path)(cause.downcast().map_or_else(io::Error::other, |cause| *cause))
        }
        _ => Error::Engine(format!("{}: {}", path.display(), reword(&error.to_string()))),
    }
}
