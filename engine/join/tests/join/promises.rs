//! What the merge copies, reads, holds and shares.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use tenon_join::{Join, JoinKind, Side, Strategy};
use tenon_storage::{
    Chunk, ColumnType, Compression, Counters, Options, Source, Table, TableDefinition, Value,
    Warehouse, WriteOptions,
};

use crate::tables::{Row, append, create, warehouse};

fn sorted_table(
    warehouse: &Warehouse,
    buckets: u32,
    keys: impl IntoIterator<Item = i128>,
) -> Table {
    let columns = TableDefinition::new([("k", ColumnType::Int), ("s", ColumnType::String)]);
    let table = create(
        warehouse,
        columns.clustered_by(&["k"], buckets).unwrap().sorted_by(&["k"]).unwrap(),
    );
    let row = |key| {
        vec![Value::Int(key), format!("a string too long to be inline: {key}").as_str().into()]
    };
    append(&table, &keys.into_iter().map(row).collect::<Vec<Row>>());
    table
}

fn scan(table: &Table, counters: &Arc<Counters>) -> Source {
    table.snapshot().unwrap().scan().counters(counters).source().unwrap()
}

fn on_key() -> Join {
    Join::new(JoinKind::Inner).on(0, 0)
}

#[test]
fn the_merge_copies_no_string_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let write = WriteOptions { compression: Compression::Scratch, ..WriteOptions::default() };
    let warehouse =
        Warehouse::open(folder.path(), Options { write, ..Options::default() }).unwrap();
    let tables = [
        sorted_table(&warehouse, 1, 0..2000),
        sorted_table(&warehouse, 1, (0..3000).map(|n| n / 3 * 2)),
    ];
    let join = on_key().output([(Side::Left, 1), (Side::Right, 1)]);
    let (plan, joined) = join
        .source(tables.each_ref().map(|table| scan(table, &Arc::default())), warehouse.engine())
        .unwrap();
    assert_eq!(plan.strategy, Strategy::Smb);

    let mut checked = 0;
    for batch in joined
        .batches(warehouse.engine())
        .map(Result::unwrap)
        .filter(|batch| batch.num_rows() > 1000)
    {
        let [left, right] = [0, 1].map(|column| batch.column(column).as_string_view());
        // Each left row is given three times, and all three are the same bytes in memory.
        assert!(
            (0..left.len()).all(|row| left.value(row).as_ptr() == left.value(row / 3 * 3).as_ptr())
        );
        // Those bytes are the page as it was read: it still holds the rows that matched nothing.
        let ([page], [_]) = (left.data_buffers(), right.data_buffers()) else {
            panic!("one page each")
        };
        let stored = (0..2000)
            .map(|key| format!("a string too long to be inline: {key}"))
            .collect::<String>();
        assert_eq!(page.as_slice(), stored.as_bytes());
        // And the allocation starts before them, with the keys that came in the same read.
        assert!(
            page.ptr_offset() > 0
                && left.iter().flatten().all(|text| page.as_ptr_range().contains(&text.as_ptr()))
        );
        checked += batch.num_rows();
    }
    assert!(checked > 2900);
}

#[test]
fn a_selective_side_skips_the_other_sides_pages() {
    let warehouse = warehouse(50, Options::default());
    let big = sorted_table(&warehouse, 2, 0..50_000);
    for (keys, strategy) in [
        (vec![30_000, 30_001, 30_002], Strategy::Smb),
        (vec![7, 20_000, 49_990], Strategy::Smb),
        (vec![7, 20_000, 49_990], Strategy::Map),
    ] {
        let (small, counters) = (sorted_table(&warehouse, 2, keys), Arc::default());
        let inputs = [scan(&big, &counters), scan(&small, &Arc::default())];
        let (_, joined) = on_key().using(strategy).source(inputs, warehouse.engine()).unwrap();
        assert_eq!(joined.count(warehouse.engine()).unwrap(), 3);
        assert_eq!(counters.pages.get(), 1000);
        assert!(
            counters.pages_read.get() <= 25,
            "{strategy} read {} pages",
            counters.pages_read.get()
        );
    }
}

#[test]
fn one_bucket_and_one_key_are_both_shared_among_threads() {
    let warehouse = warehouse(50, Options { threads: Some(4), ..Options::default() });
    let (engine, few) = (warehouse.engine(), sorted_table(&warehouse, 1, (0..5000).chain([9, 9])));
    for (keys, pairs) in [(Vec::from_iter(0..5000), 5002), (vec![9; 5000], 15_000)] {
        let inputs =
            [&sorted_table(&warehouse, 1, keys), &few].map(|table| scan(table, &Arc::default()));
        let (_, joined) = on_key().output([(Side::Left, 1)]).source(inputs, engine).unwrap();
        assert!(joined.tasks(engine).unwrap().len() >= 4);
        assert_eq!(joined.count(engine).unwrap(), pairs);
    }
}

#[test]
fn a_chain_stays_a_merge_when_an_earlier_join_multiplies_a_key() {
    let warehouse = warehouse(2000, Options::default());
    let (engine, counters) = (warehouse.engine(), Arc::<Counters>::default());
    let many = sorted_table(&warehouse, 2, (0..100).chain([50; 1499]));
    let first = on_key().output([(Side::Left, 0)]);
    let (_, pairs) =
        first.source([&many, &many].map(|table| scan(table, &counters)), engine).unwrap();
    let last = sorted_table(&warehouse, 4, [49, 50, 50, 51]);
    let second = Join { counters: counters.clone(), ..on_key().output([(Side::Right, 0)]) };
    let (plan, triples) = second.source([pairs, scan(&last, &counters)], engine).unwrap();
    assert_eq!(plan.strategy, Strategy::Smb);
    let largest = std::sync::atomic::AtomicUsize::new(0);
    let sink =
        |chunk: Chunk| Ok(_ = largest.fetch_max(chunk.len(), std::sync::atomic::Ordering::Relaxed));
    triples.drain(engine, || sink).unwrap();
    assert!(largest.into_inner() <= 1 << 16);
    assert_eq!(triples.count(engine).unwrap(), 2 + 2 * 1500 * 1500);
    assert_eq!(counters.rows_sorted.get(), 0);
}

#[test]
fn too_many_runs_are_merged_in_steps_and_not_sorted() {
    let warehouse = warehouse(
        20,
        Options { memory_limit: Some(100_000), threads: Some(1), ..Options::default() },
    );
    let table = sorted_table(&warehouse, 1, []);
    for run in 0..60 {
        append(
            &table,
            &Vec::from_iter(
                (0..40).map(|n| vec![Value::Int(n * 60 + run), "x".repeat(40).as_str().into()]),
            ),
        );
    }
    let join = on_key().output([(Side::Left, 1)]);
    let (plan, joined) =
        join.source([(); 2].map(|()| scan(&table, &Arc::default())), warehouse.engine()).unwrap();
    assert_eq!((plan.strategy, joined.count(warehouse.engine()).unwrap()), (Strategy::Smb, 2400));
    assert!(join.counters.rows_spilled.get() > 0);
    assert_eq!(join.counters.rows_sorted.get(), 0);
}
