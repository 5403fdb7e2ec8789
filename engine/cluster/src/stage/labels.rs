//! Sending each row to a chosen task, through a shuffle that can only hash.

use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::common::Result;
use datafusion::common::hash_utils::create_hashes;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;

/// For each of some tasks, a number that Ballista's shuffle sends to it.
///
/// A task checks that the rows it gets have its label, so a change in that hash loses no row.
pub fn labels(tasks: usize) -> Result<UInt32Array> {
    let (mut found, mut missing) = (vec![None; tasks], tasks);
    let mut tried = 0..0;
    while missing > 0 {
        tried = tried.end..tried.end + 4 * tasks as u32;
        let numbers: ArrayRef = std::sync::Arc::new(UInt32Array::from_iter_values(tried.clone()));
        let mut hashes = vec![0; tried.len()];
        create_hashes(&[numbers], REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
        for (number, hash) in tried.clone().zip(hashes) {
            let label = &mut found[(hash % tasks as u64) as usize];
            missing -= usize::from(label.is_none());
            label.get_or_insert(number);
        }
    }
    Ok(found.into())
}
