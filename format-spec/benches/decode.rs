//! Decoding one full page of each encoding: whole, and one row in sixteen.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/format/data.rs"]
mod data;

use criterion::{Criterion, Throughput};
use data::{Shape, column, file_of, footer_of, pages_of};
use tenon_format::limits::PAGE_ROWS_MAX;
use tenon_format::{Codebook, ColumnType, Compression, Page, WriteOptions};

const CASES: [(ColumnType, Shape); 12] = [
    (ColumnType::Int, Shape::Constant),
    (ColumnType::Int, Shape::Narrow),
    (ColumnType::Int, Shape::Ascending),
    (ColumnType::Int, Shape::Repeating),
    (ColumnType::Int, Shape::Wide),
    (ColumnType::BigInt, Shape::Narrow),
    (ColumnType::BigInt, Shape::Ascending),
    (ColumnType::Double, Shape::Narrow),
    (ColumnType::String, Shape::Runs),
    (ColumnType::String, Shape::Narrow),
    (ColumnType::String, Shape::Repeating),
    (ColumnType::Binary, Shape::Wide),
];

fn decode(criterion: &mut Criterion) {
    let few: Vec<u32> = (0..PAGE_ROWS_MAX as u32).step_by(16).collect();
    for (of, shape) in CASES {
        let file = file_of(of, &column(of, shape, PAGE_ROWS_MAX, false), &WriteOptions::default());
        let (info, page) = pages_of(&file).remove(0);
        let mut group = criterion.benchmark_group(format!("{of}/{}", info.encoding));
        group.throughput(Throughput::Elements(info.rows as u64));
        group.bench_function("all", |timer| timer.iter(|| page.decode().unwrap()));
        group.bench_function("few", |timer| timer.iter(|| page.decode_rows(&few).unwrap()));
        if page.codes().unwrap().is_some() {
            group.bench_function("codes", |timer| timer.iter(|| page.codes().unwrap()));
        }
        if page.runs().unwrap().is_some() {
            group.bench_function("runs", |timer| timer.iter(|| page.runs().unwrap()));
        }
    }
}

/// What comes before decoding: the checksum, and zstd if the page has it.
fn open(criterion: &mut Criterion) {
    let strings = column(ColumnType::String, Shape::Narrow, PAGE_ROWS_MAX, false);
    let mut group = criterion.benchmark_group("open");
    for (name, compression) in [("checksum", Compression::Light), ("zstd", Compression::Zstd)] {
        let options = WriteOptions { compression, ..WriteOptions::default() };
        let file = file_of(ColumnType::String, &strings, &options);
        let info = footer_of(&file).page(0, 0).unwrap();
        let bytes = file.slice(info.range().start as usize..info.range().end as usize);
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(name, |timer| {
            timer.iter(|| Page::open(&info, bytes.clone(), Codebook::default()).unwrap())
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    decode(&mut criterion);
    open(&mut criterion);
    criterion.final_summary();
}
