//! Seeded columns of every type, in shapes that lead the writer to each encoding.

use arrow_array::{Array, ArrayRef};
use bytes::Bytes;
use tenon_format::{
    Codebook, Column, ColumnType, FileSchema, Footer, Page, PageInfo, Value, WriteOptions,
    encode_file,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    AllNull,
    Constant,
    /// Distinct and in order; as strings, dates.
    Ascending,
    /// In order with a few repeats; as strings, dates with times.
    Repeating,
    /// Long runs of a few values.
    Runs,
    /// Numbers close together; short phrases.
    Narrow,
    /// Anything that the type holds.
    Wide,
    /// The ends of the type's range, NaN and zeros; strings of awkward lengths.
    Extreme,
}

impl Shape {
    pub const ALL: [Self; 8] = [
        Self::AllNull,
        Self::Constant,
        Self::Ascending,
        Self::Repeating,
        Self::Runs,
        Self::Narrow,
        Self::Wide,
        Self::Extreme,
    ];
}

const WORDS: [&str; 8] = ["mortise", "and", "tenon", "oak", "Ærø", "北京", "dovetail", "a"];
const FLOATS: [f64; 8] =
    [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324];

/// SplitMix64's output for a counter.
pub fn scramble(counter: u64) -> u64 {
    let state = counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// A column in which, if `nullable`, about one row in five is NULL.
pub fn column(of: ColumnType, shape: Shape, rows: usize, nullable: bool) -> ArrayRef {
    let value = |row: u64| match scramble(row + ((rows as u64) << 32)) {
        random if shape == Shape::AllNull || (nullable && scramble(random).is_multiple_of(5)) => {
            Value::Null
        }
        random if of.is_bytes() => Value::Bytes(string(of, shape, row, random).into()),
        random => number(of, shape, row, random),
    };
    Value::array(of, &(0..rows as u64).map(value).collect::<Vec<_>>())
}

fn number(of: ColumnType, shape: Shape, row: u64, random: u64) -> Value {
    let largest = match of {
        ColumnType::Boolean => 1,
        ColumnType::Decimal { precision, .. } => 10i128.pow(precision.into()) - 1,
        _ => (1 << (8 * of.data_type().primitive_width().unwrap() - 1)) - 1,
    };
    let lowest = if matches!(of, ColumnType::Decimal { .. }) { -largest } else { !largest };
    let int = match shape {
        Shape::AllNull | Shape::Constant => -7,
        Shape::Ascending => i128::from(15 * row + 5 * (random % 3)) - 100,
        Shape::Repeating => i128::from(row - row / 7),
        Shape::Runs => i128::from(scramble(row / 90) as i32) % (largest + 1),
        Shape::Narrow => i128::from(random % 23) - 9,
        Shape::Wide => (i128::from(random) << 64 | i128::from(scramble(random))) % (largest + 1),
        Shape::Extreme => [lowest, largest, 0][random as usize % 3],
    };
    match (of, shape) {
        (ColumnType::Float | ColumnType::Double, Shape::Extreme) => {
            Value::Float(FLOATS[random as usize % FLOATS.len()])
        }
        (ColumnType::Double, Shape::Wide) => Value::Float(f64::from_bits(random)),
        (ColumnType::Double, Shape::Narrow) => Value::Float(int as f64 / 100.0),
        (ColumnType::Float | ColumnType::Double, _) => Value::Float(int as f64 / 3.0),
        _ => Value::Int(int.min(largest)),
    }
}

fn string(of: ColumnType, shape: Shape, row: u64, random: u64) -> Vec<u8> {
    let word = |number: u64| WORDS[number as usize % WORDS.len()];
    let date =
        |day: u64| format!("{}-{:02}-{:02}", 1899 + day / 336, 1 + day / 28 % 12, 1 + day % 28);
    let text = match shape {
        Shape::AllNull | Shape::Constant => "the same in every row".into(),
        Shape::Ascending => date(row),
        Shape::Repeating => {
            let between = if of == ColumnType::String { ' ' } else { 'T' };
            format!("{}{between}{:02}:{:02}:59", date(row / 1440), row / 60 % 24, row % 60)
        }
        Shape::Runs => word(row / 90).repeat(row as usize / 90 % 3),
        Shape::Narrow => {
            format!("{} {} {} {row}", word(random), word(random >> 8), word(random >> 16))
        }
        Shape::Wide if of == ColumnType::Binary => {
            return (0..random % 40).map(|at| scramble(random ^ at) as u8).collect();
        }
        Shape::Wide => (0..random % 14)
            .filter_map(|at| char::from_u32(scramble(random ^ at) as u32 >> 15))
            .collect(),
        Shape::Extreme => {
            let letter = ["a", "\0", "é", "\u{d7ff}", "\u{10ffff}"][random as usize % 5];
            let length = [0, 1, 3, 4, 12, 13, 16, 21, 32, 63, 64, 65][(random >> 8) as usize % 12];
            format!("{}{}", letter.repeat(length), word(random >> 16).repeat(row as usize % 3))
        }
    };
    text.into()
}

pub fn values(array: &dyn Array) -> Vec<Value> {
    (0..array.len()).map(|row| Value::at(array, row)).collect()
}

pub fn file_of(of: ColumnType, array: &ArrayRef, options: &WriteOptions) -> Bytes {
    let schema = FileSchema::unordered(vec![Column::new(0, "it", of)]);
    encode_file(&schema, std::slice::from_ref(array), options).unwrap()
}

pub fn footer_of(file: &Bytes) -> Footer {
    Footer::parse(file.clone(), file.len() as u64).unwrap()
}

/// The pages of a file's first column.
pub fn pages_of(file: &Bytes) -> Vec<(PageInfo, Page)> {
    let footer = footer_of(file);
    let bytes = |range: std::ops::Range<u64>| file.slice(range.start as usize..range.end as usize);
    let open = |page| {
        let (info, book) = (footer.page(0, page)?, footer.codebook(0, footer.segment_of(page))?);
        let codebook = Codebook::open(&book, info.column_type, bytes(book.range()))?;
        Page::open(&info, bytes(info.range()), codebook).map(|page| (info, page))
    };
    (0..footer.page_rows().len()).map(|page| open(page).unwrap()).collect()
}
