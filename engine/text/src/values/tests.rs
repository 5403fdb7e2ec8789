//! Tests of printing, parsing and converting.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int32Type, IntervalMonthDayNano};
use quickcheck::{Gen, QuickCheck, Testable};
use tenon_format::ColumnType;

use super::calendar::{DAYS, MICROS};
use super::*;

/// Checks a property on the same inputs every time.
pub(crate) fn check(property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(30, 7)).quickcheck(property);
}

fn of(name: &str) -> ColumnType {
    name.parse().unwrap()
}

fn printed(array: impl Array + 'static) -> Vec<String> {
    let array = make_array(array.to_data());
    let printer = Printer::plain(&array).unwrap();
    (0..array.len()).map(|row| printer.text(row)).collect()
}

/// The value as it prints, or the error.
fn read(text: &str, type_name: &str, rules: Rules, lenient: bool) -> String {
    match parse([Some(text)].into_iter(), of(type_name), rules, lenient) {
        Ok(array) => printed(array).remove(0),
        Err(misfit) => misfit.to_string(),
    }
}

#[track_caller]
fn assert_outcome(outcome: &str, expected: &str) {
    match expected.strip_prefix('!') {
        Some(complaint) => assert!(outcome.contains(complaint), "{outcome} lacks {complaint}"),
        None => assert_eq!(outcome, expected),
    }
}

#[test]
fn floats_print_as_in_java() {
    let doubles = [0.0, -0.0, 1e3, 0.001, 9_999_999.5, 1e7, -1.25e-4, 12_345_678.9, 1e21, 1.5e-300];
    assert_eq!(
        printed(Float64Array::from(doubles.to_vec())).join(" "),
        "0.0 -0.0 1000.0 0.001 9999999.5 1.0E7 -1.25E-4 1.23456789E7 1.0E21 1.5E-300"
    );
    let floats = [0.1, 0.001, 1e10, f32::MAX, f32::NAN, f32::NEG_INFINITY];
    assert_eq!(
        printed(Float32Array::from(floats.to_vec())).join(" "),
        "0.1 0.001 1.0E10 3.4028235E38 NaN -Infinity"
    );
}

#[test]
fn decimals_times_and_chars_print_as_in_hive() {
    let decimals = Decimal128Array::from(vec![Some(150), Some(-5), Some(0), None]);
    assert_eq!(
        printed(decimals.with_precision_and_scale(5, 2).unwrap()),
        ["1.50", "-0.05", "0.00", "NULL"]
    );
    assert_eq!(
        printed(TimestampMillisecondArray::from(vec![1_343_782_923_500, -1, 0])),
        ["2012-08-01 01:02:03.5", "1969-12-31 23:59:59.999", "1970-01-01 00:00:00"]
    );
    assert_eq!(
        printed(Date32Array::from(vec![-719_162, 2_932_897])),
        ["0001-01-01", "10000-01-01"]
    );
    assert_eq!(printed(DurationSecondArray::from(vec![-93_784])), ["-1 02:03:04.000000000"]);
    let months = IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(14, 0, 0)]);
    assert_eq!(printed(months), ["1-2"]);
    assert_eq!(printed(Time32SecondArray::from(vec![61])), ["00:01:01"]);
    let chars: ArrayRef = Arc::new(StringViewArray::from(vec!["é"]));
    assert_eq!(Printer::new(&chars, &of("char(3)").field("c")).unwrap().text(0), "é  ");
}

