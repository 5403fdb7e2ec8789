//! Files that an earlier build wrote, and that every later one must read.
//!
//! `golden/index.txt` has a line for each: its name, its rows, and a checksum of the values that
//! went into it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use bytes::Bytes;
use tenon_format::{Compression, Value, WriteOptions, decode_file};

use crate::data::*;
use crate::hostile::TYPES;

fn golden(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("golden").join(name)
}

/// Spells values out, so that the checksum owes nothing to any encoding.
fn index_line(name: &str, values: &[Value]) -> String {
    let spell = |value: &Value| match value {
        Value::Null => "NULL;".into(),
        Value::Int(int) => format!("{int};"),
        Value::Float(float) if float.is_nan() => "NaN;".into(),
        Value::Float(float) => format!("{:x};", float.to_bits()),
        Value::Bytes(bytes) => format!("{};", hex(bytes)),
    };
    let checksum = crc32fast::hash(String::from_iter(values.iter().map(spell)).as_bytes());
    format!("{name} {} {checksum:08x}", values.len())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A file and its values, for each encoding that today's writer gives each type.
fn samples() -> BTreeMap<String, (Bytes, Vec<Value>)> {
    let mut samples = BTreeMap::new();
    let choices =
        [(Compression::Light, true), (Compression::Light, false), (Compression::Zstd, true)];
    for (of, (compression, nullable)) in
        TYPES.into_iter().flat_map(|of| choices.map(|choice| (of, choice)))
    {
        for shape in Shape::ALL {
            // Only much text earns FSST symbols, and only a second block shows a stream's widths.
            let rows = match shape {
                Shape::Narrow if of.is_bytes() => 1200,
                Shape::Wide => 24,
                Shape::Extreme => 12,
                _ => 270,
            };
            let array = column(of, shape, rows, nullable);
            let options = WriteOptions { page_rows: 260, segment_pages: 8, compression };
            let file = file_of(of, &array, &options);
            let info = footer_of(&file).page(0, 0).unwrap();
            let kind =
                if info.decompressed_bytes > 0 { "zstd".into() } else { info.encoding.to_string() };
            let of = of.to_string().replace(['(', ','], "_").replace(')', "");
            samples.entry(format!("{of}-{kind}.tenon")).or_insert((file, values(&array)));
        }
    }
    samples
}

#[test]
fn every_golden_file_gives_the_values_that_went_into_it() {
    let index = fs::read_to_string(golden("index.txt")).unwrap();
    let names = Vec::from_iter(index.lines().map(|line| line.split(' ').next().unwrap()));
    for (name, line) in names.iter().zip(index.lines()) {
        let batches = decode_file(fs::read(golden(name)).unwrap().into()).unwrap();
        let found = Vec::from_iter(batches.iter().flat_map(|batch| values(batch.column(0))));
        assert_eq!(index_line(name, &found), line);
    }
    let missing = Vec::from_iter(samples().into_keys().filter(|name| !names.contains(&&**name)));
    assert!(missing.is_empty(), "run the test golden::add_missing_files, for {missing:?}");
    for encoding in tenon_format::Encoding::ALL {
        assert!(names.iter().any(|name| name.ends_with(&format!("-{encoding}.tenon"))));
    }
}

#[test]
#[ignore = "writes to golden/"]
fn add_missing_files() {
    let mut index = fs::read_to_string(golden("index.txt")).unwrap();
    for (name, (file, values)) in samples().into_iter().filter(|(name, _)| !golden(name).exists()) {
        fs::write(golden(&name), file).unwrap();
        index += &(index_line(&name, &values) + "\n");
    }
    fs::write(golden("index.txt"), index).unwrap();
}
