//! A session on a fresh warehouse, whose results come back as text.

use std::path::Path;

use futures::TryStreamExt;
use tempfile::TempDir;
use tenon_sql::{Outcome, Printer, Result, Session};
use tenon_storage::Options;

/// Opens the warehouse within a folder. Tests have two threads unless they say otherwise.
pub fn open(folder: &Path, options: Options) -> Session {
    let options = Options { threads: options.threads.or(Some(2)), ..options };
    Session::open(folder.join("warehouse"), options).unwrap()
}

pub fn fresh(options: Options) -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    let session = open(folder.path(), options);
    (folder, session)
}

/// Runs a script, and gives its last statement's rows, or else the lines of its report.
pub async fn run(session: &mut Session, script: &str) -> Result<Vec<Vec<String>>> {
    let mut lines = Vec::new();
    for statement in tenon_hiveql::split(script) {
        lines.clear();
        match session.run(statement).await? {
            Outcome::Rows(mut rows) => {
                lines.extend(session.prints_header().then(|| rows.headings().to_vec()));
                while let Some(batch) = rows.try_next().await? {
                    let columns = batch.columns().iter().zip(rows.schema().fields());
                    let printers = columns.map(|(array, field)| Printer::new(array, field));
                    let printers = printers.collect::<Result<Vec<_>, _>>()?;
                    let line = |row| printers.iter().map(|printer| printer.text(row)).collect();
                    lines.extend((0..batch.num_rows()).map(line));
                }
            }
            Outcome::Done(report) => {
                let writes = report.writes.iter().map(ToString::to_string);
                lines.extend(writes.chain(report.notices).map(|line| vec![line]));
            }
            Outcome::Source(path) => lines.push(vec![format!("run {}", path.display())]),
        }
    }
    Ok(lines)
}

/// The output of a script that must succeed, as Hive prints it.
pub async fn output(session: &mut Session, script: &str) -> String {
    let rows = run(session, script).await.unwrap_or_else(|error| panic!("{error}"));
    Vec::from_iter(rows.iter().map(|row| row.join("\t"))).join("\n")
}
