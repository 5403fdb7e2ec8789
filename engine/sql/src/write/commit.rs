//! Committing a statement's writes: each table's as one, and table after table.

use tenon_storage::{PreparedWrite, Table, WriteSummary};

use super::publish::{StagedFiles, publish};
use crate::session::{Activity, Written};
use crate::{Error, Result};

/// A write whose files are complete and durable. Dropping it leaves the target as it was.
pub struct Prepared {
    pub(super) target: String,
    pub(super) files: PreparedFiles,
}

pub(super) enum PreparedFiles {
    Stored(Box<PreparedWrite>),
    Folder(Box<StagedFiles>),
}

impl Prepared {
    /// Changes the target, and reports how.
    pub fn commit(self, activity: &Activity) -> Result<()> {
        Self::commit_all(vec![self], activity)
    }

    /// Changes the targets in the order of their first writes, and reports how.
    pub fn commit_all(mut writes: Vec<Self>, activity: &Activity) -> Result<()> {
        activity.engine().check_cancelled()?;
        let mut done = Vec::<String>::new();
        while let Some(first) = writes.first() {
            // Once one table has changed, it is too late to cancel.
            let engine = activity.engine();
            let engine = if done.is_empty() { engine.clone() } else { engine.cancellable() };
            let (target, table) =
                (first.target.clone(), first.table().map(|it| it.with_engine(engine)));
            let own =
                writes.extract_if(.., |write| write.target == target).map(|write| write.files);
            let summaries = commit_together(table, own).map_err(|error| match &done[..] {
                [] => error,
                _ => Error::Engine(format!(
                    "{error}. That holds for {target} and any later target, but {} got the new \
                     rows and must not get them twice",
                    done.join(" and ")
                )),
            })?;
            summaries
                .into_iter()
                .for_each(|summary| activity.record(Written::new(&target, summary)));
            done.push(target);
        }
        Ok(())
    }

    fn table(&self) -> Option<&Table> {
        match &self.files {
            PreparedFiles::Stored(write) => Some(write.table()),
            PreparedFiles::Folder(staged) => Some(staged.table.as_ref()?.0.table.snapshot.table()),
        }
    }
}

fn commit_together(
    table: Option<Table>,
    writes: impl Iterator<Item = PreparedFiles>,
) -> Result<Vec<WriteSummary>> {
    let (mut stored, mut staged) = (Vec::new(), Vec::new());
    for files in writes {
        match files {
            PreparedFiles::Stored(write) => stored.push(*write),
            PreparedFiles::Folder(files) => staged.push(*files),
        }
    }
    match table {
        Some(table) if staged.is_empty() => Ok(table.commit_writes(stored)?),
        table => publish(table.as_ref(), staged),
    }
}
