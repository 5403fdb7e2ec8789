//! What the index says about the rows is true.

use tenon_format::limits::BOUND_BYTES_MAX;
use tenon_format::{
    Bucketing, Column, ColumnType, FileSchema, HashVersion, Layout, SortColumn, Statistics, Value,
    WriteOptions, encode_file,
};

use crate::data::*;
use crate::hostile::TYPES;

fn assert_describes(statistics: &Statistics, rows: &[Value]) {
    let present = || rows.iter().filter(|value| !value.is_null());
    let (min, max) = (present().min(), present().max());
    assert_eq!(statistics.rows, rows.len() as u64);
    assert_eq!(statistics.nulls, statistics.rows - present().count() as u64);
    let is_long = |value: &Value| value.as_bytes().is_some_and(|b| b.len() > BOUND_BYTES_MAX);
    if min.is_none() || present().any(|value| value.as_float().is_some_and(f64::is_nan)) {
        assert_eq!((&statistics.min, &statistics.max, statistics.exact), (&None, &None, false));
    } else if statistics.exact {
        assert_eq!((statistics.min.as_ref(), statistics.max.as_ref()), (min, max));
    } else {
        assert!(present().any(is_long));
        assert!(statistics.min.is_some() && statistics.min.as_ref() <= min);
        assert!(statistics.max.is_none() || statistics.max.as_ref() >= max);
    }
}

#[test]
fn statistics_bound_every_page_and_file() {
    let options = WriteOptions { page_rows: 3, ..WriteOptions::default() };
    for (of, shape) in TYPES.into_iter().flat_map(|of| Shape::ALL.map(|shape| (of, shape))) {
        let array = column(of, shape, 200, true);
        let (footer, rows) = (footer_of(&file_of(of, &array, &options)), values(&array));
        assert_describes(&footer.statistics(0).unwrap(), &rows);
        for (page, rows) in rows.chunks(3).enumerate() {
            assert_describes(&footer.page_statistics(0, page).unwrap(), rows);
        }
    }
}

#[test]
fn long_strings_are_cut_between_characters_and_the_maximum_is_raised() {
    let bounds = |of, bytes: &[u8]| {
        let value = Value::Bytes(bytes.to_vec().into());
        let Statistics { min, max, .. } = Statistics::of(of, &Value::array(of, [&value]));
        [min, max].map(|bound| bound.map(|value| value.as_bytes().unwrap().to_vec()))
    };
    let after = |count: usize, end: &str| Some(format!("{}{end}", "a".repeat(count)).into_bytes());
    let text = |count, end| bounds(ColumnType::String, &after(count, end).unwrap());
    assert_eq!(text(64, ""), [after(64, ""), after(64, "")]);
    assert_eq!(text(65, ""), [after(64, ""), after(63, "b")]);
    assert_eq!(text(63, "é"), [after(63, ""), after(62, "b")]);
    assert_eq!(text(62, "éé"), [after(62, "é"), after(62, "ê")]);
    assert_eq!(text(60, "\u{10ffff}z"), [after(60, "\u{10ffff}"), after(59, "b")]);
    assert_eq!(bounds(ColumnType::String, "\u{10ffff}".repeat(17).as_bytes())[1], None);
    assert_eq!(bounds(ColumnType::Binary, &[255; 65]), [Some(vec![255; 64]), None]);
    assert_eq!(bounds(ColumnType::Binary, &[&[1][..], &[255; 64]].concat())[1], Some(vec![2]));
}

#[test]
fn null_is_lowest_the_zeros_are_equal_and_every_nan_is_highest() {
    let floats = [f64::NEG_INFINITY, -1.0, -5e-324, 0.0, 5e-324, f64::INFINITY, -f64::NAN];
    let ascending = [&[Value::Null][..], &floats.map(Value::Float)].concat();
    assert!(ascending.is_sorted_by(|a, b| a < b));
    assert_eq!([-0.0, -f64::NAN].map(Value::Float), [0.0, f64::NAN].map(Value::Float));
}

#[test]
fn the_footer_keeps_the_layout_and_each_pages_whole_sort_keys() {
    let name = |row: usize| Value::from(&format!("{}{row}", "x".repeat(100))[..]);
    let id = |row: usize| if row == 0 { Value::Null } else { Value::Int(row as i128) };
    let schema = FileSchema {
        columns: vec![
            Column::new(7, "name", ColumnType::String),
            Column::new(3, "id", ColumnType::Int),
        ],
        layout: Layout {
            bucketing: Some(Bucketing { columns: vec![3, 7], count: 8, version: HashVersion::V2 }),
            order: [(3, false), (7, true)]
                .map(|(column, descending)| SortColumn { column, descending })
                .into(),
        },
        bucket: 5,
    };
    let columns = [
        Value::array(ColumnType::String, &(0..10).map(name).collect::<Vec<_>>()),
        Value::array(ColumnType::Int, &(0..10).map(id).collect::<Vec<_>>()),
    ];
    let options = WriteOptions { page_rows: 4, segment_pages: 2, ..WriteOptions::default() };
    let footer = footer_of(&encode_file(&schema, &columns, &options).unwrap());
    assert_eq!(*footer.schema(), schema);
    assert!(footer.segments().eq([0..2, 2..3]));
    for (page, ends) in [[0, 3], [4, 7], [8, 9]].into_iter().enumerate() {
        assert_eq!(footer.sort_keys(page, 2).unwrap(), ends.map(|row| vec![id(row), name(row)]));
        assert_eq!(footer.sort_keys(page, 1).unwrap(), ends.map(|row| vec![id(row)]));
    }
}
