//! Hive's values for expressions and queries, from HiveQL text to printed rows.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringViewArray};
use arrow::datatypes::Schema;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use tenon_format::ColumnType;
use tenon_hiveql as hiveql;
use tenon_text::Printer;

use super::operand::type_name;
use super::{configure, resolve, scalar_functions};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A table for every query, with a NULL in each column.
const TABLE: &str = "WITH t AS (SELECT * FROM (VALUES
    (1, 9007199254740993, '9007199254740993', 0.0, 1.10BD, DATE '2020-01-01'),
    (12, 9007199254740992, '12.0', -0.0, 2.25BD, DATE '2020-06-30'),
    (-7, 13, '13.5', 2.5, -3.00BD, DATE '2019-12-31'),
    (NULL, NULL, NULL, NULL, NULL, NULL)) v (k, big, s, x, price, day))";

async fn plan(sql: &str) -> Outcome<(SessionContext, LogicalPlan)> {
    let mut builder = configure(SessionStateBuilder::new().with_default_features());
    builder.scalar_functions().get_or_insert_default().extend(scalar_functions());
    let context = SessionContext::new_with_state(builder.build());
    let schema = Arc::new(Schema::new(vec![ColumnType::Char(3).field("code")]));
    let codes = Arc::new(StringViewArray::from(vec!["a"]));
    context.register_batch("chars", RecordBatch::try_new(schema, vec![codes])?)?;
    let hiveql::Statement::Query(query) = hiveql::parse(&format!("{TABLE} {sql}"))? else {
        return Err("not a query".into());
    };
    let statement = Statement::Statement(Box::new(ast::Statement::Query(query.ast)));
    let once = resolve(context.state().statement_to_plan(statement).await?)?;
    let twice = resolve(once.clone())?;
    assert_eq!(once.schema(), twice.schema(), "resolving twice changes the types of {sql}");
    Ok((context, twice))
}

/// A query's rows, with spaces between values and semicolons between rows.
async fn rows(sql: &str) -> Outcome<String> {
    let (context, plan) = plan(sql).await?;
    let planned = plan.schema().clone();
    let mut rows = Vec::new();
    for batch in context.execute_logical_plan(plan).await?.collect().await? {
        let mut printers = Vec::new();
        for (column, field) in batch.columns().iter().zip(planned.fields()) {
            assert_eq!(type_name(column.data_type()), type_name(field.data_type()), "{sql}");
            printers.push(Printer::new(column, field)?);
        }
        let row = |row| printers.iter().map(|p| p.text(row)).collect::<Vec<_>>().join(" ");
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows.join("; "))
}

async fn types(sql: &str) -> Outcome<String> {
    let (_, plan) = plan(sql).await?;
    let names: Vec<_> = plan.schema().fields().iter().map(|f| type_name(f.data_type())).collect();
    Ok(names.join(" "))
}

/// The condition of the plan's topmost filter or join, once constants are folded.
async fn condition(sql: &str) -> Outcome<String> {
    let (context, plan) = plan(sql).await?;
    let text = context.state().optimize(&plan)?.display_indent().to_string();
    let line = text.lines().find_map(|l| l.split_once("Filter: ").or(l.split_once("Join: ")));
    Ok(line.ok_or("no condition")?.1.into())
}

/// Checks lines of `select list => result`. A result of `error: words` needs those words.
async fn check(run: impl AsyncFn(&str) -> Outcome<String>, cases: &str) {
    let mut faults = Vec::new();
    for case in cases.lines().filter(|line| !line.is_empty()) {
        let (select, expected) = case.rsplit_once(" => ").expect("a case has a result");
        match (run(&format!("SELECT {select}")).await, expected.strip_prefix("error: ")) {
            (Ok(actual), None) if actual == expected => {}
            (Err(error), Some(words)) if error.to_string().contains(words) => {}
            (Ok(actual), _) => faults.push(format!("{case}\n    gave {actual}")),
            (Err(error), _) => faults.push(format!("{case}\n    failed: {error}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn operators_give_hives_values() {
    check(rows, include_str!("cases/operators.txt")).await;
}

#[tokio::test]
async fn casts_give_hives_values() {
    check(rows, include_str!("cases/casts.txt")).await;
}

#[tokio::test]
async fn functions_give_hives_values() {
    check(rows, include_str!("cases/functions.txt")).await;
}

#[tokio::test]
async fn date_functions_give_hives_values() {
    check(rows, include_str!("cases/dates.txt")).await;
}

#[tokio::test]
async fn aggregates_give_hives_values() {
    check(rows, include_str!("cases/aggregates.txt")).await;
}

#[tokio::test]
async fn results_have_hives_types() {
    check(types, include_str!("cases/types.txt")).await;
}

#[tokio::test]
async fn conditions_leave_columns_bare() {
    check(condition, include_str!("cases/conditions.txt")).await;
}
