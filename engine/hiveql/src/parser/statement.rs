//! Telling statements apart, and the short ones.

use super::Parser;
use crate::{Detail, Error, Explain, Result, Statement, TableBody};

const NO_ROW_CHANGES: &str = "rewrite the table or partition with INSERT OVERWRITE ... SELECT";
const NO_JAVA: &str = "there is no JVM, so only built-in functions and formats are available";
const NO_PERMISSIONS: &str = "access is governed by the permissions of the warehouse's files";
const NO_TRANSACTIONS: &str = "each statement commits by itself, all or nothing";
const NO_INDEXES: &str = "declare the table CLUSTERED BY and SORTED BY the key instead";
const NO_MATERIALIZED_VIEWS: &str = "use CREATE TABLE ... AS SELECT, or a plain view";
const NO_SHELL: &str = "run file and shell commands outside the script";

const UNSUPPORTED: [(&str, &str); 43] = [
    ("UPDATE", NO_ROW_CHANGES),
    ("MERGE", NO_ROW_CHANGES),
    ("DELETE JAR", NO_JAVA),
    ("DELETE", NO_ROW_CHANGES),
    ("ADD JAR", NO_JAVA),
    ("ADD JARS", NO_JAVA),
    ("ADD FILE", NO_JAVA),
    ("ADD FILES", NO_JAVA),
    ("ADD ARCHIVE", NO_JAVA),
    ("LIST", NO_JAVA),
    ("RELOAD", NO_JAVA),
    ("CREATE FUNCTION", NO_JAVA),
    ("CREATE TEMPORARY FUNCTION", NO_JAVA),
    ("DROP FUNCTION", NO_JAVA),
    ("DROP TEMPORARY FUNCTION", NO_JAVA),
    ("CREATE TEMPORARY MACRO", "write the expression out, or put it in a view"),
    ("DROP TEMPORARY MACRO", "there are no macros"),
    ("CREATE INDEX", NO_INDEXES),
    ("ALTER INDEX", NO_INDEXES),
    ("DROP INDEX", NO_INDEXES),
    ("CREATE MATERIALIZED VIEW", NO_MATERIALIZED_VIEWS),
    ("ALTER MATERIALIZED VIEW", NO_MATERIALIZED_VIEWS),
    ("DROP MATERIALIZED VIEW", NO_MATERIALIZED_VIEWS),
    ("CREATE TEMPORARY VIEW", "use WITH, or CREATE TEMPORARY TABLE ... AS SELECT"),
    ("CREATE TRANSACTIONAL TABLE", NO_TRANSACTIONS),
    ("CREATE OR REPLACE TABLE", "write DROP TABLE IF EXISTS first"),
    ("ALTER DATABASE", "a database keeps what it was created with"),
    ("ALTER SCHEMA", "a database keeps what it was created with"),
    ("CREATE ROLE", NO_PERMISSIONS),
    ("DROP ROLE", NO_PERMISSIONS),
    ("GRANT", NO_PERMISSIONS),
    ("REVOKE", NO_PERMISSIONS),
    ("START TRANSACTION", NO_TRANSACTIONS),
    ("BEGIN", NO_TRANSACTIONS),
    ("COMMIT", NO_TRANSACTIONS),
    ("ROLLBACK", NO_TRANSACTIONS),
    ("ABORT", NO_TRANSACTIONS),
    ("LOCK", NO_TRANSACTIONS),
    ("UNLOCK", NO_TRANSACTIONS),
    ("EXPORT", "use INSERT OVERWRITE DIRECTORY"),
    ("IMPORT", "use LOAD DATA"),
    ("DFS", NO_SHELL),
    ("!", NO_SHELL),
];

type Rule<'a> = fn(&mut Parser<'a>) -> Result<Statement>;

