//! From logical plans to flows. Each step is told which columns are needed, and gives only those.

mod condition;
mod deal;
mod join;
mod union;

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, ExprSchemable, Filter, LogicalPlan, SortExpr, TableScan};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use tenon_join::Shape;
use tenon_storage::{Arrangement, Counters, Predicate, Projected, Scan};

use super::claim::is_source;
use super::exec::{FlowExec, Output};
use super::explain::readable;
use super::expression::{Compiler, bare_column, columns_of};
use super::finish::{Finish, Rows};
use super::flow::{Flow, Node, ScanNode};
use super::last_rows::LastRows;
use super::table::Scanned;
use super::{Across, PlanContext, estimated_rows};

/// What is assumed of an input whose size DataFusion cannot estimate. Running it tells the truth.
const UNKNOWN_ROWS: u64 = 1 << 20;
const COLUMN_BYTES: u64 = 16;

/// The ORDER BY and the LIMIT that stand above a plan, if any do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct WantedOrder {
    pub keys: Vec<SortExpr>,
    pub limit: Option<usize>,
}

pub(super) struct Lowering<'a> {
    pub context: Arc<PlanContext>,
    pub compiler: Compiler<'a>,
    /// How many partitions DataFusion shuffles rows into.
    pub partitions: usize,
    /// DataFusion's plans for the inputs, and then any flows that have been set apart.
    children: Vec<Arc<dyn ExecutionPlan>>,
    children_used: usize,
    /// Outer joins of which a filter above keeps only the rows with no match.
    anti_joins: Vec<*const LogicalPlan>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        session: &'a dyn Session,
        planning: &'a PhysicalPlanningContext,
        children: &[Arc<dyn ExecutionPlan>],
    ) -> Result<Self> {
        let compiler = Compiler { properties: session.execution_props(), planning };
        Ok(Self {
            context: PlanContext::of(session.config())?,
            compiler,
            partitions: session.config().target_partitions(),
            children: children.to_vec(),
            children_used: 0,
            anti_joins: Vec::new(),
        })
    }

    /// The operator that gives a plan's rows, in the wanted order if they are stored in it.
    pub fn rows(
        &mut self,
        plan: &LogicalPlan,
        wanted: &WantedOrder,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = plan.schema().inner().clone();
        let flow = self.lower(plan, &Vec::from_iter(0..schema.fields().len()))?;
        let keys: Vec<_> =
            wanted.keys.iter().map_while(|key| bare_column(&key.expr, plan.schema())).collect();
        let mut order = flow.shape.order_on(&keys);
        // DataFusion tells the two zeros apart when it sorts, and files do not.
        let agrees =
            order.iter().zip(keys.iter().zip(&wanted.keys)).all(|(stored, (column, wanted))| {
                (stored.columns[0], !stored.descending, !stored.descending)
                    == (*column, wanted.asc, wanted.nulls_first)
                    && !schema.field(*column).data_type().is_floating()
            });
        order.retain(|_| agrees);
        let promised = order.iter().map(|key| {
            let column = Column::new(schema.field(key.columns[0]).name(), key.columns[0]);
            PhysicalSortExpr::new(
                Arc::new(column),
                SortOptions::new(key.descending, !key.descending),
            )
        });
        let (rows, serial) = (Some(flow.shape.rows), is_plain_limit(plan));
        let output = Output { order: promised.collect(), serial, ..Output::new(&schema, rows) };
        let rows = Rows { schema, order };
        if let (Some(count), Some(column)) = (wanted.limit, keys.first())
            && LastRows::serve(&flow, *column, &wanted.keys[0])?
        {
            let serial = self.context.settings.cluster.is_some();
            return self.operator(flow, LastRows { count, rows }, Output { serial, ..output });
        }
        self.operator(flow, rows, output)
    }

    pub fn operator(
        &self,
        mut flow: Flow,
        finish: impl Finish + 'static,
        output: Output,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut children = Vec::new();
        flow.renumber_inputs(&mut |child| {
            children.push(self.children[child].clone());
            children.len() - 1
        });
        let (flow, finish, context) = (Arc::new(flow), Arc::new(finish), self.context.clone());
        Ok(Arc::new(FlowExec::new(flow, finish, output, context, children)?))
    }

    /// A flow of some of a plan's columns, in the order given.
    pub fn lower(&mut self, plan: &LogicalPlan, needed: &[usize]) -> Result<Flow> {
        match plan {
            _ if !is_source(plan) => self.input(needed),
            LogicalPlan::TableScan(scan) => self.scan(scan, needed, &[]),
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input, needed),
            LogicalPlan::Filter(filter) => self.filter(filter, needed),
            LogicalPlan::Projection(projection) => {
                let exprs: Vec<_> =
                    needed.iter().map(|column| projection.expr[*column].clone()).collect();
                self.project(&projection.input, &exprs)
            }
            LogicalPlan::Join(join) => self.join(plan, join, needed),
            LogicalPlan::Union(union) => self.union(union, needed),
            _ => internal_err!("{} is not a source", plan.display()),
        }
    }

    /// A flow of expressions over a plan's columns.
    pub fn project(&mut self, input: &LogicalPlan, exprs: &[Expr]) -> Result<Flow> {
        let schema = input.schema();
        if let Some(columns) =
            exprs.iter().map(|expr| bare_column(expr, schema)).collect::<Option<Vec<_>>>()
        {
            return self.lower(input, &columns);
        }
        let read = columns_of(exprs, schema)?;
        let column = |expr: &Expr| match bare_column(expr, schema) {
            Some(column) => Ok(Projected::Column(position_in(&read)(column))),
            None => Ok(Projected::Computed(Arc::new(self.compiler.compile(
                expr,
                schema,
                position_in(&read),
            )?))),
        };
        let columns = exprs.iter().map(column).collect::<Result<_>>()?;
        let fields = exprs
            .iter()
            .map(|expr| Ok(Field::clone(&expr.to_field(schema)?.1)))
            .collect::<Result<_>>()?;
        Ok(derive(self.lower(input, &read)?, columns, nullable(fields)))
    }

    fn filter(&mut self, filter: &Filter, needed: &[usize]) -> Result<Flow> {
        let (schema, mut conditions) =
            (filter.input.schema(), split_conjunction(&filter.predicate));
        if let LogicalPlan::TableScan(scan) = &*filter.input {
            return self.scan(scan, needed, &conditions);
        }
        conditions.retain(|condition| !self.absorb_as_anti_join(condition, &filter.input));
        if conditions.is_empty() {
            return self.lower(&filter.input, needed);
        }
        let read = also(needed, columns_of(conditions.iter().copied(), schema)?);
        let predicates = self.predicates(conditions.iter().copied(), schema, position_in(&read))?;
        let mut flow = pick(self.lower(&filter.input, &read)?, 0..needed.len());
        if let Node::Derive { predicates: own, filter_text, .. } = &mut flow.node {
            (*own, *filter_text) = (predicates, readable(conditions, " AND "));
        }
        Ok(flow)
    }

    fn scan(&mut self, scan: &TableScan, needed: &[usize], late_filters: &[&Expr]) -> Result<Flow> {
        let Some(table @ Scanned::Stored(snapshot)) = Scanned::by(scan) else {
            return internal_err!("{} is not a stored table", scan.table_name);
        };
        let schema =
            DFSchema::try_from_qualified_schema(scan.table_name.clone(), &snapshot.schema())?;
        let position =
            |column: &usize| scan.projection.as_ref().map_or(*column, |read| read[*column]);
        let columns =
            needed.iter().map(position).map(|at| (at, schema.field(at).name().clone())).collect();
        let mut node = ScanNode {
            table: table.short_name(),
            scan: snapshot
                .scan()
                .filters(self.predicates(&scan.filters, &schema, |column| column)?),
            columns,
            filters: scan.filters.iter().chain(late_filters.iter().copied()).cloned().collect(),
            late_filters: self
                .predicates(late_filters.iter().copied(), &schema, |column| column)?,
            source: tenon_storage::Source { schema: snapshot.schema(), runs: Vec::new() },
            table_files: snapshot.files().count(),
            counters: Arc::default(),
        };
        let mut shape = node.prune()?;
        if shape.arrangements.is_empty() {
            // With no file to read, the plan is the one that new rows would get.
            let origins: Vec<_> = node.columns.iter().map(|(at, _)| Some(*at)).collect();
            shape.arrangements.push(
                Arrangement::of(&table.definition().layout, table.definition()).project(&origins),
            );
        }
        Ok(Flow { shape, node: Node::Scan(Box::new(node)) })
    }

    fn input(&mut self, needed: &[usize]) -> Result<Flow> {
        let (child, plan) = (self.children_used, &self.children[self.children_used]);
        self.children_used += 1;
        let rows = estimated_rows(plan)?.unwrap_or(UNKNOWN_ROWS);
        let bytes = rows.saturating_mul(COLUMN_BYTES * plan.schema().fields().len() as u64);
        let shape = Shape {
            schema: plan.schema(),
            arrangements: vec![Arrangement::default()],
            rows,
            bytes,
        };
        Ok(pick(
            Flow { shape, node: Node::Input { child, counters: Arc::default() } },
            needed.iter().copied(),
        ))
    }

    fn predicates<'e>(
        &self,
        conditions: impl IntoIterator<Item = &'e Expr>,
        schema: &DFSchema,
        position: impl Fn(usize) -> usize,
    ) -> Result<Vec<Arc<dyn Predicate>>> {
        conditions
            .into_iter()
            .map(|condition| self.compiler.predicate(condition, schema, &position))
            .collect()
    }
}

