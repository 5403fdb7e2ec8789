//! A map join that keeps the streamed side's runs, and so their buckets and order.

use std::sync::Arc;

use tenon_storage::{Arrangement, BoxStream, KeyRange, Predicate, Result, Run, Span, until_error};

use super::held::Held;
use super::probe::{Probe, SharedFlags};
use crate::plan::streamed_arrangement;

/// Joins each run to the held rows, none of which the join may have to give by themselves.
pub(crate) fn broadcast(held: Held, streamed: &[Arc<dyn Run>]) -> Result<Vec<Arc<dyn Run>>> {
    let held = Arc::new(held);
    let join = |input: Arc<dyn Run>| -> Arc<dyn Run> {
        let arrangement = streamed_arrangement(&held.spec, held.side.other(), input.arrangement());
        Arc::new(ProbedRun { held: held.clone(), input, arrangement })
    };
    Ok(held.prune(streamed)?.into_iter().map(join).collect())
}

#[derive(Clone)]
struct ProbedRun {
    held: Arc<Held>,
    input: Arc<dyn Run>,
    arrangement: Arrangement,
}

impl Run for ProbedRun {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn bucket(&self) -> u32 {
        self.input.bucket()
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn bytes(&self) -> u64 {
        self.input.bytes()
    }

    fn spans(&self, depth: usize) -> Result<Vec<Span>> {
        self.input.spans(depth)
    }

    fn open(&self, keys: &KeyRange, parts: usize) -> Result<Vec<BoxStream>> {
        let probe = |input| until_error(Probe::new(self.held.clone(), input, SharedFlags::new(1)));
        Ok(self.input.open(keys, parts)?.into_iter().map(probe).collect())
    }

    fn pruned(&self, column: usize, allowed: &dyn Predicate) -> Result<Option<Arc<dyn Run>>> {
        let streamed =
            self.held.spec.output.get(column).filter(|(side, _)| *side != self.held.side);
        let Some((_, column)) = streamed else { return Ok(None) };
        let input = self.input.pruned(*column, allowed)?;
        Ok(input.map(|input| Arc::new(Self { input, ..self.clone() }) as _))
    }
}
