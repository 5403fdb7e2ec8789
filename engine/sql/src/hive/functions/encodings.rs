//! Hashes, and functions that spell bytes and numbers in other alphabets.

use std::fmt::Write;
use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, Int32Array, Int64Array};
use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::functions::crypto;
use datafusion::logical_expr::{Expr, cast, lit};
use tenon_format::{ColumnType, HashVersion};
use tenon_storage::hash_rows;

use crate::hive::function::{ANY, BIGINT, BINARY, Function, INT, STRING, fixed, function};
use crate::hive::kernel::{Batch, kernel};
use crate::hive::operand::{Operand, exprs, type_name};

pub fn all() -> Vec<Function> {
    let (text, binary) = (ColumnType::String, ColumnType::Binary);
    vec![
        hash("hash", HashVersion::V1),
        hash("murmur_hash", HashVersion::V2),
        function("md5", &[BINARY]).calls(crypto::md5),
        function("sha2", &[BINARY, INT]).expands(sha2),
        function("crc32", &[BINARY]).runs(ColumnType::BigInt, |batch| {
            let bytes = batch.binary(0);
            batch.map::<Int64Array, _>(|row| Some(crc32fast::hash(bytes.get(row)?).into()))
        }),
        function("hex", &[ANY]).expands(|mut args| {
            let value = args.remove(0);
            if !value.data_type.is_numeric() {
                return Ok(hex("hex", value.cast(ColumnType::Binary)?.expr, b"0123456789ABCDEF"));
            }
            let args = exprs([value.cast(ColumnType::BigInt)?]);
            Ok(kernel("hex_number", DataType::Utf8View, args, |batch| {
                let numbers = batch.bigint(0);
                batch.write(|row, out| write!(out, "{:X}", numbers.get(row)?).ok())
            }))
        }),
        function("bin", &[BIGINT]).runs(text, |batch| {
            let numbers = batch.bigint(0);
            batch.write(|row, out| write!(out, "{:b}", numbers.get(row)?).ok())
        }),
        function("conv", &[STRING, INT, INT]).runs(text, |batch| {
            let (digits, from, to) = (batch.text(0), batch.int(1), batch.int(2));
            batch.write(|row, out| conv(digits.get(row)?, from.get(row)?, to.get(row)?, out))
        }),
        function("base64", &[BINARY]).runs(text, |batch| {
            let bytes = batch.binary(0);
            batch.write(|row, out| bytes.get(row).map(|b| BASE64_STANDARD.encode_string(b, out)))
        }),
        function("unbase64", &[STRING]).runs(binary, |batch| {
            decode(batch, |text, out| {
                BASE64_STANDARD_NO_PAD.decode_vec(text.trim_ascii().trim_end_matches('='), out).ok()
            })
        }),
        function("unhex", &[STRING]).runs(binary, |batch| {
            decode(batch, |text, out| {
                text.as_bytes().rchunks(2).rev().try_for_each(|pair| {
                    let digit =
                        |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8);
                    pair.iter().try_fold(0, digit).map(|byte| out.push(byte))
                })
            })
        }),
    ]
}

/// The hash that puts rows into buckets.
fn hash(name: &'static str, version: HashVersion) -> Function {
    function(name, &[ANY]).variadic().expands(move |args| {
        let types = args.iter().map(|key| match key.bounded.or(key.column_type()) {
            Some(own) => Ok(own),
            None if key.data_type.is_null() => Ok(ColumnType::Int),
            None => plan_err!("{name} cannot take {}", type_name(&key.data_type)),
        });
        let types: Vec<ColumnType> = types.collect::<Result<_>>()?;
        let keys = iter::zip(args, &types).map(|(key, own)| key.convert(&own.data_type()));
        let keys = keys.collect::<Result<_>>()?;
        // VARCHAR and STRING hash differently, so the types are part of the kernel's identity.
        let name = types.iter().fold(name.to_owned(), |name, own| format!("{name}_{own}"));
        Ok(kernel(&name, DataType::Int32, keys, move |batch| {
            let arrays = batch.columns()?;
            let keys: Vec<_> = iter::zip(&types, &arrays).map(|(own, a)| (*own, &**a)).collect();
            let hashes = hash_rows(version, &keys, batch.rows);
            Ok(Arc::new(Int32Array::from(hashes.map_err(|e| exec_datafusion_err!("{e}"))?)))
        }))
    })
}

fn sha2(args: Vec<Operand>) -> Result<Expr> {
    let [bytes, bits] = fixed(args)?;
    let unknown = || plan_datafusion_err!("sha2 takes a literal number of bits, such as 256");
    let digest = match bits.integer_literal().ok_or_else(unknown)? {
        224 => crypto::sha224(),
        0 | 256 => crypto::sha256(),
        384 => crypto::sha384(),
        512 => crypto::sha512(),
        _ => return Ok(lit(ScalarValue::Utf8View(None))),
    };
    let digest = cast(digest.call(vec![bytes.expr]), DataType::BinaryView);
    Ok(hex("lower_hex", digest, b"0123456789abcdef"))
}

fn hex(name: &str, bytes: Expr, alphabet: &'static [u8; 16]) -> Expr {
    kernel(name, DataType::Utf8View, vec![bytes], move |batch| {
        let bytes = batch.binary(0);
        batch.write(|row, out| {
            let digits = bytes.get(row)?.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            out.extend(digits.map(|digit| char::from(alphabet[usize::from(digit)])));
            Some(())
        })
    })
}

fn decode(batch: &Batch, decode: impl Fn(&str, &mut Vec<u8>) -> Option<()>) -> Result<ArrayRef> {
    let mut binaries = BinaryViewBuilder::with_capacity(batch.rows);
    let mut bytes = Vec::new();
    for text in batch.text(0).0 {
        bytes.clear();
        binaries.append_option(text.and_then(|text| decode(text, &mut bytes)).map(|()| &bytes));
    }
    Ok(Arc::new(binaries.finish()))
}

/// Changes the base of a 64-bit number, which is unsigned unless `to` is negative.
fn conv(text: &str, from: i32, to: i32, out: &mut String) -> Option<()> {
    let base = |base: u32| (2..=36).contains(&base).then_some(base);
    let (from, base) = (base(from.try_into().ok()?)?, u64::from(base(to.unsigned_abs())?));
    let digits = text.strip_prefix('-').unwrap_or(text).chars().map_while(|c| c.to_digit(from));
    let size =
        digits.fold(0_u64, |n, digit| n.saturating_mul(from.into()).saturating_add(digit.into()));
    let mut value = if text.starts_with('-') { size.wrapping_neg() } else { size };
    if to < 0 && value.cast_signed() < 0 {
        out.push('-');
        value = value.wrapping_neg();
    }
    for place in (0..=value.checked_ilog(base).unwrap_or(0)).rev() {
        let digit = char::from_digit((value / base.pow(place) % base) as u32, 36)?;
        out.push(digit.to_ascii_uppercase());
    }
    Some(())
}
