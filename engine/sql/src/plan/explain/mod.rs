//! EXPLAIN: a plan as stages of steps, in a user's words.
//!
//! A stage is a pipeline: its steps pass rows on as they come. Where a step needs all of an input
//! before it can start, that input is an earlier stage.

mod advice;
mod join;
mod operators;
mod steps;

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use regex::Regex;

pub(super) use self::join::JoinWords;
use self::steps::Describer;
pub use self::steps::counted;
use super::lineage::is_made_up;
use crate::error::reword;

/// The text of EXPLAIN, with each step's counters if the plan has run.
pub fn explain(plan: &Arc<dyn ExecutionPlan>, analyzed: bool) -> String {
    let mut stages = Stages::default();
    stages.write(Describer { analyzed }.operator(plan));
    stages.written.concat()
}

/// Expressions for a step's title.
pub(super) fn readable<'a>(exprs: impl IntoIterator<Item = &'a Expr>, separator: &str) -> String {
    let text = |expr: &Expr| {
        let text = plain_text(expr);
        if separator == " AND " && text.contains(" OR ") { format!("({text})") } else { text }
    };
    exprs.into_iter().map(text).collect::<Vec<_>>().join(separator)
}

/// An expression without the aliases, names and integer casts that planning has added.
fn plain_text(expr: &Expr) -> String {
    let plain = expr.clone().unalias_nested().data.transform_up(|part| {
        Ok(Transformed::yes(match part {
            Expr::Cast(cast) if cast.field.data_type().is_signed_integer() => *cast.expr,
            Expr::Column(column) if column.relation.as_ref().is_some_and(is_made_up) => {
                Expr::Column(Column::new(Some("subquery"), column.name))
            }
            other => other,
        }))
    });
    plain.expect("the rewrite cannot fail").data.to_string()
}

/// DataFusion's text for an operator, without its internal names and positions.
fn tidy(line: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"Exec\b|@\d+| ASC NULLS FIRST|\bnumber\(([^()]*)\)| (?:RANGE|ROWS) BETWEEN UNBOUNDED PRECEDING AND (?:CURRENT ROW|UNBOUNDED FOLLOWING)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    NOISE.replace_all(line, "$1").into_owned()
}

/// Left until a step is printed, since building the patterns takes longer than a small query.
fn in_sql(text: &str) -> String {
    reword(text).replace("count(1)", "count(*)").replace("<subquery>", "subquery")
}

struct Step {
    title: String,
    notes: Vec<String>,
    inputs: Vec<Step>,
    /// The subqueries whose values it or its inputs use, which run before any of them.
    subqueries: Vec<Step>,
    /// Whether it must end before the step that reads it can give a row.
    is_stage: bool,
}

impl Step {
    fn new(title: impl Into<String>, inputs: Vec<Self>) -> Self {
        Self {
            title: title.into(),
            notes: Vec::new(),
            inputs,
            subqueries: Vec::new(),
            is_stage: false,
        }
    }

    fn staged(self) -> Self {
        Self { is_stage: true, ..self }
    }
}

#[derive(Default)]
struct Stages {
    written: Vec<String>,
    /// The stages of the subqueries that the step being written waits for.
    subqueries: Vec<usize>,
}

#[derive(Default)]
struct Stage {
    body: String,
    needs: Vec<usize>,
}

impl Stages {
    /// Writes the stages that a step needs and then its own, and returns that one's number.
    fn write(&mut self, step: Step) -> usize {
        let mut stage = Stage { needs: self.subqueries.clone(), ..Stage::default() };
        self.write_step(step, 1, &mut stage);
        let needs = match &Vec::from_iter(stage.needs.iter().map(usize::to_string))[..] {
            [] => "no other".into(),
            [one] => format!("stage {one}"),
            many => format!("stages {}", many.join(", ")),
        };
        let number = self.written.len() + 1;
        self.written.push(format!("Stage {number} (depends on {needs})\n{}", stage.body));
        number
    }

    fn write_step(&mut self, step: Step, depth: usize, stage: &mut Stage) {
        let outer_subqueries = self.subqueries.len();
        let value = |query| self.write(Step::new("The value of a subquery", vec![query]));
        let values = Vec::from_iter(step.subqueries.into_iter().map(value));
        stage.needs.extend(&values);
        self.subqueries.extend(values);
        stage.line(depth, &in_sql(&step.title));
        step.notes.iter().for_each(|note| stage.line(depth + 1, &format!("- {note}")));
        for input in step.inputs {
            if input.is_stage {
                let number = self.write(input);
                stage.needs.push(number);
                stage.line(depth + 1, &format!("Rows of stage {number}"));
            } else {
                self.write_step(input, depth + 1, stage);
            }
        }
        self.subqueries.truncate(outer_subqueries);
    }
}

impl Stage {
    fn line(&mut self, depth: usize, text: &str) {
        let text = text.replace(char::is_control, " ");
        writeln!(self.body, "{:indent$}{text}", "", indent = 2 * depth)
            .expect("a string takes any text");
    }
}
