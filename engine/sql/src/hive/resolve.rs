//! The pass that gives a plan Hive's types and results.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{
    Column, DFSchema, ExprSchema, NullEquality, Result, ScalarValue, plan_err,
};
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, merge_schema, split_conjunction_owned};
use datafusion::logical_expr::{
    Case, Expr, Filter, Join, LogicalPlan, Operator, Projection, RecursiveQuery, ScalarUDFImpl,
    Subquery, Union, Values, lit,
};
use tenon_format::ColumnType;
use tenon_hiveql::{DISTRIBUTE_BY, MERGED};

use super::cast::{explicit_cast, is_explicit};
use super::compare::{comparable, compare, in_list, matchable};
use super::function::Function;
use super::functions::is_coalesce;
use super::operand::{Operand, common_type, exprs, to_common_type};
use super::planner::EQUALS;
use super::using;

/// An expression may grow to this many times its nodes, plus [`SIZE_ALLOWED`], as it is resolved.
const GROWTH_MAX: usize = 16;
const SIZE_ALLOWED: usize = 50_000;

/// Applies Hive's rules to a plan made from SQL, before it is optimized.
///
/// Only the result's schema has the query's true types. A plan may hold parts that are already
/// resolved, such as views.
pub fn resolve(plan: LogicalPlan) -> Result<LogicalPlan> {
    resolve_within(plan, None)
}

fn resolve_within(plan: LogicalPlan, outer: Option<&Scope>) -> Result<LogicalPlan> {
    let resolved = plan.transform_up(|node| {
        let scope =
            Scope { schema: merge_schema(&node.inputs()), windows: window_columns(&node), outer };
        scope.node(node).map(Transformed::yes)
    })?;
    Ok(resolved.data)
}

