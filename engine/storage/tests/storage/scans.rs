//! Pruning changes how much is read, and never the rows.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use tenon_storage::disk::FilePath;
use tenon_storage::{
    Arrangement, BucketSample, Chunk, Counters, Key, Predicate, Scan, TableDefinition, Value,
    ValueFilter, WriteMode,
};

use crate::fixture::*;
use crate::model::*;
use crate::random::Random;

/// A predicate, and which rows of the model meet it.
fn condition(
    table: &TableDefinition,
    rows: &[Row],
    random: &mut Random,
) -> (Arc<dyn Predicate>, Vec<bool>) {
    let column = random.below(rows[0].len());
    let value = |random: &mut Random| match random.one_in(4) {
        true => random.value(table.column(column).column_type),
        false => random.pick(rows)[column].clone(),
    };
    let meeting = |test: &dyn Fn(&Value) -> bool| -> Vec<bool> {
        rows.iter().map(|row| !row[column].is_null() && test(&row[column])).collect()
    };
    match (random.below(5), Arrangement::of(&table.layout, table).buckets) {
        (0, Some(mut buckets)) => {
            buckets.count = 1 + random.below(8) as u32;
            let bucket = random.below(buckets.count as usize) as u32;
            let meets = rows.iter().map(|row| bucket_of_row(row, &buckets) == bucket).collect();
            let (columns, version, count) =
                (buckets.columns.concat(), buckets.version, buckets.count);
            (
                Arc::new(BucketSample { columns, types: buckets.types, version, bucket, count }),
                meets,
            )
        }
        (0..3, _) => {
            let values: Vec<_> = (0..random.below(4)).map(|_| value(random)).collect();
            let meets = meeting(&|value| values.contains(value));
            (Arc::new(ValueFilter::one_of(column, values)), meets)
        }
        _ => {
            let mut bound = || {
                let at = value(random);
                random.pick(&[Bound::Included(at.clone()), Bound::Excluded(at), Bound::Unbounded])
            };
            let range = (bound(), bound());
            let meets = meeting(&|value| range.contains(value));
            (Arc::new(ValueFilter::within(column, range)), meets)
        }
    }
}

#[test]
fn a_pruned_scan_gives_the_rows_that_meet_its_predicates() {
    for_seeds(30, |warehouse, random| {
        let (mut definition, engine) = (random.definition(), warehouse.engine());
        let table = warehouse.create_table("t", definition.clone()).unwrap();
        let rows = random.rows(&definition, 200);
        append(&table, &rows[..120]);
        definition = if random.one_in(2) { random.lay_out(definition) } else { definition };
        table.alter(|_| Ok(definition.clone())).unwrap();
        append(&table, &rows[120..]);
        for _ in 0..15 {
            let columns = random.some_below(rows[0].len(), 3);
            let (predicates, meets): (Vec<_>, Vec<_>) =
                (0..random.below(3)).map(|_| condition(&definition, &rows, random)).unzip();
            let expected: Vec<Row> = (0..rows.len())
                .filter(|row| meets.iter().all(|meets| meets[*row]))
                .map(|row| columns.iter().map(|at| rows[row][*at].clone()).collect())
                .collect();
            let scan = table.snapshot().unwrap().scan().columns(columns).filters(predicates);
            assert_same_rows(&read_scan(&scan, engine), &expected);
            assert_eq!(scan.source().unwrap().count(engine).unwrap(), expected.len() as u64);
            assert_statistics_fit(&scan, &expected);
        }
    });
}

fn assert_statistics_fit(scan: &Scan, rows: &[Row]) {
    let Some((count, columns)) = scan.statistics().unwrap() else { return };
    assert_eq!(count, rows.len() as u64);
    for (at, statistics) in columns.iter().enumerate() {
        let values = || rows.iter().map(|row| &row[at]).filter(|value| !value.is_null());
        assert_eq!(statistics.nulls, count - values().count() as u64);
        if statistics.exact {
            assert_eq!(statistics.min.as_ref(), values().min());
            assert_eq!(statistics.max.as_ref(), values().max());
        }
    }
}

