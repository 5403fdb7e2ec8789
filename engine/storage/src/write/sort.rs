//! Sorting rows by any columns, with no comparison of rows.
//!
//! Each value is a sequence of 64-bit words. Rows are radix-sorted on the 32 bits that tell them
//! apart first; those still tied go on to the next bits, then the next word, then the next column.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int32Type, Int64Type};
use tenon_format::{Value, VectorLevel, as_binary};

use super::radix::{self, Item};
use crate::{OrderedBy, Result};

/// A word holds this many bytes of a string, and then how many are left, up to one more.
const WORD_BYTES: usize = 7;

/// Puts `rows` in order, keeping equal ones as they were. `gather` fetches rows of a column.
pub(crate) fn sort_rows(
    rows: &mut [u32],
    order: &[OrderedBy],
    gather: impl Fn(usize, &[u32]) -> Result<ArrayRef>,
) -> Result<()> {
    let mut ties: Vec<_> = (rows.len() > 1).then_some(0..rows.len()).into_iter().collect();
    for (number, key) in order.iter().enumerate() {
        if ties.is_empty() {
            break;
        }
        let mut tied = Vec::new();
        ties.iter().for_each(|tie| tied.extend_from_slice(&rows[tie.clone()]));
        let column = SortColumn::new(&gather(key.columns[0], &tied)?, key.descending)?;
        let (more_columns, mut start) = (number + 1 < order.len(), 0);
        for tie in std::mem::take(&mut ties) {
            let positions = &mut rows[tie.clone()];
            positions.iter_mut().zip(start..).for_each(|(position, number)| *position = number);
            let equal = column.sort(positions, more_columns);
            ties.extend(
                equal.into_iter().map(|equal| tie.start + equal.start..tie.start + equal.end),
            );
            positions.iter_mut().for_each(|position| *position = tied[*position as usize]);
            start += tie.len() as u32;
        }
    }
    Ok(())
}

/// A column of up to 64 bits as integers that are ordered, and equal, as its values are.
pub fn ordered_ints(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    if array.data_type().is_floating() {
        let doubles = cast(array, &DataType::Float64)?;
        let doubles = doubles.as_primitive::<Float64Type>().values();
        return Ok(doubles.iter().copied().map(Value::float_order).collect::<Vec<_>>().into());
    }
    Ok(match array.data_type() {
        // Arrow's cast checks every value, though all fit.
        DataType::Int32 => {
            let ints = array.as_primitive::<Int32Type>().values();
            Vec::from_iter(ints.iter().map(|int| i64::from(*int))).into()
        }
        _ => cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone(),
    })
}

struct SortColumn {
    nulls: Option<arrow::buffer::NullBuffer>,
    words: Words,
    descending: bool,
}

enum Words {
    One(ScalarBuffer<i64>),
    Two(ScalarBuffer<i128>),
    Many(BinaryViewArray),
}

impl SortColumn {
    fn new(array: &ArrayRef, descending: bool) -> Result<Self> {
        let words = match array.data_type() {
            DataType::Utf8View | DataType::BinaryView => Words::Many(as_binary(array)),
            DataType::Decimal128(..) => {
                Words::Two(array.as_primitive::<Decimal128Type>().values().clone())
            }
            _ => Words::One(ordered_ints(array)?),
        };
        Ok(Self {
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(),
            words,
            descending,
        })
    }

