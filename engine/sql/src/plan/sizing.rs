//! How many tasks a cluster is given for some rows.

/// A few tasks for each slot even out the slots' shares, and each costs some milliseconds.
const TASKS_PER_SLOT: u64 = 4;
/// Fewer rows are not worth a task, and more take long to do again if their executor is lost.
const TASK_ROWS: [u64; 2] = [250_000, 32_000_000];
/// Every task before a shuffle writes a block for every task after it, so those are fewer.
const SHUFFLE_TASKS_MAX: u64 = 200;

/// A cluster's size, and what the session's settings ask of its tasks.
#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    /// How many tasks it runs at once.
    pub slots: u64,
    pub task_rows: Option<u64>,
    pub reducers: Option<u32>,
}

impl Sizing {
    /// About the most tasks that one scan, join or write is cut into.
    pub const TASKS_MAX: u64 = 4096;

    /// About how many of some rows each task is to read.
    pub fn task_rows(self, rows: u64) -> u64 {
        let ([least, most], tasks) = (TASK_ROWS, self.slots.max(1).saturating_mul(TASKS_PER_SLOT));
        self.task_rows.unwrap_or(rows.div_ceil(tasks).clamp(least, most))
    }

    /// The most rows of a join's side that are better read by every task than shuffled.
    pub fn broadcast_rows(self, both_sides: u64) -> u64 {
        self.task_rows(both_sides).saturating_mul(TASKS_PER_SLOT)
    }

    /// How many tasks some rows are shuffled to.
    pub fn shuffle_tasks(self, rows: u64) -> u32 {
        let suitable = match rows.div_ceil(self.task_rows(rows)) {
            0 | 1 => 1,
            usual => usual.div_ceil(2).clamp(2, SHUFFLE_TASKS_MAX),
        };
        self.reducers.map_or(suitable, u64::from).min(Self::TASKS_MAX) as u32
    }
}
