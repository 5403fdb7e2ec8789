//! The tables that a case reads: their names, layouts and rows.

use std::ops::Range;

use anyhow::{Context, Result};
use arrow::array::{Array, RecordBatch};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use tenon_datasets::Traffic;
use tenon_join::{Side, Strategy};
use tenon_storage::{ColumnType, Snapshot, TableDefinition, Warehouse};

use super::{Case, Keys, Query};

/// A fingerprint covers this many rows at the start, in the middle and at the end.
const FINGERPRINT_ROWS: u64 = 1_024;
const VIEWS_PARTITION: &str = "statdate";

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub case: &'a Case,
    pub side: Side,
}

/// The rows of a generated table.
pub struct Generator {
    pub rows: u64,
    pub batch: Box<dyn Fn(Range<u64>) -> RecordBatch + Sync>,
}

impl<'a> Table<'a> {
    /// Tells it from every other table of the same scale and seed.
    pub fn name(self) -> String {
        let (case, usual) = (self.case, Case::default());
        let of_side = |names: [&str; 2]| names[self.side].to_owned();
        match case.query {
            Query::Own if case.copy => of_side(["left_keys", "right_keys"]) + &self.variant(&usual),
            Query::Own => case.tables[self.side as usize].clone(),
            query if query.reads_traffic() => of_side(["city", "views"]) + &self.variant(&usual),
            _ => {
                let keys = match case.keys {
                    Keys::Dense => "dense_".to_owned(),
                    Keys::Sparse => "sparse_".to_owned(),
                    Keys::Skewed if case.skew_percent() == usual.skew_percent() => String::new(),
                    Keys::Skewed => format!("skew{}_", case.skew_percent()),
                };
                let layout = if self.buckets().is_some() { "" } else { "_plain" };
                format!("{keys}{}{layout}{}", of_side(["small", "big"]), self.variant(&usual))
            }
        }
    }

    /// What is unusual about its buckets and appends.
    fn variant(self, usual: &Case) -> String {
        let buckets = self.buckets().filter(|count| *count != usual.buckets[self.side].get());
        let appends = Some(self.case.appends).filter(|count| *count != usual.appends);
        buckets.map_or_else(String::new, |count| format!("_buckets{count}"))
            + &appends.map_or_else(String::new, |count| format!("_appends{count}"))
    }

    /// Whether the harness loads it, rather than reading the user's in place.
    pub fn is_loaded(self) -> bool {
        self.case.query != Query::Own || self.case.copy
    }

    /// Only a strategy that needs buckets is charged for them.
    fn buckets(self) -> Option<u32> {
        let needed = matches!(self.case.strategy, Strategy::Smb | Strategy::BucketMap);
        (needed && !self.case.query.reads_traffic()).then(|| self.case.buckets[self.side].get())
    }

    /// The columns that it is joined on, or for the page views partitioned by.
    pub fn key(self) -> Vec<&'a str> {
        let own = |key: &'a String| <[&str; 2]>::from(key.split_once('=').unwrap_or((key, key)));
        match (self.case.query, self.side) {
            (Query::Own, side) => self.case.key.iter().map(|key| own(key)[side].trim()).collect(),
            (query, Side::Left) if query.reads_traffic() => Vec::new(),
            (query, Side::Right) if query.reads_traffic() => vec![VIEWS_PARTITION],
            _ => vec!["id"],
        }
    }

    /// Gives a table of these columns the layout that the case asks for.
    pub fn arrange(self, mut table: TableDefinition) -> Result<TableDefinition> {
        if let Some(count) = self.buckets() {
            table = table.clustered_by(&self.key(), count)?.sorted_by(&self.key())?;
        } else if self.case.query.reads_traffic() && self.side == Side::Right {
            table.columns.pop();
            table = table.partitioned_by(VIEWS_PARTITION, ColumnType::String);
        }
        Ok(table)
    }

    pub fn generator(self) -> Result<Generator> {
        if self.case.query.reads_traffic() {
            let traffic = Traffic::new(self.case.rows(), self.case.seed);
            return Ok(match self.side {
                Side::Left => {
                    let cities = traffic.cities();
                    let rows = cities.num_rows() as u64;
                    let slice = move |range: Range<u64>| {
                        cities.slice(range.start as usize, (range.end - range.start) as usize)
                    };
                    Generator { rows, batch: Box::new(slice) }
                }
                Side::Right => Generator {
                    rows: self.case.rows(),
                    batch: Box::new(move |rows| traffic.views(rows)),
                },
            });
        }
        let table = [tenon_datasets::Table::Small, tenon_datasets::Table::Big][self.side];
        let users = self.case.users()?;
        Ok(Generator {
            rows: users.rows(table),
            batch: Box::new(move |rows| users.batch(table, rows)),
        })
    }

    /// The user's own table.
    pub fn original(self, engine: &tenon_storage::Engine) -> Result<Snapshot> {
        let path = self.case.warehouse.as_ref().context("no warehouse is given")?;
        let warehouse = Warehouse::open(path, self.case.engine_options())?;
        let name = self.case.tables[self.side as usize].as_str();
        let open = || warehouse.with_engine(engine.clone()).table(name)?.snapshot();
        open().with_context(|| format!("cannot open {name} in {}", path.display()))
    }

    /// Tells these rows from others: by a sample if they are generated, and otherwise by the key
    /// and the list of files, which never change once written.
    pub fn fingerprint(self, engine: &tenon_storage::Engine) -> Result<String> {
        let mut hasher = crc32fast::Hasher::new();
        let mut add = |text: String| hasher.update((text + "\n").as_bytes());
        if self.case.query == Query::Own {
            add(self.key().join(","));
            for file in self.original(engine)?.files() {
                add(format!("{} {} {}", file.name(), file.rows, file.bytes));
            }
        } else {
            let Generator { rows, batch } = self.generator()?;
            add(rows.to_string());
            let length = rows.min(FINGERPRINT_ROWS);
            for start in [0, (rows - length) / 2, rows - length] {
                for column in batch(start..start + length).columns() {
                    let text = ArrayFormatter::try_new(column, &FormatOptions::default())?;
                    (0..column.len()).for_each(|row| add(text.value(row).to_string()));
                }
            }
        }
        Ok(format!("{:08x}", hasher.finalize()))
    }
}
