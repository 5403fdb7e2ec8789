//! Functions that choose among their arguments.

use datafusion::common::{Result, ScalarValue};
use datafusion::functions::core::expr_fn::{coalesce, greatest, least};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Operator, lit, when};

use crate::hive::compare::compare;
use crate::hive::function::{ANY, BOOLEAN, Function, fixed, function};
use crate::hive::operand::{Operand, common_type, to_common_type};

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
        function("coalesce nvl ifnull", &[ANY]).variadic().expands(|args| {
            let untyped = args.iter().all(|arg| arg.data_type.is_null());
            Ok(if untyped { lit(ScalarValue::Null) } else { coalesce(to_common_type(args)?) })
        }),
        function("isnull", &[ANY]).expands(|mut args| Ok(args.remove(0).expr.is_null())),
        function("isnotnull", &[ANY]).expands(|mut args| Ok(args.remove(0).expr.is_not_null())),
        function("greatest", &[ANY, ANY]).variadic().expands(|args| unless_null(greatest, args)),
        function("least", &[ANY, ANY]).variadic().expands(|args| unless_null(least, args)),
    ]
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
