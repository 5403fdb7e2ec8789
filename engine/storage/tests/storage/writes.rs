//! Every way of changing a table's rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int64Array, RecordBatch, StringArray};
use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{
    ColumnType, Counters, Disposal, Error, Options, Partition, Table, TableDefinition, Value,
    WriteMode, WriteOptions,
};

use crate::fixture::*;
use crate::model::*;
use crate::random::{Random, TYPES};

#[test]
fn a_table_follows_its_model_through_any_history() {
    for_seeds(40, |warehouse, random| {
        let table = warehouse.create_table("t", random.definition()).unwrap();
        let mut model = Vec::new();
        for _ in 0..7 {
            change(&table, &mut model, random);
            assert_holds(&table, &model);
        }
        table.vacuum().unwrap();
        assert_no_litter(&table);
        assert_eq!(warehouse.engine().memory().available(), warehouse.engine().memory().capacity());
    });
}

fn change(table: &Table, model: &mut Vec<Row>, random: &mut Random) {
    let definition = table.snapshot().unwrap().definition().clone();
    let stored = definition.columns.len();
    let partition_of = |row: &Row| Partition(row[stored..].to_vec());
    let count = random.pick(&[0, 1, 30, 150]);
    let rows = random.rows(&definition, count);
    let chosen: Vec<_> = random.rows(&definition, 2).iter().map(partition_of).collect();
    let write = |mode| begin(table, mode, &rows).unwrap().commit().unwrap();
    let before = model.len() as u64;
    let summary = match random.below(12) {
        0 => {
            model.clone_from(&rows);
            write(WriteMode::Overwrite)
        }
        1 => {
            let replaced: BTreeSet<_> =
                rows.iter().map(partition_of).chain(chosen.clone()).collect();
            model.retain(|row| !replaced.contains(&partition_of(row)));
            model.extend(rows.clone());
            write(WriteMode::OverwritePartitions(chosen))
        }
        2 => {
            model.retain(|row| !chosen.contains(&partition_of(row)));
            match random.one_in(2) {
                true => table.truncate(|partition| chosen.contains(partition)).unwrap(),
                false => table
                    .drop_partitions(|partition| chosen.contains(partition), Disposal::Trash)
                    .unwrap(),
            }
        }
        3 | 4 => return table.alter(|definition| Ok(random.lay_out(definition))).unwrap(),
        5 => {
            model.iter_mut().for_each(|row| row.insert(stored, Value::Null));
            let add = |mut definition: TableDefinition| {
                definition.add_column(&format!("c{stored}"), random.pick(&TYPES));
                Ok(definition)
            };
            return table.alter(add).unwrap();
        }
        6 | 7 => {
            let summary = table.compact(|_| true, &Arc::default()).unwrap();
            assert_tidy(table);
            summary
        }
        _ => {
            model.extend(rows.clone());
            write(WriteMode::Append)
        }
    };
    assert_eq!(before + summary.rows_added - summary.rows_removed, model.len() as u64);
}

fn assert_tidy(table: &Table) {
    let snapshot = table.snapshot().unwrap();
    assert!(snapshot.files().all(|file| *file.layout == snapshot.definition().layout));
    for (_, files) in snapshot.partitions() {
        assert_eq!(files.iter().map(|f| f.bucket).collect::<BTreeSet<_>>().len(), files.len());
    }
}

