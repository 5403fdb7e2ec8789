//! What the inputs' buckets and orders have in common, and what is left of them in the output.

use tenon_storage::{Arrangement, Buckets, ColumnType, HashVersion, OrderedBy, gcd, limits};

use super::{Obstacle, Plan, Planner};
use crate::spec::Spec;
use crate::{KeyPair, Side};

/// Rows in each group of a shuffle. Sorting this many stays mostly within the cache.
const REDUCER_ROWS: u64 = 1 << 20;
const REDUCERS_MAX: u64 = 64;

/// A join key that the sides are sorted on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SortKey {
    pub pair: KeyPair,
    pub descending: bool,
}

impl SortKey {
    pub fn of_side(&self, side: Side) -> OrderedBy {
        OrderedBy { columns: vec![self.pair.columns[side]], descending: self.descending }
    }
}

/// Groups of buckets such that equal keys are always in the same one.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    keys: Vec<KeyPair>,
    types: Vec<ColumnType>,
    version: HashVersion,
    /// Bucket `i` is in group `i % count`.
    pub count: u32,
}

impl Grouping {
    pub fn of_side(&self, side: Side) -> Buckets {
        self.on(|key| vec![key.columns[side]])
    }

    fn on(&self, columns: impl Fn(&KeyPair) -> Vec<usize>) -> Buckets {
        let columns = self.keys.iter().map(columns).collect();
        Buckets { columns, types: self.types.clone(), version: self.version, count: self.count }
    }
}

