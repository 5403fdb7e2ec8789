//! Partial aggregates on each thread, which DataFusion then finishes.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Accumulator, EmitTo};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use futures::StreamExt;
use tenon_storage::{Chunk, Codes, VectorLevel, limits};

use super::Aggregation;
use super::measure::Totals;
use crate::plan::Across;
use crate::plan::finish::{Batches, Finish, Sink, Tasks};

/// When a thread's groups take this much, it gives up if nearly every row has made one.
const TRIAL_BYTES: usize = 8 << 20;
/// Otherwise it passes them on at this size, or at its share of a small memory limit.
const TABLE_BYTES_MAX: usize = 64 << 20;
/// The most combinations of dictionary codes that are looked up in an array.
const COMBINATIONS_MAX: usize = 1 << 18;
const REMEMBERED_DICTIONARIES: usize = 32;
const UNSEEN: u32 = u32::MAX;

pub(super) struct Partial(pub Aggregation);

impl Finish for Partial {
    fn describe(&self) -> Option<String> {
        Some(format!("{}: partly, inside the step below", self.0.text))
    }

    fn run(&self, tasks: Tasks, _: &Arc<TaskContext>) -> Result<Batches> {
        let Aggregation { keys, measures, input, .. } = &self.0;
        if *keys == 0 {
            let total = |measure: &super::Measure| match measure.counted() {
                Some(column) => Ok(Total::Count { column, count: 0 }),
                None => measure.function.create_accumulator().map(Total::Other),
            };
            let totals = measures.iter().map(total).collect::<Result<_>>()?;
            return Ok(tasks.feed(Ungrouped { aggregation: self.0.clone(), totals }).boxed());
        }
        let share = tasks.engine.memory().capacity() / 16 / tasks.engine.threads();
        let grouped = Grouped {
            keys: new_group_values(
                Arc::new(input.project(&self.0.key_columns())?),
                &GroupOrdering::None,
            )?,
            totals: measures.iter().map(super::Measure::totals).collect::<Result<_>>()?,
            aggregation: self.0.clone(),
            by_codes: VecDeque::new(),
            group_of_row: Vec::new(),
            rows: 0,
            is_futile: false,
            bytes_max: share.clamp(TRIAL_BYTES, TABLE_BYTES_MAX),
        };
        Ok(tasks.feed(grouped).boxed())
    }
}

impl Aggregation {
    pub(super) fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.output.clone(), columns, &options)?)
    }
}

struct Ungrouped {
    aggregation: Aggregation,
    totals: Vec<Total>,
}

enum Total {
    Count { column: Option<usize>, count: usize },
    Other(Box<dyn Accumulator>),
}

