//! Failing every call to the disk in turn, and cutting the power there.

use std::sync::Arc;

use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{
    ColumnType, Disposal, Drafts, Error, Options, Result, Table, Warehouse, WriteMode,
};

use crate::fixture::*;
use crate::model::*;
use crate::random::Random;

/// One thread, so that calls come in one order, and memory so small that writes spill.
fn open(disk: &SimulatedDisk) -> Warehouse {
    on_disk(disk, Options { threads: Some(1), memory_limit: Some(4 << 10), ..small_pages() })
}

fn contents(disk: &SimulatedDisk) -> Contents {
    Contents::of(&open(disk))
}

fn old_rows() -> Vec<Row> {
    [event_rows([0, 4], 1), event_rows([1], 2), event_rows([8], 1)].concat()
}

/// A table `t` of two appends, with rows in its trash, and a dropped table of the same name.
fn usual_disk() -> SimulatedDisk {
    let disk = SimulatedDisk::default();
    let warehouse = open(&disk);
    warehouse.create_described_database("other", Some(b"{}")).unwrap();
    append(&warehouse.create_table("t", events()).unwrap(), &event_rows([6, 10], 6));
    warehouse.drop_table("t", Disposal::Trash).unwrap();
    let table = warehouse.create_table("t", events()).unwrap();
    append(&table, &event_rows([5], 5));
    table.drop_partitions(|_| true, Disposal::Trash).unwrap();
    old_rows().chunks(3).for_each(|rows| _ = append(&table, rows));
    disk
}

fn assert_atomic(operation: impl Fn(&Warehouse) -> Result<()>) {
    assert_atomic_from(&usual_disk(), operation);
}

/// What an operation does when nothing fails is for other tests to judge.
fn assert_atomic_from(start: &SimulatedDisk, operation: impl Fn(&Warehouse) -> Result<()>) {
    let rehearsal = start.after_power_cut();
    operation(&open(&rehearsal)).unwrap();
    let (calls, old, new) = (rehearsal.calls(), contents(start), contents(&rehearsal));
    for call in 0..=calls {
        // One call fails, or all from there on, as if the process had died.
        for failing in [call..call + 1, call..u64::MAX] {
            println!("calls {failing:?} of {calls} fail");
            let disk = start.after_power_cut();
            disk.fail_calls(failing);
            let allowed: &[&Contents] = match operation(&open(&disk)) {
                Ok(()) => &[&new],
                Err(Error::Unconfirmed { .. }) => &[&old, &new],
                Err(Error::Io { .. }) => &[&old],
                Err(other) => panic!("{other}"),
            };
            disk.fail_calls(0..0);
            let mut random = Random(call);
            let partly_spared = |_| disk.after_power_cut_sparing(|| random.below(2) == 0);
            let mut cuts = Vec::from_iter((0..seeds(1)).map(partly_spared));
            cuts.push(disk.after_power_cut());
            for disk in cuts.iter().chain([&disk]) {
                let found = contents(disk);
                assert!(allowed.contains(&&found), "{found:#?}");
                assert_next_writes_tidy_up(&open(disk));
            }
            assert_later_writes_last(&disk, &mut random);
        }
    }
}

/// Whatever a failure has left unsynced, a power cut takes no later rows and brings back no litter.
fn assert_later_writes_last(disk: &SimulatedDisk, random: &mut Random) {
    for table in open(disk).all_tables().unwrap() {
        append(&table, &widened(event_rows([7], 9), &table.snapshot().unwrap()));
    }
    let cut = disk.after_power_cut_sparing(|| random.below(2) == 0);
    assert_eq!(contents(&cut), contents(disk));
    assert_next_writes_tidy_up(&open(&cut));
}

fn assert_atomic_on_table<T>(operation: impl Fn(&Table) -> Result<T>) {
    assert_atomic(|warehouse| operation(&warehouse.table("t")?).map(drop));
}

fn write(table: &Table, mode: WriteMode) -> Result<()> {
    let rows = [event_rows((0..45).map(|n| 4 * n), 2), event_rows([3], 3)].concat();
    begin(table, mode, &rows)?.commit().map(drop)
}

#[test]
fn creating_a_filled_table() {
    assert_atomic(|warehouse| {
        let staged = warehouse.stage_table("other.u", events())?;
        begin(staged.table(), WriteMode::Append, &old_rows())?.commit()?;
        staged.publish().map(drop)
    });
}

#[test]
fn appending() {
    assert_atomic_on_table(|table| write(table, WriteMode::Append));
}

#[test]
fn overwriting() {
    assert_atomic_on_table(|table| write(table, WriteMode::Overwrite));
}

#[test]
fn overwriting_two_partitions_in_one_commit() {
    assert_atomic_on_table(|table| {
        let prepare = |number| {
            let mode = WriteMode::OverwritePartitions(vec![day(number)]);
            begin(table, mode, &event_rows([20], number))?.prepare()
        };
        table.commit_writes(vec![prepare(1)?, prepare(2)?])
    });
}

#[test]
fn committing_some_drafts() {
    assert_atomic_on_table(|table| {
        let (snapshot, drafts) = (table.snapshot()?, Drafts::new(table.warehouse())?);
        let draft = |rows: Vec<Row>| {
            let (name, draft) = snapshot.draft(&drafts.name())?;
            begin(&draft, WriteMode::Append, &rows)?.commit().map(|_| name)
        };
        // Both have a file for one bucket of a partition, and the second has a new partition.
        let names =
            [draft(event_rows([0], 2))?, draft([event_rows([4], 2), event_rows([3], 3)].concat())?];
        snapshot.adopt(WriteMode::Overwrite, &drafts, &names)?.commit()
    });
}

#[test]
fn compacting() {
    assert_atomic_on_table(|table| table.compact(|_| true, &Arc::default()));
}

#[test]
fn altering_truncating_and_restoring() {
    assert_atomic_on_table(|table| {
        table.alter(|mut definition| {
            definition.add_column("more", ColumnType::Date);
            Ok(definition)
        })
    });
    assert_atomic_on_table(|table| table.truncate(|_| true));
    assert_atomic_on_table(|table| table.drop_partitions(|_| true, Disposal::Purge));
    assert_atomic_on_table(Table::restore);
}

#[test]
fn renaming_and_restoring_a_table() {
    assert_atomic(|warehouse| warehouse.rename_table("t", "other.u"));
    assert_atomic(|warehouse| warehouse.restore_table("t", "u").map(drop));
}

#[test]
fn dropping() {
    assert_atomic(|warehouse| warehouse.drop_table("t", Disposal::Trash));
    let start = usual_disk();
    open(&start).rename_table("t", "other.u").unwrap();
    for disposal in [Disposal::Trash, Disposal::Purge] {
        assert_atomic_from(&start, |warehouse| warehouse.drop_table("other.u", disposal));
    }
}

#[test]
fn creating_and_dropping_a_database() {
    assert_atomic(|warehouse| warehouse.create_described_database("new", Some(b"{}")));
    assert_atomic(|warehouse| warehouse.drop_database("other"));
}

#[test]
fn a_scan_that_meets_a_failure_reports_it() {
    let disk = usual_disk();
    let (table, before) = (open(&disk).table("t").unwrap(), disk.calls());
    read_table(&table).unwrap();
    for call in 0..disk.calls() - before {
        disk.fail_calls(disk.calls() + call..disk.calls() + call + 1);
        assert!(matches!(read_table(&table), Err(Error::Io { .. })));
    }
}
