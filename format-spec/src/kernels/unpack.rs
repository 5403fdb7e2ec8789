//! Unpacking blocks of bit-packed integers.

use std::mem::MaybeUninit;

use arrow_buffer::ArrowNativeType;

use crate::VectorLevel;

/// Values that share a bit width.
pub(crate) const BLOCK: usize = 256;
/// How far past a block's last byte a kernel may load.
pub(super) const SLACK_BYTES: usize = 64;

pub(super) type Output<T> = [MaybeUninit<T>; BLOCK];

/// Packed numbers. No width is over 64, and `bytes` holds at least all of the blocks.
pub(crate) struct Blocks<'a> {
    pub widths: &'a [u8],
    pub bytes: &'a [u8],
    pub count: usize,
}

/// Turns a packed `n` into `base + step * n`, and adds up the results from `start` if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub start: Option<u64>,
    pub base: u64,
    pub step: u64,
}

/// An integer that packed numbers are unpacked into. Arithmetic wraps at its width.
pub(crate) trait Lane: ArrowNativeType {
    fn cut(value: u64) -> Self;

    fn unpack(level: VectorLevel, blocks: &Blocks, line: Line) -> Vec<Self>;
}

impl Lane for u32 {
    fn cut(value: u64) -> Self {
        value as u32
    }

    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn unpack(level: VectorLevel, blocks: &Blocks, line: Line) -> Vec<Self> {
        each_block(blocks, line, |bytes, width, line, out| {
            #[cfg(target_arch = "x86_64")]
            if let Some(last) = super::unpack_x86::unpack32(level, bytes, width, line, out) {
                return last.into();
            }
            unpack_scalar(bytes, width, line, out)
        })
    }
}

impl Lane for u64 {
    fn cut(value: u64) -> Self {
        value
    }

    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn unpack(level: VectorLevel, blocks: &Blocks, line: Line) -> Vec<Self> {
        each_block(blocks, line, |bytes, width, line, out| {
            #[cfg(target_arch = "x86_64")]
            if let Some(last) = super::unpack_x86::unpack64(level, bytes, width, line, out) {
                return last;
            }
            unpack_scalar(bytes, width, line, out)
        })
    }
}

/// Runs `kernel` on each block. It gets a whole block's bytes and slack, must fill its output,
/// and returns the last value.
fn each_block<T>(
    blocks: &Blocks,
    mut line: Line,
    kernel: impl Fn(&[u8], usize, Line, &mut Output<T>) -> u64,
) -> Vec<T> {
    let mut values = Vec::with_capacity(blocks.widths.len() * BLOCK);
    let outputs = values.spare_capacity_mut().as_chunks_mut::<BLOCK>().0;
    let mut rest = blocks.bytes;
    for (width, out) in blocks.widths.iter().map(|width| usize::from(*width)).zip(outputs) {
        let length = width * BLOCK / 8;
        let last = if rest.len() >= length + SLACK_BYTES {
            kernel(rest, width, line, out)
        } else {
            let mut padded = [0; 8 * BLOCK + SLACK_BYTES];
            padded[..rest.len()].copy_from_slice(rest);
            kernel(&padded, width, line, out)
        };
        line.start = line.start.map(|_| last);
        rest = rest.get(length..).unwrap_or_default();
    }
    // SAFETY: the kernel filled one block of the capacity for each width.
    unsafe { values.set_len(blocks.count.min(blocks.widths.len() * BLOCK)) };
    values
}

fn unpack_scalar<T: Lane>(bytes: &[u8], width: usize, line: Line, out: &mut Output<T>) -> u64 {
    let mask = u64::MAX.checked_shr(64 - width as u32).unwrap_or(0);
    let carry_mask = if line.start.is_some() { u64::MAX } else { 0 };
    let mut last = line.start.unwrap_or(0);
    for (index, out) in out.iter_mut().enumerate() {
        let (byte, bit) = (index * width / 8, index * width % 8);
        let window = u128::from_le_bytes(*bytes[byte..].first_chunk().expect("slack follows"));
        let number = (window >> bit) as u64 & mask;
        let term = line.base.wrapping_add(line.step.wrapping_mul(number));
        last = (last & carry_mask).wrapping_add(term);
        out.write(T::cut(last));
    }
    last
}
