//! Getting arbitrary bytes past the checksums and into the decoders. The fuzz targets use this too.

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use bytes::Bytes;
use tenon_format::limits::PAGE_ROWS_MAX;
use tenon_format::{Codebook, ColumnType, Encoding, Footer, Page, PageInfo, Result, Value};

pub const TYPES: [ColumnType; 15] = [
    ColumnType::Boolean,
    ColumnType::TinyInt,
    ColumnType::SmallInt,
    ColumnType::Int,
    ColumnType::BigInt,
    ColumnType::Float,
    ColumnType::Double,
    ColumnType::Decimal { precision: 9, scale: 2 },
    ColumnType::Decimal { precision: 38, scale: 10 },
    ColumnType::Date,
    ColumnType::Timestamp,
    ColumnType::String,
    ColumnType::Varchar(300),
    ColumnType::Char(255),
    ColumnType::Binary,
];

const MAGIC: &[u8] = b"TENON\r\n\x1a";
const STATISTICS_BYTES: usize = 43;
const CODEBOOK_RECORD_BYTES: usize = 17;
const PAGE_RECORD_BYTES: usize = 68;

pub fn to_usize(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Makes every checksum that can be found agree with the bytes that it covers.
pub fn repair_checksums(file: &mut [u8]) {
    let Ok(tail_bytes) = Footer::tail_bytes(file, file.len() as u64) else { return };
    let (start, end) = (file.len() - tail_bytes, file.len() - Footer::TRAILER_BYTES);
    seal(file, start..end, end + 4);
    let Ok(footer) = Footer::parse(Bytes::copy_from_slice(file), file.len() as u64) else { return };
    let mut record = start + records_start(&footer);
    for column in 0..footer.schema().columns.len() {
        record += STATISTICS_BYTES;
        for segment in 0..footer.segments().len() {
            if let Ok(info) = footer.codebook(column, segment) {
                seal(file, to_usize(info.range()), record + 12);
            }
            record += CODEBOOK_RECORD_BYTES;
        }
        for page in 0..footer.page_rows().len() {
            if let Ok(info) = footer.page(column, page) {
                let (validity, whole) = (to_usize(info.validity_range()), to_usize(info.range()));
                seal(
                    file,
                    whole.start + validity.len().next_multiple_of(16)..whole.end,
                    record + 20,
                );
                seal(file, validity, record + 16);
            }
            record += PAGE_RECORD_BYTES;
        }
    }
    seal(file, start..end, end + 4);
}

fn seal(file: &mut [u8], covered: Range<usize>, at: usize) {
    let checksum = crc32fast::hash(&file[covered]);
    file[at..at + 4].copy_from_slice(&checksum.to_le_bytes());
}

/// The length of the footer's fields before the first column's records.
fn records_start(footer: &Footer) -> usize {
    let schema = footer.schema();
    let columns =
        schema.columns.iter().map(|c| 12 + c.name.len() + c.column_type.to_string().len());
    let bucketing = schema.layout.bucketing.as_ref().map_or(0, |b| 9 + 4 * b.columns.len());
    let counts = 5 + footer.segments().len() + footer.page_rows().len();
    4 * counts + columns.sum::<usize>() + bucketing + 5 * schema.layout.order.len()
}

/// Wraps a page in a file. The input is a byte each for the type, the encoding and the codebook's
/// kind; two each for the rows, the NULLs, the decompressed length and the codebook's length; the
/// codebook; and the page.
pub fn file_around_page(input: &[u8]) -> Option<Vec<u8>> {
    let (&[of, encoding, kind], rest) = input.split_first_chunk()?;
    let (numbers, rest) = rest.split_first_chunk::<8>()?;
    let [rows, nulls, decompressed, codebook] =
        [0, 2, 4, 6].map(|at| usize::from(u16::from_le_bytes([numbers[at], numbers[at + 1]])));
    let rows = rows.clamp(1, PAGE_ROWS_MAX);
    let validity = if nulls % rows == 0 { 0 } else { rows.div_ceil(8).next_multiple_of(16) };
    let values = rest.len().checked_sub(codebook + validity)?;
    let of = TYPES[usize::from(of) % TYPES.len()].to_string();
    let words = |words: &[usize]| -> Vec<u8> {
        words.iter().flat_map(|word| (*word as u32).to_le_bytes()).collect()
    };
    let footer = [
        words(&[0, 1, 0, 0, of.len()]),
        of.into(),
        words(&[0, 0, 1, 1, rows]),
        vec![0; STATISTICS_BYTES],
        words(&[16, 0, codebook, 0]),
        vec![kind],
        words(&[16 + codebook, 0, values, decompressed, 0, 0]),
        vec![encoding],
        words(&[nulls, 0]),
        vec![0; STATISTICS_BYTES - 8],
    ];
    let footer = footer.concat();
    let mut file = [MAGIC, &[0; 8], rest, &footer, &words(&[footer.len(), 0, 1]), MAGIC].concat();
    repair_checksums(&mut file);
    Some(file)
}

/// Reads a file in every way that there is, going on after errors, and returns the first.
///
/// # Panics
/// If something that was read is not sound.
pub fn read_everything(file: Vec<u8>) -> Result<()> {
    let file = Bytes::from(file);
    let footer = Footer::parse(file.clone(), file.len() as u64)?;
    let mut outcome = Ok(());
    for column in 0..footer.schema().columns.len() {
        outcome = outcome.and(footer.statistics(column).map(drop));
        for page in 0..footer.page_rows().len() {
            outcome = outcome
                .and(footer.page_statistics(column, page).map(drop))
                .and(read_page(&file, &footer, column, page));
        }
    }
    let keys = |page| footer.sort_keys(page, footer.schema().layout.order.len()).map(drop);
    (0..footer.page_rows().len()).map(keys).fold(outcome, Result::and)
}

fn read_page(file: &Bytes, footer: &Footer, column: usize, page: usize) -> Result<()> {
    let (info, segment) = (footer.page(column, page)?, footer.segment_of(page));
    let book = footer.codebook(column, segment)?;
    let codebook = Codebook::open(&book, info.column_type, file.slice(to_usize(book.range())))
        .map_err(|error| footer.locate_codebook(error, column, segment))?;
    Page::open(&info, file.slice(to_usize(info.range())), codebook)
        .and_then(|opened| decode_every_way(&opened, &info))
        .map_err(|error| footer.locate(error, column, page))
}

fn decode_every_way(page: &Page, info: &PageInfo) -> Result<()> {
    let assert_sound = |array: &ArrayRef, rows: usize| {
        assert_eq!((array.len(), array.data_type()), (rows, &info.column_type.data_type()));
        array.to_data().validate_full().unwrap();
    };
    let rows = [info.rows as u32 - 1, 0, info.rows as u32 / 2, 0];
    let some = page.decode_rows(&rows).inspect(|array| assert_sound(array, rows.len()));
    let none = page.decode_rows(&[]).inspect(|array| assert_sound(array, 0));
    let (all, codes, runs) = (page.decode(), page.codes(), page.runs());
    if let Ok(Some(coded)) = &codes {
        assert_sound(&coded.entries, coded.entries.len());
        assert!(coded.codes.iter().all(|code| (*code as usize) < coded.entries.len()));
    }
    if let Ok(Some(runs)) = &runs {
        let extra: usize = runs.repeats.iter().map(|repeat| repeat.extra as usize).sum();
        assert_sound(&runs.values, info.rows - extra);
        assert!(runs.repeats.iter().all(|repeat| (repeat.run as usize) < runs.values.len()));
    }
    let (all, some) = (all.inspect(|array| assert_sound(array, info.rows))?, some?);
    // An FSST string that ends in an escape takes a byte from whichever string comes next.
    let agrees = |(at, row): (usize, &u32)| Value::at(&some, at) == Value::at(&all, *row as usize);
    assert!(info.encoding == Encoding::Fsst || rows.iter().enumerate().all(agrees));
    none.and(codes).and(runs).map(drop)
}
