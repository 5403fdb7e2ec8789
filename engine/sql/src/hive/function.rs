//! How a Hive function is declared: its parameters, and what a call of it expands to.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{DFSchema, Result, ScalarValue, internal_err, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};
use tenon_format::ColumnType;

use super::kernel::{Batch, kernel};
use super::operand::{Operand, exprs};

/// What an argument is converted to before a function sees it.
#[derive(Clone, Copy)]
pub enum Param {
    /// The argument as it is.
    Any,
    /// A number of any type.
    Number,
    /// This type, as CAST gives it.
    Of(ColumnType),
}

pub const ANY: Param = Param::Any;
pub const NUMBER: Param = Param::Number;
pub const BOOLEAN: Param = Param::Of(ColumnType::Boolean);
pub const INT: Param = Param::Of(ColumnType::Int);
pub const BIGINT: Param = Param::Of(ColumnType::BigInt);
pub const DOUBLE: Param = Param::Of(ColumnType::Double);
pub const STRING: Param = Param::Of(ColumnType::String);
pub const BINARY: Param = Param::Of(ColumnType::Binary);
pub const DATE: Param = Param::Of(ColumnType::Date);
pub const TIMESTAMP: Param = Param::Of(ColumnType::Timestamp);

type Expand = dyn Fn(Vec<Operand>) -> Result<Expr> + Send + Sync;

/// A function that lacks only its body.
#[derive(Clone)]
pub struct Declaration {
    names: &'static str,
    params: &'static [Param],
    arity: RangeInclusive<usize>,
    last_default: Option<ScalarValue>,
    volatility: Volatility,
}

/// Declares a function under one name, or several with spaces between.
pub fn function(names: &'static str, params: &'static [Param]) -> Declaration {
    let arity = params.len()..=params.len();
    Declaration { names, params, arity, last_default: None, volatility: Volatility::Immutable }
}

impl Declaration {
    /// Lets a call stop after this many arguments.
    pub fn at_least(self, required: usize) -> Self {
        Self { arity: required..=*self.arity.end(), ..self }
    }

    /// Lets a call leave out the last argument, which then has this value.
    pub fn default(self, value: impl Into<ScalarValue>) -> Self {
        let required = self.params.len() - 1;
        Self { last_default: Some(value.into()), ..self.at_least(required) }
    }

    /// Lets a call repeat the last argument.
    pub fn variadic(self) -> Self {
        Self { arity: *self.arity.start()..=usize::MAX, ..self }
    }

    /// States that calls with the same arguments differ.
    pub fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    /// Defines the function by an expression over its converted arguments.
    pub fn expands(
        self,
        expand: impl Fn(Vec<Operand>) -> Result<Expr> + Send + Sync + 'static,
    ) -> Function {
        let signature = Signature::user_defined(self.volatility);
        Function { declaration: self, signature, expand: Arc::new(expand) }
    }

    /// Defines the function as one of DataFusion's.
    pub fn calls(self, builtin: fn() -> Arc<ScalarUDF>) -> Function {
        self.expands(move |args| Ok(builtin().call(exprs(args))))
    }

    /// Defines the function by a kernel.
    pub fn runs(
        self,
        returns: ColumnType,
        run: impl Fn(&Batch) -> Result<ArrayRef> + Copy + Send + Sync + 'static,
    ) -> Function {
        let name = self.names.split(' ').next().unwrap_or_default();
        self.expands(move |args| Ok(kernel(name, returns.data_type(), exprs(args), run)))
    }
}

/// A Hive function or operator. A call of it never runs: it is expanded first.
#[derive(Clone)]
pub struct Function {
    declaration: Declaration,
    signature: Signature,
    expand: Arc<Expand>,
}

impl Function {
    /// The function that an expression calls, if it is one of these.
    pub fn called_by(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    /// A copy for each of the function's names.
    pub fn under_each_name(self) -> impl Iterator<Item = Arc<ScalarUDF>> {
        self.declaration.names.split(' ').map(move |name| {
            let mut named = self.clone();
            named.declaration.names = name;
            Arc::new(named.into())
        })
    }

    pub fn call(self, args: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(args)
    }

    /// The expression that computes a call.
    pub fn expand(&self, args: Vec<Expr>, schema: &DFSchema) -> Result<Expr> {
        let Declaration { params, last_default, .. } = &self.declaration;
        self.check_arity(args.len())?;
        let default = last_default.clone().filter(|_| args.len() < params.len());
        let given = args.into_iter().map(|arg| Operand::new(arg, schema));
        let converted =
            given.chain(default.map(Operand::constant).map(Ok)).enumerate().map(|(index, arg)| {
                match params[index.min(params.len() - 1)] {
                    Param::Any => arg,
                    Param::Number => arg?.number(),
                    Param::Of(column_type) => arg?.cast(column_type),
                }
            });
        (self.expand)(converted.collect::<Result<_>>()?)
    }

    fn check_arity(&self, given: usize) -> Result<()> {
        let arity = &self.declaration.arity;
        let expected = match (*arity.start(), *arity.end()) {
            _ if arity.contains(&given) => return Ok(()),
            (1, 1) => "1 argument".into(),
            (least, usize::MAX) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        plan_err!("{} takes {expected}, not {given}", self.name())
    }

    /// The type of the expansion, given a stand-in for each argument.
    fn result_type(&self, args: impl Iterator<Item = Expr>) -> Result<DataType> {
        let schema = DFSchema::empty();
        self.expand(args.collect(), &schema)?.get_type(&schema)
    }
}

/// The arguments of a function that takes exactly `N`.
pub fn fixed<const N: usize>(args: Vec<Operand>) -> Result<[Operand; N]> {
    args.try_into().or_else(|_| internal_err!("a function's body expects {N} arguments"))
}

/// A value of which only the type is known.
fn unknown(data_type: &DataType) -> Expr {
    Expr::ScalarVariable(Arc::new(Field::new("", data_type.clone(), true)), vec![])
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.declaration.names
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.result_type(types.iter().map(unknown))
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let args = call.arg_fields.iter().zip(call.scalar_arguments).map(|(field, literal)| {
            literal.map_or_else(|| unknown(field.data_type()), |v| Expr::Literal(v.clone(), None))
        });
        Ok(Arc::new(Field::new(self.name(), self.result_type(args)?, true)))
    }

    /// Expands the calls that are computed while planning, such as a table function's arguments.
    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.expand(args, context.schema()).map(ExprSimplifyResult::Simplified)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("a call of {} was not expanded", self.name())
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
