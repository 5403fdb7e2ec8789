//! What a column's pages share within a segment, and the writer's choice of it.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use bytes::Bytes;

use crate::encoding::dictionary::{self, Dictionary};
use crate::encoding::fsst::{SymbolEncoder, Symbols};
use crate::encoding::{Encoding, as_binary, calendar, numbers, plain};
use crate::error::{Result, ensure};
use crate::index::CodebookKind;
use crate::wire::verify;
use crate::{CodebookInfo, ColumnType, Compression, Statistics, Times, Value, Values};

/// A chunk's dictionary or FSST symbols, if it has either. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Codebook(pub(crate) Contents);

#[derive(Clone, Debug, Default)]
pub(crate) enum Contents {
    #[default]
    None,
    /// The entries, and then a NULL.
    Dictionary(ArrayRef),
    Symbols(Arc<Symbols>),
}

impl Codebook {
    /// Checks and decodes the bytes in [`CodebookInfo::range`].
    pub fn open(info: &CodebookInfo, column_type: ColumnType, bytes: Bytes) -> Result<Self> {
        verify(&bytes, info.checksum)?;
        let expected = info.kind == CodebookKind::None || column_type.is_bytes();
        ensure!(expected, "a column of type {column_type} has a codebook");
        Ok(Self(match info.kind {
            CodebookKind::None => Contents::None,
            CodebookKind::Dictionary => {
                Contents::Dictionary(dictionary::decode_entries(&Buffer::from(bytes), column_type)?)
            }
            CodebookKind::Symbols => Contents::Symbols(Arc::new(Symbols::decode(&bytes)?)),
        }))
    }
}

/// How a writer encodes the pages of one chunk.
pub(crate) enum ChunkCoder {
    Numbers(ColumnType),
    Dictionary(Dictionary),
    /// Each page holds dates if it can, then FSST codes if there are symbols, then plain strings.
    Strings(Option<Box<SymbolEncoder>>),
    PlainStrings,
    /// The pages are arrays of seconds, of strings with this separator.
    Times(u8),
}

impl ChunkCoder {
    pub fn choose(column_type: ColumnType, values: &Values, compression: Compression) -> Self {
        let array = match values {
            Values::Array(array) => array,
            Values::Times(times) => return Self::Times(times.separator),
        };
        if !column_type.is_bytes() {
            return Self::Numbers(column_type);
        }
        if compression == Compression::Scratch || array.null_count() == array.len() {
            return Self::PlainStrings;
        }
        let strings = as_binary(array);
        if let Some(dictionary) = Dictionary::build(&strings) {
            return Self::Dictionary(dictionary);
        }
        let needs_symbols = !calendar::seems_to_fit(&strings);
        Self::Strings(needs_symbols.then(|| SymbolEncoder::train(&strings)).flatten().map(Box::new))
    }

    pub fn encode_codebook(&self, out: &mut Vec<u8>) -> CodebookInfo {
        let start = out.len();
        let kind = match self {
            Self::Dictionary(dictionary) => {
                dictionary.encode_entries(out);
                CodebookKind::Dictionary
            }
            Self::Strings(Some(symbols)) => {
                symbols.encode_symbols(out);
                CodebookKind::Symbols
            }
            _ => CodebookKind::None,
        };
        let checksum = crc32fast::hash(&out[start..]);
        CodebookInfo { offset: start as u64, bytes: out.len() - start, checksum, kind }
    }

    /// Encodes a page that has a value. `rows` are its place in the chunk.
    pub fn encode_page(
        &self,
        page: &dyn Array,
        rows: &Range<usize>,
        out: &mut Vec<u8>,
    ) -> Encoding {
        match self {
            Self::Numbers(column_type) => return numbers::encode(*column_type, page, out),
            Self::Dictionary(dictionary) => {
                dictionary.encode_codes(rows.clone(), out);
                return Encoding::Dictionary;
            }
            Self::Strings(symbols) => {
                let strings = as_binary(page);
                if calendar::encode(&strings, out) {
                    return Encoding::Calendar;
                }
                if symbols.as_ref().is_some_and(|symbols| symbols.encode(&strings, out)) {
                    return Encoding::Fsst;
                }
            }
            Self::Times(separator) => {
                calendar::encode_numbers(page.as_primitive(), *separator, out);
                return Encoding::Calendar;
            }
            Self::PlainStrings => {}
        }
        plain::encode_strings(&as_binary(page), out);
        Encoding::Plain
    }

    /// A page's statistics, from as few of its values as will tell them.
    pub fn statistics(
        &self,
        column_type: ColumnType,
        page: &ArrayRef,
        rows: &Range<usize>,
    ) -> Result<Statistics> {
        let candidates = match self {
            Self::Dictionary(dictionary) => dictionary.entries_in(rows.clone()),
            Self::Times(separator) => {
                let Statistics { min, max, .. } = Statistics::of(ColumnType::BigInt, page);
                let ends = Value::array(ColumnType::BigInt, min.iter().chain(&max));
                Times { seconds: ends.as_primitive().clone(), separator: *separator }
                    .print(column_type)?
            }
            _ => page.clone(),
        };
        let (rows, nulls) = (page.len() as u64, page.null_count() as u64);
        Ok(Statistics { rows, nulls, ..Statistics::of(column_type, &candidates) })
    }
}
