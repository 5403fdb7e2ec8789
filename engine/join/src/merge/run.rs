//! The merge of one bucket group, as a run that can be cut into tasks or merged again.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_storage::{
    Arrangement, BoxStream, Key, KeyRange, OrderedBy, Predicate, Result, Run, Source, Span, Value,
    ValueFilter, chain, deferred,
};

use super::stream::MergeStream;
use crate::Side;
use crate::cut::{even_cuts, overlap, ranges, touches};
use crate::hash::GroupJoin;
use crate::keys::KeyEncoder;
use crate::plan::SortKey;
use crate::spec::Spec;

/// A key that fills this many pages gets tasks of its own.
const HOT_PAGES: usize = 4;

/// The keys that both sides are sorted on.
pub(crate) struct MergeOrder {
    pub encoder: KeyEncoder,
    pub sides: [Vec<OrderedBy>; 2],
    /// If not, rows that agree on these are matched on the rest by hashing.
    pub covers_all_keys: bool,
}

impl MergeOrder {
    pub fn new(spec: &Spec, order: &[SortKey]) -> Result<Self> {
        let (keys, descending): (Vec<_>, Vec<_>) =
            order.iter().map(|key| (key.pair, key.descending)).unzip();
        Ok(Self {
            encoder: KeyEncoder::new(&keys, &descending, &spec.inputs)?,
            sides: Side::BOTH.map(|side| order.iter().map(|key| key.of_side(side)).collect()),
            covers_all_keys: spec.branches.iter().flatten().all(|key| keys.contains(key)),
        })
    }

    /// Whether a NULL in this key keeps its rows from matching.
    fn cannot_match(&self, key: &Key) -> bool {
        key.values().zip(&self.encoder.keys).any(|(value, pair)| value.is_null() && !pair.null_safe)
    }
}

pub(super) struct MergeGroup {
    pub spec: Arc<Spec>,
    pub order: Arc<MergeOrder>,
    pub sides: [Vec<Arc<dyn Run>>; 2],
    rows: [u64; 2],
}

impl MergeGroup {
    pub fn smaller_side(&self) -> Side {
        smaller(self.rows)
    }

    /// Joins the rows of one key by holding the side that has fewer, and reading the other past it.
    fn key_join(&self, key: &Key, rows: [u64; 2]) -> GroupJoin {
        let needed = |side| !self.order.cannot_match(key) || self.spec.kind.gives_unmatched(side);
        let sides =
            Side::BOTH.map(|side| if needed(side) { self.sides[side].clone() } else { Vec::new() });
        let rows = Side::BOTH.map(|side| if needed(side) { rows[side] } else { 0 });
        GroupJoin { keys: key.exactly(), rows, ..GroupJoin::new(&self.spec, sides, smaller(rows)) }
    }

    /// The same for a key that a merge is reading past, and whose stray NULLs it deals with.
    pub fn join_key_again(&self, key: &Key) -> BoxStream {
        let mut join = self.key_join(key, [1, 1]);
        for side in Side::BOTH {
            let strict = self.order.encoder.keys.iter().filter(|pair| !pair.null_safe);
            let has_value = strict.map(|pair| {
                Arc::new(ValueFilter::within(pair.columns[side], ..)) as Arc<dyn Predicate>
            });
            let input =
                Source { schema: self.spec.inputs[side].clone(), runs: join.sides[side].clone() };
            join.sides[side] = input.filter(&has_value.collect::<Vec<_>>()).runs;
        }
        chain(join.streams(1))
    }
}

fn smaller(rows: [u64; 2]) -> Side {
    if rows[0] <= rows[1] { Side::Left } else { Side::Right }
}

pub(crate) struct MergeRun {
    group: Arc<MergeGroup>,
    arrangement: Arrangement,
    bucket: u32,
    page_rows: usize,
}

impl MergeRun {
    pub fn new(
        spec: &Arc<Spec>,
        order: &Arc<MergeOrder>,
        sides: [Vec<Arc<dyn Run>>; 2],
        (arrangement, bucket): (Arrangement, u32),
        page_rows: usize,
    ) -> Self {
        let rows = sides.each_ref().map(|runs| runs.iter().map(|run| run.rows()).sum());
        let group = Arc::new(MergeGroup { spec: spec.clone(), order: order.clone(), sides, rows });
        Self { group, arrangement, bucket, page_rows }
    }

