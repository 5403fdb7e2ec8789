//! count, min and max of a table, from its files' footers where those are exact.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use futures::{StreamExt, stream};
use tenon_storage::{BoxStream, Engine, Source, Statistics, Value, stored_as};

use super::Aggregation;
use super::measure::{Argument, Measure};
use crate::plan::Across;
use crate::plan::finish::{Batches, Finish, Tasks};
use crate::plan::flow::{Flow, Node};

/// Partial states that needed no page.
pub(super) struct Known {
    states: RecordBatch,
    text: String,
}

pub(super) fn known(aggregation: &Aggregation, flow: &Flow) -> Result<Option<Known>> {
    let is_kept =
        |measure: &Measure| matches!(measure.function.fun().name(), "count" | "min" | "max");
    let Node::Scan(node) = &flow.node else { return Ok(None) };
    if aggregation.keys > 0
        || !node.late_filters.is_empty()
        || !aggregation.measures.iter().all(is_kept)
    {
        return Ok(None);
    }
    let Some((rows, columns)) =
        node.scan.clone().counters(&Arc::default()).statistics().across()?
    else {
        return Ok(None);
    };
    let state = |measure: &Measure| -> Option<ArrayRef> {
        if let Some(column) = measure.counted() {
            let nulls = column.map_or(0, |column| columns[column].nulls);
            return Some(Arc::new(Int64Array::from(vec![(rows - nulls) as i64])));
        }
        let [Argument::Column(column)] = measure.arguments[..] else { return None };
        // Bounds do not tell which of the two zeros occurs.
        let data_type =
            Some(aggregation.input.field(column).data_type()).filter(|of| !of.is_floating())?;
        let statistics @ Statistics { min, max, exact, .. } = &columns[column];
        let bound = if measure.function.fun().name() == "min" { min } else { max };
        let value =
            if statistics.all_null() { &Value::Null } else { bound.as_ref().filter(|_| *exact)? };
        Some(Value::array(stored_as(data_type)?, [value]))
    };
    let Some(states) = aggregation.measures.iter().map(state).collect() else { return Ok(None) };
    Ok(Some(Known { states: aggregation.batch(states, 1)?, text: aggregation.text.clone() }))
}

impl Finish for Known {
    fn describe(&self) -> Option<String> {
        Some(format!("{}: from the footers, with no page read", self.text))
    }

    fn tasks(&self, _: &Source, _: &Engine) -> Result<Vec<BoxStream>> {
        Ok(Vec::new())
    }

    fn run(&self, _: Tasks, _: &Arc<TaskContext>) -> Result<Batches> {
        Ok(stream::iter([Ok(self.states.clone())]).boxed())
    }
}
