//! Databases, names, definitions and folders.

use tenon_storage::{ColumnType, Disposal, Error, Partition, TableDefinition, Value, WriteMode};

use crate::fixture::*;
use crate::model::*;

#[test]
fn tables_are_created_renamed_and_dropped() {
    on_every_disk(|warehouse| {
        let disk = warehouse.engine().disk();
        assert!(warehouse.tables("default").unwrap().is_empty());
        assert!(disk.list(warehouse.path()).is_err(), "only a write creates the warehouse");
        let rows = event_rows(0..30, 1);
        append(&warehouse.create_table("Old", events()).unwrap(), &rows);
        assert!(matches!(warehouse.create_table("OLD", events()), Err(Error::AlreadyExists(_))));
        assert!(matches!(warehouse.rename_table("old", "shop.new"), Err(Error::NotFound(_))));

        warehouse.create_database("shop").unwrap();
        warehouse.create_table("shop.taken", events()).unwrap();
        let refused = warehouse.rename_table("old", "shop.taken");
        assert!(matches!(refused, Err(Error::AlreadyExists(_))));
        warehouse.rename_table("old", "shop.new").unwrap();
        assert_eq!(warehouse.databases().unwrap(), ["default", "shop"]);
        assert_eq!(warehouse.tables("shop").unwrap(), ["new", "taken"]);
        assert!(matches!(warehouse.table("old"), Err(Error::NotFound(_))));
        assert_holds(&warehouse.table("shop.new").unwrap(), &rows);

        assert!(matches!(warehouse.drop_database("shop"), Err(Error::Invalid(_))));
        for name in ["shop.new", "shop.taken"] {
            warehouse.drop_table(name, Disposal::Purge).unwrap();
        }
        warehouse.drop_database("shop").unwrap();
        assert!(disk.list(warehouse.path()).unwrap().is_empty());
    });
}

#[test]
fn a_staged_table_appears_whole_or_not_at_all() {
    on_every_disk(|warehouse| {
        let rows = event_rows(0..30, 1);
        let [first, second, dropped] =
            [(); 3].map(|()| warehouse.stage_table("t", events()).unwrap());
        append(first.table(), &rows);
        append(dropped.table(), &rows);
        drop(dropped);
        assert!(warehouse.tables("default").unwrap().is_empty());
        let table = first.publish().unwrap();
        assert!(matches!(second.publish(), Err(Error::AlreadyExists(_))));
        assert_holds(&table, &rows);
        assert_no_litter(&table);
    });
}

#[test]
fn names_cannot_leave_the_warehouse() {
    for name in ["", "a/b", "default...", "default./tmp", "a b", &"x".repeat(201)] {
        assert!(
            matches!(in_memory().create_table(name, events()), Err(Error::Invalid(_))),
            "{name}"
        );
    }
}

#[test]
fn files_that_tenon_did_not_name_are_left_alone() {
    let warehouse = in_memory();
    let (table, disk) = (warehouse.create_table("t", events()).unwrap(), warehouse.engine().disk());
    append(&table, &event_rows(0..9, 1));
    let notes = table.path().join("day=1/000000_notes.tenon");
    disk.create(&notes, b"mine").unwrap();
    drop(begin(&table, WriteMode::Append, &event_rows(0..9, 1)).unwrap());
    table.drop_partitions(|_| true, Disposal::Purge).unwrap();
    assert_eq!(disk.list(notes.parent().unwrap()).unwrap(), ["000000_notes.tenon"]);

    disk.create_dir(&warehouse.path().join("theirs")).unwrap();
    disk.create(&warehouse.path().join("theirs/data"), b"").unwrap();
    assert!(matches!(warehouse.create_table("theirs", events()), Err(Error::Invalid(_))));
    assert!(matches!(warehouse.drop_table("theirs", Disposal::Purge), Err(Error::NotFound(_))));
}

