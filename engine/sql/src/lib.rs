//! HiveQL over Tenon's tables, planned on DataFusion.
//!
//! A [`Session`] runs the statements of a script one at a time, as Hive's command line does.
//! [`with_planner`] and [`Database`] bring the tables to a DataFusion context of your own instead.
//!
//! ```
//! use futures::TryStreamExt;
//! use tenon_sql::{Outcome, Printer, Session};
//!
//! # #[tokio::main] async fn main() -> tenon_sql::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let mut session = Session::open(folder.path(), Default::default())?;
//! for statement in tenon_hiveql::split("SET hivevar:n = 6; SELECT ${n} * 7 AS answer") {
//!     if let Outcome::Rows(mut rows) = session.run(statement).await? {
//!         assert_eq!(rows.headings(), ["answer"]);
//!         let batch = rows.try_next().await?.expect("there is a row");
//!         assert_eq!(Printer::new(batch.column(0), rows.schema().field(0))?.text(0), "42");
//!     }
//! }
//! # Ok(()) }
//! ```

mod catalog;
pub mod cluster;
mod ddl;
mod diagnose;
mod embed;
mod error;
mod external;
mod files;
mod hive;
mod inspect;
mod plan;
mod query;
mod session;
mod settings;
mod write;

pub use embed::{Database, with_planner};
pub use error::{Error, Result};
pub use files::is_panic_handled;
pub use inspect::Checked;
pub use session::{Control, Outcome, Progress, Report, Rows, Session, Written};
pub use tenon_text::Printer;
