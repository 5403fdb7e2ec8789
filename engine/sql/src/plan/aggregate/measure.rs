//! One aggregate function, and its running values.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::{Accumulator, EmitTo, Expr, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use tenon_storage::{Chunk, Value, stored_as};

use crate::plan::Across;

#[derive(Clone)]
pub(super) struct Measure {
    pub function: Arc<AggregateFunctionExpr>,
    pub arguments: Vec<Argument>,
}

#[derive(Clone)]
pub(super) enum Argument {
    Column(usize),
    /// Some functions need a constant to stay one, as a percentile does its fraction.
    Constant(Arc<dyn PhysicalExpr>),
}

impl Measure {
    /// Adds the call's arguments to the columns that the aggregate reads.
    pub fn new(call: &Expr, function: Arc<AggregateFunctionExpr>, columns: &mut Vec<Expr>) -> Self {
        let written = match call.clone().unalias_nested().data {
            Expr::AggregateFunction(call) => call.params.args,
            _ => Vec::new(),
        };
        let argument = |(written, physical): (Expr, Arc<dyn PhysicalExpr>)| {
            if written.as_literal().is_some() {
                return Argument::Constant(physical);
            }
            Argument::Column(columns.iter().position(|known| *known == written).unwrap_or_else(
                || {
                    columns.push(written);
                    columns.len() - 1
                },
            ))
        };
        Self {
            arguments: written.into_iter().zip(function.expressions()).map(argument).collect(),
            function,
        }
    }

    /// For a count, the column whose NULLs it leaves out, if any.
    pub fn counted(&self) -> Option<Option<usize>> {
        let is_value = |constant: &Arc<dyn PhysicalExpr>| {
            matches!(constant.nullable(&arrow::datatypes::Schema::empty()), Ok(false))
        };
        match &self.arguments[..] {
            _ if self.function.fun().name() != "count" => None,
            [Argument::Column(column)] => Some(Some(*column)),
            [Argument::Constant(constant)] if is_value(constant) => Some(None),
            _ => None,
        }
    }

    /// Whether this is a min or a max that no value of the chunk can beat, as its page's bounds show.
    pub fn is_unmoved_by(&self, chunk: &Chunk, total: &mut dyn Accumulator) -> Result<bool> {
        let (name @ ("min" | "max"), [Argument::Column(column)]) =
            (self.function.fun().name(), &self.arguments[..])
        else {
            return Ok(false);
        };
        let Some(bounds) = chunk.bounds(*column).across()? else { return Ok(false) };
        let so_far = total.evaluate()?.to_array()?;
        // Bounds do not tell the two zeros apart.
        if stored_as(so_far.data_type()).is_none()
            || so_far.data_type().is_floating()
            || so_far.is_null(0)
        {
            return Ok(false);
        }
        let so_far = Value::at(&so_far, 0);
        Ok(if name == "min" {
            bounds.min >= Some(so_far)
        } else {
            bounds.max.is_some_and(|max| max <= so_far)
        })
    }

    /// Whether it can keep a value for each of many groups.
    pub fn has_groups(&self) -> bool {
        self.function.groups_accumulator_supported()
    }

    /// The same function, with its arguments taken from where `column` says.
    pub fn reading(
        &self,
        column: impl Fn(usize) -> Arc<dyn PhysicalExpr>,
        input: &SchemaRef,
    ) -> Result<Arc<AggregateFunctionExpr>> {
        let argument = |argument: &Argument| match argument {
            Argument::Column(at) => column(*at),
            Argument::Constant(constant) => constant.clone(),
        };
        let function = AggregateExprBuilder::new(
            Arc::new(self.function.fun().clone()),
            self.arguments.iter().map(argument).collect(),
        );
        let function = function.schema(input.clone()).alias(self.function.name());
        function.with_ignore_nulls(self.function.ignore_nulls()).build().map(Arc::new)
    }

    pub fn values(&self, chunk: &Chunk) -> Result<Vec<ArrayRef>> {
        let values = |argument: &Argument| match argument {
            Argument::Column(column) => chunk.array(*column).across(),
            Argument::Constant(constant) => {
                let no_columns =
                    chunk.to_batch(&Arc::new(arrow::datatypes::Schema::empty())).across()?;
                constant.evaluate(&no_columns)?.into_array(chunk.len())
            }
        };
        self.arguments.iter().map(values).collect()
    }

    pub fn totals(&self) -> Result<Totals> {
        Ok(match self.counted() {
            Some(column) => Totals::Counts { column, counts: Vec::new() },
            None => Totals::Other(self.clone(), self.function.create_groups_accumulator()?),
        })
    }
}

/// A measure's value so far for each group.
pub(super) enum Totals {
    /// A count needs to know only which rows are NULL, so it decodes nothing.
    Counts {
        column: Option<usize>,
        counts: Vec<i64>,
    },
    Other(Measure, Box<dyn GroupsAccumulator>),
}

impl Totals {
    pub fn update(&mut self, chunk: &Chunk, group_of_row: &[usize], groups: usize) -> Result<()> {
        match self {
            Self::Other(measure, totals) => {
                totals.update_batch(&measure.values(chunk)?, group_of_row, None, groups)
            }
            Self::Counts { column, counts } => {
                counts.resize(groups, 0);
                group_of_row.iter().for_each(|group| counts[*group] += 1);
                if let Some(nulls) =
                    column.map(|column| chunk.nulls(column)).transpose().across()?.flatten()
                {
                    (!nulls.inner()).set_indices().for_each(|row| counts[group_of_row[row]] -= 1);
                }
                Ok(())
            }
        }
    }

    /// Takes the final values of some groups.
    pub fn values(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        match self {
            Self::Counts { counts, .. } => {
                Ok(Arc::new(Int64Array::from(groups.take_needed(counts))))
            }
            Self::Other(_, totals) => totals.evaluate(groups),
        }
    }

    /// Takes the partial states of all groups.
    pub fn states(&mut self) -> Result<Vec<ArrayRef>> {
        match self {
            Self::Counts { .. } => Ok(vec![self.values(EmitTo::All)?]),
            Self::Other(_, totals) => totals.state(EmitTo::All),
        }
    }

    /// The partial states of rows that are each a group by themselves.
    pub fn states_of_rows(&self, chunk: &Chunk) -> Result<Vec<ArrayRef>> {
        match self {
            Self::Other(measure, totals) => totals.convert_to_state(&measure.values(chunk)?, None),
            Self::Counts { column, .. } => {
                let mut alone = Self::Counts { column: *column, counts: Vec::new() };
                alone.update(chunk, &Vec::from_iter(0..chunk.len()), chunk.len())?;
                alone.states()
            }
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Counts { counts, .. } => size_of_val(&counts[..]),
            Self::Other(_, totals) => totals.size(),
        }
    }
}
