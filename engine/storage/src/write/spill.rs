//! Temporary runs, in a folder that is removed when the last of them is dropped.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Field, SchemaRef};
use tenon_format::{Column, ColumnType, Compression, FileSchema, SortColumn, WriteOptions};

use super::packing::{Unpack, stored_as};
use super::run_writer::RunWriter;
use crate::catalog::folders::Scratch;
use crate::read::chunk::cached;
use crate::read::paged::PagedRun;
use crate::read::stored::{Origin, StoredFile, StoredPages};
use crate::{Arrangement, Counters, Engine, Projected, Result, Run, Source};

/// Many spills are merged at once, a page of each at a time, so their pages are small.
const PAGE_ROWS: usize = 8192;

pub(super) struct Spiller {
    engine: Engine,
    rows: SchemaRef,
    schema: FileSchema,
    arrangement: Arc<Arrangement>,
    counters: Arc<Counters>,
    folder: OnceLock<Arc<Scratch>>,
    files: AtomicUsize,
}

impl Spiller {
    pub fn new(
        engine: &Engine,
        rows: &SchemaRef,
        arrangement: Arc<Arrangement>,
        counters: &Arc<Counters>,
    ) -> Self {
        let column = |(field, id): (&Arc<Field>, u32)| {
            Column::new(
                id,
                field.name(),
                stored_as(field.data_type()).unwrap_or(ColumnType::Binary),
            )
        };
        let mut schema = FileSchema::unordered(rows.fields().iter().zip(0..).map(column).collect());
        schema.layout.order = (arrangement.order.iter())
            .map(|key| SortColumn { column: key.columns[0] as u32, descending: key.descending })
            .collect();
        let (engine, counters) = (engine.clone(), counters.clone());
        Self {
            engine,
            rows: rows.clone(),
            schema,
            arrangement,
            counters,
            folder: OnceLock::new(),
            files: AtomicUsize::new(0),
        }
    }

    pub fn create(&self) -> Result<RunWriter> {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        let path = self.folder()?.claim.path.join(format!("{number}.spill"));
        let usual = self.engine.write_options();
        let page_rows = usual.page_rows.min(PAGE_ROWS);
        let options = WriteOptions { page_rows, compression: Compression::Scratch, ..usual };
        RunWriter::create(&self.engine, path, self.schema.clone(), options)
    }

    pub fn finish(&self, writer: RunWriter, bucket: u32) -> Result<Arc<dyn Run>> {
        let written = writer.finish()?;
        self.counters.rows_spilled.add(written.footer.rows());
        self.counters.bytes_spilled.add(written.bytes);
        let kept = PagedRun::all_pages(written.footer.page_rows().len());
        let pages = StoredPages {
            file: StoredFile {
                path: written.path.into(),
                footer: written.footer,
                _keeper: self.folder()?.clone(),
            },
            columns: (0..self.schema.columns.len()).map(Origin::Stored).collect(),
            predicates: Vec::new(),
            numbers: Arc::default(),
            counters: self.counters.clone(),
        };
        let arrangement = self.arrangement.clone();
        let run = Arc::new(PagedRun { pages: Arc::new(pages), kept, arrangement, bucket });
        let unpacked = |(column, field): (usize, &Arc<Field>)| match stored_as(field.data_type()) {
            Some(_) => Projected::Column(column),
            None => Projected::Computed(Arc::new(Unpack {
                column: [column],
                data_type: field.data_type().clone(),
            })),
        };
        let columns: Vec<_> = self.rows.fields().iter().enumerate().map(unpacked).collect();
        let stored = Source { schema: self.schema.arrow(), runs: vec![run] };
        Ok(stored.derive(&[], &columns, self.rows.clone()).runs.remove(0))
    }

    fn folder(&self) -> Result<&Arc<Scratch>> {
        cached(&self.folder, || Scratch::new(&self.engine, self.engine.temp_dir()).map(Arc::new))
    }
}
