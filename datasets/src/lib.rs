//! Seeded generators of Tenon's benchmark tables.
//!
//! Every value is a function of the seed and the row's number, in integer arithmetic. So any range
//! of rows can be made by itself, on any thread and any machine, and is always the same.
//!
//! ```
//! use tenon_datasets::{Keys, Table, Users};
//!
//! let users = Users::new(Keys::Sparse, 10_000, 1).unwrap();
//! assert_eq!(users.rows(Table::Small), 8_000);
//! assert_eq!(users.batch(Table::Big, 100..200).num_rows(), 100);
//! assert_eq!(users.answers().pairs, 7_600);
//! ```

mod answers;
mod ids;
mod random;
#[cfg(test)]
mod tests;
mod text;
mod traffic;
mod users;

pub use answers::Answers;
pub use ids::Keys;
pub use traffic::{Counting, Traffic};
pub use users::{Table, Users};
