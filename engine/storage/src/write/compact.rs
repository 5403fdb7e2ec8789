//! Rewriting partitions as one run for each bucket, in the table's current layout.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use tenon_format::Layout;

use super::buffer::Destination;
use crate::catalog::trash::{Swap, Swaps};
use crate::{
    Arrangement, BucketSample, Chunk, Counters, DataFile, Partition, Result, Snapshot, Table,
    WriteMode, WriteSummary, gcd,
};

/// Merging reads a file once for each new bucket that it feeds. Past this many, sorting is quicker.
const REREADS_MAX: u32 = 4;

impl Table {
    /// Compacts the chosen partitions that need it, by merging where their order allows and by
    /// sorting where it does not. Rows that are appended meanwhile stay as they are.
    pub fn compact(
        &self,
        chosen: impl Fn(&Partition) -> bool,
        counters: &Arc<Counters>,
    ) -> Result<WriteSummary> {
        let base = self.snapshot()?;
        let table = base.table().clone();
        table.compact_from(base, chosen, counters).map_err(|error| table.explain(error))
    }

    fn compact_from(
        &self,
        base: Snapshot,
        chosen: impl Fn(&Partition) -> bool,
        counters: &Arc<Counters>,
    ) -> Result<WriteSummary> {
        let (table, engine) = (base.definition().clone(), self.engine());
        let untidy = base
            .partitions()
            .filter(|(partition, files)| chosen(partition) && !is_tidy(files, &table.layout));
        let untidy: Vec<_> =
            untidy.map(|(partition, files)| (partition.clone(), files.to_vec())).collect();
        if untidy.is_empty() {
            return Ok(WriteSummary::default());
        }
        let writer = base.writer(WriteMode::Append)?;
        let buckets = Arrangement::of(&table.layout, &table).buckets;
        let mut merges = Vec::new();
        for (partition, files) in &untidy {
            if files.iter().all(|file| can_merge(&file.layout, &table.layout)) {
                merges.extend(by_new_bucket(files, &table.layout).into_iter().map(
                    |(bucket, files)| (Destination { partition: partition.clone(), bucket }, files),
                ));
            } else {
                let rows = base.scan().partition(partition.clone()).counters(counters).source()?;
                rows.drain(engine, || |chunk: Chunk| writer.write(&chunk.to_batch(&rows.schema)?))?;
            }
        }
        let merged = engine.map(merges, |(destination, files), worker| {
            let mut scan =
                base.scan().files(destination.partition.clone(), files).counters(counters);
            if let Some(buckets) = &buckets {
                scan = scan.filter(BucketSample {
                    columns: buckets.columns.concat(),
                    types: buckets.types.clone(),
                    version: buckets.version,
                    bucket: destination.bucket,
                    count: buckets.count,
                });
            }
            let runs = scan.columns(0..table.columns.len()).source()?;
            let file = || writer.transaction().merge(&destination, runs.clone(), counters, worker);
            let file = (!runs.runs.is_empty()).then(file).transpose()?;
            Ok(file.map(|file| (destination, file)))
        })?;
        drop(base);
        let sorting = writer.counters().clone();
        let (transaction, mut files) = writer.finish()?;
        counters.rows_sorted.add(sorting.rows_sorted.get());
        files.extend(merged.into_iter().flatten());
        let mut files = transaction.seal(files)?;
        let summary = self.commit(|newest| {
            transaction.check_fits(newest)?;
            let mut swaps = Swaps::new();
            for (partition, old) in untidy {
                // Appends only add to the end, so anything else has removed one of these.
                if !newest.partitions.get(&partition).is_some_and(|live| live.starts_with(&old)) {
                    return Err(transaction.conflict("compaction"));
                }
                let new = files.remove(&partition).unwrap_or_default();
                // The rows that a restore would take out are now in the new files.
                let restore =
                    newest.trash.as_mut().and_then(|trash| trash.swaps.get_mut(&partition));
                if let Some(restore) = restore.filter(|restore| restore.replaces > 0) {
                    restore.replaces = new.len() + restore.replaces.saturating_sub(old.len());
                }
                swaps.insert(partition, Swap { files: Some(new), replaces: old.len() });
            }
            Ok(newest.swap(swaps).0)
        })?;
        transaction.end();
        Ok(summary)
    }
}

fn is_tidy(files: &[DataFile], layout: &Layout) -> bool {
    let mut buckets = HashSet::new();
    files.iter().all(|file| *file.layout == *layout && buckets.insert(file.bucket))
}

fn can_merge(old: &Layout, new: &Layout) -> bool {
    old.order.starts_with(&new.order) && bucket_count(new) / shared_groups(old, new) <= REREADS_MAX
}

/// For each bucket of a layout, the files that can have rows for it.
fn by_new_bucket(files: &[DataFile], new: &Layout) -> BTreeMap<u32, Vec<DataFile>> {
    let mut inputs = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let groups = shared_groups(&file.layout, new);
        for bucket in (file.bucket % groups..bucket_count(new)).step_by(groups as usize) {
            inputs.entry(bucket).or_default().push(file.clone());
        }
    }
    inputs
}

/// The number modulo which a row's bucket is the same under both layouts.
fn shared_groups(old: &Layout, new: &Layout) -> u32 {
    match (&old.bucketing, &new.bucketing) {
        (Some(old), Some(new)) if (&old.columns, old.version) == (&new.columns, new.version) => {
            gcd(old.count, new.count)
        }
        _ => 1,
    }
}

fn bucket_count(layout: &Layout) -> u32 {
    layout.bucketing.as_ref().map_or(1, |bucketing| bucketing.count)
}
