//! The hooks by which DataFusion's SQL planner leaves operators and types to Hive's rules.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawWindowExpr, TypePlanner,
};
use datafusion::logical_expr::{Expr, Operator};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, CharacterLength, ExactNumberInfo};
use tenon_format::ColumnType;

use super::arithmetic::{arithmetic, arithmetic_with_fraction};
use super::cast::target_field;
use super::compare::compare;
use super::function::{ANY, Function, fixed, function};
use super::operand::Operand;
use super::{aggregates, functions};

/// The name of the call that stands for `=`.
pub const EQUALS: &str = "=";

type Rule = fn(Operand, Operator, Operand) -> Result<Expr>;

/// `left = right`, as a query writes it.
pub fn equals(left: Expr, right: Expr) -> Expr {
    pending(EQUALS, Operator::Eq, compare).call(vec![left, right])
}

/// An operator that waits for its operands' true types.
fn pending(name: &'static str, operator: Operator, rule: Rule) -> Function {
    function(name, &[ANY, ANY]).expands(move |args| {
        let [left, right] = fixed(args)?;
        rule(left, operator, right)
    })
}

#[derive(Debug)]
pub struct HivePlanner;

impl ExprPlanner for HivePlanner {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator as Sql;
        // Later, a literal may be what is left of a CAST to DOUBLE.
        let is_fraction = |expr| matches!(expr, &Expr::Literal(ScalarValue::Float64(_), _));
        let arithmetic: Rule = match is_fraction(&raw.left) || is_fraction(&raw.right) {
            true => arithmetic_with_fraction,
            false => arithmetic,
        };
        let (name, operator, rule): (_, _, Rule) = match raw.op {
            Sql::Plus => ("+", Operator::Plus, arithmetic),
            Sql::Minus => ("-", Operator::Minus, arithmetic),
            Sql::Multiply => ("*", Operator::Multiply, arithmetic),
            Sql::Divide => ("/", Operator::Divide, arithmetic),
            Sql::Modulo => ("%", Operator::Modulo, arithmetic),
            Sql::MyIntegerDivide | Sql::DuckIntegerDivide => {
                ("div", Operator::IntegerDivide, arithmetic)
            }
            Sql::Eq => (EQUALS, Operator::Eq, compare),
            Sql::NotEq => ("<>", Operator::NotEq, compare),
            Sql::Lt => ("<", Operator::Lt, compare),
            Sql::LtEq => ("<=", Operator::LtEq, compare),
            Sql::Gt => (">", Operator::Gt, compare),
            Sql::GtEq => (">=", Operator::GtEq, compare),
            Sql::Spaceship => ("<=>", Operator::IsNotDistinctFrom, compare),
            Sql::StringConcat => {
                let concat = functions::concat().call(vec![raw.left, raw.right]);
                return Ok(PlannerResult::Planned(concat));
            }
            _ => return Ok(PlannerResult::Original(raw)),
        };
        Ok(PlannerResult::Planned(pending(name, operator, rule).call(vec![raw.left, raw.right])))
    }

    fn plan_substring(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(functions::substr("substr").call(args)))
    }

    fn plan_aggregate(&self, raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        aggregates::plan_aggregate(raw)
    }

    fn plan_window(&self, raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        aggregates::plan_window(raw)
    }
}

impl TypePlanner for HivePlanner {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        let Some(column_type) = column_type(sql_type) else { return Ok(None) };
        let checked = column_type.checked().map_err(|error| plan_datafusion_err!("{error}"))?;
        Ok(Some(Arc::new(target_field(checked))))
    }
}

/// The Hive type that a CAST names. A parameter that is too large stays so, to be refused.
fn column_type(sql_type: &ast::DataType) -> Option<ColumnType> {
    use ast::DataType as Sql;
    let characters = |length: &u64| u32::try_from(*length).unwrap_or(u32::MAX);
    Some(match sql_type {
        Sql::Boolean | Sql::Bool => ColumnType::Boolean,
        Sql::TinyInt(_) => ColumnType::TinyInt,
        Sql::SmallInt(_) => ColumnType::SmallInt,
        Sql::Int(_) | Sql::Integer(_) => ColumnType::Int,
        Sql::BigInt(_) => ColumnType::BigInt,
        Sql::Float(_) | Sql::Real => ColumnType::Float,
        Sql::Double(ExactNumberInfo::None) | Sql::DoublePrecision => ColumnType::Double,
        Sql::Decimal(digits) | Sql::Numeric(digits) | Sql::Dec(digits) => {
            let (precision, scale) = match *digits {
                ExactNumberInfo::None => (10, 0),
                ExactNumberInfo::Precision(precision) => (precision, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
            };
            ColumnType::Decimal {
                precision: precision.try_into().unwrap_or(u8::MAX),
                scale: scale.try_into().unwrap_or(u8::MAX),
            }
        }
        Sql::Varchar(Some(CharacterLength::IntegerLength { length, .. })) => {
            ColumnType::Varchar(characters(length))
        }
        Sql::Char(Some(CharacterLength::IntegerLength { length, .. })) => {
            ColumnType::Char(characters(length))
        }
        Sql::String(_) | Sql::Text | Sql::Varchar(None) => ColumnType::String,
        Sql::Binary(None) => ColumnType::Binary,
        Sql::Date => ColumnType::Date,
        Sql::Timestamp(None, ast::TimezoneInfo::None) => ColumnType::Timestamp,
        _ => return None,
    })
}