#[test]
fn nested_values_print_as_json() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some(vec![Some(1), None]),
        None,
        Some(vec![]),
    ]);
    assert_eq!(printed(lists.slice(1, 2)), ["NULL", "[]"]);
    let words: DictionaryArray<Int32Type> = [Some("a\"\n"), None, Some("b")].into_iter().collect();
    let members: Vec<(_, ArrayRef)> = vec![("l", Arc::new(lists)), ("w", Arc::new(words))];
    assert_eq!(
        printed(StructArray::try_from(members).unwrap()),
        [r#"{"l":[1,null],"w":"a\"\n"}"#, r#"{"l":null,"w":null}"#, r#"{"l":[],"w":"b"}"#]
    );
    let maps =
        MapArray::new_from_strings(["a", "b"].into_iter(), &Date32Array::from(vec![0, 1]), &[0, 2]);
    assert_eq!(printed(maps.unwrap()), [r#"{"a":"1970-01-01","b":"1970-01-02"}"#]);
    assert_eq!(printed(NullArray::new(1)), ["NULL"]);
}

#[test]
fn hive_text_is_exact_or_an_error_or_as_in_hive() {
    for (text, type_name, strict, lenient) in [
        ("+007", "int", "7", "7"),
        ("1.0", "int", "1", "1"),
        ("-1.9", "int", "!has a fraction", "-1"),
        (" 1", "int", "1", "NULL"),
        ("1e3", "int", "!not a valid INT", "NULL"),
        ("-", "int", "!not a valid INT", "NULL"),
        ("128", "tinyint", "!out of range", "NULL"),
        ("9223372036854775808", "bigint", "!out of range", "NULL"),
        (" 1e3 ", "double", "1000.0", "1000.0"),
        ("inf", "double", "!not a valid DOUBLE", "NULL"),
        ("1e39", "float", "!out of range", "Infinity"),
        ("-1.005", "decimal(4,2)", "-1.01", "-1.01"),
        ("99.995", "decimal(4,2)", "!out of range", "NULL"),
        ("1.5E1", "decimal(4,2)", "15.00", "15.00"),
        ("5e-3", "decimal(2,2)", "0.01", "0.01"),
        ("0e2000000000", "decimal(4,2)", "0.00", "0.00"),
        ("TRUE", "boolean", "true", "true"),
        ("1", "boolean", "!neither", "NULL"),
        ("éèê", "varchar(2)", "!too long", "éè"),
        ("ab   ", "char(2)", "ab", "ab"),
        ("aGk=", "binary", "hi", "hi"),
        ("2012-8-1", "date", "2012-08-01", "2012-08-01"),
        ("20120801", "date", "!not a DATE", "NULL"),
        ("2012-02-30", "date", "!not a DATE", "2012-03-01"),
        ("2012-08-01 10:00:00", "date", "!time of day", "2012-08-01"),
        ("2012-08-01", "timestamp", "2012-08-01 00:00:00", "NULL"),
        ("2012-08-01T01:00:00+05:30", "timestamp", "2012-07-31 19:30:00", "NULL"),
        ("2012-08-01 24:00:00", "timestamp", "!not a TIMESTAMP", "NULL"),
        ("2012-08-01 01:02:03.1234567", "timestamp", "!finer", "2012-08-01 01:02:03.123456"),
    ] {
        assert_outcome(&read(text, type_name, Rules::HiveText, false), strict);
        assert_outcome(&read(text, type_name, Rules::HiveText, true), lenient);
    }
}

#[test]
fn csv_takes_peoples_spellings_unless_they_are_ambiguous() {
    let unknown = Spelling::default();
    let european = Spelling { decimal_comma: Some(true), day_first: Some(true) };
    let american = Spelling { decimal_comma: Some(false), day_first: Some(false) };
    for (text, type_name, spelling, expected) in [
        ("2024/01/31", "date", unknown, "2024-01-31"),
        ("20240131", "date", unknown, "2024-01-31"),
        ("31.01.2024", "date", unknown, "2024-01-31"),
        ("3-Apr-2024", "date", unknown, "2024-04-03"),
        ("June 3, 2024", "date", unknown, "2024-06-03"),
        ("Wednesday, January 31st, 2024", "date", unknown, "2024-01-31"),
        ("22nd Sept 2024", "date", unknown, "2024-09-22"),
        ("2024年1月31日", "date", unknown, "2024-01-31"),
        ("1/31/2024, 1:05:09pm", "timestamp", unknown, "2024-01-31 13:05:09"),
        ("03/04/2024", "date", unknown, "!ambiguous"),
        ("03/04/2024", "date", european, "2024-04-03"),
        ("03/04/2024", "date", american, "2024-03-04"),
        ("01/31/2024", "date", european, "!not a DATE"),
        ("31/01/24", "date", unknown, "!not a DATE"),
        ("1/31/2024 1:05 PM", "timestamp", unknown, "2024-01-31 13:05:00"),
        ("1,234", "double", unknown, "!ambiguous"),
        ("1,234", "int", american, "1234"),
        ("1.234", "double", european, "1234.0"),
        ("-1.234,5", "decimal(6,2)", european, "-1234.50"),
        ("1.5", "double", european, "!not a valid"),
        ("12,34", "int", american, "!not a valid"),
        ("-inf", "double", unknown, "-Infinity"),
        ("Yes", "boolean", unknown, "true"),
    ] {
        assert_outcome(&read(text, type_name, Rules::Csv(spelling), false), expected);
    }
}

#[test]
fn writes_convert_exactly_or_fail_or_do_as_hive_does() {
    fn one(array: impl Array + 'static) -> ArrayRef {
        Arc::new(array)
    }
    let long = |value: i64| one(Int64Array::from(vec![value]));
    let double = |value: f64| one(Float64Array::from(vec![value]));
    let text = |value: &str| one(StringArray::from(vec![value]));
    let cents = |value: i128| {
        one(Decimal128Array::from(vec![value]).with_precision_and_scale(9, 2).unwrap())
    };
    for (array, type_name, strict, lenient) in [
        (long(3_000_000_000), "int", "!'3000000000' is out of range for INT", "-1294967296"),
        (long(100), "decimal(4,2)", "!tenon.text.lenient", "NULL"),
        (long(1234), "varchar(3)", "!too long", "123"),
        (long(2), "boolean", "!neither", "true"),
        (long(1), "date", "!cannot take a value of type BIGINT", "!CAST"),
        (one(UInt64Array::from(vec![u64::MAX])), "bigint", "!out of range", "NULL"),
        (double(2.0), "tinyint", "2", "2"),
        (double(-2.5), "int", "!fraction", "-2"),
        (double(1e10), "int", "!out of range", "2147483647"),
        (double(2f64.powi(63)), "bigint", "!out of range", "9223372036854775807"),
        (double(f64::NAN), "int", "!'NaN'", "0"),
        (double(1e300), "float", "!out of range", "Infinity"),
        (double(1.005), "decimal(3,2)", "1.01", "1.01"),
        (double(1e7), "string", "1.0E7", "1.0E7"),
        (cents(-155), "decimal(2,1)", "-1.6", "-1.6"),
        (cents(150), "int", "!'1.50' has a fraction", "1"),
        (text(" 12 "), "int", "12", "12"),
        (text("x"), "int", "!column c: 'x' is not a valid INT", "NULL"),
        (text("a  "), "char(2)", "a", "a"),
        (one(BinaryArray::from(vec![&b"\xff"[..]])), "string", "!not a valid STRING", "\u{fffd}"),
        (one(BooleanArray::from(vec![true])), "int", "1", "1"),
        (one(NullArray::new(1)), "date", "NULL", "NULL"),
        (one(DictionaryArray::<Int32Type>::from_iter(["7"])), "bigint", "7", "7"),
        (
            one(Date32Array::from(vec![1])),
            "timestamp",
            "1970-01-02 00:00:00",
            "1970-01-02 00:00:00",
        ),
        (one(Date32Array::from(vec![3_000_000])), "date", "!out of range", "NULL"),
        (one(TimestampSecondArray::from(vec![-1])), "date", "!time of day", "1969-12-31"),
        (one(TimestampSecondArray::from(vec![i64::MAX])), "timestamp", "!out of range", "NULL"),
        (
            one(TimestampNanosecondArray::from(vec![1001])),
            "timestamp",
            "!finer",
            "1970-01-01 00:00:00.000001",
        ),
        (
            one(TimestampMicrosecondArray::from(vec![0]).with_timezone("+02:00")),
            "timestamp",
            "1970-01-01 00:00:00",
            "1970-01-01 00:00:00",
        ),
    ] {
        for (is_lenient, expected) in [(false, strict), (true, lenient)] {
            let outcome = convert(&array, "c", of(type_name), is_lenient).map(|converted| {
                assert_eq!(*converted.data_type(), of(type_name).data_type());
                printed(converted).remove(0)
            });
            assert_outcome(&outcome.unwrap_or_else(|error| error.to_string()), expected);
        }
    }
}

#[test]
fn values_under_nulls_are_no_error_and_fitting_arrays_are_not_copied() {
    let hidden: ArrayRef =
        Arc::new(Int64Array::new(vec![i64::MAX, 1].into(), Some(vec![false, true].into())));
    assert_eq!(printed(convert(&hidden, "c", ColumnType::Int, false).unwrap()), ["NULL", "1"]);
    assert!(Arc::ptr_eq(&convert(&hidden, "c", ColumnType::BigInt, false).unwrap(), &hidden));
}

fn survives_text(array: impl Array + 'static, column_type: ColumnType) -> bool {
    let array: ArrayRef = Arc::new(array);
    let texts = convert(&array, "c", ColumnType::String, false).unwrap();
    *convert(&texts, "c", column_type, false).unwrap() == *array
}

#[test]
fn printed_values_parse_back() {
    fn property(seeds: Vec<Option<i64>>, scale: u8) -> bool {
        let within = |seed: i64, range: std::ops::RangeInclusive<i64>| {
            range.start() + seed.rem_euclid(range.end() - range.start() + 1)
        };
        let longs = Int64Array::from(seeds);
        let doubles: Float64Array =
            longs.unary_opt(|bits| Some(f64::from_bits(bits as u64)).filter(|it| !it.is_nan()));
        let floats: Float32Array =
            longs.unary(|seed| (seed % 100_000) as f32 * 10f32.powi(i32::from(scale % 40) - 25));
        let decimals: Decimal128Array =
            longs.unary(|seed| i128::from(seed) * i128::from(seed >> (scale % 64)).abs());
        let days: Date32Array = longs.unary(|seed| within(seed, DAYS) as i32);
        let micros: TimestampMicrosecondArray = longs.unary(|seed| within(seed, MICROS));
        let decimal = ColumnType::Decimal { precision: 38, scale: scale % 39 };
        survives_text(doubles, ColumnType::Double)
            && survives_text(floats, ColumnType::Float)
            && survives_text(decimals.with_data_type(decimal.data_type()), decimal)
            && survives_text(days, ColumnType::Date)
            && survives_text(micros, ColumnType::Timestamp)
            && survives_text(longs, ColumnType::BigInt)
    }
    check(property as fn(_, _) -> _);
}

#[test]
fn no_text_makes_a_parser_panic() {
    fn property(picks: Vec<u8>) {
        let pieces =
            ["2024", "-", "1", "99999999999999999999", ".", ",", "e", " ", ":", "T", "/", "é", "+"];
        let text: String =
            picks.iter().take(9).map(|pick| pieces[usize::from(*pick) % pieces.len()]).collect();
        for type_name in ["tinyint", "float", "decimal(38,3)", "date", "timestamp", "char(2)"] {
            read(&text, type_name, Rules::Csv(Spelling::default()), false);
        }
    }
    check(property as fn(_));
}
