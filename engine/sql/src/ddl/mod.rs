//! Creating, changing, dropping and restoring databases, tables, partitions and views.

mod alter;
mod create;
mod database;
mod drop;
mod partitions;
mod properties;
mod trash;
mod view;

pub use self::alter::alter_table;
pub use self::create::{NewTable, create_table};
pub use self::database::{DatabaseDetails, create_database, drop_database};
pub use self::drop::{drop_table, drop_view, truncate};
pub use self::partitions::{existing, repair};
pub use self::trash::{purge_trash, restore};
pub use self::view::{alter_view, create_view};
