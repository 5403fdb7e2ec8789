//! Files that are not as they were written.

use std::path::Path;

use arrow::array::ArrayRef;
use tenon_format::{FileSchema, Footer, encode_file};
use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{Disposal, Error, Key, Table, Value, WriteMode, chain};

use crate::fixture::*;
use crate::model::*;

fn replace(table: &Table, path: &Path, bytes: &[u8]) {
    let disk = table.engine().disk();
    disk.remove(path).and_then(|()| disk.create(path, bytes)).unwrap();
}

fn manifest_body(table: &Table) -> String {
    let bytes = table.engine().disk().read(&table.path().join("_tenon/manifest")).unwrap();
    String::from_utf8(bytes).unwrap().split_once('\n').unwrap().1.into()
}

fn replace_manifest(table: &Table, version: u32, body: &str) {
    let text = format!("tenon-manifest {version} {:08x}\n{body}", crc32fast::hash(body.as_bytes()));
    replace(table, &table.path().join("_tenon/manifest"), text.as_bytes());
}

#[track_caller]
fn assert_fails_with(table: &Table, path: &Path, words: &str) {
    let error = read_table(table).unwrap_err().to_string();
    assert!(error.contains(path.to_str().unwrap()) && error.contains(words), "{error}");
}

#[test]
fn a_damaged_data_file_is_named() {
    on_every_disk(|warehouse| {
        let table = warehouse.create_table("t", events()).unwrap();
        let (rows, disk) = (event_rows(0..60, 1), warehouse.engine().disk());
        append(&table, &rows);
        append(&table, &event_rows(100..160, 1));
        let paths = data_paths(&table.snapshot().unwrap());
        let (path, intact) = (&paths[0], disk.read(&paths[0]).unwrap());
        let flipped = |at: usize| [&intact[..at], &[!intact[at]], &intact[at + 1..]].concat();
        let cases = [
            (flipped(16), "column id, segment 0, page 0 at byte 16"),
            (flipped(intact.len() - 30), "the footer at byte"),
            (intact[..intact.len() - 1].to_vec(), "cut short"),
            (Vec::new(), "cut short"),
            (disk.read(&paths[4]).unwrap(), "is damaged"),
        ];
        for (bytes, words) in cases {
            replace(&table, path, &bytes);
            assert_fails_with(&table, path, words);
        }
        disk.remove(path).unwrap();
        assert_fails_with(&table, path, "");
        begin(&table, WriteMode::Overwrite, &rows).unwrap().commit().unwrap();
        assert_holds(&table, &rows);
    });
}

#[test]
fn any_damage_to_a_file_gives_the_right_rows_or_its_name_and_is_found_by_a_check() {
    let table = in_memory().create_table("t", events()).unwrap();
    let mut rows = event_rows((0..25).map(|n| 4 * n), 1);
    rows[3][1] = Value::Null;
    append(&table, &rows);
    let snapshot = table.snapshot().unwrap();
    let path = &data_paths(&snapshot)[0];
    let (name, intact) = (path.to_str().unwrap(), table.engine().disk().read(path).unwrap());
    for at in 0..intact.len() {
        let (mut flipped, mut zeroed) = (intact.clone(), intact.clone());
        flipped[at] ^= 1 << (at % 8);
        zeroed[at..intact.len().min(at + 40)].fill(0);
        let inserted = [&intact[..at], &[7], &intact[at..]].concat();
        for bytes in
            [&flipped, &zeroed, &inserted, &intact[..at]].into_iter().filter(|b| **b != intact)
        {
            replace(&table, path, bytes);
            match snapshot.scan().source().and_then(|rows| read_source(&rows, table.engine())) {
                Ok(found) => assert_same_rows(&found, &rows),
                Err(error) => assert!(error.to_string().contains(name), "{error}"),
            }
            assert!(matches!(&faults(&snapshot)[..], [fault] if fault.contains(name)), "byte {at}");
        }
    }
}

#[test]
fn a_damaged_partition_spares_the_others_and_can_be_overwritten_or_dropped() {
    let table = in_memory().create_table("t", events()).unwrap();
    (1..=3).for_each(|number| _ = append(&table, &event_rows(0..9, number)));
    let paths = data_paths(&table.snapshot().unwrap());
    replace(&table, &paths[0], b"rubbish");
    table.engine().disk().remove(&paths[4]).unwrap();
    let snapshot = table.snapshot().unwrap();
    assert_eq!(faults(&snapshot).len(), 2);
    let third = read_scan(&snapshot.scan().partition(day(3)), table.engine());
    assert_same_rows(&third, &event_rows(0..9, 3));
    drop(snapshot);

    let mode = WriteMode::OverwritePartitions(vec![day(1)]);
    begin(&table, mode, &event_rows([5], 1)).unwrap().commit().unwrap();
    table.drop_partitions(|partition| *partition == day(2), Disposal::Purge).unwrap();
    assert_holds(&table, &[event_rows([5], 1), third].concat());
    assert_no_litter(&table);
}

#[test]
fn a_stream_that_has_failed_gives_no_more_rows() {
    let disk = SimulatedDisk::default();
    let table = on_disk(&disk, small_pages()).create_table("t", events()).unwrap();
    append(&table, &event_rows((0..200).map(|n| 4 * n), 1));
    let source = table.snapshot().unwrap().scan().source().unwrap();
    for call in 0..5 {
        let mut stream = chain(source.runs[0].open(&Key::all(), 1).unwrap());
        let mut worker = table.engine().worker();
        disk.fail_calls(disk.calls() + call..disk.calls() + call + 1);
        while let Ok(chunk) = stream.next(&mut worker) {
            chunk.expect("the failure is reported").to_batch(&source.schema).unwrap();
        }
        assert!((0..30).all(|_| stream.next(&mut worker).is_err()));
    }
}

