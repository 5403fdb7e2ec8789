//! Failing every call to the disk in turn, and cutting the power there.

use std::sync::Arc;

use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{Error, Options, Result, Warehouse, WriteMode};

use crate::fixture::*;
use crate::model::*;

/// The rows of the table `t`, if there is one.
type State = Option<Vec<Row>>;

/// One thread, so that calls come in one order, and memory so small that writes spill.
fn open(disk: &SimulatedDisk) -> Warehouse {
    on_disk(disk, Options { threads: Some(1), memory_limit: Some(4 << 10), ..small_pages() })
}

fn old_rows() -> Vec<Row> {
    [event_rows([0, 4], 1), event_rows([1], 2), event_rows([8], 1)].concat()
}

fn new_rows() -> Vec<Row> {
    [event_rows((0..45).map(|n| 4 * n), 2), event_rows([3], 3)].concat()
}

fn disk_in(state: &State) -> SimulatedDisk {
    let disk = SimulatedDisk::default();
    open(&disk).create_database("other").unwrap();
    if let Some(rows) = state {
        let table = open(&disk).create_table("t", events()).unwrap();
        rows.chunks(3).for_each(|rows| assert!(append(&table, rows).rows_added > 0));
    }
    disk
}

/// Checks that the table is in one of these states, and that the next writes leave no litter.
fn assert_recovers(disk: &SimulatedDisk, allowed: &[&State]) {
    let warehouse = on_disk(disk, small_pages());
    let found = match warehouse.table("t") {
        Err(Error::NotFound(_)) => None,
        table => Some(read_table(&table.unwrap()).unwrap()),
    };
    let same = |state: &&State| state.as_deref().map(as_bag) == found.as_deref().map(as_bag);
    assert!(allowed.iter().any(same), "{found:?}");
    // Scratch folders are removed by whoever next needs one.
    drop(warehouse.stage_table("scratch", events()).unwrap());
    let table = warehouse.table("t").or_else(|_| warehouse.create_table("t", events())).unwrap();
    append(&table, &event_rows([7], 9));
    assert_holds(&table, &[found.unwrap_or_default(), event_rows([7], 9)].concat());
    assert_no_litter(&table);
}

fn assert_atomic(old: State, new: State, operation: impl Fn(&Warehouse) -> Result<()>) {
    let start = disk_in(&old).after_power_cut();
    let rehearsal = start.after_power_cut();
    operation(&open(&rehearsal)).unwrap();
    for call in 0..=rehearsal.calls() {
        for failing in [call..call + 1, call..u64::MAX] {
            println!("calls {failing:?} fail");
            let disk = start.after_power_cut();
            disk.fail_calls(failing);
            let succeeded = operation(&open(&disk)).is_ok();
            disk.fail_calls(0..0);
            // A commit whose last sync fails reports the failure, and may stand all the same.
            let allowed: &[&State] = if succeeded { &[&new] } else { &[&old, &new] };
            assert_recovers(&disk.after_power_cut(), allowed);
            assert_recovers(&disk, allowed);
            if succeeded {
                assert_clean_up_lasts(&disk);
            }
        }
    }
}

/// Checks that a later power cut brings back no file that clean-up can no longer find.
fn assert_clean_up_lasts(disk: &SimulatedDisk) {
    let warehouse = open(&disk.after_power_cut());
    drop(warehouse.stage_table("scratch", events()).unwrap());
    let table = warehouse.table("t").unwrap();
    table.vacuum().unwrap();
    assert_no_litter(&table);
}

fn write(warehouse: &Warehouse, mode: WriteMode) -> Result<()> {
    begin(&warehouse.table("t")?, mode, &new_rows())?.commit().map(drop)
}

#[test]
fn creating_a_filled_table() {
    assert_atomic(None, Some(old_rows()), |warehouse| {
        let staged = warehouse.stage_table("t", events())?;
        begin(staged.table(), WriteMode::Append, &old_rows())?.commit()?;
        staged.publish().map(drop)
    });
}

#[test]
fn appending() {
    let both = [old_rows(), new_rows()].concat();
    assert_atomic(Some(old_rows()), Some(both), |warehouse| write(warehouse, WriteMode::Append));
}

#[test]
fn overwriting() {
    let overwrite = |warehouse: &Warehouse| write(warehouse, WriteMode::Overwrite);
    assert_atomic(Some(old_rows()), Some(new_rows()), overwrite);
}

#[test]
fn compacting() {
    assert_atomic(Some(old_rows()), Some(old_rows()), |warehouse| {
        warehouse.table("t")?.compact(|_| true, &Arc::default()).map(drop)
    });
}

#[test]
fn dropping() {
    assert_atomic(Some(old_rows()), None, |warehouse| warehouse.drop_table("t"));
}

#[test]
fn a_scan_that_meets_a_failure_reports_it() {
    let disk = disk_in(&Some(old_rows()));
    let (table, before) = (open(&disk).table("t").unwrap(), disk.calls());
    read_table(&table).unwrap();
    for call in 0..disk.calls() - before {
        disk.fail_calls(disk.calls() + call..disk.calls() + call + 1);
        assert!(matches!(read_table(&table), Err(Error::Io { .. })));
    }
}
