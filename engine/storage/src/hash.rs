//! Hive's bucket hash, versions 1 and 2. Unlike Hive, it hashes -0.0 as 0.0, since they are equal.

use arrow::array::{Array, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use tenon_format::{ColumnType, HashVersion};

use crate::Result;
use crate::error::invalid;

/// The hash of each row's values in `columns`. Each array has its column type's Arrow type;
/// a timestamp may also be in nanoseconds.
pub fn hash_rows(
    version: HashVersion,
    columns: &[(ColumnType, &dyn Array)],
    rows: usize,
) -> Result<Vec<i32>> {
    let mut hashes = vec![0; rows];
    for (column_type, array) in columns {
        let nanoseconds = *column_type == ColumnType::Timestamp && is_nanoseconds(*array);
        if array.len() != rows || !(nanoseconds || *array.data_type() == column_type.data_type()) {
            invalid!("the values to hash are not {rows} of type {column_type}");
        }
        let column = Combiner { array: *array, hashes: &mut hashes };
        match version {
            HashVersion::V1 => column.java(*column_type),
            HashVersion::V2 => column.murmur(*column_type),
        }
    }
    Ok(hashes)
}

/// The bucket, from 0, of a row with this hash.
#[inline]
pub fn bucket_of(hash: i32, buckets: u32) -> u32 {
    (hash & i32::MAX) as u32 % buckets
}

fn is_nanoseconds(array: &dyn Array) -> bool {
    matches!(array.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _))
}

/// Folds one column into the rows' hashes.
struct Combiner<'a> {
    array: &'a dyn Array,
    hashes: &'a mut [i32],
}

impl Combiner<'_> {
    fn java(self, column_type: ColumnType) {
        let array = self.array;
        match column_type {
            ColumnType::Boolean => self.each(|row| array.as_boolean().value(row).into()),
            ColumnType::TinyInt => self.numbers::<Int8Type>(i32::from),
            ColumnType::SmallInt => self.numbers::<Int16Type>(i32::from),
            ColumnType::Int => self.numbers::<Int32Type>(|value| value),
            ColumnType::Date => self.numbers::<Date32Type>(|days| days),
            ColumnType::BigInt => self.numbers::<Int64Type>(fold),
            ColumnType::Float => self.numbers::<Float32Type>(float_bits),
            ColumnType::Double => self.numbers::<Float64Type>(|value| fold(double_bits(value))),
            ColumnType::Timestamp => self.timestamps(|seconds, nanos| fold(seconds << 30 | nanos)),
            ColumnType::Decimal { scale, .. } => {
                self.numbers::<Decimal128Type>(|value| java_decimal(value, scale));
            }
            ColumnType::String => self.strings(column_type, |bytes| polynomial(0, bytes)),
            _ => self.strings(column_type, |bytes| polynomial(1, bytes)),
        }
    }

    fn murmur(self, column_type: ColumnType) {
        match column_type {
            ColumnType::Boolean | ColumnType::TinyInt => self.java(column_type),
            ColumnType::SmallInt => self.numbers::<Int16Type>(|n| murmur3(&n.to_be_bytes())),
            ColumnType::Int => self.numbers::<Int32Type>(|n| murmur3(&n.to_be_bytes())),
            ColumnType::Date => self.numbers::<Date32Type>(|n| murmur3(&n.to_be_bytes())),
            ColumnType::BigInt => self.numbers::<Int64Type>(|n| murmur3(&n.to_be_bytes())),
            // Hive converts a float's bits to a float once more before it hashes them.
            ColumnType::Float => {
                self.numbers::<Float32Type>(|x| murmur3(&(float_bits(x) as f32).to_be_bytes()));
            }
            ColumnType::Double => {
                self.numbers::<Float64Type>(|x| murmur3(&(double_bits(x) as f64).to_be_bytes()));
            }
            ColumnType::Timestamp => self.timestamps(murmur_timestamp),
            ColumnType::Decimal { scale, .. } => {
                self.numbers::<Decimal128Type>(|value| murmur_decimal(value, scale));
            }
            _ => self.strings(column_type, murmur3),
        }
    }

    fn each(self, hash_of_row: impl Fn(usize) -> i32) {
        let nulls = self.array.nulls();
        for (row, hash) in self.hashes.iter_mut().enumerate() {
            let own =
                if nulls.is_none_or(|nulls| nulls.is_valid(row)) { hash_of_row(row) } else { 0 };
            *hash = hash.wrapping_mul(31).wrapping_add(own);
        }
    }

    fn numbers<T: ArrowPrimitiveType>(self, hash: impl Fn(T::Native) -> i32) {
        let values = self.array.as_primitive::<T>().values();
        self.each(|row| hash(values[row]));
    }

    /// `hash` takes whole seconds and the nanoseconds after them.
    fn timestamps(self, hash: impl Fn(i64, i64) -> i32) {
        let split = |time: i64, per_second: i64| {
            hash(
                time.div_euclid(per_second),
                time.rem_euclid(per_second) * (1_000_000_000 / per_second),
            )
        };
        if is_nanoseconds(self.array) {
            self.numbers::<TimestampNanosecondType>(|time| split(time, 1_000_000_000));
        } else {
            self.numbers::<TimestampMicrosecondType>(|time| split(time, 1_000_000));
        }
    }

    fn strings(self, column_type: ColumnType, hash: impl Fn(&[u8]) -> i32) {
        let array = self.array;
        match (column_type, array.as_string_view_opt()) {
            (ColumnType::Char(_), Some(text)) => {
                self.each(|row| hash(text.value(row).trim_end_matches(' ').as_bytes()));
            }
            (_, Some(text)) => self.each(|row| hash(text.value(row).as_bytes())),
            (_, None) => self.each(|row| hash(array.as_binary_view().value(row))),
        }
    }
}

