//! What EXPLAIN says of a cluster's stages.

use std::collections::BTreeMap;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};

use super::Measures;
use super::route::Keys;
use super::runner::{MICROSECONDS, ROWS};
use super::stages::{Output, Stage, Stages};
use crate::plan::{self, counted};

/// Stages here are lettered, since the plan above them has numbered its own.
pub(super) fn stages(stages: &Stages, measures: &BTreeMap<usize, Measures>) -> String {
    let mut lines = vec!["On the cluster".to_owned()];
    for (number, stage) in stages.all.iter().enumerate() {
        let reader = stages.all.iter().position(|reader| reader.inputs.contains(&number));
        let destination = match (&stage.output, reader.map(letter)) {
            (Output::Drafted, _) => "written where they are".into(),
            (_, None) => "sent to the client".into(),
            (Output::Gathered, Some(reader)) => format!("all sent to {reader}"),
            (Output::Routed(route), Some(reader)) => match (&route.keys, &stage.converts_to) {
                (Keys::Buckets(_), Some(_)) => format!("shuffled to {reader} by bucket"),
                (Keys::Values(_), Some(_)) => format!("shuffled to {reader} by partition"),
                (_, None) => format!("shuffled to {reader} by key"),
            },
        };
        let tasks = counted(stage.tasks() as u64, "task");
        lines.push(format!(
            "  {}: {tasks}{}; rows are {destination}",
            letter(number),
            reading(stage)
        ));
        lines.extend(
            measures.get(&number).map(|measures| format!("    - {}", counts(stage, measures))),
        );
    }
    lines.join("\n") + "\n"
}

fn letter(number: usize) -> String {
    let before = (number / 26).checked_sub(1).map(letter).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (number % 26) as u8))
}

fn reading(stage: &Stage) -> String {
    let (mut read, mut how) = (Vec::new(), None);
    let _ = stage.plan.apply(|node| {
        read.extend(plan::scanned_tables(node));
        how = how.or(plan::division(node).and_then(plan::Division::describe));
        Ok(TreeNodeRecursion::Continue)
    });
    read.extend(stage.inputs.iter().copied().map(letter));
    let over = (!read.is_empty()).then(|| format!(" over {}", read.join(", ")));
    over.into_iter().chain(how.map(|how| format!(", each with {how}"))).collect()
}

fn counts(stage: &Stage, measures: &Measures) -> String {
    let count = |name| measures.get(name).copied().unwrap_or(0);
    let rows = if matches!(stage.output, Output::Drafted) { "rows" } else { "rows_sent" };
    let others = measures.iter().filter(|(name, _)| ![ROWS, MICROSECONDS].contains(&name.as_str()));
    let others: String = others.map(|(name, count)| format!(" {name}={count}")).collect();
    format!("{rows}={} time={:.3}ms{others}", count(ROWS), count(MICROSECONDS) as f64 / 1e3)
}
