//! ORDER BY the sort key backwards, with a LIMIT: only the runs' last pages can hold those rows.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::SortExpr;
use tenon_storage::{BoxStream, Engine, Key, Source};

use super::Across;
use super::finish::{Batches, Finish, Rows, Tasks};
use super::flow::{Flow, Node};

/// Gives at least `count` rows from the end of the stored order, for a sort above to choose among.
pub(super) struct LastRows {
    pub count: usize,
    pub rows: Rows,
}

impl LastRows {
    /// Whether a flow's last pages are sure to hold the first rows in the order of a column.
    pub fn serve(flow: &Flow, column: usize, wanted: &SortExpr) -> Result<bool> {
        let is_reversed = flow.shape.order_on(&[column]).first().is_some_and(|stored| {
            (stored.descending, stored.descending) == (wanted.asc, wanted.nulls_first)
        });
        // DataFusion orders NaN by its sign, and files do not.
        let is_float = flow.shape.schema.field(column).data_type().is_floating();
        Ok(is_reversed && !is_float && gives_whole_pages(flow)?)
    }
}

/// Whether every row of each page that is read comes out, so that the index can count them.
fn gives_whole_pages(flow: &Flow) -> Result<bool> {
    match &flow.node {
        Node::Scan(node) if node.filters.is_empty() => Ok(true),
        Node::Scan(node) if node.late_filters.is_empty() => {
            let rows = node.scan.clone().columns([]).counters(&Arc::default());
            Ok(rows.statistics().across()?.is_some())
        }
        Node::Derive { input, predicates, .. } if predicates.is_empty() => gives_whole_pages(input),
        Node::Union(inputs) => {
            inputs.iter().try_fold(true, |all, input| Ok(all && gives_whole_pages(input)?))
        }
        _ => Ok(false),
    }
}

impl Finish for LastRows {
    fn describe(&self) -> Option<String> {
        Some("Read only the last pages of the stored runs".into())
    }

    fn tasks(&self, source: &Source, _: &Engine) -> Result<Vec<BoxStream>> {
        let mut pages = Vec::new();
        for run in &source.runs {
            pages.extend(run.spans(1).across()?);
        }
        pages.sort_unstable_by(|a, b| b.first.cmp(&a.first));
        let (mut keys, mut rows) = (Key::all(), 0);
        for page in pages {
            rows += page.rows;
            if rows >= self.count as u64 {
                keys.start = page.first;
                break;
            }
        }
        let mut tasks = Vec::new();
        for run in &source.runs {
            tasks.extend(run.open(&keys, 1).across()?);
        }
        Ok(tasks)
    }

    fn run(&self, tasks: Tasks, context: &Arc<TaskContext>) -> Result<Batches> {
        self.rows.run(tasks, context)
    }
}
