//! FSST: each byte of a string stands for a symbol of up to eight bytes, so single strings
//! decode without their neighbours.

use arrow_array::{Array, ArrayRef, BinaryViewArray};
use fsst::Compressor;

use super::packed::Packer;
use super::plain;
use crate::error::{Result, ensure};
use crate::kernels::{symbols, views};
use crate::limits::PAGE_BYTES_MAX;
use crate::page::Wanted;
use crate::wire::{Put, Reader};

/// Symbols take about 2 KiB and a millisecond to find, which less text cannot repay.
const CHUNK_BYTES_MIN: usize = 16 << 10;
const SAMPLE_STRINGS: usize = 2048;

pub(crate) struct SymbolEncoder(Compressor);

impl SymbolEncoder {
    /// Symbols for a chunk, unless it is too small to gain.
    pub fn train(strings: &BinaryViewArray) -> Option<Self> {
        let stride = strings.len().div_ceil(SAMPLE_STRINGS);
        let rows = (0..strings.len()).step_by(stride).filter(|row| strings.is_valid(*row));
        let sample: Vec<&[u8]> = rows.map(|row| strings.value(row)).collect();
        let estimate = stride * sample.iter().map(|string| string.len()).sum::<usize>();
        (estimate >= CHUNK_BYTES_MIN).then(|| Self(Compressor::train(&sample)))
    }

    pub fn encode_symbols(&self, out: &mut Vec<u8>) {
        let count = self.0.n_symbols();
        out.u8(count as u8);
        out.extend_from_slice(&self.0.symbol_lengths()[..count]);
        self.0.symbol_table()[..count].iter().for_each(|symbol| out.u64(symbol.to_u64()));
    }

    /// Writes a page, unless its codes would be nearly as long as its strings.
    pub fn encode(&self, strings: &BinaryViewArray, out: &mut Vec<u8>) -> bool {
        let (mut codes, mut plain_bytes) = (Vec::new(), 0);
        let compress = |string: Option<&[u8]>| {
            let string = string.unwrap_or_default();
            plain_bytes += string.len();
            symbols::compress(&self.0, string, &mut codes) as i64
        };
        let lengths: Vec<i64> = strings.iter().map(compress).collect();
        let gains = codes.len() < plain_bytes * 7 / 8;
        if gains {
            out.count(plain_bytes);
            Packer::offsets(&lengths).encode(out);
            out.extend(codes);
        }
        gains
    }
}

/// A segment's symbols, checked.
#[derive(Debug)]
pub(crate) struct Symbols(symbols::Table);

impl Symbols {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let count = usize::from(reader.u8()?);
        let mut table = symbols::Table::default();
        for (code, length) in reader.bytes(count)?.iter().enumerate() {
            ensure!((1..=8).contains(length), "a symbol is {length} bytes long");
            table.define(code as u8, reader.u64()?, *length);
        }
        Ok(Self(table))
    }

    pub fn expand(&self, values: &[u8], wanted: Wanted) -> Result<ArrayRef> {
        let mut reader = Reader::new(values);
        let plain_bytes = reader.count(PAGE_BYTES_MAX, "bytes of text")?;
        let (mut ends, mut codes) = plain::split(reader.rest(), wanted.info.rows)?;
        // Rows may be picked many times. Past the page's own size, it is expanded once and shared.
        let length = |row: &u32| views::span(&ends, *row as usize).len();
        let few =
            wanted.selection.filter(|rows| rows.iter().map(length).sum::<usize>() <= codes.len());
        let mut selected = Vec::new();
        if let Some(rows) = few {
            let copy = |row: &u32| {
                selected.extend_from_slice(&codes[views::span(&ends, *row as usize)]);
                selected.len() as u32
            };
            ends = rows.iter().map(copy).collect();
            codes = &selected;
        }
        let expected = if few.is_some() { 8 * codes.len() } else { plain_bytes };
        let text = self.0.expand(codes, &mut ends, expected.min(8 * codes.len()));
        let fits = text.as_ref().is_some_and(|t| few.is_some() || t.len() == expected);
        ensure!(fits, "its codes do not spell {plain_bytes} bytes of text");
        let text = text.unwrap_or_default().into();
        let selection = wanted.selection.filter(|_| few.is_none());
        views::strings(text, &ends, selection, wanted.nulls, wanted.info.column_type)
    }
}
