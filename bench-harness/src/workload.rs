//! What is timed: the tables, the queries over them, and their right answers.

use std::fmt;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::kernels::cmp::eq;
use arrow::compute::max_string_view;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tenon_datasets::{Answers, Keys, Table};
use tenon_join::{Join, JoinKind, Side};
use tenon_storage::{Chunk, ColumnType, Counters, Result, Sink, TableDefinition, Warehouse};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Workload {
    /// The experiment: count the joined pairs, on skewed keys
    Count,
    /// Read both sides' strings for every match, on sparse unique keys
    Payload,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Strategy {
    Smb,
    BucketMap,
    ReduceSide,
    Cartesian,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Layout {
    /// Bucketed and sorted by id.
    Bucketed,
    /// In the order of generation.
    Plain,
}

/// One table in the warehouse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredTable {
    pub workload: Workload,
    pub layout: Layout,
    pub is_big: bool,
}

impl Strategy {
    /// The tables that it reads. Only a strategy that needs buckets is charged for them.
    pub fn layout(self) -> Layout {
        match self {
            Self::Smb | Self::BucketMap => Layout::Bucketed,
            Self::ReduceSide | Self::Cartesian => Layout::Plain,
        }
    }

    fn of_engine(self) -> tenon_join::Strategy {
        match self {
            Self::Smb => tenon_join::Strategy::Smb,
            Self::BucketMap => tenon_join::Strategy::BucketMap,
            Self::ReduceSide => tenon_join::Strategy::ReduceSide,
            Self::Cartesian => tenon_join::Strategy::Cartesian,
        }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.of_engine().fmt(f)
    }
}

impl StoredTable {
    pub fn name(self) -> String {
        let prefix = if self.workload == Workload::Count { "" } else { "payload_" };
        let suffix = if self.layout == Layout::Bucketed { "" } else { "_plain" };
        format!("{prefix}{}{suffix}", if self.is_big { "big" } else { "small" })
    }

    /// The generated table whose rows it holds.
    pub fn rows_of(self) -> Table {
        if self.is_big { Table::Big } else { Table::Small }
    }

    pub fn definition(self) -> Result<TableDefinition> {
        let table = TableDefinition::new([
            ("id", ColumnType::Int),
            ("name", ColumnType::String),
            ("date_time", ColumnType::String),
        ]);
        let buckets = if self.is_big { 5 } else { 10 };
        match self.layout {
            Layout::Bucketed => table.clustered_by(&["id"], buckets)?.sorted_by(&["id"]),
            Layout::Plain => Ok(table),
        }
    }
}

impl Workload {
    pub fn keys(self) -> Keys {
        match self {
            Self::Count => Keys::Skewed,
            Self::Payload => Keys::Sparse,
        }
    }

    /// The small table and the big one.
    pub fn tables(self, layout: Layout) -> [StoredTable; 2] {
        [false, true].map(|is_big| StoredTable { workload: self, layout, is_big })
    }

    /// The query that [`Self::execute`] carries out.
    pub fn sql(self) -> String {
        let selected = match self {
            Self::Count => "count(1)",
            Self::Payload => "sum(if(a.name = b.name, 1, 0)), max(b.date_time)",
        };
        let [small, big] = self.tables(Layout::Bucketed).map(StoredTable::name);
        format!("SELECT {selected} FROM {small} a JOIN {big} b ON a.id = b.id")
    }

    /// The query's one row, as Hive prints it.
    pub fn answer(self, facts: &Answers) -> String {
        match self {
            Self::Count => facts.pairs.to_string(),
            Self::Payload => {
                format!("{}\t{}", facts.equal_names, facts.latest.as_deref().unwrap_or("NULL"))
            }
        }
    }

    /// Runs the query on the engine's public operators, and returns its answer.
    pub fn execute(
        self,
        strategy: Strategy,
        warehouse: &Warehouse,
        counters: &Arc<Counters>,
    ) -> Result<String> {
        let [small, big] = self.tables(strategy.layout());
        let scan = |table: StoredTable, columns: &[&str]| {
            let snapshot = warehouse.table(table.name().as_str())?.snapshot()?;
            snapshot.scan().named(columns)?.counters(counters).source()
        };
        let join = Join { counters: counters.clone(), ..Join::new(JoinKind::Inner) };
        let (join, engine) = (join.on(0, 0).using(strategy.of_engine()), warehouse.engine());
        let mut facts = Answers::default();
        match self {
            Self::Count => {
                let inputs = [scan(small, &["id"])?, scan(big, &["id"])?];
                facts.pairs = join.source(inputs, engine)?.1.count(engine)?;
            }
            Self::Payload => {
                let inputs =
                    [scan(small, &["id", "name"])?, scan(big, &["id", "name", "date_time"])?];
                let join = join.output([(Side::Left, 1), (Side::Right, 1), (Side::Right, 2)]);
                for part in join.source(inputs, engine)?.1.drain(engine, Payload::default)? {
                    facts.equal_names += part.equal_names;
                    facts.latest = facts.latest.max(part.latest);
                }
            }
        }
        Ok(self.answer(&facts))
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Count { "count" } else { "payload" })
    }
}

/// One thread's share of the payload query, over rows of two names and a time.
#[derive(Default)]
struct Payload {
    equal_names: u64,
    latest: Option<String>,
}

impl Sink for Payload {
    fn consume(&mut self, chunk: Chunk) -> Result<()> {
        self.equal_names += eq(&chunk.array(0)?, &chunk.array(1)?)?.true_count() as u64;
        let times = chunk.array(2)?;
        let latest = max_string_view(times.as_string_view());
        if latest > self.latest.as_deref() {
            self.latest = latest.map(str::to_owned);
        }
        Ok(())
    }
}
