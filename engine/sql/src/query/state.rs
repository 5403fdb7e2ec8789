//! DataFusion's session, which is built for the first statement that needs it and then reused.

use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, SessionStateDefaults, TaskContext};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::prelude::SessionConfig;
use tenon_storage::Engine;

use super::names::CURRENT_DATABASE;
use super::scalars::Scalars;
use super::{Planner, resources};
use crate::plan::{self, PlanContext};
use crate::session::Context;
use crate::settings::NULLS_LAST;
use crate::{Result, hive};

pub struct LazyState {
    engine: Engine,
    built: Option<State>,
}

pub(super) struct State {
    pub session: SessionState,
    pub type_planner: Option<Arc<dyn TypePlanner>>,
    scalars: OnceLock<Scalars>,
}

impl LazyState {
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), built: None }
    }

    /// A planner for one statement, under the settings as they are now.
    pub fn planner<'a>(&'a mut self, context: &'a Context<'a>) -> Result<Planner<'a>> {
        self.planner_at(context, Utc::now())
    }

    /// The same, for a statement that began at another time.
    pub fn planner_at<'a>(
        &'a mut self,
        context: &'a Context<'a>,
        started: DateTime<Utc>,
    ) -> Result<Planner<'a>> {
        let state = self.get()?;
        let config = state.session.config_mut();
        let nulls = if context.settings.is_on(&NULLS_LAST) { "nulls_max" } else { "nulls_min" };
        // Changing any option copies them all.
        if config.options().sql_parser.default_null_ordering != nulls {
            config.options_mut().sql_parser.default_null_ordering = nulls.into();
        }
        let engine = context.activity.engine().clone();
        let settings = context.settings.for_planning();
        config.set_extension(Arc::new(PlanContext { engine, settings }));
        state.session.mark_start_execution();
        state.session.execution_props_mut().query_execution_start_time = Some(started);
        Ok(Planner::new(context, state))
    }

    pub fn function_names(&mut self) -> Vec<String> {
        self.get().map(|state| state.function_names()).unwrap_or_default()
    }

    /// A function's form and purpose, if it is one that DataFusion documents.
    pub fn function_summary(&mut self, name: &str) -> Option<String> {
        let state = self.get().ok()?;
        let session = &state.session;
        let documented =
            match (state.scalars().plain.get(name), session.aggregate_functions().get(name)) {
                (Some(scalar), _) => scalar.documentation(),
                (_, Some(aggregate)) => aggregate.documentation(),
                _ => session.window_functions().get(name)?.documentation(),
            }?;
        let summary = format!("{} - {}", documented.syntax_example, documented.description);
        Some(Vec::from_iter(summary.split_whitespace()).join(" "))
    }

    fn get(&mut self) -> Result<&mut State> {
        Ok(match &mut self.built {
            Some(state) => state,
            missing => missing.insert(State::new(&self.engine)?),
        })
    }
}

impl State {
    /// Leaves out DataFusion's catalogs, file formats and table factories.
    fn new(engine: &Engine) -> Result<Self> {
        let mut config = SessionConfig::new()
            .with_target_partitions(engine.threads())
            .with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        options.sql_parser.collect_spans = true;
        // Which sorts matter is decided in `order`.
        options.sql_parser.enable_subquery_sort_elimination = false;
        let for_merging = &mut options.execution.sort_spill_reservation_bytes;
        *for_merging = (*for_merging).min(engine.memory().capacity() / 16 / engine.threads());

        let builder = SessionStateBuilder::new()
            .with_session_id(String::new())
            .with_config(config)
            .with_runtime_env(resources::runtime_of(engine)?)
            .with_expr_planners(SessionStateDefaults::default_expr_planners())
            .with_aggregate_functions(SessionStateDefaults::default_aggregate_functions())
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .with_table_function_list(SessionStateDefaults::default_table_functions());
        let mut builder = hive::configure(plan::configure(builder));
        let type_planner = builder.type_planner().clone();
        Ok(Self { type_planner, session: builder.build(), scalars: OnceLock::new() })
    }

    fn scalars(&self) -> &Scalars {
        self.scalars.get_or_init(|| Scalars::new(self.session.config_options()))
    }

    /// The scalar functions, unless the name is an aggregate's. DataFusion looks among them first.
    pub fn scalars_for(&self, name: &str) -> Option<&Scalars> {
        (!self.session.aggregate_functions().contains_key(name)).then(|| self.scalars())
    }

    /// The names of all functions, in order.
    pub fn function_names(&self) -> Vec<String> {
        let session = &self.session;
        let mut names: Vec<String> = (self.scalars().names())
            .chain(session.aggregate_functions().keys())
            .chain(session.window_functions().keys())
            .chain(session.table_functions().keys())
            .cloned()
            .chain([CURRENT_DATABASE.into()])
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

/// What a running plan needs. Its functions are bound already, so no registry is copied.
pub fn task_context(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Arc<TaskContext> {
    let (scalar, higher_order, aggregate, window) = Default::default();
    Arc::new(TaskContext::new(
        None,
        String::new(),
        config,
        scalar,
        higher_order,
        aggregate,
        window,
        runtime,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_aggregate_hides_a_scalar_function() {
        let folder = tempfile::tempdir().unwrap();
        let session = crate::Session::open(folder.path(), Default::default()).unwrap();
        let state = State::new(session.engine()).unwrap();
        assert!(state.scalars_for("count").is_none() && state.scalars.get().is_none());
        let hidden = state.scalars().names().find(|name| state.scalars_for(name).is_none());
        assert_eq!(hidden, None);
    }
}