/// The columns that one node's expressions can name.
struct Scope<'a> {
    schema: DFSchema,
    /// How many of its last columns are the results of window functions, and so no part of `*`.
    windows: usize,
    /// The scope of the enclosing query, in a subquery.
    outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    fn node(&self, node: LogicalPlan) -> Result<LogicalPlan> {
        let resolved = match node {
            LogicalPlan::Limit(_) | LogicalPlan::TableScan(_) => return Ok(node),
            LogicalPlan::Values(values) => return self.values(values),
            LogicalPlan::Union(union) => return resolve_union(union),
            LogicalPlan::RecursiveQuery(query) => return resolve_recursion(query),
            LogicalPlan::Filter(Filter { predicate, input, .. }) => {
                return Filter::try_new(self.predicate(predicate)?, input).map(LogicalPlan::Filter);
            }
            LogicalPlan::Join(join) => LogicalPlan::Join(self.join(join)?),
            LogicalPlan::Sort(mut sort) => {
                sort.expr.retain(|key| !is_distribution(&key.expr));
                if sort.expr.is_empty() {
                    return Ok(Arc::unwrap_or_clone(sort.input));
                }
                let resolve = |key| self.expr(key).map(Transformed::yes);
                LogicalPlan::Sort(sort).map_expressions(resolve)?.data
            }
            _ => node.map_expressions(|output| self.output(output))?.data,
        };
        resolved.recompute_schema()
    }

    /// Resolves an expression that the nodes above know by its name.
    fn output(&self, output: Expr) -> Result<Transformed<Expr>> {
        if let Expr::GroupingSet(_) = output {
            return output.map_children(|key| self.output(key));
        }
        let name = NamePreserver::new_for_projection().save(&output);
        Ok(Transformed::yes(name.restore(self.expr(output)?)))
    }

    fn join(&self, mut join: Join) -> Result<Join> {
        using::settle(&mut join);
        let pair = match join.null_equality {
            NullEquality::NullEqualsNothing => matchable,
            NullEquality::NullEqualsNull => comparable,
        };
        for (left, right) in &mut join.on {
            let left_key = Operand::new(left.clone(), join.left.schema())?;
            (*left, *right) = pair(left_key, Operand::new(right.clone(), join.right.schema())?)?;
        }
        join.filter = join.filter.map(|filter| self.predicate(filter)).transpose()?;
        Ok(join)
    }

    /// Resolves a condition under which NULL means the same as false.
    fn predicate(&self, predicate: Expr) -> Result<Expr> {
        let terms = split_conjunction_owned(predicate).into_iter().map(|term| {
            match Function::called_by(&term) {
                Some((function, [left, right])) if function.name() == EQUALS => {
                    let side = |side: &Expr| self.operand(self.expr(side.clone())?);
                    let (left, right) = matchable(side(left)?, side(right)?)?;
                    Ok(left.eq(right))
                }
                _ => self.expr(term),
            }
        });
        Ok(conjunction(terms.collect::<Result<Vec<_>>>()?).unwrap_or(lit(true)))
    }

    /// Types each column of VALUES afresh, in place of the casts that DataFusion has chosen.
    fn values(&self, Values { schema, values }: Values) -> Result<LogicalPlan> {
        let cell = |cell| match cell {
            Expr::Literal(value, _) if value.is_null() => Ok(Operand::constant(ScalarValue::Null)),
            Expr::Cast(cast) if !is_explicit(&cast) => self.operand(self.expr(*cast.expr)?),
            _ => self.operand(self.expr(cell)?),
        };
        let rows = values.into_iter().map(|row| row.into_iter().map(cell).collect());
        let rows: Vec<Vec<Operand>> = rows.collect::<Result<_>>()?;
        let fields = schema.fields().iter().enumerate().map(|(column, field)| {
            let data_type = common_type(rows.iter().map(|row| &row[column].data_type))?;
            Ok(Field::new(field.name(), data_type, true))
        });
        let fields: Vec<Field> = fields.collect::<Result<_>>()?;
        let values = rows.into_iter().map(|row| {
            iter::zip(row, &fields).map(|(cell, field)| cell.convert(field.data_type())).collect()
        });
        let values = values.collect::<Result<_>>()?;
        let schema = DFSchema::from_unqualified_fields(fields.into(), Default::default())?;
        Ok(LogicalPlan::Values(Values { schema: Arc::new(schema), values }))
    }

    fn operand(&self, expr: Expr) -> Result<Operand> {
        Operand::new(expr, &self.schema)
    }

    fn expr(&self, expr: Expr) -> Result<Expr> {
        let size_max = GROWTH_MAX * size(&expr) + SIZE_ALLOWED;
        let step = |expr| {
            let may_grow =
                matches!(expr, Expr::ScalarFunction(_) | Expr::Between(_) | Expr::Case(_));
            let resolved = self.step(expr)?;
            if may_grow && size(&resolved) > size_max {
                return plan_err!(
                    "the expression is too large: nvl, nullif, greatest, least and BETWEEN repeat \
                     their arguments, and so double when nested. Compute a part in a subquery"
                );
            }
            Ok(Transformed::yes(resolved))
        };
        Ok(expr.transform_up(step)?.data)
    }

    /// Resolves an expression whose children are resolved.
    fn step(&self, expr: Expr) -> Result<Expr> {
        Ok(match expr {
            Expr::Literal(value, metadata) => Expr::Literal(narrowest(value), metadata),
            Expr::ScalarFunction(mut call) => {
                call.args = call.args.into_iter().flat_map(|arg| self.spell_out(arg)).collect();
                match call.func.inner().downcast_ref::<Function>() {
                    Some(function) => function.expand(call.args, &self.schema)?,
                    None => Expr::ScalarFunction(call),
                }
            }
            Expr::TryCast(cast) => match ColumnType::of_field(&cast.field) {
                Some(to) => explicit_cast(self.operand(*cast.expr)?, to)?,
                None => Expr::TryCast(cast),
            },
            Expr::BinaryExpr(binary)
                if matches!(binary.op, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom) =>
            {
                compare(self.operand(*binary.left)?, binary.op, self.operand(*binary.right)?)?
            }
            Expr::Between(between) => {
                let value = self.operand(*between.expr)?;
                let low = compare(value.clone(), Operator::GtEq, self.operand(*between.low)?)?;
                let high = compare(value, Operator::LtEq, self.operand(*between.high)?)?;
                if between.negated { !low.and(high) } else { low.and(high) }
            }
            Expr::InList(test) => {
                let items = test.list.into_iter().map(|item| self.operand(item));
                let found = in_list(self.operand(*test.expr)?, items.collect::<Result<_>>()?)?;
                if test.negated { !found } else { found }
            }
            Expr::Like(mut like) => {
                *like.expr = self.operand(*like.expr)?.cast(ColumnType::String)?.expr;
                *like.pattern = self.operand(*like.pattern)?.cast(ColumnType::String)?.expr;
                Expr::Like(like)
            }
            Expr::Case(case) => self.case(case)?,
            Expr::AggregateFunction(mut call) if call.func.name() == "count" => {
                // DataFusion knows count(*) by this very argument.
                if call.params.args == [lit(1_i32)] {
                    call.params.args = vec![lit(1_i64)];
                }
                Expr::AggregateFunction(call)
            }
            Expr::OuterReferenceColumn(field, column) => {
                let resolved = iter::successors(self.outer, |scope| scope.outer)
                    .find_map(|scope| scope.schema.field_from_column(&column).ok());
                Expr::OuterReferenceColumn(resolved.cloned().unwrap_or(field), column)
            }
            Expr::ScalarSubquery(subquery) => Expr::ScalarSubquery(self.subquery(subquery)?),
            Expr::Exists(mut exists) => {
                exists.subquery = self.subquery(exists.subquery)?;
                Expr::Exists(exists)
            }
            Expr::InSubquery(test) => {
                let (expr, subquery) = self.against_subquery(*test.expr, test.subquery)?;
                Expr::InSubquery(InSubquery::new(expr, subquery, test.negated))
            }
            Expr::SetComparison(test) => {
                let (expr, subquery) = self.against_subquery(*test.expr, test.subquery)?;
                Expr::SetComparison(SetComparison::new(expr, subquery, test.op, test.quantifier))
            }
            _ => expr,
        })
    }

    /// The columns that `*` or `t.*` stands for, as in `hash(*)`, or any other argument alone.
    fn spell_out(&self, argument: Expr) -> Vec<Expr> {
        #[expect(deprecated, reason = "DataFusion's planner still makes these of arguments")]
        let Expr::Wildcard { qualifier, .. } = &argument else { return vec![argument] };
        let is_meant = |column: &Column| match (qualifier, &column.relation) {
            (Some(wanted), table) => table.as_ref().is_some_and(|own| own.resolved_eq(wanted)),
            (None, table) => table.as_ref().is_none_or(|own| own.table() != MERGED),
        };
        let columns =
            self.schema.columns().into_iter().take(self.schema.fields().len() - self.windows);
        columns.filter(is_meant).map(Expr::Column).collect()
    }

    fn case(&self, Case { expr, when_then_expr, else_expr }: Case) -> Result<Expr> {
        let (mut tests, results): (Vec<_>, Vec<_>) = when_then_expr.into_iter().unzip();
        let results = results.into_iter().chain(else_expr).map(|result| self.operand(*result));
        let mut results = to_common_type(results.collect::<Result<_>>()?)?;
        let otherwise = results.split_off(tests.len()).pop().map(Box::new);

        let mut subject = None;
        if let Some(value) = expr {
            let value = self.operand(*value)?;
            let pairs =
                tests.into_iter().map(|test| matchable(value.clone(), self.operand(*test)?));
            let pairs: Vec<(Expr, Expr)> = pairs.collect::<Result<_>>()?;
            // DataFusion looks a single subject up in a table, so keep one where the types allow.
            let first = pairs.first().map(|(subject, _)| subject);
            subject = first.filter(|&first| pairs.iter().all(|pair| pair.0 == *first)).cloned();
            let test = |(left, right): (Expr, Expr)| match subject {
                Some(_) => Box::new(right),
                None => Box::new(left.eq(right)),
            };
            tests = pairs.into_iter().map(test).collect();
        }
        let arms = iter::zip(tests, results.into_iter().map(Box::new)).collect();
        Ok(Expr::Case(Case::new(subject.map(Box::new), arms, otherwise)))
    }

    fn subquery(&self, subquery: Subquery) -> Result<Subquery> {
        let plan = resolve_within(Arc::unwrap_or_clone(subquery.subquery), Some(self))?;
        let outer_ref_columns = plan.all_out_ref_exprs();
        Ok(Subquery { subquery: Arc::new(plan), outer_ref_columns, spans: subquery.spans })
    }

    /// Makes a value and a subquery's column comparable.
    fn against_subquery(&self, value: Expr, subquery: Subquery) -> Result<(Box<Expr>, Subquery)> {
        let mut subquery = self.subquery(subquery)?;
        let Ok([column]) = <[Operand; 1]>::try_from(columns(&subquery.subquery)?) else {
            return plan_err!("a subquery that is compared with a value must have one column");
        };
        let (value, column) = comparable(self.operand(value)?, column)?;
        subquery.subquery = project(subquery.subquery, vec![column])?;
        Ok((Box::new(value), subquery))
    }
}

