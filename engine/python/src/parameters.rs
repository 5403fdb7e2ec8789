//! Parameters, from the pairs of a kind and a value that `_values.py` makes.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tenon_hiveql::{Parameter, Parameters};

/// Takes a dictionary or a list of pairs.
pub fn parameters(given: &Bound<PyAny>) -> PyResult<Parameters> {
    let Ok(named) = given.cast::<PyDict>() else { return list(given).map(Parameters::Positional) };
    let entries = named.iter().map(|(name, pair)| Ok((name.extract()?, parameter(&pair)?)));
    entries.collect::<PyResult<_>>().map(Parameters::Named)
}

fn list(pairs: &Bound<PyAny>) -> PyResult<Vec<Parameter>> {
    pairs.try_iter()?.map(|pair| parameter(&pair?)).collect()
}

fn parameter(pair: &Bound<PyAny>) -> PyResult<Parameter> {
    let (kind, value): (String, Bound<PyAny>) = pair.extract()?;
    Ok(match kind.as_str() {
        "null" => Parameter::Null,
        "boolean" => Parameter::Boolean(value.extract()?),
        "integer" => Parameter::Integer(value.extract()?),
        "double" => Parameter::Double(value.extract()?),
        "decimal" => Parameter::Decimal(value.extract()?),
        "text" => Parameter::Text(value.extract()?),
        "binary" => Parameter::Binary(value.extract()?),
        "date" => Parameter::Date(value.extract()?),
        "timestamp" => Parameter::Timestamp(value.extract()?),
        "list" => Parameter::List(list(&value)?),
        _ => return Err(PyTypeError::new_err(format!("{kind} is no kind of parameter"))),
    })
}
