//! Dividing sources among tasks that cannot talk to each other.
//!
//! Threads even out their work through a queue. Machines cannot, so each is given a [`Share`],
//! which picks the same rows of the same files wherever and however often it is read.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use tenon_storage::{
    Arrangement, BoxStream, Key, KeyRange, Predicate, Result, Run, Source, Span, gcd,
};

use crate::cut::{even_cuts, overlap, ranges, touches};

/// Which rows must be in one share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Together {
    /// Those of each of this many bucket groups.
    pub groups: u32,
    /// Whether only those that also agree on the first sort column must.
    pub by_key: bool,
}

impl Together {
    /// What keeps together the rows that either does.
    pub fn and(self, other: Self) -> Self {
        Self { groups: gcd(self.groups, other.groups), by_key: self.by_key && other.by_key }
    }
}

/// One task's rows of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Share {
    /// One of some stretches of whole pages, which are about equally long.
    Stretch {
        /// Which one, from 0.
        number: u64,
        /// How many there are.
        of: u64,
    },
    /// Some bucket groups, or a range of keys in one. It takes the same keys from any source that
    /// is bucketed and sorted alike, so the shares of two can be joined with no other's rows.
    Keys {
        /// Which groups.
        groups: Range<u32>,
        /// How many groups there are.
        of: u32,
        /// Which keys.
        keys: KeyRange,
    },
}

impl Share {
    /// Shares of about `rows` rows of all the sources, which take each row once. The largest come
    /// first, so that tasks which are started in this order end at about the same time.
    pub fn by_keys(sources: &[&Source], together: Together, rows: u64) -> Result<Vec<Self>> {
        let of = together.groups;
        let mut groups = vec![Vec::new(); of as usize];
        for run in sources.iter().flat_map(|source| &source.runs) {
            groups[(run.bucket() % of) as usize].push(run);
        }
        let (mut shares, mut first, mut gathered) = (Vec::new(), 0, 0);
        for (group, runs) in (0..).zip(groups) {
            gathered += runs.iter().map(|run| run.rows()).sum::<u64>();
            if gathered < rows && group + 1 < of {
                continue;
            }
            let parts = if together.by_key && first == group { gathered.div_ceil(rows) } else { 1 };
            let mut spans = Vec::new();
            for run in runs.iter().filter(|_| parts > 1) {
                spans.extend(run.spans(1)?);
            }
            let cuts = even_cuts(&Vec::from_iter(&spans), &Key::all(), parts as usize);
            let rows_each = gathered / (cuts.len() as u64 + 1);
            let share = |keys| (rows_each, Self::Keys { groups: first..group + 1, of, keys });
            shares.extend(ranges(&Key::all(), cuts).into_iter().map(share));
            (first, gathered) = (group + 1, 0);
        }
        shares.sort_by_key(|(rows, _)| Reverse(*rows));
        Ok(shares.into_iter().map(|(_, share)| share).collect())
    }

    /// The share's rows of a scan.
    pub fn of(&self, source: &Source) -> Result<Source> {
        let mut runs = Vec::new();
        match self {
            Self::Stretch { number, of } => {
                let edge = |number| (u128::from(source.rows()) * number / u128::from(*of)) as u64;
                let [mut start, mut end] = [*number, number + 1].map(u128::from).map(edge);
                for run in &source.runs {
                    let rows = run.rows();
                    if start < end.min(rows) {
                        runs.extend(run.stretch(start..end).or((start == 0).then(|| run.clone())));
                    }
                    (start, end) = (start.saturating_sub(rows), end.saturating_sub(rows));
                }
            }
            Self::Keys { groups, of, keys } => {
                for run in source.runs.iter().filter(|run| groups.contains(&(run.bucket() % of))) {
                    runs.push(Within::keys(run.clone(), keys)?);
                }
            }
        }
        runs.retain(|run| run.rows() > 0);
        Ok(Source { schema: source.schema.clone(), runs })
    }
}

/// The rows of a sorted run that are in a range of keys.
struct Within {
    run: Arc<dyn Run>,
    keys: KeyRange,
    rows: u64,
}

impl Within {
    fn keys(run: Arc<dyn Run>, keys: &KeyRange) -> Result<Arc<dyn Run>> {
        if *keys == Key::all() {
            return Ok(run);
        }
        let within = Self { run, keys: keys.clone(), rows: 0 };
        Ok(Arc::new(Self { rows: within.spans(1)?.iter().map(|span| span.rows).sum(), ..within }))
    }
}

impl Run for Within {
    fn arrangement(&self) -> &Arrangement {
        self.run.arrangement()
    }

    fn bucket(&self) -> u32 {
        self.run.bucket()
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn bytes(&self) -> u64 {
        self.run.bytes() / self.run.rows().max(1) * self.rows
    }

    fn spans(&self, depth: usize) -> Result<Vec<Span>> {
        let mut spans = self.run.spans(depth)?;
        spans.retain(|span| touches(span, &self.keys));
        Ok(spans)
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let keys = overlap(keys, &self.keys);
        if keys.is_empty() { Ok(Vec::new()) } else { self.run.open(&keys, parts) }
    }

    fn pruned(&self, column: usize, allowed: &dyn Predicate) -> Result<Option<Arc<dyn Run>>> {
        self.run.pruned(column, allowed)?.map(|run| Self::keys(run, &self.keys)).transpose()
    }
}
