//! Turning any rows into a source with a chosen arrangement.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::SchemaRef;
use tenon_format::Value;
use tenon_format::limits::PAGE_BYTES_TARGET;

use super::buffer::{Batches, Dealt};
use super::run_writer::segment_bytes;
use super::sorter::Sorter;
use crate::read::paged::{KeptPage, PageReader, PagedRun, Pages};
use crate::{Arrangement, Block, Chunk, Counters, Engine, Result, Run, Selection, Source, Worker};

/// Deals rows into buckets and sorts them, in memory if they fit and in temporary files if not.
/// With the default arrangement it only holds them, so that they can be read more than once.
pub struct Shuffle {
    schema: SchemaRef,
    sorter: Sorter,
}

impl Shuffle {
    /// Starts a shuffle. The columns that it hashes or sorts must have storable types.
    pub fn new(
        engine: &Engine,
        schema: SchemaRef,
        arrangement: Arrangement,
        counters: &Arc<Counters>,
    ) -> Result<Self> {
        Ok(Self { sorter: Sorter::new(engine, &schema, arrangement, counters)?, schema })
    }

    /// Shuffles a whole source, on all threads.
    pub fn of(
        source: &Source,
        engine: &Engine,
        arrangement: Arrangement,
        counters: &Arc<Counters>,
    ) -> Result<Source> {
        let shuffle = Self::new(engine, source.schema.clone(), arrangement, counters)?;
        source.drain(engine, || |chunk: Chunk| shuffle.push(&chunk))?;
        shuffle.finish()
    }

    /// Takes rows. Any number of threads may call this at once.
    pub fn push(&self, rows: &Chunk) -> Result<()> {
        let Sorter { arrangement, counters, .. } = &self.sorter;
        let bytes = self.sorter.push(rows, &[], |_| false, |buffer| self.sorter.spill(buffer))?;
        if arrangement.buckets.is_some() {
            counters.rows_shuffled.add(rows.len() as u64);
            counters.bytes_shuffled.add(bytes as u64);
        }
        Ok(())
    }

    /// The rows, as one run for each bucket and spill.
    pub fn finish(self) -> Result<Source> {
        let Self { schema, sorter } = self;
        let (buffer, memory) = (sorter.take_buffer(), sorter.engine.memory());
        // Whatever comes next needs memory too.
        let crowded = memory.available() < memory.capacity() / 6
            && buffer.batches.memory.bytes() > memory.capacity() / 16;
        let mut runs: Vec<Arc<dyn Run>> = Vec::new();
        if crowded && !schema.fields().is_empty() {
            sorter.spill(buffer)?;
        } else {
            let (batches, dealt) = sorter.deal(buffer);
            let batches = Arc::new(batches);
            let pages = paged(&sorter.engine, &batches, &dealt)?;
            for ((destination, _), pages) in dealt.iter().zip(pages) {
                let (arrangement, bucket) = (sorter.arrangement.clone(), destination.bucket);
                let kept = PagedRun::all_pages(pages.len());
                let pages = Arc::new(MemoryPages { batches: batches.clone(), pages });
                runs.push(Arc::new(PagedRun { pages, kept, arrangement, bucket }));
            }
        }
        runs.extend(sorter.take_spills().into_values().flatten());
        Ok(Source { schema, runs })
    }
}

/// The addresses in each page of each destination, sorted on all threads.
fn paged(engine: &Engine, batches: &Batches, dealt: &Dealt) -> Result<Vec<Vec<ScalarBuffer<u32>>>> {
    let options = engine.write_options();
    let part_rows = batches.rows_within(segment_bytes(engine), options.segment_rows());
    let page_rows = batches.rows_within(PAGE_BYTES_TARGET * batches.width(), options.page_rows);
    let parts = engine.map(dealt.iter().enumerate().collect(), |(number, (_, rows)), _| {
        Ok(batches.cut(rows, part_rows)?.into_iter().map(move |part| (number, part)))
    })?;
    let sorted = engine.map(parts.into_iter().flatten().collect(), |(number, part), _| {
        Ok((number, ScalarBuffer::from(batches.addresses(&part)?)))
    })?;
    let mut pages = vec![Vec::new(); dealt.len()];
    for (number, rows) in sorted {
        let page = |start| rows.slice(start, page_rows.min(rows.len() - start));
        pages[number].extend((0..rows.len()).step_by(page_rows).map(page));
    }
    Ok(pages)
}

/// Buffered rows in some order. A column is gathered only for the rows that are asked for.
struct Rows {
    batches: Arc<Batches>,
    addresses: ScalarBuffer<u32>,
}

impl Block for Rows {
    fn array(&self, column: usize, rows: &Selection) -> Result<ArrayRef> {
        self.batches.gather(column, &rows.of_numbers(&self.addresses))
    }
}

struct MemoryPages {
    batches: Arc<Batches>,
    pages: Vec<ScalarBuffer<u32>>,
}

impl Pages for MemoryPages {
    fn rows(&self, page: usize) -> usize {
        self.pages[page].len()
    }

    fn row_bytes(&self) -> u64 {
        (self.batches.memory.bytes() / self.batches.rows) as u64
    }

    fn sort_keys(&self, page: usize, depth: usize) -> Result<[Vec<Value>; 2]> {
        let (batches, addresses) = (&self.batches, &self.pages[page]);
        let key = |address| {
            batches.order[..depth]
                .iter()
                .map(|key| batches.value(key.columns[0], address))
                .collect::<Result<_>>()
        };
        Ok([key(addresses[0])?, key(addresses[addresses.len() - 1])?])
    }

    fn reader(self: Arc<Self>) -> Box<dyn PageReader> {
        Box::new(self)
    }
}

impl PageReader for Arc<MemoryPages> {
    fn read(&mut self, upcoming: &[KeptPage], _: &mut Worker) -> Result<Chunk> {
        let addresses = self.pages[upcoming[0].number].clone();
        let rows = addresses.len();
        Ok(Chunk::new(Rows { batches: self.batches.clone(), addresses }, rows))
    }
}
