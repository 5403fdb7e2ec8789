use arrow::array::*;
use arrow::datatypes::Int32Type;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::data_type::{Int96, Int96Type};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;

use super::*;

/// A file with a row group for each row.
fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    for row in 0..batch.num_rows() {
        writer.write(&batch.slice(row, 1)).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

fn sample() -> Vec<u8> {
    parquet(vec![
        ("City", Arc::new(DictionaryArray::<Int32Type>::from_iter([Some("Oslo"), None]))),
        ("ID", Arc::new(Int64Array::from(vec![1, 300]))),
        (
            "at",
            Arc::new(TimestampMillisecondArray::from(vec![0, 1500]).with_timezone("Asia/Tokyo")),
        ),
    ])
}

#[test]
fn columns_match_by_name_and_convert() {
    let options = table("id decimal(5,1), at timestamp, city varchar(4)");
    let expected = ["1.0|1970-01-01 00:00:00|Oslo", "300.0|1970-01-01 00:00:01.5|NULL"];
    assert_eq!(load("000000_0", sample(), &options).unwrap(), expected);
    let projected = ReadOptions { projection: Some(vec![2, 0]), ..options.clone() };
    assert_eq!(load("a", sample(), &projected).unwrap(), ["Oslo|1.0", "NULL|300.0"]);
    let count = ReadOptions { projection: Some(Vec::new()), ..options };
    assert_eq!(load("a", sample(), &count).unwrap().len(), 2);
}

#[test]
fn mismatches_and_truncation_are_errors() {
    let narrow = table("id tinyint, at timestamp, city string");
    assert_fails(load("a.parquet", sample(), &narrow), &["a.parquet", "column id", "'300'"]);
    assert_fails(load("a", sample(), &table("id int, city string")), &["table has no column at"]);
    assert_fails(load("a", sample(), &table("id int, zip int")), &["file has no column zip"]);
    let scan = ReadOptions { purpose: Purpose::Scan, ..table("id int, zip int") };
    assert_eq!(load("a", sample(), &scan).unwrap(), ["1|NULL", "300|NULL"]);
    assert_fails(load("a", &sample()[..200], &scan), &["truncated"]);
    assert_fails(load("a.parquet", "", &scan), &["truncated"]);
    assert_fails(load("a.xlsx", "PK\x03\x04", &scan), &["spreadsheet"]);
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    let nested =
        parquet(vec![("zip", Arc::new(lists)), ("id", Arc::new(Int32Array::from(vec![4])))]);
    assert_fails(load("a", &nested, &scan), &["column zip is an ARRAY"]);
    assert_eq!(
        load("a", &nested, &ReadOptions { lenient: true, ..table("id int") }).unwrap(),
        ["4"]
    );
}

#[test]
fn int96_keeps_distant_years_and_is_not_cut_silently() {
    let last_day_at = |nanos: u32| {
        let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let value = Int96::from(vec![nanos, 0, 5_373_484]);
        column.typed::<Int96Type>().write_batch(&[value], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.into_inner().unwrap()
    };
    let options = table("at timestamp");
    assert_eq!(load("a", last_day_at(1000), &options).unwrap(), ["9999-12-31 00:00:00.000001"]);
    assert_fails(load("a", last_day_at(1001), &options), &["column at", "finer"]);
}
