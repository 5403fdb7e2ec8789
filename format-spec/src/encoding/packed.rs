//! Bit-packed integers: the stream from which most encodings are built.
//!
//! A stream holds `base + step * n` for each packed `n`. In a delta stream those are the
//! differences between neighbours. Each block of 256 has its own width, so an outlier costs little.

use crate::VectorLevel;
use crate::error::{Result, ensure};
use crate::kernels::unpack::{BLOCK, Blocks, Lane, Line};
use crate::wire::{Put, Reader};

/// Integers, measured and ready to be written.
pub(super) struct Packer {
    /// The value before the first, in a delta stream.
    start: Option<i64>,
    base: i64,
    step: u64,
    numbers: Vec<u64>,
    widths: Vec<u8>,
}

impl Packer {
    /// Packs distances from the smallest value.
    pub fn offsets(values: &[i64]) -> Self {
        Self::new(values.to_vec())
    }

    /// Packs differences between neighbours.
    pub fn deltas(values: &[i64]) -> Self {
        let differences = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        // The first value is free, so it borrows a difference that costs nothing more.
        let lead = differences.clone().next().unwrap_or(1);
        let packer =
            Self::new(std::iter::once(lead).chain(differences).take(values.len()).collect());
        Self { start: Some(values.first().unwrap_or(&0).wrapping_sub(lead)), ..packer }
    }

    /// Deltas if the values are in order or nearly so, and offsets otherwise.
    pub fn best(values: &[i64]) -> Self {
        let falls = values.windows(2).take(BLOCK).filter(|pair| pair[1] < pair[0]).count();
        let rises = values.windows(2).take(BLOCK).filter(|pair| pair[1] > pair[0]).count();
        if values.is_sorted() && rises > 0 {
            return Self::deltas(values);
        }
        let offsets = Self::offsets(values);
        let deltas = (falls.min(rises) < BLOCK / 8).then(|| Self::deltas(values));
        deltas.filter(|deltas| deltas.bytes() < offsets.bytes() * 7 / 8).unwrap_or(offsets)
    }

    fn new(values: Vec<i64>) -> Self {
        VectorLevel::best().widen(
            #[inline(always)]
            || Self::measure(values),
        )
    }

    #[inline(always)]
    fn measure(values: Vec<i64>) -> Self {
        let base = values.iter().fold(*values.first().unwrap_or(&0), |low, value| low.min(*value));
        let mut numbers: Vec<u64> =
            values.into_iter().map(|value| value.wrapping_sub(base) as u64).collect();
        let step = divide_by_common_factor(&mut numbers);
        let width =
            |block: &[u64]| 64 - block.iter().fold(0, |all, n| all | n).leading_zeros() as u8;
        let widths = numbers.chunks(BLOCK).map(width).collect();
        Self { start: None, base, step, numbers, widths }
    }

    pub fn is_delta(&self) -> bool {
        self.start.is_some()
    }

    /// The length of the stream.
    pub fn bytes(&self) -> usize {
        let header = 17 + if self.is_delta() { 8 } else { 0 };
        header + self.widths.len() + packed_bytes(&self.widths, self.numbers.len())
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.reserve(self.bytes() + 8);
        out.u8(self.is_delta().into());
        self.start.iter().for_each(|start| out.u64(*start as u64));
        out.u64(self.base as u64);
        out.u64(self.step);
        out.extend_from_slice(&self.widths);
        let mut packed = [0; 8 * BLOCK + 16];
        for (block, width) in self.numbers.chunks(BLOCK).zip(&self.widths) {
            let width = usize::from(*width);
            pack_block(block, width, &mut packed);
            out.extend_from_slice(&packed[..(block.len() * width).div_ceil(8)]);
        }
    }
}

/// Every step writes a whole word and moves on by its full bytes, so none takes a branch.
fn pack_block(numbers: &[u64], width: usize, packed: &mut [u8; 8 * BLOCK + 16]) {
    let (mut pending, mut bits, mut at) = (0, 0, 0);
    let mut put = |number: u64, width: usize| {
        pending |= number << bits;
        packed[at..at + 8].copy_from_slice(&u64::to_le_bytes(pending));
        bits += width;
        (at, pending, bits) = (at + bits / 8, pending >> (bits / 8 * 8), bits % 8);
    };
    match width {
        ..=14 => {
            let (fours, rest) = numbers.as_chunks::<4>();
            for [a, b, c, d] in fours {
                put(a | b << width | (c | d << width) << (2 * width), 4 * width);
            }
            rest.iter().for_each(|number| put(*number, width));
        }
        15..=56 => numbers.iter().for_each(|number| put(*number, width)),
        _ => {
            for number in numbers {
                put(number & u64::from(u32::MAX), 32);
                put(number >> 32, width - 32);
            }
        }
    }
}

/// A stream whose lengths have been checked.
pub(super) struct Packed<'a> {
    line: Line,
    blocks: Blocks<'a>,
}

