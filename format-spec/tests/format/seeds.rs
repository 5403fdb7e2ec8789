//! Small inputs that between them have every type and encoding, for damaging and for fuzzing.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use tenon_format::{
    Bucketing, Column, Compression, Encoding, FileSchema, HashVersion, SortColumn, WriteOptions,
    encode_file,
};

use crate::data::*;
use crate::hostile::*;

/// Inputs of [`file_around_page`], named by type and encoding.
pub fn pages() -> BTreeMap<String, Vec<u8>> {
    let mut seeds = BTreeMap::new();
    for (number, of) in TYPES.into_iter().enumerate() {
        for (shape, compression) in Shape::ALL
            .map(|shape| (shape, Compression::Light))
            .into_iter()
            .chain([(Shape::Extreme, Compression::Zstd)])
        {
            // Only much text earns FSST symbols, and only a second block shows a stream's widths.
            let (rows, page_rows) = match shape {
                Shape::Narrow if of.is_bytes() => (1200, 12),
                Shape::Wide | Shape::Extreme => (12, 12),
                _ => (260, 260),
            };
            let nullable = matches!(shape, Shape::Narrow | Shape::Wide | Shape::Runs);
            let options = WriteOptions { page_rows, segment_pages: 100, compression };
            let file = file_of(of, &column(of, shape, rows, nullable), &options);
            let footer = footer_of(&file);
            let (info, codebook) =
                (footer.page(0, 0).unwrap(), footer.codebook(0, 0).unwrap().range());
            let codebook = &file[to_usize(codebook)];
            let kind = match info.encoding {
                _ if codebook.is_empty() => 0,
                Encoding::Dictionary => 1,
                _ => 2,
            };
            let mut seed = vec![number as u8, info.encoding as u8, kind];
            for count in [info.rows, info.nulls, info.decompressed_bytes, codebook.len()] {
                seed.extend((count as u16).to_le_bytes());
            }
            seed.extend([codebook, &file[to_usize(info.range())]].concat());
            let zstd = if info.decompressed_bytes > 0 { "-zstd" } else { "" };
            let name = of.to_string().replace(['(', ','], "_").replace(')', "");
            seeds.entry(format!("{name}-{}{zstd}", info.encoding)).or_insert(seed);
        }
    }
    seeds
}

/// A bucketed, sorted file of two segments, with a column of each type.
pub fn table(shape: Shape, compression: Compression) -> Bytes {
    let columns = TYPES.into_iter().zip(0..).map(|(of, id)| Column::new(id, format!("c{id}"), of));
    let mut schema = FileSchema::unordered(columns.collect());
    schema.layout.bucketing =
        Some(Bucketing { columns: vec![3], count: 1, version: HashVersion::V2 });
    schema.layout.order = [3, 11].map(|column| SortColumn { column, descending: false }).into();
    let arrays = TYPES.map(|of| column(of, shape, 9, !matches!(of, tenon_format::ColumnType::Int)));
    encode_file(&schema, &arrays, &WriteOptions { page_rows: 6, segment_pages: 1, compression })
        .unwrap()
}

#[test]
fn the_pages_are_sound_and_cover_every_type_and_encoding() {
    let pages = pages();
    assert!((0..TYPES.len() as u8).all(|of| pages.values().any(|page| page[0] == of)));
    assert!(Encoding::ALL.iter().all(|used| pages.values().any(|page| page[1] == *used as u8)));
    for (name, page) in pages {
        assert_eq!(read_everything(file_around_page(&page).unwrap()), Ok(()), "{name}");
    }
}

#[test]
#[ignore = "writes to fuzz/corpus"]
fn write_for_fuzzing() {
    let write = |target: &str, name: &str, bytes: &[u8]| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/corpus").join(target);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(name), bytes).unwrap();
    };
    let mut one_of_each_encoding = BTreeMap::new();
    for (name, page) in pages() {
        write("page", &name, &page);
        one_of_each_encoding.entry(page[1]).or_insert((name, page));
    }
    for (name, page) in one_of_each_encoding.values() {
        write("file", name, &file_around_page(page).unwrap());
    }
    write("file", "table-light", &table(Shape::Ascending, Compression::Light));
    write("file", "table-zstd", &table(Shape::Constant, Compression::Zstd));
}
