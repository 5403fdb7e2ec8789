//! Files that a query names by their path, as a table whose columns they give themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use tenon_storage::{Column, ColumnType, Engine, Partition};
use tenon_text::{Described, Guess, undeclared_name};

use super::scan::{FileScan, prune, pruning_filters};
use crate::catalog::FolderFormat;
use crate::catalog::partition::from_text;
use crate::error::invalid;
use crate::files::{DataFile, Purpose, ReadOptions, describe, find_files, plan_splits};
use crate::{Error, Result};

/// The files at a path at one moment. Their `col=value` folders are the last columns.
#[derive(Debug)]
pub struct FilesByPath {
    path: String,
    options: ReadOptions,
    partition_columns: Vec<Column>,
    partitions: BTreeMap<Partition, Vec<DataFile>>,
}

impl FilesByPath {
    /// Finds the files of a path or glob, and reads enough of each to know its columns.
    pub fn open(path: &str, lenient: bool, engine: &Engine) -> Result<Self> {
        let files = find_files(path)?;
        let threads = engine.threads().div_ceil(files.len());
        let described = engine.map(files.iter().collect(), |file, _| {
            Ok(describe(file, lenient, threads, || engine.check_cancelled().is_ok())
                .map_err(Error::from)?)
        })?;
        engine.check_cancelled()?;
        check_headers(&files, &described)?;
        let mut stored = merged(described.into_iter().flatten());
        if stored.is_empty() {
            invalid!("{path} is empty, so it has no columns");
        }
        let mut in_folders = folder_columns(&files)?;
        // Some writers keep a partition column in the files too, and those know its type.
        for (name, guess) in &mut in_folders {
            stored.extract_if(.., |(other, _)| other == name).for_each(|(_, own)| *guess = own);
        }

        let all = stored.iter().chain(&in_folders).zip(0..);
        let mut columns = Vec::from_iter(
            all.map(|((name, guess), id)| Column::new(id, name, guess.column_type())),
        );
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(Column::field))));
        let partition_columns = columns.split_off(stored.len());
        let mut partitions = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            let text = file.partition.iter().map(|(_, value)| value.clone()).collect();
            let partition = from_text(&partition_columns, &text, lenient);
            let partition = partition.map_err(|error| error.within(file.path.display()))?;
            partitions.entry(partition).or_default().push(file);
        }
        let options = ReadOptions {
            partition_columns: partition_columns.len(),
            purpose: Purpose::Undeclared,
            lenient,
            ..ReadOptions::new(schema)
        };
        Ok(Self { path: path.into(), options, partition_columns, partitions })
    }
}

/// Over nothing but text, a first row looks like a header. Other files can show that it is none.
fn check_headers(files: &[DataFile], described: &[Described]) -> Result<()> {
    let mut headers = files.iter().zip(described).filter_map(|(file, columns)| {
        let names = BTreeSet::from_iter(columns.iter().map(|(name, _)| undeclared_name(name)));
        let is_doubtful = names.contains("_c0")
            || columns.iter().all(|(_, guess)| guess.column_type() == ColumnType::String);
        let is_csv = matches!(&*file.extension(), "csv" | "tsv") && !names.is_empty();
        is_csv.then_some((file.path.display(), names, is_doubtful))
    });
    let Some((first, usual, is_first_doubtful)) = headers.next() else { return Ok(()) };
    for (other, names, is_doubtful) in headers {
        if (is_first_doubtful || is_doubtful)
            && !names.is_subset(&usual)
            && !usual.is_subset(&names)
        {
            invalid!(
                "{first} and {other} do not start with the same header. If they have none, declare \
                 a table for them; if they are different tables, query each by itself"
            );
        }
    }
    Ok(())
}

/// One column for each name, spelled as a table may spell it, in the order of their coming.
fn merged(columns: impl Iterator<Item = (String, Guess)>) -> Described {
    let (mut merged, mut places) = (Described::new(), BTreeMap::new());
    for (name, guess) in columns {
        let place = *places.entry(undeclared_name(&name)).or_insert_with_key(|name| {
            merged.push((name.clone(), Guess::default()));
            merged.len() - 1
        });
        merged[place].1.merge(guess);
    }
    merged
}

/// The columns that the files' `col=value` folders give, which must be the same for all.
fn folder_columns(files: &[DataFile]) -> Result<Described> {
    let names =
        |file: &DataFile| Vec::from_iter(file.partition.iter().map(|(name, _)| name.clone()));
    let first = names(&files[0]);
    let mut guesses = vec![Guess::default(); first.len()];
    for file in files {
        if names(file) != first {
            let (one, other) = (files[0].path.display(), file.path.display());
            invalid!(
                "{one} and {other} do not lie in the same col=value folders. Name one table's \
                 folder, or use a glob"
            );
        }
        for (guess, (_, value)) in guesses.iter_mut().zip(&file.partition) {
            guess.merge(value.as_deref().map(folder_guess).unwrap_or_default());
        }
    }
    Ok(first.into_iter().zip(guesses).collect())
}

/// Fractions stay text, or else `version=1.1` and `version=1.10` would be one partition.
fn folder_guess(value: &str) -> Guess {
    let guess = Guess::of(value);
    if guess.column_type() == ColumnType::Double { ColumnType::String.into() } else { guess }
}

#[async_trait]
impl TableProvider for FilesByPath {
    fn schema(&self) -> SchemaRef {
        self.options.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(pruning_filters(&self.partition_columns, filters))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let options = ReadOptions { projection: projection.cloned(), ..self.options.clone() };
        let kept = prune(&self.partition_columns, self.partitions.keys(), session, filters)?;
        let files = Vec::from_iter(kept.into_iter().flat_map(|at| &self.partitions[at]).cloned());
        let title = format!("path='{}', files={}", self.path, files.len());
        let splits = plan_splits(&files, &options)?;
        FileScan::plan(title, splits, &options, FolderFormat::Parquet, session)
    }
}