impl<'a> Packed<'a> {
    pub fn read(reader: &mut Reader<'a>, count: usize) -> Result<Self> {
        let kind = reader.u8()?;
        ensure!(kind <= 1, "{kind} is not a kind of packed stream");
        let start = if kind == 1 { Some(reader.u64()?) } else { None };
        let line = Line { start, base: reader.u64()?, step: reader.u64()? };
        let widths = reader.bytes(count.div_ceil(BLOCK))?;
        ensure!(widths.iter().all(|width| *width <= 64), "a block is over 64 bits wide");
        // The kernels load past a block's end, so they are given whatever follows it too.
        let bytes = reader.rest();
        reader.bytes(packed_bytes(widths, count))?;
        Ok(Self { line, blocks: Blocks { widths, bytes, count } })
    }

    /// Whether this is a delta stream in which every difference is positive.
    pub fn always_rises(&self) -> bool {
        self.line.start.is_some() && self.line.base as i64 > 0
    }

    /// Each value plus all those before it, in 32 bits.
    pub fn running_totals(&self) -> Vec<u32> {
        if self.line.start.is_none() {
            return u32::unpack(
                VectorLevel::best(),
                &self.blocks,
                Line { start: Some(0), ..self.line },
            );
        }
        let (mut totals, mut total) = (self.decode::<u32>(), 0u32);
        for value in &mut totals {
            total = total.wrapping_add(*value);
            *value = total;
        }
        totals
    }

    /// The values, cut to the width of `T`.
    pub fn decode<T: Lane>(&self) -> Vec<T> {
        T::unpack(VectorLevel::best(), &self.blocks, self.line)
    }
}

fn packed_bytes(widths: &[u8], count: usize) -> usize {
    let Some((last, full)) = widths.split_last() else { return 0 };
    let full_bits: usize = full.iter().map(|width| usize::from(*width) * BLOCK).sum();
    (full_bits + usize::from(*last) * (count - full.len() * BLOCK)).div_ceil(8)
}

/// Divides the numbers by their greatest common divisor, and returns it. Keys in a bucket of
/// Hive's first hash all differ by multiples of the bucket count, and times by whole seconds.
fn divide_by_common_factor(numbers: &mut [u64]) -> u64 {
    let mut factor = ExactDivisor::new(numbers.iter().copied().find(|n| *n > 0).unwrap_or(1));
    for number in numbers.iter() {
        if factor.value == 1 {
            return 1;
        }
        if !factor.divides(*number) {
            let (mut a, mut b) = (factor.value, *number);
            while b != 0 {
                (a, b) = (b, a % b);
            }
            factor = ExactDivisor::new(a);
        }
    }
    numbers.iter_mut().for_each(|number| *number = factor.quotient(*number));
    factor.value
}

/// Division by multiplying with an inverse modulo 2^64, which is right when nothing remains.
struct ExactDivisor {
    value: u64,
    inverse: u64,
    largest_quotient: u64,
}

impl ExactDivisor {
    fn new(value: u64) -> Self {
        let odd = value >> value.trailing_zeros();
        // Newton's method doubles the correct bits each time, from three.
        let refine = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x)));
        Self { value, inverse: (0..5).fold(odd, refine), largest_quotient: u64::MAX / value }
    }

    fn quotient(&self, number: u64) -> u64 {
        number.wrapping_mul(self.inverse).rotate_right(self.value.trailing_zeros())
    }

    fn divides(&self, number: u64) -> bool {
        self.quotient(number) <= self.largest_quotient
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn every_level_unpacks_every_width() {
        fn holds(seeds: Vec<u64>, width: u8, step: u16, base: i64) -> bool {
            let narrow = |seed: &u64| seed.checked_shr(64 - u32::from(width % 65)).unwrap_or(0);
            let spread = |seed| base.wrapping_add(narrow(seed).wrapping_mul(step.into()) as i64);
            let scattered: Vec<i64> = seeds.iter().map(spread).collect();
            let mut sum = 0i64;
            let accumulate = |value: &i64| {
                sum = sum.wrapping_add(*value);
                sum
            };
            let summed: Vec<i64> = scattered.iter().map(accumulate).collect();
            [(Packer::offsets(&scattered), &scattered), (Packer::deltas(&summed), &summed)]
                .iter()
                .all(|(packer, values)| round_trips(packer, values))
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(900, 1)).tests(600);
        check.quickcheck(holds as fn(_, _, _, _) -> _);
    }

    fn round_trips(packer: &Packer, values: &[i64]) -> bool {
        let mut bytes = Vec::new();
        packer.encode(&mut bytes);
        let packed = Packed::read(&mut Reader::new(&bytes), values.len()).unwrap();
        bytes.len() == packer.bytes()
            && VectorLevel::available().all(|level| {
                let wide = u64::unpack(level, &packed.blocks, packed.line);
                let narrow = u32::unpack(level, &packed.blocks, packed.line);
                wide.into_iter().eq(values.iter().map(|value| *value as u64))
                    && narrow.into_iter().eq(values.iter().map(|value| *value as u32))
            })
    }

    #[test]
    fn a_common_factor_costs_no_bits() {
        let keys: Vec<i64> = (0..1024).map(|n| 3 + 10 * (n + n / 2)).collect();
        let packer = Packer::best(&keys);
        assert_eq!((packer.step, packer.widths), (10, vec![1; 4]));
    }
}
