//! Cutting sorted runs into ranges of keys by their page index, so that the number of tasks does
//! not depend on the number of buckets.

use tenon_storage::{Key, KeyRange, Span};

/// The keys that are in both ranges.
pub(crate) fn overlap(a: &KeyRange, b: &KeyRange) -> KeyRange {
    (&a.start).max(&b.start).clone()..(&a.end).min(&b.end).clone()
}

/// Whether a page may have a key in a range. The page's keys may be shorter than the range's.
pub(crate) fn touches(span: &Span, keys: &KeyRange) -> bool {
    span.first < keys.end && (span.last >= keys.start || span.last.after() > keys.start)
}

/// Up to `parts - 1` keys in `keys`, in order, that part the pages' rows about evenly.
pub(crate) fn even_cuts(spans: &[&Span], keys: &KeyRange, parts: usize) -> Vec<Key> {
    if parts <= 1 || spans.is_empty() {
        return Vec::new();
    }
    let mut spans = spans.to_vec();
    spans.sort_by(|a, b| a.first.cmp(&b.first));
    // A page that a cut goes through is read on both sides of it, and every run can have one.
    let middle = &spans[spans.len() / 2].first;
    let split = spans.iter().filter(|span| span.first < *middle && span.last >= *middle).count();
    let parts = parts.min(spans.len() / (2 * (split + 1))).max(1);
    let share = spans.iter().map(|span| span.rows).sum::<u64>().div_ceil(parts as u64);
    let (mut cuts, mut rows) = (Vec::new(), 0);
    for span in spans {
        let is_new = span.first > *cuts.last().unwrap_or(&keys.start) && span.first < keys.end;
        if is_new && rows >= share * (cuts.len() as u64 + 1) {
            cuts.push(span.first.clone());
        }
        rows += span.rows;
    }
    cuts
}

/// The ranges between cuts, which are in order and within `keys`.
pub(crate) fn ranges(keys: &KeyRange, cuts: Vec<Key>) -> Vec<KeyRange> {
    let starts = [keys.start.clone()].into_iter().chain(cuts.clone());
    let ranges = starts.zip(cuts.into_iter().chain([keys.end.clone()]));
    ranges.map(|(start, end)| start..end).filter(|range| !range.is_empty()).collect()
}
