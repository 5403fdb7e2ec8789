//! Reading through io_uring.
//!
//! The kernel may write to a buffer until that read's own completion arrives. So the ring owns
//! every buffer in flight, waits for them when it is dropped, and leaks them if it cannot.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use bytes::Bytes;
use io_uring::{IoUring, opcode, types};

use super::buffers::{Pool, Transfer};
use super::os::OpenFiles;
use super::{FilePath, Read, Reader};

/// Reads in flight at once. The rest wait their turn.
const DEPTH: usize = 64;

/// Queues a file's dirty pages for writing, and does not wait. The sync reports any failure.
pub(super) fn start_writeback(file: &File) {
    // SAFETY: the call takes an open descriptor and no memory.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

struct Request {
    file: Arc<File>,
    transfer: Transfer,
    read: Read,
}

pub(super) struct Ring {
    ring: IoUring,
    files: OpenFiles,
    pool: Arc<Pool>,
    /// A completion names its request by the position here.
    in_flight: Vec<Option<Request>>,
    waiting: VecDeque<Request>,
}

impl Ring {
    pub fn new(files: OpenFiles) -> io::Result<Self> {
        let ring = IoUring::new(DEPTH as u32)?;
        // The plain read operation came with this feature, in Linux 5.6.
        if !ring.params().is_feature_rw_cur_pos() {
            return Err(io::Error::other("the kernel is older than 5.6"));
        }
        let in_flight = (0..DEPTH).map(|_| None).collect();
        Ok(Self { ring, files, pool: Arc::default(), in_flight, waiting: VecDeque::new() })
    }

    /// Submits what is waiting, waits for `completions`, and handles all that have arrived.
    fn turn(&mut self, completions: usize) -> io::Result<()> {
        let free = self.in_flight.iter_mut().enumerate().filter(|(_, slot)| slot.is_none());
        for (number, slot) in free {
            let Some(request) = self.waiting.pop_front() else { break };
            let Request { file, transfer, .. } = slot.insert(request);
            let (offset, memory) = transfer.remainder();
            let length = u32::try_from(memory.len()).unwrap_or(1 << 31);
            let entry = opcode::Read::new(types::Fd(file.as_raw_fd()), memory.as_mut_ptr(), length);
            let entry = entry.offset(offset).build().user_data(number as u64);
            // SAFETY: the slot keeps the file and the buffer until this read's completion.
            unsafe { self.ring.submission().push(&entry) }
                .expect("there is an entry for each slot");
        }
        if let Err(error) = self.ring.submit_and_wait(completions) {
            let retry = [libc::EINTR, libc::EAGAIN, libc::EBUSY];
            if !error.raw_os_error().is_some_and(|code| retry.contains(&code)) {
                return Err(error);
            }
        }
        self.reap();
        Ok(())
    }

    fn reap(&mut self) {
        for completion in self.ring.completion() {
            let slot = self.in_flight[completion.user_data() as usize].take();
            let mut request = slot.expect("each completion has a request");
            let outcome = usize::try_from(completion.result())
                .map_err(|_| io::Error::from_raw_os_error(-completion.result()));
            match request.transfer.advance(outcome) {
                Ok(()) if !request.transfer.is_complete() => self.waiting.push_front(request),
                outcome => request.read.complete(outcome.map(|()| request.transfer.into_bytes())),
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.iter().all(Option::is_none)
    }
}

impl Reader for Ring {
    fn start(&mut self, path: &FilePath, ranges: &[Range<u64>]) -> io::Result<Vec<Read>> {
        let file = self.files.open(path)?;
        let enqueue = |range: &Range<u64>| {
            let (transfer, read) =
                (self.pool.transfer(range.clone(), self.files.direct), Read::default());
            self.waiting.push_back(Request { file: file.clone(), transfer, read: read.clone() });
            read
        };
        let reads = ranges.iter().map(enqueue).collect();
        self.turn(0)?;
        Ok(reads)
    }

    fn finish(&mut self, read: Read) -> io::Result<(Bytes, bool)> {
        self.reap();
        let mut waited = false;
        loop {
            if let Some(result) = read.take() {
                return Ok((result?, waited));
            }
            assert!(!self.is_idle(), "a read must finish on the worker that started it");
            self.turn(1)?;
            waited = true;
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        loop {
            self.waiting.clear();
            if self.is_idle() {
                return;
            }
            if self.turn(1).is_err() {
                return std::mem::forget(std::mem::take(&mut self.in_flight));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{PipeWriter, Write};
    use std::os::fd::OwnedFd;
    use std::thread;
    use std::time::Duration;

    use super::*;

    const PAUSE: Duration = Duration::from_millis(20);

    /// A ring with a read in flight that ends only as a pipe is fed, unless there are no rings.
    fn reading_a_pipe(bytes: u64) -> Option<(Ring, Read, PipeWriter)> {
        let ring = Ring::new(OpenFiles::new(false, false));
        let mut ring = ring.inspect_err(|error| eprintln!("skipped: {error}")).ok()?;
        let ((source, feed), read) = (io::pipe().unwrap(), Read::default());
        let (file, transfer) =
            (Arc::new(OwnedFd::from(source).into()), ring.pool.transfer(0..bytes, false));
        ring.waiting.push_back(Request { file, transfer, read: read.clone() });
        ring.turn(0).unwrap();
        Some((ring, read, feed))
    }

    #[test]
    fn short_reads_are_resumed_and_an_early_end_is_an_error() {
        for (bytes, expected) in
            [(9, Ok(Bytes::from("one2three"))), (10, Err(io::ErrorKind::UnexpectedEof))]
        {
            let Some((mut ring, read, mut feed)) = reading_a_pipe(bytes) else { return };
            thread::spawn(move || {
                for piece in ["one", "2", "three"] {
                    thread::sleep(PAUSE);
                    feed.write_all(piece.as_bytes()).unwrap();
                }
            });
            assert_eq!(
                ring.finish(read).map(|(bytes, _)| bytes).map_err(|error| error.kind()),
                expected
            );
        }
    }

    #[test]
    fn a_ring_is_not_gone_until_its_reads_are() {
        let Some((ring, read, mut feed)) = reading_a_pipe(4) else { return };
        thread::spawn(move || {
            thread::sleep(PAUSE);
            feed.write_all(b"late").unwrap();
        });
        drop(ring);
        assert_eq!(read.take().unwrap().unwrap(), "late");
    }
}
