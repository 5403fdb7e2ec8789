//! Writing one table: generated, copied from the user's, or by way of Parquet files.

use std::fs;
use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::{Context, Result};
use arrow::datatypes::Schema;
use tenon_storage::{ColumnType, TableDefinition, TableWriter, WriteMode};

use super::{Site, command, report_progress, snapshot};
use crate::results::Load;
use crate::suite::{Engine, Generator, Query, Table};
use crate::{files, machine};

const BATCH_ROWS: u64 = 1 << 16;
const BATCHES_PER_REPORT: u64 = 16;
/// About what share of a write is done when the writer has been given every row.
const SHARE_BEFORE_COMMIT: f64 = 0.6;

/// Times everything from opening the warehouse to the commit, getting the rows included.
pub fn load(site: &Site, table: Table) -> Result<Load> {
    let name = table.name();
    files::remove(&site.home().join(&name), fs::remove_dir_all)?;
    let generator = table.generator()?;

    let start = Instant::now();
    let warehouse = site.open()?;
    let create = |schema: &Schema| {
        anyhow::Ok(warehouse.create_table(name.as_str(), table.arrange(definition(schema)?)?)?)
    };
    let (mut bytes_spilled, mut command_peak) = (None, None);
    if site.case.query == Query::Own {
        let keys = table.original(warehouse.engine())?.scan().named(&table.key())?.source()?;
        let copy = |writer: &TableWriter| {
            keys.batches(warehouse.engine()).try_for_each(|batch| writer.write(&batch?))
        };
        bytes_spilled = Some(append(&create(&keys.schema)?, copy)?);
    } else if site.case.engine == Engine::Operators {
        let created = create(&(generator.batch)(0..0).schema())?;
        bytes_spilled = Some(fill(&created, &generator, site.case.appends)?);
    } else {
        create(&(generator.batch)(0..0).schema())?;
        let source = Site::source(table);
        let sql = format!("LOAD DATA LOCAL INPATH '{}' INTO TABLE {name}", source.display());
        command_peak = command::execute(site, &site.home(), &sql, None)?.peak_rss_bytes;
    }
    let seconds = start.elapsed().as_secs_f64();

    let stored = snapshot(&warehouse, table)?;
    Ok(Load {
        rows: stored.rows(),
        bytes: stored.bytes(),
        seconds,
        peak_rss_bytes: command_peak.map_or_else(machine::peak_rss_bytes, Ok)?,
        bytes_spilled,
        ..Load::default()
    })
}

/// Has the `tenon` command write a generated table's rows as Parquet files, in no order.
pub fn export(site: &Site, table: Table) -> Result<()> {
    let (staging, generator) = (site.spills().join("export"), table.generator()?);
    let warehouse = site.open_at(&staging)?;
    let rows =
        warehouse.create_table("generated", definition(&(generator.batch)(0..0).schema())?)?;
    fill(&rows, &generator, NonZeroU32::MIN)?;

    let (source, folder) = (Site::source(table), site.folder.join(Site::source(table)));
    files::remove(&folder, fs::remove_dir_all)?;
    let sql = format!(
        "INSERT OVERWRITE LOCAL DIRECTORY '{}' STORED AS PARQUET SELECT * FROM generated",
        source.display()
    );
    command::execute(site, &staging, &sql, None)?;
    for file in files::under(&folder)? {
        fs::rename(&file, file.with_extension("parquet"))?;
    }
    files::remove(&staging, fs::remove_dir_all)
}

fn definition(schema: &Schema) -> Result<TableDefinition> {
    let columns =
        schema.fields().iter().map(|field| Some((&**field.name(), ColumnType::of_field(field)?)));
    let columns: Vec<_> = columns.collect::<Option<_>>().context("a column cannot be stored")?;
    Ok(TableDefinition::new(columns))
}

/// Writes the generated rows in this many commits, and returns the bytes spilled.
fn fill(table: &tenon_storage::Table, generator: &Generator, appends: NonZeroU32) -> Result<u64> {
    let appends = u64::from(appends.get());
    let commit = |number: u64| {
        let [start, end] = [number, number + 1].map(|number| generator.rows * number / appends);
        let firsts = (start..end).step_by(BATCH_ROWS as usize).collect();
        append(table, |writer| {
            let written = table.engine().map(firsts, |first: u64, _| {
                if (first / BATCH_ROWS).is_multiple_of(BATCHES_PER_REPORT) {
                    report_progress(SHARE_BEFORE_COMMIT * first as f64 / generator.rows as f64);
                }
                writer.write(&(generator.batch)(first..end.min(first + BATCH_ROWS)))
            });
            written.map(drop)
        })
    };
    (0..appends).map(commit).sum()
}

/// Commits what `write` writes, and returns the bytes spilled.
fn append(
    table: &tenon_storage::Table,
    write: impl FnOnce(&TableWriter) -> tenon_storage::Result<()>,
) -> Result<u64> {
    let writer = table.snapshot()?.writer(WriteMode::Append)?;
    let counters = writer.counters().clone();
    write(&writer)?;
    writer.commit()?;
    Ok(counters.bytes_spilled.get())
}
