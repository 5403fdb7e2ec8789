//! Choosing a strategy from the runs that will be read, and saying why not an earlier one.

mod layout;
mod obstacle;

use std::fmt;
use std::str::FromStr;

use arrow::datatypes::SchemaRef;
pub(crate) use layout::{Grouping, SortKey, streamed_arrangement};
pub use obstacle::Obstacle;
use tenon_storage::{Arrangement, Engine, Error, Result, Source};

use crate::hash::held_bytes;
use crate::spec::Spec;
use crate::{Join, Side};

/// Past this, one thread builds a shared table for longer than all would take to sort.
const MAP_BYTES_MAX: u64 = 1 << 30;

/// A way of joining. They are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Strategy {
    /// Sort-merge-bucket: merges runs that are already sorted on the key, as they stream.
    Smb,
    /// A hash table for each bucket group of the smaller side.
    BucketMap,
    /// One hash table of the smaller side, which all threads share.
    Map,
    /// Shuffles by the key's hash, sorts, spills and merges.
    ReduceSide,
    /// Compares every pair.
    Cartesian,
}

impl Strategy {
    /// Every strategy, in the order in which they are tried.
    pub const ALL: [Self; 5] =
        [Self::Smb, Self::BucketMap, Self::Map, Self::ReduceSide, Self::Cartesian];
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Smb => "smb",
            Self::BucketMap => "bucket-map",
            Self::Map => "map",
            Self::ReduceSide => "reduce-side",
            Self::Cartesian => "cartesian",
        })
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|strategy| strategy.to_string() == name).ok_or_else(|| {
            let names = Self::ALL.map(|strategy| strategy.to_string()).join(", ");
            Error::Invalid(format!("'{name}' is not a join strategy; the strategies are {names}"))
        })
    }
}

/// Limits on the choice of a strategy.
#[derive(Clone, Debug, Default)]
pub struct Preferences {
    /// The only strategy that may be used.
    pub forced: Option<Strategy>,
    /// Strategies that may not be used, unless forced.
    pub disabled: Vec<Strategy>,
    /// The side to hash, if one is. It is then taken to be small enough.
    pub hashed: Option<Side>,
    /// The number of groups that reduce-side shuffles into.
    pub reducers: Option<u32>,
}

/// What planning needs to know about a source, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The columns.
    pub schema: SchemaRef,
    /// Each arrangement that some run has.
    pub arrangements: Vec<Arrangement>,
    /// About how many rows there are.
    pub rows: u64,
    /// About how much memory they take.
    pub bytes: u64,
}

impl From<&Source> for Shape {
    fn from(source: &Source) -> Self {
        let mut arrangements: Vec<Arrangement> = Vec::new();
        for arrangement in source.runs.iter().map(|run| run.arrangement()) {
            if !arrangements.contains(arrangement) {
                arrangements.push(arrangement.clone());
            }
        }
        Self {
            schema: source.schema.clone(),
            arrangements,
            rows: source.rows(),
            bytes: source.bytes(),
        }
    }
}

/// How a join will run.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The strategy.
    pub strategy: Strategy,
    /// Each strategy that was tried first, and what stood in its way.
    pub passed_over: Vec<(Strategy, Obstacle)>,
    /// Whether each side is shuffled and sorted first.
    pub shuffled: [bool; 2],
    /// The side that is held in memory, if one is.
    pub held: Option<Side>,
    /// What the result will be like.
    pub output: Shape,
    pub(crate) order: Vec<SortKey>,
    pub(crate) grouping: Option<Grouping>,
}

impl Plan {
    /// The number of bucket groups, which are joined apart from each other.
    pub fn groups(&self) -> u32 {
        self.grouping.as_ref().map_or(1, |grouping| grouping.count)
    }
}

impl Join {
    /// Chooses a strategy for inputs of these shapes.
    pub fn plan(&self, inputs: [&Shape; 2], engine: &Engine) -> Result<Plan> {
        Planner {
            spec: &Spec::new(self, inputs.map(|shape| shape.schema.clone()))?,
            inputs,
            engine,
        }
        .plan()
    }

