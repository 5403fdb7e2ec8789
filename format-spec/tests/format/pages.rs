//! Every way of reading a page gives the rows that were written.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::compute::{concat, nullif, take};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, StringViewArray, UInt32Array};
use tenon_format::limits::{PAGE_BYTES_TARGET, PAGE_ROWS_MAX, VALUE_BYTES_MAX};
use tenon_format::{
    Column, ColumnType, Compression, Encoding, Error, FileEncoder, FileSchema, Page, Segment,
    Times, Value, Values, WriteOptions, decode_file, encode_file,
};

use crate::data::*;
use crate::hostile::TYPES;

const COMPRESSIONS: [Compression; 3] =
    [Compression::Scratch, Compression::Light, Compression::Zstd];

/// Checks every page against its rows, bit for bit. Returns each encoding, and if zstd wraps it.
fn round_trip(of: ColumnType, array: &ArrayRef, options: &WriteOptions) -> Vec<(Encoding, bool)> {
    let (pages, mut start) = (pages_of(&file_of(of, array, options)), 0);
    for (info, page) in &pages {
        assert_page_holds(page, &array.slice(start, info.rows));
        start += info.rows;
    }
    assert_eq!(start, array.len());
    pages.iter().map(|(info, _)| (info.encoding, info.decompressed_bytes > 0)).collect()
}

fn assert_page_holds(page: &Page, expected: &ArrayRef) {
    let assert_same = |found: ArrayRef, expected: &ArrayRef| {
        found.to_data().validate_full().unwrap();
        assert!(&found == expected, "{found:?} should be {expected:?}");
    };
    let pick = |from: &ArrayRef, rows: &[u32]| take(from, &UInt32Array::from(rows.to_vec()), None);
    assert_same(page.decode().unwrap(), expected);
    for count in [0, 1, 40] {
        let rows: Vec<_> = (0..count).map(|n| scramble(n) as u32 % expected.len() as u32).collect();
        assert_same(page.decode_rows(&rows).unwrap(), &pick(expected, &rows).unwrap());
    }
    if let Some(coded) = page.codes().unwrap() {
        assert_same(pick(&coded.entries, &coded.codes).unwrap(), expected);
    }
    if let Some(runs) = page.runs().unwrap() {
        assert!(values(&runs.values).windows(2).all(|pair| pair[0] != pair[1]));
        let mut rows: Vec<u32> = (0..runs.values.len() as u32).collect();
        rows.extend(runs.repeats.iter().flat_map(|repeat| vec![repeat.run; repeat.extra as usize]));
        rows.sort_unstable();
        assert_same(pick(&runs.values, &rows).unwrap(), expected);
    }
}

#[test]
fn every_type_shape_and_compression_round_trips_and_every_encoding_is_reached() {
    let mut reached = BTreeSet::new();
    for (of, shape) in TYPES.into_iter().flat_map(|of| Shape::ALL.map(|shape| (of, shape))) {
        for nullable in [false, true] {
            println!("{of} {shape:?}, nullable: {nullable}");
            let array = column(of, shape, 1300, nullable);
            for compression in COMPRESSIONS {
                let options = WriteOptions { page_rows: 601, segment_pages: 2, compression };
                reached.extend(round_trip(of, &array, &options));
            }
        }
    }
    for encoding in Encoding::ALL {
        assert!(reached.contains(&(encoding, false)), "{encoding}");
    }
    assert!(reached.iter().any(|(_, compressed)| *compressed));
}

#[test]
fn mixtures_of_shapes_round_trip_at_any_length_and_offset() {
    for seed in 0..300 {
        let random = |number: u64, limit: usize| scramble(seed << 8 | number) as usize % limit;
        let of = TYPES[random(0, TYPES.len())];
        let part = |n: u64| {
            let rows = [1, 2, 255, 256, 257, random(n, 900)][random(n + 1, 6)];
            column(of, Shape::ALL[random(n + 2, Shape::ALL.len())], rows, random(n + 3, 2) == 0)
        };
        let whole = concat(&[&part(10), &part(20)]).unwrap();
        // NULL rows made this way still hold their values, which must not show.
        let hidden = (0..whole.len()).map(|row| Some(seed % 3 == 0 && row % 11 == 0));
        let whole = nullif(&whole, &BooleanArray::from_iter(hidden)).unwrap();
        let start = random(1, 9).min(whole.len());
        let page_rows = [7, 256, 257, PAGE_ROWS_MAX][random(2, 4)];
        let options =
            WriteOptions { page_rows, segment_pages: 3, compression: COMPRESSIONS[random(3, 3)] };
        println!("seed {seed}");
        round_trip(of, &whole.slice(start, whole.len() - start), &options);
    }
}

#[test]
fn full_pages_round_trip() {
    for (of, shape) in [(ColumnType::Int, Shape::Repeating), (ColumnType::String, Shape::Narrow)] {
        let array = column(of, shape, PAGE_ROWS_MAX + 1, false);
        assert_eq!(round_trip(of, &array, &WriteOptions::default()).len(), 2);
    }
}

#[test]
fn a_file_can_have_no_rows() {
    let empty = column(ColumnType::String, Shape::Wide, 0, false);
    let file = file_of(ColumnType::String, &empty, &WriteOptions::default());
    assert_eq!((footer_of(&file).rows(), decode_file(file).unwrap()), (0, Vec::new()));
}