fn fold(value: i64) -> i32 {
    (value ^ (value >> 32)) as i32
}

fn float_bits(value: f32) -> i32 {
    if value.is_nan() { f32::NAN } else { value + 0.0 }.to_bits() as i32
}

fn double_bits(value: f64) -> i64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64
}

fn polynomial(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, byte| hash.wrapping_mul(31).wrapping_add((*byte as i8).into()))
}

fn without_trailing_zeros(mut unscaled: i128, mut scale: u8) -> (i128, u8) {
    while scale > 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    (unscaled, scale)
}

fn java_decimal(unscaled: i128, scale: u8) -> i32 {
    let (unscaled, scale) = without_trailing_zeros(unscaled, scale);
    let words = [96, 64, 32, 0].map(|shift| (unscaled.unsigned_abs() >> shift) as i32);
    let magnitude = words.iter().fold(0i32, |hash, word| hash.wrapping_mul(31).wrapping_add(*word));
    magnitude.wrapping_mul(31 * unscaled.signum() as i32).wrapping_add(scale.into())
}

fn murmur_decimal(unscaled: i128, scale: u8) -> i32 {
    let (unscaled, _) = without_trailing_zeros(unscaled, scale);
    let sign_bits = (unscaled ^ (unscaled >> 127)).leading_zeros() as usize;
    murmur3(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..])
}

/// Hashes a timestamp as Hive serialises it.
fn murmur_timestamp(seconds: i64, nanos: i64) -> i32 {
    let reversed = (0..9).fold((0, nanos), |(done, left), _| (done * 10 + left % 10, left / 10)).0;
    let wide = seconds >> 31 != 0;
    let more = u32::from(wide || reversed != 0) << 31;
    let mut bytes = (seconds as u32 & i32::MAX as u32 | more).to_be_bytes().to_vec();
    if wide {
        push_vlong(-reversed - 1, &mut bytes);
        push_vlong(seconds >> 31, &mut bytes);
    } else if reversed != 0 {
        push_vlong(reversed, &mut bytes);
    }
    murmur3(&bytes)
}

/// Hadoop's variable-length integer.
fn push_vlong(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, marker) = if value < 0 { (!value, -120) } else { (value, -112) };
    let bytes = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    out.push((marker - bytes.len() as i32) as u8);
    out.extend_from_slice(bytes);
}

/// Murmur3 as Hive has it, with the last one to three bytes sign-extended.
#[inline]
fn murmur3(bytes: &[u8]) -> i32 {
    let scramble =
        |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (words, tail) = bytes.as_chunks::<4>();
    let mut hash = words.iter().fold(104_729, |hash: u32, word| {
        let mixed = (hash ^ scramble(u32::from_le_bytes(*word))).rotate_left(13);
        mixed.wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let last =
        tail.iter().enumerate().fold(0, |word, (at, byte)| word ^ (*byte as i8 as u32) << (8 * at));
    hash ^= scramble(last) ^ bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    (hash ^ hash >> 16) as i32
}
