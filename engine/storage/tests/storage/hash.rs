//! The bucket hash against values that Hive computes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};
use tenon_storage::{ColumnType, HashVersion, bucket_of, hash_rows};

/// Types, values, and the hashes of versions 1 and 2. `|` parts the columns of a key.
const VECTORS: [(&str, &str, [i32; 2]); 22] = [
    ("boolean", "true", [1, 1]),
    ("tinyint", "-128", [-128, -128]),
    ("smallint", "-129", [-129, 1591109748]),
    ("int", "5", [5, 2056229551]),
    ("int", r"\N", [0, 0]),
    ("bigint", "-1234567890123", [1912276437, 1517208592]),
    ("float", "1234.56", [1150964204, 1375564916]),
    ("float", "-0.0", [0, 1362653161]),
    ("double", "0.1", [-1507852285, 1611165945]),
    ("double", "-0.0", [0, 1754797035]),
    ("double", "NaN", [2146959360, 1138026565]),
    ("string", "abcé", [92594216, -1562959021]),
    ("varchar(20)", "é", [-1017, -527561221]),
    ("char(10)", "abc  ", [126145, -885266671]),
    ("binary", "ff0180", [28733, -280300604]),
    ("date", "2038-01-20", [24856, 1981151078]),
    ("timestamp", "2012-08-01 12:34:56.123", [324181084, 531558433]),
    ("timestamp", "1969-12-31 23:59:59.5", [573741823, 171279716]),
    ("decimal(10,2)", "100.00", [3100, 275017581]),
    ("decimal(38,0)", "99999999999999999999999999999999999999", [-427198386, -1248281328]),
    ("int|int", r"1|\N", [31, -1993932285]),
    ("int|string", "-5|北京", [-883272885, 1346094693]),
];

fn parse(of: ColumnType, text: &str) -> ArrayRef {
    let finer_than_microseconds = text.split_once('.').is_some_and(|(_, digits)| digits.len() > 6);
    let data_type = match of {
        _ if text == r"\N" => return new_null_array(&of.data_type(), 1),
        ColumnType::Binary => {
            let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
            let bytes: Vec<_> = (0..text.len()).step_by(2).map(byte).collect();
            return Arc::new(BinaryViewArray::from_iter_values([bytes]));
        }
        ColumnType::Timestamp if finer_than_microseconds => {
            DataType::Timestamp(TimeUnit::Nanosecond, None)
        }
        _ => of.data_type(),
    };
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(&StringViewArray::from(vec![text]), &data_type, &strict).unwrap()
}

fn hashes(types: &str, values: &str) -> [i32; 2] {
    let types: Vec<ColumnType> = types.split('|').map(|name| name.parse().unwrap()).collect();
    let values = values.splitn(types.len(), '|');
    let arrays: Vec<_> = types.iter().zip(values).map(|(of, text)| parse(*of, text)).collect();
    let columns: Vec<_> = types.into_iter().zip(arrays.iter().map(AsRef::as_ref)).collect();
    [HashVersion::V1, HashVersion::V2].map(|version| hash_rows(version, &columns, 1).unwrap()[0])
}

#[test]
fn every_type_hashes_as_in_hive() {
    for (types, values, expected) in VECTORS {
        assert_eq!(hashes(types, values), expected, "{types} {values}");
    }
}

#[test]
fn a_negative_hash_loses_its_sign_bit_and_is_not_negated() {
    assert_eq!([bucket_of(-7, 10), bucket_of(i32::MIN, 10), bucket_of(17, 10)], [1, 0, 7]);
}

/// The file has a header, and then the fields of [`VECTORS`] parted by tabs.
#[test]
#[ignore = "needs TENON_HASH_VECTORS, the path of a table of hashes that Hive computed"]
fn every_vector_in_a_file() {
    let text = std::fs::read_to_string(std::env::var("TENON_HASH_VECTORS").unwrap()).unwrap();
    let rows: Vec<Vec<_>> = text.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in &rows {
        // Hive hashes the two zeros apart, and Tenon hashes both as Hive does 0.0.
        let positive_zero = |other: &&Vec<_>| row[1] == "-0.0" && other[..2] == [row[0], "0.0"];
        let like = rows.iter().find(positive_zero).unwrap_or(row);
        assert_eq!(hashes(row[0], row[1]).map(|hash| hash.to_string()), like[2..], "{row:?}");
    }
}
