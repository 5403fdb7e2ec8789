//! Cutting a destination's rows into parts that can each be put in order by itself.
//!
//! Each batch was sorted as it came, so a range of keys is one stretch of each batch. A part is
//! small enough to sort in the cache, and gathering it reads every batch from front to back.

use std::ops::Range;

use super::buffer::Batches;
use crate::Result;

/// Ascending ranges of addresses, each within a batch of its own.
pub(super) type Stretches = Vec<Range<u32>>;

pub(super) fn rows_in(stretches: &[Range<u32>]) -> usize {
    stretches.iter().map(Range::len).sum()
}

impl Batches {
    /// Parts of about `part_rows` rows, in order.
    pub fn cut(&self, stretches: &[Range<u32>], part_rows: usize) -> Result<Vec<Stretches>> {
        if self.order.is_empty() || stretches.len() == 1 || rows_in(stretches) <= part_rows {
            return Ok(cut_as_they_lie(stretches, part_rows));
        }
        // This balances sorting the samples against sorting the rows between them at each cut.
        let stride = (part_rows / stretches.len()).isqrt().max(1);
        let sampled = |stretch: &Range<u32>| stretch.clone().skip(stride / 2).step_by(stride);
        let samples = self.sorted(stretches.iter().flat_map(sampled).collect())?;
        // Sizes are estimates, and a part that is a little over would end in a tiny page.
        let part_samples = ((part_rows - part_rows / 128) / stride).max(1);

        let stretch_of = |address: u32| stretches.partition_point(|stretch| stretch.end <= address);
        let mut rest = stretches.to_vec();
        let mut ends = Vec::from_iter(rest.iter().map(|stretch| stretch.start));
        let mut parts = Vec::new();
        for (before, next) in samples.chunks(part_samples).zip(samples.chunks(part_samples).skip(1))
        {
            before.iter().for_each(|sample| ends[stretch_of(*sample)] = sample + 1);
            // A stretch's rows after its latest sample may be on either side of the cut.
            let unsure =
                ends.iter().zip(&rest).flat_map(|(end, rest)| (*end..rest.end).take(stride));
            let unsure = self.sorted(unsure.collect())?;
            for row in unsure.into_iter().take_while(|row| *row != next[0]) {
                ends[stretch_of(row)] = row + 1;
            }
            let take = |(rest, end): (&mut Range<u32>, &u32)| {
                std::mem::replace(&mut rest.start, *end)..*end
            };
            parts.push(rest.iter_mut().zip(&ends).map(take).collect::<Stretches>());
        }
        parts.push(rest);
        parts.iter_mut().for_each(|part| part.retain(|stretch| !stretch.is_empty()));
        Ok(parts)
    }

    /// A part's addresses, in order.
    pub fn addresses(&self, part: &[Range<u32>]) -> Result<Vec<u32>> {
        let mut addresses = Vec::with_capacity(rows_in(part));
        part.iter().for_each(|stretch| addresses.extend(stretch.clone()));
        if part.len() > 1 { self.sorted(addresses) } else { Ok(addresses) }
    }
}

fn cut_as_they_lie(stretches: &[Range<u32>], part_rows: usize) -> Vec<Stretches> {
    let (mut parts, mut room) = (Vec::<Stretches>::new(), 0);
    for mut stretch in stretches.iter().cloned() {
        while !stretch.is_empty() {
            if room == 0 {
                parts.push(Vec::new());
                room = part_rows;
            }
            let taken = stretch.start..stretch.start + room.min(stretch.len()) as u32;
            (stretch.start, room) = (taken.end, room - taken.len());
            parts.last_mut().expect("one was pushed").push(taken);
        }
    }
    parts
}
