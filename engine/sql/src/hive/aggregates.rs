//! Hive's aggregates, in terms of DataFusion's.

use std::sync::Arc;

use arrow::array::{AsArray, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::is_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue, internal_err, plan_err};
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::functions_aggregate::approx_percentile_cont::approx_percentile_cont_udaf;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::percentile_cont::percentile_cont_udaf;
use datafusion::functions_aggregate::stddev::stddev_pop_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::functions_aggregate::variance::var_pop_udaf;
use datafusion::functions_nested::expr_fn::make_array;
use datafusion::logical_expr::expr::{
    AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::planner::{PlannerResult, RawAggregateExpr, RawWindowExpr};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Cast, Expr, Signature, TryCast, Volatility,
    WindowFunctionDefinition, lit, when,
};
use tenon_format::ColumnType;

use super::decimal;
use super::extremes::extremes;
use super::function::{ANY, DOUBLE, Param, fixed, function};
use super::functions::named_cast;
use super::kernel::kernel;

/// The aggregates that Hive has and DataFusion lacks, or means something else by.
pub fn all() -> impl Iterator<Item = Arc<AggregateUDF>> {
    let renamed = [
        Arc::unwrap_or_clone(var_pop_udaf()).with_aliases(["variance"]),
        Arc::unwrap_or_clone(stddev_pop_udaf()).with_aliases(["std", "stddev"]),
    ];
    let composed = ["collect_list", "collect_set", "percentile", "percentile_approx"]
        .map(|name| Composed { name, signature: Signature::variadic_any(Volatility::Immutable) });
    renamed.into_iter().chain(extremes()).chain(composed.map(AggregateUDF::from)).map(Arc::new)
}

/// The name of an aggregate that [`Call::compose`] replaces as soon as it is planned.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Composed {
    name: &'static str,
    signature: Signature,
}

impl AggregateUDFImpl for Composed {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("{} was not replaced", self.name)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("{} was not replaced", self.name)
    }
}

/// Plans an aggregate over groups.
pub fn plan_aggregate(mut raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
    raw.args = convert_args(raw.func.name(), raw.args)?;
    let RawAggregateExpr { func, args, distinct, filter, order_by, null_treatment } = raw.clone();
    let composed = Call { func, args, distinct, null_treatment }.compose(|call| {
        let Call { func, args, distinct, null_treatment: nulls } = call;
        let (filter, order_by) = (filter.clone(), order_by.clone());
        let call = AggregateFunction::new_udf(func, args, distinct, filter, order_by, nulls);
        Expr::AggregateFunction(call)
    })?;
    Ok(composed.map_or(PlannerResult::Original(raw), PlannerResult::Planned))
}

/// Plans an aggregate over a window.
pub fn plan_window(mut raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
    raw.args = convert_args(raw.func_def.name(), raw.args)?;
    raw.partition_by = raw.partition_by.into_iter().map(name_casts).collect::<Result<_>>()?;
    // A second argument says whether to skip NULLs, and DataFusion would pay it no heed.
    if let ("first_value" | "last_value", [_, rest @ ..]) =
        (raw.func_def.name(), raw.args.as_slice())
    {
        match rest {
            [] | [Expr::Literal(ScalarValue::Boolean(Some(false)), _)] => {}
            [Expr::Literal(ScalarValue::Boolean(Some(true)), _)] => {
                raw.null_treatment = Some(NullTreatment::IgnoreNulls);
            }
            _ => {
                return plan_err!("{} takes a value, then true to skip NULLs", raw.func_def.name());
            }
        }
        raw.args.truncate(1);
    }
    let WindowFunctionDefinition::AggregateUDF(func) = raw.func_def.clone() else {
        return Ok(PlannerResult::Original(raw));
    };
    let RawWindowExpr { distinct, null_treatment, .. } = raw;
    let composed =
        Call { func, args: raw.args.clone(), distinct, null_treatment }.compose(|call| {
            let RawWindowExpr { partition_by, order_by, window_frame, filter, .. } = raw.clone();
            let Call { func, args, distinct, null_treatment } = call;
            let params = WindowFunctionParams {
                args,
                partition_by,
                order_by,
                window_frame,
                filter,
                null_treatment,
                distinct,
            };
            Expr::from(WindowFunction { fun: func.into(), params })
        })?;
    Ok(composed.map_or(PlannerResult::Original(raw), PlannerResult::Planned))
}

/// Lets the aggregates of numbers read text, as DOUBLE.
fn convert_args(aggregate: &str, args: Vec<Expr>) -> Result<Vec<Expr>> {
    let convert = |arg| {
        let arg = name_casts(arg)?;
        Ok(match aggregate {
            "sum" | "avg" => converted("number", &[ANY], arg),
            "var" | "var_pop" | "stddev" | "stddev_pop" | "covar_pop" | "covar_samp" | "corr" => {
                converted("double", &[DOUBLE], arg)
            }
            _ => arg,
        })
    };
    args.into_iter().map(convert).collect()
}

