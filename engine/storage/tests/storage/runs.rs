//! What joins stand on: key ranges, skipping, merging and shuffling.

use std::sync::Arc;

use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{
    Arrangement, BoxStream, Chunk, Counters, Key, Options, OrderedBy, Run, Shuffle, Source, Value,
    Warehouse, chain, limit_fan_in, merge_sorted,
};

use crate::fixture::*;
use crate::model::*;
use crate::random::Random;

/// Random rows as the runs of a table or of a shuffle.
fn random_source(warehouse: &Warehouse, random: &mut Random) -> (Source, Vec<Row>, Arrangement) {
    let mut definition = random.definition();
    definition.partition_columns.clear();
    let rows = random.rows(&definition, 240);
    let arrangement = Arrangement::of(&definition.layout, &definition);
    let source = if random.one_in(2) {
        let table = warehouse.create_table("t", definition).unwrap();
        rows.chunks(80).for_each(|rows| assert_eq!(append(&table, rows).rows_added, 80));
        table.snapshot().unwrap().scan().source().unwrap()
    } else {
        let (schema, engine) = (definition.schema(), warehouse.engine());
        let shuffle = Shuffle::new(engine, schema.clone(), arrangement.clone(), &Arc::default());
        let shuffle = shuffle.unwrap();
        let push = |rows, _: &mut _| shuffle.push(&Chunk::from(to_batch(&schema, rows)));
        engine.map(rows.chunks(30).collect(), push).unwrap();
        shuffle.finish().unwrap()
    };
    (source, rows, arrangement)
}

fn whole(run: &Arc<dyn Run>) -> BoxStream {
    chain(run.open(&Key::all(), 1).unwrap())
}

fn key_of(row: &Row, order: &[OrderedBy]) -> Key {
    Key::new(order.iter().map(|key| row[key.columns[0]].clone()), order)
}

/// A place just before or just after the rows that start as some row does.
struct Place<'a> {
    row: Row,
    order: &'a [OrderedBy],
    after: bool,
}

impl<'a> Place<'a> {
    fn random(rows: &[Row], order: &'a [OrderedBy], random: &mut Random) -> Self {
        let order = &order[..order.len().min(random.pick(&[0, 1, 1, 1, 2, 3]))];
        Self { row: random.pick(rows), order, after: random.one_in(2) }
    }

    fn key(&self) -> Key {
        let key = key_of(&self.row, self.order);
        if self.after { key.after() } else { key }
    }

    fn follows(&self, row: &Row) -> bool {
        let ordering = compare(row, &self.row, self.order);
        ordering.is_lt() || (self.after && ordering.is_eq())
    }
}

#[test]
fn runs_are_arranged_as_they_say_and_open_on_any_range_in_any_parts() {
    for_seeds(40, |warehouse, random| {
        let (source, rows, arrangement) = random_source(warehouse, random);
        let read = |stream| read_stream(stream, &source.schema, warehouse.engine());
        assert_same_rows(&read_source(&source, warehouse.engine()).unwrap(), &rows);
        for run in source.runs.iter().take(4) {
            let (all, order) = (read(whole(run)), &arrangement.order[..]);
            assert_eq!(*run.arrangement(), arrangement);
            assert_arranged(&all, &arrangement, run.bucket());
            let mut start = 0;
            for span in run.spans(order.len()).unwrap() {
                assert_eq!(span.first, key_of(&all[start], order));
                start += span.rows as usize;
                assert_eq!(span.last, key_of(&all[start - 1], order));
            }
            for _ in 0..8 {
                let [from, to] = [(); 2].map(|()| Place::random(&rows, order, random));
                let parts = run.open(&(from.key()..to.key()), 1 + random.below(5)).unwrap();
                let found: Vec<_> = parts.into_iter().flat_map(read).collect();
                let within = |row: &&Row| !from.follows(row) && to.follows(row);
                assert!(found.iter().eq(all.iter().filter(within)));
            }
        }
    });
}

#[test]
fn skipping_loses_no_row_at_or_after_the_key() {
    for_seeds(30, |warehouse, random| {
        let (source, rows, arrangement) = random_source(warehouse, random);
        let mut worker = warehouse.engine().worker();
        for run in &source.runs {
            let all = read_stream(whole(run), &source.schema, warehouse.engine());
            let place = Place::random(&rows, &arrangement.order, random);
            let (mut stream, mut found) = (chain(run.open(&Key::all(), 2).unwrap()), Vec::new());
            while let Some(chunk) = stream.next(&mut worker).unwrap() {
                found.extend(to_rows(&chunk.to_batch(&source.schema).unwrap()));
                if random.one_in(3) {
                    stream.skip_to(&place.key()).unwrap();
                }
            }
            let needed = |row: &&Row| !place.follows(row);
            assert!(found.iter().filter(needed).eq(all.iter().filter(needed)));
        }
    });
}

