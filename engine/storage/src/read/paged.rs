//! A run that is a list of pages, in a file or in memory: seeking, cutting and filtering it.

use std::ops::Range;
use std::sync::Arc;

use tenon_format::{Statistics, Value};

use super::key::{partition_point, rows_before};
use crate::{
    Arrangement, BoxStream, Chunk, Filter, Key, KeyRange, Predicate, Result, Run, Span, Stream,
    Verdict, Worker, until_error,
};

/// Pages, by number.
pub(crate) trait Pages: Send + Sync {
    fn rows(&self, page: usize) -> usize;

    /// About how much memory a decoded row takes.
    fn row_bytes(&self) -> u64;

    /// The first `depth` sort columns of a page's first row and of its last.
    fn sort_keys(&self, page: usize, depth: usize) -> Result<[Vec<Value>; 2]>;

    /// The statistics of a column, if they are kept.
    fn statistics(&self, _column: usize, _page: usize) -> Result<Option<Statistics>> {
        Ok(None)
    }

    /// What rows must pass to be in the run.
    fn filter(&self) -> Filter {
        Filter::default()
    }

    fn reader(self: Arc<Self>) -> Box<dyn PageReader>;
}

pub(crate) trait PageReader: Send {
    /// Reads the first of `upcoming`. The rest will probably follow, and may be started.
    fn read(&mut self, upcoming: &[KeptPage], worker: &mut Worker) -> Result<Chunk>;
}

/// A page that pruning did not rule out.
#[derive(Clone, Copy)]
pub(crate) struct KeptPage {
    pub number: usize,
    /// Whether its rows are all known to pass the filter.
    pub passes: bool,
}

#[derive(Clone)]
pub(crate) struct PagedRun {
    pub pages: Arc<dyn Pages>,
    pub kept: Arc<[KeptPage]>,
    pub arrangement: Arc<Arrangement>,
    pub bucket: u32,
}

impl PagedRun {
    /// Every page of `count`, with no filter to pass.
    pub fn all_pages(count: usize) -> Arc<[KeptPage]> {
        (0..count).map(|number| KeptPage { number, passes: true }).collect()
    }

    /// The span of the page at a position among those kept.
    fn span(&self, position: usize, depth: usize) -> Result<Span> {
        let page = self.kept[position].number;
        let key = |values| Key::new(values, &self.arrangement.order);
        let [first, last] = self.pages.sort_keys(page, depth)?.map(key);
        Ok(Span { first, last, rows: self.pages.rows(page) as u64 })
    }

    /// The first position in `among` whose page does not end before `key`.
    fn seek(&self, among: Range<usize>, key: &Key) -> Result<usize> {
        let ends_before =
            |at| self.span(among.start + at, key.depth()).map(|span| span.last < *key);
        Ok(among.start + partition_point(among.len(), ends_before)?)
    }
}

impl Run for PagedRun {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn bucket(&self) -> u32 {
        self.bucket
    }

    fn rows(&self) -> u64 {
        self.kept.iter().map(|page| self.pages.rows(page.number) as u64).sum()
    }

    fn bytes(&self) -> u64 {
        self.rows() * self.pages.row_bytes()
    }

    fn spans(&self, depth: usize) -> Result<Vec<Span>> {
        (0..self.kept.len()).map(|position| self.span(position, depth)).collect()
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let starts_before = |at| self.span(at, keys.end.depth()).map(|span| span.first < keys.end);
        let end = partition_point(self.kept.len(), starts_before)?;
        let all = self.seek(0..end, &keys.start)?..end;
        let parts = parts.max(1).min(all.len());
        let edge = |part: usize| all.start + all.len() * part / parts;
        let stream = |part| -> BoxStream {
            until_error(PagedStream {
                run: self.clone(),
                positions: edge(part)..edge(part + 1),
                edges: [all.start, all.end - 1],
                keys: keys.clone(),
                reader: self.pages.clone().reader(),
                filter: self.pages.filter(),
            })
        };
        Ok((0..parts).map(stream).collect())
    }

    fn pruned(&self, column: usize, allowed: &dyn Predicate) -> Result<Option<Arc<dyn Run>>> {
        let mut kept = Vec::new();
        for page in self.kept.iter() {
            let Some(statistics) = self.pages.statistics(column, page.number)? else {
                return Ok(None);
            };
            kept.extend((allowed.judge(&[statistics]) != Verdict::None).then_some(*page));
        }
        Ok(Some(Arc::new(Self { kept: kept.into(), ..self.clone() })))
    }

    fn stretch(&self, rows: Range<u64>) -> Option<Arc<dyn Run>> {
        let mut next = 0;
        let starts_within = |page: &KeptPage| {
            let start = next;
            next += self.pages.rows(page.number) as u64;
            rows.contains(&start)
        };
        let kept = self.kept.iter().copied().filter(starts_within).collect();
        Some(Arc::new(Self { kept, ..self.clone() }))
    }
}

struct PagedStream {
    run: PagedRun,
    positions: Range<usize>,
    /// The only positions whose pages can have rows outside `keys`.
    edges: [usize; 2],
    keys: KeyRange,
    reader: Box<dyn PageReader>,
    filter: Filter,
}

impl PagedStream {
    fn trim(&self, page: Chunk, position: usize) -> Result<Chunk> {
        let depth = self.keys.start.depth().max(self.keys.end.depth());
        let span = self.run.span(position, depth)?;
        if self.keys.contains(&span.first) && self.keys.contains(&span.last) {
            return Ok(page);
        }
        let order = &self.run.arrangement.order[..depth];
        let columns = page.arrays(order.iter().map(|key| key.columns[0]))?;
        let [start, end] =
            [&self.keys.start, &self.keys.end].map(|key| rows_before(key, &columns, order));
        Ok(page.slice(start..end.max(start)))
    }
}

impl Stream for PagedStream {
    fn next(&mut self, worker: &mut Worker) -> Result<Option<Chunk>> {
        let Some(position) = self.positions.next() else { return Ok(None) };
        let mut chunk = self.reader.read(&self.run.kept[position..self.positions.end], worker)?;
        if self.edges.contains(&position) {
            chunk = self.trim(chunk, position)?;
        }
        if !self.run.kept[position].passes {
            chunk = self.filter.apply(&chunk)?;
        }
        Ok(Some(chunk))
    }

    fn skip_to(&mut self, key: &Key) -> Result<()> {
        // Mostly the very next page is needed, which one look shows.
        let next = self.positions.start..self.positions.end.min(self.positions.start + 1);
        if self.run.seek(next.clone(), key)? > next.start {
            self.positions.start = self.run.seek(self.positions.clone(), key)?;
        }
        Ok(())
    }
}
