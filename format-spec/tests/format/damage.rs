//! Damaged input gives the right rows or an error that says where: no panic, no large allocation.

use std::collections::BTreeSet;

use bytes::Bytes;
use tenon_format::{Compression, Error, Footer, Result, decode_file};

use crate::data::{Shape, footer_of};
use crate::hostile::*;
use crate::{allocations, seeds};

/// A full page of the widest values takes half of this, and one byte can claim that many rows.
const ALLOCATION_BYTES_MAX: usize = 1 << 20;

#[track_caller]
fn assert_graceful<T>(read: impl FnOnce() -> Result<T>) -> Option<T> {
    let (outcome, largest) = allocations::watch(read);
    assert!(largest <= ALLOCATION_BYTES_MAX, "{largest} bytes were allocated");
    let places =
        ["column ", "the footer", "the trailer", "sort key", "does not start", "does not end"];
    match outcome {
        Ok(read) => return Some(read),
        Err(Error::Damaged(text)) => assert!(places.iter().any(|p| text.contains(p)), "{text}"),
        Err(error) => assert!(matches!(error, Error::Unsupported(_)), "{error}"),
    }
    None
}

fn flipped(bytes: &[u8], at: usize, bits: u8) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[at] ^= bits;
    bytes
}

#[test]
fn every_truncation_is_an_error() {
    let file = seeds::table(Shape::Ascending, Compression::Light);
    for length in 0..file.len() {
        assert!(assert_graceful(|| decode_file(file.slice(..length))).is_none());
        assert!(assert_graceful(|| decode_file(file.slice(length + 1..))).is_none());
    }
}

#[test]
fn a_flipped_byte_is_an_error_unless_it_is_padding() {
    let file = seeds::table(Shape::Constant, Compression::Zstd);
    let rows = decode_file(file.clone()).unwrap();
    for at in 0..file.len() {
        if let Some(found) = assert_graceful(|| decode_file(flipped(&file, at, 0x10).into())) {
            assert_eq!((file[at], &found), (0, &rows), "byte {at}");
        }
    }
}

#[test]
fn a_flipped_byte_in_the_footer_is_survived_when_the_checksums_agree() {
    let file = seeds::table(Shape::Ascending, Compression::Light);
    let mut repaired = file.to_vec();
    repair_checksums(&mut repaired);
    assert_eq!(repaired, file);
    let start = file.len() - Footer::tail_bytes(&file, file.len() as u64).unwrap();
    for at in start..file.len() {
        let mut damaged = flipped(&file, at, [0x01, 0x40, 0xff][at % 3]);
        repair_checksums(&mut damaged);
        assert_graceful(|| read_everything(damaged));
    }
}

#[test]
fn every_flipped_byte_and_truncation_of_a_page_is_survived_when_the_checksums_agree() {
    let mut tried = BTreeSet::new();
    for (name, page) in seeds::pages() {
        // Types that are as wide share their decoders.
        let of = TYPES[usize::from(page[0])];
        let width = of.data_type().primitive_width().map(|bytes| bytes > 4);
        if !tried.insert((width, of.is_text(), name.split_once('-').unwrap().1.to_owned())) {
            continue;
        }
        println!("{name}");
        for at in 0..page.len() {
            for damaged in [flipped(&page, at, 0x01), flipped(&page, at, 0xff), page[..at].to_vec()]
            {
                file_around_page(&damaged)
                    .and_then(|file| assert_graceful(|| read_everything(file)));
            }
        }
    }
}

#[test]
fn an_error_names_the_column_segment_page_and_offset() {
    let file = seeds::table(Shape::Ascending, Compression::Light);
    let offset = footer_of(&file).page(3, 1).unwrap().range().start;
    let error = decode_file(flipped(&file, offset as usize, 1).into()).unwrap_err().to_string();
    assert!(
        error.starts_with(&format!("column c3, segment 1, page 1 at byte {offset}: ")),
        "{error}"
    );
}

#[test]
fn what_a_later_version_may_write_is_refused_by_name() {
    let file = seeds::table(Shape::Ascending, Compression::Light);
    let refusal = |mut file: Vec<u8>| {
        repair_checksums(&mut file);
        match decode_file(Bytes::from(file)) {
            Err(Error::Unsupported(what)) => what,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(refusal(flipped(&file, file.len() - 12, 3)), "file format version 2");
    let mut page = seeds::pages().remove("int-plain").unwrap();
    page[1] = 10;
    assert_eq!(refusal(file_around_page(&page).unwrap()), "page encoding 10");
    let overwritten = |at: usize, new: &[u8]| [&file[..at], new, &file[at + new.len()..]].concat();
    let type_name = file.windows(7).position(|text| text == b"boolean").unwrap();
    assert_eq!(refusal(overwritten(type_name, b"variant")), "the column type variant");
    let footer = file.len() - Footer::tail_bytes(&file, file.len() as u64).unwrap();
    let feature = overwritten(footer, b"\x01\0\0\0\x04\0\0\0maps");
    assert_eq!(refusal(feature), r#"the file feature "maps""#);
}
