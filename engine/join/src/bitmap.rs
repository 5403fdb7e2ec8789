//! A flag for each of some rows or keys.

use tenon_storage::{VectorLevel, set_positions};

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
        let flip = if set { 0 } else { u64::MAX };
        set_positions(self.words.iter().map(|word| word ^ flip), count)
    }
}
