//! Dividing a flow among a cluster's tasks.
//!
//! A task runs the whole flow, with the usual operators, over a part of its scans and inputs. The
//! parts are chosen so that each row of the result comes from exactly one task, whichever strategy
//! that task's joins then take.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use tenon_join::{Share, Side, Strategy, Together};
use tenon_storage::{Buckets, Source, limits};

use super::flow::{Flow, Node};
use super::{Across, Sizing};

/// Comparing this many pairs takes about as long as reading and joining a row.
const PAIRS_PER_ROW: u64 = 16;

/// How the inputs of a join are dealt among tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Dealing {
    /// One task has all of both.
    Undivided,
    /// Each task has the same buckets and keys of both, which it reads where they are stored.
    Aligned(Together),
    /// Each task has all of this side, and a part of the other.
    Broadcast(Side),
    /// Both are inputs whose rows are sent to the task that their key's bucket names.
    Shuffled([Buckets; 2]),
}

/// What one task reads of a flow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Portion {
    /// Everything, or of a shuffled input, everything that the task is sent.
    Whole,
    Share(Share),
    /// One partition of an input.
    Partition(usize),
    /// A portion of one branch of a union, and nothing of the others.
    Branch(usize, Box<Self>),
}

/// How the rows of one of an operator's children reach its tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Each task that needs any gets them all.
    Whole,
    /// Each row goes to the one of these tasks that its bucket names.
    Routed { buckets: Buckets, tasks: Range<usize> },
    /// The tasks from this one on each run a partition of the child themselves.
    Inline { first: usize },
}

/// The tasks of one operator.
#[derive(Debug, PartialEq, Eq)]
pub struct Division {
    pub(super) portions: Vec<Portion>,
    /// One for each child.
    pub deliveries: Vec<Delivery>,
}

impl Division {
    pub(super) fn of(
        flow: &Flow,
        task_rows: u64,
        together: Option<Together>,
        children: &[Arc<dyn ExecutionPlan>],
    ) -> Result<Self> {
        let deliveries = vec![Delivery::Whole; children.len()];
        let mut divider = Divider { division: Self { portions: Vec::new(), deliveries }, children };
        match together {
            Some(together) => divider.by_keys(flow, together, task_rows)?,
            None => divider.any(flow, task_rows)?,
        }
        Ok(divider.division)
    }

    /// One task, which has everything.
    pub(super) fn undivided(children: usize) -> Self {
        Self { portions: vec![Portion::Whole], deliveries: vec![Delivery::Whole; children] }
    }

    /// What EXPLAIN says of it, unless there is one task or the children's tasks are its own.
    pub fn describe(&self) -> Option<&'static str> {
        fn how(portion: &Portion) -> Option<&'static str> {
            match portion {
                Portion::Branch(_, within) => how(within),
                Portion::Share(Share::Stretch { .. }) => Some("a stretch of pages"),
                Portion::Share(Share::Keys { .. }) => Some("bucket groups or a range of keys"),
                Portion::Whole | Portion::Partition(_) => None,
            }
        }
        self.portions.iter().filter(|_| self.portions.len() > 1).find_map(how)
    }
}

struct Divider<'a> {
    division: Division,
    children: &'a [Arc<dyn ExecutionPlan>],
}

impl Divider<'_> {
    /// Adds portions that take each row of a flow once.
    fn any(&mut self, flow: &Flow, task_rows: u64) -> Result<()> {
        let Division { portions, deliveries } = &mut self.division;
        let first = portions.len();
        match &flow.node {
            _ if flow.shape.rows <= task_rows && !flow.has_product() => {
                portions.push(Portion::Whole)
            }
            Node::Scan(scan) => {
                let (rows, runs) = (scan.source.rows(), scan.source.runs.len() as u64);
                let pages = runs.max(rows / limits::PAGE_ROWS_MAX as u64);
                let of = rows.div_ceil(task_rows).min(pages).clamp(1, Sizing::TASKS_MAX);
                portions
                    .extend((0..of).map(|number| Portion::Share(Share::Stretch { number, of })));
            }
            Node::Derive { input, .. } => self.any(input, task_rows)?,
            Node::SharedScan { scan, .. } => self.any(scan, task_rows)?,
            Node::Feed => portions.push(Portion::Whole),
            Node::Input { child, .. } => {
                let partitions = self.children[*child].output_partitioning().partition_count();
                deliveries[*child] = Delivery::Inline { first };
                portions.extend((0..partitions).map(Portion::Partition));
            }
            Node::Union(branches) => {
                for (number, branch) in branches.iter().enumerate() {
                    let first = self.division.portions.len();
                    self.any(branch, task_rows)?;
                    for portion in &mut self.division.portions[first..] {
                        *portion = Portion::Branch(number, Box::new(portion.clone()));
                    }
                }
            }
            Node::Join(join) => match &join.dealing {
                Dealing::Undivided => portions.push(Portion::Whole),
                Dealing::Aligned(together) => self.by_keys(flow, *together, task_rows)?,
                Dealing::Broadcast(side) => {
                    let repeated = join.inputs[*side].shape.rows.max(1);
                    let task_rows = match join.expected.strategy {
                        Strategy::Cartesian => task_rows.saturating_mul(PAIRS_PER_ROW) / repeated,
                        // No task is to spend most of its time on the side that all of them read.
                        _ => task_rows.max(repeated),
                    };
                    self.any(&join.inputs[side.other()], task_rows.max(1))?;
                }
                Dealing::Shuffled(sides) => {
                    let tasks = first..first + sides[0].count as usize;
                    for (input, buckets) in join.inputs.iter().zip(sides) {
                        if let Node::Input { child, .. } = input.node {
                            let (buckets, tasks) = (buckets.clone(), tasks.clone());
                            deliveries[child] = Delivery::Routed { buckets, tasks };
                        }
                    }
                    portions.extend(tasks.map(|_| Portion::Whole));
                }
            },
        }
        Ok(())
    }

    /// The same, with some rows kept together.
    fn by_keys(&mut self, flow: &Flow, mut together: Together, task_rows: u64) -> Result<()> {
        let mut scans = Vec::new();
        if aligned_scans(flow, &mut together, &mut scans) {
            let rows = task_rows
                .max(scans.iter().map(|scan| scan.rows()).sum::<u64>() / Sizing::TASKS_MAX);
            let shares = Share::by_keys(&scans, together, rows).across()?;
            self.division.portions.extend(shares.into_iter().map(Portion::Share));
        } else {
            self.division.portions.push(Portion::Whole);
        }
        Ok(())
    }
}

/// Finds the scans from which a flow has its buckets and order, and what its joins keep together.
/// Returns whether it has them from scans alone.
fn aligned_scans<'a>(flow: &'a Flow, together: &mut Together, scans: &mut Vec<&'a Source>) -> bool {
    let inputs: &[Flow] = match &flow.node {
        Node::Scan(scan) => {
            scans.push(&scan.source);
            &[]
        }
        Node::Derive { input, .. } => std::slice::from_ref(input),
        Node::Union(branches) => branches,
        Node::Join(join) => match join.dealing {
            Dealing::Aligned(own) => {
                *together = together.and(own);
                &join.inputs
            }
            Dealing::Broadcast(side) => std::slice::from_ref(&join.inputs[side.other()]),
            Dealing::Undivided | Dealing::Shuffled(_) => return false,
        },
        Node::SharedScan { .. } | Node::Feed | Node::Input { .. } => return false,
    };
    inputs.iter().all(|input| aligned_scans(input, together, scans))
}
