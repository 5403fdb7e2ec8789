//! A session with its own threads, and the running of its statements.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use arrow::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::PyArrowType;
use futures::TryStreamExt;
use pyo3::prelude::*;
use tenon_hiveql::{Bucketing, Parameters, PartitionSpec, SortColumn};
use tenon_sql::{Error, Outcome, Report};
use tenon_storage::Options;
use tokio::runtime::{self, Runtime};

use crate::batches::Batches;
use crate::failure::{Result, exception, fault, no_thread};
use crate::parameters::parameters;
use crate::process::OwnProcess;
use crate::rows::{Rows, named_columns};
use crate::text::check_text;
use crate::wait::{STACK_BYTES, TICK, Waiter};

/// What `tenon.Connection` wraps. That lets in one caller at a time.
#[pyclass(frozen, module = "tenon._tenon")]
pub struct Session(OwnProcess<Mutex<Option<Open>>>);

struct Open {
    session: tenon_sql::Session,
    /// Results share it, and so outlive their session.
    runtime: Arc<Runtime>,
}

type Input = Box<dyn RecordBatchReader + Send>;
type Next = Option<std::result::Result<RecordBatch, ArrowError>>;

/// A statement's link with the thread that waits for it.
struct Caller<'a> {
    /// Asks for the next batch of the statement's input, and says where to send it.
    requests: Sender<Sender<Next>>,
    is_interrupted: &'a AtomicBool,
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        py: Python,
        warehouse: PathBuf,
        threads: Option<usize>,
        memory_limit: Option<usize>,
        temp_dir: Option<PathBuf>,
        settings: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let open = || -> Result<Self> {
            let options = Options { threads, memory_limit, temp_dir, ..Options::default() };
            let mut session = tenon_sql::Session::open(warehouse, options)?;
            settings.iter().try_for_each(|(key, value)| session.set(key, value))?;
            let runtime = runtime::Builder::new_multi_thread()
                .worker_threads(session.engine().threads())
                .thread_stack_size(STACK_BYTES)
                .enable_time()
                .build()
                .map_err(no_thread)?;
            Ok(Self(OwnProcess::new(Mutex::new(Some(Open { session, runtime: runtime.into() })))))
        };
        Ok(py.detach(open)?)
    }

    /// Runs a script. The result has its last statement's rows, and the report of them all.
    fn run(&self, py: Python, script: String, values: &Bound<PyAny>) -> PyResult<Rows> {
        let parameters = parameters(values)?;
        self.attend(py, || None, |open, caller| run(open, &script, &parameters, caller))
    }

    fn insert(
        &self,
        py: Python,
        table: String,
        data: PyArrowType<ArrowArrayStreamReader>,
        partition: PartitionSpec,
        overwrite: bool,
    ) -> PyResult<Rows> {
        self.write(py, data.0, async |session, rows| {
            session.insert(table, partition, overwrite, rows).await
        })
    }

    fn create_table(
        &self,
        py: Python,
        table: String,
        data: PyArrowType<ArrowArrayStreamReader>,
        partitioned_by: Vec<String>,
        layout: Option<(Vec<String>, Vec<String>, u32)>,
    ) -> PyResult<Rows> {
        let ascending = |name| SortColumn { name, descending: false };
        let bucketing = layout.map(|(columns, sorted_by, buckets)| Bucketing {
            columns,
            sorted_by: sorted_by.into_iter().map(ascending).collect(),
            buckets,
        });
        self.write(py, data.0, async |session, rows| {
            session.create_table(&table, &partitioned_by, bucketing, rows).await
        })
    }

    fn check_process(&self) -> PyResult<()> {
        self.0.get().map(drop).map_err(exception)
    }

    fn close(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.lock().map(|mut open| *open = None)).map_err(exception)
    }
}

