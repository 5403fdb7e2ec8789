//! Single values, as they appear in statistics, sort keys and partitions.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, Float32Array, Float64Array,
    PrimitiveArray, StringViewArray,
};
use arrow_schema::DataType;
use bytes::Bytes;

use crate::ColumnType;

/// One value of a column, ordered as files are sorted: NULL first, the two zeros equal, and
/// every NaN equal and last.
#[derive(Clone, Debug)]
pub enum Value {
    /// NULL.
    Null,
    /// An integer, a boolean as 0 or 1, a decimal without its point, a date or a timestamp.
    Int(i128),
    /// A FLOAT or a DOUBLE.
    Float(f64),
    /// Text or binary.
    Bytes(Bytes),
}

impl Value {
    /// The value in a row of an array.
    ///
    /// # Panics
    /// If the array's type is not that of a [`ColumnType`].
    pub fn at(array: &dyn Array, row: usize) -> Self {
        fn int<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, row: usize) -> Value {
            Value::Int(array.as_primitive::<T>().value(row).into())
        }
        if array.is_null(row) {
            return Self::Null;
        }
        match array.data_type() {
            DataType::Boolean => Self::Int(array.as_boolean().value(row).into()),
            DataType::Int8 => int::<Int8Type>(array, row),
            DataType::Int16 => int::<Int16Type>(array, row),
            DataType::Int32 => int::<Int32Type>(array, row),
            DataType::Int64 => int::<Int64Type>(array, row),
            DataType::Date32 => int::<Date32Type>(array, row),
            DataType::Timestamp(..) => int::<TimestampMicrosecondType>(array, row),
            DataType::Decimal128(..) => int::<Decimal128Type>(array, row),
            DataType::Float32 => Self::Float(array.as_primitive::<Float32Type>().value(row).into()),
            DataType::Float64 => Self::Float(array.as_primitive::<Float64Type>().value(row)),
            DataType::Utf8View => array.as_string_view().value(row).into(),
            DataType::BinaryView => {
                Self::Bytes(Bytes::copy_from_slice(array.as_binary_view().value(row)))
            }
            other => panic!("{other} is not the Arrow type of a column"),
        }
    }

    /// An array of these values. One that does not fit the type becomes NULL.
    pub fn array<'a>(of: ColumnType, values: impl IntoIterator<Item = &'a Self>) -> ArrayRef {
        fn ints<'a, T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
            of: ColumnType,
            values: impl Iterator<Item = &'a Value>,
        ) -> ArrayRef {
            let values = values.map(|value| value.as_int()?.try_into().ok());
            Arc::new(values.collect::<PrimitiveArray<T>>().with_data_type(of.data_type()))
        }
        let values = values.into_iter();
        match of {
            ColumnType::Boolean => {
                Arc::new(values.map(|value| Some(value.as_int()? != 0)).collect::<BooleanArray>())
            }
            ColumnType::TinyInt => ints::<Int8Type>(of, values),
            ColumnType::SmallInt => ints::<Int16Type>(of, values),
            ColumnType::Int => ints::<Int32Type>(of, values),
            ColumnType::BigInt => ints::<Int64Type>(of, values),
            ColumnType::Date => ints::<Date32Type>(of, values),
            ColumnType::Timestamp => ints::<TimestampMicrosecondType>(of, values),
            ColumnType::Decimal { .. } => ints::<Decimal128Type>(of, values),
            ColumnType::Float => Arc::new(Float32Array::from_iter(
                values.map(|value| Some(value.as_float()? as f32)),
            )),
            ColumnType::Double => Arc::new(Float64Array::from_iter(values.map(Self::as_float))),
            ColumnType::Binary => Arc::new(BinaryViewArray::from_iter(values.map(Self::as_bytes))),
            ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) => {
                let texts = values.map(|value| str::from_utf8(value.as_bytes()?).ok());
                Arc::new(StringViewArray::from_iter(texts))
            }
        }
    }

    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The number in an [`Int`](Self::Int).
    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The number in a [`Float`](Self::Float).
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { None }
    }

    /// The contents of [`Bytes`](Self::Bytes).
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(value) = self { Some(value) } else { None }
    }

    /// An integer that is ordered, and equal, as the float is.
    pub fn float_order(value: f64) -> i64 {
        // Adding zero turns -0.0 into 0.0.
        let bits = if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64;
        bits ^ ((bits >> 63) as u64 >> 1) as i64
    }

    fn comparable(&self) -> (u8, i128, &[u8]) {
        match self {
            Self::Null => (0, 0, &[]),
            Self::Int(value) => (1, *value, &[]),
            Self::Float(value) => (2, Self::float_order(*value).into(), &[]),
            Self::Bytes(value) => (3, 0, value),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.comparable().cmp(&other.comparable())
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.comparable() == other.comparable()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.comparable().hash(state);
    }
}
