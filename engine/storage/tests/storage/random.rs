//! Seeded values, tables and options, leaning towards the awkward ones.

use tenon_storage::{ColumnType, Compression, Options, TableDefinition, Value, WriteOptions};

use crate::model::Row;

pub const TYPES: [ColumnType; 15] = [
    ColumnType::Boolean,
    ColumnType::TinyInt,
    ColumnType::SmallInt,
    ColumnType::Int,
    ColumnType::BigInt,
    ColumnType::Float,
    ColumnType::Double,
    ColumnType::Decimal { precision: 9, scale: 2 },
    ColumnType::Decimal { precision: 38, scale: 10 },
    ColumnType::String,
    ColumnType::Varchar(300),
    ColumnType::Char(255),
    ColumnType::Date,
    ColumnType::Timestamp,
    ColumnType::Binary,
];

const FLOATS: [f64; 7] = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.5];
const PARTITION_TEXTS: [&str; 7] =
    ["", "..", "a/b=c", "a%2Fb%3Dc", "__HIVE_DEFAULT_PARTITION__", "北京\n\0", "plain"];

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.next() as usize % limit
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Up to `most` different numbers below `limit`.
    pub fn some_below(&mut self, limit: usize, most: usize) -> Vec<usize> {
        let mut left: Vec<_> = (0..limit).collect();
        (0..self.below(most + 1).min(limit)).map(|_| left.remove(self.below(left.len()))).collect()
    }

    pub fn value(&mut self, of: ColumnType) -> Value {
        match of {
            _ if self.one_in(8) => Value::Null,
            ColumnType::Boolean => self.int(0, 1),
            ColumnType::TinyInt => self.int(i8::MIN.into(), i8::MAX.into()),
            ColumnType::SmallInt => self.int(i16::MIN.into(), i16::MAX.into()),
            ColumnType::Int => self.int(i32::MIN.into(), i32::MAX.into()),
            ColumnType::BigInt => self.int(i64::MIN.into(), i64::MAX.into()),
            ColumnType::Date => self.int(-719_162, 2_932_896),
            ColumnType::Timestamp => self.int(-62_135_596_800_000_000, 253_402_300_799_999_999),
            ColumnType::Decimal { precision, .. } => {
                let largest = 10i128.pow(precision.into()) - 1;
                self.int(-largest, largest)
            }
            ColumnType::Float | ColumnType::Double if self.one_in(4) => {
                Value::Float(self.pick(&FLOATS))
            }
            ColumnType::Float | ColumnType::Double => {
                Value::Float(self.below(200) as f64 / 4.0 - 25.0)
            }
            ColumnType::Binary => Value::Bytes(self.joined(&[b"\0", b"\xff", b"a"]).into()),
            _ => Value::Bytes(self.joined(&[b"a", b"\0", "é".as_bytes(), "😀".as_bytes()]).into()),
        }
    }

    fn int(&mut self, low: i128, high: i128) -> Value {
        let wide = u128::from(self.next()) << 64 | u128::from(self.next());
        Value::Int(match self.below(8) {
            0 => self.pick(&[low, high]),
            1 | 2 => low.wrapping_add((wide % (high.abs_diff(low) + 1)) as i128),
            _ => (self.below(24) as i128 - 8).clamp(low, high),
        })
    }

    /// Strings that share prefixes as long as a sort word, an inline view or a statistics bound.
    fn joined(&mut self, letters: &[&[u8]]) -> Vec<u8> {
        let mut string = self.pick(letters).repeat(self.pick(&[0, 0, 0, 6, 12, 63, 200]));
        (0..self.below(4)).for_each(|_| string.extend(self.pick(letters)));
        string
    }

    /// One of a few values, so that partitions hold several rows.
    fn partition_value(&mut self, of: ColumnType) -> Value {
        match of {
            _ if self.one_in(6) => Value::Null,
            ColumnType::Boolean => self.int(0, 1),
            ColumnType::Float | ColumnType::Double => Value::Float(self.pick(&FLOATS[2..])),
            _ if of.is_text() => self.pick(&PARTITION_TEXTS).into(),
            _ => Value::Int(self.pick(&[-1, 0, 100])),
        }
    }

    pub fn rows(&mut self, table: &TableDefinition, count: usize) -> Vec<Row> {
        let value = |random: &mut Self, at| match table.column(at).column_type {
            of if at < table.columns.len() => random.value(of),
            of => random.partition_value(of),
        };
        let width = table.all_columns().count();
        (0..count).map(|_| (0..width).map(|at| value(self, at)).collect()).collect()
    }

    pub fn definition(&mut self) -> TableDefinition {
        let mut table = TableDefinition::default();
        for number in 0..1 + self.below(4) {
            table.add_column(&format!("c{number}"), self.pick(&TYPES));
        }
        for number in 0..self.pick(&[0, 0, 1, 1, 2]) {
            let of = if self.one_in(2) { ColumnType::String } else { self.pick(&TYPES[..14]) };
            table = table.partitioned_by(&format!("p/{number}"), of);
        }
        self.lay_out(table)
    }

    /// Replaces a table's buckets and order.
    pub fn lay_out(&mut self, table: TableDefinition) -> TableDefinition {
        let mut table = table.with_property("bucketing_version", self.pick(&["1", "2"]));
        let columns = table.columns.clone();
        let name = |at: usize| columns[at].name.as_str();
        let hashed: Vec<_> = self.some_below(columns.len(), 2).into_iter().map(name).collect();
        table.layout.bucketing = None;
        if !hashed.is_empty() {
            table = table.clustered_by(&hashed, self.pick(&[1, 2, 3, 4, 6])).unwrap();
        }
        let sorted = self.some_below(columns.len(), 3);
        table.ordered_by(sorted.into_iter().map(|at| (name(at), self.one_in(2)))).unwrap()
    }

    pub fn options(&mut self) -> Options {
        Options {
            threads: Some(1 + self.below(3)),
            memory_limit: Some(self.pick(&[8 << 10, 64 << 10, 1 << 30])),
            write: WriteOptions {
                page_rows: self.pick(&[1, 3, 16, 1000]),
                segment_pages: self.pick(&[1, 2, 8]),
                compression: self.pick(&[Compression::Light, Compression::Zstd]),
            },
            ..Options::default()
        }
    }
}
