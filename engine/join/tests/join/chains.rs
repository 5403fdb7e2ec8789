//! Random tables, layouts and chains of joins, on every strategy that can run them. The
//! fuzz targets use this too.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use tenon_join::{Join, JoinKind, KeyPair, Shape, Side, Strategy};
use tenon_storage::{
    ColumnType, Compression, Options, Predicate, Result, Source, Table, TableDefinition, Value,
    ValueFilter, Warehouse,
};

use crate::tables::{Row, append, create, sorted_rows, warehouse};

/// Every table has two keys and a value, and so has every join's output.
const NAMES: [&str; 3] = ["a", "b", "v"];
const KEY_TYPES: [ColumnType; 20] = [
    ColumnType::Int,
    ColumnType::Int,
    ColumnType::BigInt,
    ColumnType::SmallInt,
    ColumnType::String,
    ColumnType::Double,
    ColumnType::Date,
    ColumnType::Boolean,
    ColumnType::Decimal { precision: 30, scale: 2 },
    ColumnType::Decimal { precision: 9, scale: 2 },
    ColumnType::Int,
    ColumnType::Int,
    ColumnType::BigInt,
    ColumnType::TinyInt,
    ColumnType::Float,
    ColumnType::Timestamp,
    ColumnType::String,
    ColumnType::Varchar(2000),
    ColumnType::Char(10),
    ColumnType::Binary,
];

/// Seeded choices, which a fuzzer can steer: each of its bytes shifts one of them.
pub struct Dice {
    seed: u64,
    state: u64,
    shifts: std::vec::IntoIter<u8>,
}

impl Dice {
    pub fn new(seed: u64, shifts: &[u8]) -> Self {
        Self { seed, state: seed, shifts: Vec::from(shifts).into_iter() }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_add(1).wrapping_mul(0x5851_f42d_4c95_7f2d);
        ((self.state >> 33) as usize + usize::from(self.shifts.next().unwrap_or(0))) % limit
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    pub fn key(&mut self, of: ColumnType, distinct: usize) -> Value {
        let number = if self.one_in(4) { 1 } else { self.below(distinct) as i128 - 3 };
        match of {
            _ if self.one_in(9) => Value::Null,
            ColumnType::Boolean => Value::Int(number & 1),
            ColumnType::String => {
                format!("{}{number}", "long prefix ".repeat(number as usize % 2)).as_str().into()
            }
            // These two are stored as days and as FSST's symbols.
            ColumnType::Char(_) => format!("{}-02-28", 2000 + number).as_str().into(),
            ColumnType::Varchar(_) => format!("{number} é ").repeat(150).as_str().into(),
            ColumnType::Binary => Value::Bytes(vec![number as u8; number as usize % 14].into()),
            ColumnType::Float => Value::Float(number as f64 / 4.0),
            ColumnType::TinyInt => Value::Int((number as i8).into()),
            ColumnType::Double if number == 0 => Value::Float(self.pick(&[0.0, -0.0])),
            ColumnType::Double if number == 2 => Value::Float(self.pick(&[f64::NAN, -f64::NAN])),
            ColumnType::Double => Value::Float(number as f64 / 4.0),
            ColumnType::Decimal { precision: 30, .. } => Value::Int(number << 70),
            ColumnType::SmallInt | ColumnType::Date => Value::Int(number),
            _ => Value::Int(number * if number % 3 == 0 { 100_003 } else { 1 }),
        }
    }
}

/// What the tables of one case have in common, so that they can often be merged.
pub struct Family {
    types: [ColumnType; 2],
    distinct: usize,
    hashed: Vec<&'static str>,
    order: Vec<(&'static str, bool)>,
}

impl Family {
    pub fn new(dice: &mut Dice) -> Self {
        let (hashed, order) = Self::layout(dice);
        Self {
            types: [(); 2].map(|()| dice.pick(&KEY_TYPES)),
            distinct: dice.pick(&[3, 12, 60, 400]),
            hashed,
            order,
        }
    }

    fn layout(dice: &mut Dice) -> (Vec<&'static str>, Vec<(&'static str, bool)>) {
        let mut columns =
            || dice.pick(&[&["a"][..], &["a"], &["a"], &["a", "b"], &["b", "a"], &[]]).to_vec();
        let (hashed, sorted) = (columns(), columns());
        (hashed, sorted.into_iter().map(|name| (name, dice.one_in(5))).collect())
    }

