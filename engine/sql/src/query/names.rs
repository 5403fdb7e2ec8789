//! What the names in a query mean: tables, views, files and functions.

use std::collections::hash_map;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{TableFunctionArgs, TableProvider};
use datafusion::common::{DFSchema, Result, ScalarValue, TableReference};
use datafusion::config::ConfigOptions;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::planner::{
    ContextProvider, ExprPlanner, RelationPlanner, TypePlanner,
};
use datafusion::logical_expr::{
    AggregateUDF, ColumnarValue, Expr, HigherOrderUDF, LogicalPlan, LogicalPlanBuilder, ScalarUDF,
    TableSource, Volatility, WindowUDF, create_udf,
};
use datafusion::sql::planner::SqlToRel;
use datafusion::sql::sqlparser::ast;
use tenon_hiveql::BY_PATH;
use tenon_storage::TableName;

use super::Planner;
use crate::catalog::{Entry, Kind, View};
use crate::diagnose::{planning_error, unknown};
use crate::error::invalid;
use crate::external::{ExternalTable, FilesByPath};
use crate::files::local_path;
use crate::plan::StoredTable;
use crate::settings::LENIENT;
use crate::{Error, hive};

pub const CURRENT_DATABASE: &str = "current_database";

/// How many views may lie one within another.
const VIEW_DEPTH_MAX: usize = 100;

/// The names that one query's text can use.
pub(super) struct Names<'a> {
    pub planner: &'a Planner<'a>,
    /// Where a table with no database is looked up.
    pub database: &'a str,
    /// The views whose text this is part of, outermost first.
    pub views: Vec<TableName>,
    pub relation_planners: &'a [Arc<dyn RelationPlanner>],
}

impl Names<'_> {
    /// Plans a query, with Hive's types.
    pub fn plan(&self, query: Box<ast::Query>) -> Result<LogicalPlan, Error> {
        let planned = SqlToRel::new(self).sql_statement_to_plan(ast::Statement::Query(query));
        let functions = || self.planner.state.function_names();
        planned.and_then(hive::resolve).map_err(|error| planning_error(&error, functions))
    }

    fn table(&self, reference: &TableReference) -> Result<Arc<dyn TableProvider>, Error> {
        if reference.catalog().is_some() {
            invalid!("{reference} has too many parts: a table's name is database.table");
        }
        if reference.schema() == Some(BY_PATH) {
            return self.files(reference.table());
        }
        let name = TableName::new(reference.schema().unwrap_or(self.database), reference.table());
        if let Some(provider) = self.planner.providers.borrow().get(&name) {
            return Ok(provider.clone());
        }
        let entry = self.planner.entry(&name)?;
        if entry.is_temporary && !self.views.is_empty() {
            invalid!("a view cannot read the temporary table {name}");
        }
        let lenient = self.planner.context.settings.is_on(&LENIENT);
        let provider: Arc<dyn TableProvider> = match &entry.details.kind {
            Kind::Stored => Arc::new(StoredTable::new(entry.snapshot.clone())),
            Kind::Folder(_) => {
                self.planner.allow_files(&name)?;
                Arc::new(ExternalTable::open(&entry, lenient)?)
            }
            Kind::View(view) => {
                let plan = self.expand(&entry, view);
                let plan = plan.map_err(|error| error.within(format_args!("in view {name}")))?;
                Arc::new(ViewTable::new(plan, None))
            }
        };
        self.planner.providers.borrow_mut().insert(name, provider.clone());
        Ok(provider)
    }

    fn files(&self, path: &str) -> Result<Arc<dyn TableProvider>, Error> {
        self.planner.allow_files(path)?;
        if !self.views.is_empty() && local_path(path)?.is_relative() {
            invalid!("a view is read from any folder, so give it the absolute path of {path}");
        }
        let (name, context) =
            (TableName { database: BY_PATH.into(), table: path.into() }, self.planner.context);
        Ok(match self.planner.providers.borrow_mut().entry(name) {
            hash_map::Entry::Occupied(known) => known.get().clone(),
            hash_map::Entry::Vacant(new) => {
                let lenient = context.settings.is_on(&LENIENT);
                let files = FilesByPath::open(path, lenient, context.activity.engine())?;
                new.insert(Arc::new(files)).clone()
            }
        })
    }

    fn expand(&self, entry: &Entry, view: &View) -> Result<LogicalPlan, Error> {
        if self.views.contains(&entry.name) {
            invalid!("a view cannot read itself");
        }
        if self.views.len() == VIEW_DEPTH_MAX {
            invalid!("views nest more than {VIEW_DEPTH_MAX} deep; store one of them as a table");
        }
        let views = self.views.iter().chain([&entry.name]).cloned().collect();
        let within = Names { database: &view.database, views, ..*self };
        let plan = within.plan(tenon_hiveql::parse_view(&view.text)?.ast)?;
        let mut columns = Vec::new();
        for (output, column) in view.outputs.iter().zip(&entry.definition().columns) {
            let Some(found) = plan.schema().iter().find(|(_, field)| field.name() == output) else {
                invalid!("its query no longer has a column {output}; redefine it with ALTER VIEW");
            };
            columns.push(Expr::from(found).alias(&column.name));
        }
        Ok(LogicalPlanBuilder::from(plan).project(columns)?.build()?)
    }

    fn current_database(&self) -> ScalarUDF {
        let name = ScalarValue::Utf8View(Some(self.planner.context.catalog.database().into()));
        let give = Arc::new(move |_: &[ColumnarValue]| Ok(name.clone().into()));
        create_udf(CURRENT_DATABASE, Vec::new(), DataType::Utf8View, Volatility::Stable, give)
    }
}

impl ContextProvider for Names<'_> {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(self.table(&name)?))
    }

    fn get_table_function_source(
        &self,
        name: &str,
        arguments: Vec<Expr>,
    ) -> Result<Arc<dyn TableSource>> {
        let session = &self.planner.state.session;
        let known = || Vec::from_iter(session.table_functions().keys());
        let function = session.table_functions().get(name);
        let function = function.ok_or_else(|| unknown("table function", name, &known()))?;
        // These functions take only literals, and their integers are BIGINT.
        let (simplifier, no_columns) = (self.planner.simplifier(), DFSchema::empty());
        let literal =
            |argument| match simplifier.simplify(simplifier.coerce(argument, &no_columns)?)? {
                Expr::Literal(value, _) if value.data_type().is_integer() => {
                    Ok(Expr::Literal(value.cast_to(&DataType::Int64)?, None))
                }
                other => Ok(other),
            };
        let arguments: Vec<Expr> = arguments.into_iter().map(literal).collect::<Result<_>>()?;
        let table = function
            .create_table_provider_with_args(TableFunctionArgs::new(&arguments, session))?;
        Ok(provider_as_source(table))
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(name, schema))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.planner.state.session.expr_planners()
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        self.relation_planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        self.planner.state.type_planner.clone()
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        match name {
            CURRENT_DATABASE => Some(Arc::new(self.current_database())),
            _ => self.planner.state.scalars_for(name)?.plain.get(name).cloned(),
        }
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.planner.state.scalars_for(name)?.higher_order.get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.planner.state.session.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.planner.state.session.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.planner.state.session.config_options()
    }

    // DataFusion uses these four lists only for a suggestion, which `planning_error` replaces.
    fn udf_names(&self) -> Vec<String> {
        vec![CURRENT_DATABASE.into()]
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.udf_names()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.udf_names()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.udf_names()
    }
}
