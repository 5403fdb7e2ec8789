//! FSST's inner loops. The decoder is our own because it must not trust its input, and because it
//! expands a whole page with no branch for each string.

use fsst::{Compressor, ESCAPE_CODE};

use super::views::span;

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
    lengths: [u8; 256],
}

impl Default for Table {
    fn default() -> Self {
        Self { symbols: [0; 256], lengths: [0; 256] }
    }
}

impl Table {
    pub fn define(&mut self, code: u8, symbol: u64, length: u8) {
        self.symbols[usize::from(code)] = symbol;
        self.lengths[usize::from(code)] = length.min(8);
    }

    /// Expands `codes`, and turns `ends`, which must ascend within them, into positions in the
    /// text. Fails if the text is over `most_bytes`, or the last code is an escape.
    pub fn expand(&self, codes: &[u8], ends: &mut [u32], most_bytes: usize) -> Option<Vec<u8>> {
        let mut text = Vec::<u8>::with_capacity(most_bytes + 8 * (STRETCH + 1));
        let (mut length, mut escaped) = (0, false);
        let mut positions = [0u32; STRETCH];
        let mut rest = &mut ends[..];
        _ = rest.split_off_mut(..rest.partition_point(|end| *end == 0));
        for (number, stretch) in codes.chunks(STRETCH).enumerate() {
            if length > most_bytes {
                return None;
            }
            // SAFETY: the capacity leaves eight bytes for each code of a stretch.
            (length, escaped) = unsafe {
                self.expand_stretch(stretch, &mut positions, text.as_mut_ptr(), length, escaped)
            };
            let first = number * STRETCH;
            let within = rest.partition_point(|end| *end as usize <= first + stretch.len());
            for end in rest.split_off_mut(..within)? {
                *end = positions[(*end as usize).wrapping_sub(first + 1) % STRETCH];
            }
        }
        // SAFETY: every byte before `length` was written by `put`.
        unsafe { text.set_len(length) };
        (!escaped && length <= most_bytes).then_some(text)
    }

    /// Writes after the first `length` bytes of `text`, and notes the length after each code.
    /// Returns the new length, and whether the last code was an escape.
    ///
    /// # Safety
    /// `text` must have room after `length` for eight bytes for each code.
    #[inline(never)]
    unsafe fn expand_stretch(
        &self,
        codes: &[u8],
        positions: &mut [u32; STRETCH],
        text: *mut u8,
        mut length: usize,
        mut escaped: bool,
    ) -> (usize, bool) {
        let mut put = |(symbol, bytes): (u64, u8)| {
            // SAFETY: each code moves on by at most eight bytes.
            unsafe { text.add(length).cast::<[u8; 8]>().write(symbol.to_le_bytes()) };
            length += usize::from(bytes);
            length as u32
        };
        let meaning = |code: u8| (self.symbols[usize::from(code)], self.lengths[usize::from(code)]);
        for (group, positions) in codes.chunks(8).zip(positions.as_chunks_mut::<8>().0) {
            match group.as_array::<8>() {
                Some(group) if !escaped && !has_escape(group) => {
                    (0..8).for_each(|at| positions[at] = put(meaning(group[at])));
                }
                _ => {
                    for (code, position) in group.iter().zip(positions) {
                        *position =
                            put(if escaped { (u64::from(*code), 1) } else { meaning(*code) });
                        escaped = !escaped && *code == ESCAPE_CODE;
                    }
                }
            }
        }
        (length, escaped)
    }
}

fn has_escape(codes: &[u8; 8]) -> bool {
    let inverted = !u64::from_le_bytes(*codes);
    inverted.wrapping_sub(0x0101_0101_0101_0101) & !inverted & 0x8080_8080_8080_8080 != 0
}
