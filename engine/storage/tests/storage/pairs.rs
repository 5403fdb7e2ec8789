//! Every pair of operations, with the second started before each of the first's calls to the disk.

use std::sync::{Arc, mpsc};
use std::thread;

use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{ColumnType, Disposal, Error, Options, Result, Value, Warehouse, WriteMode};

use crate::fixture::*;
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Read,
    Append(i128),
    Overwrite,
    OverwriteFromItself,
    OverwriteDay(i128),
    CompactDay(i128),
    Alter,
    DropDay(i128),
    Restore,
    Rename,
    Drop(Disposal),
    Create,
}

use Operation::*;

const OPERATIONS: [Operation; 15] = [
    Read,
    Append(1),
    Append(2),
    Overwrite,
    OverwriteFromItself,
    OverwriteDay(1),
    OverwriteDay(2),
    CompactDay(1),
    Alter,
    DropDay(1),
    Restore,
    Rename,
    Drop(Disposal::Trash),
    Drop(Disposal::Purge),
    Create,
];

impl Operation {
    /// Returns the rows that it shows to its user.
    fn run(self, warehouse: &Warehouse) -> Result<Vec<Row>> {
        let table = || warehouse.table("t");
        match self {
            Read => return read_table(&table()?).map(sorted),
            Append(number) => write(warehouse, WriteMode::Append, |_| event_rows([12], number)),
            Overwrite => write(warehouse, WriteMode::Overwrite, |_| event_rows([16], 3)),
            OverwriteFromItself => write(warehouse, WriteMode::Overwrite, |mut rows| {
                rows.iter_mut().for_each(|row| row[0] = Value::Int(row[0].as_int().unwrap() * 8));
                rows
            }),
            OverwriteDay(number) => {
                let mode = WriteMode::OverwritePartitions(vec![day(number)]);
                write(warehouse, mode, |_| event_rows([20], number))
            }
            CompactDay(number) => {
                table()?.compact(|p| *p == day(number), &Arc::default()).map(drop)
            }
            Alter => table()?.alter(|mut definition| {
                definition.add_column(&format!("c{}", definition.columns.len()), ColumnType::Date);
                definition.clustered_by(&["id"], 2)
            }),
            DropDay(number) => {
                table()?.drop_partitions(|p| *p == day(number), Disposal::Trash).map(drop)
            }
            Restore => table()?.restore().map(drop),
            Rename => warehouse.rename_table("t", "u"),
            Drop(disposal) => warehouse.drop_table("t", disposal),
            Create => warehouse.create_table("t", events()).map(drop),
        }
        .map(|()| Vec::new())
    }

    fn day(self) -> Option<i128> {
        match self {
            Append(day) | OverwriteDay(day) | CompactDay(day) | DropDay(day) => Some(day),
            _ => None,
        }
    }

    fn may_conflict_with(self, other: Self) -> bool {
        match (self, other) {
            (Read, _) | (_, Read | Alter | Create) => false,
            (Append(_), _) => matches!(other, Rename | Drop(_)),
            _ => self.day().zip(other.day()).is_none_or(|(one, other)| one == other),
        }
    }
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort();
    rows
}

/// Writes what a function makes of the table's rows.
fn write(
    warehouse: &Warehouse,
    mode: WriteMode,
    rows: impl Fn(Vec<Row>) -> Vec<Row>,
) -> Result<()> {
    let snapshot = warehouse.table("t")?.snapshot()?;
    let rows = rows(read_source(&snapshot.scan().source()?, warehouse.engine())?);
    let rows = widened(rows, &snapshot);
    let writer = snapshot.writer(mode)?;
    writer.write(&to_batch(&snapshot.schema(), &rows))?;
    drop(snapshot);
    writer.commit().map(drop)
}

fn open(disk: &SimulatedDisk) -> Warehouse {
    on_disk(disk, Options { threads: Some(1), memory_limit: Some(1 << 20), ..small_pages() })
}

/// What each of two operations told its user, and what they left.
type Outcome = ([Result<Vec<Row>, String>; 2], Contents);

const CONFLICT: &str = "conflict";

fn attempt(operation: Operation, disk: &SimulatedDisk) -> Result<Vec<Row>, String> {
    operation.run(&open(disk)).map_err(|error| match error {
        Error::Conflict(_) => CONFLICT.into(),
        other => other.to_string(),
    })
}

/// The outcomes of the two serial orders, and of either operation alone if the other may conflict.
fn allowed_outcomes(start: &SimulatedDisk, pair: [Operation; 2]) -> Vec<Outcome> {
    let mut allowed = Vec::new();
    for (first, second) in [(0, 1), (1, 0)] {
        let (disk, mut told) = (start.after_power_cut(), [0, 1].map(|_| Err(CONFLICT.into())));
        told[first] = attempt(pair[first], &disk);
        if pair[second].may_conflict_with(pair[first]) {
            allowed.push((told.clone(), Contents::of(&open(&disk))));
        }
        told[second] = attempt(pair[second], &disk);
        allowed.push((told, Contents::of(&open(&disk))));
    }
    allowed
}

/// Holds up the first operation at a call, until the second has ended or waits for a lock.
fn overlap(disk: &SimulatedDisk, [first, second]: [Operation; 2], call: u64) -> Option<Outcome> {
    let ((sender, receiver), shared) = (mpsc::channel(), disk.clone());
    disk.before_call(call, move || {
        let own = shared.clone();
        let other = thread::spawn(move || attempt(second, &own));
        while !other.is_finished() && !shared.is_awaited() {
            thread::yield_now();
        }
        sender.send(other).unwrap();
    });
    let told = attempt(first, disk);
    disk.before_call(u64::MAX, || ());
    let also_told = receiver.try_recv().ok()?.join().unwrap();
    Some(([told, also_told], Contents::of(&open(disk))))
}

fn assert_serial(firsts: &[Operation]) {
    let start = SimulatedDisk::default();
    let table = open(&start).create_table("t", events()).unwrap();
    append(&table, &event_rows([40], 1));
    table.truncate(|_| true).unwrap();
    append(&table, &[event_rows([0], 1), event_rows([4], 2)].concat());
    append(&table, &event_rows([8], 1));
    for pair in firsts.iter().flat_map(|first| OPERATIONS.map(|second| [*first, second])) {
        let allowed = allowed_outcomes(&start, pair);
        for call in 0.. {
            let disk = start.after_power_cut();
            let Some(outcome) = overlap(&disk, pair, call) else { break };
            assert!(allowed.contains(&outcome), "{pair:?} at call {call}: {outcome:#?}");
            assert_next_writes_tidy_up(&open(&disk));
        }
    }
}

#[test]
fn a_read_an_append_or_an_overwrite_and_any_other() {
    assert_serial(&OPERATIONS[..5]);
}

#[test]
fn any_other_pair() {
    assert_serial(&OPERATIONS[5..]);
}
