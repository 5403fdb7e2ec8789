//! Values as Hive prints them.

use std::io::Write;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, MAX_INLINE_VIEW_LEN, StringViewArray,
};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Field, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, IntervalMonthDayNanoType, IntervalUnit, UInt64Type,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use tenon_format::{ColumnType, VectorLevel};

use super::calendar::{self, SECONDS_PER_DAY};
use super::digits::Short;
use crate::error::Result;

/// Appends the value of a row that is not NULL.
type Print = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync>;

/// Prints the rows of one array. The type is looked at once, and printing allocates nothing.
pub struct Printer {
    nulls: Option<NullBuffer>,
    null_text: &'static [u8],
    print: Print,
    /// The rows that have short text. Working it all out first lets many rows overlap.
    shorts: Vec<Short>,
}

/// Hive prints nested values in what is nearly JSON. The styles differ only where it is not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Hive,
    Json,
}

impl Printer {
    /// A printer for an array of any type. The field tells whether it is a CHAR, which is padded.
    /// A timestamp with a zone is printed in UTC.
    pub fn new(array: &ArrayRef, field: &Field) -> Result<Self> {
        let is_padded = matches!(ColumnType::of_field(field), Some(ColumnType::Char(_)));
        let shorts = if is_padded { Vec::new() } else { shorts(array) };
        Ok(Self { shorts, ..Self::styled(array, field, Style::Hive)? })
    }

    /// A printer of valid JSON. Dates, times, NaN, the infinities and a map's keys are strings, and
    /// binary values are strings of base64.
    pub fn json(array: &ArrayRef, field: &Field) -> Result<Self> {
        Self::member(array, field, Style::Json)
    }

    /// A printer for an array that belongs to no column.
    pub fn plain(array: &ArrayRef) -> Result<Self> {
        Self::new(array, &Field::new("", DataType::Null, true))
    }

    fn styled(array: &ArrayRef, field: &Field, style: Style) -> Result<Self> {
        let mut print = values(array, style)?;
        if let Some(ColumnType::Char(length)) = ColumnType::of_field(field) {
            print = padded(print, length as usize);
        }
        Ok(Self { nulls: array.logical_nulls(), null_text: b"NULL", print, shorts: Vec::new() })
    }

    /// Inside a nested value, all but numbers, booleans and nested values are quoted.
    fn member(array: &ArrayRef, field: &Field, style: Style) -> Result<Self> {
        let Self { nulls, print, .. } = Self::styled(array, field, style)?;
        let print = if is_bare_in_json(array.data_type()) { print } else { quoted(print) };
        Ok(Self { nulls, null_text: b"null", print, shorts: Vec::new() })
    }

