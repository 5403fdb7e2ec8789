//! Timing one query: a warm-up, and then samples, each with its answer checked.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tenon_storage::{Counters, Warehouse};

use crate::child::report_progress;
use crate::results::{Measurement, Status, Work};
use crate::settings::Cache;
use crate::store::Site;
use crate::time_budget::{Ending, TimeBudget};
use crate::workload::{StoredTable, Strategy, Workload};
use crate::{cache, machine, scan};

/// Unless their number is given, samples are taken for this long, within the bounds below.
const SAMPLING_SECONDS: f64 = 5.0;
const SAMPLES_MIN: usize = 3;
const SAMPLES_MAX: usize = 15;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Query {
    Join(Workload, Strategy),
    Scan(StoredTable),
}

impl Query {
    fn tables(self) -> Vec<StoredTable> {
        match self {
            Self::Join(workload, strategy) => workload.tables(strategy.layout()).into(),
            Self::Scan(table) => vec![table],
        }
    }

    fn execute(
        self,
        warehouse: &Warehouse,
        counters: &Arc<Counters>,
    ) -> tenon_storage::Result<String> {
        match self {
            Self::Join(workload, strategy) => workload.execute(strategy, warehouse, counters),
            Self::Scan(table) => scan::execute(table, warehouse, counters),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct MeasureJob {
    pub site: Site,
    pub query: Query,
    pub right_answer: String,
    pub runs: Option<NonZeroUsize>,
    pub budget: Option<TimeBudget>,
}

impl MeasureJob {
    pub fn run(&self) -> Result<Measurement> {
        let (mut last, mut seconds) = (self.sample()?, Vec::new());
        while last.status == Status::Finished {
            let share = self.share_done(&seconds);
            if share >= 1.0 {
                return Ok(Measurement { seconds, ..last });
            }
            report_progress(share);
            last = self.sample()?;
            seconds.extend(&last.seconds);
        }
        // Once stopped is enough, even in the warm-up.
        Ok(last)
    }

    fn share_done(&self, seconds: &[f64]) -> f64 {
        let share_of = |samples: usize| seconds.len() as f64 / samples as f64;
        let by_time = seconds.iter().sum::<f64>() / SAMPLING_SECONDS;
        match self.runs {
            Some(runs) => share_of(runs.get()),
            None => by_time.clamp(share_of(SAMPLES_MAX), share_of(SAMPLES_MIN)),
        }
    }

    /// Times everything from opening the warehouse to the answer.
    fn sample(&self) -> Result<Measurement> {
        let cold = self.site.settings.cache == Cache::Cold;
        if cold {
            for table in self.query.tables() {
                cache::evict_table(&self.site.snapshot(table)?)?;
            }
        }
        let disk_bytes = || cold.then(machine::disk_bytes_read).transpose();
        let (counters, disk_bytes_before) = (Arc::<Counters>::default(), disk_bytes()?);

        let start = Instant::now();
        let warehouse = self.site.open()?;
        let work = || self.query.execute(&warehouse, &counters);
        let ending = match self.budget {
            Some(budget) => budget.enforce(warehouse.engine(), &counters.pairs_compared, work)?,
            None => Ending::Answer(work()?),
        };
        let seconds = start.elapsed().as_secs_f64();

        let (status, answer, estimated_seconds) = match ending {
            Ending::Answer(answer) => {
                let right = &self.right_answer;
                ensure!(answer == *right, "wrong answer: {answer:?} where {right:?} is right");
                (Status::Finished, Some(answer), None)
            }
            Ending::Stopped { estimated_seconds_left } => {
                (Status::Stopped, None, Some(seconds + estimated_seconds_left))
            }
        };
        Ok(Measurement {
            status,
            answer,
            seconds: vec![seconds],
            estimated_seconds,
            peak_rss_bytes: machine::peak_rss_bytes()?,
            disk_bytes_read: disk_bytes()?.zip(disk_bytes_before).map(|(now, then)| now - then),
            work: Work::from(&*counters),
        })
    }
}
