//! Columns of types that the format lacks, such as lists, as bytes. Only spills and join keys
//! hold them that way.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use tenon_format::ColumnType;

use crate::{Expression, Result};

/// The column type whose arrays are exactly of this Arrow type, if there is one.
pub fn stored_as(data_type: &DataType) -> Option<ColumnType> {
    ColumnType::of_data_type(data_type).filter(|of| of.data_type() == *data_type)
}

/// BINARY values that are equal where the array's are. NULL stays NULL.
pub fn pack(array: &ArrayRef) -> Result<ArrayRef> {
    let rows = converter(array.data_type())?.convert_columns(std::slice::from_ref(array))?;
    let (offsets, bytes, _) = rows.try_into_binary()?.into_parts();
    Ok(Arc::new(BinaryViewArray::from(&BinaryArray::new(offsets, bytes, array.logical_nulls()))))
}

/// Gives a packed column its type back.
#[derive(Debug)]
pub(super) struct Unpack {
    pub column: [usize; 1],
    pub data_type: DataType,
}

impl Expression for Unpack {
    fn columns(&self) -> &[usize] {
        &self.column
    }

    fn evaluate(&self, columns: &[ArrayRef], _rows: usize) -> Result<ArrayRef> {
        let converter = converter(&self.data_type)?;
        let null =
            converter.convert_columns(&[arrow::array::new_null_array(&self.data_type, 1)])?;
        let (parser, packed) = (converter.parser(), columns[0].as_binary_view().iter());
        let rows = packed.map(|bytes| bytes.map_or(null.row(0), |bytes| parser.parse(bytes)));
        Ok(converter.convert_rows(rows)?.remove(0))
    }
}

fn converter(data_type: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new(data_type.clone())])?)
}
