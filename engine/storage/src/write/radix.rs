//! A stable radix sort of row numbers by 32-bit keys.

/// Below this, comparing is quicker than counting.
const COMPARED_ITEMS_MAX: usize = 256;
/// Up to this many items and their scratch space fit in the L2 cache.
const CACHED_ITEMS_MAX: usize = 1 << 16;
const DIGIT_BITS: u32 = 11;
/// Writing to more places than this at once in main memory thrashes the TLB.
const UNCACHED_DIGIT_BITS: u32 = 8;

/// A key and a row in one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item(u64);

impl Item {
    pub fn new(key: u32, row: u32) -> Self {
        Self(u64::from(key) << 32 | u64::from(row))
    }

    pub fn key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn row(self) -> u32 {
        self.0 as u32
    }
}

/// Sorts items whose keys differ only in their lowest `bits`. Rows with equal keys must ascend.
pub(super) fn sort(items: &mut Vec<Item>, bits: u32) {
    if items.len() <= COMPARED_ITEMS_MAX {
        return items.sort_unstable();
    }
    let mut sorted = vec![Item::default(); items.len()];
    if sort_between(items, &mut sorted, bits) {
        *items = sorted;
    }
}

/// Returns whether the result ended up in `other` rather than in `items`.
fn sort_between(items: &mut [Item], other: &mut [Item], bits: u32) -> bool {
    if bits == 0 || items.len() <= COMPARED_ITEMS_MAX {
        items.sort_unstable();
        return false;
    }
    if items.len() <= CACHED_ITEMS_MAX {
        let passes = bits.div_ceil(DIGIT_BITS);
        let (width, mut from, mut to) = (bits.div_ceil(passes), items, other);
        for pass in 0..passes {
            scatter(from, to, pass * width, width);
            (from, to) = (to, from);
        }
        return passes % 2 == 1;
    }
    let rest = bits.saturating_sub(UNCACHED_DIGIT_BITS);
    let mut start = 0;
    for end in scatter(items, other, rest, bits - rest) {
        let (part, spare) = (&mut other[start..end], &mut items[start..end]);
        if sort_between(part, spare, rest) {
            part.copy_from_slice(spare);
        }
        start = end;
    }
    true
}

/// Deals items by one digit of their keys, and returns where each digit's items end.
fn scatter(from: &[Item], to: &mut [Item], shift: u32, width: u32) -> Vec<usize> {
    let mut positions = vec![0; 1 << width];
    let mask = positions.len() - 1;
    let digit = |item: &Item| (item.key() >> shift) as usize & mask;
    from.iter().for_each(|item| positions[digit(item)] += 1);
    let mut start = 0;
    for position in &mut positions {
        start += std::mem::replace(position, start);
    }
    for item in from {
        let position = &mut positions[digit(item)];
        to[*position] = *item;
        *position += 1;
    }
    positions
}
