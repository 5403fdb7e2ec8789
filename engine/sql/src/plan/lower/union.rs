//! Lowering UNION ALL, with one scan for the branches that stream the same rows.

use datafusion::common::Result;
use datafusion::logical_expr::Union;
use tenon_join::{Shape, Strategy};
use tenon_storage::Arrangement;

use super::{Lowering, also, nullable, pick, position_in};
use crate::plan::flow::{Flow, Node, ScanNode};

impl Lowering<'_> {
    pub(super) fn union(&mut self, union: &Union, needed: &[usize]) -> Result<Flow> {
        // Branches, grouped by the table and filters that they stream.
        let mut groups: Vec<(Option<_>, Vec<Flow>)> = Vec::new();
        for input in &union.inputs {
            let mut branch = self.lower(input, needed)?;
            let scan = streamed(&mut branch)
                .and_then(scan_of)
                .filter(|_| self.context.settings.share_scans);
            let rows = scan.map(|scan| (scan.table.clone(), scan.filters.clone()));
            match groups.iter_mut().find(|(known, _)| rows.is_some() && *known == rows) {
                Some((_, branches)) => branches.push(branch),
                None => groups.push((rows, vec![branch])),
            }
        }
        let inputs = groups
            .into_iter()
            .map(|(_, branches)| share_scan(branches))
            .collect::<Result<Vec<_>>>()?;
        let fields =
            needed.iter().map(|column| union.schema.field(*column).as_ref().clone()).collect();
        Ok(Flow {
            shape: Shape { schema: nullable(fields), ..combined(&inputs) },
            node: Node::Union(inputs),
        })
    }
}

/// The scan whose rows pass through a flow chunk by chunk, if there is one.
fn streamed(flow: &mut Flow) -> Option<&mut Flow> {
    if matches!(flow.node, Node::Scan(_)) {
        return Some(flow);
    }
    match &mut flow.node {
        Node::Derive { input, .. } => streamed(input),
        Node::Join(node) if node.expected.strategy == Strategy::Map => {
            let held = node.expected.held.filter(|held| !node.join.kind.tracks(*held))?;
            streamed(&mut node.inputs[held.other()])
        }
        _ => None,
    }
}

fn scan_of(flow: &mut Flow) -> Option<&mut ScanNode> {
    if let Node::Scan(scan) = &mut flow.node { Some(scan) } else { None }
}

fn share_scan(mut branches: Vec<Flow>) -> Result<Flow> {
    if branches.len() == 1 {
        return Ok(branches.remove(0));
    }
    let shape = Shape { arrangements: vec![Arrangement::default()], ..combined(&branches) };
    let mut scans: Vec<&mut Flow> = branches.iter_mut().filter_map(streamed).collect();
    let mut columns: Vec<_> = scans
        .iter_mut()
        .filter_map(|scan| scan_of(scan))
        .flat_map(|scan| scan.columns.clone())
        .collect();
    columns.sort();
    columns.dedup();
    let positions = also(&[], columns.iter().map(|(at, _)| *at));
    let mut shared: Option<(Box<ScanNode>, Shape)> = None;
    for scan in scans {
        let Node::Scan(mut own) = std::mem::replace(&mut scan.node, Node::Feed) else { continue };
        let picked: Vec<_> =
            own.columns.iter().map(|(at, _)| position_in(&positions)(*at)).collect();
        let fed = match &shared {
            Some((_, shape)) => shape.clone(),
            None => {
                own.columns = columns.clone();
                let shape = Shape { arrangements: vec![Arrangement::default()], ..own.prune()? };
                shared.insert((own, shape)).1.clone()
            }
        };
        *scan = pick(Flow { shape: fed, node: Node::Feed }, picked.into_iter());
    }
    let (scan, scanned) = shared.expect("branches are grouped only if they stream a scan");
    let scan = Box::new(Flow { shape: scanned, node: Node::Scan(scan) });
    Ok(Flow { shape, node: Node::SharedScan { scan, branches } })
}

fn combined(flows: &[Flow]) -> Shape {
    let shapes = || flows.iter().map(|flow| &flow.shape);
    let mut arrangements: Vec<_> = shapes().flat_map(|shape| shape.arrangements.clone()).collect();
    arrangements.dedup();
    let (rows, bytes) =
        (shapes().map(|shape| shape.rows).sum(), shapes().map(|shape| shape.bytes).sum());
    Shape { schema: flows[0].shape.schema.clone(), arrangements, rows, bytes }
}
