//! Reading all of a table, to learn whether it is sound.

use std::fmt;

use tenon_storage::TableName;

use crate::catalog::{Catalog, Kind};
use crate::external::ExternalTable;
use crate::session::Activity;
use crate::{Error, Result};

/// What a check of one table found. It prints as `default.t: ok, 3 rows in 1 file`.
#[derive(Debug)]
pub struct Checked {
    /// The table's name.
    pub table: String,
    /// The number of its data files.
    pub files: usize,
    /// The number of its rows.
    pub rows: u64,
    /// What is wrong with it, if anything.
    pub faults: Vec<Error>,
}

pub fn check(catalog: &Catalog, name: &TableName, activity: &Activity) -> Checked {
    let mut checked = Checked { table: name.to_string(), files: 0, rows: 0, faults: Vec::new() };
    let stopped = checked.read(catalog, name, activity).err();
    checked.faults.extend(stopped);
    checked
}

impl Checked {
    fn read(&mut self, catalog: &Catalog, name: &TableName, activity: &Activity) -> Result<()> {
        let table = catalog.require(name)?;
        if let Kind::Folder(_) = table.details.kind {
            let external = ExternalTable::open(&table, false)?;
            for (partition, contents) in external.partitions() {
                self.files += contents.files.len();
                match external.read_through(partition, activity) {
                    Ok(rows) => self.rows += rows,
                    Err(fault) => self.faults.push(fault),
                }
            }
        } else {
            (self.files, self.rows) = (table.snapshot.files().count(), table.snapshot.rows());
            self.faults.extend(table.snapshot.check()?.into_iter().map(Error::from));
        }
        Ok(())
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, files, rows, faults } = self;
        match faults.len() as u64 {
            0 => write!(
                f,
                "{table}: ok, {} in {}",
                counted(*rows, "row"),
                counted(*files as u64, "file")
            ),
            faults => write!(f, "{table}: {}", counted(faults, "fault")),
        }
    }
}

/// `1 row`, or `2 rows`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
