//! Scans, joins, checks and compactions of files whose checksums are right, but whose order, buckets or
//! statistics are not. Any rows or error will do.
#![no_main]

use arrow::array::UInt32Array;
use arrow::compute::{concat_batches, take_record_batch};
use bytes::Bytes;
use serde_json::json;
use tenon_format::{Footer, WriteOptions, decode_file, encode_file};
use tenon_fuzz::chains::{Dice, Family, random_join, random_warehouse};
use tenon_fuzz::hostile::{read_everything, repair_checksums};
use tenon_fuzz::{manifest_path, put, read_soundly, sealed_manifest};
use tenon_join::{JoinKind, Strategy};
use tenon_storage::{Source, Table, ValueFilter};

/// A join with more rows than this is not joined again.
const CHAINED_ROWS_MAX: usize = 1500;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((seed, shifts)) = input.split_first_chunk() else { return };
    // The input steers the lies, which stay lies about the same tables.
    let [honest, dice] =
        &mut [&[], shifts].map(|shifts| Dice::new(u64::from_le_bytes(*seed), shifts));
    let (warehouse, family) = (random_warehouse(honest), Family::new(honest));
    let tables = [(); 3].map(|()| family.table(&warehouse, honest).0);
    tables.iter().for_each(|table| falsify(table, dice));
    let sources: Vec<_> = tables.iter().filter_map(|table| scan(table, dice)).collect();
    sources.into_iter().try_fold(None, |so_far, source| match so_far {
        None => Some(Some(source)),
        Some(left) => join(&tables[0], [left, source], dice).map(Some),
    });
    drop(tables[0].compact(|_| true, &Default::default()));
});

fn scan(table: &Table, dice: &mut Dice) -> Option<Source> {
    let snapshot = table.snapshot().unwrap();
    drop((snapshot.scan().statistics(), snapshot.check()));
    let column = dice.below(3);
    let [low, high] =
        [(); 2].map(|()| dice.key(snapshot.definition().column(column).column_type, 60));
    let scan = match dice.below(4) {
        0 => snapshot.scan().filter(ValueFilter::within(column, low..=high)),
        1 => snapshot.scan().filter(ValueFilter::one_of(column, [low, high])),
        _ => snapshot.scan(),
    };
    scan.source().ok().inspect(|source| _ = read_soundly(source, table.engine()))
}

/// Runs a join by every strategy that can, and returns a result that can be joined again.
fn join(table: &Table, inputs: [Source; 2], dice: &mut Dice) -> Option<Source> {
    let (join, engine) = (random_join(dice), table.engine());
    let results = Strategy::ALL.map(|strategy| {
        let join = join.clone().using(strategy);
        drop(join.clone().output([]).source(inputs.clone(), engine).ok()?.1.count(engine));
        let (_, joined) = join.source(inputs.clone(), engine).ok()?;
        (read_soundly(&joined, engine) <= CHAINED_ROWS_MAX).then_some(joined)
    });
    results.into_iter().flatten().next().filter(|_| !matches!(join.kind, JoinKind::Mark(_)))
}

/// Replaces some of a table's files, and makes its manifest vouch for the new ones.
fn falsify(table: &Table, dice: &mut Dice) {
    let (engine, snapshot) = (table.engine(), table.snapshot().unwrap());
    let read = |path: &_| Bytes::from(engine.disk().read(path).unwrap());
    let paths: Vec<_> = snapshot.files().map(|file| table.path().join(file.name())).collect();
    let originals: Vec<_> = paths.iter().map(|path| read(path)).collect();
    let manifest = read(&manifest_path(table));
    let body = manifest.splitn(2, |byte| *byte == b'\n').last().unwrap();
    let mut manifest: serde_json::Value = serde_json::from_slice(body).unwrap();
    for (at, (path, original)) in paths.iter().zip(&originals).enumerate() {
        let file = match dice.below(5) {
            0 => continue,
            1 => with_rows_of(original, &dice.pick(&originals), dice),
            2 => with_rows_of(original, original, dice),
            _ => with_changed_bytes(original, dice),
        };
        let (footer, bytes) = (footer_of(&file), file.len() as u64);
        let tail_bytes = Footer::tail_bytes(&file, bytes).unwrap() as u64;
        let facts = [footer.rows(), bytes, tail_bytes, footer.checksum().into()];
        let entry = manifest["partitions"][0]["files"][at].as_array_mut().unwrap();
        entry.splice(3..7, facts.map(|fact| json!(fact)));
        put(engine, path, &file);
    }
    put(engine, &manifest_path(table), &sealed_manifest(manifest.to_string().as_bytes()));
}

fn footer_of(file: &Bytes) -> Footer {
    Footer::parse(file.clone(), file.len() as u64).unwrap()
}

/// A file that claims the bucket and order of one, and has the rows of another, some swapped.
fn with_rows_of(claimed: &Bytes, source: &Bytes, dice: &mut Dice) -> Bytes {
    let batches = decode_file(source.clone()).unwrap();
    let rows = concat_batches(&batches[0].schema(), &batches).unwrap();
    let mut order = Vec::from_iter(0..rows.num_rows() as u32);
    for _ in 0..dice.pick(&[1, 2, 50]) {
        order.swap(dice.below(rows.num_rows()), dice.below(rows.num_rows()));
    }
    let rows = take_record_batch(&rows, &UInt32Array::from(order)).unwrap();
    let options = WriteOptions {
        page_rows: dice.pick(&[1, 3, 16, 1000]),
        segment_pages: 3,
        ..WriteOptions::default()
    };
    encode_file(footer_of(claimed).schema(), rows.columns(), &options).unwrap()
}

/// Changes bytes, mostly the footer's, and keeps the changes that no decoder notices.
fn with_changed_bytes(file: &Bytes, dice: &mut Dice) -> Bytes {
    let tail_bytes = Footer::tail_bytes(file, file.len() as u64).unwrap();
    let mut kept = file.to_vec();
    for _ in 0..=dice.below(4) {
        let (mut changed, reach) = (kept.clone(), dice.pick(&[100, tail_bytes, file.len()]));
        changed[file.len() - 1 - dice.below(reach)] ^= dice.pick(&[1, 2, 0x40, 0x80, 0xff]);
        repair_checksums(&mut changed);
        if read_everything(changed.clone()).is_ok() {
            kept = changed;
        }
    }
    kept.into()
}
