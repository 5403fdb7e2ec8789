//! A result as a stream of Arrow's C interface, which any library may read on any thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tenon_sql::Error;

use crate::failure::{Failure, Result, exception, fault};
use crate::rows::{Reader, Shared};
use crate::wait::Waiter;

static STREAMS: AtomicUsize = AtomicUsize::new(0);

/// The schema of a result whose reader asks for no other.
pub fn offered(schema: &Schema, views: bool) -> Schema {
    let offer = |field: &FieldRef| if views { field.clone() } else { without_views(field) };
    Schema::new(Vec::from_iter(schema.fields().iter().map(offer)))
}

fn without_views(field: &FieldRef) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(element) => DataType::List(without_views(element)),
        DataType::LargeList(element) => DataType::LargeList(without_views(element)),
        DataType::Struct(members) => DataType::Struct(members.iter().map(without_views).collect()),
        DataType::Map(entry, is_sorted) => DataType::Map(without_views(entry), *is_sorted),
        other => other.clone(),
    }))
}

pub fn schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(schema).map_err(exception)?;
    PyCapsule::new_with_value(py, schema, c"arrow_schema")
}

pub fn stream(py: Python, shared: Shared, schema: Schema) -> PyResult<Bound<PyCapsule>> {
    // The interface's names end at a NUL, and Arrow panics on one.
    if schema.fields().iter().any(|field| field.name().contains('\0')) {
        return Err(exception(Error::invalid("a column's name holds a NUL; rename it with AS")));
    }
    let reader = Reader::Stream(STREAMS.fetch_add(1, Ordering::Relaxed));
    let stream = Stream { shared, reader, schema: Arc::new(schema), waiter: Waiter::new() };
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(stream)),
        c"arrow_array_stream",
    )
}

struct Stream {
    shared: Shared,
    reader: Reader,
    schema: SchemaRef,
    waiter: Waiter,
}

impl Stream {
    fn batch(&mut self) -> Result<Option<RecordBatch>> {
        let next = self.shared.with(self.reader, |batches| {
            batches.await_rows(1, &mut self.waiter)?;
            Ok(batches.ready.pop_front())
        });
        let Some(batch) = next? else { return Ok(None) };
        let strict = CastOptions { safe: false, ..Default::default() };
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(array, to)| cast_with_options(array, to.data_type(), &strict));
        let columns = columns.collect::<std::result::Result<_, _>>()?;
        Ok(Some(RecordBatch::try_new(self.schema.clone(), columns)?))
    }
}

impl Iterator for Stream {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    /// This is called from C, where a panic or a NUL in an error's text would end the process.
    fn next(&mut self) -> Option<Self::Item> {
        let next = catch_unwind(AssertUnwindSafe(|| self.batch()));
        let next = next.unwrap_or_else(|_| Err(fault().into())).map_err(|failure| {
            let error = match failure {
                Failure::Statement(error) => error,
                Failure::Signal(raised) => {
                    Python::try_attach(|py| interrupt_again(py, raised));
                    Error::Cancelled
                }
            };
            ArrowError::ExternalError(error.to_string().replace('\0', "\\0").into())
        });
        next.transpose()
    }
}

/// The reader will raise an error of its own, and a program that catches it must still stop.
fn interrupt_again(py: Python, raised: PyErr) -> PyResult<()> {
    if raised.is_instance_of::<PyKeyboardInterrupt>(py) {
        py.import("_thread")?.call_method0("interrupt_main")?;
    }
    Ok(())
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.shared.give_up(Some(self.reader));
    }
}
