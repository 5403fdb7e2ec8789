//! `DESC`, `SHOW`, `ANALYZE` and `ADVISE`.

use super::Parser;
use crate::keywords::nearest;
use crate::{Analyze, Describe, Listing, Result, Show, Statement};

const SHOWABLE: &str = "DATABASES, TABLES, VIEWS, FUNCTIONS, PARTITIONS, BUCKETS, COLUMNS, \
                        TBLPROPERTIES, TRASH or CREATE TABLE";

impl Parser<'_> {
    pub(super) fn describe(&mut self) -> Result<Statement> {
        let has_more = self.ahead(1).is_name();
        if has_more && self.eat_any(&["DATABASE", "SCHEMA"]) {
            let extended = self.eat("EXTENDED");
            return Ok(Statement::DescribeDatabase { extended, name: self.database()? });
        }
        if has_more && self.eat("FUNCTION") {
            self.eat("EXTENDED");
            return Ok(Statement::DescribeFunction(self.identifier("a function's name")?.value));
        }
        self.eat("TABLE");
        let (detail, table, partition) = (self.detail(), self.table_name()?, self.partition()?);
        let column = self.peek().is_name().then(|| self.column()).transpose()?;
        // Hive 1 has the column before the partition.
        let partition = if partition.is_empty() { self.partition()? } else { partition };
        Ok(Statement::Describe(Describe { table, detail, partition, column }))
    }

    pub(super) fn show(&mut self) -> Result<Statement> {
        self.refuse(&[("TABLE EXTENDED", "use DESC FORMATTED")])?;
        Ok(Statement::Show(if self.eat_any(&["DATABASES", "SCHEMAS"]) {
            Show::Databases(self.pattern()?)
        } else if self.eat("TABLES") {
            Show::Tables(self.listing()?)
        } else if self.eat("VIEWS") {
            Show::Views(self.listing()?)
        } else if self.eat("FUNCTIONS") {
            Show::Functions(self.pattern()?)
        } else if self.eat("PARTITIONS") {
            Show::Partitions(self.table_name()?, self.partial_partition()?)
        } else if self.eat("BUCKETS") {
            Show::Buckets(self.table_name()?, self.partial_partition()?)
        } else if self.eat_any(&["COLUMNS IN", "COLUMNS FROM"]) {
            let (mut table, listing) = (self.table_name()?, self.listing()?);
            table.database = listing.database.or(table.database);
            Show::Columns(table, listing.pattern)
        } else if self.eat("TBLPROPERTIES") {
            let table = self.table_name()?;
            Show::Properties(
                table,
                self.at("(").then(|| self.parenthesized(Self::string)).transpose()?,
            )
        } else if self.eat("TRASH") {
            Show::Trash
        } else if self.eat("CREATE TABLE") {
            Show::CreateTable(self.table_name()?)
        } else if self.peek().is_name()
            && self.tried_at == self.position
            && nearest(self.peek().text, &self.tried).is_none()
        {
            let message = format!("SHOW {} is not supported", self.peek().text.to_uppercase());
            return Err(self.error(message).with_hint(format!("SHOW takes {SHOWABLE}")));
        } else {
            return Err(self.expected(SHOWABLE));
        }))
    }

    fn listing(&mut self) -> Result<Listing> {
        let database = self.eat_any(&["IN", "FROM"]).then(|| self.database()).transpose()?;
        Ok(Listing { database, pattern: self.pattern()? })
    }

    /// `[LIKE] 'pattern'`, or a bare name.
    fn pattern(&mut self) -> Result<Option<String>> {
        if !self.eat("LIKE") && self.at_end() {
            Ok(None)
        } else if self.peek().is_name() {
            Ok(Some(self.advance().name()))
        } else {
            self.string().map(Some)
        }
    }

    pub(super) fn analyze(&mut self) -> Result<Statement> {
        self.expect("TABLE")?;
        let (table, partition) = (self.table_name()?, self.partial_partition()?);
        self.expect("COMPUTE STATISTICS")?;
        let columns = self.after("FOR COLUMNS", |parser| match parser.at_end() {
            true => Ok(vec![]),
            false => parser.list(Self::column),
        })?;
        Ok(Statement::Analyze(Analyze { table, partition, columns, no_scan: self.eat("NOSCAN") }))
    }

    pub(super) fn advise(&mut self) -> Result<Statement> {
        self.expect("BUCKETS FOR")?;
        let (table, partition) = (self.table_name()?, self.partial_partition()?);
        let joined = self.after("JOIN", |parser| parser.list(Self::table_name))?;
        Ok(Statement::AdviseBuckets { table, partition, joined: joined.unwrap_or_default() })
    }
}
