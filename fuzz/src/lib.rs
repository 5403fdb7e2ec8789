//! What the fuzz targets share. Most of it belongs to the ordinary tests.

#[path = "../../engine/join/tests/join/chains.rs"]
pub mod chains;
#[path = "../../format-spec/tests/format/hostile.rs"]
pub mod hostile;
#[path = "../../engine/join/tests/join/tables.rs"]
pub mod tables;

use std::path::{Path, PathBuf};

use tenon_storage::{Engine, Source, Table};

/// Where a table's manifest is.
pub fn manifest_path(table: &Table) -> PathBuf {
    table.path().join("_tenon/manifest")
}

/// Puts a header with the right checksum before a manifest's JSON.
pub fn sealed_manifest(body: &[u8]) -> Vec<u8> {
    [format!("tenon-manifest 1 {:08x}\n", crc32fast::hash(body)).as_bytes(), body].concat()
}

/// Writes a file on the engine's disk, in place of any that is there.
pub fn put(engine: &Engine, path: &Path, bytes: &[u8]) {
    let disk = engine.disk();
    let folders: Vec<_> = path.ancestors().skip(1).collect();
    folders.iter().rev().for_each(|folder| drop(disk.create_dir(folder)));
    drop(disk.remove(path));
    drop(disk.create(path, bytes));
}

/// Counts and reads a source, which may fail, and tells how many rows it gave.
///
/// # Panics
/// If an array is not sound.
pub fn read_soundly(source: &Source, engine: &Engine) -> usize {
    drop(source.count(engine));
    let batches = source.batches(engine).map_while(Result::ok).inspect(|batch| {
        batch.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
    });
    batches.map(|batch| batch.num_rows()).sum()
}
