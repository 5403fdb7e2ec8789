//! Functions of text. Positions count characters, from 1.

use std::iter;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::{string, unicode};
use datafusion::logical_expr::Expr;
use tenon_format::ColumnType;

use crate::hive::function::{ANY, BINARY, Function, INT, STRING, function};
use crate::hive::kernel::{Batch, kernel};
use crate::hive::operand::{Operand, exprs};

pub fn all() -> Vec<Function> {
    let text = ColumnType::String;
    vec![
        concat(),
        substr("substr substring"),
        function("concat_ws", &[STRING, ANY]).variadic().expands(concat_ws),
        function("lower lcase", &[STRING]).calls(string::lower),
        function("upper ucase", &[STRING]).calls(string::upper),
        function("trim btrim", &[STRING, STRING]).at_least(1).calls(string::btrim),
        function("ltrim", &[STRING, STRING]).at_least(1).calls(string::ltrim),
        function("rtrim", &[STRING, STRING]).at_least(1).calls(string::rtrim),
        function("replace", &[STRING, STRING, STRING]).calls(string::replace),
        function("repeat", &[STRING, INT]).calls(string::repeat),
        function("ascii", &[STRING]).calls(string::ascii),
        function("reverse", &[STRING]).calls(unicode::reverse),
        function("translate", &[STRING, STRING, STRING]).calls(unicode::translate),
        function("substring_index", &[STRING, STRING, INT]).calls(unicode::substr_index),
        function("find_in_set", &[STRING, STRING]).calls(unicode::find_in_set),
        function("instr", &[STRING, STRING]).calls(unicode::strpos),
        function("length char_length character_length", &[ANY]).expands(|mut args| {
            let value = args.remove(0);
            Ok(match value.column_type() {
                Some(ColumnType::Binary) => octet_length().call(vec![value.expr]),
                _ => unicode::character_length().call(exprs([value.cast(ColumnType::String)?])),
            })
        }),
        octet_length(),
        function("space", &[INT]).runs(text, |batch| {
            let counts = batch.int(0);
            batch.write(|row, out| {
                out.extend(iter::repeat_n(' ', counts.get(row)?.max(0) as usize));
                Some(())
            })
        }),
        function("initcap", &[STRING]).runs(text, |batch| {
            let texts = batch.text(0);
            batch.write(|row, out| texts.get(row).map(|text| initcap(text, out)))
        }),
        function("lpad", &[STRING, INT, STRING]).default(" ").runs(text, |batch| pad(batch, true)),
        function("rpad", &[STRING, INT, STRING]).default(" ").runs(text, |batch| pad(batch, false)),
        function("locate", &[STRING, STRING, INT]).default(1).runs(ColumnType::Int, |batch| {
            let (part, text, start) = (batch.text(0), batch.text(1), batch.int(2));
            batch.map::<Int32Array, _>(|row| {
                let (part, text) = (part.get(row)?, text.get(row)?);
                Some(start.get(row).and_then(|start| locate(part, text, start)).unwrap_or(0))
            })
        }),
    ]
}

pub fn concat() -> Function {
    function("concat", &[STRING]).variadic().runs(ColumnType::String, |batch| {
        let parts: Vec<_> = (0..batch.arrays.len()).map(|index| batch.text(index)).collect();
        batch.write(|row, out| parts.iter().try_for_each(|p| p.get(row).map(|p| out.push_str(p))))
    })
}

pub fn substr(names: &'static str) -> Function {
    function(names, &[STRING, INT, INT]).default(i32::MAX).runs(ColumnType::String, |batch| {
        let (text, start, length) = (batch.text(0), batch.int(1), batch.int(2));
        batch.write(|row, out| {
            let (text, start, length) = (text.get(row)?, start.get(row)?, length.get(row)?);
            let skipped = match start {
                0.. => Some((start as usize).saturating_sub(1)),
                _ => text.chars().count().checked_sub(start.unsigned_abs() as usize),
            };
            let rest = skipped.map_or("", |skipped| split_after(text, skipped).1);
            out.push_str(split_after(rest, length.max(0) as usize).0);
            Some(())
        })
    })
}

fn octet_length() -> Function {
    function("octet_length", &[BINARY]).runs(ColumnType::Int, |batch| {
        let bytes = batch.binary(0);
        batch.map::<Int32Array, _>(|row| bytes.get(row)?.len().try_into().ok())
    })
}

/// The first `count` characters, or all if there are fewer, and the rest.
fn split_after(text: &str, count: usize) -> (&str, &str) {
    text.split_at(match text.as_bytes().get(..count) {
        Some(head) if head.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(at, _)| at),
        None => text.len(),
    })
}

fn concat_ws(args: Vec<Operand>) -> Result<Expr> {
    let converted = args.into_iter().map(|arg| match arg.data_type {
        DataType::List(_) => arg.convert(&DataType::new_list(DataType::Utf8View, true)),
        _ => arg.convert(&DataType::Utf8View),
    });
    Ok(kernel("concat_ws", DataType::Utf8View, converted.collect::<Result<_>>()?, |batch| {
        let separators = batch.text(0);
        batch.write(|row, out| {
            let (separator, mut before) = (separators.get(row)?, "");
            let mut push = |part| out.extend([std::mem::replace(&mut before, separator), part]);
            for index in 1..batch.arrays.len() {
                if *batch.arrays[index].data_type() == DataType::Utf8View {
                    batch.text(index).get(row).into_iter().for_each(&mut push);
                } else if let Some(at) = batch.list(index).position(row) {
                    let lists = batch.list(index).0;
                    let (parts, offsets) = (lists.values().as_string_view(), lists.value_offsets());
                    (offsets[at] as usize..offsets[at + 1] as usize)
                        .filter(|&part| parts.is_valid(part))
                        .for_each(|part| push(parts.value(part)));
                }
            }
            Some(())
        })
    }))
}

fn initcap(text: &str, out: &mut String) {
    let mut starts_word = true;
    for letter in text.chars() {
        if starts_word {
            out.extend(letter.to_uppercase())
        } else {
            out.extend(letter.to_lowercase())
        }
        starts_word = letter.is_whitespace();
    }
}

/// Cuts or pads to a length. Padding with nothing gives NULL.
fn pad(batch: &Batch, on_left: bool) -> Result<ArrayRef> {
    let (text, length, padding) = (batch.text(0), batch.int(1), batch.text(2));
    batch.write(|row, out| {
        let (length, padding) = (usize::try_from(length.get(row)?).ok()?, padding.get(row)?);
        let kept = split_after(text.get(row)?, length).0;
        let missing = length - kept.chars().count();
        let (before, after) = if on_left { ("", kept) } else { (kept, "") };
        out.push_str(before);
        out.extend(padding.chars().cycle().take(missing));
        out.push_str(after);
        (missing == 0 || !padding.is_empty()).then_some(())
    })
}

fn locate(part: &str, text: &str, start: i32) -> Option<i32> {
    let (skipped, rest) = split_after(text, usize::try_from(start).ok()?.checked_sub(1)?);
    let found = skipped.len() + rest.find(part)?;
    Some(text[..found].chars().count() as i32 + 1).filter(|&position| position >= start)
}
