//! Which task of the next stage gets each row.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::compute::cast;
use datafusion::common::hash_utils::create_hashes;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use tenon_storage::{Buckets, bucket_of, hash_rows};

use crate::Result;

/// Sends rows with equal keys to the same one of some tasks.
#[derive(Debug)]
pub(super) struct Route {
    pub keys: Keys,
    pub tasks: Range<usize>,
}

#[derive(Debug)]
pub(super) enum Keys {
    /// Equal as DataFusion's groups and windows take them to be.
    Values(Vec<Arc<dyn PhysicalExpr>>),
    /// In the same bucket.
    Buckets(Buckets),
}

impl Route {
    pub fn tasks_of(&self, batch: &RecordBatch) -> Result<UInt32Array> {
        let (rows, first, count) =
            (batch.num_rows(), self.tasks.start as u32, self.tasks.len() as u32);
        let task = |number: u32| first + number % count;
        Ok(match &self.keys {
            Keys::Values(keys) => {
                let (keys, mut hashes) =
                    (evaluate_expressions_to_arrays(keys, batch)?, vec![0; rows]);
                create_hashes(&keys, REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
                UInt32Array::from_iter_values(hashes.into_iter().map(|hash| task(hash as u32)))
            }
            Keys::Buckets(Buckets { columns, types, version, count }) => {
                let keys = columns
                    .iter()
                    .zip(types)
                    .map(|(holders, of)| cast(batch.column(holders[0]), &of.data_type()));
                let keys = keys.collect::<Result<Vec<_>, _>>()?;
                let typed = types.iter().copied().zip(keys.iter().map(|key| &**key as &dyn Array));
                let hashes = hash_rows(*version, &Vec::from_iter(typed), rows)?;
                UInt32Array::from_iter_values(
                    hashes.into_iter().map(|hash| task(bucket_of(hash, *count))),
                )
            }
        })
    }
}
