//! The merge kernel at each vector level, on lists about as long as a window's.
#![allow(missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tenon_join::{MergeKey, find_in_sorted};
use tenon_storage::VectorLevel;

/// Enough different lists that the branch predictor cannot learn them.
const WINDOWS: usize = 16;
const WINDOW_KEYS: usize = 16_384;

/// Ascending keys with irregular gaps, and about `kept` tenths of them.
fn lists<T: From<i32>>(seed: u64, kept: u64) -> [Vec<T>; 2] {
    let (mut state, mut key, mut lists) = (seed, 0, [Vec::new(), Vec::new()]);
    for _ in 0..WINDOW_KEYS {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        key += 1 + (state >> 57) as i32;
        lists[0].push(key.into());
        lists[1].extend(((state >> 32) % 10 < kept).then(|| key.into()));
    }
    lists
}

fn bench_type<T: MergeKey + From<i32>>(criterion: &mut Criterion, name: &str) {
    for kept in [1, 4, 8] {
        let windows: Vec<[Vec<T>; 2]> = (0..WINDOWS as u64).map(|seed| lists(seed, kept)).collect();
        let mut group = criterion.benchmark_group(format!("merge/{name}/{kept}0%"));
        group.throughput(Throughput::Elements(
            windows.iter().flatten().map(|list| list.len() as u64).sum(),
        ));
        for level in VectorLevel::available() {
            let merge =
                |[all, some]: &[Vec<T>; 2]| find_in_sorted(level, black_box(some), all).count();
            group.bench_function(level.to_string(), |run| {
                run.iter(|| windows.iter().map(merge).sum::<usize>())
            });
        }
    }
}

fn kernels(criterion: &mut Criterion) {
    bench_type::<i32>(criterion, "int");
    bench_type::<i64>(criterion, "bigint");
}

criterion_group!(benches, kernels);
criterion_main!(benches);
