//! What a condition implies about single columns, which is what an index can judge.

use std::ops::Bound::{Excluded, Included, Unbounded};

use datafusion::common::DFSchema;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use tenon_storage::{Predicate, Statistics, Value, ValueFilter, Verdict, stored_as};

use super::expression::widened_column;

#[derive(Debug)]
pub(super) enum Bounds {
    Values(ValueFilter),
    IsNull(usize),
    All(Vec<Bounds>),
    Any(Vec<Bounds>),
    Unknown,
}

impl Bounds {
    pub fn of(condition: &Expr, schema: &DFSchema) -> Self {
        Self::try_of(condition, schema).unwrap_or(Self::Unknown)
    }

    fn try_of(condition: &Expr, schema: &DFSchema) -> Option<Self> {
        let column = |expr: &Expr| {
            widened_column(expr, schema)
                .filter(|at| stored_as(schema.field(*at).data_type()).is_some())
        };
        let is_true = |expr, truth| {
            Some(Self::Values(ValueFilter::one_of(column(expr)?, [Value::Int(truth)])))
        };
        Some(match condition {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::And | Operator::Or),
                right,
            }) => {
                let parts = vec![Self::of(left, schema), Self::of(right, schema)];
                if *op == Operator::And { Self::All(parts) } else { Self::Any(parts) }
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match literal(left) {
                Some(value) => Self::comparison(column(right)?, op.swap()?, value)?,
                None => Self::comparison(column(left)?, *op, literal(right)?)?,
            },
            Expr::InList(test) if !test.negated => {
                let values = test.list.iter().map(literal).collect::<Option<Vec<_>>>()?;
                Self::Values(ValueFilter::one_of(column(&test.expr)?, values))
            }
            Expr::Like(like)
                if !like.negated && !like.case_insensitive && like.escape_char.is_none() =>
            {
                let pattern = like.pattern.as_literal()?.try_as_str()??;
                let prefix = pattern.split(['%', '_', '\\']).next()?;
                // No text has this byte, so it is above every text with the prefix.
                let above = Value::Bytes([prefix.as_bytes(), &[0xff]].concat().into());
                let range = ValueFilter::within(column(&like.expr)?, prefix.into()..above);
                Self::All(vec![Self::Values(range), Self::Unknown])
            }
            Expr::IsNull(inner) => Self::IsNull(column(inner)?),
            Expr::IsNotNull(inner) => Self::Values(ValueFilter::within(column(inner)?, ..)),
            Expr::Column(_) => is_true(condition, 1)?,
            Expr::Not(inner) => is_true(inner, 0)?,
            _ => return None,
        })
    }

    fn comparison(column: usize, operator: Operator, value: Value) -> Option<Self> {
        let within = |range| Self::Values(ValueFilter::within(column, range));
        Some(match operator {
            _ if value.is_null() => return None,
            Operator::Eq | Operator::IsNotDistinctFrom => {
                Self::Values(ValueFilter::one_of(column, [value]))
            }
            Operator::NotEq => Self::Any(vec![
                within((Unbounded, Excluded(value.clone()))),
                within((Excluded(value), Unbounded)),
            ]),
            Operator::Lt => within((Unbounded, Excluded(value))),
            Operator::LtEq => within((Unbounded, Included(value))),
            Operator::Gt => within((Excluded(value), Unbounded)),
            Operator::GtEq => within((Included(value), Unbounded)),
            _ => return None,
        })
    }

    pub fn judge(&self, statistics: &[Statistics]) -> Verdict {
        let each =
            |parts: &'_ [Self]| Vec::from_iter(parts.iter().map(|part| part.judge(statistics)));
        match self {
            Self::Values(filter) => filter.judge(&statistics[filter.columns()[0]..]),
            Self::IsNull(column) if statistics[*column].nulls == 0 => Verdict::None,
            Self::IsNull(column) if statistics[*column].all_null() => Verdict::All,
            Self::All(parts) => each(parts).into_iter().fold(Verdict::All, Verdict::min),
            Self::Any(parts) => each(parts).into_iter().fold(Verdict::None, Verdict::max),
            Self::IsNull(_) | Self::Unknown => Verdict::Unknown,
        }
    }

    pub fn values_of(&self, column: usize) -> Option<Vec<Value>> {
        match self {
            Self::Values(filter) => filter.values_of(column),
            Self::IsNull(own) => (*own == column).then(|| vec![Value::Null]),
            Self::All(parts) => {
                parts.iter().filter_map(|part| part.values_of(column)).min_by_key(Vec::len)
            }
            Self::Any(parts) => Some(
                parts
                    .iter()
                    .map(|part| part.values_of(column))
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            ),
            Self::Unknown => None,
        }
    }
}

/// A literal as the index would hold it. NaN is left out, since DataFusion orders it by its sign.
fn literal(expr: &Expr) -> Option<Value> {
    let scalar = expr.as_literal()?;
    if let Some(text) = scalar.try_as_str() {
        return Some(text.map_or(Value::Null, Value::from));
    }
    stored_as(&scalar.data_type())?;
    Some(Value::at(&scalar.to_array().ok()?, 0))
        .filter(|value| !value.as_float().is_some_and(f64::is_nan))
}
