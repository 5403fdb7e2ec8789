//! Functions that choose among their arguments.

use datafusion::common::{Result, ScalarValue};
use datafusion::functions::core::coalesce::CoalesceFunc;
use datafusion::functions::core::expr_fn::{self, greatest, least};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Case, Expr, Operator, lit, when};
use tenon_hiveql::DISTRIBUTE_BY;

use crate::hive::compare::compare;
use crate::hive::function::{ANY, BOOLEAN, Function, INT, STRING, fixed, function};
use crate::hive::operand::{Operand, common_type, exprs, to_common_type};

pub fn all() -> Vec<Function> {
    vec![
        function("if", &[BOOLEAN, ANY, ANY]).expands(|args| {
            let [test, then, otherwise] = fixed(args)?;
            choose(test.expr, then, otherwise)
        }),
        function("nvl2", &[ANY, ANY, ANY]).expands(|args| {
            let [value, then, otherwise] = fixed(args)?;
            choose(value.expr.is_not_null(), then, otherwise)
        }),
        function("nullif", &[ANY, ANY]).expands(|args| {
            let [value, other] = fixed(args)?;
            let same = compare(value.clone(), Operator::Eq, other)?;
            choose(same, Operand::constant(ScalarValue::Null), value)
        }),
        coalesce(),
        named_cast(),
        function("elt", &[INT, STRING]).variadic().expands(|args| {
            let mut texts = exprs(args);
            let position = texts.remove(0);
            let arms =
                (1..).zip(texts).map(|(at, text)| (Box::new(lit::<i32>(at)), Box::new(text)));
            Ok(Expr::Case(Case::new(Some(Box::new(position)), arms.collect(), None)))
        }),
        function("field", &[ANY, ANY]).variadic().expands(|mut args| {
            let value = args.remove(0);
            let arms = (1..).zip(args).map(|(at, other)| {
                let same = compare(value.clone(), Operator::Eq, other)?;
                Ok((Box::new(same), Box::new(lit::<i32>(at))))
            });
            Ok(Expr::Case(Case::new(None, arms.collect::<Result<_>>()?, Some(Box::new(lit(0))))))
        }),
        // Planning drops the sort keys that call it.
        function(DISTRIBUTE_BY, &[ANY]).expands(|mut args| Ok(args.remove(0).expr)),
        function("isnull", &[ANY]).expands(|mut args| Ok(args.remove(0).expr.is_null())),
        function("isnotnull", &[ANY]).expands(|mut args| Ok(args.remove(0).expr.is_not_null())),
        function("greatest", &[ANY, ANY]).variadic().expands(|args| unless_null(greatest, args)),
        function("least", &[ANY, ANY]).variadic().expands(|args| unless_null(least, args)),
    ]
}

pub fn coalesce() -> Function {
    function("coalesce nvl ifnull", &[ANY]).variadic().expands(|args| {
        let untyped = args.iter().all(|arg| arg.data_type.is_null());
        if untyped {
            return Ok(lit(ScalarValue::Null));
        }
        // DataFusion writes each argument but the last out twice, so nested calls become one.
        let choices = to_common_type(args)?.into_iter().flat_map(|arg| match arg {
            Expr::ScalarFunction(inner) if is_coalesce(&inner) => inner.args,
            other => vec![other],
        });
        Ok(expr_fn::coalesce(choices.collect()))
    })
}

/// Whether a call is of DataFusion's `coalesce`, which Hive's expands to.
pub fn is_coalesce(call: &ScalarFunction) -> bool {
    call.func.inner().is::<CoalesceFunc>()
}

/// A cast and the name of its type, which is there only to be part of the expression's name.
pub fn named_cast() -> Function {
    function("cast", &[ANY, ANY]).expands(|mut args| Ok(args.remove(0).expr))
}

fn choose(test: Expr, then: Operand, otherwise: Operand) -> Result<Expr> {
    let common = common_type([&then.data_type, &otherwise.data_type])?;
    when(test, then.convert(&common)?).otherwise(otherwise.convert(&common)?)
}

/// The extreme of some values, or NULL if any is. Text among numbers is a number.
fn unless_null(extreme: fn(Vec<Expr>) -> Expr, mut values: Vec<Operand>) -> Result<Expr> {
    if values.iter().any(|value| value.data_type.is_numeric()) {
        let numbers = values.into_iter().map(|v| if v.is_text() { v.number() } else { Ok(v) });
        values = numbers.collect::<Result<_>>()?;
    }
    let values = to_common_type(values)?;
    let complete = conjunction(values.iter().cloned().map(Expr::is_not_null));
    when(complete.unwrap_or(lit(true)), extreme(values)).end()
}
