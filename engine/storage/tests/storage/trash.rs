//! Taking back an overwrite, a truncate or a drop.

use std::sync::Arc;
use std::time::Duration;

use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{Disposal, Error, Table, Value, Warehouse, WriteMode, WriteSummary};

use crate::fixture::*;
use crate::model::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

fn two_days() -> Vec<Row> {
    [event_rows(0..9, 1), event_rows(0..5, 2)].concat()
}

fn filled(warehouse: &Warehouse, name: &str) -> Table {
    let table = warehouse.create_table(name, events()).unwrap();
    append(&table, &two_days());
    table
}

fn overwrite(table: &Table, rows: &[Row]) {
    begin(table, WriteMode::Overwrite, rows).unwrap().commit().unwrap();
}

fn data_files(warehouse: &Warehouse) -> usize {
    let all = files_under(warehouse.engine().disk(), warehouse.path());
    all.iter().filter(|path| path.extension().is_some_and(|end| end == "tenon")).count()
}

#[test]
fn every_removal_is_restored_and_later_appends_stay() {
    let removals: [fn(&Table); 5] = [
        |table| overwrite(table, &event_rows(20..23, 3)),
        |table| {
            let mode = WriteMode::OverwritePartitions(vec![day(1)]);
            begin(table, mode, &event_rows(20..23, 2)).unwrap().commit().unwrap();
        },
        |table| _ = table.truncate(|_| true).unwrap(),
        |table| (0..2).for_each(|_| _ = table.truncate(|_| true).unwrap()),
        |table| _ = table.drop_partitions(|p| *p == day(1), Disposal::Trash).unwrap(),
    ];
    on_every_disk(|warehouse| {
        for remove in removals {
            let (table, later) = (filled(warehouse, "t"), event_rows(30..34, 1));
            remove(&table);
            append(&table, &later);
            table.restore().unwrap();
            assert_holds(&table, &[two_days(), later].concat());
            assert!(table.snapshot().unwrap().partitions().map(|(p, _)| p).eq(&[day(1), day(2)]));
            assert_no_litter(&table);
            warehouse.drop_table("t", Disposal::Purge).unwrap();
        }
    });
}

#[test]
fn the_rows_that_a_restore_takes_out_can_be_restored_in_turn() {
    let (table, new) = (filled(&in_memory(), "t"), event_rows(20..30, 1));
    overwrite(&table, &new);
    assert_eq!(table.restore().unwrap(), WriteSummary { rows_added: 14, rows_removed: 10 });
    table.restore().unwrap();
    assert_holds(&table, &new);

    // Compaction makes the overwrite's rows and later ones inseparable.
    append(&table, &event_rows([40], 1));
    table.alter(|definition| definition.clustered_by(&["id"], 2)).unwrap();
    table.compact(|_| true, &Arc::default()).unwrap();
    append(&table, &event_rows([41], 1));
    assert_eq!(table.restore().unwrap(), WriteSummary { rows_added: 14, rows_removed: 11 });
    assert_holds(&table, &[two_days(), event_rows([41], 1)].concat());
}

/// A table as rows, each marked if a restore would take it out, and the rows in its trash.
#[derive(Default)]
struct Model {
    live: Vec<(Row, bool)>,
    trash: Vec<Row>,
}

impl Model {
    fn replace(&mut self, goes: impl Fn(&Row, bool) -> bool, new: Vec<Row>) {
        let gone = self.live.extract_if(.., |(row, is_marked)| goes(row, *is_marked));
        let gone = Vec::from_iter(gone.map(|(row, _)| row));
        let removes = !gone.is_empty();
        if removes {
            self.live.iter_mut().for_each(|(_, is_marked)| *is_marked = false);
            self.trash = gone;
        }
        self.live.extend(new.into_iter().map(|row| (row, removes)));
    }
}

#[test]
fn any_history_is_restored_as_a_list_of_rows_would_be() {
    for_seeds(12, |warehouse, random| {
        let (table, mut model) = (warehouse.create_table("t", events()).unwrap(), Model::default());
        for step in 0..30 {
            let number = random.below(2) as i128;
            let rows = event_rows(step * 10..step * 10 + random.below(6) as i128, number);
            let (chosen, in_day) =
                (|p: &_| *p == day(number), |row: &Row, _| row[2] == Value::Int(number));
            match random.below(8) {
                0 => {
                    overwrite(&table, &rows);
                    model.replace(|_, _| true, rows);
                }
                1 => {
                    let mode = WriteMode::OverwritePartitions(vec![day(number)]);
                    begin(&table, mode, &rows).unwrap().commit().unwrap();
                    model.replace(in_day, rows);
                }
                2 => {
                    table.drop_partitions(chosen, Disposal::Trash).unwrap();
                    model.replace(in_day, Vec::new());
                }
                3 if table.compact(chosen, &Arc::default()).unwrap().rows_added > 0 => {
                    let merged =
                        Vec::from_iter(model.live.iter_mut().filter(|(row, _)| in_day(row, false)));
                    let any = merged.iter().any(|(_, is_marked)| *is_marked);
                    merged.into_iter().for_each(|(_, is_marked)| *is_marked = any);
                }
                4 => {
                    let trash = std::mem::take(&mut model.trash);
                    assert_eq!(table.restore().is_ok(), !trash.is_empty());
                    model.replace(|_, is_marked| is_marked, trash);
                }
                _ => {
                    append(&table, &rows);
                    model.replace(|_, _| false, rows);
                }
            }
            assert_holds(&table, &Vec::from_iter(model.live.iter().map(|(row, _)| row.clone())));
            assert_no_litter(&table);
        }
    });
}

