//! `PARTITION (...)` clauses.

use super::Parser;
use crate::{Comparison, Error, PartitionSpec, PartitionTest, Result};

const COMPARISONS: [(&str, Comparison); 8] = [
    ("=", Comparison::Eq),
    ("==", Comparison::Eq),
    ("!=", Comparison::NotEq),
    ("<>", Comparison::NotEq),
    ("<", Comparison::Lt),
    ("<=", Comparison::LtEq),
    (">", Comparison::Gt),
    (">=", Comparison::GtEq),
];

impl Parser<'_> {
    /// The clause, if there is one, with a value for each column that it names.
    pub(super) fn partition(&mut self) -> Result<PartitionSpec> {
        let start = self.position;
        match self.mixed_partition()? {
            (_, ref open) if let Some(column) = open.first() => Err(Error::new(
                format!("the partition column {column} needs a value"),
                self.since(start),
            )
            .with_hint(format!("write {column} = 'value'"))),
            (values, _) => Ok(values),
        }
    }

    /// The clause, if there is one. A column without a value stands for all of its values.
    pub(super) fn partial_partition(&mut self) -> Result<PartitionSpec> {
        Ok(self.mixed_partition()?.0)
    }

    /// The columns with a value, and then those without.
    pub(super) fn mixed_partition(&mut self) -> Result<(PartitionSpec, Vec<String>)> {
        let start = self.position;
        let (mut values, mut open) = (vec![], Vec::<String>::new());
        if !self.eat("PARTITION") {
            return Ok((values, open));
        }
        self.parenthesized_list(|parser| {
            let (start, column) = (parser.position, parser.column()?);
            if !parser.eat_any(&["=", "=="]) {
                open.push(column);
                return Ok(());
            }
            if let Some(dynamic) = open.first() {
                let message =
                    format!("the static partition column {column} follows the dynamic {dynamic}");
                return Err(Error::new(message, parser.since(start))
                    .with_hint(format!("give {dynamic} a value too, or select {column} instead")));
            }
            values.push((column, parser.partition_value()?));
            Ok(())
        })?;
        self.check_distinct(values.iter().map(|(column, _)| column).chain(&open), start)?;
        Ok((values, open))
    }

    /// `PARTITION (day < '2012-08-01', ...)`.
    pub(super) fn partition_filter(&mut self) -> Result<Vec<PartitionTest>> {
        self.expect("PARTITION")?;
        self.parenthesized_list(|parser| {
            let column = parser.column()?;
            let comparison =
                parser.choose(&COMPARISONS).ok_or_else(|| parser.expected("=, < or the like"))?;
            Ok(PartitionTest { column, comparison, value: parser.partition_value()? })
        })
    }

    fn partition_value(&mut self) -> Result<Option<String>> {
        if self.eat("NULL") {
            Ok(None)
        } else if self.eat_any(&["TRUE", "FALSE"]) {
            Ok(Some(self.previous().name()))
        } else if self.eat_any(&["DATE", "TIMESTAMP"]) || self.at_string() {
            self.string().map(Some)
        } else {
            let number = self.signed_number().filter(|_| self.peek().is_any(&[",", ")", ""]));
            number.map(Some).ok_or_else(|| {
                self.error("a partition's value must be a literal")
                    .with_hint("put text and dates in quotes, as in day = '2012-08-01'")
            })
        }
    }
}