#[test]
fn partitions_buckets_files_pages_and_columns_are_skipped() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        append(&table, &[event_rows(0..400, 1), event_rows(0..400, 2)].concat());
        append(&table, &event_rows(1000..1400, 1));
        let all = || table.snapshot().unwrap().scan();
        let work = |scan: Scan| {
            let counters = Arc::<Counters>::default();
            let rows = read_scan(&scan.counters(&counters), warehouse.engine()).len();
            (
                (rows, counters.files_opened.get(), counters.pages_read.get()),
                counters.bytes_read.get(),
            )
        };
        let equal = |column, value| ValueFilter::one_of(column, [Value::Int(value)]);
        let ids = |from, to| ValueFilter::within(0, Value::Int(from)..Value::Int(to));
        assert_eq!(work(all()).0, (1200, 12, 120));
        assert_eq!(work(all().filter(equal(2, 2))).0, (400, 4, 40));
        assert_eq!(work(all().filter(equal(0, 7))).0, (2, 3, 2));
        assert_eq!(work(all().filter(equal(0, 7)).filter(equal(2, 2))).0, (1, 1, 1));
        assert_eq!(work(all().filter(ids(1000, 1080))).0, (80, 12, 8));
        assert_eq!(all().filter(ids(1000, 1080)).source().unwrap().runs.len(), 4);

        let footers = work(all().columns([2])).1;
        assert_eq!(work(all().filter(ids(500, 600))), ((0, 12, 0), footers));
        let (id_bytes, name_bytes) = (work(all().columns([0])).1, work(all().columns([1])).1);
        assert!(3 * (id_bytes - footers) < name_bytes - footers, "{id_bytes} {name_bytes}");
    });
}

#[test]
fn codes_runs_and_nulls_agree_with_the_decoded_column() {
    for_seeds(20, |warehouse, random| {
        let definition = random.definition();
        let table = warehouse.create_table("t", definition.clone()).unwrap();
        let few = random.rows(&definition, 12);
        append(&table, &(0..200).map(|_| random.pick(&few)).collect::<Vec<_>>());
        let check = |chunk: Chunk| {
            let last = chunk.len() as u32 - 1;
            for chunk in [chunk.select(&vec![last, 0, last].into()), chunk] {
                (0..few[0].len()).for_each(|column| assert_forms_agree(&chunk, column));
            }
            Ok(())
        };
        let source = table.snapshot().unwrap().scan().source().unwrap();
        source.drain(warehouse.engine(), || check).unwrap();
    });
}

fn assert_forms_agree(chunk: &Chunk, column: usize) {
    let (nulls, runs) = (chunk.nulls(column).unwrap(), chunk.runs(column).unwrap());
    let (codes, array) = (chunk.codes(column).unwrap(), chunk.array(column).unwrap());
    let values: Vec<_> = (0..chunk.len()).map(|row| Value::at(&array, row)).collect();
    for (row, value) in values.iter().enumerate() {
        assert_eq!(nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)), value.is_null());
        assert!(codes.iter().all(|c| Value::at(&c.entries, c.codes[row] as usize) == *value));
    }
    if let Some(runs) = runs {
        let distinct = (0..runs.values.len()).map(|run| Value::at(&runs.values, run));
        assert!(distinct.eq(values.chunk_by(Value::eq).map(|run| run[0].clone())));
    }
}

#[test]
fn a_stream_can_be_dropped_with_reads_in_flight() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        let rows = event_rows(0..3000, 1);
        append(&table, &rows);
        let source = table.snapshot().unwrap().scan().source().unwrap();
        let mut worker = warehouse.engine().worker();
        let mut kept = Vec::new();
        for (run, pages) in source.runs.iter().cycle().zip(1..30) {
            let mut stream = run.open(&Key::all(), 1).unwrap().remove(0);
            kept.extend((0..pages).filter_map(|_| stream.next(&mut worker).unwrap()).last());
        }
        drop(worker);
        for chunk in kept {
            let page = to_rows(&chunk.to_batch(&source.schema).unwrap());
            assert_eq!(page, event_rows(page.iter().map(|row| row[0].as_int().unwrap()), 1));
        }
    });
}

#[test]
fn a_reader_takes_more_reads_than_its_ring_and_can_be_dropped_before_they_finish() {
    on_every_disk(|warehouse| {
        warehouse.create_database("any").unwrap();
        let (disk, path) =
            (warehouse.engine().disk(), FilePath::from(warehouse.path().join("bytes")));
        let bytes: Vec<u8> = (0..300_001).map(|at| (at % 251) as u8).collect();
        disk.create(&path, &bytes).unwrap();
        let ranges: Vec<_> = (0..200).map(|at| at * 1499..300_001.min(at * 1499 + 9000)).collect();
        let mut reader = disk.reader();
        let reads = reader.start(&path, &ranges).unwrap();
        for (read, range) in reads.into_iter().zip(&ranges).rev().step_by(3) {
            assert!(
                reader.finish(read).unwrap().0 == bytes[range.start as usize..range.end as usize]
            );
        }
        drop(reader.start(&path, &ranges).unwrap());
    });
}

#[test]
fn a_snapshot_keeps_its_files_until_it_is_dropped() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        let (old, new) = (event_rows(0..50, 1), event_rows(100..120, 2));
        append(&table, &old);
        let source = table.snapshot().unwrap().scan().source().unwrap();
        for _ in 0..2 {
            begin(&table, WriteMode::Overwrite, &new).unwrap().commit().unwrap();
        }
        table.vacuum().unwrap();
        assert_same_rows(&read_source(&source, warehouse.engine()).unwrap(), &old);
        drop(source);
        table.vacuum().unwrap();
        assert_holds(&table, &new);
        assert_no_litter(&table);
    });
}
