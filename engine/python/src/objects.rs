//! Arrow's values as Python's objects.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, UInt64Type};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDateTime, PyDelta, PyDict, PyList, PyTuple, PyTzInfo};
use tenon_sql::Printer;

use crate::failure::exception;

const SECONDS_PER_DAY: i64 = 86_400;

type Objects<'py> = PyResult<Vec<Bound<'py, PyAny>>>;

pub fn tuples<'py>(py: Python<'py>, batch: &RecordBatch) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let columns = of_each(py, batch.columns())?;
    let tuple = |row: usize| PyTuple::new(py, columns.iter().map(|column| &column[row]));
    (0..batch.num_rows()).map(tuple).collect()
}

fn of_each<'py>(py: Python<'py>, arrays: &[ArrayRef]) -> PyResult<Vec<Vec<Bound<'py, PyAny>>>> {
    arrays.iter().map(|array| objects(py, array)).collect()
}

fn objects<'py>(py: Python<'py>, array: &ArrayRef) -> Objects<'py> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let cast = |to| cast_with_options(array, &to, &strict).map_err(exception);
    let by_way_of = |data_type| objects(py, &cast(data_type)?);
    let since = |start: &Bound<'py, PyAny>, per_second: i64| {
        let ticks = cast(DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>();
        each(py, array, |row| start.add(duration(py, ticks.value(row), per_second)?))
    };
    match array.data_type() {
        DataType::Boolean => plain(py, array.as_boolean()),
        DataType::Int64 => plain(py, array.as_primitive::<Int64Type>()),
        DataType::UInt64 => plain(py, array.as_primitive::<UInt64Type>()),
        DataType::Float64 => plain(py, array.as_primitive::<Float64Type>()),
        DataType::Utf8View => plain(py, array.as_string_view()),
        DataType::BinaryView => plain(py, array.as_binary_view()),
        other if other.is_integer() => by_way_of(DataType::Int64),
        other if other.is_floating() => by_way_of(DataType::Float64),
        DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_) => {
            by_way_of(DataType::BinaryView)
        }
        DataType::Dictionary(_, values) => by_way_of(values.as_ref().clone()),
        other if other.is_numeric() => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            let digits = Printer::plain(array).map_err(exception)?;
            each(py, array, |row| decimal.call1((digits.text(row),)))
        }
        DataType::Date32 => {
            let (start, days) = (PyDate::new(py, 1970, 1, 1)?, cast(DataType::Int64)?);
            let seconds = |row| days.as_primitive::<Int64Type>().value(row) * SECONDS_PER_DAY;
            each(py, array, |row| start.add(duration(py, seconds(row), 1)?))
        }
        DataType::Timestamp(unit, zone) => {
            let zone = zone.as_ref().map(|_| PyTzInfo::utc(py)).transpose()?;
            let start = PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, zone.as_deref())?;
            since(start.as_any(), ticks_per_second(*unit))
        }
        DataType::Duration(unit) => since(duration(py, 0, 1)?.as_any(), ticks_per_second(*unit)),
        DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            by_way_of(DataType::List(element.clone()))
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            each(py, array, |row| Ok(PyList::new(py, objects(py, &lists.value(row))?)?.into_any()))
        }
        DataType::Struct(fields) => {
            let members = of_each(py, array.as_struct().columns())?;
            let names = || fields.iter().map(|field| field.name());
            each(py, array, |row| dict(py, names().zip(members.iter().map(|values| &values[row]))))
        }
        DataType::Map(..) => each(py, array, |row| {
            let entries = of_each(py, array.as_map().value(row).columns())?;
            dict(py, entries[0].iter().zip(&entries[1]))
        }),
        // Other strings, and what Python has no type for, such as an interval of months.
        _ => {
            let printer = Printer::plain(array).map_err(exception)?;
            each(py, array, |row| printer.text(row).into_bound_py_any(py))
        }
    }
}

fn plain<'py>(py: Python<'py>, values: impl IntoIterator<Item: IntoPyObject<'py>>) -> Objects<'py> {
    values.into_iter().map(|value| value.into_bound_py_any(py)).collect()
}

/// Makes an object for each row that is not NULL.
fn each<'py>(
    py: Python<'py>,
    array: &ArrayRef,
    make: impl Fn(usize) -> PyResult<Bound<'py, PyAny>>,
) -> Objects<'py> {
    let nulls = array.logical_nulls();
    let object = |row| match nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
        true => Ok(py.None().into_bound(py)),
        false => make(row),
    };
    (0..array.len()).map(object).collect()
}

fn dict<'py>(
    py: Python<'py>,
    entries: impl Iterator<Item = (impl IntoPyObject<'py>, impl IntoPyObject<'py>)>,
) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    for (key, value) in entries {
        dict.set_item(key, value)?;
    }
    Ok(dict.into_any())
}

/// Python refuses one that is out of its range.
fn duration(py: Python, ticks: i64, per_second: i64) -> PyResult<Bound<PyDelta>> {
    let seconds = ticks.div_euclid(per_second);
    let micros = ticks.rem_euclid(per_second) * 1_000_000 / per_second;
    let days = i32::try_from(seconds.div_euclid(SECONDS_PER_DAY))?;
    PyDelta::new(py, days, seconds.rem_euclid(SECONDS_PER_DAY) as i32, micros as i32, false)
}

fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