#[test]
fn skipped_pages_are_not_read() {
    let table = in_memory().create_table("t", events().clustered_by(&["id"], 1).unwrap()).unwrap();
    append(&table, &event_rows(0..1000, 1));
    let counters = Arc::<Counters>::default();
    let source = table.snapshot().unwrap().scan().counters(&counters).source().unwrap();
    let mut stream = whole(&source.runs[0]);
    stream.skip_to(&Key::new([Value::Int(985)], &source.runs[0].arrangement().order)).unwrap();
    assert_eq!(read_stream(stream, &source.schema, table.engine()), event_rows(980..1000, 1));
    assert_eq!(counters.pages_read.get(), 2);
}

#[test]
fn merging_gives_every_row_in_order() {
    for_seeds(40, |warehouse, random| {
        let (source, rows, Arrangement { order, .. }) = random_source(warehouse, random);
        if !order.is_empty() {
            let merged =
                merge_sorted(source.runs.iter().map(whole).collect(), &order, rows[0].len());
            let merged = read_stream(merged, &source.schema, warehouse.engine());
            assert_sorted(&merged, &order);
            assert_same_rows(&merged, &rows);
        }
    });
}

#[test]
fn too_many_runs_are_merged_into_temporary_ones_which_are_then_removed() {
    for (memory_limit, fits) in [(16 << 10, false), (1 << 30, true)] {
        let options = Options { memory_limit: Some(memory_limit), ..small_pages() };
        let table =
            on_disk(&SimulatedDisk::default(), options).create_table("t", events()).unwrap();
        let rows: Vec<_> = (0..10).flat_map(|day| event_rows(0..60, day)).collect();
        append(&table, &rows);
        let source = table.snapshot().unwrap().scan().source().unwrap();
        let (order, counters) = (source.runs[0].arrangement().order.clone(), Arc::default());
        let fewer = limit_fan_in(source, &order, &counters, &mut table.engine().worker()).unwrap();
        assert_eq!(
            (fewer.runs.len(), counters.rows_spilled.get() == 0),
            (if fits { 40 } else { 4 }, fits)
        );
        for run in &fewer.runs {
            assert_sorted(&read_stream(whole(run), &fewer.schema, table.engine()), &order);
        }
        assert_same_rows(&read_source(&fewer, table.engine()).unwrap(), &rows);
        drop(fewer);
        assert_no_litter(&table);
    }
}

#[test]
fn a_shuffle_counts_what_it_deals_and_spills() {
    for (memory_limit, spilled) in [(8 << 10, true), (1 << 30, false)] {
        let options = Options { memory_limit: Some(memory_limit), ..small_pages() };
        let table =
            on_disk(&SimulatedDisk::default(), options).create_table("t", events()).unwrap();
        let rows = event_rows(0..500, 1);
        append(&table, &rows);
        let by_name =
            events().clustered_by(&["name"], 3).and_then(|t| t.sorted_by(&["name"])).unwrap();
        let (arrangement, counters) = (Arrangement::of(&by_name.layout, &by_name), Arc::default());
        let source = table.snapshot().unwrap().scan().source().unwrap();
        let shuffled = Shuffle::of(&source, table.engine(), arrangement, &counters).unwrap();
        assert_same_rows(&read_source(&shuffled, table.engine()).unwrap(), &rows);
        assert_eq!((counters.rows_shuffled.get(), counters.rows_sorted.get()), (500, 500));
        assert_eq!(counters.bytes_spilled.get() > 0, spilled);
    }
}

#[test]
fn rows_with_no_columns_are_shuffled_under_any_memory_limit() {
    let options = Options { memory_limit: Some(8 << 10), ..small_pages() };
    let engine = on_disk(&SimulatedDisk::default(), options).engine().clone();
    let schema = Arc::new(arrow::datatypes::Schema::empty());
    let shuffle = Shuffle::new(&engine, schema, Arrangement::default(), &Arc::default()).unwrap();
    shuffle.push(&Chunk::counted(5000)).unwrap();
    assert_eq!(shuffle.finish().unwrap().count(&engine).unwrap(), 5000);
}
