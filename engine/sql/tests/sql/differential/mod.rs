//! Random queries over random layouts must give the rows that plain DataFusion gives,
//! both in one process and divided among a cluster's tasks.
//!
//! `TENON_JOINS=100000` sets how many joins run, and `TENON_SEED` the first set of tables.
//! With `--nocapture`, the test prints how many ran on each strategy.

mod queries;
mod random;
mod tables;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use tenon_sql::{Database, with_planner};
use tenon_storage::{Options, Warehouse};

use self::queries::Query;
use self::random::Random;
use self::tables::Tables;
use crate::fixture;
use crate::plain_cluster::PlainCluster;

const STRATEGIES: [&str; 6] = ["auto", "smb", "bucket-map", "map", "reduce-side", "cartesian"];
const QUERIES_PER_SEED: usize = 30;

fn number_from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

async fn plain_rows(plain: &SessionContext, sql: &str) -> Vec<Vec<String>> {
    let batches = async { plain.sql(sql).await?.collect().await }.await;
    let batches = batches.unwrap_or_else(|error| panic!("DataFusion fails on {sql}: {error}"));
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter().zip(batch.schema_ref().fields());
        let printers = columns.map(|(array, field)| tenon_sql::Printer::new(array, field).unwrap());
        let printers = Vec::from_iter(printers);
        let row = |row| printers.iter().map(|printer| printer.text(row)).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

/// A plain context in which unqualified names are Tenon's tables.
fn embedding(folder: &Path, options: Options) -> SessionContext {
    let warehouse = Warehouse::open(folder.join("warehouse"), options).unwrap();
    let state = with_planner(SessionStateBuilder::new().with_default_features(), &warehouse);
    let context = SessionContext::new_with_state(state.build());
    let tables = Arc::new(Database::new(&warehouse, "default").unwrap());
    context.catalog("datafusion").unwrap().register_schema("public", tables).unwrap();
    context
}

/// Runs one seed's queries on every strategy that takes them, and counts the joins.
async fn compare(seed: u64, joins: &mut BTreeMap<&str, u64>) {
    let mut random = Random(seed);
    let tables = Tables::new(&mut random);
    let (folder, mut session) = fixture::fresh(tables.options.clone());
    let script = tables.script.join(";\n");
    fixture::output(&mut session, &script).await;
    let plain = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
    for statement in &tables.plain_script {
        plain_rows(&plain, statement).await;
    }
    let embedded = embedding(folder.path(), tables.options.clone());
    let task_rows = [1, 4, 10, 30][seed as usize % 4];
    let remote =
        PlainCluster::new(folder.path(), &tables.options).session(folder.path(), task_rows);
    let mut sessions = [("here", session), ("on a cluster", remote)];

    for _ in 0..QUERIES_PER_SEED {
        let query = Query::new(&mut random, &tables);
        let comparable = |mut rows: Vec<Vec<String>>| {
            if !query.is_ordered {
                rows.sort();
            }
            rows
        };
        plain_rows(&plain, &format!("CREATE OR REPLACE TABLE q AS {}", query.plain_source)).await;
        let expected = comparable(plain_rows(&plain, &query.plain_top).await);
        let mut own = plain_rows(&embedded, &query.plain_source).await;
        let mut theirs = plain_rows(&plain, "SELECT * FROM q").await;
        own.sort();
        theirs.sort();
        assert!(
            own == theirs,
            "TENON_SEED={seed}, in a context of one's own: {}",
            query.plain_source
        );
        for strategy in &STRATEGIES[..if query.has_join { STRATEGIES.len() } else { 1 }] {
            for (place, session) in &mut sessions {
                session.set("tenon.join.strategy", strategy).unwrap();
                let rows = match fixture::run(session, &query.sql).await {
                    Err(error) if error.to_string().contains("tenon.join.strategy asks") => {
                        continue;
                    }
                    rows => rows.map(comparable).map_err(|error| error.to_string()),
                };
                assert!(
                    rows.as_ref() == Ok(&expected),
                    "TENON_SEED={seed} {place} with {:?}\n{script};\n\
                     SET tenon.join.strategy={strategy};\n{};\n\
                     gives {rows:?}\nand DataFusion {expected:?}",
                    tables.options,
                    query.sql,
                );
                *joins.entry(strategy).or_default() += u64::from(query.has_join);
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn queries_agree_with_plain_datafusion() {
    let wanted = number_from_environment("TENON_JOINS", 400);
    let (mut seed, mut joins) = (number_from_environment("TENON_SEED", 0), BTreeMap::new());
    while joins.values().sum::<u64>() < wanted {
        compare(seed, &mut joins).await;
        seed += 1;
    }
    println!("joins on each strategy: {joins:?}; the next seed is {seed}");
}