/// The argument as `params` converts it, and as a DOUBLE if it is then text or a bare NULL.
fn converted(name: &'static str, params: &'static [Param], arg: Expr) -> Expr {
    let conversion = function(name, params).expands(|args| {
        let [arg] = fixed(args)?;
        Ok(if arg.is_text() || arg.data_type.is_null() { arg.number()?.expr } else { arg.expr })
    });
    conversion.call(vec![arg])
}

/// DataFusion tells aggregates apart by names that leave casts out, so that `max(k)` and
/// `max(CAST(k AS INT))` would clash. This puts each cast's type into the name.
fn name_casts(arg: Expr) -> Result<Expr> {
    let named = arg.transform_up(|expr| {
        let (Expr::TryCast(TryCast { field, .. }) | Expr::Cast(Cast { field, .. })) = &expr else {
            return Ok(Transformed::no(expr));
        };
        let Some(to) = ColumnType::of_field(field) else { return Ok(Transformed::no(expr)) };
        Ok(Transformed::yes(named_cast().call(vec![expr, lit(to.to_string())])))
    })?;
    Ok(named.data)
}

/// What a call of an aggregate has, whether over groups or over a window.
#[derive(Clone)]
struct Call {
    func: Arc<AggregateUDF>,
    args: Vec<Expr>,
    distinct: bool,
    null_treatment: Option<NullTreatment>,
}

impl Call {
    /// The expression for an aggregate that DataFusion lacks. `finish` adds the other clauses.
    fn compose(self, finish: impl Fn(Call) -> Expr) -> Result<Option<Expr>> {
        let name = self.func.name();
        Ok(Some(match (name, self.args.as_slice()) {
            ("collect_list" | "collect_set", [_]) => empty_if_null(finish(Call {
                func: array_agg_udaf(),
                distinct: self.distinct || name == "collect_set",
                null_treatment: Some(NullTreatment::IgnoreNulls),
                ..self.clone()
            })),
            ("percentile", [value, fractions, rest @ ..])
            | ("percentile_approx", [value, fractions, rest @ ..])
                if rest.len() <= usize::from(name == "percentile_approx") =>
            {
                let exact = name == "percentile";
                let func =
                    if exact { percentile_cont_udaf() } else { approx_percentile_cont_udaf() };
                let at = |fraction: &Expr| {
                    let doubles =
                        [value, fraction].map(|arg| converted("double", &[DOUBLE], arg.clone()));
                    let args = doubles.into_iter().chain(rest.iter().cloned()).collect();
                    finish(Call { func: Arc::clone(&func), args, ..self.clone() })
                };
                match fractions {
                    Expr::ScalarFunction(list) if matches!(list.name(), "array" | "make_array") => {
                        make_array(list.args.iter().map(at).collect())
                    }
                    _ => at(fractions),
                }
            }
            ("avg", [_]) => {
                let parts = [Arc::clone(&self.func), sum_udaf(), count_udaf()];
                rounded_average(parts.map(|func| finish(Call { func, ..self.clone() })))
            }
            ("count", [_, _, ..]) if self.distinct => {
                let complete = conjunction(self.args.iter().cloned().map(Expr::is_not_null));
                let row = when(complete.unwrap_or(lit(true)), r#struct(self.args.clone())).end()?;
                finish(Call { args: vec![row], ..self.clone() })
            }
            ("collect_list" | "collect_set", _) => return plan_err!("{name} takes 1 argument"),
            ("percentile" | "percentile_approx", _) => {
                return plan_err!("{name} takes a value and a fraction, as in {name}(x, 0.5)");
            }
            _ => return Ok(None),
        }))
    }
}

/// DataFusion's average of a DECIMAL drops digits, so that one comes from the sum and the count.
/// The optimizer removes whichever aggregates go unused.
fn rounded_average(average_sum_and_count: [Expr; 3]) -> Expr {
    let rounded = function("average", &[ANY, ANY, ANY]).expands(|args| {
        let [average, sum, count] = fixed(args)?;
        Ok(match average.column_type() {
            Some(result @ ColumnType::Decimal { .. }) => decimal::average(sum, count, result),
            _ => average.expr,
        })
    });
    rounded.call(average_sum_and_count.into())
}

/// Collecting no values gives an empty array, where DataFusion gives NULL.
fn empty_if_null(collected: Expr) -> Expr {
    let or_empty = function("or_empty", &[ANY]).expands(|args| {
        let [lists] = fixed(args)?;
        Ok(kernel("or_empty", lists.data_type, vec![lists.expr], |batch| {
            let lists = &batch.arrays[0];
            let (element, _, values, _) = lists.as_list::<i32>().clone().into_parts();
            let empty = ListArray::try_new(element, OffsetBuffer::new_zeroed(1), values, None)?;
            Ok(zip(&is_null(lists)?, &arrow::array::Scalar::new(empty), lists)?)
        }))
    });
    or_empty.call(vec![collected])
}
