//! Strings with few distinct values: each is stored once for the segment, and rows hold codes.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::MAX_INLINE_VIEW_LEN;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::packed::{Packed, Packer};
use super::plain;
use crate::ColumnType;
use crate::error::{Result, ensure};
use crate::kernels::views;
use crate::limits::{DICTIONARY_ENTRIES_MAX, PAGE_BYTES_TARGET};
use crate::wire::{Put, Reader};

/// After this many values, a chunk that has hardly repeated itself is given up.
pub(crate) const TRIAL_VALUES: usize = 4096;
const NULL_CODE: u32 = u32::MAX;

pub(crate) struct Dictionary {
    entries: BinaryViewArray,
    codes: Vec<u32>,
}

impl Dictionary {
    /// The dictionary of a chunk, unless it has too many distinct values to gain.
    pub fn build(strings: &BinaryViewArray) -> Option<Self> {
        let values = strings.len() - strings.null_count();
        let most_entries = DICTIONARY_ENTRIES_MAX.min(values.div_ceil(2));
        let (views, hasher) = (strings.views(), FixedState::default());
        let hash = |row: usize| match views[row] as u32 {
            ..=MAX_INLINE_VIEW_LEN => hasher.hash_one(views[row]),
            _ => hasher.hash_one(strings.value(row)),
        };
        // Each distinct value's view, first row and code.
        let mut table: HashTable<(u128, u32, u32)> = HashTable::new();
        let (mut entries, mut entry_bytes, mut seen) = (Vec::new(), 0, 0);
        let mut codes = vec![NULL_CODE; strings.len()];
        for row in (0..strings.len()).filter(|row| strings.is_valid(*row)) {
            let view = views[row];
            let same = |(known, first, _): &(u128, u32, u32)| {
                *known == view
                    || (view as u32 > MAX_INLINE_VIEW_LEN
                        && *known as u64 == view as u64
                        && strings.value(*first as usize) == strings.value(row))
            };
            seen += 1;
            if let Some((.., code)) = table.find(hash(row), same) {
                codes[row] = *code;
                continue;
            }
            codes[row] = entries.len() as u32;
            table.insert_unique(hash(row), (view, row as u32, codes[row]), |e| hash(e.1 as usize));
            entries.push(strings.value(row));
            entry_bytes += view as u32 as usize;
            let hopeless = is_hopeless(entries.len(), seen);
            if hopeless || entries.len() > most_entries || entry_bytes > PAGE_BYTES_TARGET {
                return None;
            }
        }
        Some(Self { entries: BinaryViewArray::from_iter_values(entries), codes })
    }

    pub fn encode_entries(&self, out: &mut Vec<u8>) {
        out.count(self.entries.len());
        plain::encode_strings(&self.entries, out);
    }

    /// Each entry that some rows use, once.
    pub fn entries_in(&self, rows: Range<usize>) -> ArrayRef {
        let null = self.entries.len();
        let mut is_used = vec![false; null + 1];
        self.codes[rows].iter().for_each(|code| is_used[null.min(*code as usize)] = true);
        let used = Vec::from_iter((0..null as u32).filter(|code| is_used[*code as usize]));
        look_up(&(Arc::new(self.entries.clone()) as _), &used, None)
    }

    /// A NULL row has the code after the last entry's.
    pub fn encode_codes(&self, rows: Range<usize>, out: &mut Vec<u8>) {
        let null = self.entries.len() as u32;
        let codes: Vec<i64> = self.codes[rows].iter().map(|code| null.min(*code).into()).collect();
        Packer::best(&codes).encode(out);
    }
}

pub(crate) fn is_hopeless(distinct: usize, seen: usize) -> bool {
    seen >= TRIAL_VALUES && distinct > seen - seen / 32
}

/// The entries, and then a NULL.
pub(crate) fn decode_entries(bytes: &Buffer, column_type: ColumnType) -> Result<ArrayRef> {
    let mut reader = Reader::new(bytes);
    let count = reader.count(DICTIONARY_ENTRIES_MAX, "dictionary entries")?;
    let (mut ends, strings) = plain::split(reader.rest(), count)?;
    ends.push(strings.len() as u32);
    let nulls = NullBuffer::from_iter((0..=count).map(|entry| entry < count));
    views::strings(bytes.slice(bytes.len() - strings.len()), &ends, None, Some(nulls), column_type)
}

pub(crate) fn decode_codes(values: &[u8], rows: usize, entries: &ArrayRef) -> Result<Vec<u32>> {
    let codes = Packed::read(&mut Reader::new(values), rows)?.decode::<u32>();
    let highest =
        crate::VectorLevel::best().widen(|| codes.iter().fold(0, |high, code| *code.max(&high)));
    ensure!((highest as usize) < entries.len(), "a code is not in the dictionary");
    Ok(codes)
}

pub(crate) use views::look_up;
