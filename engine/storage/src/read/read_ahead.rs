//! Fetching a file's pages in batches, ahead of their use.
//!
//! A stream starts with one page and doubles, so a lookup reads little. It keeps further batches
//! in flight only once it has had to wait: cached pages are best copied just before they are used.
//! A column whose pages go undecoded, because nothing matches or only its NULLs are counted, is no
//! longer fetched; a page of it that is wanted after all is read then.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tenon_format::{Codebook, PageInfo};

use super::page_block::{PageBlock, PageColumn, Usage};
use super::paged::{KeptPage, PageReader, Pages};
use super::stored::{Origin, StoredFile, StoredPages};
use crate::disk::Read;
use crate::error::At;
use crate::{Chunk, Result, Worker};

/// A batch stops growing here, so that it is still in the L2 cache when it is decoded.
const BATCH_BYTES: usize = 192 << 10;
/// Ranges this close are read as one.
const GAP_BYTES_MAX: u64 = 1024;
/// A column is fetched ahead while at least one of its pages in this many is decoded.
const USED_ONE_IN: usize = 3;

pub(super) struct ReadAhead {
    pages: Arc<StoredPages>,
    /// The file's columns that are read, in the file's order.
    stored: Vec<usize>,
    in_flight: VecDeque<Batch>,
    ready: VecDeque<(usize, Chunk)>,
    /// The latest segment, and its codebook for each of the scan's columns.
    codebooks: Option<(usize, Vec<Codebook>)>,
    batch_pages: usize,
    batches_ahead: usize,
    pages_given: usize,
    usage: Option<Arc<Usage>>,
}

/// Pages of one segment that are being read.
struct Batch {
    pages: Vec<usize>,
    /// The file's columns of which only the validity is read.
    unfetched: Vec<usize>,
    ranges: Vec<Range<u64>>,
    reads: Vec<Read>,
}

impl ReadAhead {
    pub fn new(pages: Arc<StoredPages>) -> Self {
        let position =
            |origin: &Origin| if let Origin::Stored(at) = origin { Some(*at) } else { None };
        let mut stored: Vec<_> = pages.columns.iter().filter_map(position).collect();
        stored.sort_unstable();
        stored.dedup();
        Self {
            pages,
            stored,
            in_flight: VecDeque::new(),
            ready: VecDeque::new(),
            codebooks: None,
            batch_pages: 1,
            batches_ahead: 0,
            pages_given: 0,
            usage: None,
        }
    }

    fn top_up(&mut self, upcoming: &[KeptPage], usage: &Usage, worker: &mut Worker) -> Result<()> {
        let share = worker.read_ahead_share();
        let mut bytes: usize = self.in_flight.iter().map(Batch::bytes).sum();
        while self.in_flight.is_empty()
            || (self.in_flight.len() <= self.batches_ahead && bytes < share)
        {
            let last = self.in_flight.back().and_then(|batch| batch.pages.last());
            let rest = &upcoming[upcoming.partition_point(|page| Some(&page.number) <= last)..];
            if rest.is_empty() {
                break;
            }
            let batch = self.start(rest, share.min(BATCH_BYTES), usage, worker)?;
            bytes += batch.bytes();
            self.in_flight.push_back(batch);
            self.batch_pages = self.batch_pages.saturating_mul(2);
        }
        Ok(())
    }

    fn start(
        &self,
        upcoming: &[KeptPage],
        most_bytes: usize,
        usage: &Usage,
        worker: &mut Worker,
    ) -> Result<Batch> {
        let StoredFile { footer, path, .. } = &self.pages.file;
        let segment = footer.segment_of(upcoming[0].number);
        let is_unused =
            |column: &usize| (usage.pages_decoded(*column) + 1) * USED_ONE_IN < self.pages_given;
        let unfetched: Vec<_> = self.stored.iter().copied().filter(is_unused).collect();
        let (mut pages, mut ranges, mut bytes) = (Vec::new(), Vec::new(), 0);
        for page in upcoming.iter().take(self.batch_pages).map(|page| page.number) {
            if footer.segment_of(page) != segment || (bytes >= most_bytes && bytes > 0) {
                break;
            }
            for column in &self.stored {
                let range =
                    fetched(&footer.page(*column, page).at(path)?, unfetched.contains(column));
                bytes += range.clone().count();
                ranges.push(range);
            }
            pages.push(page);
        }
        if self.codebooks.as_ref().is_none_or(|(known, _)| *known != segment) {
            for column in &self.stored {
                ranges.push(footer.codebook(*column, segment).at(path)?.range());
            }
        }
        let ranges = coalesce(ranges);
        let reads = match ranges.is_empty() {
            true => Vec::new(),
            false => worker.reader().start(path, &ranges).at(path)?,
        };
        let batch = Batch { pages, unfetched, ranges, reads };
        self.pages.counters.pages_read.add(batch.pages.len() as u64);
        self.pages.counters.bytes_read.add(batch.bytes() as u64);
        Ok(batch)
    }

