//! EXPLAIN: a plan as stages of steps, in a user's words.
//!
//! A stage is a pipeline: its steps pass rows on as they come. Where a step needs all of an input
//! before it can start, that input is an earlier stage.

mod join;
mod steps;

use std::fmt::Write;
use std::sync::Arc;

use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;

pub(super) use self::join::JoinWords;
use self::steps::Describer;

/// The text of EXPLAIN, with each step's counters if the plan has run.
pub fn explain(plan: &Arc<dyn ExecutionPlan>, analyzed: bool) -> String {
    let mut stages = Vec::new();
    write_stage(Describer { analyzed }.operator(plan), &mut stages);
    stages.concat()
}

/// Expressions as they would be written.
pub(super) fn readable<'a>(exprs: impl IntoIterator<Item = &'a Expr>, separator: &str) -> String {
    let text = |expr: &Expr| {
        let text = crate::error::reword(&expr.clone().unalias_nested().data.to_string());
        if separator == " AND " && text.contains(" OR ") { format!("({text})") } else { text }
    };
    exprs.into_iter().map(text).collect::<Vec<_>>().join(separator)
}

struct Step {
    title: String,
    notes: Vec<String>,
    inputs: Vec<Step>,
    /// Whether it must end before the step that reads it can give a row.
    is_stage: bool,
}

impl Step {
    fn new(title: impl Into<String>, inputs: Vec<Self>) -> Self {
        Self { title: title.into(), notes: Vec::new(), inputs, is_stage: false }
    }

    fn staged(self) -> Self {
        Self { is_stage: true, ..self }
    }
}

/// Writes the stages that a step needs and then its own, and returns that one's number.
fn write_stage(step: Step, stages: &mut Vec<String>) -> usize {
    let (mut body, mut needs) = (String::new(), Vec::new());
    write_step(step, 1, &mut body, &mut needs, stages);
    let needs = match Vec::from_iter(needs.iter().map(usize::to_string)) {
        none if none.is_empty() => "depends on no other".into(),
        one if one.len() == 1 => format!("depends on stage {}", one[0]),
        many => format!("depends on stages {}", many.join(", ")),
    };
    stages.push(format!("Stage {} ({needs})\n{body}", stages.len() + 1));
    stages.len()
}

fn write_step(
    step: Step,
    depth: usize,
    body: &mut String,
    needs: &mut Vec<usize>,
    stages: &mut Vec<String>,
) {
    let mut line = |depth: usize, text: &str| {
        let text = text.replace(|character: char| character.is_control(), " ");
        writeln!(body, "{:indent$}{text}", "", indent = 2 * depth)
            .expect("a string takes any text");
    };
    line(depth, &step.title);
    step.notes.iter().for_each(|note| line(depth + 1, &format!("- {note}")));
    for input in step.inputs {
        let input = match input.is_stage {
            true => {
                needs.push(write_stage(input, stages));
                Step::new(format!("Rows of stage {}", stages.len()), Vec::new())
            }
            false => input,
        };
        write_step(input, depth + 1, body, needs, stages);
    }
}