#[test]
fn every_type_buckets_and_sorts_both_ways_in_memory_and_through_spills() {
    for (of, seed) in TYPES.into_iter().zip(0..) {
        for (descending, spills) in [(false, false), (true, true), (true, false), (false, true)] {
            let memory_limit = Some(if spills { 16 << 10 } else { 1 << 30 });
            let options = Options { memory_limit, ..small_pages() };
            let definition = TableDefinition::new([("key", of), ("tie", ColumnType::SmallInt)])
                .with_property("bucketing_version", if descending { "2" } else { "1" })
                .clustered_by(&["key"], 2)
                .and_then(|table| table.ordered_by([("key", descending), ("tie", !descending)]))
                .unwrap();
            let rows = Random(seed).rows(&definition, 700);
            let warehouse = on_disk(&SimulatedDisk::default(), options);
            let table = warehouse.create_table("t", definition).unwrap();
            let writer = begin(&table, WriteMode::Append, &rows).unwrap();
            let counters = writer.counters().clone();
            writer.commit().unwrap();
            assert_eq!(counters.rows_spilled.get() >= 700, spills, "{of}");
            assert_holds(&table, &rows);
            assert_no_litter(&table);
        }
    }
}

#[test]
fn one_large_batch_is_sorted_with_default_options() {
    let warehouse = on_disk(&SimulatedDisk::default(), Options::default());
    let definition = TableDefinition::new([("id", ColumnType::BigInt)]).sorted_by(&["id"]).unwrap();
    let table = warehouse.create_table("t", definition).unwrap();
    let mut random = Random(1);
    let mut rows: Vec<Row> =
        (0..100_000).map(|_| vec![Value::Int(random.below(1 << 40) as i128 - (1 << 39))]).collect();
    let snapshot = table.snapshot().unwrap();
    let writer = snapshot.writer(WriteMode::Append).unwrap();
    writer.write(&to_batch(&snapshot.schema(), &rows)).unwrap();
    writer.commit().unwrap();
    rows.sort();
    assert!(read_table(&table).unwrap() == rows);
}

#[test]
fn compaction_merges_where_it_can_and_sorts_where_it_must() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        let rows = [event_rows(0..100, 1), event_rows(50..150, 1)];
        rows.iter().for_each(|rows| assert_eq!(append(&table, rows).rows_added, 100));
        let compact = || {
            let counters = Arc::<Counters>::default();
            let rewritten = table.compact(|_| true, &counters).unwrap().rows_added;
            assert_tidy(&table);
            assert_holds(&table, &rows.concat());
            (rewritten, counters.rows_sorted.get())
        };
        assert_eq!([compact(), compact()], [(200, 0), (0, 0)]);
        table.alter(|table| table.clustered_by(&["id"], 6)).unwrap();
        assert_eq!(compact(), (200, 0));
        table.alter(|table| table.ordered_by([("name", true)])).unwrap();
        assert_eq!(compact(), (200, 200));
        assert_no_litter(&table);
    });
}

#[test]
fn compaction_in_little_memory_may_find_no_rows_for_a_new_bucket() {
    let options = Options { memory_limit: Some(1 << 10), ..small_pages() };
    let warehouse = on_disk(&SimulatedDisk::default(), options);
    let table = warehouse.create_table("t", events().clustered_by(&["id"], 1).unwrap()).unwrap();
    let rows = vec![event_rows([1, 1000], 1); 12];
    rows.iter().for_each(|rows| assert_eq!(append(&table, rows).rows_added, 2));
    table.alter(|table| table.clustered_by(&["id"], 4)).unwrap();
    assert_eq!(table.compact(|_| true, &Arc::default()).unwrap().rows_added, 24);
    assert_holds(&table, &rows.concat());
    assert_no_litter(&table);
}

#[test]
fn a_writer_that_is_dropped_or_cancelled_leaves_nothing() {
    let options = Options { memory_limit: Some(8 << 10), ..small_pages() };
    let warehouse = on_disk(&SimulatedDisk::default(), options);
    for definition in [events(), events().sorted_by(&[]).unwrap()] {
        let table = warehouse.create_table("t", definition).unwrap();
        drop(begin(&table, WriteMode::Append, &event_rows(0..500, 1)).unwrap());
        let cancellable = table.with_engine(table.engine().cancellable());
        let writer = begin(&cancellable, WriteMode::Append, &event_rows(0..500, 1)).unwrap();
        cancellable.engine().cancel();
        assert!(matches!(writer.commit(), Err(Error::Cancelled)));
        assert_holds(&table, &[]);
        assert_no_litter(&table);
        warehouse.drop_table("t", Disposal::Purge).unwrap();
    }
}

