//! Functions that run on Arrow arrays, and typed access to their arguments.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayAccessor, ArrayRef, AsArray, BinaryViewArray, ListArray, PrimitiveArray,
    StringViewArray, StringViewBuilder,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, FieldRef, Float64Type, Int32Type, Int64Type,
};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

type Run = dyn Fn(&Batch) -> Result<ArrayRef> + Send + Sync;

/// A function whose arguments already have the types that it reads.
///
/// Kernels with the same name and result type are taken to compute the same.
pub struct Kernel {
    result: FieldRef,
    signature: Signature,
    run: Box<Run>,
}

impl Kernel {
    /// A kernel with the name and type of `result`.
    pub fn new(
        result: Field,
        run: impl Fn(&Batch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let signature = Signature::user_defined(Volatility::Immutable);
        Self { result: Arc::new(result), signature, run: Box::new(run) }
    }

    /// Makes the kernel run for every row, even when its arguments are constant.
    pub fn volatile(mut self) -> Self {
        self.signature.volatility = Volatility::Volatile;
        self
    }

    pub fn call(self, args: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(args)
    }
}

/// A call of a new kernel.
pub fn kernel(
    name: &str,
    returns: DataType,
    args: Vec<Expr>,
    run: impl Fn(&Batch) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expr {
    Kernel::new(Field::new(name, returns, true), run).call(args)
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        self.result.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&self.result))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constant = self.signature.volatility == Volatility::Immutable
            && call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let arrays = call.args.into_iter().map(|arg| arg.into_array(1)).collect::<Result<_>>()?;
        let rows = if constant { 1 } else { call.number_rows };
        let result = (self.run)(&Batch { arrays, rows })?;
        Ok(if constant { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.result == other.result
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A kernel's arguments for some rows.
pub struct Batch {
    /// One array for each argument. A constant's holds a single value.
    pub arrays: Vec<ArrayRef>,
    pub rows: usize,
}

impl Batch {
    /// The arguments with a value for every row, constants too.
    pub fn columns(&self) -> Result<Vec<ArrayRef>> {
        let column = |array: &ArrayRef| match array.len() == self.rows {
            true => Ok(Arc::clone(array)),
            false => ScalarValue::try_from_array(array, 0)?.to_array_of_size(self.rows),
        };
        self.arrays.iter().map(column).collect()
    }

    pub fn text(&self, index: usize) -> Argument<&StringViewArray> {
        Argument(self.arrays[index].as_string_view())
    }

    pub fn binary(&self, index: usize) -> Argument<&BinaryViewArray> {
        Argument(self.arrays[index].as_binary_view())
    }

    pub fn list(&self, index: usize) -> Argument<&ListArray> {
        Argument(self.arrays[index].as_list())
    }

    pub fn primitive<T: ArrowPrimitiveType>(&self, index: usize) -> Argument<&PrimitiveArray<T>> {
        Argument(self.arrays[index].as_primitive())
    }

    pub fn int(&self, index: usize) -> Argument<&PrimitiveArray<Int32Type>> {
        self.primitive(index)
    }

    pub fn bigint(&self, index: usize) -> Argument<&PrimitiveArray<Int64Type>> {
        self.primitive(index)
    }

    pub fn double(&self, index: usize) -> Argument<&PrimitiveArray<Float64Type>> {
        self.primitive(index)
    }

    /// A text argument such as a pattern, compiled once if it is constant.
    pub fn compiled<T>(
        &self,
        index: usize,
        compile: impl Fn(&str) -> Result<T>,
    ) -> Result<Compiled<T>> {
        let texts = self.arrays[index].as_string_view().iter();
        texts.map(|text| text.map(&compile).transpose()).collect::<Result<_>>().map(Compiled)
    }

    /// The array of each row's value, where `None` is NULL.
    pub fn map<A, T>(&self, value: impl FnMut(usize) -> Option<T>) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        Ok(Arc::new((0..self.rows).map(value).collect::<A>()))
    }

    /// The array of what each row writes into an empty string, where `None` is NULL.
    pub fn write(
        &self,
        mut write: impl FnMut(usize, &mut String) -> Option<()>,
    ) -> Result<ArrayRef> {
        let mut texts = StringViewBuilder::with_capacity(self.rows);
        let mut text = String::new();
        for row in 0..self.rows {
            text.clear();
            match write(row, &mut text) {
                Some(()) => texts.try_append_value(&text)?,
                None => texts.append_null(),
            }
        }
        Ok(Arc::new(texts.finish()))
    }
}

/// One argument's values.
pub struct Argument<A>(pub A);

impl<A: ArrayAccessor> Argument<A> {
    /// Where a row's value is in the array, unless it is NULL.
    #[inline]
    pub fn position(&self, row: usize) -> Option<usize> {
        Some(position(row, self.0.len())).filter(|&position| self.0.is_valid(position))
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<A::Item> {
        self.position(row).map(|position| self.0.value(position))
    }
}

/// One text argument's compiled values.
pub struct Compiled<T>(Vec<Option<T>>);

impl<T> Compiled<T> {
    pub fn get(&self, row: usize) -> Option<&T> {
        self.0[position(row, self.0.len())].as_ref()
    }
}

/// A constant's single value stands for every row.
#[inline]
fn position(row: usize, values: usize) -> usize {
    if values == 1 { 0 } else { row }
}
