//! Running a case on the engine's public operators.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::AsArray;
use arrow::compute::kernels::cmp::eq;
use arrow::compute::max_string_view;
use tenon_join::{Join, JoinKind, Shape, Side, Strategy};
use tenon_storage::{Chunk, Counters, Engine, Sink, Source, Warehouse};

use super::time_budget::TimeBudget;
use super::{Ending, Outcome, Site, snapshot};
use crate::results::Counts;
use crate::suite::{Case, Query, Table, number_and_text};

/// Goes from opening the warehouse to the answer.
pub(super) fn run(site: &Site) -> Result<Outcome> {
    let (case, warehouse, counters) = (&site.case, site.open()?, Arc::<Counters>::default());
    let engine = warehouse.engine();
    let ending = if case.query == Query::Scan {
        let table = snapshot(&warehouse, site.table(Side::Right))?;
        Ending::Answer(verify(&table.scan().counters(&counters).source()?, engine)?)
    } else {
        let inputs = inputs(site, &warehouse, &counters)?;
        let pairs = inputs[0].rows().saturating_mul(inputs[1].rows());
        let join = Join { counters: counters.clone(), ..join(case).using(case.strategy) };
        let work = || answer(case.query, join, inputs, engine);
        if case.strategy == Strategy::Cartesian {
            let budget = TimeBudget { time: case.cartesian_budget.0, pairs };
            budget.enforce(engine, &counters.pairs_compared, work)?
        } else {
            Ending::Answer(work()?)
        }
    };
    Ok(Outcome { ending, peak_rss_bytes: None, counters: counts(&counters) })
}

/// Why the tables rule the case's strategy out, if they do.
pub fn obstacle(site: &Site) -> Result<Option<String>> {
    if site.case.query == Query::Scan {
        return Ok(None);
    }
    let warehouse = site.open()?;
    let shapes = inputs(site, &warehouse, &Arc::default())?.each_ref().map(Shape::from);
    let found =
        join(&site.case).obstacle(site.case.strategy, shapes.each_ref(), warehouse.engine())?;
    let [left, right] = Side::BOTH.map(|side| site.table(side).name());
    Ok(found.map(|obstacle| obstacle.describe([&left, &right])))
}

/// Fails unless the user's tables have the key's columns, in types that can be joined.
pub fn check_own_join(case: &Case, engine: &Engine) -> Result<()> {
    let [left, right] = Side::BOTH.map(|side| {
        let table = Table { case, side };
        anyhow::Ok(Shape::from(&table.original(engine)?.scan().named(&table.key())?.source()?))
    });
    Ok(join(case).plan([&left?, &right?], engine).map(drop)?)
}

/// The key's columns come first in both inputs.
fn join(case: &Case) -> Join {
    let columns = Table { case, side: Side::Left }.key().len();
    (0..columns).fold(Join::new(JoinKind::Inner), |join, column| join.on(column, column))
}

fn inputs(site: &Site, warehouse: &Warehouse, counters: &Arc<Counters>) -> Result<[Source; 2]> {
    let payload: [&[&str]; 2] = [&["name"], &["name", "date_time"]];
    let [left, right] = Side::BOTH.map(|side| {
        let (table, mut columns) = (site.table(side), site.table(side).key());
        columns.extend(payload[side].iter().filter(|_| site.case.query == Query::Payload));
        anyhow::Ok(snapshot(warehouse, table)?.scan().named(&columns)?.counters(counters).source()?)
    });
    Ok([left?, right?])
}

fn answer(
    query: Query,
    join: Join,
    inputs: [Source; 2],
    engine: &Engine,
) -> tenon_storage::Result<String> {
    if query != Query::Payload {
        return Ok(join.source(inputs, engine)?.1.count(engine)?.to_string());
    }
    let join = join.output([(Side::Left, 1), (Side::Right, 1), (Side::Right, 2)]);
    let parts = join.source(inputs, engine)?.1.drain(engine, Payload::default)?;
    let equal_names = parts.iter().map(|part| part.equal_names).sum();
    Ok(number_and_text(equal_names, parts.into_iter().filter_map(|part| part.latest).max()))
}

/// Reads and checks every page, and answers with the number of rows.
fn verify(source: &Source, engine: &Engine) -> Result<String> {
    let columns = source.schema.fields().len();
    let checkers = source.drain(engine, || Checker { columns, rows: 0 })?;
    Ok(checkers.iter().map(|checker| checker.rows).sum::<usize>().to_string())
}

fn counts(counters: &Counters) -> Counts {
    let named = [
        ("files_opened", &counters.files_opened),
        ("pages_read", &counters.pages_read),
        ("bytes_read", &counters.bytes_read),
        ("rows_sorted", &counters.rows_sorted),
        ("rows_shuffled", &counters.rows_shuffled),
        ("bytes_shuffled", &counters.bytes_shuffled),
        ("rows_spilled", &counters.rows_spilled),
        ("bytes_spilled", &counters.bytes_spilled),
        ("pairs_compared", &counters.pairs_compared),
    ];
    named.into_iter().map(|(name, counter)| (name.to_owned(), counter.get())).collect()
}

/// One thread's share of the payload query, over rows of two names and a time.
#[derive(Default)]
struct Payload {
    equal_names: u64,
    latest: Option<String>,
}

impl Sink for Payload {
    fn consume(&mut self, chunk: Chunk) -> tenon_storage::Result<()> {
        self.equal_names += eq(&chunk.array(0)?, &chunk.array(1)?)?.true_count() as u64;
        let times = chunk.array(2)?;
        let latest = max_string_view(times.as_string_view());
        if latest > self.latest.as_deref() {
            self.latest = latest.map(str::to_owned);
        }
        Ok(())
    }
}

struct Checker {
    columns: usize,
    rows: usize,
}

impl Sink for Checker {
    fn consume(&mut self, chunk: Chunk) -> tenon_storage::Result<()> {
        self.rows += chunk.len();
        (0..self.columns).try_for_each(|column| chunk.verify(column))
    }
}
