//! The built-in suites beyond the experiment.

use serde_json::Value;

use crate::{Bench, SCALE, SMB_COUNT, each};

fn outcomes(results: &Value) -> Vec<String> {
    let entries = results["results"].as_array().unwrap().iter();
    let text = |entry: &Value, field: &str| entry[field].as_str().unwrap().to_owned();
    entries.map(|entry| format!("{} {}", text(entry, "strategy"), text(entry, "status"))).collect()
}

#[test]
fn a_built_in_suite_can_be_copied_and_changed() {
    let bench = Bench::new();
    assert!(bench.exits(0, "suites").contains("ladder      The OR-join ladder"));
    bench.write("mine.toml", bench.exits(0, "suites sweeps").replace("[10, 5]", "[6, 3]"));
    let results = bench.run("--suite mine.toml --workloads buckets");
    assert_eq!(each(&results["results"], "point")[2..6], ["7/5", "7/5", "6/3", "6/3"]);
    assert_eq!(
        outcomes(&results)[2..6],
        ["smb finished", "bucket-map skipped", "smb finished", "bucket-map finished"]
    );
}

#[test]
fn own_tables_are_joined_in_place_by_every_strategy_that_can() {
    let bench = Bench::new();
    let generated = bench.run("--workloads count --strategies smb,reduce-side");
    let own = format!("--suite own --warehouse scale-{SCALE}-seed-1/warehouse");
    let results = bench.run(&format!("{own} --tables small,big_plain --key id"));
    let wanted = [
        "smb skipped",
        "bucket-map skipped",
        "map finished",
        "reduce-side finished",
        "cartesian finished",
        "smb on sorted copies finished",
    ];
    assert_eq!(outcomes(&results), wanted);
    assert_eq!(results["results"][0]["reason"], "big_plain is not stored sorted on the join key");
    assert_eq!(each(&results["results"], "answer")[2..], [&generated["results"][0]["answer"]; 4]);
    assert_eq!(each(&bench.run(SMB_COUNT)["loads"], "kept"), [true, true]);

    // The copies of another key are not mistaken for these.
    let by_name = bench.run(&format!("{own} --tables small,big --key id=id,name"));
    assert_ne!(by_name["results"][5]["answer"], results["results"][5]["answer"]);
    for (options, complaint) in [
        ("--tables small,lost --key id", "cannot open lost"),
        ("--tables small,big --key lost", "there is no column lost"),
        ("--tables small,big --key id=name", "cannot be compared"),
        ("--tables small --key id", "--tables LEFT,RIGHT"),
    ] {
        assert!(bench.fails(&format!("{own} {options}")).contains(complaint), "{options}");
    }
}

#[test]
fn a_missing_peer_is_skipped_and_a_missing_command_is_an_error() {
    let bench = Bench::new();
    let results =
        bench.run("--suite peers --workloads payload --strategies duckdb --python ./none");
    assert_eq!(outcomes(&results), ["duckdb skipped"]);
    assert!(bench.fails("--suite ladder --tenon none").contains("needs the tenon command"));
}

#[test]
#[ignore = "needs the tenon command beside tenon-bench"]
fn the_suites_in_sql_give_the_right_answers_by_the_right_plans() {
    let bench = Bench::new();
    let ladder = bench.run("--suite ladder");
    let answers = each(&ladder["results"], "answer");
    assert!(
        answers[0] == answers[5] && answers[1..5] == [answers[1]; 4] && answers[0] != answers[1]
    );
    let read = |step: usize| ladder["results"][step]["counters"]["bytes_read"].as_u64().unwrap();
    assert!(read(4) < read(3), "a shared scan reads less");

    let peers = bench.run("--suite peers --strategies tenon");
    assert_eq!(outcomes(&peers), ["tenon finished"; 7]);

    let suite = bench.exits(0, "suites ladder");
    bench.write("plan.toml", suite.replace("\"Scan views\" = 1", "\"Scan views\" = 2"));
    assert!(bench.fails("--suite plan.toml --runs 1").contains("has 1 of `Scan views`, not 2"));
    let stopped = bench.run("--suite peers --strategies tenon --workloads anti --time-limit 0");
    assert_eq!(outcomes(&stopped), ["tenon stopped"]);
}
