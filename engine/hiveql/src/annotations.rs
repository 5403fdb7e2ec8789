//! Samples and hints, carried on the table that they apply to.
//!
//! A DataFusion relation planner sees one `TableFactor` and nothing around it. The only free slot
//! that both tables and subqueries have is `sample`, so a named tuple for each annotation,
//! such as `(1, 4, id) AS bucket`, is packed into it. Only this file knows that form.

use sqlparser::ast::{
    Expr, Ident, TableFactor, TableSample, TableSampleKind, TableSampleModifier, Value,
};

const MAP_JOIN: &str = "mapjoin";
const BUCKET: &str = "bucket";
const RANDOM_BUCKET: &str = "random_bucket";
const PERCENT: &str = "percent";
const ROWS: &str = "rows";

/// What a query says about one table or subquery, beyond standard SQL.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Annotations {
    /// Its `TABLESAMPLE` clause.
    pub sample: Option<Sample>,
    /// Whether a `MAPJOIN` hint names it.
    pub map_join: bool,
}

/// A `TABLESAMPLE` clause.
#[derive(Clone, Debug, PartialEq)]
pub enum Sample {
    /// `BUCKET bucket OUT OF out_of [ON ...]`.
    Bucket {
        /// From 1 to `out_of`.
        bucket: u32,
        /// At least 1.
        out_of: u32,
        /// What is hashed.
        on: SampleKey,
    },
    /// `n PERCENT`, from 0 to 100.
    Percent(f64),
    /// `n ROWS`.
    Rows(u64),
}

/// What a bucket sample hashes.
#[derive(Clone, Debug, PartialEq)]
pub enum SampleKey {
    /// No `ON`: the table's bucket columns.
    BucketColumns,
    /// `ON a, b`: usually bare columns.
    Expressions(Vec<Expr>),
    /// `ON rand()`.
    Random,
}

/// Reads a table's or a subquery's annotations and removes them, leaving standard SQL.
pub fn take_annotations(factor: &mut TableFactor) -> Annotations {
    let mut annotations = Annotations::default();
    if let Some(TableSampleKind::AfterTableAlias(packed)) = slot(factor).and_then(Option::take)
        && let Some(Expr::Tuple(entries)) = packed.offset
    {
        for (name, values) in entries.into_iter().filter_map(unpack) {
            match name.as_str() {
                MAP_JOIN => annotations.map_join = true,
                _ => annotations.sample = unpack_sample(&name, values),
            }
        }
    }
    annotations
}

/// Changes a table's or a subquery's annotations.
pub(crate) fn annotate(factor: &mut TableFactor, change: impl FnOnce(&mut Annotations)) {
    let mut annotations = take_annotations(factor);
    change(&mut annotations);
    let hint = annotations.map_join.then(|| pack(MAP_JOIN, vec![]));
    let entries = annotations.sample.map(pack_sample).into_iter().chain(hint).collect();
    if let Some(slot) = slot(factor) {
        *slot = Some(TableSampleKind::AfterTableAlias(Box::new(TableSample {
            modifier: TableSampleModifier::TableSample,
            name: None,
            quantity: None,
            seed: None,
            bucket: None,
            offset: Some(Expr::Tuple(entries)),
        })));
    }
}

fn slot(factor: &mut TableFactor) -> Option<&mut Option<TableSampleKind>> {
    match factor {
        TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } => Some(sample),
        _ => None,
    }
}

fn pack(name: &str, values: Vec<Expr>) -> Expr {
    Expr::Named { expr: Box::new(Expr::Tuple(values)), name: Ident::new(name) }
}

fn unpack(entry: Expr) -> Option<(String, Vec<Expr>)> {
    let Expr::Named { expr, name } = entry else { return None };
    let Expr::Tuple(values) = *expr else { return None };
    Some((name.value, values))
}

fn pack_sample(sample: Sample) -> Expr {
    let number = |value: &dyn ToString| Expr::value(Value::Number(value.to_string(), false));
    match sample {
        Sample::Percent(percent) => pack(PERCENT, vec![number(&percent)]),
        Sample::Rows(rows) => pack(ROWS, vec![number(&rows)]),
        Sample::Bucket { bucket, out_of, on } => {
            let (name, keys) = match on {
                SampleKey::BucketColumns => (BUCKET, vec![]),
                SampleKey::Expressions(keys) => (BUCKET, keys),
                SampleKey::Random => (RANDOM_BUCKET, vec![]),
            };
            pack(name, [number(&bucket), number(&out_of)].into_iter().chain(keys).collect())
        }
    }
}

fn unpack_sample(name: &str, values: Vec<Expr>) -> Option<Sample> {
    let mut values = values.into_iter();
    let first = values.next()?.to_string();
    Some(match name {
        PERCENT => Sample::Percent(first.parse().ok()?),
        ROWS => Sample::Rows(first.parse().ok()?),
        _ => {
            let out_of = values.next()?.to_string().parse().ok()?;
            let on = match (name, values.len()) {
                (RANDOM_BUCKET, _) => SampleKey::Random,
                (_, 0) => SampleKey::BucketColumns,
                _ => SampleKey::Expressions(values.collect()),
            };
            Sample::Bucket { bucket: first.parse().ok()?, out_of, on }
        }
    })
}