#[test]
fn long_values_end_a_page_early_and_overlong_ones_are_refused() {
    let of_lengths = |lengths: &[usize]| -> ArrayRef {
        Arc::new(BinaryViewArray::from_iter_values(lengths.iter().map(|length| vec![7; *length])))
    };
    let options = WriteOptions { compression: Compression::Scratch, ..WriteOptions::default() };
    let array = of_lengths(&[5, PAGE_BYTES_TARGET, PAGE_BYTES_TARGET - 1, VALUE_BYTES_MAX, 5]);
    let file = file_of(ColumnType::Binary, &array, &options);
    assert_eq!(footer_of(&file).page_rows(), [2, 2, 1]);
    assert!(pages_of(&file)[1].1.decode().unwrap() == array.slice(2, 2));

    let schema = FileSchema::unordered(vec![Column::new(0, "photo", ColumnType::Binary)]);
    let refused = encode_file(&schema, &[of_lengths(&[VALUE_BYTES_MAX + 1])], &options);
    assert!(matches!(refused, Err(Error::Invalid(text)) if text.contains("photo")));
}

#[test]
fn plain_pages_and_dictionary_entries_are_used_where_they_lie() {
    let wide_decimal = ColumnType::Decimal { precision: 38, scale: 0 };
    let plain = [ColumnType::Int, ColumnType::Double, wide_decimal, ColumnType::Binary];
    let cases = plain.map(|of| (of, Shape::Wide, Encoding::Plain));
    let dictionary = (ColumnType::String, Shape::Constant, Encoding::Dictionary);
    for (of, shape, encoding) in cases.into_iter().chain([dictionary]) {
        let file = file_of(of, &column(of, shape, 300, true), &WriteOptions::default());
        let (info, page) = pages_of(&file).remove(0);
        let data = page.decode().unwrap().to_data();
        let in_file = |address| file.as_ptr_range().contains(&address);
        assert_eq!(info.encoding, encoding);
        assert!(in_file(data.buffers().last().unwrap().as_ptr()), "{of}");
        assert!(in_file(data.nulls().unwrap().buffer().as_ptr()), "{of}");
    }
}

#[test]
fn a_file_at_an_odd_address_is_still_read() {
    let array = column(ColumnType::BigInt, Shape::Wide, 100, false);
    let file = file_of(ColumnType::BigInt, &array, &WriteOptions::default());
    let shifted = bytes::Bytes::from([&[0], &file[..]].concat()).slice(1..);
    assert_eq!(decode_file(shifted).unwrap()[0].column(0), &array);
}

#[test]
fn a_sorted_page_is_read_as_runs() {
    for shape in [Shape::Ascending, Shape::Repeating] {
        let array = column(ColumnType::Int, shape, 700, false);
        let file = file_of(ColumnType::Int, &array, &WriteOptions::default());
        let runs = pages_of(&file)[0].1.runs().unwrap().unwrap();
        let distinct = values(&array).chunk_by(Value::eq).count();
        assert_eq!((runs.values.len(), runs.repeats.len()), (distinct, 700 - distinct));
    }
}

#[test]
fn strings_that_nearly_spell_dates_come_back_as_written() {
    for odd in ["2001-02-29", "0000-01-01", "2001-01-01 ", "2001-01-01T00:00:00", "2001-1-1", ""] {
        let dates = values(&column(ColumnType::String, Shape::Ascending, 20, false));
        let array = Value::array(ColumnType::String, dates.iter().chain([&odd.into()]));
        let file = file_of(ColumnType::String, &array, &WriteOptions::default());
        assert_eq!(decode_file(file).unwrap()[0].column(0).as_string_view().value(20), odd);
    }
}

#[test]
fn a_long_string_that_is_picked_again_and_again_is_expanded_once() {
    let mut strings = values(&column(ColumnType::String, Shape::Narrow, 2000, false));
    strings[0] = "mortise and tenon ".repeat(2000)[..].into();
    let array = Value::array(ColumnType::String, &strings);
    let (info, page) =
        pages_of(&file_of(ColumnType::String, &array, &WriteOptions::default())).remove(0);
    let (picked, largest) = crate::allocations::watch(|| page.decode_rows(&[0; 200]).unwrap());
    assert_eq!((info.encoding, values(&picked)), (Encoding::Fsst, vec![strings[0].clone(); 200]));
    assert!(largest < 200_000, "{largest} bytes were allocated");
}

#[test]
fn parsed_times_are_stored_as_their_strings_would_be() {
    for distinct in [3, 9000] {
        let time = |row: u32| {
            let second = row * 7919 % distinct;
            let (hour, minute) = (second / 3600, second / 60 % 60);
            (!row.is_multiple_of(11) && !(500..1500).contains(&row))
                .then(|| format!("2027-01-02T{hour:02}:{minute:02}:{:02}", second % 60))
        };
        let strings: ArrayRef = Arc::new(StringViewArray::from_iter((0..9000).map(time)));
        let schema = FileSchema::unordered(vec![Column::new(0, "at", ColumnType::String)]);
        let options = WriteOptions { page_rows: 500, ..WriteOptions::default() };
        let file = |values| {
            let (mut encoder, _) = FileEncoder::start(schema.clone()).unwrap();
            let segment = encoder.append(Segment::encode(&schema, vec![values], &options).unwrap());
            (segment, encoder.finish().unwrap())
        };
        let times = Times::parse(&strings).unwrap();
        assert_eq!(&times.print(ColumnType::String).unwrap(), &strings);
        assert!(file(Values::Times(times)) == file(Values::Array(strings)));
    }
}
