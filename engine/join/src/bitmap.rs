//! A flag for each of some rows or keys.

use tenon_storage::VectorLevel;

/// A fixed number of flags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bitmap {
    /// The lowest flag first.
    words: Vec<u64>,
    length: usize,
}

impl Bitmap {
    pub(crate) fn clear(length: usize) -> Self {
        Self { words: vec![0; length.div_ceil(64)], length }
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    #[inline]
    pub(crate) fn set(&mut self, at: usize) {
        self.words[at / 64] |= 1 << (at % 64);
    }

    pub(crate) fn unset(&mut self, at: usize) {
        self.words[at / 64] &= !(1 << (at % 64));
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> bool {
        self.words[at / 64] & 1 << (at % 64) != 0
    }

    /// Sets the flags that are set in another bitmap of the same length.
    pub(crate) fn include(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(own, other)| *own |= other);
    }

    /// How many flags are set.
    pub fn count(&self) -> usize {
        VectorLevel::best().widen(|| self.words.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// The positions of the flags that are set, or of those that are not.
    pub fn positions(&self, set: bool) -> Vec<u32> {
        let count = if set { self.count() } else { self.length - self.count() };
        // Each byte writes eight positions from a table, and keeps as many as it has flags.
        let (mut positions, mut filled) = (vec![0; count + 72], 0);
        VectorLevel::best().widen(
            #[inline(always)]
            || {
                for (word, first) in self.words.iter().zip((0..).step_by(64)) {
                    let (bytes, room) =
                        (if set { *word } else { !word }.to_le_bytes(), &mut positions[filled..]);
                    let mut kept = 0;
                    for (byte, first) in
                        bytes.into_iter().zip([0, 8, 16, 24, 32, 40, 48, 56].map(|bit| first + bit))
                    {
                        let (offsets, flags) = &OFFSETS[usize::from(byte)];
                        room[kept..kept + 8].copy_from_slice(&offsets.map(|offset| first + offset));
                        kept += flags;
                    }
                    filled += kept;
                }
            },
        );
        positions.truncate(count);
        positions
    }
}

/// For each byte, where its set bits are, and how many.
pub(crate) static OFFSETS: [([u32; 8], usize); 256] = {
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
