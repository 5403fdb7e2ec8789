//! Turning a plan into a source. Shuffles and shared hash tables are made here, on all threads;
//! everything else happens as the result is read.

use std::sync::Arc;

use tenon_storage::{Arrangement, Engine, Key, Result, Run, Shuffle, Source, chain, limit_fan_in};

use crate::hash::{GroupJoin, Held, broadcast, held_bytes};
use crate::merge::{MergeOrder, MergeRun};
use crate::ordered::bundle_small;
use crate::plan::Planner;
use crate::spec::Spec;
use crate::{Join, JoinKind, Plan, Shape, Side, Strategy, not_in};

type Runs = Vec<Arc<dyn Run>>;

impl Join {
    /// Plans the join of two sources, and returns the plan and the result.
    pub fn source(&self, inputs: [Source; 2], engine: &Engine) -> Result<(Plan, Source)> {
        let shapes = inputs.each_ref().map(Shape::from);
        self.source_shaped(inputs, shapes, engine)
    }

    /// The same, for sources that are known to have these shapes. An empty one has no runs to tell it.
    pub fn source_shaped(
        &self,
        mut inputs: [Source; 2],
        mut shapes: [Shape; 2],
        engine: &Engine,
    ) -> Result<(Plan, Source)> {
        let mut spec = Spec::new(self, inputs.each_ref().map(|input| input.schema.clone()))?;
        if self.kind == JoinKind::NotIn {
            inputs[Side::Left] = not_in::candidates(&inputs, self.branches[0][0], engine)?;
            spec = spec.with_kind(JoinKind::Anti(Side::Left));
        }
        let mut plan = Planner { spec: &spec, inputs: shapes.each_ref(), engine }.plan()?;
        if let (Strategy::Map, Some(held)) = (plan.strategy, plan.held) {
            // Only reading the side tells how large it is, after its filters and joins.
            inputs[held] =
                Shuffle::of(&inputs[held], engine, Arrangement::default(), &self.counters)?;
            shapes[held] = Shape::from(&inputs[held]);
            shapes[held].arrangements = vec![Arrangement::default()];
            if held_bytes(shapes[held].rows, shapes[held].bytes) > Planner::map_bytes_max(engine) {
                plan = Planner { spec: &spec, inputs: shapes.each_ref(), engine }.plan()?;
            }
        }
        spec.compares_pairs = plan.strategy == Strategy::Cartesian;
        let (schema, spec) = (spec.schema.clone(), Arc::new(spec));
        let runs = match plan.held {
            None => merge(&spec, &plan, inputs, engine)?,
            Some(held) if plan.strategy == Strategy::Map => map(&spec, held, inputs, engine)?,
            Some(held) => hold_groups(&spec, &plan, held, inputs, engine),
        };
        Ok((plan, Source { schema, runs }))
    }
}

fn merge(spec: &Arc<Spec>, plan: &Plan, mut inputs: [Source; 2], engine: &Engine) -> Result<Runs> {
    let order = Arc::new(MergeOrder::new(spec, &plan.order)?);
    for side in Side::BOTH.into_iter().filter(|side| plan.shuffled[*side]) {
        let buckets = plan.grouping.as_ref().map(|grouping| grouping.of_side(side));
        let wanted =
            Arrangement { buckets, order: order.sides[side].clone(), ..Arrangement::default() };
        inputs[side] = Shuffle::of(&inputs[side], engine, wanted, &spec.counters)?;
    }
    let mut worker = engine.worker();
    let merge_group = |(group, mut sides): (u32, [Runs; 2])| -> Result<Arc<dyn Run>> {
        for side in Side::BOTH {
            let runs = Source {
                schema: spec.inputs[side].clone(),
                runs: std::mem::take(&mut sides[side]),
            };
            let runs = limit_fan_in(runs, &order.sides[side], &spec.counters, &mut worker)?;
            sides[side] = bundle_small(runs, &order.sides[side]).runs;
        }
        let place = (plan.output.arrangements[0].clone(), group);
        Ok(Arc::new(MergeRun::new(spec, &order, sides, place, engine.write_options().page_rows)))
    };
    groups(spec, plan.groups(), inputs).map(merge_group).collect()
}

fn map(spec: &Arc<Spec>, held: Side, inputs: [Source; 2], engine: &Engine) -> Result<Runs> {
    let fits =
        held_bytes(inputs[held].rows(), inputs[held].bytes()) <= Planner::map_bytes_max(engine);
    if !fits || spec.kind.tracks(held) {
        return Ok(vec![Arc::new(GroupJoin::new(spec, inputs.map(|input| input.runs), held))]);
    }
    let streams = inputs[held].runs.iter().map(|run| run.open(&Key::all(), 1).map(chain));
    let mut rows = chain(streams.collect::<Result<_>>()?);
    let (table, _) = Held::collect(spec, held, &mut rows, u64::MAX, &mut engine.worker())?;
    broadcast(table, &inputs[held.other()].runs)
}

fn hold_groups(
    spec: &Arc<Spec>,
    plan: &Plan,
    held: Side,
    inputs: [Source; 2],
    engine: &Engine,
) -> Runs {
    let groups: Vec<_> = groups(spec, plan.groups(), inputs).collect();
    let has_company = groups.len() >= 2 * engine.threads();
    let join = |(bucket, sides)| -> Arc<dyn Run> {
        let arrangement = plan.output.arrangements[0].clone();
        Arc::new(GroupJoin {
            arrangement,
            bucket,
            has_company,
            ..GroupJoin::new(spec, sides, held)
        })
    };
    groups.into_iter().map(join).collect()
}

/// Each group that can give a row, and both sides' runs in it.
fn groups(spec: &Spec, count: u32, inputs: [Source; 2]) -> impl Iterator<Item = (u32, [Runs; 2])> {
    let mut groups = vec![[Runs::new(), Runs::new()]; count as usize];
    for (side, input) in Side::BOTH.into_iter().zip(inputs) {
        input
            .runs
            .into_iter()
            .for_each(|run| groups[(run.bucket() % count) as usize][side].push(run));
    }
    let gives_rows = |sides: &[Runs; 2], side: Side| {
        !sides[side].is_empty()
            && (spec.kind.gives_unmatched(side) || !sides[side.other()].is_empty())
    };
    (0..)
        .zip(groups)
        .filter(move |(_, sides)| Side::BOTH.into_iter().any(|side| gives_rows(sides, side)))
}
