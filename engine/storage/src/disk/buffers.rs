//! Aligned read buffers, which return to their pool when the last array over them is dropped.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

/// What `O_DIRECT` asks of addresses, offsets and lengths.
const BLOCK_BYTES: usize = 4096;
const IDLE_BYTES_MAX: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Pool {
    idle: Mutex<Vec<Vec<u8>>>,
}

impl Pool {
    /// Room for a range of a file, widened to whole blocks if `direct`.
    pub fn transfer(self: &Arc<Self>, range: Range<u64>, direct: bool) -> Transfer {
        let unit = if direct { BLOCK_BYTES as u64 } else { 1 };
        let offset = range.start / unit * unit;
        let length = (range.end.next_multiple_of(unit) - offset) as usize;
        let memory = self.take(length + BLOCK_BYTES);
        Transfer {
            start: memory.as_ptr().align_offset(BLOCK_BYTES),
            memory,
            pool: self.clone(),
            offset,
            length,
            wanted: (range.start - offset) as usize..(range.end - offset) as usize,
            unit: unit as usize,
            filled: 0,
        }
    }

    /// Prefers the buffer freed last, which is likely to be in the processor's cache.
    fn take(&self, bytes: usize) -> Vec<u8> {
        let mut idle = self.idle.lock().expect("nothing here panics");
        let fits = idle.iter().rposition(|memory| (bytes..=4 * bytes).contains(&memory.len()));
        fits.map_or_else(
            || vec![0; bytes.next_power_of_two().min(bytes + (1 << 20))],
            |at| idle.remove(at),
        )
    }

    fn give(&self, memory: Vec<u8>) {
        let mut idle = self.idle.lock().expect("nothing here panics");
        idle.push(memory);
        while idle.len() > 64 || idle.iter().map(Vec::len).sum::<usize>() > IDLE_BYTES_MAX {
            idle.remove(0);
        }
    }
}

/// A read and its buffer, which may take several calls to fill.
pub(super) struct Transfer {
    memory: Vec<u8>,
    pool: Arc<Pool>,
    /// Where the aligned part of `memory` starts.
    start: usize,
    offset: u64,
    length: usize,
    /// The part of the `length` bytes that was asked for.
    wanted: Range<usize>,
    unit: usize,
    filled: usize,
}

impl Transfer {
    pub fn is_complete(&self) -> bool {
        self.filled >= self.wanted.end
    }

    /// The file offset and the memory for the next call.
    pub fn remainder(&mut self) -> (u64, &mut [u8]) {
        let unfilled = self.start + self.filled..self.start + self.length;
        (self.offset + self.filled as u64, &mut self.memory[unfilled])
    }

    /// Records the outcome of a call. Fails unless the read is complete or can go on.
    pub fn advance(&mut self, outcome: io::Result<usize>) -> io::Result<()> {
        use io::ErrorKind::{Interrupted, UnexpectedEof, WouldBlock};
        match outcome {
            Ok(bytes) if self.filled + bytes >= self.wanted.end => self.filled += bytes,
            Ok(bytes) if bytes < self.unit => return Err(UnexpectedEof.into()),
            // A direct read must resume on a block's edge.
            Ok(bytes) => self.filled += bytes / self.unit * self.unit,
            Err(error) if matches!(error.kind(), Interrupted | WouldBlock) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Transfer {
    fn as_ref(&self) -> &[u8] {
        &self.memory[self.start..][self.wanted.clone()]
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.pool.give(std::mem::take(&mut self.memory));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_interrupted_reads_resume_where_direct_reads_may() {
        let mut transfer = Arc::new(Pool::default()).transfer(5000..20_000, true);
        assert_eq!(transfer.remainder().1.as_ptr() as usize % BLOCK_BYTES, 0);
        transfer.advance(Err(io::ErrorKind::Interrupted.into())).unwrap();
        transfer.advance(Ok(6000)).unwrap();
        let (offset, memory) = transfer.remainder();
        assert_eq!((offset, memory.len()), (8192, 3 * BLOCK_BYTES));
        assert_eq!(transfer.advance(Ok(0)).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        transfer.advance(Ok(20_000 - 8192)).unwrap();
        assert!(transfer.is_complete());
        assert_eq!(transfer.into_bytes().len(), 15_000);
    }
}
