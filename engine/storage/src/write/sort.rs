//! Sorting rows by any columns, with no comparison of rows.
//!
//! Each value is a sequence of 64-bit words. Rows are radix-sorted on the 32 bits that tell them
//! apart first; those still tied go on to the next bits, then the next word, then the next column.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use tenon_format::{Value, as_binary};

use super::radix::{self, Item};
use crate::{OrderedBy, Result};

/// A word holds this many bytes of a string, and then how many are left, up to one more.
const WORD_BYTES: usize = 7;
/// More words than this are freed at once, so that the radix sort can have their memory.
const REUSED_WORDS_MAX: usize = 1 << 16;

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
        let tied: Vec<u32> =
            ties.iter().flat_map(|tie| rows[tie.clone()].iter().copied()).collect();
        let column = SortColumn::new(&gather(key.columns[0], &tied)?, key.descending)?;
        let (more_columns, mut start) = (number + 1 < order.len(), 0);
        for tie in std::mem::take(&mut ties) {
            let positions = &mut rows[tie.clone()];
            positions.iter_mut().zip(start..).for_each(|(position, number)| *position = number);
            column.sort(positions, &mut |equal| {
                if more_columns && equal.len() > 1 {
                    ties.push(tie.start + equal.start..tie.start + equal.end);
                }
            });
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
    Ok(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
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

    /// Sorts ascending positions in the column, and reports each range of equal values.
    fn sort(&self, positions: &mut [u32], equal: &mut dyn FnMut(Range<usize>)) {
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
            equal(null_range);
        }
        const SIGN: u64 = 1 << 63;
        let mut sorter =
            WordSorter { positions, equal, flip: if self.descending { u64::MAX } else { 0 } };
        match &self.words {
            Words::One(ints) => sorter.sort(values, |at, _| ints[at] as u64 ^ SIGN, |_, _| false),
            Words::Two(ints) => {
                let word = |at: usize, depth| {
                    if depth == 0 { (ints[at] >> 64) as u64 ^ SIGN } else { ints[at] as u64 }
                };
                sorter.sort(values, word, |_, depth| depth == 0);
            }
            Words::Many(strings) => {
                let word = |at, depth| string_word(&strings.value(at)[depth * WORD_BYTES..]);
                sorter.sort(values, word, |word, _| usize::from(word as u8) > WORD_BYTES);
            }
        }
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
    equal: &'a mut dyn FnMut(Range<usize>),
    flip: u64,
}

impl WordSorter<'_> {
    /// `word` gives a position's word at a depth; `continues` says whether another follows it.
    fn sort(
        &mut self,
        range: Range<usize>,
        word: impl Fn(usize, usize) -> u64,
        continues: impl Fn(u64, usize) -> bool,
    ) {
        let (mut pending, mut words, mut items) = (vec![(range, 0)], Vec::new(), Vec::new());
        while let Some((range, depth)) = pending.pop() {
            let positions = &mut self.positions[range.clone()];
            words.clear();
            words.extend(positions.iter().map(|at| word(*at as usize, depth) ^ self.flip));
            let (min, max) =
                words.iter().fold((u64::MAX, 0), |(a, b), word| (a.min(*word), b.max(*word)));
            let bits = u64::BITS - max.saturating_sub(min).leading_zeros();
            let unseen_bits = bits.saturating_sub(32);
            let item =
                |(word, at): (&u64, &u32)| Item::new(((word - min) >> unseen_bits) as u32, *at);
            items.clear();
            items.extend(words.iter().zip(&*positions).map(item));
            if words.len() > REUSED_WORDS_MAX {
                words = Vec::new();
            }
            if !items.is_sorted() {
                radix::sort(&mut items, bits - unseen_bits);
                positions.iter_mut().zip(&items).for_each(|(at, item)| *at = item.row());
            }
            let mut start = range.start;
            for tie in items.chunk_by(|a, b| a.key() == b.key()) {
                let tied = start..start + tie.len();
                start = tied.end;
                if tie.len() == 1 {
                } else if unseen_bits > 0 {
                    pending.push((tied, depth));
                } else if continues((min + u64::from(tie[0].key())) ^ self.flip, depth) {
                    pending.push((tied, depth + 1));
                } else {
                    (self.equal)(tied);
                }
            }
        }
    }
}
