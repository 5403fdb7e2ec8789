//! From the text of a PARTITION clause to partitions, and back.

use std::cmp::Ordering;

use tenon_hiveql::{Comparison, PartitionSpec, PartitionTest};
use tenon_storage::{Column, Partition, Value};
use tenon_text::{Printer, parse_value};

use super::Entry;
use crate::error::invalid;
use crate::{Error, Result};

/// A partition's values as Hive prints them. `None` is NULL.
pub type PartitionText = Vec<Option<String>>;

pub fn value_of(column: &Column, text: Option<&str>, lenient: bool) -> Result<Value> {
    let parsed = parse_value(text, column.column_type, lenient);
    Ok(Value::at(&parsed.map_err(|misfit| misfit.in_column(&column.name))?, 0))
}

pub fn text_of(column: &Column, value: &Value) -> Result<Option<String>> {
    let printer = Printer::plain(&Value::array(column.column_type, [value]))?;
    Ok((!value.is_null()).then(|| printer.text(0)))
}

pub fn from_text(columns: &[Column], text: &PartitionText, lenient: bool) -> Result<Partition> {
    let values = columns.iter().zip(text).map(|(of, text)| value_of(of, text.as_deref(), lenient));
    values.collect::<Result<_>>().map(Partition)
}

pub fn to_text(columns: &[Column], partition: &Partition) -> Result<PartitionText> {
    columns.iter().zip(&partition.0).map(|(column, value)| text_of(column, value)).collect()
}

/// The position of a column among a table's partition columns.
pub fn position(table: &Entry, name: &str) -> Result<usize> {
    let columns = &table.definition().partition_columns;
    columns.iter().position(|column| column.name == name).ok_or_else(|| Error::Name {
        name: name.into(),
        message: format!("{name} is not a partition column of {}", table.name),
        hint: Some(match columns.is_empty() {
            true => "the table is not partitioned, so leave out the PARTITION clause".into(),
            false => format!("it is partitioned by {}", list(columns)),
        }),
    })
}

/// For each partition column, the value that a clause gives it, if it does.
pub fn given(table: &Entry, spec: &PartitionSpec, lenient: bool) -> Result<Vec<Option<Value>>> {
    let columns = &table.definition().partition_columns;
    let mut values = vec![None; columns.len()];
    for (name, text) in spec {
        let at = position(table, name)?;
        if values[at].replace(value_of(&columns[at], text.as_deref(), lenient)?).is_some() {
            invalid!("the PARTITION clause names {name} twice");
        }
    }
    Ok(values)
}

/// The partition that a clause names, with a value for every column.
pub fn named(table: &Entry, spec: &PartitionSpec) -> Result<Partition> {
    let Some(values) = given(table, spec, false)?.into_iter().collect() else {
        let columns = list(&table.definition().partition_columns);
        invalid!("the PARTITION clause needs a value for each of {columns}");
    };
    Ok(Partition(values))
}

/// Columns' names, for a message.
pub fn list<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    Vec::from_iter(columns.into_iter().map(|column| column.name.as_str())).join(", ")
}

/// Tests that a partition must all pass.
pub struct PartitionFilter(Vec<(usize, Comparison, Value)>);

impl PartitionFilter {
    pub fn new(table: &Entry, tests: &[PartitionTest]) -> Result<Self> {
        let typed = |test: &PartitionTest| {
            let at = position(table, &test.column)?;
            // SHOW PARTITIONS prints NULL so, and users copy from there.
            let text = test.value.as_deref().filter(|text| *text != Partition::NULL_NAME);
            let value = value_of(&table.definition().partition_columns[at], text, false)?;
            Ok((at, test.comparison, value))
        };
        tests.iter().map(typed).collect::<Result<_>>().map(Self)
    }

    /// The partitions that have a clause's values; all if it is empty.
    pub fn matching(table: &Entry, spec: &PartitionSpec) -> Result<Self> {
        let equals = |(column, value)| PartitionTest { column, comparison: Comparison::Eq, value };
        Self::new(table, &Vec::from_iter(spec.iter().cloned().map(equals)))
    }

    /// Those of some sorted partitions that pass. Tests of the leading columns for equality narrow
    /// them down by bisection, so that many filters need not each look at every partition.
    pub fn among<'a>(&self, sorted: &'a [Partition]) -> impl Iterator<Item = &'a Partition> {
        let fixed =
            |column| self.0.iter().find(|(at, test, _)| (*at, *test) == (column, Comparison::Eq));
        let prefix: Vec<_> = (0..).map_while(fixed).map(|(.., value)| value.clone()).collect();
        let first = sorted.partition_point(|partition| partition.0 < prefix);
        let alike = sorted[first..].iter().take_while(move |it| it.0.starts_with(&prefix));
        alike.filter(|partition| self.admits(partition))
    }

    pub fn admits(&self, partition: &Partition) -> bool {
        self.0.iter().all(|(at, comparison, wanted)| {
            let value = &partition.0[*at];
            let order = value.cmp(wanted);
            match comparison {
                Comparison::Eq => order == Ordering::Equal,
                Comparison::NotEq if wanted.is_null() => !value.is_null(),
                _ if value.is_null() || wanted.is_null() => false,
                Comparison::NotEq => order.is_ne(),
                Comparison::Lt => order.is_lt(),
                Comparison::LtEq => order.is_le(),
                Comparison::Gt => order.is_gt(),
                Comparison::GtEq => order.is_ge(),
            }
        })
    }
}
