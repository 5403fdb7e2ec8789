//! Statements that only tell: DESC, SHOW, EXPLAIN, ANALYZE and ADVISE; and checks of files.

mod advise;
mod check;
mod declaration;
mod describe;
mod explain;
mod file;
mod show;
mod size;

pub use self::advise::advise;
pub use self::check::{Checked, check};
pub use self::declaration::layout_clause;
pub use self::describe::{describe, describe_database, describe_function};
pub use self::explain::explain;
pub use self::file::inspect_file;
pub use self::show::show;
pub use self::size::analyze;
