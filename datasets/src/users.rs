//! The experiment's two tables, which are overlapping stretches of one list of users.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringViewBuilder, new_null_array};
use arrow::datatypes::DataType;

use crate::ids::{Ids, Keys};
use crate::random::Draws;
use crate::text::{Calendar, LAST_SECOND, NAMES, TIME_BYTES, spell_name};

/// One user in this many has another name in the small table.
const USERS_PER_RENAME: u64 = 20;

/// One of the two tables. Both are `(id INT, name STRING, date_time STRING)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// 80% as many rows as the big one, with `date_time` NULL. So that a wrong join cannot pass,
    /// 5% of its users are not in the big table and 5% go by another name.
    Small,
    /// Its latest `date_time` belongs to a user whom the small table lacks.
    Big,
}

/// A generator of both tables.
#[derive(Clone, Debug)]
pub struct Users {
    small: Range<u64>,
    big: Range<u64>,
    pub(crate) ids: Ids,
    pub(crate) calendar: Calendar,
    names: Draws,
    renames: Draws,
    times: Draws,
}

impl Users {
    /// The sizes that the big table can have: room for the hot ids, and no more than fit an INT.
    pub const BIG_ROWS: RangeInclusive<u64> = 1_000..=1_000_000_000;

    /// Tables of which the big one has this many rows, if that is within [`Self::BIG_ROWS`] and
    /// leaves room for the copies of hot ids.
    pub fn new(keys: Keys, big_rows: u64, seed: u64) -> Option<Self> {
        let users = Self::BIG_ROWS.contains(&big_rows).then(|| big_rows + big_rows / 25)?;
        Some(Self {
            small: users - big_rows * 4 / 5..users,
            big: 0..big_rows,
            ids: Ids::new(keys, users, seed)?,
            calendar: Calendar::new(),
            names: Draws::new(seed, 4),
            renames: Draws::new(seed, 5),
            times: Draws::new(seed, 6),
        })
    }

    /// How many rows a table has.
    pub fn rows(&self, table: Table) -> u64 {
        self.users(table).end - self.users(table).start
    }

    /// Those of these rows that a table has, with strings as views. The range should be a batch's
    /// worth, and must be under 100 million rows.
    pub fn batch(&self, table: Table, rows: Range<u64>) -> RecordBatch {
        let user = |row: u64| self.users(table).start + row.min(self.rows(table));
        let users = user(rows.start)..user(rows.end);
        let ids: Int32Array = users.clone().map(|user| self.ids.of(user)).collect();
        let length = ids.len();

        let (mut names, mut name) = (StringViewBuilder::with_capacity(length), String::new());
        for user in users.clone() {
            self.spell_name(table, user, &mut name);
            names.append_value(&name);
        }
        let times = match table {
            Table::Small => new_null_array(&DataType::Utf8View, length),
            Table::Big => self.times(users, length),
        };
        RecordBatch::try_from_iter_with_nullable([
            ("id", Arc::new(ids) as ArrayRef, true),
            ("name", Arc::new(names.finish()), true),
            ("date_time", times, true),
        ])
        .expect("the columns are equally long")
    }

    fn times(&self, users: Range<u64>, length: usize) -> ArrayRef {
        let bytes = u32::try_from(length.max(1) * TIME_BYTES).expect("a batch is under 4 GiB");
        let mut times = StringViewBuilder::with_capacity(length).with_fixed_block_size(bytes);
        for user in users {
            self.calendar.spell(self.second(user), |time| times.append_value(time));
        }
        Arc::new(times.finish())
    }

    pub(crate) fn users(&self, table: Table) -> &Range<u64> {
        match table {
            Table::Small => &self.small,
            Table::Big => &self.big,
        }
    }

    pub(crate) fn spell_name(&self, table: Table, user: u64, text: &mut String) {
        let changed = table == Table::Small && self.is_renamed(user);
        spell_name(self.names.below(user, NAMES), changed, text);
    }

    pub(crate) fn is_renamed(&self, user: u64) -> bool {
        self.renames.below(user, USERS_PER_RENAME) == 0
    }

    /// A user's `date_time`, in seconds from the calendar's start.
    pub(crate) fn second(&self, user: u64) -> u64 {
        if user == 0 { LAST_SECOND } else { self.times.below(user, LAST_SECOND) }
    }
}
