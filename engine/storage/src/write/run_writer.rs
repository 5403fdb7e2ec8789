//! Writing one run to one file. No file is held open, so any number can be under way.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use tenon_format::{Compression, FileEncoder, FileSchema, Footer, Segment, Values, WriteOptions};

use super::buffer::Batches;
use super::cuts::Stretches;
use super::packing::{pack, stored_as};
use crate::catalog::folders::{create_all, if_present};
use crate::error::At;
use crate::{BoxStream, Chunk, Engine, Result, Worker};

/// A segment ends early, if its rows are wide, at about this much decoded data.
const SEGMENT_BYTES_MAX: usize = 32 << 20;
/// A segment this large starts on its way to the disk while the next is encoded.
const EARLY_SYNC_BYTES_MIN: usize = 256 << 10;

/// How much decoded data one thread may sort or encode at once.
pub(super) fn segment_bytes(engine: &Engine) -> usize {
    SEGMENT_BYTES_MAX.min(engine.memory().capacity() / 16 / engine.threads())
}

pub(super) struct RunWriter {
    engine: Engine,
    path: PathBuf,
    schema: FileSchema,
    options: WriteOptions,
    progress: Mutex<Progress>,
}

struct Progress {
    encoder: FileEncoder,
    bytes: u64,
    segments_begun: usize,
    segments_written: usize,
    /// Segments that were encoded before their turn.
    early: BTreeMap<usize, Segment>,
}

/// A complete file, which has not been synced.
pub(super) struct WrittenFile {
    pub path: PathBuf,
    pub footer: Footer,
    pub bytes: u64,
    pub tail_bytes: u64,
}

impl RunWriter {
    pub fn create(
        engine: &Engine,
        path: PathBuf,
        schema: FileSchema,
        options: WriteOptions,
    ) -> Result<Self> {
        let (encoder, header) = FileEncoder::start(schema.clone()).at(&path)?;
        // Clean-up removes empty partition folders, and may get in between.
        while if_present(engine.disk().create(&path, &header)).at(&path)?.is_none() {
            create_all(engine.disk(), path.parent().unwrap_or(Path::new("")))?;
        }
        let (bytes, early) = (header.len() as u64, BTreeMap::new());
        let progress = Progress { encoder, bytes, segments_begun: 0, segments_written: 0, early };
        Ok(Self { engine: engine.clone(), path, schema, options, progress: Mutex::new(progress) })
    }

    /// Appends buffered rows to each file. All threads share the segments, so one file is enough
    /// to keep them busy.
    pub fn write_all(
        engine: &Engine,
        batches: &Batches,
        files: &[(&Self, &[Range<u32>])],
    ) -> Result<()> {
        let segments = engine.map(files.to_vec(), |(file, rows), _| {
            let parts = batches.cut(rows, file.segment_rows(batches.row_bytes()))?;
            Ok(Vec::from_iter(parts.into_iter().map(|part| (file, file.begin_segment(), part))))
        })?;
        let encode = |(file, number, part): (&Self, _, Stretches), _: &mut Worker| {
            file.write_segment(number, batches.gather_all(&batches.addresses(&part)?)?)
        };
        engine.map(segments.into_iter().flatten().collect(), encode).map(drop)
    }

    /// Appends the rows of a stream, each of about `row_bytes`.
    pub fn write_stream(
        &self,
        mut rows: BoxStream,
        row_bytes: usize,
        worker: &mut Worker,
    ) -> Result<()> {
        let (width, segment_rows) = (self.schema.columns.len(), self.segment_rows(row_bytes));
        let write = |chunks: Vec<Chunk>| {
            let arrays = Chunk::concat(chunks, width).arrays(0..width)?;
            self.write_segment(
                self.begin_segment(),
                arrays.into_iter().map(Values::Array).collect(),
            )
        };
        let (mut pending, mut room) = (Vec::new(), segment_rows);
        while let Some(mut chunk) = rows.next(worker)? {
            self.engine.check_cancelled()?;
            while !chunk.is_empty() {
                let taken = room.min(chunk.len());
                pending.push(Chunk::of_arrays(chunk.slice(0..taken).to_kept(width)?.0, taken));
                (chunk, room) = (chunk.slice(taken..chunk.len()), room - taken);
                if room == 0 {
                    write(std::mem::take(&mut pending))?;
                    room = segment_rows;
                }
            }
        }
        if pending.is_empty() { Ok(()) } else { write(pending) }
    }

    pub fn finish(self) -> Result<WrittenFile> {
        let progress = self.progress.into_inner().expect("no writer panicked");
        let tail = Bytes::from(progress.encoder.finish().at(&self.path)?);
        self.engine.disk().append(&self.path, &tail).at(&self.path)?;
        let (tail_bytes, bytes) = (tail.len() as u64, progress.bytes + tail.len() as u64);
        let footer = Footer::parse(tail, bytes).at(&self.path)?;
        Ok(WrittenFile { path: self.path, footer, bytes, tail_bytes })
    }

    fn segment_rows(&self, row_bytes: usize) -> usize {
        let rows =
            (segment_bytes(&self.engine) / row_bytes.max(1)).clamp(1, self.options.segment_rows());
        if rows > self.options.page_rows {
            rows - rows % self.options.page_rows.max(1)
        } else {
            rows
        }
    }

    fn begin_segment(&self) -> usize {
        let mut progress = self.progress.lock().expect("no writer panicked");
        progress.segments_begun += 1;
        progress.segments_begun - 1
    }

    fn write_segment(&self, number: usize, mut columns: Vec<Values>) -> Result<()> {
        for values in &mut columns {
            if let Values::Array(array) = values
                && stored_as(array.data_type()).is_none()
            {
                *array = pack(array)?;
            }
        }
        let segment = Segment::encode(&self.schema, columns, &self.options).at(&self.path)?;
        let progress = &mut *self.progress.lock().expect("no writer panicked");
        progress.early.insert(number, segment);
        while let Some(segment) = progress.early.remove(&progress.segments_written) {
            let bytes = progress.encoder.append(segment);
            self.engine.disk().append(&self.path, &bytes).at(&self.path)?;
            progress.bytes += bytes.len() as u64;
            progress.segments_written += 1;
            if self.options.compression != Compression::Scratch
                && bytes.len() >= EARLY_SYNC_BYTES_MIN
            {
                self.engine.disk().start_sync(&self.path);
            }
        }
        Ok(())
    }
}
