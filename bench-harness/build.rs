//! Tells the harness which commit and compiler it is built from, for its results files.

use std::env;
use std::path::Path;
use std::process::Command;

/// The sources that end up in the executable. An edit there makes the commit `-dirty`.
const SOURCES: [&str; 6] = [
    "src",
    "suites",
    "../datasets/src",
    "../engine/join/src",
    "../engine/storage/src",
    "../format-spec/src",
];

fn main() {
    let compiler = output(&env::var("RUSTC").expect("cargo sets it"), &["--version"]);
    println!("cargo::rustc-env=TENON_COMPILER={}", compiler.expect("the compiler runs"));

    // An unpacked archive may lie inside somebody else's repository.
    let tracked = output("git", &["ls-files", "--error-unmatch", "Cargo.toml"]);
    let describe = ["describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"];
    if let Some(commit) = tracked.and_then(|_| output("git", &describe)) {
        println!("cargo::rustc-env=TENON_COMMIT={commit}");
    }
    let heads = ["HEAD", "logs/HEAD"].map(|name| output("git", &["rev-parse", "--git-path", name]));
    let watched = heads.into_iter().flatten().chain(SOURCES.map(String::from));
    for path in watched.filter(|path| Path::new(path).exists()) {
        println!("cargo::rerun-if-changed={path}");
    }
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