/// About how many nodes an expression has once DataFusion has rewritten `coalesce` as a CASE.
fn size(expr: &Expr) -> usize {
    let mut nodes = 0;
    let _ = expr.apply(|part| {
        nodes += 1;
        let Expr::ScalarFunction(call) = part else { return Ok(TreeNodeRecursion::Continue) };
        match call.args.split_last().filter(|_| is_coalesce(call)) {
            Some((last, tested)) => {
                nodes += size(last) + 2 * tested.iter().map(size).sum::<usize>();
                Ok(TreeNodeRecursion::Jump)
            }
            None => Ok(TreeNodeRecursion::Continue),
        }
    });
    nodes
}

/// How many columns the windows just beneath a node add.
fn window_columns(node: &LogicalPlan) -> usize {
    match node.inputs().as_slice() {
        [input @ LogicalPlan::Window(window)] => window.window_expr.len() + window_columns(input),
        [input @ LogicalPlan::Filter(_)] => window_columns(input),
        _ => 0,
    }
}

/// Whether a sort key only stands for a key of DISTRIBUTE BY.
fn is_distribution(key: &Expr) -> bool {
    Function::called_by(key).is_some_and(|(function, _)| function.name() == DISTRIBUTE_BY)
}

/// An integer literal is an INT if it fits, then a BIGINT, then a DECIMAL.
fn narrowest(literal: ScalarValue) -> ScalarValue {
    match literal {
        ScalarValue::Int64(Some(value)) => i32::try_from(value).map_or(literal, ScalarValue::from),
        ScalarValue::UInt64(Some(value)) if i64::try_from(value).is_err() => {
            ScalarValue::Decimal128(Some(value.into()), 20, 0)
        }
        _ => literal,
    }
}

