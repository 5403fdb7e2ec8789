//! Lowering a join, and holding its plan to the session's settings.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::Field;
use datafusion::common::{JoinType, Result, plan_err};
use datafusion::logical_expr::{self as logical, Expr, ExprSchemable, LogicalPlan};
use tenon_join::{Join, JoinKind, KeyPair, Obstacle, Plan, Preferences, Shape, Side, Strategy};
use tenon_storage::{Projected, stored_as};

use super::condition::Condition;
use super::{Lowering, also, derive, nullable, pick, position_in};
use crate::plan::Across;
use crate::plan::explain::JoinWords;
use crate::plan::expression::{Comparable, columns_of, widened_column};
use crate::plan::flow::{Flow, JoinNode, Node};
use crate::plan::lineage::{is_hinted, origin};

/// What a join reads of one input: some columns, and then the keys that have to be computed.
struct Input<'a> {
    plan: &'a LogicalPlan,
    columns: Vec<usize>,
    computed: Vec<Expr>,
}

impl<'a> Input<'a> {
    fn new<'k>(
        plan: &'a LogicalPlan,
        used: Vec<usize>,
        keys: impl Iterator<Item = &'k Expr> + Clone,
    ) -> Result<Self> {
        let mut input = Self { plan, columns: Vec::new(), computed: Vec::new() };
        input.columns = also(&also(&[], used), columns_of(keys.clone(), plan.schema())?);
        for key in keys {
            if input.stored_key(key).is_none() && !input.computed.contains(key) {
                input.computed.push(key.clone());
            }
        }
        Ok(input)
    }

    /// The column that a key is. The joins compare integers of any widths themselves.
    fn stored_key(&self, key: &Expr) -> Option<usize> {
        let schema = self.plan.schema();
        widened_column(key, schema)
            .filter(|column| stored_as(schema.field(*column).data_type()).is_some())
    }

    fn key_position(&self, key: &Expr) -> usize {
        let computed =
            || self.columns.len() + self.computed.iter().position(|own| own == key).unwrap_or(0);
        self.stored_key(key).map_or_else(computed, position_in(&self.columns))
    }

    fn width(&self) -> usize {
        self.columns.len() + self.computed.len()
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Flow> {
        let (flow, schema) = (lowering.lower(self.plan, &self.columns)?, self.plan.schema());
        if self.computed.is_empty() {
            return Ok(flow);
        }
        let mut columns: Vec<_> = (0..self.columns.len()).map(Projected::Column).collect();
        let mut fields: Vec<_> =
            flow.shape.schema.fields().iter().map(|field| Field::clone(field)).collect();
        for key in &self.computed {
            let compiled = lowering.compiler.compile(key, schema, position_in(&self.columns))?;
            columns.push(Projected::Computed(Arc::new(Comparable(compiled))));
            fields.push(Field::new(
                key.human_display().to_string(),
                Comparable::data_type(&key.get_type(schema)?),
                true,
            ));
        }
        Ok(derive(flow, columns, nullable(fields)))
    }
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        node: &LogicalPlan,
        join: &logical::Join,
        needed: &[usize],
    ) -> Result<Flow> {
        let (condition, plans) = (Condition::of(join), [&*join.left, &*join.right]);
        let mut kind = kind_of(join);
        // Each output column's input and its position there. The mark has none.
        let sources: Vec<_> = needed.iter().map(|column| source_of(kind, plans, *column)).collect();
        if let JoinKind::Outer(side) = kind
            && self.anti_joins.contains(&std::ptr::from_ref(node))
        {
            kind = JoinKind::Anti(side);
        }
        // A reused CTE may come to this very node again, under no such filter.
        self.anti_joins.retain(|join| !std::ptr::eq(*join, node));
        // Only with a condition are the inputs sure to have different names.
        let both = (!condition.rest.is_empty())
            .then(|| plans[0].schema().join(plans[1].schema()))
            .transpose()?;
        let tested = both
            .iter()
            .map(|both| columns_of(&condition.rest, both))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let of_both = |column: usize| {
            source_of(JoinKind::Inner, plans, column).expect("an inner join has no mark")
        };
        let input = |side: Side| {
            let used = sources.iter().flatten().copied().chain(tested.iter().copied().map(of_both));
            let keys = condition.branches.iter().flatten().map(|key| &key.sides[side]);
            Input::new(
                plans[side],
                used.filter(|(of, _)| *of == side).map(|(_, at)| at).collect(),
                keys,
            )
        };
        let inputs = [input(Side::Left)?, input(Side::Right)?];
        let place =
            |(side, column): (Side, usize)| (side, position_in(&inputs[side].columns)(column));

        let mut spec = Join::new(kind).output(sources.iter().flatten().copied().map(place));
        for branch in &condition.branches {
            let pairs = branch.iter().map(|key| KeyPair {
                columns: Side::BOTH.map(|side| inputs[side].key_position(&key.sides[side])),
                null_safe: key.null_safe,
            });
            spec.branches.push(pairs.collect());
        }
        if let Some(both) = &both {
            spec.conditions =
                self.predicates(&condition.rest, both, |column| match place(of_both(column)) {
                    (Side::Left, at) => at,
                    (Side::Right, at) => inputs[0].width() + at,
                })?;
        }
        spec.preferences = self.preferences(plans)?;

        let flows = [inputs[0].lower(self)?, inputs[1].lower(self)?];
        let keys = condition
            .branches
            .iter()
            .map(|keys| keys.iter().map(|key| (key.sides.clone(), key.null_safe)).collect());
        let words = JoinWords::new(plans, keys.collect(), &condition.rest);
        let mut expected = self.choose(&spec, flows.each_ref().map(|flow| &flow.shape), &words)?;
        let (dealing, inputs) = self.deal(&mut spec, &mut expected, flows)?;
        let shape = expected.output.clone();
        let node =
            JoinNode { join: spec, inputs, expected, dealing, actual: OnceLock::new(), words };
        let flow = Flow { shape, node: Node::Join(Box::new(node)) };
        if !matches!(kind, JoinKind::Mark(_)) {
            return Ok(flow);
        }
        let before = |column: usize| sources[..column].iter().flatten().count();
        let mark = before(sources.len());
        Ok(pick(
            flow,
            (0..sources.len()).map(|column| sources[column].map_or(mark, |_| before(column))),
        ))
    }

    /// `a LEFT JOIN b ON a.k = b.k WHERE b.k IS NULL` is how Hive users write an anti join.
    /// Returns whether the join below will now apply the condition.
    pub(super) fn absorb_as_anti_join(&mut self, condition: &Expr, input: &LogicalPlan) -> bool {
        let absorbed = || {
            let Expr::IsNull(tested) = condition else { return None };
            let (node @ LogicalPlan::Join(join), column) =
                origin(input, widened_column(tested, input.schema())?)
            else {
                return None;
            };
            let (kind, plans) = (kind_of(join), [&*join.left, &*join.right]);
            let (side, column) = source_of(kind, plans, column)
                .filter(|(side, _)| kind == JoinKind::Outer(side.other()))?;
            let is_key = |keys: &Vec<super::condition::Equality>| {
                keys.iter().any(|key| {
                    !key.null_safe
                        && widened_column(&key.sides[side], plans[side].schema()) == Some(column)
                })
            };
            let branches = Condition::of(join).branches;
            (!branches.is_empty() && branches.iter().all(is_key)).then(|| std::ptr::from_ref(node))
        };
        absorbed().map(|join| self.anti_joins.push(join)).is_some()
    }

    fn preferences(&self, inputs: [&LogicalPlan; 2]) -> Result<Preferences> {
        let settings = &self.context.settings;
        let hashed = [Side::Right, Side::Left].into_iter().find(|side| is_hinted(inputs[*side]));
        let allowed = [
            (Strategy::Smb, settings.smb),
            (Strategy::BucketMap, settings.bucket_map),
            (Strategy::Map, settings.auto_map || hashed.is_some()),
        ];
        Ok(Preferences {
            forced: settings
                .strategy
                .as_deref()
                .map(str::parse::<Strategy>)
                .transpose()
                .across()?,
            disabled: allowed
                .into_iter()
                .filter(|(_, allowed)| !allowed)
                .map(|(strategy, _)| strategy)
                .collect(),
            hashed,
            reducers: settings.reducers,
        })
    }

    fn choose(&self, join: &Join, shapes: [&Shape; 2], words: &JoinWords) -> Result<Plan> {
        let (settings, engine) = (&self.context.settings, &self.context.engine);
        if settings.refuse_products && join.branches.is_empty() {
            let [left, right] = &words.names;
            return plan_err!(
                "strict mode refuses the Cartesian product of {left} and {right}. Add an equality \
                 between them to the join's condition, or SET hive.mapred.mode=nonstrict"
            );
        }
        let refuse = |setting: &str, strategy: Strategy, obstacle: Obstacle| {
            let advice =
                words.advice(strategy, &obstacle).map(|advice| format!(". To allow it: {advice}"));
            let reason = words.reason(strategy, &obstacle) + &advice.unwrap_or_default();
            plan_err!("{setting} asks for the {strategy} join, which cannot be used: {reason}")
        };
        if let Some(forced) = join.preferences.forced
            && let Some(obstacle) = join.obstacle(forced, shapes, engine).across()?
        {
            return refuse("tenon.join.strategy", forced, obstacle);
        }
        let plan = join.plan(shapes, engine).across()?;
        for (setting, enforced, strategy) in [
            ("hive.enforce.sortmergebucketmapjoin", settings.enforce_smb, Strategy::Smb),
            ("hive.enforce.bucketmapjoin", settings.enforce_bucket_map, Strategy::BucketMap),
        ] {
            if let Some((_, obstacle)) =
                plan.passed_over.iter().find(|(passed, _)| enforced && *passed == strategy)
            {
                return refuse(setting, strategy, obstacle.clone());
            }
        }
        Ok(plan)
    }
}

