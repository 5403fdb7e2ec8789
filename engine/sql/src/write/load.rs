//! LOAD DATA: parsing files into a table.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use tenon_hiveql::Load;

use super::Sink;
use super::target::{TableWrite, Target};
use crate::Result;
use crate::error::invalid;
use crate::external::{read_options, share_out};
use crate::files::{
    DataFile, Purpose, ReadOptions, Split, find_files, move_to_loaded, plan_splits,
};
use crate::session::Context;

/// More tasks than threads even out the threads' shares.
const TASKS_PER_THREAD: usize = 16;

pub fn load(context: &Context, load: &Load) -> Result<()> {
    let activity = context.activity;
    let (write, files) = check(context, load)?;
    let options = read_options(&write.table, Purpose::Load, write.lenient)?;
    let empty_rows = options.empty_rows.clone();
    let splits =
        plan_splits(&files, &ReadOptions { partition: load.partition.clone(), ..options })?;
    activity.advance(|done| done.total_bytes = Some(splits.iter().map(Split::bytes).sum()));

    let sink = Sink::open(Target::Table(Box::new(write)), activity)?;
    let tasks = share_out(splits, activity.engine().threads() * TASKS_PER_THREAD);
    activity.in_parallel(tasks, |splits, worker| {
        for split in splits {
            for batch in split.read() {
                worker.engine().check_cancelled()?;
                sink.write_whole(&batch?)?;
            }
            activity.advance(|done| done.bytes += split.bytes());
        }
        Ok(())
    })?;
    sink.prepare()?.commit(activity)?;

    if let count @ 1.. = empty_rows.load(Ordering::Relaxed) {
        activity
            .notice(format!("rows skipped for being blank, or nothing but separators: {count}"));
    }
    // The rows are in. An error now would invite loading them twice.
    if !load.local {
        activity.notice(match move_to_loaded(&files) {
            Ok(()) => "the loaded files were moved into a _loaded folder beside them".into(),
            Err(error) => format!("the rows are loaded, but their files were not moved: {error}"),
        });
    }
    Ok(())
}

/// The lines that EXPLAIN prints.
pub fn explain_load(context: &Context, load: &Load) -> Result<Vec<String>> {
    let (write, files) = check(context, load)?;
    let bytes: u64 = files.iter().map(|file| file.bytes).sum();
    let read = format!("  Parse {}: files={}, bytes={bytes}", load.path, files.len());
    Ok(vec![Target::Table(Box::new(write)).explain(), read])
}

fn check(context: &Context, load: &Load) -> Result<(TableWrite, Vec<DataFile>)> {
    let table = context.catalog.get(&load.table)?.table_for("LOAD DATA")?;
    let write = TableWrite::new(context, table, &load.partition, load.overwrite)?;
    write.check_dynamic(context.settings)?;
    let files = find_files(&load.path)?;
    if let Some(table) = write.external.as_ref().filter(|_| !load.local || load.overwrite) {
        // Moving or replacing them would take rows from the table, or files from their owner.
        let own = table.partitions().values().flat_map(|contents| &contents.files);
        let own: HashSet<_> = own.flat_map(|own| own.path.canonicalize()).collect();
        let is_own =
            |file: &&DataFile| file.path.canonicalize().is_ok_and(|real| own.contains(&real));
        if let Some(file) = files.iter().find(is_own) {
            let (path, name) = (file.path.display(), table.name());
            invalid!("{path} is already one of the files of {name}, so it needs no loading");
        }
    }
    Ok((write, files))
}
