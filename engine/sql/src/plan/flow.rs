//! A tree of sources that has been planned, and can be started.

use std::sync::{Arc, OnceLock};

use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, TryStreamExt};
use tenon_join::{Join, Plan, Shape, Side, Strategy};
use tenon_storage::{Arrangement, Counters, Predicate, Projected, Scan, Shuffle, Source};

use super::division::{Dealing, Portion};
use super::explain::JoinWords;
use super::shared_scan::SharedScan;
use super::{Across, PlanContext};

pub(super) struct Flow {
    pub shape: Shape,
    pub node: Node,
}

pub(super) enum Node {
    Scan(Box<ScanNode>),
    /// A filter and a projection.
    Derive {
        input: Box<Flow>,
        predicates: Vec<Arc<dyn Predicate>>,
        columns: Vec<Projected>,
        filter_text: String,
    },
    Join(Box<JoinNode>),
    Union(Vec<Flow>),
    /// Branches of a UNION ALL that are all fed by one scan.
    SharedScan {
        scan: Box<Flow>,
        branches: Vec<Flow>,
    },
    /// In such a branch, the scan's rows.
    Feed,
    /// The rows of a DataFusion plan, by its place among the operator's children. They are held,
    /// so that they can be read more than once.
    Input {
        child: usize,
        counters: Arc<Counters>,
    },
}

pub(super) struct ScanNode {
    pub table: String,
    pub scan: Scan,
    /// The table's columns that it reads, by position and by name.
    pub columns: Vec<(usize, String)>,
    pub filters: Vec<datafusion::logical_expr::Expr>,
    /// Filters that use a subquery's result, and so cannot prune until the query runs.
    pub late_filters: Vec<Arc<dyn Predicate>>,
    /// The runs, as far as planning could prune them.
    pub source: Source,
    pub table_files: usize,
    pub counters: Arc<Counters>,
}

pub(super) struct JoinNode {
    pub join: Join,
    pub inputs: [Flow; 2],
    pub expected: Plan,
    pub dealing: Dealing,
    /// The plan that ran. It differs if an input was far from its estimated size.
    pub actual: OnceLock<Plan>,
    pub words: JoinWords,
}

/// What a flow needs in order to start.
#[derive(Clone)]
pub(super) struct Surroundings {
    pub context: Arc<PlanContext>,
    pub task: Arc<TaskContext>,
    pub children: Vec<Arc<dyn ExecutionPlan>>,
    /// What [`Node::Feed`] stands for.
    pub feed: Option<Source>,
}

impl Flow {
    /// Does all that must finish before the first row of a portion, and returns its rows.
    pub fn start<'a>(
        &'a self,
        around: &'a Surroundings,
        portion: &'a Portion,
    ) -> BoxFuture<'a, Result<Source>> {
        let schema = self.shape.schema.clone();
        let started = async move {
            match &self.node {
                Node::Scan(node) => node.start(portion).across(),
                Node::Derive { input, predicates, columns, .. } => {
                    Ok(input.start(around, portion).await?.derive(predicates, columns, schema))
                }
                Node::Join(node) => node.start(around, portion).await,
                Node::Union(inputs) => {
                    let starts = match portion {
                        Portion::Branch(number, within) => {
                            vec![inputs[*number].start(around, within)]
                        }
                        _ => inputs.iter().map(|input| input.start(around, portion)).collect(),
                    };
                    let runs = around.all(starts).await?.into_iter().flat_map(|source| source.runs);
                    Ok(Source { schema, runs: runs.collect() })
                }
                Node::SharedScan { scan, branches } => {
                    let shared =
                        SharedScan::new(scan.start(around, portion).await?, branches.len());
                    let fed: Vec<_> = shared
                        .feeds()
                        .map(|feed| Surroundings { feed: Some(feed), ..around.clone() })
                        .collect();
                    let starts = branches
                        .iter()
                        .zip(&fed)
                        .map(|(branch, fed)| branch.start(fed, &Portion::Whole));
                    shared.union(around.all(starts.collect()).await?, schema).across()
                }
                Node::Feed => Ok(around.feed.clone().expect("a feed is within a shared scan")),
                Node::Input { child, counters } => {
                    around.hold(&around.children[*child], portion, counters).await
                }
            }
        };
        started.boxed()
    }
}

impl ScanNode {
    fn start(&self, portion: &Portion) -> tenon_storage::Result<Source> {
        let source = match &self.late_filters[..] {
            [] => self.source.clone(),
            late => self.scan.clone().filters(late.to_vec()).source()?,
        };
        if let Portion::Share(share) = portion { share.of(&source) } else { Ok(source) }
    }
}