    fn spans_of(&self, side: Side, depth: usize) -> Result<Vec<Span>> {
        Ok(self.group.sides[side]
            .iter()
            .map(|run| run.spans(depth))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// The keys that can give a row: those within the ends of each side that must have a match.
    fn useful_keys(&self, keys: &KeyRange, spans: &[Vec<Span>; 2]) -> KeyRange {
        let mut useful = keys.clone();
        for side in Side::BOTH
            .into_iter()
            .filter(|side| !self.group.spec.kind.gives_unmatched(side.other()))
        {
            let first = spans[side].iter().map(|span| &span.first).min();
            let ends = first.zip(spans[side].iter().map(|span| &span.last).max());
            useful = overlap(
                &useful,
                &ends.map(|(first, last)| first.clone()..last.after()).unwrap_or_default(),
            );
        }
        useful
    }

    /// The keys that fill several pages, with about how many rows each side has of them. NULL is
    /// among them if it fills one, since it is not worth merging.
    fn hot_keys(&self, spans: [&[&Span]; 2]) -> BTreeMap<Key, [u64; 2]> {
        let mut filled: BTreeMap<Key, [u64; 2]> = BTreeMap::new();
        let null = Key::new([Value::Null], &self.group.order.sides[0]);
        let null_matches = self.group.order.encoder.keys[0].null_safe;
        let is_null = |key: &Key| !null_matches && key.values().next().is_some_and(Value::is_null);
        for side in Side::BOTH {
            for span in spans[side] {
                if is_null(&span.first) && is_null(&span.last) {
                    filled.entry(null.clone()).or_default()[side] += span.rows;
                } else if span.first == span.last {
                    filled.entry(span.first.clone()).or_default()[side] += span.rows;
                }
            }
        }
        let least = |key: &Key| (if is_null(key) { 1 } else { HOT_PAGES } * self.page_rows) as u64;
        filled.retain(|key, rows| rows[0] + rows[1] >= least(key));
        filled
    }
}

impl Run for MergeRun {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn bucket(&self) -> u32 {
        self.bucket
    }

    fn rows(&self) -> u64 {
        self.group.rows.iter().sum()
    }

    fn bytes(&self) -> u64 {
        self.group.sides.iter().flatten().map(|run| run.bytes()).sum()
    }

    fn spans(&self, depth: usize) -> Result<Vec<Span>> {
        Ok([self.spans_of(Side::Left, depth)?, self.spans_of(Side::Right, depth)?].concat())
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let depth = self.group.order.sides[0].len();
        let spans = [self.spans_of(Side::Left, depth)?, self.spans_of(Side::Right, depth)?];
        let keys = self.useful_keys(keys, &spans);
        let spans = spans
            .each_ref()
            .map(|spans| Vec::from_iter(spans.iter().filter(|span| touches(span, &keys))));
        let mut hot = self.hot_keys([&spans[0], &spans[1]]);
        hot.retain(|key, _| overlap(&key.exactly(), &keys) == key.exactly());

        let all = spans.concat();
        let part_rows = all.iter().map(|span| span.rows).sum::<u64>().div_ceil(parts.max(1) as u64);
        let mut cuts = even_cuts(&all, &keys, parts);
        cuts.retain(|cut| {
            !hot.range(..=cut).next_back().is_some_and(|(key, _)| key.exactly().contains(cut))
        });
        cuts.extend(hot.keys().flat_map(|key| [key.clone(), key.after()]));
        cuts.sort();
        let mut streams = Vec::new();
        for range in ranges(&keys, cuts) {
            let group = self.group.clone();
            match hot.get(&range.start) {
                Some(rows) => {
                    let shares = rows.iter().sum::<u64>().div_ceil(part_rows.max(1)) as usize;
                    streams.extend(
                        group.key_join(&range.start, *rows).streams(shares.max(parts.min(2))),
                    );
                }
                None => streams.push(deferred(move |_| MergeStream::open(group, &range))),
            }
        }
        Ok(streams)
    }
}
