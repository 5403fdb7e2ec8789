//! A flag for each of some rows or keys.

/// A fixed number of flags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bitmap {
    /// Whole 64-bit words of flags, lowest first.
    bytes: Vec<u8>,
    length: usize,
}

impl Bitmap {
    pub(crate) fn clear(length: usize) -> Self {
        Self { bytes: vec![0; 8 * length.div_ceil(64)], length }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    #[inline]
    pub(crate) fn set(&mut self, at: usize) {
        self.bytes[at / 8] |= 1 << (at % 8);
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> bool {
        self.bytes[at / 8] & 1 << (at % 8) != 0
    }

    /// Sets the flags that are set in another bitmap of the same length.
    pub(crate) fn include(&mut self, other: &Self) {
        self.bytes.iter_mut().zip(&other.bytes).for_each(|(own, other)| *own |= other);
    }

    /// How many flags are set.
    pub fn count(&self) -> usize {
        self.words().map(|word| word.count_ones() as usize).sum()
    }

    /// The positions of the flags that are set, or of those that are not.
    pub fn positions(&self, set: bool) -> Vec<u32> {
        let count = if set { self.count() } else { self.length - self.count() };
        // Each byte writes eight positions from a table, and keeps as many as it has flags.
        let (mut positions, mut filled) = (vec![0; count + 72], 0);
        for (byte, first) in self.bytes.iter().zip((0..).step_by(8)) {
            let (offsets, kept) = &OFFSETS[usize::from(if set { *byte } else { !byte })];
            positions[filled..filled + 8].copy_from_slice(&offsets.map(|offset| first + offset));
            filled += kept;
        }
        positions.truncate(count);
        positions
    }

    fn words(&self) -> impl Iterator<Item = u64> {
        self.bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word))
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
