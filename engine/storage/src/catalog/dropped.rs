//! The warehouse's trash: the folders of dropped tables, and the end of every trash's day.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::folders::{Scratch, WriteId, create_all, move_durably, names_in};
use super::name::check_name;
use crate::disk::LockMode;
use crate::error::{At, invalid};
use crate::{Disposal, Error, Result, Size, Table, TableName, Trashed, Warehouse};

const TRASH: &str = ".trash";
const TRASH_TIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Starts the name of an empty file, which says that a table put rows in its trash by some time.
const REMINDER_PREFIX: &str = "rows.";
/// Acting on a reminder reads every manifest, so there is at most one for each hour.
const REMINDER_SECONDS: u64 = 60 * 60;

struct Dropped {
    table: Table,
    time: SystemTime,
}

impl Warehouse {
    /// Removes a table. Unless it has no rows, that ends the trash of earlier ones of its name.
    pub fn drop_table(&self, name: impl Into<TableName>, disposal: Disposal) -> Result<()> {
        let (disk, table) = (self.engine().disk(), self.table(name)?);
        let mut discarded = Vec::new();
        {
            let (_names, lock) = (self.lock_names()?, table.lock_folder(LockMode::Exclusive)?);
            // Dropping is how one is rid of a table that cannot be read.
            let manifest = match table.newest() {
                Err(Error::Damaged { .. } | Error::Unsupported(_)) => None,
                read => Some(read?),
            };
            let purges = disposal == Disposal::Purge
                || manifest.as_ref().is_some_and(|manifest| manifest.definition.purges());
            let earlier = self.dropped_as(table.name())?;
            self.engine().check_cancelled()?;
            if purges {
                discarded.push(Scratch::adopt(self.engine(), self.path(), table.path(), lock)?);
            } else {
                // The latest drop sorts last, even if the clock has been put back.
                let next = earlier.last().map(|last| last.time + Duration::from_nanos(1));
                let id = WriteId::at(disk.now().max(next.unwrap_or(UNIX_EPOCH)));
                let folder = self.trash_path().join(&table.name().database);
                create_all(disk, &folder)?;
                // A drop that died may have made these folders, and not synced them.
                [self.path(), &self.trash_path()]
                    .into_iter()
                    .try_for_each(|path| disk.sync(path).at(path))?;
                let name = format!("{}.{id}", table.name().table);
                move_durably(disk, table.path(), &folder.join(name))?;
            }
            if purges || manifest.is_some_and(|manifest| manifest.has_rows()) {
                discarded.extend(earlier.iter().flat_map(|old| self.discard(old.table.path())));
            }
        }
        drop(discarded);
        self.sweep();
        Ok(())
    }

    /// Brings back the table that was last dropped under a name, as `to`. If its database was
    /// dropped too, that is created.
    pub fn restore_table(
        &self,
        name: impl Into<TableName>,
        to: impl Into<TableName>,
    ) -> Result<Table> {
        let (name, to) = (name.into(), to.into());
        let Some(dropped) = self.dropped_as(&name)?.pop() else {
            invalid!("there is no dropped table {name} in the trash");
        };
        if to.database == name.database && !self.has_database(&to.database)? {
            self.create_database(&to.database)?;
        }
        let to = self.handle(to)?;
        self.move_table(&dropped.table, &to).map(|()| to)
    }

    /// All that can be restored, by table and then by time.
    pub fn trash(&self) -> Result<Vec<Trashed>> {
        let dropped = self.dropped()?.into_iter().map(|Dropped { table, time }| Trashed {
            size: table.newest().ok().map(|last| Size::of(last.partitions.values().flatten())),
            table: table.name().clone(),
            is_dropped: true,
            time,
        });
        let own = self.all_tables()?.into_iter().filter_map(|table| table.trash().ok()?);
        let mut all = Vec::from_iter(dropped.chain(own));
        all.sort_by_key(|trashed| (trashed.table.clone(), trashed.time));
        Ok(all)
    }

