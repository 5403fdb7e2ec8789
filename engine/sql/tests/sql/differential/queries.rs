//! Random queries: a source of the columns `k, j, v, s, k2, v2`, and something on top of it.

use super::random::Random;
use super::tables::{TABLES, Tables};

const OUTER_AND_INNER: [&str; 5] = ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"];

pub struct Query {
    pub sql: String,
    /// Its source, with the tests that DataFusion gets wrong spelt out.
    pub plain_source: String,
    /// The rest of it, over a table `q` of the source's rows. In one query, DataFusion would take
    /// a filtered column for constant even where an outer join has added NULLs.
    pub plain_top: String,
    pub is_ordered: bool,
    pub has_join: bool,
}

impl Query {
    pub fn new(random: &mut Random, tables: &Tables) -> Self {
        let plain_source = Writer { random: &mut random.clone(), tables, is_plain: true }.source();
        let mut writer = Writer { random, tables, is_plain: false };
        let (source, top) = (writer.source(), writer.top());
        Self {
            sql: top.replace("FROM q", &format!("FROM ({source}) q")),
            is_ordered: top.contains("ORDER BY"),
            has_join: ["JOIN", "EXISTS", "IN (SELECT"].iter().any(|word| source.contains(word)),
            plain_source,
            plain_top: top,
        }
    }
}

struct Writer<'a> {
    random: &'a mut Random,
    tables: &'a Tables,
    is_plain: bool,
}

