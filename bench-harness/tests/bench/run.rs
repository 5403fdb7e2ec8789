//! The experiment, and the keeping of its tables.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use tenon_datasets::{Keys, Users};
use tenon_storage::{Options, Warehouse};

use crate::{Bench, SCALE, SMB_COUNT, each, read};

#[test]
fn every_strategy_gives_the_generators_answer() {
    let bench = Bench::new();
    let results = bench.run("--cartesian-budget 600");
    let [skewed, sparse] =
        [Keys::SKEWED, Keys::Sparse].map(|keys| Users::new(keys, 2_000, 1).unwrap().answers());
    let answers =
        [skewed.pairs.to_string(), format!("{}\t{}", sparse.equal_names, sparse.latest.unwrap())];
    let mut entries = results["results"].as_array().unwrap().iter();
    for (workload, answer) in ["count", "payload"].into_iter().zip(answers) {
        for strategy in ["smb", "bucket-map", "reduce-side", "cartesian"] {
            let entry = entries.next().unwrap();
            let found = ["workload", "strategy", "status", "answer"].map(|field| &entry[field]);
            assert_eq!(found, [workload, strategy, "finished", &answer]);
            assert_eq!(entry["seconds"].as_array().unwrap().len(), 2);
            let counted = ["bytes_read", "bytes_shuffled", "pairs_compared"]
                .map(|field| entry["counters"][field].as_u64().unwrap() > 0);
            assert!(entry["peak_rss_bytes"].as_u64() > Some(0));
            assert_eq!(counted, [true, strategy == "reduce-side", strategy == "cartesian"]);
        }
    }

    let warehouse = Warehouse::open(results["warehouse"].as_str().unwrap(), Options::default());
    let warehouse = warehouse.unwrap();
    for (name, rows, files) in [("small", 1_600, 10), ("big", 2_000, 5), ("big_plain", 2_000, 1)] {
        let table = warehouse.table(name).unwrap().snapshot().unwrap();
        let columns = table.definition().all_columns().map(|column| column.name.as_str());
        assert_eq!(Vec::from_iter(columns), ["id", "name", "date_time"]);
        assert_eq!((table.rows(), table.files().count()), (rows, files));
    }
}

#[test]
fn tables_are_kept_unless_their_load_is_in_doubt() {
    let bench = Bench::new();
    let kept =
        |options| json!(each(&bench.run(&format!("{SMB_COUNT} {options}"))["loads"], "kept"));
    let (first, second) = (bench.run(SMB_COUNT), bench.run(SMB_COUNT));
    assert_eq!(each(&first["loads"], "kept"), [false, false]);
    assert_eq!(each(&second["loads"], "kept"), [true, true]);
    assert_eq!(each(&first["loads"], "seconds"), each(&second["loads"], "seconds"));

    let record = bench.folder(1).join("loads/big.json");
    fs::remove_file(&record).unwrap();
    assert_eq!(kept(""), json!([true, false]), "an interrupted load leaves no record");
    fs::remove_dir_all(bench.folder(1).join("warehouse/small")).unwrap();
    assert_eq!(kept(""), json!([false, true]));

    let mut load = read(&record);
    load["build"] = json!("another");
    fs::write(&record, load.to_string()).unwrap();
    assert_eq!(kept("--reload never"), json!([true, true]));
    assert_eq!(kept(""), json!([true, false]));
    assert_eq!(kept("--reload always"), json!([false, false]));
}

#[test]
fn a_wrong_answer_fails_the_run() {
    let bench = Bench::new();
    let other = bench.run(&format!("{SMB_COUNT} --seed 2"));
    bench.run(SMB_COUNT);
    let [big, others_big] = [1, 2].map(|seed| bench.folder(seed).join("warehouse/big"));
    fs::remove_dir_all(&big).unwrap();
    fs::rename(others_big, big).unwrap();
    let record = bench.folder(1).join("loads/big.json");
    let mut load = read(&record);
    load["bytes"] = other["loads"][1]["bytes"].clone();
    fs::write(record, load.to_string()).unwrap();

    assert!(
        bench.fails(&format!("{SMB_COUNT} --json run.json")).contains("count, smb: wrong answer")
    );
    assert_eq!(read(&bench.path("run.json"))["results"][0]["status"], "failed");
}