    /// Deletes the chosen part of the trash.
    pub fn empty_trash(&self, chosen: impl Fn(&TableName, SystemTime) -> bool) -> Result<()> {
        // These go first, since that takes no room on a full disk.
        self.delete_dropped(&chosen)?;
        self.empty_tables(&chosen)
    }

    fn delete_dropped(&self, chosen: impl Fn(&TableName, SystemTime) -> bool) -> Result<()> {
        let is_chosen = |dropped: &Dropped| chosen(dropped.table.name(), dropped.time);
        if self.dropped()?.iter().any(is_chosen) {
            let _names = self.lock_names()?;
            for dropped in self.dropped()?.into_iter().filter(is_chosen) {
                self.discard(dropped.table.path())?;
            }
        }
        Ok(())
    }

    fn empty_tables(&self, chosen: impl Fn(&TableName, SystemTime) -> bool) -> Result<()> {
        let empty = |table: &Table| {
            let is_chosen = |time| chosen(table.name(), time);
            if !table.trash().is_ok_and(|trash| trash.is_some_and(|trash| is_chosen(trash.time))) {
                return Ok(());
            }
            let taken =
                table.commit_alone(|newest| Ok(newest.trash.take_if(|t| is_chosen(t.time))));
            taken.map(drop)
        };
        // One table that cannot be written is no reason to spare the others.
        Vec::from_iter(self.all_tables()?.iter().map(empty)).into_iter().collect()
    }

    pub(super) fn expire_trash(&self) -> Result<()> {
        let (disk, folder) = (self.engine().disk(), self.trash_path());
        let has_expired = |_: &TableName, time| self.has_expired(time);
        self.delete_dropped(has_expired)?;
        let mut due = names_in(disk, &folder)?;
        due.retain(|name| {
            let id = name.strip_prefix(REMINDER_PREFIX).and_then(|id| id.parse().ok());
            id.is_some_and(|id: WriteId| self.has_expired(id.time()))
        });
        if !due.is_empty() {
            let _ = self.empty_tables(has_expired);
            self.engine().check_cancelled()?;
        }
        due.iter().try_for_each(|name| disk.remove(&folder.join(name)).at(&folder))
    }

    /// Has a later write to any table empty a trash of this time. Failing that, one to its own does.
    pub(super) fn remind_of_trash(&self, time: SystemTime) {
        let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() + 1;
        let hour = UNIX_EPOCH + Duration::from_secs(seconds.next_multiple_of(REMINDER_SECONDS));
        let (disk, folder) = (self.engine().disk(), self.trash_path());
        let _ = disk.create_dir(&folder);
        let _ = disk.create(&folder.join(format!("{REMINDER_PREFIX}{}", WriteId::at(hour))), &[]);
    }

    pub(super) fn has_expired(&self, time: SystemTime) -> bool {
        self.engine().disk().now().duration_since(time).is_ok_and(|age| age > TRASH_TIME)
    }

    fn dropped(&self) -> Result<Vec<Dropped>> {
        let mut all = Vec::new();
        for name in names_in(self.engine().disk(), &self.trash_path())? {
            if !name.starts_with(REMINDER_PREFIX) {
                all.extend(self.dropped_from(&name)?);
            }
        }
        Ok(all)
    }

    /// The dropped tables of one name, oldest first.
    fn dropped_as(&self, name: &TableName) -> Result<Vec<Dropped>> {
        let mut all = self.dropped_from(check_name(&name.database, "database")?)?;
        all.retain(|dropped| dropped.table.name() == name);
        all.sort_by_key(|dropped| dropped.time);
        Ok(all)
    }

    fn dropped_from(&self, database: &str) -> Result<Vec<Dropped>> {
        let folder = self.trash_path().join(database);
        let dropped = |name: &String| {
            let (table, id) = name.split_once('.')?;
            let table = Table::new(self, TableName::new(database, table), folder.join(name));
            Some(Dropped { table, time: id.parse().map(WriteId::time).ok()? })
        };
        Ok(names_in(self.engine().disk(), &folder)?.iter().filter_map(dropped).collect())
    }

    fn trash_path(&self) -> PathBuf {
        self.path().join(TRASH)
    }
}