fn resolve_union(Union { inputs, schema }: Union) -> Result<LogicalPlan> {
    let mut branches = inputs.iter().map(|input| columns(input)).collect::<Result<Vec<_>>>()?;
    for at in 0..schema.fields().len() {
        let common = common_type(branches.iter().map(|branch| &branch[at].data_type))?;
        let typed = branches.iter().filter(|branch| !branch[at].data_type.is_null());
        let limits: HashSet<_> = typed.map(|branch| branch[at].bounded).collect();
        for column in branches.iter_mut().map(|branch| &mut branch[at]) {
            // One branch's VARCHAR(n) says nothing of another's values.
            column.expr = match column.bounded {
                Some(_) if limits.len() > 1 => explicit_cast(column.clone(), ColumnType::String)?,
                _ => column.clone().convert(&common)?,
            };
        }
    }
    // DataFusion copies a projection of a union to its branches by name. Were those still called
    // `a.k`, a filter on `k` would go on down, and take `b.k` for it too.
    let branches = iter::zip(inputs, branches).map(|(input, columns)| {
        let named = iter::zip(exprs(columns), schema.fields());
        let named = named.map(|(expr, field)| expr.alias(field.name()));
        Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(named.collect(), input)?)))
    });
    Union::try_new_with_loose_types(branches.collect::<Result<_>>()?).map(LogicalPlan::Union)
}

/// The recursive term already reads the earlier rows with DataFusion's types, so those stay.
fn resolve_recursion(mut query: RecursiveQuery) -> Result<LogicalPlan> {
    for term in [&mut query.static_term, &mut query.recursive_term] {
        let typed = iter::zip(columns(term)?, query.schema.fields());
        let converted = typed.map(|(column, field)| column.convert(field.data_type()));
        *term = project(term.clone(), converted.collect::<Result<_>>()?)?;
    }
    Ok(LogicalPlan::RecursiveQuery(query))
}

fn columns(plan: &LogicalPlan) -> Result<Vec<Operand>> {
    plan.schema().iter().map(|column| Operand::new(column.into(), plan.schema())).collect()
}

/// Replaces a plan's columns by their conversions, under the same names.
fn project(plan: Arc<LogicalPlan>, converted: Vec<Expr>) -> Result<Arc<LogicalPlan>> {
    if converted.iter().all(|expr| matches!(expr, Expr::Column(_))) {
        return Ok(plan);
    }
    let named = iter::zip(converted, plan.schema().columns()).map(|(expr, column)| match expr {
        Expr::Column(_) => expr,
        _ => expr.alias_qualified(column.relation, column.name),
    });
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(named.collect(), plan)?)))
}
