//! TABLESAMPLE and the MAPJOIN hint, as things that DataFusion's optimizer carries along.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::{Column, DFSchema, Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::functions::math::expr_fn::random;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::sql::sqlparser::ast::TableFactor;
use tenon_hiveql::{Annotations, Sample, SampleKey, take_annotations};
use tenon_storage::{BucketSample, ColumnType, HashVersion, Predicate};

use super::Across;
use super::expression::bare_column;
use super::lineage::table_of;

/// The alias that a hinted relation has beneath its own. No name in a query has capitals.
pub(super) const MAP_JOIN_ALIAS: &str = "MAPJOIN";

/// The name of the function that a PERCENT sample filters by.
pub const PERCENT_SAMPLE: &str = "in_sampled_percent";

#[derive(Debug)]
pub(super) struct Annotated;

impl RelationPlanner for Annotated {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let Annotations { sample, map_join } = take_annotations(&mut relation);
        if sample.is_none() && !map_join {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let mut plan = context.plan(relation)?;
        if let Some(sample) = sample {
            plan = sampled(plan, sample, context)?;
        }
        let name = plan.schema().iter().next().and_then(|(name, _)| name.cloned());
        if let Some(name) = name.filter(|_| map_join) {
            let marker = TableReference::bare(MAP_JOIN_ALIAS);
            plan = LogicalPlanBuilder::from(plan).alias(marker)?.alias(name)?.build()?;
        }
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}

fn sampled(
    plan: LogicalPlan,
    sample: Sample,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let condition = match sample {
        Sample::Rows(rows) => {
            return LogicalPlanBuilder::from(plan).limit(0, Some(rows as usize))?.build();
        }
        Sample::Percent(percent) => {
            ScalarUDF::new_from_impl(EveryNth::new(percent)).call(Vec::new())
        }
        Sample::Bucket { out_of, on: SampleKey::Random, .. } => {
            random().lt(lit(1.0 / f64::from(out_of)))
        }
        Sample::Bucket { bucket, out_of, on } => {
            let table = table_of(&plan).map(|table| table.definition());
            let keys = match (
                on,
                table.and_then(|table| Some((table, table.layout.bucketing.as_ref()?))),
            ) {
                (SampleKey::Expressions(keys), _) => keys
                    .into_iter()
                    .map(|key| context.sql_to_expr(key, plan.schema()))
                    .collect::<Result<_>>()?,
                (_, Some((table, bucketing))) => {
                    let positions =
                        bucketing.columns.iter().filter_map(|id| table.position_of_id(*id));
                    positions
                        .map(|at| Expr::Column(Column::from(plan.schema().qualified_field(at))))
                        .collect()
                }
                _ => {
                    return plan_err!(
                        "a table that is not bucketed needs ON in its sample: TABLESAMPLE (BUCKET {bucket} OUT OF {out_of} ON column)"
                    );
                }
            };
            let version =
                table.map(|table| table.hash_version()).transpose().across()?.unwrap_or_default();
            let signature = Signature::variadic_any(Volatility::Immutable);
            ScalarUDF::new_from_impl(InBucket {
                version,
                bucket: bucket - 1,
                count: out_of,
                signature,
            })
            .call(keys)
        }
    };
    LogicalPlanBuilder::from(plan).filter(condition)?.build()
}

/// The sample that a condition is, if it hashes bare columns. Such a sample can rule out files.
pub(super) fn bucket_sample(
    condition: &Expr,
    schema: &DFSchema,
    position: impl Fn(usize) -> usize,
) -> Option<BucketSample> {
    let Expr::ScalarFunction(call) = condition else { return None };
    let function = call.func.inner().downcast_ref::<InBucket>()?;
    let columns =
        call.args.iter().map(|key| bare_column(key, schema)).collect::<Option<Vec<_>>>()?;
    let column_type = |column: &usize| {
        let field = schema.field(*column);
        ColumnType::of_field(field).filter(|of| of.data_type() == *field.data_type())
    };
    let types = columns.iter().map(column_type).collect::<Option<_>>()?;
    Some(function.sample(columns.into_iter().map(position).collect(), types))
}

/// Whether a row's keys hash to a bucket.
#[derive(Debug, PartialEq, Eq, Hash)]
struct InBucket {
    version: HashVersion,
    bucket: u32,
    count: u32,
    signature: Signature,
}

impl InBucket {
    fn sample(&self, columns: Vec<usize>, types: Vec<ColumnType>) -> BucketSample {
        BucketSample {
            columns,
            types,
            version: self.version,
            bucket: self.bucket,
            count: self.count,
        }
    }
}

impl ScalarUDFImpl for InBucket {
    fn name(&self) -> &str {
        "in_sampled_bucket"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (mut types, mut keys) = (Vec::new(), Vec::new());
        for (key, field) in call.args.iter().zip(&call.arg_fields) {
            let of = ColumnType::of_field(field);
            let of = of.ok_or_else(|| {
                plan_datafusion_err!("a sample cannot be ON a value of type {}", field.data_type())
            })?;
            keys.push(cast(&key.to_array(call.number_rows)?, &of.data_type())?);
            types.push(of);
        }
        let kept = self.sample(Vec::new(), types).evaluate(&keys, call.number_rows).across()?;
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::from(kept))))
    }
}

/// Keeps one row out of each stretch of rows, so that a sample has its size and covers the table.
/// The row's place in its stretch varies, or the sample could fall in step with the data.
#[derive(Debug)]
struct EveryNth {
    fraction: f64,
    rows_seen: AtomicU64,
    signature: Signature,
}

impl EveryNth {
    fn new(percent: f64) -> Self {
        Self {
            fraction: percent / 100.0,
            rows_seen: AtomicU64::new(0),
            signature: Signature::nullary(Volatility::Volatile),
        }
    }
}

impl PartialEq for EveryNth {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for EveryNth {}

impl Hash for EveryNth {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fraction.to_bits().hash(state);
    }
}

impl ScalarUDFImpl for EveryNth {
    fn name(&self) -> &str {
        PERCENT_SAMPLE
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let first = self.rows_seen.fetch_add(call.number_rows as u64, Ordering::Relaxed);
        let mut kept = vec![false; call.number_rows];
        let start_of = |stretch: u64| (stretch as f64 / self.fraction) as u64;
        let stretches = ((first as f64 * self.fraction) as u64).saturating_sub(1)..;
        for stretch in stretches
            .take_while(|stretch| {
                self.fraction > 0.0 && start_of(*stretch) < first + kept.len() as u64
            })
            .collect::<Vec<_>>()
        {
            // The first row is always kept, so that no sample of a small table is empty.
            let jitter = if stretch == 0 {
                0
            } else {
                BuildHasherDefault::<DefaultHasher>::default().hash_one(stretch)
            };
            let row =
                start_of(stretch) + jitter % (start_of(stretch + 1) - start_of(stretch)).max(1);
            if let Some(kept) = row.checked_sub(first).and_then(|row| kept.get_mut(row as usize)) {
                *kept = true;
            }
        }
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::from(BooleanBuffer::from(kept)))))
    }
}