#[test]
fn only_the_last_removal_is_kept() {
    let warehouse = in_memory();
    let table = filled(&warehouse, "t");
    overwrite(&table, &event_rows([20], 1));
    table.truncate(|_| true).unwrap();
    assert_eq!(data_files(&warehouse), 1);
    table.restore().unwrap();
    assert!(matches!(table.restore(), Err(Error::Invalid(_))));
    assert_holds(&table, &event_rows([20], 1));

    warehouse.drop_table("t", Disposal::Trash).unwrap();
    filled(&warehouse, "t");
    warehouse.drop_table("t", Disposal::Trash).unwrap();
    assert_eq!(data_files(&warehouse), 8);
    // A script that is run again drops an empty table, which must not cost the full one.
    warehouse.create_table("t", events()).unwrap();
    warehouse.drop_table("t", Disposal::Trash).unwrap();
    assert_holds(&warehouse.restore_table("t", "t").unwrap(), &[]);
    assert!(matches!(warehouse.restore_table("t", "t"), Err(Error::AlreadyExists(_))));
    assert_holds(&warehouse.restore_table("t", "u").unwrap(), &two_days());
    assert_eq!(warehouse.trash().unwrap(), []);
}

#[test]
fn a_table_comes_back_with_its_database() {
    on_every_disk(|warehouse| {
        warehouse.create_database("shop").unwrap();
        filled(warehouse, "shop.t");
        warehouse.drop_table("shop.t", Disposal::Trash).unwrap();
        warehouse.drop_database("shop").unwrap();
        assert_holds(&warehouse.restore_table("shop.t", "shop.t").unwrap(), &two_days());
    });
}

#[test]
fn a_purge_keeps_nothing() {
    let warehouse = in_memory();
    let table = filled(&warehouse, "t");
    table.drop_partitions(|partition| *partition == day(1), Disposal::Trash).unwrap();
    table.drop_partitions(|_| true, Disposal::Purge).unwrap();
    assert_eq!(data_files(&warehouse), 0);

    append(&table, &two_days());
    table.truncate(|_| true).unwrap();
    table.alter(|definition| Ok(definition.with_property("auto.purge", "TRUE"))).unwrap();
    assert_eq!(data_files(&warehouse), 0);
    (0..2).for_each(|_| overwrite(&table, &event_rows([1], 1)));
    assert_eq!(data_files(&warehouse), 1);
    warehouse.drop_table("t", Disposal::Trash).unwrap();

    for disposal in [Disposal::Trash, Disposal::Purge] {
        filled(&warehouse, "u");
        warehouse.drop_table("u", disposal).unwrap();
    }
    assert_eq!((data_files(&warehouse), warehouse.trash().unwrap()), (0, vec![]));
}

#[test]
fn trash_that_nothing_has_deleted_is_restored_however_old() {
    let disk = SimulatedDisk::default();
    let warehouse = on_disk(&disk, small_pages());
    filled(&warehouse, "t").truncate(|_| true).unwrap();
    disk.pass_time(100 * HOUR);
    warehouse.table("t").unwrap().restore().unwrap();
    warehouse.drop_table("t", Disposal::Trash).unwrap();
    disk.pass_time(100 * HOUR);
    assert_holds(&warehouse.restore_table("t", "t").unwrap(), &two_days());
}

#[test]
fn after_a_day_a_write_to_any_table_deletes_the_trash() {
    let disk = SimulatedDisk::default();
    let warehouse = on_disk(&disk, small_pages());
    let busy = warehouse.create_table("busy", events()).unwrap();
    filled(&warehouse, "emptied").truncate(|_| true).unwrap();
    warehouse.rename_table("emptied", "renamed").unwrap();
    filled(&warehouse, "dropped");
    warehouse.drop_table("dropped", Disposal::Trash).unwrap();
    let after = |time| {
        disk.pass_time(time);
        append(&busy, &[]);
        (warehouse.trash().unwrap().len(), data_files(&warehouse))
    };
    assert_eq!(after(24 * HOUR - HOUR / 60), (2, 16));
    assert_eq!(after(HOUR + HOUR / 30), (0, 0));
    assert_eq!(files_under(&disk, &warehouse.path().join(".trash")).len(), 0);
}