    /// Sorts ascending positions in the column. Returns the ranges of equal values, if wanted.
    fn sort(&self, positions: &mut [u32], wants_ties: bool) -> Vec<Range<usize>> {
        let mut ties = Vec::new();
        let mut values = 0..positions.len();
        if let Some(nulls) = &self.nulls {
            let first = |position: &u32| nulls.is_null(*position as usize) != self.descending;
            let (front, back): (Vec<u32>, Vec<u32>) = positions.iter().copied().partition(first);
            let (front_range, back_range) = (0..front.len(), front.len()..positions.len());
            positions[front_range.clone()].copy_from_slice(&front);
            positions[back_range.clone()].copy_from_slice(&back);
            let null_range;
            (null_range, values) =
                if self.descending { (back_range, front_range) } else { (front_range, back_range) };
            ties.extend(Some(null_range).filter(|nulls| wants_ties && nulls.len() > 1));
        }
        const SIGN: u64 = 1 << 63;
        let mut sorter = WordSorter {
            positions,
            ties: wants_ties.then_some(&mut ties),
            flip: if self.descending { u64::MAX } else { 0 },
        };
        match &self.words {
            Words::One(ints) => {
                let ints: &[i64] = ints;
                sorter.sort(values, 1, |at, _| ints[at] as u64 ^ SIGN, |_| false);
            }
            Words::Two(ints) => {
                let word = |at: usize, depth| {
                    if depth == 0 { (ints[at] >> 64) as u64 ^ SIGN } else { ints[at] as u64 }
                };
                sorter.sort(values, 2, word, |_| true);
            }
            Words::Many(strings) => {
                let word = |at, depth| string_word(&strings.value(at)[depth * WORD_BYTES..]);
                sorter.sort(values, usize::MAX, word, |word| usize::from(word as u8) > WORD_BYTES);
            }
        }
        ties
    }
}

fn string_word(rest: &[u8]) -> u64 {
    if let Some(bytes) = rest.first_chunk::<8>() {
        return u64::from_be_bytes(*bytes) & !0xff | 8;
    }
    let place = |(at, byte): (usize, &u8)| u64::from(*byte) << (56 - 8 * at);
    rest.iter().enumerate().map(place).sum::<u64>() | rest.len() as u64
}

struct WordSorter<'a> {
    positions: &'a mut [u32],
    ties: Option<&'a mut Vec<Range<usize>>>,
    flip: u64,
}

impl WordSorter<'_> {
    /// `word` gives a position's word at a depth; `continues` says whether another follows it, if
    /// there have not been `most_words`.
    fn sort(
        &mut self,
        range: Range<usize>,
        most_words: usize,
        word: impl Fn(usize, usize) -> u64,
        continues: impl Fn(u64) -> bool,
    ) {
        let (mut pending, mut words, mut items) = (vec![(range, 0)], Vec::new(), Vec::new());
        while let Some((range, depth)) = pending.pop() {
            let positions = &mut self.positions[range.clone()];
            let (min, bits) = VectorLevel::best().widen(
                #[inline(always)]
                || {
                    words.clear();
                    words.extend(positions.iter().map(|at| word(*at as usize, depth) ^ self.flip));
                    let (min, max) = words
                        .iter()
                        .fold((u64::MAX, 0), |(a, b), word| (a.min(*word), b.max(*word)));
                    let bits = u64::BITS - max.saturating_sub(min).leading_zeros();
                    let item = |(word, at): (&u64, &u32)| {
                        Item::new(((word - min) >> bits.saturating_sub(32)) as u32, *at)
                    };
                    items.clear();
                    items.extend(words.iter().zip(&*positions).map(item));
                    (min, bits)
                },
            );
            let unseen_bits = bits.saturating_sub(32);
            if !items.is_sorted() {
                radix::sort(&mut items, bits - unseen_bits);
                positions.iter_mut().zip(&items).for_each(|(at, item)| *at = item.row());
            }
            let is_last_word = depth + 1 == most_words;
            if is_last_word && unseen_bits == 0 && self.ties.is_none() {
                continue;
            }
            let mut start = range.start;
            for tie in items.chunk_by(|a, b| a.key() == b.key()) {
                let tied = start..start + tie.len();
                start = tied.end;
                if tie.len() == 1 {
                } else if unseen_bits > 0 {
                    pending.push((tied, depth));
                } else if !is_last_word && continues((min + u64::from(tie[0].key())) ^ self.flip) {
                    pending.push((tied, depth + 1));
                } else if let Some(ties) = &mut self.ties {
                    ties.push(tied);
                }
            }
        }
    }
}
