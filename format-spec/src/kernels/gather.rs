//! Fetching values and flags by position, and the positions of flags.

use std::mem::MaybeUninit;

use arrow_buffer::BooleanBuffer;

use crate::VectorLevel;

/// How many positions are looked up at once.
const BLOCK: usize = 16;

pub(super) type Block = [u32; BLOCK];

/// The values at some positions.
///
/// # Panics
/// If a position is past the last value.
pub fn gather_values(level: VectorLevel, values: &[u32], positions: &[u32]) -> Vec<u32> {
    match level.has_avx512() {
        // SAFETY: a level exists only where its instructions do.
        #[cfg(target_arch = "x86_64")]
        true => unsafe { super::gather_x86::values(values, positions) },
        _ => values_by(values, positions, |_| None),
    }
}

/// The flags at some positions, none of which may be past the last flag.
pub fn gather_flags(level: VectorLevel, flags: &BooleanBuffer, positions: &[u32]) -> BooleanBuffer {
    let (bytes, offset) = (&flags.values()[flags.offset() / 8..], flags.offset() % 8);
    match level.has_avx512() {
        // SAFETY: a level exists only where its instructions do.
        #[cfg(target_arch = "x86_64")]
        true => unsafe { super::gather_x86::flags(bytes, offset, positions) },
        _ => level.widen(
            #[inline(always)]
            || flags_by(bytes, offset, positions, |_| None),
        ),
    }
}

/// `at_once` gives a block's values, or leaves them to be fetched one by one.
#[inline(always)]
pub(super) fn values_by(
    values: &[u32],
    positions: &[u32],
    at_once: impl Fn(&Block) -> Option<Block>,
) -> Vec<u32> {
    let one_by_one = |positions: &[u32], out: &mut [MaybeUninit<u32>]| {
        for (position, out) in positions.iter().zip(out) {
            out.write(values[*position as usize]);
        }
    };
    let mut found = Vec::with_capacity(positions.len());
    let (blocks, rest) = positions.as_chunks();
    let (outs, last) = found.spare_capacity_mut()[..positions.len()].as_chunks_mut::<BLOCK>();
    for (block, out) in blocks.iter().zip(outs) {
        match at_once(block) {
            Some(values) => _ = out.write_copy_of_slice(&values),
            None => one_by_one(block, out),
        }
    }
    one_by_one(rest, last);
    // SAFETY: a value was written for each position.
    unsafe { found.set_len(positions.len()) };
    found
}

/// The same for the flags that start `offset` bits into `bytes`.
#[inline(always)]
pub(super) fn flags_by(
    bytes: &[u8],
    offset: usize,
    positions: &[u32],
    at_once: impl Fn(&Block) -> Option<u16>,
) -> BooleanBuffer {
    let one_by_one = |positions: &[u32]| {
        let bits = positions.iter().rev().map(|position| offset + *position as usize);
        bits.fold(0, |flags, bit| flags << 1 | u32::from(bytes[bit / 8]) >> (bit % 8) & 1) as u16
    };
    let (blocks, rest) = positions.as_chunks();
    let mut found = vec![one_by_one(rest).to_le(); blocks.len() + 1];
    for (block, out) in blocks.iter().zip(&mut found) {
        *out = match at_once(block) {
            Some(flags) => flags,
            None => one_by_one(block).to_le(),
        };
    }
    BooleanBuffer::new(found.into(), 0, positions.len())
}

/// The positions of the first `count` bits that are set, with the lowest bit of a word first.
///
/// # Panics
/// If more than `count` are set before the last word.
pub fn set_positions(words: impl Iterator<Item = u64>, count: usize) -> Vec<u32> {
    // Each byte writes eight positions from a table, and keeps as many as it has bits.
    let (mut positions, mut filled) = (vec![0; count + 72], 0);
    VectorLevel::best().widen(
        #[inline(always)]
        || {
            for (word, first) in words.zip((0..).step_by(64)).filter(|(word, _)| *word != 0) {
                let (room, mut kept) = (&mut positions[filled..], 0);
                let firsts = [0, 8, 16, 24, 32, 40, 48, 56].map(|bit| first + bit);
                for (byte, first) in word.to_le_bytes().into_iter().zip(firsts) {
                    let (offsets, bits) = &SET_BITS[usize::from(byte)];
                    room[kept..kept + 8].copy_from_slice(&offsets.map(|offset| first + offset));
                    kept += bits;
                }
                filled += kept;
            }
        },
    );
    positions.truncate(count);
    positions
}

/// For each byte, where its set bits are, and how many.
pub static SET_BITS: [([u32; 8], usize); 256] = {
    let mut table = [([0; 8], 0); 256];
    let mut at = 0;
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        if byte & 1 << bit != 0 {
            table[byte].0[table[byte].1] = bit as u32;
            table[byte].1 += 1;
        }
        at += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn every_level_fetches_what_indexing_does() {
        fn holds(mut values: Vec<u32>, steps: Vec<u16>, reach: u8, back: u8, shrink: u8) -> bool {
            values.truncate(values.len() >> (shrink % 8));
            values.push(7);
            // Walks of every pace, some of which turn back, and all of which wrap around.
            let mut at = 0;
            let walk = |step: &u16| {
                at +=
                    (usize::from(*step) % (2 << (reach % 8))) as isize - isize::from(back % 3 / 2);
                at.rem_euclid(values.len() as isize) as u32
            };
            let positions = Vec::from_iter(steps.iter().map(walk));
            let expected = Vec::from_iter(positions.iter().map(|at| values[*at as usize]));
            let is_odd = |value: &u32| value % 2 == 1;
            let skipped = vec![true; back.into()];
            let flags =
                BooleanBuffer::from_iter(skipped.into_iter().chain(values.iter().map(is_odd)));
            let flags = flags.slice(back.into(), values.len());
            VectorLevel::available().all(|level| {
                gather_values(level, &values, &positions) == expected
                    && gather_flags(level, &flags, &positions)
                        .iter()
                        .eq(expected.iter().map(is_odd))
            }) && set_positions(flags.bit_chunks().iter_padded(), flags.count_set_bits())
                == Vec::from_iter(flags.set_indices_u32())
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(2000, 8)).tests(300);
        check.quickcheck(holds as fn(_, _, _, _, _) -> _);
    }

    #[test]
    fn a_position_past_the_values_panics_at_every_level() {
        for (level, length) in VectorLevel::available().flat_map(|level| [(level, 9), (level, 99)])
        {
            let fetch = || gather_values(level, &vec![1; length], &[length as u32; BLOCK]);
            assert!(std::panic::catch_unwind(fetch).is_err(), "{level} {length}");
        }
    }
}
