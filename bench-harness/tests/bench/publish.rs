//! Exports, the history file and the report.

use std::fs;

use serde_json::{Value, json};

use crate::{Bench, SMB_COUNT, read};

/// Writes `run.json`, in which smb took 2, 3 and 7 ms and the Cartesian product was stopped.
fn with_results() -> Bench {
    let bench = Bench::new();
    let mut run = bench.run("--workloads count --strategies smb,cartesian");
    run["results"][0]["seconds"] = json!([0.002, 0.003, 0.007]);
    run["results"][1]["status"] = json!("stopped");
    run["results"][1]["estimated_seconds"] = json!(36_000);
    bench.write("run.json", run);
    bench
}

#[test]
fn exports_have_their_services_shapes_and_no_estimates() {
    let bench = with_results();
    let [action, v0, v1] = ["github-action-benchmark", "bencher-v0", "bencher"].map(|format| {
        let printed = bench.exits(0, &format!("export run.json --format {format}"));
        assert!(!printed.contains("cartesian"), "{printed}");
        serde_json::from_str::<Value>(&printed).unwrap()
    });
    let first = ["name", "unit", "value", "range"].map(|field| action[0][field].clone());
    assert_eq!(json!(first), json!(["experiment/count/smb", "ms", 3.0, "± 2.500"]));
    let latency = json!({"value": 3e6, "lower_value": 2e6, "upper_value": 7e6});
    assert_eq!(v0["experiment/count/smb"]["latency"], latency);
    assert_eq!(v1["experiment/count"][0]["parameters"], json!({"case": "smb"}));
    assert_eq!(v1["experiment/count"][0]["measures"]["latency"], latency);
    let size = read(&bench.path("run.json"))["loads"][1]["bytes"].as_f64();
    assert_eq!(v0["experiment/load/big"]["file-size"]["value"].as_f64(), size);
}

#[test]
fn a_history_takes_results_and_criterions() {
    let bench = with_results();
    fs::create_dir_all(bench.path("criterion/merge_int/avx2/new")).unwrap();
    let interval = json!({"lower_bound": 1400.0, "upper_bound": 1600.0});
    let median = json!({"median": {"point_estimate": 1500.0, "confidence_interval": interval}});
    bench.write("criterion/merge_int/avx2/new/estimates.json", median);
    let names = json!({"group_id": "merge/int", "full_id": "merge/int/avx2"});
    bench.write("criterion/merge_int/avx2/new/benchmark.json", names);
    for commit in ["aaaaaaa1", "bbbbbbb2"] {
        let inputs = "run.json --criterion criterion";
        bench.exits(0, &format!("record --history h/all.jsonl --commit {commit} {inputs}"));
    }
    let history = fs::read_to_string(bench.path("h/all.jsonl")).unwrap();
    let lines = Vec::from_iter(history.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!((lines.len(), &lines[2]["commit"]), (4, &json!("bbbbbbb2")));
    assert_eq!(lines[0]["figures"][0]["value"], 0.003);
    let figure = json!({"group": "merge/int", "name": "avx2", "measure": "seconds",
        "value": 1.5e-6, "range": [1.4e-6, 1.6e-6]});
    assert_eq!(lines[1]["figures"], json!([figure]));

    bench.exits(0, "report --history h/all.jsonl");
    let page = fs::read_to_string(bench.path("report.html")).unwrap();
    for wanted in ["History of experiment", "History of criterion", "aaaaaaa", "bbbbbbb"] {
        assert!(page.contains(wanted), "{wanted}");
    }
    let results = fs::read(bench.path("run.json")).unwrap();
    assert!(
        bench.exits(1, "record --history run.json --commit c run.json").contains("history file")
    );
    assert_eq!(fs::read(bench.path("run.json")).unwrap(), results);
}

#[test]
fn a_report_stands_alone_and_marks_estimates() {
    let bench = with_results();
    bench.exits(0, "report run.json --html page.html");
    bench.exits(0, "report run.json --svg chart.svg");
    let [page, chart] =
        ["page.html", "chart.svg"].map(|name| fs::read_to_string(bench.path(name)).unwrap());
    for text in [&page, &chart] {
        assert!(text.contains("3.00 ms") && text.contains("est. 10.0 hours"));
        assert!(
            ["<script", "src=", "<link", "url("].iter().all(|reference| !text.contains(reference))
        );
    }
    assert!(
        page.contains(r#"class="estimate">est. 10.0 hours"#) && page.contains("about 10 minutes")
    );
}

#[test]
fn published_times_are_drawn_only_beside_tables_of_their_size() {
    let bench = with_results();
    let chart = || {
        bench.exits(0, "report run.json --svg chart.svg");
        fs::read_to_string(bench.path("chart.svg")).unwrap()
    };
    assert!(!chart().contains("Hive") && chart().contains("at 0.00004 times that size"));
    let mut run = read(&bench.path("run.json"));
    run["results"][0]["case"]["scale"] = json!(1);
    run["results"][0]["load_seconds"] = json!(12);
    bench.write("run.json", run);
    assert!(
        ["smb with its load", "12.0 s", "Hive", "10 min"].iter().all(|text| chart().contains(text))
    );
}

#[test]
fn names_stay_text_in_a_report() {
    let bench = Bench::new();
    let mut run = bench.run(SMB_COUNT);
    for pointer in
        ["/suite/title", "/results/0/workload", "/results/0/strategy", "/results/0/answer"]
    {
        *run.pointer_mut(pointer).unwrap() = json!("<b>bold</b>");
    }
    bench.write("run.json", run);
    bench.exits(0, "record --history history --commit <b> run.json");
    bench.exits(0, "report run.json --history history");
    let page = fs::read_to_string(bench.path("report.html")).unwrap();
    assert!(page.contains("&lt;b&gt;bold") && !page.contains("<b>"));
}
