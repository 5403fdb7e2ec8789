//! Expressions with their types, and the type in which several of them meet.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::binary::type_union_resolution;
use datafusion::logical_expr::{Expr, ExprSchemable};
use tenon_format::ColumnType;

use super::cast::cast;
use super::decimal::Digits;

/// An expression and its type.
#[derive(Clone)]
pub struct Operand {
    pub expr: Expr,
    pub data_type: DataType,
    /// The VARCHAR or CHAR that the text is declared as, which Arrow's type does not tell.
    pub bounded: Option<ColumnType>,
}

impl Operand {
    pub fn new(expr: Expr, schema: &DFSchema) -> Result<Self> {
        let mut operand = Self { data_type: expr.get_type(schema)?, expr, bounded: None };
        if operand.is_text() {
            let declared = ColumnType::of_field(&operand.expr.to_field(schema)?.1);
            operand.bounded = declared.filter(|&declared| declared != ColumnType::String);
        }
        Ok(operand)
    }

    /// A literal.
    pub fn constant(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        Self { data_type: value.data_type(), expr: Expr::Literal(value, None), bounded: None }
    }

    /// An expression that is known to have this type.
    pub fn typed(expr: Expr, column_type: ColumnType) -> Self {
        Self { expr, data_type: column_type.data_type(), bounded: None }
    }

    /// The Hive type, unless this is a bare NULL, an interval or a collection.
    pub fn column_type(&self) -> Option<ColumnType> {
        ColumnType::of_data_type(&self.data_type)
    }

    pub fn is_text(&self) -> bool {
        self.column_type() == Some(ColumnType::String)
    }

    /// The value, if this is a literal.
    pub fn literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// The value, if this is an integer literal.
    pub fn integer_literal(&self) -> Option<i64> {
        match self.literal()? {
            ScalarValue::Int32(value) => value.map(i64::from),
            ScalarValue::Int64(value) => *value,
            _ => None,
        }
    }

    /// Converts as CAST does.
    pub fn cast(self, to: ColumnType) -> Result<Self> {
        Ok(Self::typed(cast(self, to)?, to))
    }

    /// Converts to any Arrow type: as CAST does if Hive has the type, else as DataFusion does.
    pub fn convert(self, to: &DataType) -> Result<Expr> {
        match ColumnType::of_data_type(to) {
            _ if self.data_type == *to => Ok(self.expr),
            Some(column_type) if column_type.data_type() == *to => cast(self, column_type),
            _ => Ok(datafusion::logical_expr::cast(self.expr, to.clone())),
        }
    }

    /// Converts to a number: a number stays as it is, and anything else becomes a DOUBLE.
    pub fn number(self) -> Result<Self> {
        let to = self.column_type().filter(|&own| is_number(own));
        self.cast(to.unwrap_or(ColumnType::Double))
    }
}

/// The expressions of some operands.
pub fn exprs(operands: impl IntoIterator<Item = Operand>) -> Vec<Expr> {
    operands.into_iter().map(|operand| operand.expr).collect()
}

pub fn is_integer(column_type: ColumnType) -> bool {
    column_type.data_type().is_integer()
}

pub fn is_number(column_type: ColumnType) -> bool {
    column_type.data_type().is_numeric()
}

/// The narrowest type that holds numbers of both types.
pub fn wider_number(left: ColumnType, right: ColumnType) -> ColumnType {
    use ColumnType::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
    match (left, right, Digits::of(left).zip(Digits::of(right))) {
        (Decimal { .. }, _, Some((left, right))) | (_, Decimal { .. }, Some((left, right))) => {
            left.union(right).column_type()
        }
        (Decimal { .. }, ..) | (_, Decimal { .. }, _) => Double,
        _ => [Double, Float, BigInt, Int, SmallInt]
            .into_iter()
            .find(|wide| [left, right].contains(wide))
            .unwrap_or(TinyInt),
    }
}

/// The type of a result that comes from any of several branches, as in CASE or UNION.
pub fn common_type<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<DataType> {
    types.into_iter().try_fold(DataType::Null, |left, right| {
        common_pair(&left, right).ok_or_else(|| {
            let (left, right) = (type_name(&left), type_name(right));
            plan_datafusion_err!("{left} and {right} have no common type: CAST one to the other")
        })
    })
}

fn common_pair(left: &DataType, right: &DataType) -> Option<DataType> {
    use ColumnType::{Date, String, Timestamp};
    if left == right || right.is_null() {
        return Some(left.clone());
    }
    if left.is_null() {
        return Some(right.clone());
    }
    let common = match (ColumnType::of_data_type(left), ColumnType::of_data_type(right)) {
        (None, None) => return type_union_resolution(&[left.clone(), right.clone()]),
        (Some(left), Some(right)) if left == right => left,
        (Some(left), Some(right)) if is_number(left) && is_number(right) => {
            wider_number(left, right)
        }
        (Some(String), Some(_)) | (Some(_), Some(String)) => String,
        (Some(Date), Some(Timestamp)) | (Some(Timestamp), Some(Date)) => Timestamp,
        _ => return None,
    };
    Some(common.data_type())
}

/// Converts branches to their common type.
pub fn to_common_type(branches: Vec<Operand>) -> Result<Vec<Expr>> {
    let common = common_type(branches.iter().map(|branch| &branch.data_type))?;
    branches.into_iter().map(|branch| branch.convert(&common)).collect()
}

/// A type as Hive names it, for messages.
pub fn type_name(data_type: &DataType) -> String {
    match (ColumnType::of_data_type(data_type), data_type) {
        (Some(column_type), _) => column_type.to_string(),
        (_, DataType::List(element)) => format!("array<{}>", type_name(element.data_type())),
        (_, DataType::Null) => "void".into(),
        (_, DataType::Map(..)) => "map".into(),
        (_, DataType::Struct(_)) => "struct".into(),
        (_, DataType::Interval(_) | DataType::Duration(_)) => "interval".into(),
        (_, other) => other.to_string().to_lowercase(),
    }
}
