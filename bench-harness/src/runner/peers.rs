//! Starting the peers' worker, whose Python is part of this executable.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use arrow::array::{Array, AsArray};
use serde_json::{Value, json};

use crate::results::write_text;
use crate::suite::Table;
use crate::worker::{Site, Task};

const SCRIPTS: [(&str, &str); 2] = [
    ("engines.py", include_str!("../../peers/engines.py")),
    ("worker.py", include_str!("../../peers/worker.py")),
];
/// A column's declaration is chosen from this many rows.
const SAMPLE_ROWS: u64 = 1 << 14;
/// A string column is repetitive if each of its values has this many rows, on average.
const ROWS_PER_VALUE: usize = 8;

pub fn command(python: &Path, site: &Site, task: Task) -> Result<Command> {
    let (case, scripts) = (&site.case, site.folder.join("scripts"));
    for (name, text) in SCRIPTS {
        write_text(&scripts.join(name), text)?;
    }
    let (task, tables) = match task {
        Task::Load(side) => ("load", vec![Table { case, side }]),
        Task::Measure => ("measure", case.inputs().collect()),
        _ => ("version", Vec::new()),
    };
    let tables: Vec<_> = tables.into_iter().map(declaration).collect::<Result<_>>()?;
    let job = json!({
        "task": task,
        "engine": case.engine,
        "tables": tables,
        "sql": case.statement(),
        "settings": case.set,
        "threads": case.threads,
        "time_limit": case.time_limit,
    });
    let mut command = Command::new(python);
    command.arg(scripts.join("worker.py")).arg(job.to_string()).current_dir(&site.folder);
    Ok(command)
}

/// What somebody who knows the rows would declare about them.
fn declaration(table: Table) -> Result<Value> {
    let generator = table.generator()?;
    let sample = (generator.batch)(0..generator.rows.min(SAMPLE_ROWS));
    let (mut columns, mut nullable, mut repetitive) = (Vec::new(), Vec::new(), Vec::new());
    for (field, values) in sample.schema_ref().fields().iter().zip(sample.columns()) {
        let (name, strings) = (field.name(), values.as_string_view_opt());
        columns.push(format!("{name} {}", if strings.is_some() { "STRING" } else { "INT" }));
        nullable.extend((values.null_count() > 0).then_some(name));
        let distinct = strings.map(|strings| HashSet::<_>::from_iter(strings).len());
        repetitive.extend(
            distinct.filter(|count| count * ROWS_PER_VALUE <= values.len()).and(Some(name)),
        );
    }
    Ok(json!({
        "name": table.name(),
        "columns": columns.join(", "),
        "key": table.key().join(", "),
        "nullable": nullable,
        "repetitive": repetitive,
    }))
}
