//! Hive's scalar functions, by subject. One that is not here is DataFusion's.

mod arrays;
mod conditions;
mod date_pattern;
mod dates;
mod encodings;
mod json;
mod math;
mod patterns;
mod rounding;
mod strings;

use std::sync::Arc;

use datafusion::logical_expr::ScalarUDF;

pub use self::conditions::{coalesce, is_coalesce, named_cast};
pub use self::math::SEEDED_RAND;
pub use self::strings::{concat, substr};
use super::function::Function;

pub fn all() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let subjects = [
        arrays::all(),
        conditions::all(),
        dates::all(),
        encodings::all(),
        json::all(),
        math::all(),
        patterns::all(),
        rounding::all(),
        strings::all(),
    ];
    subjects.into_iter().flatten().flat_map(Function::under_each_name)
}