impl Writer<'_> {
    fn top(&mut self) -> String {
        let mut rows = String::from("FROM q");
        if self.random.one_in(3) {
            rows += &format!(" WHERE {}", self.filter("q"));
        }
        let columns =
            self.random.pick(&["k", "k", "k, j", "j, k", "k2", "k, k2", "s", "j", "s, v2"]);
        let measures = self.random.pick(&[
            "count(*)",
            "count(*), count(k2), sum(v2)",
            "min(k), max(k), count(k)",
            "avg(v), min(s), max(v2), sum(v + v2)",
        ]);
        // DataFusion's own sorts and hash tables cannot work within a few kilobytes.
        let forms = if self.tables.options.memory_limit.is_some() { 4 } else { 13 };
        match self.random.below(forms) {
            0 | 1 => format!("SELECT * {rows}"),
            2 => format!("SELECT {columns} {rows}"),
            3 => format!("SELECT {measures} {rows}"),
            4 | 5 => format!("SELECT {columns}, {measures} {rows} GROUP BY {columns}"),
            6 => format!("SELECT DISTINCT {columns} {rows}"),
            7 => format!("SELECT {columns}, sum(v) {rows} GROUP BY {columns} HAVING count(*) > 1"),
            8 => format!("SELECT count(DISTINCT k) {rows}"),
            9 => format!("SELECT count(*) FROM (SELECT {columns} {rows} LIMIT 7) few"),
            10 => {
                let measure = self.random.pick(&["count(*)", "count(k2)", "sum(v)", "max(v2)"]);
                let (first, limit) = (self.sort_key("n"), 1 + self.random.below(5));
                let ties = Vec::from_iter(columns.split(", ").map(|key| self.sort_key(key)));
                format!(
                    "SELECT {columns}, {measure} AS n {rows} GROUP BY {columns} \
                     ORDER BY {first}, {} LIMIT {limit}",
                    ties.join(", ")
                )
            }
            _ => {
                let columns = self.random.pick(&["k", "k", "k, j", "j, k", "k, v", "k2, s"]);
                let keys = Vec::from_iter(columns.split(", ").map(|key| self.sort_key(key)));
                let (limit, offset) = (1 + self.random.below(12), self.random.pick(&[0, 0, 3]));
                let keys = keys.join(", ");
                format!("SELECT {columns} {rows} ORDER BY {keys} LIMIT {limit} OFFSET {offset}")
            }
        }
    }

    fn sort_key(&mut self, column: &str) -> String {
        let (ascending, descending) = ("NULLS FIRST", "DESC NULLS LAST");
        let orders =
            [ascending, ascending, descending, descending, "NULLS LAST", "DESC NULLS FIRST"];
        format!("{column} {}", self.random.pick(&orders))
    }

    fn source(&mut self) -> String {
        let (a, b) = (self.relation("a"), self.relation("b"));
        match self.random.below(16) {
            0..=2 => format!("{} FROM {a}", select("a", "a")),
            3..=6 => self.join(&a, &b),
            7 => {
                let (on, tested) = (self.condition("a", "b"), self.random.pick(&["k", "k", "v"]));
                format!(
                    "{} FROM {a} LEFT JOIN {b} ON {on} WHERE b.{tested} IS NULL",
                    select("a", "b")
                )
            }
            8 => format!(
                "{} FROM {a} LEFT SEMI JOIN {b} ON {}",
                select("a", "a"),
                self.condition("a", "b")
            ),
            9..=11 => format!("{} FROM {a} WHERE {}", select("a", "a"), self.subquery_test(&b)),
            12..=14 => {
                let (first, c) = (self.joined("a", &b, "b"), self.relation("c"));
                let (partner, shown) =
                    (self.random.pick(&["a", "b"]), self.random.pick(&["a", "b"]));
                format!("{} FROM {a} {first} {}", select(shown, "c"), self.joined(partner, &c, "c"))
            }
            _ => {
                let branches = (0..2 + self.random.below(2)).map(|_| match self.random.below(4) {
                    0 => format!("{} FROM {a}", select("a", "a")),
                    _ => self.join(&a, &b),
                });
                Vec::from_iter(branches).join(" UNION ALL ")
            }
        }
    }

    fn join(&mut self, a: &str, b: &str) -> String {
        format!("{} FROM {a} {}", select("a", "b"), self.joined("a", b, "b"))
    }

    fn joined(&mut self, left: &str, relation: &str, right: &str) -> String {
        let kind = self.random.pick(&OUTER_AND_INNER);
        format!("{kind} {relation} ON {}", self.condition(left, right))
    }

    fn relation(&mut self, alias: &str) -> String {
        let table = format!("t{}", self.random.below(TABLES));
        match self.random.below(6) {
            0 => format!("(SELECT * FROM {table} WHERE {}) {alias}", self.filter(&table)),
            1 => format!("(SELECT s, j, k, id, v + late AS v FROM {table} WHERE p <> 1) {alias}"),
            _ => format!("{table} {alias}"),
        }
    }

    fn condition(&mut self, a: &str, b: &str) -> String {
        let keys = match self.random.below(14) {
            0 | 1 => format!("({a}.k <=> {b}.k)"),
            2 => format!("{a}.k = {b}.k AND {a}.j = {b}.j"),
            3 => format!("{b}.j = {a}.j AND {b}.k = {a}.k"),
            4 => format!("({a}.k <=> {b}.k) AND {a}.j = {b}.j"),
            5 => format!("({a}.k = {b}.k OR {a}.v = {b}.v OR {a}.id = {b}.v)"),
            6 => format!("({a}.k = {b}.k AND {a}.j > 0 OR {a}.v = {b}.id)"),
            7 => format!("{a}.v + 1 = {b}.v"),
            _ => format!("{a}.k = {b}.k"),
        };
        match self.random.below(8) {
            0 => format!("{keys} AND {a}.v < {b}.v"),
            1 => format!("{keys} AND {}", self.filter(a)),
            2 => format!("{keys} AND {}", self.filter(b)),
            _ => keys,
        }
    }

    /// EXISTS or IN over `b`, perhaps negated, correlated or under an OR.
    fn subquery_test(&mut self, b: &str) -> String {
        let correlation = self.random.pick(&["TRUE", "TRUE", "b.j = a.j", "b.v > a.v"]);
        let rows = format!("FROM {b} WHERE {correlation}");
        let is_absent =
            format!("NOT EXISTS (SELECT 1 {rows} AND (a.k = b.k OR a.k IS NULL OR b.k IS NULL))");
        let test = match self.random.below(6) {
            0 => format!("EXISTS (SELECT 1 FROM {b} WHERE {})", self.condition("a", "b")),
            1 => format!("NOT EXISTS (SELECT 1 FROM {b} WHERE {})", self.condition("a", "b")),
            2 => format!("a.k IN (SELECT b.k {rows})"),
            _ if self.is_plain => is_absent,
            3 => format!("NOT (a.k IN (SELECT b.k {rows}) OR a.id < 0)"),
            _ => format!("a.k NOT IN (SELECT b.k {rows})"),
        };
        if self.random.one_in(4) { format!("{test} OR a.v < 5") } else { test }
    }

    fn filter(&mut self, of: &str) -> String {
        let (key, other) = (self.tables.key(self.random), self.tables.key(self.random));
        match self.random.below(11) {
            0 => format!("{of}.k = {key}"),
            1 => format!("{of}.k IN ({key}, {other})"),
            2 | 3 => format!("{of}.k {} {key}", self.random.pick(&["<", "<=", ">", ">=", "<>"])),
            4 => format!("({of}.k >= {key} OR {of}.k IS NULL)"),
            5 => format!("{of}.k BETWEEN {key} AND {other}"),
            6 => format!("{of}.k IS NOT NULL"),
            7 => format!("{of}.j = 1"),
            8 => format!("{of}.s LIKE 's1%'"),
            _ => format!("{of}.v < {}", self.random.below(22)),
        }
    }
}

fn select(first: &str, second: &str) -> String {
    format!(
        "SELECT {first}.k AS k, {first}.j AS j, {first}.v AS v, {second}.s AS s, \
         {second}.k AS k2, {second}.id AS v2"
    )
}
