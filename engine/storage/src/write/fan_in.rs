//! Keeping the number of runs that are read at once within the memory budget.

use std::sync::Arc;

use super::spill::Spiller;
use crate::{
    Arrangement, BoxStream, Counters, Key, OrderedBy, Result, Run, Source, Worker, chain,
    merge_sorted,
};

/// Merging a handful of runs into one would save too little to be worth writing them.
const FAN_IN_MIN: usize = 4;

/// Merges the smallest of some runs in `order` into temporary ones, until a page of each fits in
/// a worker's share of memory. The new runs have no bucket.
pub fn limit_fan_in(
    source: Source,
    order: &[OrderedBy],
    counters: &Arc<Counters>,
    worker: &mut Worker,
) -> Result<Source> {
    let engine = worker.engine().clone();
    let (row_bytes, page_rows) = (row_bytes(&source), engine.write_options().page_rows as u64);
    // A page is held as it was read and as it is decoded, for each side of a join on each thread.
    let page_bytes = |run: &Arc<dyn Run>| 2 * run.rows().min(page_rows) * row_bytes as u64;
    let share = (engine.memory().capacity() / 4 / engine.threads()) as u64;
    let Source { schema, mut runs } = source;
    let arrangement = Arc::new(Arrangement { order: order.to_vec(), ..Arrangement::default() });
    let spiller = Spiller::new(&engine, &schema, arrangement, counters);
    while runs.iter().map(page_bytes).sum::<u64>() > share {
        runs.sort_by_key(|run| (run.arrangement().windowed, run.rows()));
        let mut bytes = 0;
        let mergeable = runs.iter().take_while(|run| !run.arrangement().windowed);
        let fitting = mergeable.enumerate().take_while(|(taken, run)| {
            bytes += page_bytes(run);
            *taken < FAN_IN_MIN || bytes <= share
        });
        let taken = fitting.count();
        if taken < FAN_IN_MIN || runs.len() <= FAN_IN_MIN {
            break;
        }
        let smallest = Source { schema: schema.clone(), runs: runs.drain(..taken).collect() };
        let writer = spiller.create()?;
        writer.write_stream(merged(&smallest, order)?, row_bytes, worker)?;
        runs.push(spiller.finish(writer, 0)?);
    }
    Ok(Source { schema, runs })
}

/// All of a source's runs as one stream in `order`, or one after another if that is empty.
pub(super) fn merged(source: &Source, order: &[OrderedBy]) -> Result<BoxStream> {
    let streams = source.runs.iter().map(|run| run.open(&Key::all(), 1).map(chain));
    let streams = streams.collect::<Result<_>>()?;
    Ok(if order.is_empty() {
        chain(streams)
    } else {
        merge_sorted(streams, order, source.schema.fields().len())
    })
}

pub(super) fn row_bytes(source: &Source) -> usize {
    (source.bytes() / source.rows().max(1)) as usize
}