impl Session {
    fn lock(&self) -> tenon_sql::Result<MutexGuard<'_, Option<Open>>> {
        Ok(self.0.get()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Runs a statement that takes its rows from `data`.
    fn write(
        &self,
        py: Python,
        mut data: ArrowArrayStreamReader,
        statement: impl AsyncFnOnce(&mut tenon_sql::Session, Input) -> tenon_sql::Result<Report> + Send,
    ) -> PyResult<Rows> {
        let schema = data.schema();
        let work = |Open { session, runtime }: &mut Open, caller: &Caller| {
            let rows = Box::new(RecordBatchIterator::new(caller.input(), schema));
            runtime.block_on(statement(session, rows)).map(report_only)
        };
        self.attend(py, || data.next(), work)
    }

    /// Does `work` on another thread, while this one reads its `input` and heeds signals.
    ///
    /// The input is read here because it may come from a Python generator, which may be tied to its
    /// thread. After a signal the work is cancelled, and has ended by the time that this returns.
    fn attend(
        &self,
        py: Python,
        mut input: impl FnMut() -> Next + Send,
        work: impl FnOnce(&mut Open, &Caller) -> tenon_sql::Result<Rows> + Send,
    ) -> PyResult<Rows> {
        let attended = py.detach(|| -> Result<Rows> {
            let mut open = self.lock()?;
            let open = open.as_mut().ok_or_else(|| Error::invalid("the connection is closed"))?;
            let (control, is_interrupted) = (open.session.control(), &AtomicBool::new(false));
            thread::scope(|scope| {
                let (sender, mut requests) = mpsc::channel();
                let work = move || work(open, &Caller { requests: sender, is_interrupted });
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                let worker = builder.spawn_scoped(scope, work).map_err(no_thread)?;
                let mut waiter = Waiter::new();
                loop {
                    match waiter.receive(&mut requests) {
                        Ok(Some(reply)) => drop(reply.send(input())),
                        Ok(None) => return Ok(worker.join().map_err(|_| fault())??),
                        Err(signal) => {
                            is_interrupted.store(true, Ordering::SeqCst);
                            control.cancel();
                            // A statement that was only about to begin needs cancelling again.
                            while requests.recv_timeout(TICK).err()
                                != Some(RecvTimeoutError::Disconnected)
                            {
                                control.cancel();
                            }
                            drop(worker.join());
                            return Err(signal);
                        }
                    }
                }
            })
        });
        // If Ctrl-C has made the input fail, then it is the cause to tell.
        attended.or_else(|failure| py.check_signals().and(Err(failure.into())))
    }
}

impl Caller<'_> {
    /// The statement's input. It fails if the caller stops answering, which is not to reach its end.
    fn input(&self) -> impl Iterator<Item = std::result::Result<RecordBatch, ArrowError>> + use<> {
        let requests = self.requests.clone();
        let next = move || {
            let (reply, answer) = mpsc::channel();
            drop(requests.send(reply));
            let error = match answer.recv() {
                Ok(None) => return None,
                Ok(Some(Ok(batch))) => match check_text(&batch) {
                    Ok(()) => return Some(Ok(batch)),
                    Err(error) => error,
                },
                Ok(Some(Err(ArrowError::CDataInterface(cause)))) => {
                    Error::Invalid(format!("the data could not be read: {cause}"))
                }
                Ok(Some(Err(other))) => other.into(),
                Err(_) => Error::Cancelled,
            };
            Some(Err(ArrowError::ExternalError(error.into())))
        };
        // A stream that has ended or failed must not be asked again.
        let mut has_failed = false;
        std::iter::from_fn(move || {
            (!has_failed).then(&next).flatten().inspect(|batch| has_failed = batch.is_err())
        })
        .fuse()
    }
}

fn run(
    Open { session, runtime }: &mut Open,
    script: &str,
    parameters: &Parameters,
    caller: &Caller,
) -> tenon_sql::Result<Rows> {
    let statements = tenon_hiveql::split(script);
    if statements.len() != 1 && !parameters.is_empty() {
        return Err(Error::invalid("parameters go with exactly one statement; run each by itself"));
    }
    let mut report = Report::default();
    for (number, statement) in (1..).zip(&statements) {
        if caller.is_interrupted.load(Ordering::SeqCst) {
            return Err(Error::Cancelled);
        }
        match runtime.block_on(session.run(statement.bind(parameters)))? {
            Outcome::Done(done) => {
                report.notices.extend(done.notices);
                report.writes.extend(done.writes);
            }
            Outcome::Rows(rows) if number == statements.len() => {
                let schema = named_columns(&rows);
                let batches = Batches::start(rows, session.control().current(), runtime.clone())?;
                return Ok(Rows::new(schema, batches, report));
            }
            // A query that nobody reads can still fail its script.
            Outcome::Rows(rows) => runtime.block_on(rows.try_for_each(|_| async { Ok(()) }))?,
            Outcome::Source(_) => {
                let advice = "SOURCE is not supported in Python; pass the file's text to sql()";
                return Err(Error::Unsupported(advice.into()));
            }
        }
    }
    Ok(report_only(report))
}

fn report_only(report: Report) -> Rows {
    Rows::new(Schema::empty(), Batches::none(), report)
}
