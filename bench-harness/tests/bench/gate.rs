//! Comparing results, running them again, and running two builds in turns.

use serde_json::{Value, json};

use crate::{Bench, EXECUTABLE, SCALE, each, read};

const SMALL_GATE: &str = "--suite gate --quick --strategies smb,reduce-side";

fn with(results: &Value, pointer: &str, value: Value) -> Value {
    let mut changed = results.clone();
    *changed.pointer_mut(pointer).unwrap() = value;
    changed
}

#[test]
fn compare_tells_regressions_from_runs_that_are_not_comparable() {
    let bench = Bench::new();
    let mut base = bench.run(&format!("{SMALL_GATE} --rounds 2"));
    for (list, field) in [("results", "seconds"), ("loads", "samples")] {
        for item in base[list].as_array_mut().unwrap() {
            item[field] = json!([1.0, 1.01, 0.99]);
        }
    }
    for (pointer, value, code, verdict) in [
        ("/results/0/seconds", json!([1.02, 1.0, 1.04]), 0, "0 regressions"),
        ("/results/0/seconds", json!([0.5]), 0, "faster"),
        ("/results/0/seconds", json!([0.9, 1.2, 1.6]), 0, "1 too noisy to tell"),
        ("/results/0/seconds", json!([1.2, 1.21, 1.19]), 1, "SLOWER"),
        ("/results/0/answer", json!("7"), 1, "ANSWER CHANGED"),
        ("/results/0/status", json!("stopped"), 1, "NEWLY STOPPED"),
        ("/results/0/status", json!("skipped"), 1, "MISSING"),
        ("/results/0/status", json!("failed"), 1, "FAILED"),
        ("/results", json!([base["results"][0]]), 1, "MISSING"),
        ("/results/0/exact_counters/rows_sorted", json!(1), 1, "MORE WORK"),
        ("/results/0/exact_counters/bytes_read", json!(1), 0, "less work"),
        ("/loads/0/bytes", json!(base["loads"][0]["bytes"].as_u64().unwrap() + 1), 1, "LARGER"),
        ("/loads/0/samples", json!([1.3, 1.31]), 1, "SLOWER"),
        ("/results/0/seconds", json!([]), 2, "no samples"),
        ("/schema_version", json!(99), 2, "newer"),
        ("/settings/seed", json!(2), 3, "seed was 1 and is 2"),
        ("/machine/vector_level", json!("other"), 3, "vector_level was"),
        ("/results/0/case/threads", json!(9), 3, "count, smb: threads was 1 and is 9"),
        ("/results/0/fingerprint", json!("0-0"), 3, "fingerprint was"),
    ] {
        let printed = bench.compare(code, &base, &with(&base, pointer, value));
        assert!(printed.contains(verdict), "{pointer}: {printed}");
    }
    let least = json!({"results": [{"workload": "count", "strategy": "smb", "status": "finished",
        "answer": base["results"][0]["answer"], "seconds": [1]}]});
    bench.compare(0, &least, &base);
    bench.compare(1, &least, &with(&least, "/results/0/seconds", json!([2])));
}

#[test]
fn counters_hold_at_any_vector_level_and_on_either_io_path() {
    let bench = Bench::new();
    let gate = "--suite gate --quick --scale 0.0002 --rounds 1 --runs 1 --dir .";
    bench.exits(0, &format!("{gate} --counters counters.json"));
    let other = format!("{gate} --io pread --json other.json");
    bench.exits_with(&[("TENON_VECTOR_LEVEL", "scalar")], 0, &other);
    let printed = bench.exits(0, "compare --no-times counters.json other.json");
    assert!(printed.contains("10 comparisons") && printed.contains("10 unchanged"), "{printed}");

    let counters = read(&bench.path("counters.json"));
    assert!(counters["results"][0]["exact_counters"]["bytes_read"].as_u64() > Some(0));
    assert!(!counters.to_string().contains("seconds"));
    bench.write("fewer.json", with(&counters, "/results/0/exact_counters/pages_read", json!(1)));
    assert!(bench.exits(1, "compare --no-times fewer.json other.json").contains("MORE WORK"));
}

#[test]
fn tables_are_loaded_alike_whichever_case_asks_first() {
    let bench = Bench::new();
    bench.write(
        "gate.toml",
        "gated = true\nthreads = 1\nmemory_limit = '1GiB'\n\
        [[workload]]\nname = 'w'\ncase = [{ threads = 2, memory_limit = '8MiB' }]",
    );
    let results = bench.run("--suite gate.toml");
    assert_eq!(each(&results["loads"], "threads"), [1, 1]);
    assert_eq!(each(&results["loads"], "memory_limit_bytes"), [1 << 30; 2]);
    let exact = json!({"pairs_compared": 0, "rows_shuffled": 0});
    assert_eq!(results["results"][0]["exact_counters"], exact, "two threads share work by chance");
}

#[test]
fn a_results_file_is_enough_to_run_again() {
    let bench = Bench::new();
    bench.write(
        "mine.toml",
        "[[workload]]\nname = 'w'\nstrategies = ['smb']\nsweep.appends = [1, 3]",
    );
    let first = bench.run("--suite mine.toml --seed 5");
    std::fs::remove_file(bench.path("mine.toml")).unwrap();
    bench.exits(0, "rerun out/run.json --dir elsewhere --json again.json");
    let again = read(&bench.path("again.json"));
    for field in ["case", "point", "answer", "fingerprint"] {
        assert_eq!(each(&first["results"], field), each(&again["results"], field));
    }
    assert_eq!(each(&first["results"], "counters")[1]["files_opened"], 3 * 15);

    bench.write("wrong.json", with(&first, "/results/0/answer", json!("7")));
    assert!(bench.exits(1, "rerun wrong.json --dir .").contains("ANSWER CHANGED"));
}

#[test]
fn two_builds_take_turns_on_tables_of_their_own() {
    let bench = Bench::new();
    let options =
        format!("{SMALL_GATE} --workloads count --scale {SCALE} --rounds 2 --runs 2 --dir .");
    // The times of so few rows mean nothing, so the verdict is not asserted.
    let mut ab = std::process::Command::new(EXECUTABLE);
    let ab = ab.args(["ab", EXECUTABLE]).args(options.split(' ')).current_dir(bench.path(""));
    let printed = String::from_utf8(ab.output().unwrap().stdout).unwrap();
    assert!(printed.contains("in 10 comparisons"), "{printed}");

    let [base, new] = ["base.json", "new.json"].map(|name| read(&bench.path(name)));
    assert!(base["pairing"].is_string() && base["pairing"] == new["pairing"]);
    assert_ne!(base["warehouse"], new["warehouse"]);
    for (list, field, least) in [("results", "seconds", 4), ("loads", "samples", 2)] {
        let [before, after] =
            [&base, &new].map(|run| run[list][0][field].as_array().unwrap().len());
        assert!(before == after && before >= least, "{before} and {after} {field}");
    }

    assert!(bench.exits(3, &format!("ab /bin/true {options}")).contains("cannot take turns"));
    bench.exits(2, &format!("ab nothing {options}"));
}