#[test]
fn partitions_have_hives_folder_names() {
    let cases = [
        (ColumnType::String, Value::Null, "p=__HIVE_DEFAULT_PARTITION__"),
        (ColumnType::String, Partition::NULL_NAME.into(), "p=%5F_HIVE_DEFAULT_PARTITION__"),
        (ColumnType::String, "".into(), "p="),
        (ColumnType::String, "../a=1% é\n".into(), "p=..%2Fa%3D1%25 é%0A"),
        (ColumnType::Boolean, Value::Int(1), "p=true"),
        (ColumnType::Double, Value::Float(-0.0), "p=0.0"),
        (ColumnType::Double, Value::Float(1e20), "p=1e20"),
        (ColumnType::Float, Value::Float(f64::NEG_INFINITY), "p=-inf"),
        (ColumnType::Decimal { precision: 5, scale: 2 }, Value::Int(-150), "p=-1.50"),
        (ColumnType::Date, Value::Int(19_753), "p=2024-01-31"),
        (ColumnType::Timestamp, Value::Int(10_500_000), "p=1970-01-01 00%3A00%3A10.5"),
    ];
    for (of, value, name) in cases {
        let columns = TableDefinition::default().partitioned_by("P", of).partition_columns;
        assert_eq!(Partition(vec![value]).name(&columns), name);
    }
}

#[test]
fn truncating_keeps_a_partition_and_dropping_does_not() {
    let table = in_memory().create_table("t", events()).unwrap();
    append(&table, &[event_rows(0..5, 1), event_rows(0..7, 2)].concat());
    table.add_partitions(&[day(2), day(3)]).unwrap();
    assert!(table.add_partitions(&[Partition(vec!["text".into()])]).is_err());
    assert_eq!(table.truncate(|partition| *partition == day(1)).unwrap().rows_removed, 5);
    assert_eq!(
        table
            .drop_partitions(|partition| *partition == day(2), Disposal::Trash)
            .unwrap()
            .rows_removed,
        7
    );
    let snapshot = table.snapshot().unwrap();
    assert!(snapshot.partitions().map(|(partition, _)| partition).eq(&[day(1), day(3)]));
}

#[test]
fn columns_are_renamed_moved_and_added_but_not_dropped_or_retyped() {
    let table = in_memory().create_table("t", events()).unwrap();
    let alter = |change: fn(&mut TableDefinition)| {
        table.alter(|mut definition| {
            change(&mut definition);
            Ok(definition)
        })
    };
    let old = event_rows(0..20, 1);
    append(&table, &old);
    alter(|table| table.add_column("first", ColumnType::Date)).unwrap();
    alter(|table| table.columns.rotate_right(1)).unwrap();
    alter(|table| table.columns[2].name = "title".into()).unwrap();
    alter(|table| table.add_column("name", ColumnType::String)).unwrap();
    assert!(alter(|table| drop(table.columns.pop())).is_err());
    assert!(alter(|table| table.columns[1].column_type = ColumnType::BigInt).is_err());
    assert!(alter(|table| table.partition_columns.clear()).is_err());
    let widen = |row: &Row| [&[Value::Null], &row[..2], &[Value::Null], &row[2..]].concat();
    assert_same_rows(&read_table(&table).unwrap(), &old.iter().map(widen).collect::<Vec<_>>());
}

#[test]
fn the_manifest_in_the_specification_is_read() {
    let specification = include_str!("../../../../format-spec/SPEC.md");
    let manifest =
        specification.split_once("```manifest\n").unwrap().1.split_once("```").unwrap().0;
    let table = in_memory().create_table("t", events()).unwrap();
    let (disk, path) = (table.engine().disk(), table.path().join("_tenon/manifest"));
    disk.remove(&path).and_then(|()| disk.create(&path, manifest.as_bytes())).unwrap();
    let snapshot = table.snapshot().unwrap();
    let file = table.path().join("day=2024-01-31/000001_18f6ed92955899ef.tenon");
    assert_eq!((snapshot.rows(), data_paths(&snapshot)), (8, vec![file]));
}
