//! `CREATE DATABASE`, `CREATE TABLE` and `CREATE VIEW`.

use super::Parser;
use crate::{
    Bucketing, Column, CreateDatabase, CreateTable, CreateView, Error, Result, SortColumn,
    Statement, Storage, TableBody, ViewDefinition,
};

const NO_CONSTRAINTS: &str = "constraints are not checked; remove it";
const TABLE_CONSTRAINTS: [(&str, &str); 5] = [
    ("PRIMARY KEY", NO_CONSTRAINTS),
    ("FOREIGN KEY", NO_CONSTRAINTS),
    ("CONSTRAINT", NO_CONSTRAINTS),
    ("UNIQUE (", NO_CONSTRAINTS),
    ("CHECK (", NO_CONSTRAINTS),
];
const COLUMN_CONSTRAINTS: [(&str, &str); 4] = [
    ("NOT NULL", NO_CONSTRAINTS),
    ("UNIQUE", NO_CONSTRAINTS),
    ("REFERENCES", NO_CONSTRAINTS),
    ("DEFAULT", "a column that an insert leaves out is NULL; remove it"),
];
const UNSUPPORTED_CLAUSES: [(&str, &str); 3] = [
    ("SKEWED BY", "joins share a frequent key among threads by themselves; remove it"),
    ("STORED BY", "there are no storage handlers; use STORED AS"),
    ("USING", "write STORED AS"),
];

