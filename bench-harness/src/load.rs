//! Generating one table and writing it to the warehouse.

use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tenon_storage::WriteMode;

use crate::child::report_progress;
use crate::machine;
use crate::results::Load;
use crate::store::Site;
use crate::workload::StoredTable;

const BATCH_ROWS: u64 = 1 << 16;
const BATCHES_PER_REPORT: u64 = 16;
/// About what share of a load is done when the writer has been given every row.
const SHARE_BEFORE_COMMIT: f64 = 0.6;

#[derive(Serialize, Deserialize)]
pub struct LoadJob {
    pub site: Site,
    pub table: StoredTable,
}

impl LoadJob {
    /// Times everything from opening the warehouse to the commit, generating the rows included.
    pub fn run(&self) -> Result<Load> {
        let (settings, name) = (self.site.settings, self.table.name());
        let users = settings.users(self.table.workload.keys())?;
        let rows = users.rows(self.table.rows_of());

        let start = Instant::now();
        let warehouse = self.site.open()?;
        let table = warehouse.create_table(name.as_str(), self.table.definition()?)?;
        let writer = table.snapshot()?.writer(WriteMode::Append)?;
        let counters = writer.counters().clone();
        warehouse.engine().map((0..rows.div_ceil(BATCH_ROWS)).collect(), |batch, _| {
            let first = batch * BATCH_ROWS;
            if batch % BATCHES_PER_REPORT == 0 {
                report_progress(SHARE_BEFORE_COMMIT * first as f64 / rows as f64);
            }
            writer.write(&users.batch(self.table.rows_of(), first..first + BATCH_ROWS))
        })?;
        writer.commit()?;
        let seconds = start.elapsed().as_secs_f64();

        Ok(Load {
            table: name,
            rows,
            bytes: table.snapshot()?.bytes(),
            seconds,
            peak_rss_bytes: machine::peak_rss_bytes()?,
            bytes_spilled: counters.bytes_spilled.get(),
            build: machine::build()?,
            threads: settings.threads,
            memory_limit_bytes: settings.memory_limit_bytes,
            kept: false,
        })
    }
}
