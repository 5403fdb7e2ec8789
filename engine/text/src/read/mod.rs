//! Reading text: Hive's delimited files, CSV and TSV.
//!
//! A file's [`Layout`] is settled from its first lines. Then each block of its text is cut into
//! fields in one pass, and parsed one column at a time.

mod layout;
mod ranges;
mod rows;
mod source;
mod survey;
mod tokenize;

use std::io::Read;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use self::layout::Layout;
use self::ranges::{RANGE_BYTES, Ranges};
use self::rows::RowReader;
use self::source::{Source, Syntax};
use crate::columns::FileColumns;
use crate::error::{Error, Result};
use crate::file::{DataFile, Split, name_of};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Enough of a file to tell gzip and the byte order marks.
const HEAD_BYTES: u64 = 3;

/// The splits of a text file. Read one after another, they give its rows in order.
pub fn text_splits(file: &DataFile, columns: FileColumns) -> Result<Vec<Split>> {
    let mut head = Vec::new();
    file.open()?.take(HEAD_BYTES).read_to_end(&mut head).map_err(Error::io(&file.path))?;
    let options = &columns.table.options;
    let source = Source {
        file: file.clone(),
        is_gzip: head.starts_with(&GZIP_MAGIC) || name_of(&file.path).ends_with(".gz"),
        encoding: options.text.encoding,
    };
    let layout = Layout::of(&source, &file.extension(), &columns)?;
    let (dialect, skipped_lines) = (layout.dialect, layout.skipped_lines);
    let syntax = Syntax {
        source,
        dialect,
        null_text: options.text.null_text.clone(),
        footer_lines: options.text.footer_lines,
        lenient: options.lenient,
    };
    let (encoding, bom_bytes) =
        Encoding::for_bom(&head).unwrap_or((options.text.encoding.unwrap_or(UTF_8), 0));
    // Skimming counts the text's bytes, which are not the file's once bad ones are replaced.
    let is_divisible = !syntax.source.is_gzip
        && encoding == UTF_8
        && syntax.footer_lines == 0
        && !(syntax.lenient && dialect.quote.is_some());
    let reader = Arc::new(RowReader::new(layout, columns, syntax.clone()));
    if !is_divisible || file.bytes <= RANGE_BYTES {
        return Ok(vec![Split::new(file.bytes, move || {
            Ok(reader.clone().read(syntax.after_lines(skipped_lines)?))
        })]);
    }
    let (_, header_bytes) = syntax.source.after_lines(skipped_lines, dialect.terminator)?;
    let ranges = Arc::new(Ranges::new(syntax, bom_bytes as u64 + header_bytes..file.bytes));
    let splits = ranges.sizes().enumerate().map(|(index, bytes)| {
        let (reader, ranges) = (reader.clone(), ranges.clone());
        Split::new(bytes, move || Ok(reader.clone().read(ranges.open(index)?)))
    });
    Ok(splits.collect())
}
