//! FSST: each byte of a string stands for a symbol of up to eight bytes, so single strings
//! decode without their neighbours.

use std::sync::OnceLock;

use arrow_array::{Array, ArrayRef, BinaryViewArray};
use fsst::Compressor;

use super::packed::Packer;
use super::plain;
use crate::VectorLevel;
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

    /// `parsed` remembers where each row's codes end, for a page that is picked from again.
    pub fn expand(
        &self,
        values: &[u8],
        parsed: &OnceLock<Vec<u32>>,
        wanted: Wanted,
    ) -> Result<ArrayRef> {
        let mut reader = Reader::new(values);
        let plain_bytes = reader.count(PAGE_BYTES_MAX, "bytes of text")?;
        let code_ends = match parsed.get() {
            Some(ends) => ends,
            None => plain::split(reader.rest(), wanted.info.rows)
                .map(|(ends, _)| parsed.get_or_init(|| ends))?,
        };
        let codes = &values[values.len() - code_ends.last().map_or(0, |end| *end as usize)..];
        let level = VectorLevel::best();
        let (text, ends, selection) =
            match wanted.selection.and_then(|rows| symbols::pick(codes, code_ends, rows)) {
                Some((codes, mut ends)) => {
                    (self.0.expand(level, &codes, &mut ends, 8 * codes.len()), ends, None)
                }
                None => {
                    let mut ends = code_ends.clone();
                    let text =
                        self.0.expand(level, codes, &mut ends, plain_bytes.min(8 * codes.len()));
                    (text.filter(|text| text.len() == plain_bytes), ends, wanted.selection)
                }
            };
        ensure!(text.is_some(), "its codes do not spell {plain_bytes} bytes of text");
        views::strings(
            text.unwrap_or_default().into(),
            &ends,
            selection,
            wanted.nulls,
            wanted.info.column_type,
        )
    }
}