    /// Whether a row is NULL.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends a row's value, or `NULL`. Binary values are appended as they are.
    #[inline(always)]
    pub fn print(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            out.extend_from_slice(self.null_text)
        } else if !self.shorts.get(row).is_some_and(|short| short.append_to(out)) {
            (self.print)(row, out)
        }
    }

    /// A row's value as a new string, for messages and other places where speed is no concern.
    pub fn text(&self, row: usize) -> String {
        let mut out = Vec::new();
        self.print(row, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}

fn shorts(array: &ArrayRef) -> Vec<Short> {
    fn each<T: Copy>(values: &[T], short: impl Fn(T) -> Short) -> Vec<Short> {
        let mut shorts = vec![Short::default(); values.len()];
        VectorLevel::best().widen(
            #[inline(always)]
            || {
                for (out, value) in shorts.iter_mut().zip(values) {
                    *out = short(*value);
                }
            },
        );
        shorts
    }
    match array.data_type() {
        DataType::Int32 => {
            each(array.as_primitive::<Int32Type>().values(), |int| Short::integer(int.into()))
        }
        DataType::Int64 => each(array.as_primitive::<Int64Type>().values(), Short::integer),
        DataType::Float64 => each(
            array.as_primitive::<Float64Type>().values(),
            #[inline(always)]
            |value| {
                if is_plain(value) { Short::double(value) } else { Short::default() }
            },
        ),
        DataType::Utf8View => each(array.as_string_view().views(), |view| {
            let is_inline = view as u32 <= MAX_INLINE_VIEW_LEN;
            Short::new(view >> u32::BITS, if is_inline { view as u32 } else { 0 })
        }),
        _ => Vec::new(),
    }
}

fn values(array: &ArrayRef, style: Style) -> Result<Print> {
    let as_type = |data_type| values(&cast(array, &data_type)?, style);
    Ok(match array.data_type() {
        DataType::Boolean => {
            let truths = array.as_boolean().values().clone();
            Box::new(move |row, out| {
                out.extend_from_slice(if truths.value(row) { b"true" } else { b"false" });
            })
        }
        DataType::Int8 => primitives::<Int8Type>(array, integer),
        DataType::Int16 => primitives::<Int16Type>(array, integer),
        DataType::Int32 => primitives::<Int32Type>(array, integer),
        DataType::Int64 => primitives::<Int64Type>(array, integer),
        DataType::UInt64 => primitives::<UInt64Type>(array, integer),
        DataType::UInt8 | DataType::UInt16 | DataType::UInt32 => as_type(DataType::Int64)?,
        DataType::Float16 => as_type(DataType::Float32)?,
        DataType::Float32 if style == Style::Json => primitives::<Float32Type>(array, json_float),
        DataType::Float64 if style == Style::Json => primitives::<Float64Type>(array, json_float),
        DataType::Float32 => primitives::<Float32Type>(array, float),
        DataType::Float64 => primitives::<Float64Type>(array, float),
        &DataType::Decimal128(_, scale @ 0..) => {
            primitives::<Decimal128Type>(array, move |value, out| {
                decimal(value, scale as usize, out)
            })
        }
        DataType::BinaryView if style == Style::Json => {
            let bytes = array.as_binary_view().clone();
            Box::new(move |row, out| {
                let mut encoder = EncoderWriter::new(out, &BASE64_STANDARD);
                encoder.write_all(bytes.value(row)).expect("a vector takes any bytes");
            })
        }
        DataType::Utf8View | DataType::BinaryView => {
            let bytes = cast(array, &DataType::BinaryView)?.as_binary_view().clone();
            Box::new(move |row, out| out.extend_from_slice(bytes.value(row)))
        }
        DataType::Utf8 | DataType::LargeUtf8 => as_type(DataType::Utf8View)?,
        DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_) => {
            as_type(DataType::BinaryView)?
        }
        DataType::Date32 => {
            primitives::<Date32Type>(array, |days, out| calendar::print_date(days.into(), out))
        }
        DataType::Date64 => as_type(DataType::Date32)?,
        DataType::Timestamp(unit, _) => {
            let per_second = calendar::ticks_per_second(*unit);
            primitives::<Int64Type>(&cast(array, &DataType::Int64)?, move |ticks, out| {
                calendar::print_timestamp(ticks, per_second, out);
            })
        }
        DataType::Duration(unit) => {
            let nanos_per_tick = i128::from(1_000_000_000 / calendar::ticks_per_second(*unit));
            primitives::<Int64Type>(&cast(array, &DataType::Int64)?, move |ticks, out| {
                day_time_interval(i128::from(ticks) * nanos_per_tick, out);
            })
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            primitives::<IntervalMonthDayNanoType>(array, |value, out| {
                let day_nanos =
                    i128::from(value.days) * i128::from(SECONDS_PER_DAY) * 1_000_000_000;
                interval(value.months, day_nanos + i128::from(value.nanoseconds), out);
            })
        }
        DataType::Interval(_) => as_type(DataType::Interval(IntervalUnit::MonthDayNano))?,
        DataType::Dictionary(_, plain) => as_type(plain.as_ref().clone())?,
        DataType::RunEndEncoded(_, plain) => as_type(plain.data_type().clone())?,
        DataType::LargeList(element) => list(array, element, style)?,
        DataType::List(element)
        | DataType::FixedSizeList(element, _)
        | DataType::ListView(element)
        | DataType::LargeListView(element) => as_type(DataType::LargeList(element.clone()))?,
        DataType::Struct(_) => structure(array, style)?,
        DataType::Map(..) => map(array, style)?,
        _ => unknown_to_hive(array)?,
    })
}

fn primitives<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    print: impl Fn(T::Native, &mut Vec<u8>) + Send + Sync + 'static,
) -> Print {
    let values = array.as_primitive::<T>().values().clone();
    Box::new(move |row, out| print(values[row], out))
}

fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Whether Java prints a number without an exponent.
#[inline]
fn is_plain(value: f64) -> bool {
    value == 0.0 || (1e-3..1e7).contains(&value.abs())
}