impl Sink for Ungrouped {
    fn consume(&mut self, chunk: Chunk, _: &mut VecDeque<RecordBatch>) -> Result<()> {
        for (total, measure) in self.totals.iter_mut().zip(&self.aggregation.measures) {
            match total {
                Total::Count { column, count } => {
                    let nulls =
                        column.map(|column| chunk.nulls(column)).transpose().across()?.flatten();
                    *count += chunk.len() - nulls.map_or(0, |nulls| nulls.null_count());
                }
                Total::Other(total) => {
                    if measure.is_unmoved_by(&chunk, &mut **total)? {
                        continue;
                    }
                    // Rows that were only counted can be billions in one chunk.
                    let most = 2 * limits::PAGE_ROWS_MAX;
                    for start in (0..chunk.len()).step_by(most) {
                        total.update_batch(
                            &measure.values(&chunk.slice(start..chunk.len().min(start + most)))?,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut VecDeque<RecordBatch>) -> Result<()> {
        let state = |total: &mut Total| match total {
            Total::Count { count, .. } => Ok(vec![ScalarValue::from(*count as i64)]),
            Total::Other(total) => total.state(),
        };
        let states = self.totals.iter_mut().map(state).collect::<Result<Vec<_>>>()?.concat();
        out.push_back(
            self.aggregation
                .batch(states.iter().map(ScalarValue::to_array).collect::<Result<_>>()?, 1)?,
        );
        Ok(())
    }
}

struct Grouped {
    aggregation: Aggregation,
    keys: Box<dyn GroupValues>,
    totals: Vec<Totals>,
    /// For each recent list of dictionaries, the group of each combination of their codes.
    by_codes: VecDeque<(Vec<ArrayRef>, Vec<u32>)>,
    group_of_row: Vec<usize>,
    /// The rows in the present groups.
    rows: usize,
    /// Whether nearly every row has been a group of its own, so that rows are now passed on as they are.
    is_futile: bool,
    bytes_max: usize,
}

impl Grouped {
    /// Finds the rows' groups through their codes, if every key has few enough.
    fn group_by_codes(&mut self, chunk: &Chunk) -> Result<bool> {
        let codes = (0..self.aggregation.keys)
            .map(|key| chunk.codes(key))
            .collect::<Result<Option<Vec<Codes>>, _>>();
        let Some(keys) = codes.across()? else { return Ok(false) };
        let same = |entries: &[ArrayRef]| {
            entries.iter().zip(&keys).all(|(known, key)| Arc::ptr_eq(known, &key.entries))
        };
        let known = self.by_codes.iter().position(|(entries, _)| same(entries));
        if known.is_none() {
            let combinations =
                keys.iter().fold(1usize, |all, key| all.saturating_mul(key.entries.len()));
            if combinations > COMBINATIONS_MAX.min(16 * chunk.len()) {
                return Ok(false);
            }
            self.by_codes.truncate(REMEMBERED_DICTIONARIES - 1);
            self.by_codes.push_front((
                keys.iter().map(|key| key.entries.clone()).collect(),
                vec![UNSEEN; combinations],
            ));
        }
        let groups = &mut self.by_codes[known.unwrap_or(0)].1;
        let mut varying = keys.iter().filter(|key| key.entries.len() > 1);
        let first = varying.next().unwrap_or(&keys[0]).codes.clone();
        let combined = varying.fold(first, |combined, key| {
            let radix = key.entries.len() as u32;
            let mut combined = combined.to_vec();
            let digits = combined.iter_mut().zip(&key.codes[..]);
            VectorLevel::best()
                .widen(|| digits.for_each(|(high, low)| *high = *high * radix + low));
            combined.into()
        });
        // Returns whether any row's combination is new.
        let look_up = |groups: &[u32], group_of_row: &mut Vec<usize>| {
            group_of_row.clear();
            group_of_row.extend(combined.iter().map(|code| groups[*code as usize] as usize));
            let any_bits = || group_of_row.iter().fold(0, |bits, group| bits | group);
            VectorLevel::best().widen(any_bits) == UNSEEN as usize
        };
        if look_up(groups, &mut self.group_of_row) {
            // One row stands for each new combination, and only its keys are decoded.
            let mut is_new = |row: &u32| {
                let group = &mut groups[combined[*row as usize] as usize];
                *group == UNSEEN && std::mem::replace(group, 0) == UNSEEN
            };
            let firsts: Vec<u32> = (0..chunk.len() as u32).filter(|row| is_new(row)).collect();
            let values = chunk.select(&firsts.clone().into()).arrays(0..keys.len()).across()?;
            self.keys.intern(&values, &mut self.group_of_row)?;
            for (row, group) in firsts.iter().zip(&self.group_of_row) {
                groups[combined[*row as usize] as usize] = *group as u32;
            }
            look_up(groups, &mut self.group_of_row);
        }
        Ok(true)
    }
}

impl Sink for Grouped {
    fn consume(&mut self, chunk: Chunk, out: &mut VecDeque<RecordBatch>) -> Result<()> {
        let keys = 0..self.aggregation.keys;
        if self.is_futile {
            let states = self
                .totals
                .iter()
                .map(|totals| totals.states_of_rows(&chunk))
                .collect::<Result<Vec<_>>>()?;
            out.push_back(
                self.aggregation
                    .batch([chunk.arrays(keys).across()?, states.concat()].concat(), chunk.len())?,
            );
            return Ok(());
        }
        if !self.group_by_codes(&chunk)? {
            self.keys.intern(&chunk.arrays(keys).across()?, &mut self.group_of_row)?;
        }
        self.totals
            .iter_mut()
            .try_for_each(|totals| totals.update(&chunk, &self.group_of_row, self.keys.len()))?;
        self.rows += chunk.len();
        let bytes = self.keys.size() + self.totals.iter().map(Totals::bytes).sum::<usize>();
        self.is_futile = bytes > TRIAL_BYTES && self.keys.len() > self.rows / 5 * 4;
        if self.is_futile || bytes > self.bytes_max {
            self.finish(out)?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut VecDeque<RecordBatch>) -> Result<()> {
        let groups = self.keys.len();
        if groups > 0 {
            let states = self.totals.iter_mut().map(Totals::states).collect::<Result<Vec<_>>>()?;
            let all = self
                .aggregation
                .batch([self.keys.emit(EmitTo::All)?, states.concat()].concat(), groups)?;
            let most = limits::PAGE_ROWS_MAX;
            out.extend(
                (0..groups).step_by(most).map(|start| all.slice(start, most.min(groups - start))),
            );
            self.keys.clear_shrink(0);
        }
        self.by_codes.clear();
        self.rows = 0;
        Ok(())
    }
}