fn kind_of(join: &logical::Join) -> JoinKind {
    match join.join_type {
        JoinType::Inner => JoinKind::Inner,
        JoinType::Left => JoinKind::Outer(Side::Left),
        JoinType::Right => JoinKind::Outer(Side::Right),
        JoinType::Full => JoinKind::Full,
        JoinType::LeftSemi => JoinKind::Semi(Side::Left),
        JoinType::RightSemi => JoinKind::Semi(Side::Right),
        JoinType::LeftAnti if join.null_aware => JoinKind::NotIn,
        JoinType::LeftAnti => JoinKind::Anti(Side::Left),
        JoinType::RightAnti => JoinKind::Anti(Side::Right),
        JoinType::LeftMark => JoinKind::Mark(Side::Left),
        JoinType::RightMark => JoinKind::Mark(Side::Right),
    }
}

/// The input and the position there of a join's output column, unless it is the mark.
fn source_of(kind: JoinKind, inputs: [&LogicalPlan; 2], column: usize) -> Option<(Side, usize)> {
    let width = |side: Side| inputs[side].schema().fields().len();
    match kind {
        JoinKind::Semi(side) | JoinKind::Anti(side) | JoinKind::Mark(side) => {
            (column < width(side)).then_some((side, column))
        }
        _ => Some(
            column
                .checked_sub(width(Side::Left))
                .map_or((Side::Left, column), |at| (Side::Right, at)),
        ),
    }
}