    fn arrange(&self, mut table: TableDefinition, dice: &mut Dice) -> Result<TableDefinition> {
        let (hashed, order) = if dice.one_in(6) {
            Self::layout(dice)
        } else {
            (self.hashed.clone(), self.order.clone())
        };
        table.layout.bucketing = None;
        if !hashed.is_empty() {
            let version = if dice.one_in(8) { "2" } else { "1" };
            table = table
                .with_property("bucketing_version", version)
                .clustered_by(&hashed, dice.pick(&[1, 2, 3, 4, 6]))?;
        }
        table.ordered_by(order)
    }

    pub fn table(&self, warehouse: &Warehouse, dice: &mut Dice) -> (Table, Vec<Row>) {
        let [a, b] = self.types.map(|of| {
            if of == ColumnType::Int && dice.one_in(5) { ColumnType::BigInt } else { of }
        });
        let columns = TableDefinition::new(NAMES.into_iter().zip([a, b, ColumnType::Int]));
        let (table, mut rows) =
            (create(warehouse, self.arrange(columns, dice).unwrap()), Vec::new());
        for _ in 0..dice.pick(&[0, 1, 1, 1, 1, 2, 3, 9]) {
            let count = dice.pick(&[1, 5, 20, 60]);
            let row = |_| {
                vec![dice.key(a, self.distinct), dice.key(b, 6), Value::Int(dice.below(10) as i128)]
            };
            let batch: Vec<Row> = (0..count).map(row).collect();
            append(&table, &batch);
            rows.extend(batch);
            if dice.one_in(8) {
                table.alter(|definition| self.arrange(definition, dice)).unwrap();
            }
        }
        (table, rows)
    }