impl ScanNode {
    /// Reads the footers, to learn which runs there are for the node's columns.
    fn prune(&mut self) -> Result<Shape> {
        self.counters = Arc::<Counters>::default();
        let scan: Scan = self.scan.clone().columns(self.columns.iter().map(|(at, _)| *at));
        let planning =
            if self.late_filters.is_empty() { self.counters.clone() } else { Arc::default() };
        self.source = scan.clone().counters(&planning).source().across()?;
        self.scan = scan.counters(&self.counters);
        Ok(Shape::from(&self.source))
    }
}

/// Whether a plan is just the first rows of a table, which one thread finds soonest.
fn is_plain_limit(plan: &LogicalPlan) -> bool {
    match (plan, &plan.inputs()[..]) {
        (LogicalPlan::TableScan(scan), _) => scan.fetch.is_some() && scan.filters.is_empty(),
        (_, [input]) => is_plain_limit(input),
        _ => false,
    }
}

/// `first`, and then those of `more` that it lacks.
fn also(first: &[usize], more: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut all = first.to_vec();
    more.into_iter().for_each(|column| all.extend((!all.contains(&column)).then_some(column)));
    all
}

fn position_in(columns: &[usize]) -> impl Fn(usize) -> usize {
    |column| {
        columns.iter().position(|own| *own == column).expect("every column that is used is read")
    }
}

fn nullable(fields: Vec<Field>) -> SchemaRef {
    Arc::new(Schema::new(Vec::from_iter(fields.into_iter().map(|field| field.with_nullable(true)))))
}

fn derive(input: Flow, columns: Vec<Projected>, schema: SchemaRef) -> Flow {
    let origins: Vec<_> = columns.iter().map(Projected::origin).collect();
    let arrangements = input.shape.arrangements.iter().map(|run| run.project(&origins)).collect();
    let shape = Shape { schema, arrangements, ..input.shape };
    Flow {
        shape,
        node: Node::Derive {
            input: Box::new(input),
            predicates: Vec::new(),
            columns,
            filter_text: String::new(),
        },
    }
}

/// Some of a flow's columns.
fn pick(input: Flow, columns: impl Iterator<Item = usize> + Clone) -> Flow {
    let fields = columns.clone().map(|column| input.shape.schema.field(column).clone()).collect();
    derive(input, columns.map(Projected::Column).collect(), nullable(fields))
}
