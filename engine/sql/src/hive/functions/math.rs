//! Functions of numbers.

use std::f64::consts::{E, LN_2};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::Float64Array;
use arrow::datatypes::{DataType, Field, Float64Type};
use datafusion::common::{Result, plan_err};
use datafusion::functions::math;
use datafusion::logical_expr::{Expr, Operator, lit};
use tenon_format::ColumnType;

use crate::hive::arithmetic::numeric;
use crate::hive::function::{ANY, DOUBLE, Function, NUMBER, fixed, function};
use crate::hive::kernel::Kernel;
use crate::hive::operand::{Operand, type_name};

/// The name that `rand` has in a plan if it was given a seed.
pub const SEEDED_RAND: &str = "seeded_rand";

pub fn all() -> Vec<Function> {
    vec![
        function("abs", &[NUMBER]).calls(math::abs),
        function("positive", &[ANY]).expands(|mut args| signed(args.remove(0))),
        function("negative", &[ANY]).expands(|mut args| Ok(-signed(args.remove(0))?)),
        function("e", &[]).expands(|_| Ok(lit(E))),
        function("mod", &[NUMBER, NUMBER]).expands(|args| {
            let [value, modulus] = fixed(args)?;
            Ok(numeric(value, Operator::Modulo, modulus)?.expr)
        }),
        function("pmod", &[NUMBER, NUMBER]).expands(|args| {
            let [value, modulus] = fixed(args)?;
            let remainder = numeric(value, Operator::Modulo, modulus.clone())?;
            let shifted = numeric(remainder, Operator::Plus, modulus.clone())?;
            Ok(numeric(shifted, Operator::Modulo, modulus)?.expr)
        }),
        unary("sign", |x| Some(if x == 0.0 { 0.0 } else { x.signum() })),
        unary("sqrt", |x| (x >= 0.0 || x.is_nan()).then(|| x.sqrt())),
        unary("cbrt", |x| Some(x.cbrt())),
        unary("exp", |x| Some(x.exp())),
        unary("ln", ln),
        unary("log2", |x| Some(ln(x)? / LN_2)),
        unary("log10", |x| ln(x).map(|_| x.log10())),
        unary("sin", |x| Some(x.sin())),
        unary("cos", |x| Some(x.cos())),
        unary("tan", |x| Some(x.tan())),
        unary("asin", |x| Some(x.asin())),
        unary("acos", |x| Some(x.acos())),
        unary("atan", |x| Some(x.atan())),
        unary("degrees", |x| Some(x.to_degrees())),
        unary("radians", |x| Some(x.to_radians())),
        function("pow power", &[DOUBLE, DOUBLE]).runs(ColumnType::Double, |batch| {
            let (base, exponent) = (batch.double(0), batch.double(1));
            batch.map::<Float64Array, _>(|row| {
                Some(one_nan(base.get(row)?.powf(exponent.get(row)?)))
            })
        }),
        function("log", &[DOUBLE, DOUBLE]).at_least(1).runs(ColumnType::Double, |batch| {
            let last = batch.arrays.len() - 1;
            let (base, value) = (batch.double(0), batch.double(last));
            batch.map::<Float64Array, _>(|row| {
                let base = if last == 0 { E } else { base.get(row).filter(|&base| base > 1.0)? };
                Some(ln(value.get(row)?)? / base.ln())
            })
        }),
        function("rand", &[ANY]).at_least(0).volatile().expands(rand),
    ]
}

/// What a sign applies to: an interval, or else a number.
fn signed(value: Operand) -> Result<Expr> {
    match &value.data_type {
        DataType::Interval(_) | DataType::Duration(_) => Ok(value.expr),
        other if other.is_numeric() || other.is_null() || value.is_text() => {
            Ok(value.number()?.expr)
        }
        other => plan_err!("a sign needs a number or an interval, not {}", type_name(other)),
    }
}

fn unary(
    name: &'static str,
    of: impl Fn(f64) -> Option<f64> + Copy + Send + Sync + 'static,
) -> Function {
    function(name, &[DOUBLE]).runs(ColumnType::Double, move |batch| {
        Ok(Arc::new(batch.double(0).0.unary_opt::<_, Float64Type>(|x| of(x).map(one_nan))))
    })
}

/// Arrow compares NaNs by their bits, and the processor makes them with either sign.
fn one_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

fn ln(value: f64) -> Option<f64> {
    (value > 0.0 || value.is_nan()).then(|| value.ln())
}

/// The sequence of `java.util.Random`, so that a seed gives the numbers that it gives in Hive.
fn rand(args: Vec<Operand>) -> Result<Expr> {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    const MASK: u64 = (1 << 48) - 1;
    let seed = match args.first().map(Operand::integer_literal) {
        None => RandomState::new().hash_one(()),
        Some(Some(seed)) => seed as u64,
        Some(None) => return plan_err!("the seed of rand must be an integer literal"),
    };
    let shared = AtomicU64::new((seed ^ MULTIPLIER) & MASK);
    let step = |state: u64| state.wrapping_mul(MULTIPLIER).wrapping_add(0xB) & MASK;
    let result = Field::new(
        if args.is_empty() { "rand" } else { SEEDED_RAND },
        ColumnType::Double.data_type(),
        true,
    );
    let kernel = Kernel::new(result, move |batch| {
        // Threads share one sequence, so each claims its stretch before it draws from it.
        let skip = |state| (0..2 * batch.rows).fold(state, |state, _| step(state));
        let mut state = shared.update(Ordering::Relaxed, Ordering::Relaxed, skip);
        let mut bits = |count: u32| {
            state = step(state);
            state >> (48 - count)
        };
        batch.map::<Float64Array, _>(|_| {
            Some((bits(26) << 27 | bits(27)) as f64 / (1_u64 << 53) as f64)
        })
    });
    Ok(kernel.volatile().call(vec![]))
}
