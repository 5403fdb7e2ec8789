//! From key columns to [`Keys`].

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, Int64Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Int32Type, SchemaRef};
use arrow::row::{RowConverter, SortField};
use tenon_storage::{Chunk, Error, Result, Value, as_binary, ordered_ints, stored_as};

use super::{Halves, Keys};
use crate::{KeyPair, Side};

/// Encodes one list of key pairs, for either input.
pub(crate) struct KeyEncoder {
    pub keys: Vec<KeyPair>,
    /// The type in which each pair is compared.
    pub types: Vec<DataType>,
    descending: Vec<bool>,
    form: Form,
}

enum Form {
    /// One column of up to 32 bits.
    Narrow,
    /// Columns of up to 64 bits in all, packed from the high end.
    Wide,
    /// Two such groups of columns, of which the first has this many.
    Long(usize),
    /// One ascending string, used where it lies.
    Strings,
    /// Anything else, in Arrow's row format.
    Rows(RowConverter),
}

impl KeyEncoder {
    /// Keys past the end of `descending` ascend.
    pub fn new(keys: &[KeyPair], descending: &[bool], inputs: &[SchemaRef; 2]) -> Result<Self> {
        let types = keys.iter().map(|key| common_type(key, inputs)).collect::<Result<Vec<_>>>()?;
        let descending: Vec<_> =
            (0..keys.len()).map(|key| descending.get(key) == Some(&true)).collect();
        let null_safe = keys.iter().any(|key| key.null_safe);
        let total_bits = |types: &[DataType]| types.iter().map(bits).sum::<Option<usize>>();
        let fits = |types: &[DataType]| total_bits(types).is_some_and(|bits| bits <= 64);
        let halves = (1..types.len()).rfind(|high| fits(&types[..*high]) && fits(&types[*high..]));
        let form = match (&types[..], total_bits(&types)) {
            ([_], Some(..=32)) if !null_safe => Form::Narrow,
            (_, Some(..=64)) if !null_safe => Form::Wide,
            _ if !null_safe && let Some(high) = halves => Form::Long(high),
            ([DataType::Utf8View | DataType::BinaryView], _) if !null_safe && !descending[0] => {
                Form::Strings
            }
            _ => {
                let field = |(of, descending): (&DataType, &bool)| {
                    let of = if of.is_floating() { DataType::Int64 } else { of.clone() };
                    SortField::new_with_options(of, SortOptions::new(*descending, !descending))
                };
                Form::Rows(RowConverter::new(types.iter().zip(&descending).map(field).collect())?)
            }
        };
        Ok(Self { keys: keys.to_vec(), types, descending, form })
    }

    /// Decodes one side's key columns.
    pub fn columns(&self, side: Side, rows: &Chunk) -> Result<Vec<ArrayRef>> {
        rows.arrays(self.keys.iter().map(|key| key.columns[side]))
    }

    /// Which rows can match at all, unless all can. The others have a NULL under `=`.
    pub fn matchable(&self, columns: &[ArrayRef]) -> Option<NullBuffer> {
        let strict = columns.iter().zip(&self.keys).filter(|(_, key)| !key.null_safe);
        let all =
            strict.fold(None, |all, (column, _)| NullBuffer::union(all.as_ref(), column.nulls()));
        all.filter(|all| all.null_count() > 0)
    }

    /// A key for each row. Those of rows that cannot match mean nothing.
    pub fn encode(&self, columns: &[ArrayRef]) -> Result<Keys> {
        let (first, descending) = (&columns[0], self.descending[0]);
        Ok(match &self.form {
            Form::Narrow => {
                let ints = cast(first, &DataType::Int32)?;
                Keys::Narrow(flipped(ints.as_primitive::<Int32Type>().values().clone(), descending))
            }
            Form::Wide => Keys::Wide(self.pack(columns, 0..columns.len())?),
            Form::Long(high) => Keys::Long(Halves {
                high: self.pack(columns, 0..*high)?,
                low: self.pack(columns, *high..columns.len())?,
            }),
            Form::Strings => Keys::Bytes(as_binary(first).into()),
            Form::Rows(converter) => {
                let comparable = |(column, of): (&ArrayRef, &DataType)| match of.is_floating() {
                    true => Ok(Arc::new(Int64Array::new(
                        ordered_ints(column)?,
                        column.nulls().cloned(),
                    )) as _),
                    false => Ok(cast(column, of)?),
                };
                let columns =
                    columns.iter().zip(&self.types).map(comparable).collect::<Result<Vec<_>>>()?;
                Keys::Bytes(
                    BinaryViewArray::from(&converter.convert_columns(&columns)?.try_into_binary()?)
                        .into(),
                )
            }
        })
    }

    /// The first column's value in a key, if the key alone tells it.
    pub fn leading_value(&self, keys: &Keys, at: usize) -> Option<Value> {
        let int = match keys {
            Keys::Narrow(keys) => keys[at].into(),
            Keys::Wide(keys) if self.keys.len() == 1 && !self.types[0].is_floating() => keys[at],
            _ => return None,
        };
        Some(Value::Int(if self.descending[0] { !int } else { int }.into()))
    }

    fn pack(&self, columns: &[ArrayRef], which: Range<usize>) -> Result<ScalarBuffer<i64>> {
        let ints =
            |at: usize| ordered_ints(&columns[at]).map(|ints| flipped(ints, self.descending[at]));
        let mut packed = ints(which.start)?;
        for at in which.skip(1) {
            // A signed low part shifts every key with the same high part alike, so order is kept.
            let (low, bits) = (ints(at)?, bits(&self.types[at]).unwrap_or(0));
            let join = |(high, low): (&i64, &i64)| (high << bits) | (low + (1 << (bits - 1)));
            packed = packed.iter().zip(&low).map(join).collect::<Vec<_>>().into();
        }
        Ok(packed)
    }
}

/// Reverses the order of integers, if `descending`.
fn flipped<T>(ints: ScalarBuffer<T>, descending: bool) -> ScalarBuffer<T>
where
    T: arrow::datatypes::ArrowNativeType + std::ops::Not<Output = T>,
{
    if descending { ints.iter().map(|int| !*int).collect::<Vec<_>>().into() } else { ints }
}

/// The width of a type as a signed integer.
fn bits(of: &DataType) -> Option<usize> {
    match of {
        DataType::Boolean => Some(8),
        DataType::Float32 => Some(64),
        _ => of.primitive_width().map(|bytes| 8 * bytes),
    }
}

fn common_type(key: &KeyPair, inputs: &[SchemaRef; 2]) -> Result<DataType> {
    let fields = Side::BOTH.map(|side| inputs[side].field(key.columns[side]));
    let [left, right] = fields.map(|field| field.data_type());
    let storable = stored_as(left).is_some();
    if left.is_signed_integer() && right.is_signed_integer() {
        Ok(std::cmp::max_by_key(left, right, |of| of.primitive_width()).clone())
    } else if left == right && storable {
        Ok(left.clone())
    } else {
        let [a, b] = fields.map(|field| field.name());
        Err(Error::Invalid(format!(
            "the join keys {a} ({left}) and {b} ({right}) cannot be compared"
        )))
    }
}
