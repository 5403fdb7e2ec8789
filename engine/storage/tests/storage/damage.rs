//! Files that are not as they were written.

use std::path::Path;

use tenon_storage::{Error, Table, WriteMode};

use crate::fixture::*;
use crate::model::*;

fn replace(table: &Table, path: &Path, bytes: &[u8]) {
    let disk = table.engine().disk();
    disk.remove(path).and_then(|()| disk.create(path, bytes)).unwrap();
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
fn a_damaged_or_missing_manifest_stops_reads_writes_and_clean_up() {
    let table = in_memory().create_table("t", events()).unwrap();
    let (rows, disk) = (event_rows(0..9, 1), table.engine().disk());
    append(&table, &rows);
    let path = table.path().join("_tenon/manifest");
    let intact = disk.read(&path).unwrap();
    for at in 0..intact.len() {
        let flipped = [&intact[..at], &[intact[at] ^ 1], &intact[at + 1..]].concat();
        for bytes in [&flipped, &intact[..at]] {
            replace(&table, &path, bytes);
            assert_fails_with(&table, &path, "");
            assert!(table.vacuum().is_err() && table.truncate(|_| true).is_err());
        }
    }
    disk.remove(&path).unwrap();
    assert_fails_with(&table, &path, "missing");
    assert!(table.vacuum().is_err());
    disk.create(&path, &intact).unwrap();
    assert_holds(&table, &rows);
}

#[test]
fn a_newer_manifest_is_refused_by_name() {
    let table = in_memory().create_table("t", events()).unwrap();
    let path = table.path().join("_tenon/manifest");
    let text = String::from_utf8(table.engine().disk().read(&path).unwrap()).unwrap();
    let body = text.split_once('\n').unwrap().1;
    let with_feature =
        body.replace(r#""required_features":[]"#, r#""required_features":["deletes"]"#);
    for (version, body, words) in [(2, body, "version 2"), (1, &with_feature, "deletes")] {
        let checksum = crc32fast::hash(body.as_bytes());
        replace(
            &table,
            &path,
            format!("tenon-manifest {version} {checksum:08x}\n{body}").as_bytes(),
        );
        assert_fails_with(&table, &path, words);
        assert!(matches!(table.vacuum(), Err(Error::Unsupported(_))));
    }
}
