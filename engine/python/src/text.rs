//! Checking another library's strings. pyarrow reads any bytes from a file as a string, and a table
//! that took them could never be read again.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tenon_sql::{Error, Result};

pub fn check_text(batch: &RecordBatch) -> Result<()> {
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if is_text(array.data_type()) && !is_utf8(array)? {
            return Err(Error::Invalid(format!(
                "column {} has text that is not UTF-8. Decode it, or cast it to binary",
                field.name()
            )));
        }
    }
    Ok(())
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        DataType::RunEndEncoded(_, values) => is_text(values.data_type()),
        other => other.is_string(),
    }
}

/// Looks at the rows alone. Arrow's own check reads all of a buffer for each slice of it.
fn is_utf8(array: &ArrayRef) -> Result<bool> {
    let bytes = cast(&cast(array, &DataType::Utf8View)?, &DataType::BinaryView)?;
    let mut values = bytes.as_binary_view().iter().flatten();
    Ok(values.all(|value| value.is_ascii() || str::from_utf8(value).is_ok()))
}
