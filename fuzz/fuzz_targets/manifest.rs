//! A manifest's JSON, which gets the right checksum, and after its line the bytes of every data
//! file that it names. The table is then read, changed and dropped.
#![no_main]

use tenon_fuzz::{manifest_path, put, read_soundly, sealed_manifest, tables};
use tenon_storage::{ColumnType, Disposal, Options, TableDefinition};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let json = input.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    let warehouse = tables::warehouse(16, Options { threads: Some(1), ..Options::default() });
    let table = tables::create(&warehouse, TableDefinition::new([("id", ColumnType::Int)]));
    let engine = warehouse.engine();
    put(engine, &manifest_path(&table), &sealed_manifest(json));
    if let Ok(snapshot) = table.snapshot() {
        for (partition, files) in snapshot.partitions() {
            let folder = snapshot.folder(partition);
            assert!(folder.starts_with(table.path()) && folder.iter().all(|name| name != ".."));
            files.iter().for_each(|it| put(engine, &folder.join(it.name()), &input[json.len()..]));
        }
        _ = (snapshot.rows(), snapshot.bytes(), snapshot.scan().statistics(), snapshot.check());
        drop(snapshot.scan().source().map(|source| read_soundly(&source, engine)));
    }
    drop((table.trash(), table.restore()));
    drop(table.compact(|_| true, &Default::default()));
    // What Tenon writes, it must read.
    if table.alter(Ok).is_ok() {
        table.snapshot().unwrap();
    }
    drop(table.drop_partitions(
        |partition| partition.0.iter().any(|value| value.is_null()),
        Disposal::Trash,
    ));
    drop(table.truncate(|_| true));
    drop(table.restore());
    drop(warehouse.drop_table(table.name(), Disposal::Purge));
});
