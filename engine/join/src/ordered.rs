//! Regrouping a source's runs so that equal keys come together, for GROUP BY and ORDER BY.

use std::sync::Arc;

use tenon_storage::{
    Arrangement, BoxStream, Counters, Engine, KeyRange, OrderedBy, Result, Run, Source, Span,
    chain, deferred, gcd, limit_fan_in, merge_sorted,
};

use crate::Shape;
use crate::cut::{even_cuts, ranges, touches};

/// How many small runs are merged into one before a wider merge reads them.
const BUNDLE_RUNS: usize = 32;

impl Shape {
    /// The number of bucket groups that keep together all rows with equal values in `columns`.
    pub fn groups_on(&self, columns: &[usize]) -> u32 {
        let hashed = |run: &Arrangement| {
            let buckets = run.buckets.as_ref().filter(|_| !run.stray_nulls)?;
            let holder = |holders: &Vec<usize>| {
                holders.iter().copied().find(|column| columns.contains(column))
            };
            let keys = buckets.columns.iter().map(holder).collect::<Option<Vec<_>>>()?;
            Some(((keys, buckets.types.clone(), buckets.version), buckets.count))
        };
        let Some(runs) = self.arrangements.iter().map(hashed).collect::<Option<Vec<_>>>() else {
            return 1;
        };
        let alike = runs.windows(2).all(|pair| pair[0].0 == pair[1].0);
        if alike { runs.iter().fold(0, |count, run| gcd(count, run.1)).max(1) } else { 1 }
    }

    /// The longest order on `columns` that every run is strictly in, each key as one of them.
    pub fn order_on(&self, columns: &[usize]) -> Vec<OrderedBy> {
        let key_at = |depth: usize| {
            let of_run = |run: &Arrangement| {
                let key = run.order.get(depth).filter(|_| !run.windowed && !run.stray_nulls)?;
                let column = columns.iter().find(|column| key.columns.contains(column))?;
                Some(OrderedBy { columns: vec![*column], descending: key.descending })
            };
            let keys = self.arrangements.iter().map(of_run).collect::<Option<Vec<_>>>()?;
            keys.first().filter(|first| keys.iter().all(|key| key == *first)).cloned()
        };
        (0..columns.len()).map_while(key_at).collect()
    }
}

/// The runs of each of `groups` bucket groups that has any.
pub fn by_bucket(source: &Source, groups: u32) -> Vec<Source> {
    let mut parts =
        vec![Source { schema: source.schema.clone(), runs: Vec::new() }; groups as usize];
    source
        .runs
        .iter()
        .for_each(|run| parts[(run.bucket() % groups) as usize].runs.push(run.clone()));
    parts.retain(|part| !part.runs.is_empty());
    parts
}

/// One run for each of `groups` bucket groups, merged from runs that are all in `order`.
/// However such a run is cut into streams, rows with equal keys stay in one.
pub fn in_order(
    source: &Source,
    groups: u32,
    order: &[OrderedBy],
    engine: &Engine,
    counters: &Arc<Counters>,
) -> Result<Source> {
    let mut worker = engine.worker();
    let merge = |group| -> Result<Arc<dyn Run>> {
        let inputs = bundle_small(limit_fan_in(group, order, counters, &mut worker)?, order);
        Ok(Arc::new(MergedRun::new(inputs, order)))
    };
    let runs = by_bucket(source, groups).into_iter().map(merge).collect::<Result<_>>()?;
    Ok(Source { schema: source.schema.clone(), runs })
}

/// Merges the small ones among very many runs in `order`, a bundle at a time, as they are read.
/// Each step of a merge looks at every run, so it needs to take about as many rows to be worth it.
pub(crate) fn bundle_small(source: Source, order: &[OrderedBy]) -> Source {
    let Source { schema, mut runs } = source;
    let count = runs.len();
    let is_small = |run: &mut Arc<dyn Run>| {
        let Arrangement { windowed, stray_nulls, .. } = run.arrangement();
        count > 2 * BUNDLE_RUNS && run.rows() < count as u64 && !windowed && !stray_nulls
    };
    let small: Vec<_> = runs.extract_if(.., is_small).collect();
    runs.extend(small.chunks(BUNDLE_RUNS).map(|bundle| -> Arc<dyn Run> {
        let inputs = Source { schema: schema.clone(), runs: bundle.to_vec() };
        Arc::new(MergedRun::new(inputs, order))
    }));
    Source { schema, runs }
}

struct MergedRun {
    inputs: Source,
    arrangement: Arrangement,
}

impl MergedRun {
    fn new(inputs: Source, order: &[OrderedBy]) -> Self {
        Self { inputs, arrangement: Arrangement { order: order.to_vec(), ..Default::default() } }
    }
}

impl Run for MergedRun {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn rows(&self) -> u64 {
        self.inputs.rows()
    }

    fn bytes(&self) -> u64 {
        self.inputs.bytes()
    }

    fn spans(&self, depth: usize) -> Result<Vec<Span>> {
        Ok(self
            .inputs
            .runs
            .iter()
            .map(|run| run.spans(depth))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let spans = if parts > 1 { self.spans(self.arrangement.order.len())? } else { Vec::new() };
        let spans: Vec<_> = spans.iter().filter(|span| touches(span, keys)).collect();
        let merge = |range: KeyRange| {
            let (inputs, order) = (self.inputs.clone(), self.arrangement.order.clone());
            deferred(move |_| {
                let streams = inputs.runs.iter().map(|run| run.open(&range, 1).map(chain));
                Ok(merge_sorted(
                    streams.collect::<Result<_>>()?,
                    &order,
                    inputs.schema.fields().len(),
                ))
            })
        };
        Ok(ranges(keys, even_cuts(&spans, keys, parts)).into_iter().map(merge).collect())
    }
}