impl<'a> Parser<'a> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.refuse(&UNSUPPORTED)?;
        let rules: [(&str, Rule<'a>); 15] = [
            ("CREATE", Self::create),
            ("ALTER", Self::alter),
            ("DROP", Self::drop),
            ("TRUNCATE", Self::truncate),
            ("RESTORE", Self::restore),
            ("PURGE", Self::purge),
            ("LOAD", Self::load),
            ("MSCK", Self::repair),
            ("ANALYZE", Self::analyze),
            ("DESCRIBE", Self::describe),
            ("DESC", Self::describe),
            ("SHOW", Self::show),
            ("ADVISE", Self::advise),
            ("EXPLAIN", Self::explain),
            ("USE", |parser| parser.database().map(Statement::Use)),
        ];
        if let Some(rule) = self.choose(&rules) {
            return rule(self);
        }
        let starts = ["SELECT", "WITH", "FROM", "VALUES", "INSERT", "("];
        if starts.into_iter().any(|start| self.at(start)) {
            return self.query_or_insert();
        }
        self.tried.extend(super::command::COMMANDS);
        Err(self.expected("a statement such as SELECT, INSERT or CREATE TABLE"))
    }

    fn explain(&mut self) -> Result<Statement> {
        const FORMS: &str = "write EXPLAIN, or EXPLAIN ANALYZE, EXTENDED or FORMATTED";
        let modes =
            ["AST", "AUTHORIZATION", "CBO", "DEPENDENCY", "LOCKS", "LOGICAL", "VECTORIZATION"];
        if self.peek().is_any(&modes) || self.peek().is("EXPLAIN") {
            let message = format!("EXPLAIN {} is not supported", self.peek().text.to_uppercase());
            return Err(self.error(message).with_hint(FORMS));
        }
        let analyze = !self.ahead(1).is("TABLE") && self.eat("ANALYZE");
        let detail = if self.eat("VERBOSE") { Detail::Extended } else { self.detail() };
        let start = self.position;
        let statement = Box::new(self.nested(Self::statement)?);
        let has_plan = match &*statement {
            Statement::CreateTable(create) => matches!(create.body, TableBody::Query { .. }),
            Statement::Query(_) | Statement::Load(_) => true,
            other => matches!(other, Statement::Insert(_) | Statement::MultiInsert(_)),
        };
        if !has_plan {
            let message = "EXPLAIN takes a query, or a statement that writes rows";
            return Err(Error::new(message, self.since(start)));
        }
        Ok(Statement::Explain(Explain { analyze, detail, statement }))
    }

    pub(super) fn detail(&mut self) -> Detail {
        let details = [("EXTENDED", Detail::Extended), ("FORMATTED", Detail::Formatted)];
        self.choose(&details).unwrap_or(Detail::Plain)
    }

    fn drop(&mut self) -> Result<Statement> {
        if self.eat("TABLE") {
            let (if_exists, table) = (self.eat("IF EXISTS"), self.table_name()?);
            Ok(Statement::DropTable { table, if_exists, purge: self.eat("PURGE") })
        } else if self.eat("VIEW") {
            Ok(Statement::DropView { if_exists: self.eat("IF EXISTS"), view: self.table_name()? })
        } else if self.eat_any(&["DATABASE", "SCHEMA"]) {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.database()?);
            let cascade = !self.eat("RESTRICT") && self.eat("CASCADE");
            Ok(Statement::DropDatabase { name, if_exists, cascade })
        } else {
            Err(self.expected("TABLE, VIEW or DATABASE"))
        }
    }

    fn truncate(&mut self) -> Result<Statement> {
        self.eat("TABLE");
        let (table, partition) = (self.table_name()?, self.partial_partition()?);
        self.refuse(&[("COLUMNS", NO_ROW_CHANGES)])?;
        Ok(Statement::Truncate { table, partition })
    }

    fn restore(&mut self) -> Result<Statement> {
        if !self.eat_any(&["TABLE", "VIEW"]) {
            return Err(self.expected("TABLE or VIEW"));
        }
        let table = self.table_name()?;
        Ok(Statement::Restore { table, new_name: self.after("AS", Self::table_name)? })
    }

    fn purge(&mut self) -> Result<Statement> {
        self.expect("TRASH")?;
        self.after("FOR", Self::table_name).map(Statement::PurgeTrash)
    }

    fn repair(&mut self) -> Result<Statement> {
        self.expect("REPAIR TABLE")?;
        let table = self.table_name()?;
        let modes = [
            ("ADD PARTITIONS", (true, false)),
            ("DROP PARTITIONS", (false, true)),
            ("SYNC PARTITIONS", (true, true)),
        ];
        let (add, drop) = self.choose(&modes).unwrap_or((true, false));
        Ok(Statement::Repair { table, add, drop })
    }
}
