//! `ALTER TABLE` and `ALTER VIEW`.

use super::Parser;
use crate::{ColumnPosition, Error, PartitionSpec, Result, Statement, TableChange, ViewChange};

const RECREATE: &str = "create a table as it should be, and INSERT the rows into it";

const UNSUPPORTED_CHANGES: [(&str, &str); 19] = [
    ("REPLACE COLUMNS", RECREATE),
    ("DROP COLUMN", RECREATE),
    ("SET LOCATION", RECREATE),
    ("SET FILEFORMAT", RECREATE),
    ("SET SERDE", RECREATE),
    ("SET SERDEPROPERTIES", RECREATE),
    ("EXCHANGE PARTITION", "INSERT the partition's rows, then drop it"),
    ("RENAME TO PARTITION", "INSERT the partition's rows, then drop it"),
    ("ADD CONSTRAINT", "constraints are not checked"),
    ("DROP CONSTRAINT", "constraints are not checked"),
    ("SKEWED BY", "joins share a frequent key among threads by themselves"),
    ("NOT SKEWED", "no table is skewed"),
    ("SET OWNER", "the files' permissions govern access"),
    ("ENABLE", "the files' permissions govern access"),
    ("DISABLE", "the files' permissions govern access"),
    ("UPDATE STATISTICS", "statistics come from the stored files"),
    ("ARCHIVE", "COMPACT reduces the number of files"),
    ("UNARCHIVE", "no partition is archived"),
    ("TOUCH", "there are no hooks to fire"),
];

impl Parser<'_> {
    pub(super) fn alter(&mut self) -> Result<Statement> {
        if self.eat("VIEW") {
            return Ok(Statement::AlterView {
                view: self.table_name()?,
                change: self.view_change()?,
            });
        }
        if !self.eat("TABLE") {
            return Err(self.expected("TABLE or VIEW"));
        }
        let table = self.table_name()?;
        if self.eat("RECOVER PARTITIONS") {
            return Ok(Statement::Repair { table, add: true, drop: false });
        }
        Ok(Statement::AlterTable { table, change: self.table_change()? })
    }

    fn view_change(&mut self) -> Result<ViewChange> {
        if self.eat("RENAME TO") {
            self.table_name().map(ViewChange::Rename)
        } else if self.eat("SET TBLPROPERTIES") {
            self.properties().map(ViewChange::SetProperties)
        } else if self.eat("UNSET TBLPROPERTIES") {
            let if_exists = self.eat("IF EXISTS");
            Ok(ViewChange::UnsetProperties {
                if_exists,
                keys: self.parenthesized_list(Self::string)?,
            })
        } else if self.eat("AS") || self.at("SELECT") {
            self.view_definition().map(ViewChange::Redefine)
        } else {
            Err(self.expected("AS SELECT, RENAME TO or SET TBLPROPERTIES"))
        }
    }

    fn table_change(&mut self) -> Result<TableChange> {
        let partition = self.partition()?;
        self.refuse(&UNSUPPORTED_CHANGES)?;
        if self.eat("COMPACT") {
            self.compaction(partition)
        } else if self.eat("CONCATENATE") {
            Ok(TableChange::Compact(partition))
        } else if !partition.is_empty() {
            Err(self.expected("COMPACT or CONCATENATE after a partition"))
        } else if self.eat("RENAME TO") {
            self.table_name().map(TableChange::Rename)
        } else if self.eat("RENAME COLUMN") {
            let old = self.column()?;
            self.expect("TO")?;
            Ok(TableChange::RenameColumn { old, new: self.new_column_name()? })
        } else if self.eat_any(&["ADD COLUMNS", "ADD COLUMN"]) {
            let columns =
                if self.at("(") { self.declarations()? } else { vec![self.declaration()?] };
            self.cascade();
            Ok(TableChange::AddColumns(columns))
        } else if self.eat_any(&["CHANGE COLUMN", "CHANGE"]) {
            self.change_column()
        } else if self.eat("ADD") {
            self.add_partitions()
        } else if self.eat("DROP") {
            let (if_exists, filters) = (self.eat("IF EXISTS"), self.list(Self::partition_filter)?);
            Ok(TableChange::DropPartitions { filters, if_exists, purge: self.eat("PURGE") })
        } else if self.eat("SET TBLPROPERTIES") {
            self.properties().map(TableChange::SetProperties)
        } else if self.eat("UNSET TBLPROPERTIES") {
            let if_exists = self.eat("IF EXISTS");
            Ok(TableChange::UnsetProperties {
                if_exists,
                keys: self.parenthesized_list(Self::string)?,
            })
        } else if self.eat("CLUSTERED BY") {
            self.bucketing().map(TableChange::Cluster)
        } else if self.eat("NOT CLUSTERED") {
            Ok(TableChange::NotClustered)
        } else if self.eat("NOT SORTED") {
            Ok(TableChange::NotSorted)
        } else {
            Err(self.expected("a change such as RENAME TO, ADD COLUMNS or DROP PARTITION"))
        }
    }

    fn compaction(&mut self, partition: PartitionSpec) -> Result<TableChange> {
        if self.at_string() && !["major", "minor"].contains(&&*self.string()?.to_lowercase()) {
            return Err(Error::new("a compaction is 'major' or 'minor'", self.previous().range()));
        }
        // Every statement waits.
        self.eat("AND WAIT");
        Ok(TableChange::Compact(partition))
    }

    fn change_column(&mut self) -> Result<TableChange> {
        let (old, new) = (self.column()?, self.declaration()?);
        let position = match self.eat("FIRST") {
            true => Some(ColumnPosition::First),
            false => self.after("AFTER", Self::column)?.map(ColumnPosition::After),
        };
        self.cascade();
        Ok(TableChange::ChangeColumn { old, new, position })
    }

    /// Partitions have no columns of their own, so both choices come to the same.
    fn cascade(&mut self) {
        self.eat_any(&["CASCADE", "RESTRICT"]);
    }

    fn add_partitions(&mut self) -> Result<TableChange> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let mut partitions = vec![];
        while partitions.is_empty() || self.eat(",") || self.at("PARTITION") {
            if !self.at("PARTITION") {
                return Err(self.expected("PARTITION"));
            }
            partitions.push((self.partition()?, self.after("LOCATION", Self::path)?));
        }
        Ok(TableChange::AddPartitions { partitions, if_not_exists })
    }
}