    /// What keeps a strategy from joining inputs of these shapes, whatever the preferences.
    pub fn obstacle(
        &self,
        strategy: Strategy,
        inputs: [&Shape; 2],
        engine: &Engine,
    ) -> Result<Option<Obstacle>> {
        let spec =
            Spec::new(&self.clone().using(strategy), inputs.map(|shape| shape.schema.clone()))?;
        Ok(Planner { spec: &spec, inputs, engine }.attempt(strategy).err())
    }
}

pub(crate) struct Planner<'a> {
    pub spec: &'a Spec,
    pub inputs: [&'a Shape; 2],
    pub engine: &'a Engine,
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<Plan> {
        let Preferences { forced, disabled, .. } = &self.spec.preferences;
        if let Some(strategy) = *forced {
            return self.attempt(strategy).map_err(|obstacle| {
                let reason = obstacle.describe(["the left input", "the right input"]);
                Error::Invalid(format!("the {strategy} join cannot be used: {reason}"))
            });
        }
        let mut passed_over = Vec::new();
        for strategy in Strategy::ALL {
            match self.attempt(strategy) {
                Ok(_) if disabled.contains(&strategy) => {
                    passed_over.push((strategy, Obstacle::Disabled))
                }
                Ok(plan) => return Ok(Plan { passed_over, ..plan }),
                Err(obstacle) => passed_over.push((strategy, obstacle)),
            }
        }
        Err(Error::Invalid("every strategy that could run this join is turned off".into()))
    }

    fn attempt(&self, strategy: Strategy) -> Result<Plan, Obstacle> {
        let [left, right] = self.inputs;
        let (rows, bytes) =
            (left.rows.saturating_add(right.rows), left.bytes.saturating_add(right.bytes));
        let mut plan = Plan {
            strategy,
            passed_over: Vec::new(),
            shuffled: [false; 2],
            held: None,
            output: Shape {
                schema: self.spec.schema.clone(),
                arrangements: Vec::new(),
                rows,
                bytes,
            },
            order: Vec::new(),
            grouping: None,
        };
        match strategy {
            Strategy::Smb => {
                plan.order = self.common_order(&Side::BOTH)?;
                plan.grouping = self.common_buckets(&Side::BOTH).ok();
            }
            Strategy::BucketMap => {
                plan.grouping = Some(self.dividing_buckets()?);
                plan.held = Some(self.side_to_hold());
            }
            Strategy::Map => plan.held = Some(self.small_side()?),
            Strategy::ReduceSide => self.arrange_shuffles(&mut plan)?,
            Strategy::Cartesian => plan.held = Some(self.side_to_hold()),
        }
        plan.output.arrangements = match plan.held {
            Some(held) if strategy == Strategy::Map && !self.spec.kind.tracks(held) => {
                let streamed = self.inputs[held.other()];
                (plan.output.rows, plan.output.bytes) = (streamed.rows, streamed.bytes);
                streamed
                    .arrangements
                    .iter()
                    .map(|own| streamed_arrangement(self.spec, held.other(), own))
                    .collect()
            }
            _ => vec![self.joined_arrangement(&plan)],
        };
        Ok(plan)
    }

    fn held_bytes(&self, side: Side) -> u64 {
        held_bytes(self.inputs[side].rows, self.inputs[side].bytes)
    }

    fn side_to_hold(&self) -> Side {
        let smaller = if self.held_bytes(Side::Left) < self.held_bytes(Side::Right) {
            Side::Left
        } else {
            Side::Right
        };
        self.spec.preferences.hashed.unwrap_or(smaller)
    }

    /// The most that a map join holds at once.
    pub fn map_bytes_max(engine: &Engine) -> u64 {
        MAP_BYTES_MAX.min(engine.memory().capacity() as u64 / 3)
    }

    fn small_side(&self) -> Result<Side, Obstacle> {
        let (side, Preferences { forced, hashed, .. }) =
            (self.side_to_hold(), &self.spec.preferences);
        let (bytes, limit) = (self.held_bytes(side), Self::map_bytes_max(self.engine));
        match self.spec.branches.len() {
            0 => Err(Obstacle::NoEquality),
            1 if bytes > limit && forced.is_none() && hashed.is_none() => {
                Err(Obstacle::TooLarge { side, bytes, limit })
            }
            _ => Ok(side),
        }
    }
}
