//! `TABLESAMPLE`.

use sqlparser::ast::TableFactor;

use super::Parser;
use crate::annotations::annotate;
use crate::{Error, Result, Sample, SampleKey};

const FORMS: &str = "write TABLESAMPLE (BUCKET 1 OUT OF 4 ON id), (10 PERCENT) or (100 ROWS)";

impl Parser<'_> {
    /// Puts the `TABLESAMPLE` clause on the table, if one comes next.
    pub(super) fn sample(&mut self, factor: &mut TableFactor) -> Result<bool> {
        if !self.eat("TABLESAMPLE") {
            return Ok(false);
        }
        if !matches!(factor, TableFactor::Table { .. }) {
            let message = "TABLESAMPLE applies only to a table";
            return Err(Error::new(message, self.previous().range())
                .with_hint("move it inside the parentheses, after the table's name"));
        }
        let sample = self.parenthesized(|parser| match parser.eat("BUCKET") {
            true => parser.bucket_sample(),
            false => parser.size_sample(),
        });
        let sample = sample.map_err(|error| match error.hint {
            Some(_) => error,
            None => error.with_hint(FORMS),
        })?;
        annotate(factor, |annotations| annotations.sample = Some(sample));
        Ok(true)
    }

    fn bucket_sample(&mut self) -> Result<Sample> {
        let start = self.position;
        let bucket = self.number("a bucket's number")?;
        self.expect("OUT OF")?;
        let out_of = self.number::<i32>("the number of buckets")?.unsigned_abs();
        if bucket == 0 {
            return Err(Error::new("a sample's buckets are numbered from 1", self.since(start)));
        }
        if bucket > out_of {
            let message = format!("the sample's bucket {bucket} is past its denominator, {out_of}");
            return Err(Error::new(message, self.since(start))
                .with_hint("in BUCKET x OUT OF y, x goes from 1 to y"));
        }
        let on = if !self.eat("ON") {
            SampleKey::BucketColumns
        } else if self.ahead(3).is(")") && self.eat("RAND ( )") {
            SampleKey::Random
        } else {
            SampleKey::Expressions(self.keys()?)
        };
        Ok(Sample::Bucket { bucket, out_of, on })
    }

    fn size_sample(&mut self) -> Result<Sample> {
        let start = self.position;
        let without_unit =
            self.peek().text.trim_end_matches(['b', 'B', 'k', 'K', 'm', 'M', 'g', 'G']);
        if without_unit != self.peek().text && without_unit.parse::<u64>().is_ok() {
            return Err(self.error("TABLESAMPLE by bytes is not supported"));
        }
        if self.ahead(1).is("ROWS") {
            let rows = self.number("a whole number of rows")?;
            return self.expect("ROWS").map(|()| Sample::Rows(rows));
        }
        let percent = self.number("BUCKET or a number")?;
        if !self.at("ROWS") && !self.eat("PERCENT") {
            return Err(self.expected("PERCENT or ROWS"));
        }
        if percent > 100.0 {
            return Err(Error::new("a sample's percentage goes from 0 to 100", self.since(start)));
        }
        Ok(Sample::Percent(percent))
    }
}
