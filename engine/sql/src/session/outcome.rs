//! What a statement gives back.

use std::fmt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use tenon_storage::{ColumnType, Value, WriteSummary};

use super::activity::{Activity, CancelOnDrop};
use crate::Result;
use crate::diagnose::Origin;

/// The result of a statement that has started well.
#[derive(Debug)]
pub enum Outcome {
    /// The statement gives rows, which are computed as they are read.
    Rows(Rows),
    /// The statement has run to its end.
    Done(Report),
    /// The statement is `SOURCE`: the caller is to run the script in this file.
    Source(PathBuf),
}

/// What a finished statement has to tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Sentences for the user that are not errors.
    pub notices: Vec<String>,
    /// An entry for each table or folder that the statement wrote.
    pub writes: Vec<Written>,
}

/// The change to one table or folder. It prints as `default.t: 3 rows added, 0 removed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// The table's name or the folder's path.
    pub target: String,
    /// The rows that it gained.
    pub rows_added: u64,
    /// The rows that it lost.
    pub rows_removed: u64,
}

impl Written {
    pub(crate) fn new(target: impl fmt::Display, summary: WriteSummary) -> Self {
        let WriteSummary { rows_added, rows_removed } = summary;
        Self { target: target.to_string(), rows_added, rows_removed }
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, rows_added, rows_removed } = self;
        let rows = if *rows_added == 1 { "row" } else { "rows" };
        write!(f, "{target}: {rows_added} {rows} added, {rows_removed} removed")
    }
}

/// A stream of a statement's batches. Nothing follows an error, and dropping it cancels the query.
pub struct Rows {
    headings: Vec<String>,
    schema: SchemaRef,
    notices: Vec<String>,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Rows {
    /// The names that Hive prints above the columns, such as `t.k` or `_c1`.
    pub fn headings(&self) -> &[String] {
        &self.headings
    }

    /// The columns' types. Their names are the planner's, so show the [`headings`](Self::headings).
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Sentences for the user about how the statement runs.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    pub(crate) fn new(
        headings: Vec<String>,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { headings, schema, notices: Vec::new(), batches: batches.boxed() }
    }

    /// Rows that are already computed.
    pub(crate) fn of_columns<'a>(
        columns: impl IntoIterator<Item = (&'a str, ArrayRef)>,
    ) -> Result<Self> {
        let batch = RecordBatch::try_from_iter(columns)?;
        let headings = batch.schema().fields().iter().map(|field| field.name().clone()).collect();
        Ok(Self::new(headings, batch.schema(), futures::stream::iter([Ok(batch)])))
    }

    /// Rows of text.
    pub(crate) fn of_text<const N: usize>(
        headings: [&str; N],
        rows: &[[String; N]],
    ) -> Result<Self> {
        let column = |at: usize| StringViewArray::from_iter_values(rows.iter().map(|row| &row[at]));
        Self::of_columns((0..N).map(|at| (headings[at], Arc::new(column(at)) as ArrayRef)))
    }

    /// Rows of values, in columns of these names and types.
    pub(crate) fn of_values<const N: usize>(
        columns: [(&str, ColumnType); N],
        rows: &[[Value; N]],
    ) -> Result<Self> {
        let columns = columns.into_iter().enumerate();
        Self::of_columns(
            columns
                .map(|(at, (name, of))| (name, Value::array(of, rows.iter().map(|row| &row[at])))),
        )
    }

    /// One column of text.
    pub(crate) fn of_lines<S: Into<String>>(
        heading: &str,
        lines: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        Self::of_text([heading], &Vec::from_iter(lines.into_iter().map(|line| [line.into()])))
    }

    /// The same rows, tied to the statement that gives them.
    pub(super) fn watched(self, activity: Arc<Activity>, origin: Origin) -> Self {
        let (counted, failed) = (activity.clone(), activity.clone());
        let batches = activity
            .until_stopped(self.batches)
            .inspect_ok(move |batch| counted.advance(|done| done.rows += batch.num_rows() as u64))
            .map_err(move |error| origin.add_to(failed.first_error(error)));
        let notices = activity.take_report().notices;
        Self {
            notices,
            batches: CancelOnDrop::new(activity).until_dropped(batches).boxed(),
            ..self
        }
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("headings", &self.headings).finish_non_exhaustive()
    }
}