impl JoinNode {
    async fn start(&self, around: &Surroundings, portion: &Portion) -> Result<Source> {
        let start = |side| match self.dealing {
            Dealing::Broadcast(whole) if whole == side => {
                self.inputs[side].start(around, &Portion::Whole)
            }
            _ => self.inputs[side].start(around, portion),
        };
        let sources = around.all(Side::BOTH.map(start).into()).await?;
        let sources: [Source; 2] = sources.try_into().ok().expect("a join has two inputs");
        let shapes = [0, 1].map(|side| match sources[side].runs.is_empty() {
            true => Shape { rows: 0, bytes: 0, ..self.inputs[side].shape.clone() },
            false => Shape::from(&sources[side]),
        });
        let (join, engine) = (self.join.clone(), around.context.engine.clone());
        let start = move || join.source_shaped(sources, shapes, &engine).across();
        // A merge has nothing to do beforehand, so it is not worth another thread.
        let is_quick = self.expected.strategy == Strategy::Smb
            && self.join.kind != tenon_join::JoinKind::NotIn;
        let (plan, source) = if is_quick { start()? } else { blocking(start).await? };
        self.actual.get_or_init(|| plan);
        Ok(source)
    }
}

impl Surroundings {
    /// Runs stages that do not depend on each other.
    async fn all(&self, stages: Vec<BoxFuture<'_, Result<Source>>>) -> Result<Vec<Source>> {
        if self.context.settings.parallel {
            return try_join_all(stages).await;
        }
        let mut sources = Vec::new();
        for stage in stages {
            sources.push(stage.await?);
        }
        Ok(sources)
    }

    async fn hold(
        &self,
        plan: &Arc<dyn ExecutionPlan>,
        portion: &Portion,
        counters: &Arc<Counters>,
    ) -> Result<Source> {
        let held =
            Shuffle::new(&self.context.engine, plan.schema(), Arrangement::default(), counters);
        let held = Arc::new(held.across()?);
        let mut tasks = Vec::new();
        let partitions = match portion {
            Portion::Partition(only) => *only..only + 1,
            _ => 0..plan.output_partitioning().partition_count(),
        };
        for partition in partitions {
            let (batches, held) = (plan.execute(partition, self.task.clone())?, held.clone());
            let all = batches
                .try_for_each(move |batch| std::future::ready(held.push(&batch.into()).across()));
            tasks.push(joined(SpawnedTask::spawn(all)));
        }
        try_join_all(tasks).await?;
        Arc::into_inner(held).expect("every task has ended").finish().across()
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    joined(SpawnedTask::spawn_blocking(work)).await
}

async fn joined<T: 'static>(task: SpawnedTask<Result<T>>) -> Result<T> {
    task.join_unwind().await.unwrap_or_else(|_| Err(tenon_storage::Error::Cancelled).across())
}

impl Flow {
    /// The flow and all those beneath it, from left to right.
    pub fn all(&self) -> Vec<&Self> {
        let inputs: Vec<&Self> = match &self.node {
            Node::Derive { input, .. } => vec![input],
            Node::Join(node) => node.inputs.iter().collect(),
            Node::Union(inputs) => inputs.iter().collect(),
            Node::SharedScan { scan, branches } => [&**scan].into_iter().chain(branches).collect(),
            Node::Scan(_) | Node::Feed | Node::Input { .. } => Vec::new(),
        };
        [self].into_iter().chain(inputs.into_iter().flat_map(Self::all)).collect()
    }

    /// Changes the place of each input among the operator's children, from left to right.
    pub fn renumber_inputs(&mut self, renumber: &mut dyn FnMut(usize) -> usize) {
        let inputs: &mut [Self] = match &mut self.node {
            Node::Input { child, .. } => return *child = renumber(*child),
            Node::Scan(_) | Node::Feed => return,
            Node::Derive { input, .. } => std::slice::from_mut(input),
            Node::Join(node) => &mut node.inputs,
            Node::Union(branches) | Node::SharedScan { branches, .. } => branches,
        };
        inputs.iter_mut().for_each(|input| input.renumber_inputs(renumber));
    }

    /// Its joins.
    pub fn joins(&self) -> impl Iterator<Item = &JoinNode> {
        self.all()
            .into_iter()
            .filter_map(|flow| if let Node::Join(node) = &flow.node { Some(&**node) } else { None })
    }

    /// Whether it compares all pairs somewhere, which makes much work of few rows.
    pub fn has_product(&self) -> bool {
        self.joins().any(|join| join.expected.strategy == Strategy::Cartesian)
    }
}
