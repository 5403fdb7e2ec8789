//! A statement's result, which can be looked at often and read once.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use tenon_hiveql::column_name;
use tenon_sql::{Error, Printer, Report};

use crate::batches::Batches;
use crate::export;
use crate::failure::{Result, exception};
use crate::objects::tuples;
use crate::process::OwnProcess;
use crate::wait::Waiter;

/// What `tenon.Result` wraps.
#[pyclass(frozen, module = "tenon._tenon")]
pub struct Rows {
    schema: SchemaRef,
    shared: Shared,
    report: Report,
}

/// A result's batches, which belong to the first reader that asks for one. To make a stream is not
/// yet to read, because some libraries make one only to learn its schema.
#[derive(Clone)]
pub struct Shared(Arc<OwnProcess<Mutex<State>>>);

struct State {
    batches: Option<Batches>,
    reader: Option<Reader>,
}

/// Who asks for batches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// One who needs all the batches to be there, and takes none.
    Onlooker,
    Tuples,
    /// The stream with this number.
    Stream(usize),
}

impl Shared {
    pub fn with<T>(
        &self,
        reader: Reader,
        work: impl FnOnce(&mut Batches) -> Result<T>,
    ) -> Result<T> {
        // To wait here could be to hold the GIL, which the other thread needs.
        let state = self.0.get()?.try_lock();
        let state =
            &mut *state.map_err(|_| Error::invalid("another thread is reading this result"))?;
        let is_theirs = state.reader.is_none_or(|first| first == reader);
        let batches = state.batches.as_mut().filter(|_| is_theirs).ok_or_else(|| {
            Error::invalid(
                "this result has been read or closed. Run the query again, or keep its rows with \
                 to_arrow()",
            )
        })?;
        state.reader = Some(reader).filter(|reader| *reader != Reader::Onlooker);
        work(batches)
    }

    /// Cancels the query, if it is this reader's or nobody's.
    pub fn give_up(&self, reader: Option<Reader>) {
        if let Ok(Ok(mut state)) = self.0.get().map(Mutex::try_lock)
            && reader.is_none_or(|reader| state.reader == Some(reader))
        {
            state.batches = None;
        }
    }
}

impl Rows {
    pub fn new(schema: Schema, batches: Batches, report: Report) -> Self {
        let state = Mutex::new(State { batches: Some(batches), reader: None });
        Self { schema: Arc::new(schema), shared: Shared(Arc::new(OwnProcess::new(state))), report }
    }
}

#[pymethods]
impl Rows {
    #[getter]
    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    #[getter]
    fn rows_added(&self) -> u64 {
        self.report.writes.iter().map(|write| write.rows_added).sum()
    }

    #[getter]
    fn rows_removed(&self) -> u64 {
        self.report.writes.iter().map(|write| write.rows_removed).sum()
    }

    #[getter]
    fn writes(&self) -> Vec<String> {
        self.report.writes.iter().map(ToString::to_string).collect()
    }

    #[getter]
    fn notices(&self) -> Vec<String> {
        self.report.notices.clone()
    }

    /// The first rows as Hive prints them, or `None` if reading has begun. They stay to be read.
    fn preview(&self, py: Python, count: usize) -> PyResult<Option<Vec<Vec<String>>>> {
        if self.shared.with(Reader::Onlooker, |_| Ok(())).is_err() {
            return Ok(None);
        }
        let print = |batches: &mut Batches| {
            batches.await_rows(count, &mut Waiter::new())?;
            let mut lines = Vec::new();
            for batch in batches.ready.iter().take(count) {
                let batch = batch.slice(0, batch.num_rows().min(count - lines.len()));
                let columns = batch.columns().iter().zip(self.schema.fields());
                let printers = columns.map(|(array, field)| Ok(Printer::new(array, field)?));
                let printers = printers.collect::<tenon_sql::Result<Vec<_>>>()?;
                let line = |row| printers.iter().map(|printer| printer.text(row)).collect();
                lines.extend((0..batch.num_rows()).map(line));
            }
            Ok(Some(lines))
        };
        Ok(py.detach(|| self.shared.with(Reader::Onlooker, print))?)
    }

    /// Runs the query to its end, and keeps the rows to be read.
    fn complete(&self, py: Python) -> PyResult<()> {
        let all = |batches: &mut Batches| batches.await_rows(usize::MAX, &mut Waiter::new());
        Ok(py.detach(|| self.shared.with(Reader::Onlooker, all))?)
    }

    /// The next batch's rows. There are none only at the end.
    fn fetch<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let first = |batches: &mut Batches| {
            batches.await_rows(1, &mut Waiter::new())?;
            Ok(batches.ready.pop_front())
        };
        let Some(batch) = py.detach(|| self.shared.with(Reader::Tuples, first))? else {
            return Ok(Vec::new());
        };
        // No later call is to skip a batch that could not be converted.
        tuples(py, &batch).inspect_err(|_| self.close())
    }

    fn schema<'py>(&self, py: Python<'py>, views: bool) -> PyResult<Bound<'py, PyCapsule>> {
        export::schema(py, &export::offered(&self.schema, views))
    }

    fn stream<'py>(
        &self,
        py: Python<'py>,
        views: bool,
        requested: Option<PyArrowType<Schema>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        self.shared.with(Reader::Onlooker, |_| Ok(()))?;
        let schema = requested.map_or_else(|| export::offered(&self.schema, views), |it| it.0);
        let columns = self.columns();
        if !schema.fields().iter().map(|field| field.name()).eq(&columns) {
            let message =
                format!("the schema must have the result's columns: {}", columns.join(", "));
            return Err(exception(Error::Invalid(message)));
        }
        export::stream(py, self.shared.clone(), schema)
    }

    fn close(&self) {
        self.shared.give_up(None);
    }
}

/// A query's columns under distinct names, as data frames need: `k`, or else `a.k` and `b.k`, or
/// else `k` and `k_1`.
pub fn named_columns(rows: &tenon_sql::Rows) -> Schema {
    let fields = rows.schema().fields();
    let plain = Vec::from_iter(fields.iter().map(|field| column_name(field.name())));
    let mut taken = HashSet::new();
    let named = fields.iter().zip(&plain).zip(rows.headings()).map(|((field, own), heading)| {
        let is_repeated = plain.iter().filter(|other| *other == own).count() > 1;
        let mut name = if is_repeated { heading.clone() } else { own.to_string() };
        let mut suffix = 0;
        while taken.contains(&name) || suffix > 0 && plain.contains(&name.as_str()) {
            suffix += 1;
            name = format!("{heading}_{suffix}");
        }
        taken.insert(name.clone());
        Field::clone(field).with_name(name).with_nullable(true)
    });
    Schema::new(Vec::from_iter(named))
}
