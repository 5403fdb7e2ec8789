//! Values as Hive prints, parses and converts them, a whole array at a time.

mod calendar;
mod convert;
mod digits;
mod guess;
mod misfit;
mod number;
mod parse;
mod print;
mod spelling;
#[cfg(test)]
pub(crate) mod tests;
mod type_names;

pub use convert::convert;
pub use guess::Guess;
pub use misfit::Misfit;
pub(crate) use misfit::shown;
pub use parse::{Rules, parse, parse_value};
pub use print::Printer;
pub use spelling::Spelling;
pub use type_names::with_hive_types;
