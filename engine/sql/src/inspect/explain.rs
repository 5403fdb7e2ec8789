//! EXPLAIN. With ANALYZE it runs the queries, but it never writes.

use datafusion::logical_expr::LogicalPlan;
use tenon_hiveql::{CreateTable, Detail, Explain, Statement, TableBody};

use super::layout_clause;
use crate::cluster::Usage;
use crate::ddl::NewTable;
use crate::query::{Physical, Planner, unordered};
use crate::session::{Activity, Rows};
use crate::write::{SharedInsert, Target, explain_load, plan_for};
use crate::{Error, Result, plan};

pub fn explain(planner: &Planner, explain: Explain) -> Result<Rows> {
    if explain.detail == Detail::Formatted {
        return Err(Error::unsupported("EXPLAIN FORMATTED, which prints Hive's JSON,"));
    }
    let is_extended = explain.detail == Detail::Extended;
    let mut text =
        Explanation { planner, analyze: explain.analyze, is_extended, lines: Vec::new() };
    match *explain.statement {
        Statement::Query(query) => {
            let query = text.logical(planner.logical(query)?)?;
            text.run(&planner.physical_for(&query, Usage::default())?, "")?;
        }
        Statement::Insert(insert) => {
            let Some(mut target) = Target::of_insert(planner, insert.target)? else {
                return Rows::of_lines("Explain", ["Nothing: the partition exists"]);
            };
            let query = text.logical(planner.logical(insert.query)?)?;
            let rows = plan_for(planner, &mut target, query, Some(0))?;
            text.lines.push(target.explain());
            text.run(&rows, "  ")?;
        }
        Statement::MultiInsert(multi) => text.shared(SharedInsert::plan(planner, multi)?)?,
        Statement::CreateTable(create) => text.create(&create)?,
        Statement::Load(_) if explain.analyze => {
            return Err(Error::unsupported("EXPLAIN ANALYZE of LOAD DATA"));
        }
        Statement::Load(load) => text.lines = explain_load(planner.context, &load)?,
        _ => return Err(Error::unsupported("EXPLAIN of a statement that reads no rows")),
    }
    Rows::of_lines("Explain", text.lines)
}

struct Explanation<'a> {
    planner: &'a Planner<'a>,
    analyze: bool,
    is_extended: bool,
    lines: Vec<String>,
}

impl Explanation<'_> {
    /// Adds a query's logical plan, if EXTENDED asks for it.
    fn logical(&mut self, query: LogicalPlan) -> Result<LogicalPlan> {
        if self.is_extended {
            let optimized = self.planner.session().optimize(&query)?;
            self.lines.push("Logical plan".into());
            self.add(&optimized.display_indent().to_string(), "  ");
        }
        Ok(query)
    }

    fn run(&mut self, rows: &Physical, indent: &str) -> Result<()> {
        if self.analyze {
            measure(rows, self.planner.context.activity)?;
        }
        self.add(&describe(rows, self.analyze), indent);
        Ok(())
    }

    fn add(&mut self, text: &str, indent: &str) {
        self.lines.extend(text.lines().map(|line| format!("{indent}{line}")));
    }

    fn shared(&mut self, insert: SharedInsert) -> Result<()> {
        let source = insert.source.iter().map(|rows| ("Read once for all branches".into(), rows));
        let branches = insert.branches.iter().map(|(target, rows)| (target.explain(), rows));
        let parts =
            Vec::from_iter(source.chain(branches).map(|(title, rows)| (title, rows.clone())));
        if self.analyze {
            let activity = self.planner.context.activity;
            insert.run(activity, |_, rows| measure(rows, activity))?;
        }
        for (title, part) in parts {
            self.lines.push(title);
            self.add(&describe(&part, self.analyze), "  ");
        }
        Ok(())
    }

    fn create(&mut self, create: &CreateTable) -> Result<()> {
        let TableBody::Query { query, .. } = &create.body else {
            return Err(Error::unsupported("EXPLAIN of CREATE TABLE without AS SELECT"));
        };
        let query = self.logical(self.planner.logical(query.clone())?)?;
        let NewTable { name, definition, .. } =
            NewTable::declare(self.planner.context, create, Some(&query))?;
        let layout = layout_clause(&definition).map(|clause| format!(", {clause}"));
        self.lines.push(format!("Create table {name}{}", layout.unwrap_or_default()));
        let is_unordered = !definition.layout.order.is_empty();
        let query = if is_unordered { unordered(query)? } else { query };
        self.run(
            &self.planner.physical_for(&query, Usage { is_unordered, ..Usage::default() })?,
            "  ",
        )
    }
}

/// Runs a query for its counts of work alone.
fn measure(rows: &Physical, activity: &Activity) -> Result<()> {
    rows.submission.iter().for_each(|submission| submission.measure());
    rows.drain(activity, |_| Ok(()))
}

fn describe(rows: &Physical, analyzed: bool) -> String {
    match &rows.submission {
        Some(submission) => submission.explain(),
        None => plan::explain(&rows.plan, analyzed),
    }
}
