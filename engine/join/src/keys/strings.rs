//! Keys that are strings of bytes.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use arrow::array::{Array, AsArray, BinaryViewArray, UInt32Array};
use arrow::buffer::ScalarBuffer;
use tenon_storage::Repeat;

use super::{KeyList, has_equal_neighbours};

#[derive(Clone, Debug)]
pub(crate) struct Strings {
    pub values: BinaryViewArray,
    /// Sorted strings have these, since each is merged with several others.
    leads: Option<Leads>,
}

/// For each string, the eight bytes after those that all share, as a number that ascends with them.
#[derive(Clone, Debug)]
struct Leads {
    shared: usize,
    numbers: ScalarBuffer<i64>,
}

impl From<BinaryViewArray> for Strings {
    fn from(values: BinaryViewArray) -> Self {
        Self { values, leads: None }
    }
}

impl Strings {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let slice = |leads: &Leads| Leads {
            numbers: leads.numbers.slice(range.start, range.len()),
            ..*leads
        };
        Self {
            values: self.values.slice(range.start, range.len()),
            leads: self.leads.as_ref().map(slice),
        }
    }

    /// Splits sorted strings into the distinct ones and those that repeat.
    pub(super) fn distinct(self) -> (Self, Vec<Repeat>) {
        let leads = self.leads();
        if !has_equal_neighbours(&leads.numbers) {
            return (Self { leads: Some(leads), ..self }, Vec::new());
        }
        let (firsts, repeats) = Repeat::find(&Vec::from_iter(
            (0..self.len()).map(|at| (leads.numbers[at], self.key(at))),
        ));
        let positions = UInt32Array::from_iter_values(firsts.iter().map(|(_, key)| key.at as u32));
        let values = arrow::compute::take(&self.values, &positions, None)
            .expect("the positions are the list's own");
        let leads = Leads { numbers: firsts.iter().map(|(lead, _)| *lead).collect(), ..leads };
        (Self { values: values.as_binary_view().clone(), leads: Some(leads) }, repeats)
    }

    /// The leads of two sorted lists that are not empty, counted from the same byte.
    pub(super) fn comparable_leads(lists: [&Self; 2]) -> [ScalarBuffer<i64>; 2] {
        let (leads, firsts) = (lists.map(Self::leads), lists.map(|list| list.values.value(0)));
        let shared = alike(firsts[0], firsts[1]).min(leads[0].shared).min(leads[1].shared);
        [0, 1].map(|side| {
            let earlier_bits = 8 * (leads[side].shared - shared).min(8) as u32;
            let earlier = lead(firsts[side].get(..leads[side].shared).unwrap_or_default(), shared);
            let widen =
                |own: &i64| earlier | ((own ^ i64::MIN) as u64).unbounded_shr(earlier_bits) as i64;
            match earlier_bits {
                0 => leads[side].numbers.clone(),
                _ => Vec::from_iter(leads[side].numbers.iter().map(widen)).into(),
            }
        })
    }

    fn leads(&self) -> Leads {
        self.leads.clone().unwrap_or_else(|| {
            let values = &self.values;
            let shared = values
                .len()
                .checked_sub(1)
                .map_or(0, |last| alike(values.value(0), values.value(last)));
            Leads {
                shared,
                numbers: Vec::from_iter(values.bytes_iter().map(|key| lead(key, shared))).into(),
            }
        })
    }
}

/// How many bytes two strings start with alike.
fn alike(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[inline]
fn lead(key: &[u8], shared: usize) -> i64 {
    let rest = key.get(shared..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => rest.iter().zip(1..).map(|(byte, at)| u64::from(*byte) << (64 - 8 * at)).sum(),
    };
    word as i64 ^ i64::MIN
}

impl KeyList for Strings {
    type Key<'a> = ByteKey<'a>;

    #[inline]
    fn key(&self, at: usize) -> ByteKey<'_> {
        ByteKey { view: self.values.views()[at], list: &self.values, at }
    }
}

/// A string that is compared by its view where that is enough.
#[derive(Clone, Copy)]
pub(super) struct ByteKey<'a> {
    view: u128,
    list: &'a BinaryViewArray,
    at: usize,
}

impl ByteKey<'_> {
    #[inline]
    fn is_inline(&self) -> bool {
        self.view as u32 <= 12
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.list.value(self.at)
    }
}

impl Ord for ByteKey<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.is_inline() && other.is_inline() {
            return BinaryViewArray::inline_key_fast(self.view)
                .cmp(&BinaryViewArray::inline_key_fast(other.view));
        }
        self.bytes().cmp(other.bytes())
    }
}

impl PartialOrd for ByteKey<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByteKey<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match self.is_inline() {
            true => self.view == other.view,
            // The low half of a view is the length and the first four bytes.
            false => {
                self.view as u64 == other.view as u64 && same_bytes(self.bytes(), other.bytes())
            }
        }
    }
}

impl Eq for ByteKey<'_> {}

impl Hash for ByteKey<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        if self.is_inline() { self.view.hash(hasher) } else { self.bytes().hash(hasher) }
    }
}

/// Compares strings of one length. Those of a usual length take two overlapping loads, and no call.
#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        8..16 => same_ends::<8>(a, b),
        16..=32 => same_ends::<16>(a, b),
        _ => a == b,
    }
}
