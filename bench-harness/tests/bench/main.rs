//! Runs the real executable on tables of a few thousand rows.

mod gate;
mod publish;
mod run;
mod suites;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_tenon-bench");
/// Gives the big table 2,000 rows.
const SCALE: &str = "0.00004";
const SMB_COUNT: &str = "--strategies smb --workloads count";

struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The folder of one seed's tables.
    fn folder(&self, seed: u64) -> PathBuf {
        self.path(&format!("scale-{SCALE}-seed-{seed}"))
    }

    fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    /// Runs a command, checks its exit code, and returns all that it printed.
    fn exits(&self, code: i32, arguments: &str) -> String {
        self.exits_with(&[], code, arguments)
    }

    fn exits_with(&self, environment: &[(&str, &str)], code: i32, arguments: &str) -> String {
        let output = Command::new(EXECUTABLE)
            .envs(environment.iter().copied())
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}: {text}");
        text
    }

    fn run(&self, options: &str) -> Value {
        self.exits(0, &format!("--scale {SCALE} --dir . --json out/run.json --runs 2 {options}"));
        read(&self.path("out/run.json"))
    }

    fn fails(&self, options: &str) -> String {
        self.exits(1, &format!("run --scale {SCALE} --dir . {options}"))
    }

    fn compare(&self, code: i32, base: &Value, new: &Value) -> String {
        self.write("base.json", base);
        self.write("new.json", new);
        self.exits(code, "compare base.json new.json")
    }
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}
