//! Runs of equal numbers: one value for each, and a sparse list of those that repeat.

use super::packed::{Packed, Packer};
use crate::copy_padded;
use crate::error::{Result, ensure};
use crate::kernels::unpack::Lane;
use crate::wire::{Put, Reader};

/// A run of more than one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    /// The position of its value among the runs' values.
    pub run: u32,
    /// Its rows beyond the first.
    pub extra: u32,
}

impl Repeat {
    /// Splits rows into the value of each run and the runs that repeat.
    pub fn find<T: Copy + PartialEq>(rows: &[T]) -> (Vec<T>, Vec<Self>) {
        let (mut values, mut repeats) = (Vec::with_capacity(rows.len()), Vec::new());
        for run in rows.chunk_by(|a, b| a == b) {
            if run.len() > 1 {
                repeats.push(Self { run: values.len() as u32, extra: run.len() as u32 - 1 });
            }
            values.push(run[0]);
        }
        (values, repeats)
    }
}

/// Runs, measured and ready to be written.
pub(super) struct RunPacker {
    runs: usize,
    repeats: usize,
    streams: [Packer; 3],
}

impl RunPacker {
    pub fn new(rows: &[i64]) -> Self {
        let (values, repeats) = Repeat::find(rows);
        let list = |field: fn(&Repeat) -> u32| -> Vec<i64> {
            repeats.iter().map(|repeat| field(repeat).into()).collect()
        };
        let streams = [
            Packer::deltas(&list(|repeat| repeat.run)),
            Packer::offsets(&list(|repeat| repeat.extra)),
            Packer::best(&values),
        ];
        Self { runs: values.len(), repeats: repeats.len(), streams }
    }

    pub fn bytes(&self) -> usize {
        8 + self.streams.iter().map(Packer::bytes).sum::<usize>()
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.count(self.runs);
        out.count(self.repeats);
        self.streams.iter().for_each(|stream| stream.encode(out));
    }
}

pub(super) fn decode<T: Lane>(bytes: &[u8], rows: usize) -> Result<(Vec<T>, Vec<Repeat>)> {
    let mut reader = Reader::new(bytes);
    let runs = reader.count(rows, "runs")?;
    let count = reader.count(runs, "repeats")?;
    let positions = Packed::read(&mut reader, count)?.decode::<u32>();
    let extras = Packed::read(&mut reader, count)?.decode::<u32>();
    let in_order = positions.is_sorted_by(|a, b| a < b);
    ensure!(
        in_order && positions.last().is_none_or(|last| (*last as usize) < runs),
        "its repeats are out of order"
    );
    let total = runs as u64 + extras.iter().map(|extra| u64::from(*extra)).sum::<u64>();
    ensure!(total == rows as u64, "its runs cover {total} rows of {rows}");
    let repeats = positions.into_iter().zip(extras).map(|(run, extra)| Repeat { run, extra });
    Ok((Packed::read(&mut reader, runs)?.decode(), repeats.collect()))
}

/// One value for each row.
pub(super) fn expand<T: Copy>(values: &[T], repeats: &[Repeat], rows: usize) -> Vec<T> {
    /// Most stretches are no longer, and writing this many takes no call. The next overwrites the excess.
    const USUAL: usize = 16;
    let Some(first) = values.first() else { return Vec::new() };
    let (mut expanded, mut filled, mut copied) = (vec![*first; rows + USUAL], 0, 0);
    for repeat in repeats {
        let (run, extra) = (repeat.run as usize, repeat.extra as usize);
        copy_padded::<USUAL, _>(&values[copied..], &mut expanded[filled..], run - copied);
        filled += run - copied;
        expanded[filled..][..USUAL].fill(values[run]);
        if extra > USUAL {
            expanded[filled..][..extra].fill(values[run]);
        }
        (filled, copied) = (filled + extra, run);
    }
    expanded.truncate(filled);
    expanded.extend_from_slice(&values[copied..]);
    expanded
}
