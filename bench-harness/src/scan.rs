//! The `scan` command: how fast the engine reads a table, to set beside what the disk can do.

use std::io::{self, Write};
use std::sync::Arc;

use tenon_storage::{Chunk, Counters, Result, Sink, Warehouse};

use crate::child::Job;
use crate::machine::Machine;
use crate::measure::{MeasureJob, Query};
use crate::store::Store;
use crate::workload::{Layout, StoredTable, Workload};
use crate::{cli, report};

pub fn scan(options: &cli::Options) -> anyhow::Result<()> {
    let store = Store::open(options)?;
    let mut out = io::stdout();
    write!(out, "{}", report::heading(&store.site.settings, &Machine::this()?))?;
    let [_, big] = Workload::Count.tables(Layout::Bucketed);
    let job = Job::Measure(MeasureJob {
        site: store.site.clone(),
        query: Query::Scan(big),
        right_answer: store.provide(big)?.rows.to_string(),
        runs: options.runs,
        budget: None,
    });
    write!(out, "{}", report::scan(&job.spawn("scanning big")?))?;
    Ok(writeln!(out, "\nFiles: {}", store.site.warehouse().join(big.name()).display())?)
}

/// Reads and checks every page of a table, and answers with the number of rows.
pub fn execute(
    table: StoredTable,
    warehouse: &Warehouse,
    counters: &Arc<Counters>,
) -> Result<String> {
    let snapshot = warehouse.table(table.name().as_str())?.snapshot()?;
    let source = snapshot.scan().counters(counters).source()?;
    let columns = source.schema.fields().len();
    let checkers = source.drain(warehouse.engine(), || Checker { columns, rows: 0 })?;
    Ok(checkers.iter().map(|checker| checker.rows).sum::<usize>().to_string())
}

struct Checker {
    columns: usize,
    rows: usize,
}

impl Sink for Checker {
    fn consume(&mut self, chunk: Chunk) -> Result<()> {
        self.rows += chunk.len();
        (0..self.columns).try_for_each(|column| chunk.verify(column))
    }
}