#[test]
fn the_warehouse_has_small_and_big_whatever_is_timed() {
    let bench = Bench::new();
    let results = bench.run("--workloads payload --strategies reduce-side");
    assert_eq!(
        each(&results["loads"], "table"),
        ["small", "big", "sparse_small_plain", "sparse_big_plain"]
    );
}

#[test]
fn a_folder_that_is_foreign_or_in_use_is_left_alone() {
    let bench = Bench::new();
    let precious = bench.folder(2).join("warehouse/big");
    fs::create_dir_all(&precious).unwrap();
    assert!(bench.fails("--seed 2").contains("did not make"));
    assert!(precious.exists());

    bench.run(SMB_COUNT);
    let marker = fs::File::open(bench.folder(1).join("made-by-tenon-bench")).unwrap();
    marker.lock().unwrap();
    assert!(bench.fails("").contains("another run is using it"));
}

#[test]
fn a_cartesian_product_is_stopped_and_estimated() {
    let bench = Bench::new();
    let options = "--workloads count --strategies cartesian --cartesian-budget 0 --threads 1";
    let printed = bench.exits(0, &format!("--scale 0.004 --dir . --json run.json {options}"));
    assert!(printed.contains("est. ") && printed.contains("its times are estimates"), "{printed}");
    let entry = &read(&bench.path("run.json"))["results"][0];
    assert_eq!([&entry["status"], &entry["answer"]], [&json!("stopped"), &Value::Null]);
    assert!(entry["estimated_seconds"].as_f64().unwrap() > entry["seconds"][0].as_f64().unwrap());
}

#[test]
fn a_cold_cache_is_real_or_refused() {
    const TMPFS: rustix::fs::FsWord = 0x0102_1994;
    let in_memory = TempDir::new_in("/dev/shm").map(Bench);
    for bench in in_memory.into_iter().chain([Bench::new()]) {
        let options = format!("{SMB_COUNT} --cache cold --io pread");
        if rustix::fs::statfs(bench.0.path()).unwrap().f_type == TMPFS {
            assert!(bench.fails(&options).contains("a cold cache cannot be had"));
        } else {
            let entry = &bench.run(&options)["results"][0]["counters"];
            assert!(entry["disk_bytes_read"].as_u64() >= entry["bytes_read"].as_u64());
        }
    }
}

#[test]
fn impossible_options_are_refused() {
    let bench = Bench::new();
    assert!(bench.fails("--direct --cache warm").contains("cannot be had"));
    for scale in ["0", "-1", "21", "NaN"] {
        assert!(bench.exits(1, &format!("--dir . --scale={scale}")).contains("0.00002 and 20"));
    }
    for misuse in
        ["--strategies hash", "--suite none", "--runs 0", "--memory-limit lots", "--io mmap"]
    {
        bench.exits(2, misuse);
    }
}

#[test]
fn a_scan_checks_every_page() {
    let bench = Bench::new();
    let scan = format!("scan --scale {SCALE} --dir . --runs 1");
    assert!(bench.exits(0, &scan).contains("bytes/s"));

    let files = fs::read_dir(bench.folder(1).join("warehouse/big")).unwrap();
    let mut paths = files.map(|file| file.unwrap().path());
    let path = paths.find(|path| path.extension().is_some_and(|end| end == "tenon")).unwrap();
    let intact = fs::read(&path).unwrap();
    for tenth in 1..10 {
        let (mut damaged, at) = (intact.clone(), intact.len() * tenth / 10);
        damaged[at..at + 100].fill(0xAA);
        fs::write(&path, damaged).unwrap();
        assert!(bench.exits(1, &scan).contains("damaged"));
    }
}