/// The columns of `PARTITIONED BY`: declared, or for `AS SELECT` only named.
#[derive(Default)]
struct Partitioning {
    declared: Vec<Column>,
    named: Vec<String>,
}

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        if self.eat_any(&["DATABASE", "SCHEMA"]) {
            self.create_database()
        } else if self.eat("OR REPLACE VIEW") {
            self.create_view(true)
        } else if self.eat("VIEW") {
            self.create_view(false)
        } else {
            self.create_table()
        }
    }

    fn create_database(&mut self) -> Result<Statement> {
        Ok(Statement::CreateDatabase(CreateDatabase {
            if_not_exists: self.eat("IF NOT EXISTS"),
            name: self.database()?,
            comment: self.comment()?,
            location: self.after("LOCATION", Self::path)?,
            properties: self.after("WITH DBPROPERTIES", Self::properties)?.unwrap_or_default(),
        }))
    }

    fn create_view(&mut self, or_replace: bool) -> Result<Statement> {
        let (if_not_exists, view) = (self.eat("IF NOT EXISTS"), self.table_name()?);
        let start = self.position;
        let column = |parser: &mut Self| Ok((parser.new_column_name()?, parser.comment()?));
        let columns = if self.at("(") { self.parenthesized_list(column)? } else { vec![] };
        self.check_distinct(columns.iter().map(|(name, _)| name), start)?;
        let comment = self.comment()?;
        self.refuse(&[("PARTITIONED ON", "filters reach the tables' partitions; remove it")])?;
        let properties = self.after("TBLPROPERTIES", Self::properties)?.unwrap_or_default();
        self.expect("AS")?;
        let definition = self.view_definition()?;
        Ok(Statement::CreateView(CreateView {
            view,
            or_replace,
            if_not_exists,
            columns,
            comment,
            properties,
            definition,
        }))
    }

    pub(super) fn view_definition(&mut self) -> Result<ViewDefinition> {
        let start = self.position;
        let query = self.stored_query()?;
        Ok(ViewDefinition { text: self.source.text[self.since(start)].into(), query })
    }

    fn create_table(&mut self) -> Result<Statement> {
        let temporary = self.eat("TEMPORARY");
        let external = !self.eat("MANAGED") && self.eat("EXTERNAL");
        if !self.eat("TABLE") {
            return Err(self.expected("TABLE, VIEW or DATABASE"));
        }
        let (if_not_exists, table) = (self.eat("IF NOT EXISTS"), self.table_name()?);
        let start = self.position;
        let like = self.after("LIKE", Self::table_name)?;
        let columns = if like.is_none() && self.at("(") { self.declarations()? } else { vec![] };

        // Hive wants these in one order, but any order is unambiguous.
        let (mut comment, mut partitioning, mut bucketing) = (None, None, None);
        let (mut storage, mut location, mut properties) = (Storage::default(), None, None);
        loop {
            self.refuse(&UNSUPPORTED_CLAUSES)?;
            let has_clause = self.once("COMMENT", &mut comment, Self::string)?
                || self.once("PARTITIONED BY", &mut partitioning, Self::partitioning)?
                || self.once("CLUSTERED BY", &mut bucketing, Self::bucketing)?
                || self.once("LOCATION", &mut location, Self::path)?
                || self.once("TBLPROPERTIES", &mut properties, Self::properties)?
                || self.storage_clause(&mut storage)?;
            if !has_clause {
                break;
            }
        }
        if self.at("SORTED BY") {
            return Err(self
                .error("SORTED BY belongs between CLUSTERED BY and INTO n BUCKETS")
                .with_hint("write CLUSTERED BY (k) SORTED BY (k) INTO 32 BUCKETS"));
        }

        let body = match like {
            Some(_) if partitioning.is_some() => {
                let message = "LIKE copies the partition columns, so PARTITIONED BY cannot follow";
                return Err(Error::new(message, self.since(start)));
            }
            Some(other) => TableBody::Like(other),
            None => self.table_body(columns, partitioning.unwrap_or_default(), start)?,
        };
        Ok(Statement::CreateTable(Box::new(CreateTable {
            table,
            external,
            temporary,
            if_not_exists,
            body,
            comment,
            bucketing,
            storage,
            location,
            properties: properties.unwrap_or_default(),
        })))
    }

    /// Fills `slot` if its clause comes next.
    fn once<T>(
        &mut self,
        phrase: &'static str,
        slot: &mut Option<T>,
        rule: fn(&mut Self) -> Result<T>,
    ) -> Result<bool> {
        if slot.is_some() && self.at(phrase) {
            return Err(self.error(format!("{phrase} is given twice")));
        }
        Ok(self.after(phrase, rule)?.map(|value| *slot = Some(value)).is_some())
    }

    fn table_body(
        &mut self,
        columns: Vec<Column>,
        Partitioning { declared, named }: Partitioning,
        start: usize,
    ) -> Result<TableBody> {
        let fault = |parser: &Self, message: &str, hint: &str| {
            Err(Error::new(message, parser.since(start)).with_hint(hint))
        };
        if self.eat("AS") || self.at("SELECT") && columns.is_empty() {
            if !columns.is_empty() || !declared.is_empty() {
                let hint = "name the columns in the query, and in PARTITIONED BY give no types";
                return fault(self, "AS SELECT takes its columns from the query", hint);
            }
            return Ok(TableBody::Query { query: self.stored_query()?, partitioned_by: named });
        }
        if columns.is_empty() {
            return Err(self.expected("a list of columns, LIKE or AS SELECT"));
        }
        if let Some(name) = named.first() {
            let hint = format!("write PARTITIONED BY ({name} STRING), and declare it only there");
            return fault(self, &format!("the partition column {name} needs a type"), &hint);
        }
        self.check_distinct(columns.iter().chain(&declared).map(|column| &column.name), start)
            .map_err(|error| {
                error.with_hint("a partition column belongs only in PARTITIONED BY")
            })?;
        Ok(TableBody::Columns { columns, partitioned_by: declared })
    }

    fn partitioning(&mut self) -> Result<Partitioning> {
        Ok(match self.ahead(2).is_any(&[",", ")"]) {
            true => Partitioning { named: self.columns()?, declared: vec![] },
            false => Partitioning { declared: self.declarations()?, named: vec![] },
        })
    }

    /// `(name type [COMMENT '...'], ...)`.
    pub(super) fn declarations(&mut self) -> Result<Vec<Column>> {
        let start = self.position;
        let columns = self.parenthesized_list(Self::declaration)?;
        self.check_distinct(columns.iter().map(|column| &column.name), start)?;
        Ok(columns)
    }

    pub(super) fn declaration(&mut self) -> Result<Column> {
        self.refuse(&TABLE_CONSTRAINTS)?;
        let (name, column_type) = (self.new_column_name()?, self.column_type()?);
        let comment = self.comment()?;
        self.refuse(&TABLE_CONSTRAINTS)?;
        self.refuse(&COLUMN_CONSTRAINTS)?;
        Ok(Column { name, column_type, comment })
    }

    pub(super) fn new_column_name(&mut self) -> Result<String> {
        let name = self.column()?;
        if name.contains(['.', ':']) {
            let message = "a column's name cannot hold . or :";
            return Err(Error::new(message, self.previous().range()));
        }
        Ok(name)
    }

    fn comment(&mut self) -> Result<Option<String>> {
        self.after("COMMENT", Self::string)
    }

    /// What follows `CLUSTERED BY`.
    pub(super) fn bucketing(&mut self) -> Result<Bucketing> {
        let columns = self.columns()?;
        let start = self.position;
        let sorted_by =
            self.after("SORTED BY", |parser| parser.parenthesized_list(Self::sort_column))?;
        let sorted_by = sorted_by.unwrap_or_default();
        self.check_distinct(sorted_by.iter().map(|column| &column.name), start)?;
        if !self.eat("INTO") {
            return Err(self.expected("INTO n BUCKETS"));
        }
        if self.peek().is_any(&["BUCKETS", "BUCKET"]) {
            return Err(self
                .error("INTO BUCKETS needs the number of buckets")
                .with_hint("write, for example, INTO 32 BUCKETS"));
        }
        let buckets = self.number::<i32>("the number of buckets")?.unsigned_abs();
        if buckets == 0 {
            return Err(Error::new("a table needs at least 1 bucket", self.previous().range()));
        }
        self.expect("BUCKETS")?;
        Ok(Bucketing { columns, sorted_by, buckets })
    }

    fn sort_column(&mut self) -> Result<SortColumn> {
        let name = self.column()?;
        let descending = !self.eat("ASC") && self.eat("DESC");
        let (stored, other) = match descending {
            true => ("NULLS LAST", "NULLS FIRST"),
            false => ("NULLS FIRST", "NULLS LAST"),
        };
        self.refuse(&[(other, "in a stored order, NULL is the smallest value")])?;
        self.eat(stored);
        Ok(SortColumn { name, descending })
    }
}
