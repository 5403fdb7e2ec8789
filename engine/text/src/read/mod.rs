//! Reading text: Hive's delimited files, CSV, TSV and JSON Lines.
//!
//! A file's [`Layout`] is settled from its first lines. Then each block of its text is cut into
//! fields in one pass, and parsed one column at a time.

mod describe;
mod header;
mod json;
mod layout;
mod margins;
mod ranges;
mod rows;
mod source;
mod survey;
mod tokenize;

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

pub use self::describe::{Described, describe_text};
use self::layout::{Layout, first_lines};
use self::ranges::{RANGE_BYTES, Ranges};
use self::rows::RowReader;
use self::source::{Blocks, Source, Syntax};
use self::tokenize::Dialect;
use crate::columns::FileColumns;
use crate::error::Result;
use crate::file::{Batches, DataFile, Split};
use crate::format::RowFormat;
use crate::options::Purpose;

/// The splits of a text file. Read one after another, they give its rows in order.
pub fn text_splits(file: &DataFile, columns: FileColumns) -> Result<Vec<Split>> {
    let table = columns.table.clone();
    let options = &table.options;
    let (source, head) = Source::of(file, options.text.encoding)?;
    let (text, terminator) = first_lines(&source, options.text.terminator)?;
    let syntax = |dialect| Syntax::new(source.clone(), dialect, &options.text, options.lenient);
    if is_json(file, &text, &columns) {
        let skipped_lines = options.text.header_lines.unwrap_or(0);
        let read = move |blocks| json::read(columns.clone(), blocks);
        return cut(syntax(json_dialect(terminator)), &head, skipped_lines, read);
    }
    let layout = Layout::of(text, terminator, &file.extension(), &columns)?;
    let (syntax, skipped_lines) = (syntax(layout.dialect), layout.skipped_lines);
    let reader = Arc::new(RowReader::new(layout, columns, syntax.clone()));
    cut(syntax, &head, skipped_lines, move |blocks| reader.clone().read(blocks))
}

/// Whether a file that starts with `text` is read as JSON Lines.
fn is_json(file: &DataFile, text: &str, columns: &FileColumns) -> bool {
    let options = &columns.table.options;
    let (is_named, opens) = (file.is_named_json(), opens_as_json(text));
    let needed = Vec::from_iter(columns.needed().map(|(_, column)| column.column_type));
    match (options.text.row_format, options.purpose) {
        (RowFormat::Json, _) => true,
        (_, Purpose::Undeclared) => is_named || opens,
        // Hive's scripts load whole lines into such a table, for get_json_object.
        _ if matches!(needed[..], [only] if only.is_text()) => false,
        (RowFormat::Undeclared, Purpose::Load) => is_named || opens && !options.lenient,
        (RowFormat::Undeclared, _) => is_named,
        _ => is_named && opens,
    }
}

fn opens_as_json(text: &str) -> bool {
    let inside = text.trim_ascii_start().strip_prefix('{');
    inside.is_some_and(|inside| inside.trim_ascii_start().starts_with(['"', '}']))
        && !text.contains('\x01')
}

/// No line break lies inside a value of JSON Lines, and its lines are not cut into fields.
fn json_dialect(terminator: u8) -> Dialect {
    Dialect { separator: terminator, terminator, quote: None, escape: None }
}

/// Cuts the file that starts with the bytes `head` into splits, whose rows `read` gives.
fn cut(
    syntax: Syntax,
    head: &[u8],
    skipped_lines: usize,
    read: impl Fn(Blocks) -> Batches + Clone + Send + Sync + 'static,
) -> Result<Vec<Split>> {
    let split = |piece: Piece| {
        let read = read.clone();
        Split::new(piece.bytes, move || Ok(read((piece.open)()?)))
    };
    Ok(pieces(syntax, head, skipped_lines)?.into_iter().map(split).collect())
}

/// Whole rows of a file, which can be read apart from the rest.
struct Piece {
    bytes: u64,
    open: Box<dyn Fn() -> Result<Blocks> + Send + Sync>,
}

fn pieces(syntax: Syntax, head: &[u8], skipped_lines: usize) -> Result<Vec<Piece>> {
    let (dialect, bytes) = (syntax.dialect, syntax.source.file.bytes);
    let (encoding, bom_bytes) =
        Encoding::for_bom(head).unwrap_or((syntax.source.encoding.unwrap_or(UTF_8), 0));
    // Skimming counts the text's bytes, which are not the file's once bad ones are replaced.
    let is_divisible = !syntax.source.is_gzip
        && encoding == UTF_8
        && syntax.footer_lines == 0
        && !(syntax.lenient && dialect.quote.is_some());
    if !is_divisible || bytes <= RANGE_BYTES {
        return Ok(vec![Piece {
            bytes,
            open: Box::new(move || syntax.after_lines(skipped_lines)),
        }]);
    }
    let (_, header_bytes) = syntax.source.after_lines(skipped_lines, dialect.terminator)?;
    let ranges = Arc::new(Ranges::new(syntax, bom_bytes as u64 + header_bytes..bytes));
    let piece = |(index, bytes)| {
        let ranges = ranges.clone();
        Piece { bytes, open: Box::new(move || ranges.open(index)) }
    };
    Ok(ranges.sizes().enumerate().map(piece).collect())
}
