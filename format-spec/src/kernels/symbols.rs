//! FSST's inner loops. The decoder is our own because it must not trust its input, and because it
//! expands a whole page with no branch for each string.

use std::ops::Range;

use fsst::{Compressor, ESCAPE_CODE};

use super::views::span;
use crate::VectorLevel;

/// Codes expanded between checks of the output's room. Their positions stay in the L1 cache.
const STRETCH: usize = 2048;

/// Appends a string's codes, and returns how many there are.
pub(crate) fn compress(compressor: &Compressor, string: &[u8], codes: &mut Vec<u8>) -> usize {
    codes.reserve(2 * string.len() + 2);
    // SAFETY: there is room for an escape before every byte, and the bytes that the compressor
    // reports are initialised.
    unsafe {
        let written = compressor.compress_into(string, codes.spare_capacity_mut());
        codes.set_len(codes.len() + written);
        written
    }
}

/// The codes of some rows, and where each row's end. Rows may be picked many times, so past the
/// page's own size this gives up, and the page is expanded once and shared.
#[inline(never)]
pub(crate) fn pick(codes: &[u8], ends: &[u32], rows: &[u32]) -> Option<(Vec<u8>, Vec<u32>)> {
    /// Most rows have no more codes than this, and copying this many takes no call and no branch.
    const USUAL: usize = 16;
    let (mut picked, mut length) = (Vec::<u8>::with_capacity(codes.len() + USUAL), 0);
    let mut picked_ends = Vec::with_capacity(rows.len());
    for (row, end) in rows.iter().zip(picked_ends.spare_capacity_mut()) {
        let span = span(ends, *row as usize);
        let count = span.end.wrapping_sub(span.start);
        if count > codes.len() - length {
            return None;
        }
        let padded = count <= USUAL && span.start + USUAL <= codes.len();
        // SAFETY: the row's codes are within `codes`, as are the padded ones, and both fit in the
        // capacity after `length`.
        unsafe {
            let out = picked.as_mut_ptr().add(length);
            match padded {
                true => out.copy_from_nonoverlapping(codes.as_ptr().add(span.start), USUAL),
                false => out.copy_from_nonoverlapping(codes[span].as_ptr(), count),
            }
        }
        length += count;
        end.write(length as u32);
    }
    // SAFETY: the loop wrote this many of each.
    unsafe {
        picked.set_len(length);
        picked_ends.set_len(rows.len());
    }
    Some((picked, picked_ends))
}

/// What each code stands for. An undefined code stands for nothing.
#[derive(Debug)]
pub(crate) struct Table {
    symbols: [u64; 256],
    /// None is over 8.
    pub(super) lengths: [u8; 256],
    /// The symbols' first bytes, their second bytes and so on, for looking up many at once.
    pub(super) planes: [[u8; 256]; 8],
}

impl Default for Table {
    fn default() -> Self {
        Self { symbols: [0; 256], lengths: [0; 256], planes: [[0; 256]; 8] }
    }
}

/// Where the text stands after each code of a stretch.
pub(super) struct Positions {
    /// Before each group of eight codes.
    pub groups: [u32; STRETCH / 8],
    /// After each code, counted from the start of its group.
    pub within: [u8; STRETCH],
}

/// Text that is being written.
pub(super) struct Text {
    pub start: *mut u8,
    pub length: usize,
    /// Whether the last code was an escape.
    pub escaped: bool,
}

impl Table {
    pub fn define(&mut self, code: u8, symbol: u64, length: u8) {
        let code = usize::from(code);
        (self.symbols[code], self.lengths[code]) = (symbol, length.min(8));
        self.planes
            .iter_mut()
            .zip(symbol.to_le_bytes())
            .for_each(|(plane, byte)| plane[code] = byte);
    }