/// The faults of a table whose one file has these ids, and is then edited under sound checksums.
fn faults_of_forgery(ids: &[i128], edit: impl Fn(&mut [u8])) -> String {
    let table = in_memory().create_table("t", events()).unwrap();
    append(&table, &event_rows((0..ids.len() as i128).map(|n| 4 * n), 1));
    let (snapshot, disk) = (table.snapshot().unwrap(), table.engine().disk());
    let (path, definition) = (&data_paths(&snapshot)[0], snapshot.definition().clone());
    let entry = |file: &[u8]| {
        let footer = Footer::parse(file.to_vec().into(), file.len() as u64).unwrap();
        let tail = Footer::tail_bytes(file, file.len() as u64).unwrap();
        format!("{},{tail},{}]", file.len(), footer.checksum())
    };
    let columns: Vec<ArrayRef> =
        to_batch(&snapshot.schema(), &event_rows(ids.to_vec(), 1)).columns().into();
    let schema = FileSchema { columns: definition.columns, layout: definition.layout, bucket: 0 };
    let mut file = encode_file(&schema, &columns[..2], &small_pages().write).unwrap().to_vec();
    let tail = Footer::tail_bytes(&file, file.len() as u64).unwrap();
    let footer = file.len() - tail..file.len() - Footer::TRAILER_BYTES;
    edit(&mut file[footer.clone()]);
    let checksum = crc32fast::hash(&file[footer.clone()]);
    file[footer.end + 4..footer.end + 8].copy_from_slice(&checksum.to_le_bytes());

    let body = manifest_body(&table).replace(&entry(&disk.read(path).unwrap()), &entry(&file));
    replace_manifest(&table, 1, &body);
    replace(&table, path, &file);
    faults(&table.snapshot().unwrap()).concat()
}

#[test]
fn a_check_finds_what_checksums_cannot() {
    let ids = Vec::from_iter((1000..1020).map(|n| 4 * n));
    assert_eq!(faults_of_forgery(&ids, |_| ()), "");
    let with = |at: usize, id| [&ids[..at], &[id], &ids[at + 1..]].concat();
    assert!(
        faults_of_forgery(&with(13, 4053), |_| ()).contains("row 3 of page 1 belongs in bucket 1")
    );
    // The lowest id is the file's minimum, the first page's, and that page's first sort key.
    for (nth, words) in ["column id do not", "column id in page 0", "sort keys"].iter().enumerate()
    {
        let raise = |footer: &mut [u8]| {
            let mut places =
                (0..footer.len()).filter(|at| footer[*at..].starts_with(&4000i128.to_le_bytes()));
            footer[places.nth(nth).unwrap()] += 1;
        };
        let found = faults_of_forgery(&ids, raise);
        assert!(found.contains(words), "{found}");
    }
    let fall = faults_of_forgery(&with(10, 0), |_| ());
    assert!(fall.contains("row 0 of page 1 is out of order"), "{fall}");
    let fall = faults_of_forgery(&with(5, 0), |_| ());
    assert!(fall.contains("row 5 of page 0 is out of order"), "{fall}");
}

#[test]
fn a_damaged_retired_manifest_does_not_stop_later_clean_ups() {
    let table = in_memory().create_table("t", events()).unwrap();
    table.engine().disk().create(&table.path().join("_tenon/retired-77"), b"rubbish").unwrap();
    append(&table, &event_rows(0..9, 1));
    table.drop_partitions(|_| true, Disposal::Purge).unwrap();
    assert_no_litter(&table);
}

#[test]
fn a_damaged_or_missing_manifest_stops_reads_writes_and_clean_up() {
    let table = in_memory().create_table("t", events()).unwrap();
    let (rows, disk) = (event_rows(0..9, 1), table.engine().disk());
    // An earlier manifest, which a reader keeps, must not stand in for the damaged one.
    let _earlier = table.snapshot().unwrap();
    append(&table, &rows);
    let path = table.path().join("_tenon/manifest");
    let intact = disk.read(&path).unwrap();
    for at in 0..intact.len() {
        let flipped = [&intact[..at], &[intact[at] ^ 1], &intact[at + 1..]].concat();
        let zeroed = [&intact[..at], &vec![0; intact.len() - at]].concat();
        for bytes in [&flipped, &zeroed, &intact[..at]] {
            replace(&table, &path, bytes);
            assert_fails_with(&table, &path, "");
            assert!(table.vacuum().is_err() && table.truncate(|_| true).is_err());
        }
    }
    disk.remove(&path).unwrap();
    assert_fails_with(&table, &path, "missing");
    assert!(table.vacuum().is_err() && begin(&table, WriteMode::Overwrite, &rows).is_err());
    assert!(table.warehouse().create_table("t", events()).is_err());
    table.warehouse().drop_table("t", Disposal::Trash).unwrap();
    table.warehouse().restore_table("t", "t").unwrap();
    disk.create(&path, &intact).unwrap();
    assert_holds(&table, &rows);
}

#[test]
fn a_newer_manifest_is_refused_by_name() {
    let table = in_memory().create_table("t", events()).unwrap();
    let path = table.path().join("_tenon/manifest");
    let body = &manifest_body(&table);
    let with_feature =
        body.replace(r#""required_features":[]"#, r#""required_features":["deletes"]"#);
    for (version, body, words) in [(2, body, "version 2"), (1, &with_feature, "deletes")] {
        replace_manifest(&table, version, body);
        assert_fails_with(&table, &path, words);
        assert!(matches!(table.vacuum(), Err(Error::Unsupported(_))));
    }
}