/// As Java does: plain, or like `1.0E7`.
fn float<T: zmij::Float + Into<f64>>(value: T, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    if !wide.is_finite() {
        let name = if wide.is_nan() {
            "NaN"
        } else if wide < 0.0 {
            "-Infinity"
        } else {
            "Infinity"
        };
        return out.extend_from_slice(name.as_bytes());
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(value);
    if is_plain(wide) {
        return out.extend_from_slice(shortest.as_bytes());
    }
    let unsigned = shortest.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let whole_len = mantissa.find('.').unwrap_or(mantissa.len());
    let leading_zeros =
        mantissa.bytes().take_while(|b| matches!(b, b'0' | b'.')).count().saturating_sub(1);
    let mut digits = mantissa.trim_matches(['0', '.']).bytes().filter(|byte| *byte != b'.');
    out.extend((wide < 0.0).then_some(b'-'));
    out.extend(digits.next());
    out.extend([b'.', digits.next().unwrap_or(b'0')]);
    out.extend(digits);
    out.push(b'E');
    integer(exponent.parse().unwrap_or(0) + whole_len as i32 - 1 - leading_zeros as i32, out);
}

fn json_float<T: zmij::Float + Into<f64>>(value: T, out: &mut Vec<u8>) {
    let quote = (!value.into().is_finite()).then_some(b'"');
    out.extend(quote);
    float(value, out);
    out.extend(quote);
}

fn decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    out.extend((unscaled < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Hive has one interval of years and months, `1-2`, and one of days and time. A mix prints both.
fn interval(months: i32, nanos: i128, out: &mut Vec<u8>) {
    if months != 0 {
        let (sign, months) = (if months < 0 { "-" } else { "" }, months.unsigned_abs());
        let gap = if nanos != 0 { " " } else { "" };
        write!(out, "{sign}{}-{}{gap}", months / 12, months % 12)
            .expect("a vector takes any bytes");
    }
    if months == 0 || nanos != 0 {
        day_time_interval(nanos, out);
    }
}

/// `1 02:03:04.000000000`.
fn day_time_interval(nanos: i128, out: &mut Vec<u8>) {
    let (seconds, day) = (nanos.abs() / 1_000_000_000, i128::from(SECONDS_PER_DAY));
    out.extend((nanos < 0).then_some(b'-'));
    integer(seconds / day, out);
    calendar::print_clock((seconds % day) as u32, out);
    calendar::print_nanos((nanos.abs() % 1_000_000_000) as u32, out);
}

fn padded(print: Print, length: usize) -> Print {
    Box::new(move |row, out| {
        let start = out.len();
        print(row, out);
        let chars = out[start..].iter().filter(|byte| *byte & 0xc0 != 0x80).count();
        out.resize(out.len() + length.saturating_sub(chars), b' ');
    })
}

fn is_bare_in_json(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, plain) => is_bare_in_json(plain),
        DataType::RunEndEncoded(_, plain) => is_bare_in_json(plain.data_type()),
        DataType::Union(..) => false,
        other => other.is_numeric() || other.is_nested() || *other == DataType::Boolean,
    }
}

fn quoted(print: Print) -> Print {
    Box::new(move |row, out| {
        out.push(b'"');
        let start = out.len();
        print(row, out);
        if out[start..].iter().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
            let raw = out.split_off(start);
            escape_json(&raw, out);
        }
        out.push(b'"');
    })
}

fn escape_json(raw: &[u8], out: &mut Vec<u8>) {
    for &byte in raw {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            0x08 => out.extend(b"\\b"),
            0x0c => out.extend(b"\\f"),
            ..b' ' => write!(out, "\\u{byte:04x}").expect("a vector takes any bytes"),
            _ => out.push(byte),
        }
    }
}

/// Appends items between brackets, with commas between them.
fn bracketed<T>(
    [open, close]: &[u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    print: impl Fn(T, &mut Vec<u8>),
) {
    out.push(*open);
    for (position, item) in items.enumerate() {
        out.extend((position > 0).then_some(b','));
        print(item, out);
    }
    out.push(*close);
}

fn list(array: &ArrayRef, element: &Field, style: Style) -> Result<Print> {
    let lists = array.as_list::<i64>();
    let offsets = lists.offsets().clone();
    let elements = Printer::member(lists.values(), element, style)?;
    Ok(Box::new(move |row, out| {
        let positions = offsets[row] as usize..offsets[row + 1] as usize;
        bracketed(b"[]", positions, out, |position, out| elements.print(position, out));
    }))
}

fn structure(array: &ArrayRef, style: Style) -> Result<Print> {
    let structs = array.as_struct();
    let mut members = Vec::new();
    for (field, column) in structs.fields().iter().zip(structs.columns()) {
        let mut label = vec![b'"'];
        escape_json(field.name().as_bytes(), &mut label);
        label.extend(b"\":");
        members.push((label, Printer::member(column, field, style)?));
    }
    Ok(Box::new(move |row, out| {
        bracketed(b"{}", members.iter(), out, |(label, member), out| {
            out.extend_from_slice(label);
            member.print(row, out);
        });
    }))
}

fn map(array: &ArrayRef, style: Style) -> Result<Print> {
    let maps = array.as_map();
    let (offsets, fields) = (maps.offsets().clone(), maps.entries().fields());
    let mut keys = Printer::member(maps.keys(), &fields[0], style)?;
    if style == Style::Json && is_bare_in_json(maps.key_type()) {
        keys.print = quoted(keys.print);
    }
    let values = Printer::member(maps.values(), &fields[1], style)?;
    Ok(Box::new(move |row, out| {
        bracketed(b"{}", offsets[row] as usize..offsets[row + 1] as usize, out, |entry, out| {
            keys.print(entry, out);
            out.push(b':');
            values.print(entry, out);
        });
    }))
}

/// Times of day, unions and the rarer decimals print as Arrow prints them.
fn unknown_to_hive(array: &ArrayRef) -> Result<Print> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    let texts = (0..array.len()).map(|row| formatter.value(row).try_to_string().map(Some));
    let texts = texts.collect::<Result<StringViewArray, _>>()?;
    Ok(Box::new(move |row, out| out.extend_from_slice(texts.value(row).as_bytes())))
}
