//! Warehouses on every kind of disk.

use std::sync::Arc;

use tenon_storage::disk::{Disk, IoPath, OsDisk, SimulatedDisk};
use tenon_storage::{Options, Warehouse, WriteOptions};

use crate::random::Random;

const REAL_DISKS: [(IoPath, bool); 4] = [
    (IoPath::IoUring, false),
    (IoPath::Pread, false),
    (IoPath::IoUring, true),
    (IoPath::Pread, true),
];

pub fn small_pages() -> Options {
    let write = WriteOptions { page_rows: 10, segment_pages: 4, ..WriteOptions::default() };
    Options { threads: Some(2), write, ..Options::default() }
}

pub fn on_disk(disk: &SimulatedDisk, options: Options) -> Warehouse {
    Warehouse::open("/warehouse", Options { disk: Some(Arc::new(disk.clone())), ..options })
        .unwrap()
}

pub fn in_memory() -> Warehouse {
    on_disk(&SimulatedDisk::default(), small_pages())
}

/// Runs a test on real files, unless this machine cannot read them that way.
fn on_real_disk((io_path, direct): (IoPath, bool), options: Options, test: impl Fn(&Warehouse)) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let probe = folder.path().join("probe");
    std::fs::write(&probe, "bytes").unwrap();
    let opens = |disk: OsDisk| disk.reader().start(&probe.as_path().into(), &[0..1, 1..2]).is_ok();
    if !OsDisk::new(Some(io_path), direct).is_ok_and(opens) {
        return eprintln!("skipped: {io_path}, direct: {direct}");
    }
    println!("{io_path}, direct: {direct}");
    let options = Options { io_path: Some(io_path), direct, ..options };
    test(&Warehouse::open(folder.path().join("warehouse"), options).unwrap());
}

pub fn on_every_disk(test: impl Fn(&Warehouse)) {
    test(&in_memory());
    REAL_DISKS.into_iter().for_each(|disk| on_real_disk(disk, small_pages(), &test));
}

/// How many random cases to try, unless `TENON_SEEDS` asks for another number.
pub fn seeds(usual: u64) -> u64 {
    std::env::var("TENON_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

/// Runs a property with random options: once on each real disk, and then in memory, which is
/// quicker.
pub fn for_seeds(usual: u64, property: impl Fn(&Warehouse, &mut Random)) {
    for seed in 0..seeds(usual) {
        let options = Random(!seed).options();
        println!("seed {seed}");
        let test = |warehouse: &Warehouse| property(warehouse, &mut Random(seed));
        match REAL_DISKS.get(seed as usize) {
            Some(disk) => on_real_disk(*disk, options, test),
            None => test(&on_disk(&SimulatedDisk::default(), options)),
        }
    }
}
