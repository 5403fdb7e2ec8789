//! Telling another process that shares the warehouse which snapshot to read.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folders::if_present;
use super::manifest::Manifest;
use crate::error::{At, invalid};
use crate::{Error, Result, Snapshot, Table, TableName, Warehouse};

/// Names a snapshot, wherever its warehouse is mounted. It keeps no file by itself: the snapshot
/// that it came from must outlive all reading.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    database: String,
    table: String,
    /// Relative to the warehouse.
    folder: PathBuf,
    version: u64,
    checksum: u32,
}

impl Snapshot {
    /// Names this snapshot, unless its table lies outside the warehouse's folder.
    pub fn pin(&self) -> Option<Pin> {
        let (table, manifest) = (self.table(), self.manifest());
        let TableName { database, table: name } = table.name().clone();
        Some(Pin {
            database,
            table: name,
            folder: table.warehouse().place_of(table.path()).ok()??,
            version: manifest.version,
            checksum: checksum(manifest),
        })
    }
}

impl Warehouse {
    /// The snapshot that a pin names. A folder outside this warehouse is refused.
    pub fn pinned(&self, pin: &Pin) -> Result<Snapshot> {
        let (name, root) = (TableName::new(&pin.database, &pin.table), self.path().display());
        let missing = || {
            Error::Conflict(format!(
                "{root} has no table {name} as the statement saw it. Either the table has been \
                 dropped or renamed, or this is another warehouse"
            ))
        };
        let (disk, path) = (self.engine().disk(), self.path().join(&pin.folder));
        if if_present(self.place_of(&path)).at(&path)?.ok_or_else(missing)?.is_none() {
            invalid!("{} is outside the warehouse {root}", pin.folder.display());
        }
        let folder = disk.open_folder(&path).at(&path)?;
        let table = Table::new(self, name.clone(), path);
        // A commit gives a manifest its second name before it takes the first away.
        for path in [table.manifest_path(), table.retired_path(pin.version)] {
            let Some(bytes) = if_present(disk.read(&path)).at(&path)? else { continue };
            let manifest = Manifest::decode(&bytes).at(&path)?;
            if (manifest.version, checksum(&manifest)) == (pin.version, pin.checksum) {
                return Ok(Snapshot::new(&table, manifest, folder, None));
            }
        }
        Err(missing())
    }

    /// Where a folder is within the warehouse, once links are followed.
    fn place_of(&self, folder: &Path) -> std::io::Result<Option<PathBuf>> {
        let (root, real) = (self.path().canonicalize()?, folder.canonicalize()?);
        Ok(real.strip_prefix(root).ok().map(Into::into))
    }
}

fn checksum(manifest: &Manifest) -> u32 {
    crc32fast::hash(&manifest.encode())
}
