//! The scalar functions. Making them is a fifth of the command's start, so a query that calls
//! none does without.

use std::collections::HashMap;
use std::iter::once;
use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{HigherOrderUDF, ScalarUDF};

use crate::hive;

/// Each function under each of its names.
pub(super) struct Scalars {
    pub plain: HashMap<String, Arc<ScalarUDF>>,
    pub higher_order: HashMap<String, Arc<HigherOrderUDF>>,
}

impl Scalars {
    /// Hive's, and DataFusion's under the names that Hive does not use.
    pub fn new(options: &ConfigOptions) -> Self {
        let configured = |function: Arc<ScalarUDF>| {
            function.inner().with_updated_config(options).map_or(function, Arc::new)
        };
        let datafusions =
            SessionStateDefaults::default_scalar_functions().into_iter().map(configured);
        let higher_order = SessionStateDefaults::default_higher_order_functions();
        Self {
            plain: by_name(datafusions.chain(hive::scalar_functions()), |f| {
                (f.name(), f.aliases())
            }),
            higher_order: by_name(higher_order, |f| (f.name(), f.aliases())),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.plain.keys().chain(self.higher_order.keys())
    }
}

/// A later function takes a name from an earlier one.
fn by_name<F>(
    functions: impl IntoIterator<Item = Arc<F>>,
    names: fn(&F) -> (&str, &[String]),
) -> HashMap<String, Arc<F>> {
    let mut known = HashMap::new();
    for function in functions {
        let (name, aliases) = names(&function);
        let names = once(name.to_owned()).chain(aliases.iter().cloned());
        known.extend(names.map(|name| (name, function.clone())));
    }
    known
}