#[test]
fn values_that_would_change_are_refused_by_column() {
    let cases: [(_, ArrayRef); 3] = [
        (ColumnType::Int, Arc::new(Int64Array::from(vec![1]))),
        (ColumnType::Varchar(2), Arc::new(StringArray::from(vec!["éé", "abc"]))),
        (ColumnType::Date, Arc::new(Date32Array::from(vec![2_932_897]))),
    ];
    for (of, array) in cases {
        let table = in_memory().create_table("t", TableDefinition::new([("it", of)])).unwrap();
        let writer = table.snapshot().unwrap().writer(WriteMode::Append).unwrap();
        let error = writer.write(&RecordBatch::try_from_iter([("x", array)]).unwrap()).unwrap_err();
        assert!(matches!(&error, Error::Invalid(text) if text.contains("column it")), "{error}");
    }
}

#[test]
fn the_two_zeros_share_a_partition() {
    let definition = TableDefinition::new([("id", ColumnType::Int)]);
    let definition = definition.partitioned_by("p", ColumnType::Double);
    for zeros in [[0.0, -0.0], [-0.0, 0.0]] {
        let table = in_memory().create_table("t", definition.clone()).unwrap();
        let rows = zeros.map(|zero| vec![Value::Int(1), Value::Float(zero)]);
        rows.chunks(1).for_each(|row| assert_eq!(append(&table, row).rows_added, 1));
        assert_eq!(read_table(&table).unwrap(), rows);
        assert_no_litter(&table);
    }
}

#[test]
fn many_batches_are_cut_and_merged_as_a_stable_sort_would_order_them() {
    let notes = |random: &mut Random, style: usize| -> Value {
        let (day, second) = (1 + random.below(28), random.below(60));
        match style {
            _ if random.below(9) == 0 => Value::Null,
            0 => format!("2027-01-{day:02} 10:00:{second:02}")[..].into(),
            1 => format!("{}-01-{day:02}T10:00:{second:02}", 1800 + 10 * day)[..].into(),
            2 => "x".repeat(day)[..].into(),
            3 => "y".repeat(day + second)[..].into(),
            _ => Value::Null,
        }
    };
    for seed in 0..12 {
        let random = &mut Random(seed);
        let write = WriteOptions { page_rows: 100, segment_pages: 6, ..WriteOptions::default() };
        let warehouse = on_disk(&SimulatedDisk::default(), Options { write, ..small_pages() });
        let columns = [("key", ColumnType::Int), ("note", ColumnType::String)];
        let definition = TableDefinition::new(columns).sorted_by(&["key"]).unwrap();
        let table = warehouse.create_table("t", definition).unwrap();
        let (snapshot, mut model) = (table.snapshot().unwrap(), Vec::new());
        let writer = snapshot.writer(WriteMode::Append).unwrap();
        let (spread, drift, styles) =
            (random.pick(&[1, 7, 9999]), random.pick(&[0, 3000]), 1 + seed % 3 * 2);
        for batch in 0..25 {
            let (count, style) = (random.pick(&[1, 9, 400]), random.below(styles as usize));
            let row = |_| {
                vec![
                    Value::Int((batch * drift + random.below(spread)) as i128),
                    notes(random, style),
                ]
            };
            let rows = Vec::from_iter((0..count).map(row));
            writer.write(&to_batch(&snapshot.schema(), &rows)).unwrap();
            model.extend(rows);
        }
        writer.commit().unwrap();
        model.sort_by(|a, b| a[0].cmp(&b[0]));
        assert_eq!(read_table(&table).unwrap(), model, "seed {seed}");
    }
}
