//! Tables with a history: appends, changes of layout, compactions and an added column.
//!
//! Each has a unique `id`, the keys `k` and `j`, the values `v` and `s`, a column `p` that may be
//! its partition, and a column `late` that its first rows may lack.

use tenon_storage::{Options, WriteOptions};

use super::random::Random;

pub const TABLES: usize = 3;

/// Types that can be joined with each other.
#[derive(Clone, Copy)]
enum KeyKind {
    Integer,
    Text,
    Date,
    Timestamp,
    Decimal,
    Double,
    Boolean,
}

impl KeyKind {
    fn types(self) -> &'static [&'static str] {
        match self {
            Self::Integer => &["INT", "INT", "BIGINT", "BIGINT", "SMALLINT"],
            Self::Text => &["STRING", "STRING", "VARCHAR(60)"],
            Self::Date => &["DATE"],
            Self::Timestamp => &["TIMESTAMP"],
            Self::Decimal => &["DECIMAL(9,2)", "DECIMAL(9,2)", "DECIMAL(20,2)"],
            Self::Double => &["DOUBLE"],
            Self::Boolean => &["BOOLEAN"],
        }
    }

    fn literal(self, number: usize) -> String {
        let signed = number as i64 - 3;
        match self {
            Self::Integer => (signed * 7).to_string(),
            Self::Text if number == 0 => "''".into(),
            Self::Text if number.is_multiple_of(3) => format!("'k{number}'"),
            Self::Text => format!("'a prefix that is longer than an index keeps é{number}'"),
            Self::Date => format!("DATE '{}-02-28'", 1965 + number),
            Self::Timestamp => format!("TIMESTAMP '{}-02-28 01:02:03.5'", 1965 + number),
            Self::Decimal | Self::Double => format!("{:.2}", signed as f64 / 4.0),
            Self::Boolean => number.is_multiple_of(2).to_string(),
        }
    }
}

pub struct Tables {
    pub options: Options,
    pub script: Vec<String>,
    /// The statements that give plain DataFusion the same rows.
    pub plain_script: Vec<String>,
    kind: KeyKind,
    distinct_keys: usize,
    /// The order that most layouts have, so that merges are common.
    usual_order: &'static str,
}

impl Tables {
    pub fn new(random: &mut Random) -> Self {
        use KeyKind::{Boolean, Date, Decimal, Double, Integer, Text, Timestamp};
        let write = WriteOptions {
            page_rows: random.pick(&[1, 2, 3, 5, 8, 100]),
            segment_pages: 1 + random.below(4),
            ..WriteOptions::default()
        };
        let memory_limit = random.one_in(5).then(|| random.pick(&[4 << 10, 32 << 10]));
        let threads = Some(1 + random.below(3));
        let kinds =
            [Integer, Integer, Integer, Text, Text, Date, Timestamp, Decimal, Double, Boolean];
        let mut tables = Self {
            options: Options { threads, memory_limit, write, ..Options::default() },
            script: Vec::new(),
            plain_script: Vec::new(),
            kind: random.pick(&kinds),
            distinct_keys: random.pick(&[6, 20, 60]),
            usual_order: random.pick(&["k", "k", "k", "k DESC", "k, j", "k DESC, j", "j, k"]),
        };
        (0..TABLES).for_each(|number| tables.add(&format!("t{number}"), random));
        tables
    }

    /// A value of `k`, as SQL.
    pub fn key(&self, random: &mut Random) -> String {
        self.kind.literal(random.below(self.distinct_keys))
    }

    fn add(&mut self, name: &str, random: &mut Random) {
        let key_type = random.pick(self.kind.types());
        let columns = format!("id INT, k {key_type}, j INT, v INT, s STRING");
        self.plain_script.push(format!("CREATE TABLE {name} ({columns}, p INT, late INT)"));
        let partition = random.pick(&[", p INT)", ", p INT)", ") PARTITIONED BY (p INT)"]);
        let layout = if random.one_in(8) { String::new() } else { self.layout(random) };
        let version = random.pick(&[1, 1, 1, 2]);
        self.script.push(format!(
            "CREATE TABLE {name} ({columns}{partition} {layout} \
             TBLPROPERTIES ('bucketing_version'='{version}')"
        ));
        let appends = if random.one_in(20) { 0 } else { 1 + random.below(4) };
        let early_appends = random.below(appends + 1);
        let add_column = format!("ALTER TABLE {name} ADD COLUMNS (late INT)");
        for append in 0..appends {
            if append == early_appends {
                self.script.push(add_column.clone());
            }
            self.append(name, append * 100, append >= early_appends, random);
            if random.one_in(6) {
                self.script.push(format!("ALTER TABLE {name} {}", self.layout(random)));
            }
            if random.one_in(8) {
                self.script.push(format!("ALTER TABLE {name} COMPACT"));
            }
        }
        if early_appends == appends {
            self.script.push(add_column);
        }
    }

    fn layout(&self, random: &mut Random) -> String {
        let hashed = random.pick(&["k", "k", "k", "k", "k", "k", "k, j", "j, k", "j"]);
        let sorted = match random.below(10) {
            0 => String::new(),
            1 => format!("SORTED BY ({})", random.pick(&["k", "k DESC", "j", "k, j DESC", "s"])),
            _ => format!("SORTED BY ({})", self.usual_order),
        };
        let count = random.pick(&[1, 2, 2, 3, 4, 4, 6]);
        format!("CLUSTERED BY ({hashed}) {sorted} INTO {count} BUCKETS")
    }

    fn append(&mut self, name: &str, first_id: usize, has_late: bool, random: &mut Random) {
        let (has_hot_key, has_nulls) = (random.one_in(3), !random.one_in(3));
        let ids = first_id..=first_id + random.below(24);
        let row = |id: usize| {
            let is_hot = has_hot_key && random.one_in(2);
            let key = if is_hot { self.kind.literal(4) } else { self.key(random) };
            let mut number = |limit| random.below(limit).to_string();
            let (j, v, s, p) = (number(3), number(20), format!("'s{}'", number(4)), number(3));
            let values = [key, j, v, s, p].into_iter().chain(has_late.then(|| number(5)));
            let or_null = |value| if has_nulls && random.one_in(8) { "NULL".into() } else { value };
            format!("({id}, {})", Vec::from_iter(values.map(or_null)).join(", "))
        };
        let late = if has_late { ", late" } else { "" };
        let rows = Vec::from_iter(ids.map(row)).join(", ");
        let insert = format!("INSERT INTO {name} (id, k, j, v, s, p{late}) VALUES {rows}");
        self.script.push(insert.clone());
        self.plain_script.push(insert);
    }
}
