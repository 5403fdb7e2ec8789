//! A table's trash: what its last overwrite, truncate or drop of partitions removed.
//!
//! The files stay where they are, and the manifest records the change that would bring them back.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::manifest::Manifest;
use crate::error::invalid;
use crate::{DataFile, Partition, Result, Table, TableName, WriteSummary};

/// What becomes of the rows that a drop removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposal {
    /// They can be restored for a day, unless the table has the property `auto.purge`.
    Trash,
    /// They are deleted, and so is the trash that the table had.
    Purge,
}

/// Something that can be restored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trashed {
    /// The table that it was removed from, or that it was.
    pub table: TableName,
    /// Whether it is the whole of a dropped table.
    pub is_dropped: bool,
    /// When it was removed.
    pub time: SystemTime,
    /// The number of rows and the size of their files, unless the manifest is damaged.
    pub size: Option<Size>,
}

/// How much some files hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// The number of rows.
    pub rows: u64,
    /// The files' size.
    pub bytes: u64,
}

impl Size {
    pub(super) fn of<'a>(files: impl IntoIterator<Item = &'a DataFile>) -> Self {
        files.into_iter().fold(Self::default(), |sum, file| Self {
            rows: sum.rows.saturating_add(file.rows),
            bytes: sum.bytes.saturating_add(file.bytes),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Trash {
    pub time: SystemTime,
    /// The change that restores it.
    pub swaps: Swaps,
    /// The version whose commit replaced files outside the table, and their size.
    pub outside: Option<(u64, Size)>,
}

pub(crate) type Swaps = BTreeMap<Partition, Swap>;

/// Files to put in place of a partition's oldest. Appends only add to the end, so theirs stay.
#[derive(Clone, Debug)]
pub(crate) struct Swap {
    /// With `None`, the partition goes too if that leaves it empty.
    pub files: Option<Vec<DataFile>>,
    /// How many are taken out.
    pub replaces: usize,
}

impl Trash {
    pub fn files(&self) -> impl Iterator<Item = (&Partition, &[DataFile])> {
        self.swaps.iter().filter_map(|(partition, swap)| Some((partition, swap.files.as_deref()?)))
    }

    pub fn size(&self) -> Size {
        let own = || Size::of(self.files().flat_map(|(_, files)| files));
        self.outside.map_or_else(own, |(_, size)| size)
    }
}

impl Manifest {
    /// Changes the live files, and returns the swaps that would change them back.
    pub fn swap(&mut self, swaps: Swaps) -> (WriteSummary, Swaps) {
        let (mut summary, mut undo) = (WriteSummary::default(), Swaps::new());
        for (partition, Swap { files, replaces }) in swaps {
            let (live, stays) = (self.partitions.remove(&partition), files.is_some());
            let existed = live.is_some();
            let (mut taken, mut files) = (live.unwrap_or_default(), files.unwrap_or_default());
            let mut later = taken.split_off(replaces.min(taken.len()));
            summary.rows_added += Size::of(&files).rows;
            summary.rows_removed += Size::of(&taken).rows;
            let reverse = Swap { files: existed.then_some(taken), replaces: files.len() };
            undo.insert(partition.clone(), reverse);
            files.append(&mut later);
            if stays || !files.is_empty() {
                self.partitions.insert(partition, files);
            }
        }
        (summary, undo)
    }
}

impl Table {
    /// Brings back what the last overwrite, truncate or drop of partitions removed. The rows that
    /// an overwrite added become the trash in turn, and those appended since stay.
    pub fn restore(&self) -> Result<WriteSummary> {
        self.commit(|manifest| {
            let Some(trash) = manifest.trash.take_if(|trash| trash.outside.is_none()) else {
                invalid!("{} has nothing in the trash", self.name());
            };
            let (summary, undo) = manifest.swap(trash.swaps);
            self.put_in_trash(manifest, undo, None);
            Ok(summary)
        })
    }

    /// What the table's own trash holds.
    pub fn trash(&self) -> Result<Option<Trashed>> {
        Ok(self.newest()?.trash.map(|trash| Trashed {
            table: self.name().clone(),
            is_dropped: false,
            time: trash.time,
            size: Some(trash.size()),
        }))
    }

    /// A change that removes no file leaves the trash as it is, so a repeated TRUNCATE is harmless.
    pub(crate) fn put_in_trash(
        &self,
        manifest: &mut Manifest,
        swaps: Swaps,
        outside: Option<(u64, Size)>,
    ) {
        let trash = Trash { time: self.engine().disk().now(), swaps, outside };
        let is_empty = outside.is_none() && trash.files().all(|(_, files)| files.is_empty());
        if !is_empty && !manifest.definition.purges() {
            self.warehouse().remind_of_trash(trash.time);
            manifest.trash = Some(trash);
        }
    }
}
