//! What each operator does, and what it did.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use tenon_join::Side;
use tenon_storage::Counters;

use super::{Step, operators, readable};
use crate::plan::exec::FlowExec;
use crate::plan::flow::{Flow, JoinNode, Node, ScanNode};

#[derive(Clone, Copy)]
pub(super) struct Describer {
    pub analyzed: bool,
}

impl Describer {
    pub fn operator(self, plan: &Arc<dyn ExecutionPlan>) -> Step {
        let inputs =
            || Vec::from_iter(plan.children().into_iter().map(|input| self.operator(input)));
        let mut step = if let Some(exec) = plan.downcast_ref::<FlowExec>() {
            let rows = self.flow(&exec.flow, &plan.children());
            match exec.finish.describe() {
                Some(title) => Step::new(title, vec![rows]),
                None => rows,
            }
        } else if plan.is::<ScalarSubqueryExec>() {
            let mut subqueries = inputs();
            let mut query = subqueries.remove(0);
            query.subqueries.extend(subqueries);
            return query;
        } else if let Some(title) = operators::title(&**plan) {
            let is_stage = operators::waits_for_input(&**plan);
            Step::new(title, inputs().into_iter().map(|input| Step { is_stage, ..input }).collect())
        } else {
            return inputs().remove(0);
        };
        if let Some(metrics) = plan.metrics().filter(|_| self.analyzed) {
            let (rows, nanoseconds) =
                (metrics.output_rows().unwrap_or(0), metrics.elapsed_compute().unwrap_or(0));
            let mut note = format!("rows={rows} time={:.3}ms", nanoseconds as f64 / 1e6);
            if plan.is::<SortExec>() {
                let sorted = plan.children()[0].metrics().and_then(|input| input.output_rows());
                note += &format!(" rows_sorted={}", sorted.unwrap_or(rows));
            } else if plan.is::<RepartitionExec>() {
                note += &format!(" rows_shuffled={rows}");
            }
            note.extend(
                metrics
                    .spilled_rows()
                    .filter(|rows| *rows > 0)
                    .map(|rows| format!(" rows_spilled={rows}")),
            );
            step.notes.push(note);
        }
        step
    }

    fn flow(self, flow: &Flow, children: &[&Arc<dyn ExecutionPlan>]) -> Step {
        let all =
            |flows: &[Flow]| Vec::from_iter(flows.iter().map(|flow| self.flow(flow, children)));
        match &flow.node {
            Node::Scan(scan) => self.scan(scan),
            Node::Derive { input, filter_text, .. } if filter_text.is_empty() => {
                self.flow(input, children)
            }
            Node::Derive { input, filter_text, .. } => {
                Step::new(format!("Filter {filter_text}"), vec![self.flow(input, children)])
            }
            Node::Join(node) => self.join(node, all(&node.inputs)),
            Node::Union(inputs) if inputs.len() == 1 => self.flow(&inputs[0], children),
            Node::Union(inputs) => Step::new("Union all", all(inputs)),
            Node::SharedScan { scan, branches } => {
                let title = format!("Union all of {} branches that share one scan", branches.len());
                Step::new(
                    title,
                    [self.flow(scan, children)].into_iter().chain(all(branches)).collect(),
                )
            }
            Node::Feed => Step::new("Rows of the shared scan", Vec::new()),
            Node::Input { child, counters } => {
                let mut step = self.operator(children[*child]).staged();
                step.notes.extend((counters.rows_spilled.get() > 0).then(|| spilled(counters)));
                step
            }
        }
    }

    fn scan(self, scan: &ScanNode) -> Step {
        let columns = Vec::from_iter(scan.columns.iter().map(|(_, name)| name.as_str())).join(", ");
        let mut step = Step::new(format!("Scan {}", scan.table), Vec::new());
        if !columns.is_empty() {
            step.title += &format!(" ({columns})");
        }
        if !scan.filters.is_empty() {
            step.title += &format!(" where {}", readable(&scan.filters, " AND "));
        }
        let (files, all) = (scan.source.runs.len(), counted(scan.table_files as u64, "file"));
        let rows = counted(scan.source.rows(), "row");
        step.notes.push(format!("reads at most {files} of {all}, {rows}"));
        if self.analyzed {
            let Counters { files_opened, pages, pages_read, bytes_read, .. } = &*scan.counters;
            let (read, skipped) = (pages_read.get(), pages.get().saturating_sub(pages_read.get()));
            let (files, bytes) = (files_opened.get(), bytes_read.get());
            step.notes.push(format!(
                "files_opened={files} bytes_read={bytes} pages_read={read} pages_skipped={skipped}"
            ));
        }
        step
    }

    fn join(self, node: &JoinNode, mut inputs: Vec<Step>) -> Step {
        let plan = node.actual.get().unwrap_or(&node.expected);
        for (side, input) in Side::BOTH.into_iter().zip(&mut inputs) {
            input.is_stage |= plan.shuffled[side]
                || (plan.held == Some(side) && plan.strategy == tenon_join::Strategy::Map);
        }
        let mut step = Step::new(node.words.title(node.join.kind, plan), inputs);
        step.notes = node.words.notes(plan);
        if self.analyzed {
            let counters = &node.join.counters;
            let (sorted, shuffled) = (counters.rows_sorted.get(), counters.rows_shuffled.get());
            step.notes.push(format!(
                "rows_sorted={sorted} rows_shuffled={shuffled} {}",
                spilled(counters)
            ));
        }
        step
    }
}

fn spilled(counters: &Counters) -> String {
    format!(
        "rows_spilled={} bytes_spilled={}",
        counters.rows_spilled.get(),
        counters.bytes_spilled.get()
    )
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
