//! SQL expressions as storage's predicates and computed columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use tenon_storage::{Expression, Predicate, Statistics, Value, Verdict, pack, stored_as};

use super::Across;
use super::bounds::Bounds;
use super::same_text::quick_equality;
use super::two_numbers::quick_choice;

/// The positions in a schema of the columns that some expressions read, in order.
pub(super) fn columns_of<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    schema: &DFSchema,
) -> Result<Vec<usize>> {
    let columns = exprs.into_iter().flat_map(Expr::column_refs);
    let positions = columns.map(|column| schema.index_of_column(column));
    Ok(positions.collect::<Result<BTreeSet<_>>>()?.into_iter().collect())
}

/// The column that an expression is, but for its name and for a cast to a wider integer.
pub(super) fn widened_column(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    let (inner, to) = match expr {
        Expr::Column(column) => return schema.maybe_index_of_column(column),
        Expr::Alias(alias) => return widened_column(&alias.expr, schema),
        Expr::Cast(cast) => (&cast.expr, cast.field.data_type()),
        _ => return None,
    };
    widened_column(inner, schema).filter(|column| {
        let from = schema.field(*column).data_type();
        from.is_signed_integer()
            && to.is_signed_integer()
            && from.primitive_width() <= to.primitive_width()
    })
}

/// The column that an expression is, but for its name.
pub(super) fn bare_column(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Column(column) => schema.maybe_index_of_column(column),
        Expr::Alias(alias) => bare_column(&alias.expr, schema),
        _ => None,
    }
}

/// Turns logical expressions into ones that can run.
#[derive(Clone, Copy)]
pub(super) struct Compiler<'a> {
    pub properties: &'a ExecutionProps,
    pub planning: &'a PhysicalPlanningContext,
}

impl Compiler<'_> {
    /// `position` says where each column of `schema` will be when the expression runs.
    pub fn compile(
        self,
        expr: &Expr,
        schema: &DFSchema,
        position: impl Fn(usize) -> usize,
    ) -> Result<Compiled> {
        let read = columns_of([expr], schema)?;
        let field = |column: &usize| {
            let (qualifier, field) = schema.qualified_field(*column);
            (qualifier.cloned(), Arc::new(field.as_ref().clone().with_nullable(true)))
        };
        let own =
            DFSchema::new_with_metadata(read.iter().map(field).collect(), Default::default())?;
        Ok(Compiled {
            physical: create_physical_expr(
                &quickened(expr.clone(), &own)?,
                &own,
                self.properties,
                self.planning,
            )?,
            bounds: Bounds::of(expr, &own),
            columns: read.into_iter().map(position).collect(),
            schema: own.inner().clone(),
            is_volatile: expr.is_volatile(),
        })
    }

    pub fn predicate(
        self,
        expr: &Expr,
        schema: &DFSchema,
        position: impl Fn(usize) -> usize,
    ) -> Result<Arc<dyn Predicate>> {
        Ok(match super::relations::bucket_sample(expr, schema, &position) {
            Some(sample) => Arc::new(sample),
            None => Arc::new(self.compile(expr, schema, position)?),
        })
    }
}

/// The expression with Tenon's own kernels in place of those of Arrow's that they beat.
fn quickened(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let replace = |part| {
        let quicker = quick_equality(&part, schema).or_else(|| quick_choice(&part));
        Ok(quicker.map_or(Transformed::no(part), Transformed::yes))
    };
    Ok(expr.transform_up(replace)?.data)
}

/// The rows in which a condition is neither false nor NULL.
pub(super) fn true_rows(condition: &dyn Array) -> Result<BooleanBuffer, ArrowError> {
    let truths = cast(condition, &DataType::Boolean)?;
    let values = truths.as_boolean().values();
    Ok(truths.nulls().map_or_else(|| values.clone(), |known| values & known.inner()))
}

/// An expression over only the columns that it reads.
#[derive(Debug)]
pub(super) struct Compiled {
    physical: Arc<dyn PhysicalExpr>,
    schema: SchemaRef,
    columns: Vec<usize>,
    bounds: Bounds,
    is_volatile: bool,
}

impl Expression for Compiled {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> tenon_storage::Result<ArrayRef> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), columns.to_vec(), &options)?;
        self.physical.evaluate(&batch).and_then(|value| value.into_array(rows)).across()
    }
}

impl Predicate for Compiled {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> tenon_storage::Result<BooleanBuffer> {
        Ok(true_rows(&Expression::evaluate(self, columns, rows)?)?)
    }

    fn is_deterministic(&self) -> bool {
        !self.is_volatile
    }

    fn judge(&self, statistics: &[Statistics]) -> Verdict {
        self.bounds.judge(statistics)
    }

    fn values_of(&self, column: usize) -> Option<Vec<Value>> {
        self.bounds.values_of(self.columns.iter().position(|own| *own == column)?)
    }
}

/// A join key of any type, in one that the joins can compare.
#[derive(Debug)]
pub(super) struct Comparable(pub Compiled);

impl Comparable {
    pub fn data_type(of: &DataType) -> DataType {
        match of {
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            _ if stored_as(of).is_some() => of.clone(),
            _ => DataType::BinaryView,
        }
    }
}

impl Expression for Comparable {
    fn columns(&self) -> &[usize] {
        &self.0.columns
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> tenon_storage::Result<ArrayRef> {
        let keys = Expression::evaluate(&self.0, columns, rows)?;
        match Self::data_type(keys.data_type()) {
            same if same == *keys.data_type() => Ok(keys),
            DataType::BinaryView => pack(&keys),
            text => Ok(cast(&keys, &text)?),
        }
    }
}
