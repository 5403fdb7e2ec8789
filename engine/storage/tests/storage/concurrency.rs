//! Writers that overlap.

use std::sync::Arc;

use tenon_storage::{ColumnType, Disposal, Error, Partition, WriteMode};

use crate::fixture::*;
use crate::model::*;

#[test]
fn concurrent_appends_all_land_while_readers_and_compaction_see_whole_commits() {
    on_every_disk(|warehouse| {
        let table = &warehouse.create_table("t", events()).unwrap();
        let batch = |number: i128| event_rows(number * 10..number * 10 + 10, number % 2);
        std::thread::scope(|scope| {
            for writer in 0..3 {
                scope.spawn(move || {
                    [0, 1, 2, 3].map(|turn| append(table, &batch(writer * 4 + turn)))
                });
            }
            scope.spawn(|| [(); 4].map(|()| table.compact(|_| true, &Arc::default()).unwrap()));
            (0..20).for_each(|_| assert_eq!(read_table(table).unwrap().len() % 10, 0));
        });
        table.vacuum().unwrap();
        assert_holds(table, &(0..12).flat_map(batch).collect::<Vec<_>>());
        assert_no_litter(table);
    });
}

#[test]
fn an_overwrite_conflicts_only_with_changes_to_what_it_replaces() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        let start = |mode, day| begin(&table, mode, &event_rows(0..5, day)).unwrap();
        let named = |number| WriteMode::OverwritePartitions(vec![day(number)]);
        let losers = [start(WriteMode::Overwrite, 2), start(named(1), 2), start(named(3), 1)];
        let elsewhere = start(named(3), 2);
        append(&table, &event_rows(10..20, 1));
        for loser in losers {
            assert!(matches!(loser.commit(), Err(Error::Conflict(_))));
        }
        elsewhere.commit().unwrap();
        assert_holds(&table, &[event_rows(10..20, 1), event_rows(0..5, 2)].concat());
        assert_no_litter(&table);
    });
}

#[test]
fn compaction_keeps_rows_appended_meanwhile_and_brings_back_none_that_were_removed() {
    let table = in_memory().create_table("t", events()).unwrap();
    let rows = event_rows(0..20, 1);
    let compact_during = |other: &dyn Fn()| {
        let meanwhile = |_: &Partition| {
            other();
            true
        };
        table.compact(meanwhile, &Arc::default())
    };
    append(&table, &rows[..8]);
    append(&table, &rows[8..16]);
    compact_during(&|| assert_eq!(append(&table, &rows[16..]).rows_added, 4)).unwrap();
    assert_holds(&table, &rows);
    let outcome =
        compact_during(&|| assert_eq!(table.truncate(|_| true).unwrap().rows_removed, 20));
    assert!(matches!(outcome, Err(Error::Conflict(_))));
    assert_holds(&table, &[]);
    assert_no_litter(&table);
}

#[test]
fn a_write_to_a_dropped_table_fails_and_leaves_the_name_usable() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        let [first, second] =
            [(); 2].map(|()| begin(&table, WriteMode::Append, &event_rows(0..9, 1)).unwrap());
        warehouse.drop_table("t", Disposal::Trash).unwrap();
        assert!(matches!(first.commit(), Err(Error::Conflict(_))));
        let successor = warehouse.create_table("t", events()).unwrap();
        assert!(matches!(second.commit(), Err(Error::Conflict(_))));
        assert_holds(&successor, &[]);
        assert_no_litter(&successor);
    });
}

#[test]
fn a_snapshot_outlives_the_rename_drop_and_purge_of_its_table() {
    on_every_disk(|warehouse| {
        let rows = event_rows(0..50, 1);
        append(&warehouse.create_table("t", events()).unwrap(), &rows);
        let snapshot = warehouse.table("t").unwrap().snapshot().unwrap();
        let still_reads =
            || assert_same_rows(&read_scan(&snapshot.scan(), warehouse.engine()), &rows);
        warehouse.rename_table("t", "u").unwrap();
        still_reads();
        warehouse.table("u").unwrap().drop_partitions(|_| true, Disposal::Purge).unwrap();
        warehouse.drop_table("u", Disposal::Trash).unwrap();
        still_reads();
        warehouse.empty_trash(|_, _| true).unwrap();
        let namesake = warehouse.create_table("t", events()).unwrap();
        append(&namesake, &rows[..9]);
        still_reads();
        assert!(matches!(snapshot.table().truncate(|_| true), Err(Error::Conflict(_))));

        drop(snapshot);
        append(&namesake, &rows[9..]);
        assert_holds(&namesake, &rows);
        assert_no_litter(&namesake);
    });
}

#[test]
fn a_write_conflicts_with_a_change_of_its_columns_type() {
    let table = in_memory().create_table("t", events()).unwrap();
    let writer = begin(&table, WriteMode::Append, &event_rows(0..9, 1)).unwrap();
    let retyped = table.alter(|mut definition| {
        definition.columns[1].column_type = ColumnType::Date;
        Ok(definition)
    });
    assert!(retyped.is_ok() && matches!(writer.commit(), Err(Error::Conflict(_))));
    assert_holds(&table, &[]);
}

#[test]
fn writes_that_commit_together_fail_together() {
    let table = in_memory().create_table("t", events()).unwrap();
    let prepare = |number| {
        let mode = WriteMode::OverwritePartitions(vec![day(number)]);
        begin(&table, mode, &event_rows(0..5, number)).unwrap().prepare().unwrap()
    };
    let writes = vec![prepare(1), prepare(2)];
    append(&table, &event_rows([9], 2));
    assert!(matches!(table.commit_writes(writes), Err(Error::Conflict(_))));
    assert_holds(&table, &event_rows([9], 2));
    assert_no_litter(&table);
}