impl Planner<'_> {
    fn keys(&self) -> Result<&[KeyPair], Obstacle> {
        let none = if self.spec.branches.is_empty() {
            Obstacle::NoEquality
        } else {
            Obstacle::SeveralBranches
        };
        self.spec.keys().ok_or(none)
    }

    fn arrangements<'a>(
        &'a self,
        sides: &'a [Side],
    ) -> impl Iterator<Item = (Side, &'a Arrangement)> + Clone {
        sides.iter().flat_map(|side| self.inputs[*side].arrangements.iter().map(|own| (*side, own)))
    }

    /// The longest list of join keys that every run of these sides is sorted on.
    pub(super) fn common_order(&self, sides: &[Side]) -> Result<Vec<SortKey>, Obstacle> {
        let (keys, runs) = (self.keys()?, self.arrangements(sides));
        let is_key = |pair: &KeyPair, depth: usize, (side, run): (Side, &Arrangement)| {
            run.order.get(depth).is_some_and(|key| key.columns.contains(&pair.columns[side]))
                && !(run.stray_nulls && pair.null_safe)
        };
        let key_at = |depth: usize| {
            keys.iter().find(|pair| runs.clone().all(|run| is_key(pair, depth, run)))
        };
        let order: Vec<_> = (0..keys.len())
            .map_while(|depth| {
                let pair = *key_at(depth)?;
                let mut directions = runs.clone().map(|(_, run)| run.order[depth].descending);
                let descending = directions.next().unwrap_or(false);
                directions.all(|other| other == descending).then_some(SortKey { pair, descending })
            })
            .collect();
        let is_sorted = |run: &Arrangement| !run.stray_nulls || run.order.len() == order.len();
        match sides {
            _ if !order.is_empty() && runs.clone().all(|(_, run)| is_sorted(run)) => Ok(order),
            [side] => Err(Obstacle::NotSorted(*side)),
            _ => {
                sides.iter().try_for_each(|side| self.common_order(&[*side]).map(drop))?;
                let opposite = order.is_empty() && key_at(0).is_some();
                Err(if opposite {
                    Obstacle::OppositeDirections
                } else {
                    Obstacle::SortedOnDifferentKeys
                })
            }
        }
    }

    /// The finest groups that every run of these sides falls into.
    pub(super) fn common_buckets(&self, sides: &[Side]) -> Result<Grouping, Obstacle> {
        let keys = self.keys()?;
        if let [_, _] = sides {
            sides.iter().try_for_each(|side| self.common_buckets(&[*side]).map(drop))?;
        }
        let or =
            |obstacle| if let [side] = sides { Obstacle::NotBucketed(*side) } else { obstacle };
        let runs = self
            .arrangements(sides)
            .map(|(side, run)| Some((side, run.buckets.as_ref()?, run.stray_nulls)));
        let runs: Vec<_> = runs.collect::<Option<_>>().ok_or(Obstacle::NotBucketed(sides[0]))?;
        let Some((_, first, _)) = runs.first() else { return Ok(self.fresh_buckets(keys, 1)) };
        let key_at = |place: usize| {
            let hashes = |pair: &KeyPair, (side, buckets, stray_nulls): &(Side, &Buckets, bool)| {
                buckets.columns.len() == first.columns.len()
                    && buckets.columns[place].contains(&pair.columns[*side])
                    && !(*stray_nulls && pair.null_safe)
            };
            keys.iter().copied().find(|pair| runs.iter().all(|run| hashes(pair, run)))
        };
        let hashed = (0..first.columns.len()).map(key_at).collect::<Option<_>>();
        let keys = hashed.ok_or(or(Obstacle::BucketedOnDifferentKeys))?;
        for (_, buckets, _) in &runs {
            if buckets.version != first.version {
                return Err(or(Obstacle::HashVersionsDiffer));
            }
            if let Some((a, b)) = first
                .types
                .iter()
                .zip(&buckets.types)
                .find(|(a, b)| !hash_alike(**a, **b, first.version))
            {
                return Err(or(Obstacle::HashedTypesDiffer([*a, *b])));
            }
        }
        let count = runs.iter().fold(0, |count, (_, buckets, _)| gcd(count, buckets.count));
        Ok(Grouping { keys, types: first.types.clone(), version: first.version, count })
    }

    /// The common groups, unless the bucket counts are such that there is only one.
    pub(super) fn dividing_buckets(&self) -> Result<Grouping, Obstacle> {
        let grouping = self.common_buckets(&Side::BOTH)?;
        let counts = |side: Side| {
            self.inputs[side]
                .arrangements
                .iter()
                .filter_map(|run| run.buckets.as_ref())
                .map(|b| b.count)
        };
        let mut pairs =
            counts(Side::Left).flat_map(|left| counts(Side::Right).map(move |right| [left, right]));
        match pairs.find(|[a, b]| gcd(*a, *b) == 1 && *a.min(b) > 1) {
            Some(counts) => Err(Obstacle::CountsShareNoFactor(counts)),
            None => Ok(grouping),
        }
    }

    fn fresh_buckets(&self, keys: &[KeyPair], count: u32) -> Grouping {
        let types =
            self.spec.encoders[0].types.iter().filter_map(ColumnType::of_data_type).collect();
        Grouping { keys: keys.to_vec(), types, version: HashVersion::V2, count }
    }

    /// Sorts one side to suit the other if that is stored sorted, and otherwise sorts both.
    pub(super) fn arrange_shuffles(&self, plan: &mut Plan) -> Result<(), Obstacle> {
        let keys = self.keys()?;
        // Where a merge was possible and was not wanted, this is the shuffle to compare it with.
        let may_keep = self.common_order(&Side::BOTH).is_err();
        let sorted = Side::BOTH
            .into_iter()
            .filter_map(|side| Some((side, self.common_order(&[side]).ok()?)));
        if let Some((kept, order)) =
            sorted.filter(|_| may_keep).max_by_key(|(side, _)| self.inputs[*side].rows)
        {
            (plan.order, plan.shuffled) = (order, kept.pair(false, true));
            plan.grouping = self.common_buckets(&[kept]).ok();
            return Ok(());
        }
        let rows = self.inputs[0].rows.max(self.inputs[1].rows);
        let busy_threads =
            (self.engine.threads() as u64).min(1 + rows / limits::PAGE_ROWS_MAX as u64);
        let suitable = (rows / REDUCER_ROWS).min(REDUCERS_MAX).max(busy_threads) as u32;
        let count =
            self.spec.preferences.reducers.unwrap_or(suitable).clamp(1, limits::BUCKETS_MAX);
        plan.order = keys.iter().map(|pair| SortKey { pair: *pair, descending: false }).collect();
        (plan.grouping, plan.shuffled) = (Some(self.fresh_buckets(keys, count)), [true; 2]);
        Ok(())
    }

    /// The arrangement of a group's output.
    pub(super) fn joined_arrangement(&self, plan: &Plan) -> Arrangement {
        let holders = |pair: &KeyPair| {
            let of_side = |side: Side| {
                let columns = self.equal_columns(side, pair.columns[side]);
                columns.into_iter().map(move |column| self.spec.position(side, column))
            };
            Side::BOTH.into_iter().flat_map(of_side).collect()
        };
        let order = plan
            .order
            .iter()
            .map(|key| OrderedBy { columns: holders(&key.pair), descending: key.descending });
        let gives_nulls = Side::BOTH.into_iter().any(|side| self.spec.kind.gives_unmatched(side));
        let whole = Arrangement {
            buckets: plan.grouping.as_ref().map(|grouping| grouping.on(holders)),
            order: order.collect(),
            windowed: true,
            stray_nulls: gives_nulls
                || self.arrangements(&Side::BOTH).any(|(_, run)| run.stray_nulls),
        };
        whole.project(&self.spec.origins())
    }

    /// A column, and those that an earlier join made equal to it in every run that has no stray NULLs.
    fn equal_columns(&self, side: Side, column: usize) -> Vec<usize> {
        let twins = |run: &Arrangement| {
            let hashed = run.buckets.iter().flat_map(|buckets| &buckets.columns);
            let mut keys = run.order.iter().map(|key| &key.columns).chain(hashed);
            keys.find(|columns| columns.contains(&column)).cloned()
        };
        match &self.inputs[side].arrangements[..] {
            [run] if !(run.stray_nulls && self.spec.kind.gives_unmatched(side)) => twins(run),
            _ => None,
        }
        .unwrap_or_else(|| vec![column])
    }
}

/// The arrangement of a map join's output, for a run of the side that streams.
pub(crate) fn streamed_arrangement(spec: &Spec, streamed: Side, run: &Arrangement) -> Arrangement {
    let origin = |(side, column): &(Side, usize)| (*side == streamed).then_some(*column);
    let origins: Vec<_> = spec.output.iter().map(origin).collect();
    Arrangement { windowed: true, ..run.project(&origins) }
}

/// Whether two types give equal values the same hash.
fn hash_alike(a: ColumnType, b: ColumnType, version: HashVersion) -> bool {
    use ColumnType::{Char, Int, SmallInt, TinyInt, Varchar};
    match (a, b, version) {
        (TinyInt | SmallInt | Int, TinyInt | SmallInt | Int, HashVersion::V1) => true,
        (Varchar(_), Varchar(_), _) | (Char(_), Char(_), _) => true,
        (ColumnType::String | Varchar(_), ColumnType::String | Varchar(_), HashVersion::V2) => true,
        _ => a == b,
    }
}
