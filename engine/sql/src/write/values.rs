//! INSERT ... VALUES, without a plan for the literals.
//!
//! Each value is converted to its column's type by itself, so `(1), ('x')` fills a STRING column
//! and a long decimal never passes through a DOUBLE.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray, RecordBatch, StringViewArray,
    new_empty_array,
};
use arrow::compute::interleave;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{self, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, Expr, SelectItem, SetExpr, UnaryOperator};
use tenon_hiveql::{Query, Statement};
use tenon_storage::{Column, ColumnType};
use tenon_text::convert;

use super::target::TableWrite;
use crate::query::Planner;
use crate::session::lock;
use crate::{Error, Result};

/// How many expressions are planned as one query. Planning slows with the square of this.
const PLANNED_AT_ONCE: usize = 64;

// The arrays into which a column's values are gathered. One for each expression follows them.
const NULLS: usize = 0;
const BOOLEANS: usize = 1;
const INTEGERS: usize = 2;
const DOUBLES: usize = 3;
const TEXTS: usize = 4;

type Row = ast::Parens<Vec<Expr>>;

/// The rows of a query that is nothing but VALUES.
pub fn rows_of(query: &Query) -> Option<&[Row]> {
    let ast::Query { with, order_by, limit_clause, body, .. } = &*query.ast;
    let is_bare = with.is_none() && order_by.is_none() && limit_clause.is_none();
    match &**body {
        SetExpr::Values(values) if is_bare => Some(&values.rows),
        _ => None,
    }
}

/// The rows, in the types of the columns that they fill.
pub fn evaluate(planner: &Planner, rows: &[Row], write: &TableWrite) -> Result<RecordBatch> {
    write.check_width(rows.first().map_or(0, |row| row.content.len()))?;
    let columns = write.filled_columns().enumerate().map(|(at, column)| {
        let mut cells = Cells::default();
        rows.iter().for_each(|row| cells.push(&row.content[at], column.column_type));
        Ok((&column.name, cells.into_array(planner, column, write.lenient)?))
    });
    Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
}

/// One column's values, gathered by kind so that each kind is converted as one array.
#[derive(Default)]
struct Cells<'a> {
    /// For each row, its array and its place there.
    places: Vec<(usize, usize)>,
    booleans: Vec<bool>,
    integers: Vec<i64>,
    doubles: Vec<f64>,
    texts: Vec<Cow<'a, str>>,
    expressions: Vec<&'a Expr>,
}

impl<'a> Cells<'a> {
    fn push(&mut self, cell: &'a Expr, to: ColumnType) {
        fn add<T>(array: usize, values: &mut Vec<T>, value: T) -> (usize, usize) {
            values.push(value);
            (array, values.len() - 1)
        }
        let (sign, unsigned) = match cell {
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => (-1, &**expr),
            _ => (1, cell),
        };
        let literal = if let Expr::Value(literal) = unsigned { Some(&literal.value) } else { None };
        let place = match (literal, sign) {
            (Some(ast::Value::Null), _) => (NULLS, 0),
            (Some(ast::Value::Boolean(value)), 1) => add(BOOLEANS, &mut self.booleans, *value),
            (Some(ast::Value::Number(digits, _)), _) if let Ok(value) = digits.parse::<i64>() => {
                add(INTEGERS, &mut self.integers, sign * value)
            }
            (Some(ast::Value::Number(digits, _)), _)
                if matches!(to, ColumnType::Decimal { .. }) =>
            {
                let text = if sign < 0 { format!("-{digits}").into() } else { digits.into() };
                add(TEXTS, &mut self.texts, text)
            }
            (Some(ast::Value::Number(digits, _)), _)
                if let Some(value) = digits.parse::<f64>().ok().filter(|_| is_double(digits)) =>
            {
                add(DOUBLES, &mut self.doubles, sign as f64 * value)
            }
            (Some(ast::Value::SingleQuotedString(text)), 1) => {
                add(TEXTS, &mut self.texts, text.into())
            }
            _ => {
                self.expressions.push(cell);
                (TEXTS + self.expressions.len(), 0)
            }
        };
        self.places.push(place);
    }

    fn into_array(self, planner: &Planner, column: &Column, lenient: bool) -> Result<ArrayRef> {
        let mut arrays: Vec<ArrayRef> = vec![
            Arc::new(NullArray::new(1)),
            Arc::new(BooleanArray::from(self.booleans)),
            Arc::new(Int64Array::from(self.integers)),
            Arc::new(Float64Array::from(self.doubles)),
            Arc::new(StringViewArray::from_iter_values(self.texts)),
        ];
        for expressions in self.expressions.chunks(PLANNED_AT_ONCE) {
            arrays.extend(compute(planner, expressions)?);
        }
        let converted = arrays.iter().map(|array| match array.is_empty() {
            true => Ok(new_empty_array(&column.column_type.data_type())),
            false => convert(array, &column.name, column.column_type, lenient),
        });
        let converted = converted.collect::<Result<Vec<_>, _>>()?;
        Ok(interleave(&Vec::from_iter(converted.iter().map(AsRef::as_ref)), &self.places)?)
    }
}

fn is_double(digits: &str) -> bool {
    digits.contains(['.', 'e', 'E'])
}

/// The value of each expression, as an array of one.
fn compute(planner: &Planner, expressions: &[&Expr]) -> Result<Vec<ArrayRef>> {
    let plan = planner.logical(select(expressions)?)?;
    if let Some(constants) = constants(planner, &plan) {
        return Ok(constants);
    }
    let columns = Mutex::new(Vec::new());
    planner.physical(&plan)?.drain(planner.context.activity, |row| {
        lock(&columns).extend(row.columns().iter().filter(|array| !array.is_empty()).cloned());
        Ok(())
    })?;
    Ok(std::mem::take(&mut lock(&columns)))
}

/// A plan's one row, if folding constants is enough to find it.
fn constants(planner: &Planner, plan: &LogicalPlan) -> Option<Vec<ArrayRef>> {
    let (simplifier, no_columns) = (planner.simplifier(), DFSchema::empty());
    let fold = |expr: logical_expr::Expr| {
        let coerced = simplifier.coerce(expr.unalias(), &no_columns).ok()?;
        simplifier.simplify(coerced).ok()?.as_literal()?.to_array().ok()
    };
    plan.expressions().into_iter().map(fold).collect()
}

/// `SELECT` with these expressions and no table.
fn select(expressions: &[&Expr]) -> Result<Query> {
    let Statement::Query(mut query) = tenon_hiveql::parse("SELECT NULL")? else {
        return Err(Error::Engine("SELECT is not a query".into()));
    };
    if let SetExpr::Select(select) = &mut *query.ast.body {
        let item = |(at, expr): (usize, &&Expr)| SelectItem::ExprWithAlias {
            expr: (*expr).clone(),
            alias: format!("_c{at}").as_str().into(),
        };
        select.projection = expressions.iter().enumerate().map(item).collect();
    }
    Ok(query)
}
