//! Runs each file in `tests/slt/` on a warehouse of its own.
//!
//! `{dir}` is the file's temporary folder, and the warehouse is `{dir}/warehouse`. A record may
//! hold several statements. As a `query`, a statement with no rows gives its report. A row of
//! only empty cells prints `(blank)`. `SLT=word` runs only the files whose names contain the word.
//! `{foreign}` is the folder of files that other programs wrote.

use std::path::Path;

use async_trait::async_trait;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use tenon_sql::{Error, Session};

use crate::{fixture, foreign};

struct Connection(Session);

#[async_trait]
impl AsyncDB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, script: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let mut rows = fixture::run(&mut self.0, script).await?;
        for row in &mut rows {
            if row.iter().all(String::is_empty) {
                *row = vec!["(blank)".into()];
            }
        }
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }

    async fn shutdown(&mut self) {}
}

/// Compares rows without regard to the amount of white space.
fn same_words(_: sqllogictest::Normalizer, actual: &[Vec<String>], expected: &[String]) -> bool {
    let words = |line: &str| Vec::from_iter(line.split_whitespace().map(String::from));
    actual.iter().map(|row| words(&row.join(" "))).eq(expected.iter().map(|line| words(line)))
}

async fn run_file(path: &Path) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let script = std::fs::read_to_string(path).unwrap();
    let script = script.replace("{dir}", folder.path().to_str().unwrap());
    let script = script.replace("{foreign}", foreign::FOLDER);
    let connect = || async { Ok(Connection(fixture::open(folder.path(), Default::default()))) };
    let mut runner = Runner::new(connect);
    runner.with_validator(same_words);
    let outcome = runner.run_script_with_name_async(&script, path.to_str().unwrap()).await;
    outcome.map_err(|error| error.display(false).to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn sqllogictest_files() {
    let wanted = std::env::var("SLT").unwrap_or_default();
    let pattern = format!("{}/tests/slt/**/*{wanted}*.slt", env!("CARGO_MANIFEST_DIR"));
    let files: Vec<_> = glob::glob(&pattern.replace("/**.", "/*.")).unwrap().flatten().collect();
    assert!(!files.is_empty(), "no file matches {pattern}");
    let outcomes = futures::future::join_all(files.iter().map(|file| run_file(file))).await;
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
