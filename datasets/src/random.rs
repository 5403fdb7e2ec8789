//! Randomness without state: the n-th draw and the n-th place of a shuffle are computed directly.

/// SplitMix64's increment.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// An endless sequence of random numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draws(u64);

impl Draws {
    /// One of a seed's unrelated sequences.
    pub fn new(seed: u64, sequence: u64) -> Self {
        Self(Self(Self(seed).at(0)).at(sequence))
    }

    /// The number at a position, by SplitMix64.
    pub fn at(self, position: u64) -> u64 {
        let mut bits = self.0.wrapping_add((position + 1).wrapping_mul(GOLDEN_RATIO));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// The number at a position, scaled to `0..bound`.
    pub fn below(self, position: u64, bound: u64) -> u64 {
        ((u128::from(self.at(position)) * u128::from(bound)) >> 64) as u64
    }
}

/// A shuffle of `0..length`: a Feistel network on the next power of two, applied again until the
/// result is in range.
#[derive(Clone, Debug)]
pub(crate) struct Permutation {
    length: u64,
    /// Each round's key, and the half of the bits that it changes.
    rounds: [(u64, u64); 4],
}

impl Permutation {
    pub fn new(length: u64, keys: Draws) -> Self {
        let bits = length.next_power_of_two().ilog2();
        let low = (1 << (bits / 2)) - 1;
        let halves = [low, ((1 << bits) - 1) ^ low];
        Self { length, rounds: std::array::from_fn(|at| (keys.at(at as u64), halves[at % 2])) }
    }

    pub fn forward(&self, value: u64) -> u64 {
        self.walk(value, |value| self.rounds.iter().fold(value, round))
    }

    pub fn backward(&self, value: u64) -> u64 {
        self.walk(value, |value| self.rounds.iter().rfold(value, round))
    }

    fn walk(&self, mut value: u64, step: impl Fn(u64) -> u64) -> u64 {
        loop {
            value = step(value);
            if value < self.length {
                return value;
            }
        }
    }
}

/// Changes one half of the bits by a hash of the other, and so undoes itself.
fn round(value: u64, &(key, half): &(u64, u64)) -> u64 {
    let product = u128::from((value & !half) ^ key) * u128::from(GOLDEN_RATIO);
    let folded = (product >> 64) as u64 ^ product as u64;
    value ^ ((folded.wrapping_mul(GOLDEN_RATIO) >> 32) & half)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permutation_stays_in_range_and_can_be_undone() {
        for length in (1..70).chain([1023, 1024, 1025]) {
            let permutation = Permutation::new(length, Draws::new(length, 0));
            for value in 0..length {
                let place = permutation.forward(value);
                assert!(place < length);
                assert_eq!(permutation.backward(place), value);
            }
        }
    }
}