    /// Expands `codes`, and turns `ends`, which must ascend within them, into positions in the
    /// text. Fails if the text is over `most_bytes`, or the last code is an escape.
    pub fn expand(
        &self,
        level: VectorLevel,
        codes: &[u8],
        ends: &mut [u32],
        most_bytes: usize,
    ) -> Option<Vec<u8>> {
        let mut bytes = Vec::<u8>::with_capacity(most_bytes + 8 * STRETCH);
        let mut text = Text { start: bytes.as_mut_ptr(), length: 0, escaped: false };
        let mut positions = Positions { groups: [0; _], within: [0; _] };
        let mut rest = &mut ends[..];
        _ = rest.split_off_mut(..rest.partition_point(|end| *end == 0));
        for (number, stretch) in codes.chunks(STRETCH).enumerate() {
            if text.length > most_bytes {
                return None;
            }
            // SAFETY: the capacity leaves eight bytes for each code of a stretch, and a level
            // exists only where its instructions do.
            unsafe {
                match level.has_avx512() {
                    #[cfg(target_arch = "x86_64")]
                    true => super::symbols_x86::expand(self, stretch, &mut positions, &mut text),
                    _ => self.expand_range(stretch, 0..stretch.len(), &mut positions, &mut text),
                }
            }
            let first = number * STRETCH;
            let within = rest.partition_point(|end| *end as usize <= first + stretch.len());
            for end in rest.split_off_mut(..within)? {
                let last = (*end as usize).wrapping_sub(first + 1) % STRETCH;
                *end = positions.groups[last / 8] + u32::from(positions.within[last]);
            }
        }
        // SAFETY: every byte before the text's length has been written.
        unsafe { bytes.set_len(text.length) };
        (!text.escaped && text.length <= most_bytes).then_some(bytes)
    }

    /// Expands a range of a stretch that starts at a whole group, and notes its positions.
    ///
    /// # Safety
    /// The text must have room for eight more bytes for each code.
    #[inline(never)]
    pub(super) unsafe fn expand_range(
        &self,
        stretch: &[u8],
        range: Range<usize>,
        positions: &mut Positions,
        text: &mut Text,
    ) {
        let Text { start, mut length, mut escaped } = *text;
        let meaning = |code: u8| (self.symbols[usize::from(code)], self.lengths[usize::from(code)]);
        let notes = positions.groups.iter_mut().zip(positions.within.as_chunks_mut::<8>().0);
        for (group, (before, within)) in
            stretch[range.clone()].chunks(8).zip(notes.skip(range.start / 8))
        {
            let mut written = 0;
            let mut put = |(symbol, bytes): (u64, u8)| {
                // SAFETY: each code moves on by at most eight bytes.
                unsafe {
                    start.add(length).add(written).cast::<[u8; 8]>().write(symbol.to_le_bytes())
                };
                written += usize::from(bytes);
                written as u8
            };
            match group.as_array::<8>() {
                Some(group) if !escaped && !has_escape(group) => {
                    (0..8).for_each(|at| within[at] = put(meaning(group[at])));
                }
                _ => {
                    for (code, position) in group.iter().zip(within) {
                        *position =
                            put(if escaped { (u64::from(*code), 1) } else { meaning(*code) });
                        escaped = !escaped && *code == ESCAPE_CODE;
                    }
                }
            }
            *before = length as u32;
            length += written;
        }
        *text = Text { start, length, escaped };
    }
}

fn has_escape(codes: &[u8; 8]) -> bool {
    let inverted = !u64::from_le_bytes(*codes);
    inverted.wrapping_sub(0x0101_0101_0101_0101) & !inverted & 0x8080_8080_8080_8080 != 0
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn every_level_expands_as_one_code_at_a_time_does() {
        fn holds(symbols: Vec<(u64, u8)>, seeds: Vec<(u8, u8)>, escapes: u8) -> bool {
            let mut table = Table::default();
            for (code, (symbol, length)) in (0..ESCAPE_CODE).zip(symbols) {
                table.define(code, symbol, length % 8 + 1);
            }
            let (mut codes, mut ends, mut text, mut text_ends) = (vec![], vec![], vec![], vec![]);
            for (code, chance) in seeds {
                if chance < escapes / 4 || code == ESCAPE_CODE {
                    // Some lists have no literal that looks like an escape.
                    let literal = code.min(ESCAPE_CODE - escapes % 2);
                    codes.extend([ESCAPE_CODE, literal]);
                    text.push(literal);
                } else {
                    let code_at = usize::from(code);
                    codes.push(code);
                    text.extend(
                        &table.symbols[code_at].to_le_bytes()[..table.lengths[code_at].into()],
                    );
                }
                for _ in 0..chance % 5 / 2 {
                    ends.push(codes.len() as u32);
                    text_ends.push(text.len() as u32);
                }
            }
            VectorLevel::available().all(|level| {
                let mut ends = ends.clone();
                table.expand(level, &codes, &mut ends, text.len()).as_ref() == Some(&text)
                    && ends == text_ends
            })
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(5000, 6));
        check.quickcheck(holds as fn(_, _, _) -> _);
    }
}