    fn source(&self, warehouse: &Warehouse, dice: &mut Dice) -> (Source, Vec<Row>) {
        let (table, mut rows) = self.table(warehouse, dice);
        let mut scan = table.snapshot().unwrap().scan();
        if dice.one_in(4) {
            let least = Value::Int(dice.below(10) as i128);
            rows.retain(|row| row[2] >= least);
            scan = scan.filter(ValueFilter::within(2, least..));
        }
        (scan.source().unwrap(), rows)
    }
}

/// The left's value is no more than the right's.
#[derive(Debug)]
struct AtMost;

impl AtMost {
    fn holds(left: &Value, right: &Value) -> bool {
        !left.is_null() && left <= right
    }
}

impl Predicate for AtMost {
    fn columns(&self) -> &[usize] {
        &[2, 5]
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let value = |column: usize, row| Value::at(&columns[column], row);
        Ok(BooleanBuffer::collect_bool(rows, |row| Self::holds(&value(0, row), &value(1, row))))
    }
}

pub fn random_warehouse(dice: &mut Dice) -> Warehouse {
    let mut options = Options {
        threads: Some(1 + dice.below(3)),
        memory_limit: dice.pick(&[None, None, Some(20_000), Some(200_000)]),
        ..Options::default()
    };
    if dice.one_in(6) {
        options.write.compression = Compression::Zstd;
    }
    warehouse(dice.pick(&[1, 2, 5, 16, 1000]), options)
}

pub fn random_join(dice: &mut Dice) -> Join {
    let side = dice.pick(&Side::BOTH);
    let kinds = [
        JoinKind::Inner,
        JoinKind::Inner,
        JoinKind::Outer(side),
        JoinKind::Outer(side),
        JoinKind::Full,
    ];
    let lone_kinds =
        [JoinKind::Semi(side), JoinKind::Anti(side), JoinKind::Mark(side), JoinKind::NotIn];
    let mut join = Join::new(dice.pick(&[&kinds[..], &lone_kinds].concat()));
    let branches: &[&[usize]] = match dice.below(12) {
        _ if join.kind == JoinKind::NotIn => &[&[0]],
        0 => &[],
        1 => &[&[0], &[1]],
        2 => &[&[0, 1], &[2], &[0], &[0]],
        3 | 4 => &[&[0, 1]],
        5 => &[&[1, 0]],
        _ => &[&[0]],
    };
    let plain = join.kind == JoinKind::NotIn;
    let mut pair =
        |column: &usize| KeyPair { columns: [*column; 2], null_safe: !plain && dice.one_in(7) };
    join.branches = branches.iter().map(|keys| keys.iter().map(&mut pair).collect()).collect();
    if !plain && dice.one_in(3) {
        join.conditions.push(Arc::new(AtMost));
    }
    join.preferences.hashed = dice.pick(&[None, Some(Side::Left), Some(Side::Right)]);
    join.preferences.reducers = dice.pick(&[None, Some(3)]);
    let keys_from = dice.pick(&Side::BOTH);
    match join.kind {
        JoinKind::NotIn => join.output((0..3).map(|column| (Side::Left, column))),
        kind if lone_kinds.contains(&kind) => join.output((0..3).map(|column| (side, column))),
        _ => join.output([(keys_from, 0), (keys_from, 1), (keys_from.other(), 2)]),
    }
}

fn nested_loop(join: &Join, inputs: [&[Row]; 2]) -> Vec<Row> {
    let matches = |pair: [&Row; 2]| {
        let equal = |key: &KeyPair| {
            let [left, right] = Side::BOTH.map(|side| &pair[side][key.columns[side]]);
            let unknown = join.kind == JoinKind::NotIn && (left.is_null() || right.is_null());
            unknown || (left == right && (key.null_safe || !left.is_null()))
        };
        (join.branches.is_empty() || join.branches.iter().any(|keys| keys.iter().all(equal)))
            && (join.conditions.is_empty() || AtMost::holds(&pair[0][2], &pair[1][2]))
    };
    let output = |pair: [Option<&Row>; 2]| -> Row {
        join.output
            .iter()
            .map(|(side, column)| pair[*side].map_or(Value::Null, |row| row[*column].clone()))
            .collect()
    };
    let (mut rows, mut matched) = (Vec::new(), inputs.map(|rows| vec![false; rows.len()]));
    for (i, left) in inputs[0].iter().enumerate() {
        for (j, right) in inputs[1].iter().enumerate().filter(|(_, right)| matches([left, right])) {
            (matched[0][i], matched[1][j]) = (true, true);
            if matches!(join.kind, JoinKind::Inner | JoinKind::Outer(_) | JoinKind::Full) {
                rows.push(output([Some(left), Some(right)]));
            }
        }
    }
    for side in Side::BOTH {
        for (row, matched) in inputs[side].iter().zip(&matched[side]) {
            let alone = output(Side::BOTH.map(|own| (own == side).then_some(row)));
            if join.kind == JoinKind::Mark(side) {
                rows.push([alone, vec![Value::Int((*matched).into())]].concat());
            } else if if *matched {
                join.kind == JoinKind::Semi(side)
            } else {
                join.kind.gives_unmatched(side)
            } {
                rows.push(alone);
            }
        }
    }
    rows.sort();
    rows
}

/// Joins up to four tables, and counts the strategies that ran, by their depth in the chain.
pub fn check_chain(dice: &mut Dice, ran: &mut BTreeMap<(usize, Strategy), usize>) {
    let (seed, warehouse) = (dice.seed, random_warehouse(dice));
    let (engine, family) = (warehouse.engine(), Family::new(dice));
    let (mut source, mut rows) = family.source(&warehouse, dice);
    for depth in 0..3 {
        let (join, (other, other_rows)) = (random_join(dice), family.source(&warehouse, dice));
        let (inputs, input_rows) = match dice.one_in(2) {
            true => ([source, other], [&rows[..], &other_rows]),
            false => ([other, source], [&other_rows[..], &rows]),
        };
        let (expected, shapes) =
            (nested_loop(&join, input_rows), inputs.each_ref().map(Shape::from));
        let mut results = Vec::new();
        for strategy in Strategy::ALL {
            if join.obstacle(strategy, shapes.each_ref(), engine).unwrap().is_some() {
                continue;
            }
            let join = join.clone().using(strategy);
            let case = format!("seed {seed}, depth {depth}, {strategy}: {join:?} of {shapes:?}");
            let (_, result) = join.source(inputs.clone(), engine).unwrap();
            let found = sorted_rows(&result, engine);
            assert!(found == expected, "{} rows, not {}: {case}", found.len(), expected.len());
            let (_, counted) = join.output([]).source(inputs.clone(), engine).unwrap();
            assert_eq!(counted.count(engine).unwrap(), expected.len() as u64, "{case}");
            *ran.entry((depth, strategy)).or_default() += 1;
            results.push(result);
        }
        if expected.len() > 1500 || matches!(join.kind, JoinKind::Mark(_)) {
            return;
        }
        (source, rows) =
            (if dice.one_in(3) { dice.pick(&results) } else { results.swap_remove(0) }, expected);
    }
}
