//! NOT IN, as an anti join after a look at the right side's NULLs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_storage::{Chunk, Engine, Result, Source, ValueFilter};

use crate::KeyPair;

/// The left rows that an anti join with the right may keep.
pub(crate) fn candidates(
    [left, right]: &[Source; 2],
    key: KeyPair,
    engine: &Engine,
) -> Result<Source> {
    let (has_rows, has_null) = (AtomicBool::new(false), AtomicBool::new(false));
    right.drain(engine, || {
        |chunk: Chunk| {
            let nulls = chunk.nulls(key.columns[1])?;
            has_null.fetch_or(nulls.is_some_and(|nulls| nulls.null_count() > 0), Ordering::Relaxed);
            has_rows.store(true, Ordering::Relaxed);
            Ok(())
        }
    })?;
    Ok(match (has_rows.into_inner(), has_null.into_inner()) {
        (_, true) => Source { schema: left.schema.clone(), runs: Vec::new() },
        (true, false) => left.filter(&[Arc::new(ValueFilter::within(key.columns[0], ..))]),
        (false, false) => left.clone(),
    })
}