    fn finish(&mut self, batch: Batch, usage: &Arc<Usage>, worker: &mut Worker) -> Result<()> {
        let StoredFile { footer, path, .. } = &self.pages.file;
        let (mut buffers, mut waited) = (Vec::new(), false);
        for read in batch.reads {
            let (bytes, was_late) = worker.reader().finish(read).at(path)?;
            buffers.push(bytes);
            waited |= was_late;
        }
        if waited {
            self.batches_ahead = self.batches_ahead.saturating_mul(2).saturating_add(1);
        }
        let bytes_at = |range: Range<u64>| {
            if range.is_empty() {
                return Bytes::new();
            }
            let at = batch.ranges.partition_point(|read| read.start <= range.start) - 1;
            let start = (range.start - batch.ranges[at].start) as usize;
            buffers[at].slice(start..start + range.count())
        };
        let segment = footer.segment_of(batch.pages[0]);
        let open_codebook = |origin: &Origin| {
            let Origin::Stored(column) = *origin else { return Ok(Codebook::default()) };
            let (info, of) = (footer.codebook(column, segment)?, &footer.schema().columns[column]);
            Codebook::open(&info, of.column_type, bytes_at(info.range()))
                .map_err(|error| footer.locate_codebook(error, column, segment))
        };
        let codebooks = match self.codebooks.take().filter(|(known, _)| *known == segment) {
            Some((_, codebooks)) => codebooks,
            None => {
                self.pages.columns.iter().map(open_codebook).collect::<Result<_, _>>().at(path)?
            }
        };
        for page in batch.pages.iter().copied() {
            let column = |(origin, codebook): (&Origin, &Codebook)| match origin {
                Origin::Constant(value) => Ok(PageColumn::Constant(value.clone())),
                Origin::Stored(column) => footer.page(*column, page).map(|info| {
                    let bytes = bytes_at(fetched(&info, batch.unfetched.contains(column)));
                    PageColumn::stored(*column, info, bytes, codebook.clone())
                }),
            };
            let columns = self.pages.columns.iter().zip(&codebooks).map(column);
            let columns = columns.collect::<Result<_, _>>().at(path)?;
            let block =
                PageBlock { pages: self.pages.clone(), page, columns, usage: usage.clone() };
            self.ready.push_back((page, Chunk::new(block, self.pages.rows(page))));
        }
        self.codebooks = Some((segment, codebooks));
        Ok(())
    }
}

impl PageReader for ReadAhead {
    fn read(&mut self, upcoming: &[KeptPage], worker: &mut Worker) -> Result<Chunk> {
        let wanted = upcoming[0].number;
        loop {
            while let Some((page, chunk)) = self.ready.pop_front() {
                if page == wanted {
                    self.pages_given += 1;
                    return Ok(chunk);
                }
                self.batch_pages = 1;
            }
            while self.in_flight.pop_front_if(|batch| batch.pages.last() < Some(&wanted)).is_some()
            {
                (self.batch_pages, self.batches_ahead) = (1, 0);
            }
            let columns = self.pages.file.footer.schema().columns.len();
            let usage = self.usage.get_or_insert_with(|| Usage::new(worker, columns)).clone();
            self.top_up(upcoming, &usage, worker)?;
            let batch = self.in_flight.pop_front().expect("the wanted page has been started");
            self.finish(batch, &usage, worker)?;
        }
    }
}

impl Batch {
    fn bytes(&self) -> usize {
        self.ranges.iter().cloned().map(Range::count).sum()
    }
}

fn fetched(page: &PageInfo, only_validity: bool) -> Range<u64> {
    if only_validity { page.validity_range() } else { page.range() }
}

fn coalesce(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, merged| {
        let touches = next.start <= merged.end + GAP_BYTES_MAX;
        if touches {
            merged.end = merged.end.max(next.end);
        }
        touches
    });
    ranges
}
