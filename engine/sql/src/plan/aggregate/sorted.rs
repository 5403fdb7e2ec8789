//! GROUP BY the sort key: a group ends where the key changes.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{concat, partition};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::EmitTo;
use futures::StreamExt;
use tenon_join::{Shape, in_order};
use tenon_storage::{BoxStream, Chunk, Engine, OrderedBy, Repeat, Selection, Source, Value};

use super::Aggregation;
use super::measure::{Measure, Totals};
use super::top::{Largest, Top};
use crate::plan::Across;
use crate::plan::finish::{Batches, Finish, Sink, Tasks};

pub(super) struct Sorted {
    pub aggregation: Aggregation,
    pub order: Vec<OrderedBy>,
    /// Given only if every measure counts rows, and one of them is what is sorted by.
    pub top: Option<Top>,
}

impl Finish for Sorted {
    fn describe(&self) -> Option<String> {
        Some(format!(
            "{}: streams in stored order, with no hash table and no shuffle",
            self.aggregation.text
        ))
    }

    fn tasks(&self, source: &Source, engine: &Engine) -> Result<Vec<BoxStream>> {
        let groups = Shape::from(source).groups_on(&self.aggregation.key_columns());
        in_order(source, groups, &self.order, engine, &Arc::default())
            .and_then(|merged| merged.tasks(engine))
            .across()
    }

    fn run(&self, tasks: Tasks, _: &Arc<TaskContext>) -> Result<Batches> {
        let totals =
            self.aggregation.measures.iter().map(Measure::totals).collect::<Result<_>>()?;
        let (aggregation, largest) = (self.aggregation.clone(), self.top.map(Largest::new));
        Ok(tasks.feed(Streaming { aggregation, totals, open: None, largest }).boxed())
    }
}

struct Streaming {
    aggregation: Aggregation,
    totals: Vec<Totals>,
    /// The keys of the last group, which the next chunk may go on with. It is the totals' first.
    open: Option<Vec<ArrayRef>>,
    largest: Option<Largest>,
}

impl Streaming {
    /// Each group's keys, and the groups that have more than one row.
    fn runs(&self, chunk: &Chunk) -> Result<(Vec<ArrayRef>, Vec<Repeat>)> {
        if self.aggregation.keys == 1
            && let Some(runs) = chunk.runs(0).across()?
        {
            return Ok((vec![runs.values], runs.repeats));
        }
        let keys = chunk.arrays(0..self.aggregation.keys).across()?;
        let ranges = partition(&keys)?.ranges();
        let firsts = Selection::from(Vec::from_iter(ranges.iter().map(|rows| rows.start as u32)));
        let repeats = (0..).zip(&ranges).filter(|(_, rows)| rows.len() > 1);
        let repeats =
            repeats.map(|(run, rows)| Repeat { run, extra: rows.len() as u32 - 1 }).collect();
        Ok((
            keys.iter().map(|key| firsts.of_array(key)).collect::<Result<_, _>>().across()?,
            repeats,
        ))
    }

    fn emit(
        &mut self,
        mut columns: Vec<ArrayRef>,
        groups: EmitTo,
        out: &mut VecDeque<RecordBatch>,
    ) -> Result<()> {
        let rows = columns[0].len();
        for totals in &mut self.totals {
            columns.push(totals.values(groups)?);
        }
        out.push_back(self.aggregation.batch(columns, rows)?);
        Ok(())
    }
}

impl Sink for Streaming {
    fn consume(&mut self, chunk: Chunk, out: &mut VecDeque<RecordBatch>) -> Result<()> {
        let (mut keys, mut repeats) = self.runs(&chunk)?;
        if let Some((kept, own)) =
            self.largest.as_mut().and_then(|largest| largest.contenders(keys[0].len(), &repeats))
        {
            let kept = Selection::from(kept);
            keys = keys.iter().map(|key| kept.of_array(key)).collect::<Result<_, _>>().across()?;
            repeats = own;
        }
        let runs = keys[0].len();
        let differs = |open: &Vec<ArrayRef>| {
            open.iter().zip(&keys).any(|(a, b)| Value::at(a, 0) != Value::at(b, 0))
        };
        let ended = self.open.take().filter(differs);
        let first = usize::from(ended.is_some());
        if let Some(ended) = ended {
            keys = ended
                .iter()
                .zip(&keys)
                .map(|(ended, own)| concat(&[ended, own]))
                .collect::<Result<_, _>>()?;
        }
        let mut group_of_row = None;
        for totals in &mut self.totals {
            if let Totals::Counts { column: None, counts } = totals {
                let so_far = counts.get(first).copied().unwrap_or(0);
                counts.resize(first + runs, 1);
                counts[first] = so_far + 1;
                repeats.iter().for_each(|repeat| {
                    counts[first + repeat.run as usize] += i64::from(repeat.extra)
                });
            } else {
                let groups = group_of_row.get_or_insert_with(|| {
                    groups_of_rows(first..first + runs, &repeats, chunk.len())
                });
                totals.update(&chunk, groups, first + runs)?;
            }
        }
        let finished = first + runs - 1;
        self.open = Some(keys.iter().map(|key| key.slice(finished, 1)).collect());
        if finished > 0 {
            self.emit(
                keys.iter().map(|key| key.slice(0, finished)).collect(),
                EmitTo::First(finished),
                out,
            )?;
        }
        Ok(())
    }

    fn end_task(&mut self, out: &mut VecDeque<RecordBatch>) -> Result<()> {
        self.open.take().map_or(Ok(()), |keys| self.emit(keys, EmitTo::All, out))
    }
}

fn groups_of_rows(groups: std::ops::Range<usize>, repeats: &[Repeat], rows: usize) -> Vec<usize> {
    let (mut group_of_row, mut next) = (Vec::with_capacity(rows), groups.start);
    for repeat in repeats {
        let group = groups.start + repeat.run as usize;
        group_of_row.extend(next..group);
        group_of_row.resize(group_of_row.len() + repeat.extra as usize, group);
        next = group;
    }
    group_of_row.extend(next..groups.end);
    group_of_row
}
