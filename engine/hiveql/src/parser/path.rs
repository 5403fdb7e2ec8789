//! Files that stand where a table would: `FROM 'orders.csv'`, or Spark's ``FROM csv.`orders.csv` ``.

use std::path::Path;

use sqlparser::ast::{TableAlias, TableFactor};

use super::Parser;
use crate::lexer::{Kind, is_word_part};
use crate::{Result, rewrite, tree};

/// The database of a table whose name is a path. No name in a query has capitals.
pub const BY_PATH: &str = "PATH";

const SPARK_FORMATS: [&str; 4] = ["PARQUET", "ORC", "CSV", "JSON"];

impl Parser<'_> {
    /// The table for a path, if one comes next. Its alias is its last name, up to the first dot.
    pub(super) fn files_by_path(&mut self) -> Result<Option<Box<TableFactor>>> {
        let path = match self.spark_path() {
            Some(path) => path,
            None if self.at_string() => self.path()?,
            None => return Ok(None),
        };
        let last = Path::new(&path).file_prefix().unwrap_or_default().to_string_lossy();
        let name = tree::generated(if last.is_empty() { "_".into() } else { last.to_lowercase() });
        let mut table = tree::table(vec![tree::generated(BY_PATH), tree::generated(path)], None);
        if let Some(slot) = rewrite::alias_slot(&mut table) {
            *slot = Some(TableAlias { explicit: false, name, columns: vec![], at: None });
        }
        Ok(Some(table))
    }

    /// What could name a table of a database such as `csv` is no path.
    fn spark_path(&mut self) -> Option<String> {
        let quoted = self.ahead(2);
        let is_path = self.peek().is_any(&SPARK_FORMATS)
            && self.ahead(1).is(".")
            && quoted.kind == Kind::QuotedName
            && !quoted.unquoted().chars().all(is_word_part);
        let path = is_path.then(|| quoted.unquoted().replace("``", "`"))?;
        self.position += 3;
        Some(path)
    }
}
