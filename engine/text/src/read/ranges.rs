//! Cutting a large text file into byte ranges that start where rows start.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::source::{Blocks, Start, Syntax};
use crate::error::{Error, Result};

/// Ranges have about this size.
pub(super) const RANGE_BYTES: u64 = if cfg!(any(test, fuzzing)) { 1000 } else { 16 << 20 };

/// The ranges of one file. Their borders are found as they are needed, by the threads that read.
pub(super) struct Ranges {
    syntax: Syntax,
    /// The bytes after the header.
    rows: Range<u64>,
    /// With quotes, a line's end may lie inside a field, and only the text before it can tell. So
    /// these borders are found in order, by skimming.
    skimmed: Mutex<Vec<u64>>,
}

impl Ranges {
    pub fn new(syntax: Syntax, rows: Range<u64>) -> Self {
        Self { syntax, skimmed: Mutex::new(vec![rows.start]), rows }
    }

    /// About how long each range is.
    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        let starts = self.rows.clone().step_by(RANGE_BYTES as usize);
        starts.map(|start| RANGE_BYTES.min(self.rows.end - start))
    }

    pub fn open(&self, index: usize) -> Result<Blocks> {
        self.blocks(self.border(index)?..self.border(index + 1)?)
    }

    fn blocks(&self, range: Range<u64>) -> Result<Blocks> {
        let start = Start::AtByte(range.start);
        Ok(Blocks::new(self.syntax.clone(), self.syntax.source.range(range)?, start))
    }

    fn earliest_border(&self, index: usize) -> u64 {
        self.rows.end.min(self.rows.start + index as u64 * RANGE_BYTES)
    }

    fn border(&self, index: usize) -> Result<u64> {
        let earliest = self.earliest_border(index);
        if index == 0 || earliest == self.rows.end {
            return Ok(earliest);
        }
        if self.syntax.dialect.quote.is_some() {
            return self.skim_to(index);
        }
        let source = &self.syntax.source;
        let mut rest = BufReader::new(source.range(earliest..self.rows.end)?);
        let skipped = rest
            .skip_until(self.syntax.dialect.terminator)
            .map_err(Error::io(&source.file.path))?;
        Ok(earliest + skipped as u64)
    }

    fn skim_to(&self, index: usize) -> Result<u64> {
        let mut borders = self.skimmed.lock().unwrap_or_else(PoisonError::into_inner);
        while borders.len() <= index {
            let mut offset = borders[borders.len() - 1];
            let mut blocks = self.blocks(offset..self.rows.end)?;
            while offset < self.earliest_border(borders.len()) {
                offset = blocks.skim()?.map_or(self.rows.end, |length| offset + length as u64);
            }
            borders.push(offset.min(self.rows.end));
        }
        Ok(borders[index])
    }
}
