//! The `run` command: load what is needed, time each workload under each strategy, and report.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::Result;
use tenon_datasets::Table;

use crate::child::Job;
use crate::cli::RunOptions;
use crate::machine::Machine;
use crate::measure::{MeasureJob, Query};
use crate::report;
use crate::results::{Entry, Load, Results, SCHEMA_VERSION, write_json};
use crate::store::Store;
use crate::time_budget::TimeBudget;
use crate::workload::{Layout, StoredTable, Strategy, Workload};

pub fn run(options: &RunOptions) -> Result<()> {
    let store = Store::open(&options.common)?;
    let (settings, machine) = (store.site.settings, Machine::this()?);
    let workloads = BTreeSet::from_iter(options.workloads.iter().copied());
    let strategies = BTreeSet::from_iter(options.strategies.iter().copied());
    let mut out = io::stdout();
    write!(out, "{}", report::heading(&settings, &machine))?;

    // A results file promises a warehouse that has `small` and `big`, whatever was timed.
    let mut tables = BTreeSet::from(Workload::Count.tables(Layout::Bucketed));
    for workload in &workloads {
        tables.extend(strategies.iter().flat_map(|strategy| workload.tables(strategy.layout())));
    }
    let loads = tables.into_iter().map(|table| Ok((table, store.provide(table)?)));
    let loads: BTreeMap<_, _> = loads.collect::<Result<_>>()?;
    write!(out, "{}", report::loads(&Vec::from_iter(loads.values())))?;

    let mut entries = Vec::new();
    for workload in workloads {
        let timed = time_workload(workload, &strategies, &store, &loads, options)?;
        write!(out, "{}", report::workload(workload, &timed))?;
        entries.extend(timed);
    }

    let path = options.json.clone().unwrap_or_else(|| store.site.folder.join("results.json"));
    let results = Results {
        schema_version: Some(SCHEMA_VERSION),
        build: Some(store.build.clone()),
        machine: Some(machine),
        settings: Some(settings),
        warehouse: store.site.warehouse(),
        loads: loads.into_values().collect(),
        results: entries,
    };
    write_json(&path, &results)?;
    let (warehouse, path) = (results.warehouse.display(), path.display());
    Ok(writeln!(out, "\nWarehouse: {warehouse}\nResults:   {path}")?)
}

fn time_workload(
    workload: Workload,
    strategies: &BTreeSet<Strategy>,
    store: &Store,
    loads: &BTreeMap<StoredTable, Load>,
    options: &RunOptions,
) -> Result<Vec<Entry>> {
    let users = store.site.settings.users(workload.keys())?;
    let right_answer = workload.answer(&users.answers());
    let budget = TimeBudget {
        time: options.cartesian_budget,
        pairs: users.rows(Table::Small) * users.rows(Table::Big),
    };
    let time = |&strategy: &Strategy| {
        let job = Job::Measure(MeasureJob {
            site: store.site.clone(),
            query: Query::Join(workload, strategy),
            right_answer: right_answer.clone(),
            runs: options.common.runs,
            budget: (strategy == Strategy::Cartesian).then_some(budget),
        });
        let tables = workload.tables(strategy.layout());
        Ok(Entry {
            workload: workload.to_string(),
            strategy: strategy.to_string(),
            load_seconds: tables.iter().map(|table| loads[table].seconds).sum(),
            measurement: job.spawn(&format!("timing {workload}, {strategy}"))?,
        })
    };
    strategies.iter().map(time).collect()
}
