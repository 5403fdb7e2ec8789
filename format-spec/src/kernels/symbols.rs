//! FSST's inner loops. The decoder is our own because it must not trust its input, and because it
//! expands a whole page with no branch for each string.

use fsst::{Compressor, ESCAPE_CODE};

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
        let (out, mut length, mut escaped) = (text.as_mut_ptr(), 0, false);
        let mut positions = [0u32; STRETCH];
        let mut row = ends.partition_point(|end| *end == 0);
        for (number, stretch) in codes.chunks(STRETCH).enumerate() {
            if length > most_bytes {
                return None;
            }
            let mut put = |symbol: u64, bytes: u8| {
                // SAFETY: the capacity leaves eight bytes for each code of a stretch.
                unsafe { out.add(length).cast::<[u8; 8]>().write(symbol.to_le_bytes()) };
                length += usize::from(bytes);
                length as u32
            };
            let (groups, positions_of_groups) = (stretch.chunks(8), positions.chunks_mut(8));
            for (group, positions) in groups.zip(positions_of_groups) {
                if let Some(group) = group.as_array::<8>().filter(|g| !escaped && !has_escape(g)) {
                    for (code, position) in group.iter().map(|c| usize::from(*c)).zip(positions) {
                        *position = put(self.symbols[code], self.lengths[code]);
                    }
                    continue;
                }
                for (code, position) in group.iter().zip(positions) {
                    let known =
                        (self.symbols[usize::from(*code)], self.lengths[usize::from(*code)]);
                    let (symbol, bytes) = if escaped { (u64::from(*code), 1) } else { known };
                    *position = put(symbol, bytes);
                    escaped = !escaped && *code == ESCAPE_CODE;
                }
            }
            let first = number * STRETCH;
            while let Some(end) =
                ends.get_mut(row).filter(|end| **end as usize <= first + stretch.len())
            {
                *end = positions[(*end as usize - first - 1) % STRETCH];
                row += 1;
            }
        }
        // SAFETY: every byte before `length` was written by `put`.
        unsafe { text.set_len(length) };
        (!escaped && length <= most_bytes).then_some(text)
    }
}

fn has_escape(codes: &[u8; 8]) -> bool {
    let inverted = !u64::from_le_bytes(*codes);
    inverted.wrapping_sub(0x0101_0101_0101_0101) & !inverted & 0x8080_8080_8080_8080 != 0
}
