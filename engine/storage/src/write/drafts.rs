//! One write that many processes share.
//!
//! Each writes a draft, which is a table of its own that nobody else reads. The process that leads
//! the write then takes the files of the drafts that it chooses, and commits them as one. So a
//! writer can be started again, or twice, and no row is doubled.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::commit::PreparedWrite;
use super::transaction::{NewFiles, Transaction};
use crate::catalog::folders::{Claim, Scratch};
use crate::error::invalid;
use crate::{DataFile, Result, Snapshot, Table, Warehouse, WriteMode};

/// A folder in the warehouse for the drafts of one write. Dropping it removes them.
pub struct Drafts(Scratch);

impl Drafts {
    /// Makes the folder.
    pub fn new(warehouse: &Warehouse) -> Result<Self> {
        Scratch::new(warehouse.engine(), warehouse.path()).map(Self)
    }

    /// The name by which writers find it.
    pub fn name(&self) -> String {
        self.0.claim.name()
    }
}

impl Snapshot {
    /// Makes an empty table like this one among the named [`Drafts`], and gives its name there.
    pub fn draft(&self, drafts: &str) -> Result<(String, Table)> {
        let (table, warehouse) = (self.table(), self.table().warehouse());
        let claim = Claim::new(table.engine().disk(), &within(warehouse.path(), drafts)?)?;
        // In a warehouse of its own, its commit cleans up nothing of the real one.
        let draft =
            Table::new(&warehouse.at(&claim.path), table.name().clone(), claim.path.join(DRAFT));
        draft.initialise(claim.id, self.definition().clone())?;
        Ok((claim.name(), draft))
    }

    /// Moves the files of some drafts into the table's folder, ready for one commit.
    pub fn adopt(
        &self,
        mode: WriteMode,
        drafts: &Drafts,
        names: &[String],
    ) -> Result<PreparedWrite> {
        let (table, mut transaction) = (self.table(), Transaction::begin(self.clone())?);
        let (mut files, mut taken) = (NewFiles::new(), HashMap::new());
        for name in names {
            let folder = within(drafts.0.path(), name)?.join(DRAFT);
            let draft = Table::new(table.warehouse(), table.name().clone(), folder).snapshot()?;
            for (partition, drafted) in draft.partitions() {
                for file in drafted {
                    // A file is named by its bucket and write, so a bucket's next needs another write.
                    let earlier = taken.entry((partition.clone(), file.bucket)).or_insert(0);
                    let adopted =
                        DataFile { write: transaction.write_id(*earlier)?, ..file.clone() };
                    *earlier += 1;
                    let from = draft.folder(partition).join(file.name());
                    transaction.move_in(&from, &self.folder(partition).join(adopted.name()))?;
                    files.entry(partition.clone()).or_default().push(adopted);
                }
            }
        }
        let folders = Vec::from_iter(files.keys().map(|partition| self.folder(partition)));
        transaction.sync(folders.iter().map(PathBuf::as_path))?;
        Ok(PreparedWrite { mode, files, transaction })
    }
}

/// A draft's folder, within the claim that makes its name unique.
const DRAFT: &str = "draft";

/// Names come from other processes, so one must not lead anywhere else.
fn within(parent: &Path, name: &str) -> Result<PathBuf> {
    if Claim::id_in_name(name).is_none() {
        invalid!("`{name}` names no folder of drafts in the warehouse");
    }
    Ok(parent.join(name))
}
