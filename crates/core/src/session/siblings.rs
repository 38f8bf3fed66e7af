//! Products that read one tensor, as a layer's Q, K and V do. On different tiles they run side by side.

use crate::graph::{Graph, Planner};
use crate::prelude::*;
use crate::tiles::Target;

/// Each run of two or more such nodes that has no other product between them.
pub fn siblings(graph: &Graph) -> Vec<Vec<NodeId>> {
    let is_product = |&node: &NodeId| {
        let node = &graph.nodes[node];
        node.parent.is_none() && node.op.planner() == Some(Planner::Product)
    };
    let products: Vec<_> = graph.nodes.keys().filter(is_product).collect();
    let factor = |node: NodeId| {
        let node = &graph.nodes[node];
        (node.inputs[0], node.hints.pipeline_stage, node.is_gradient, node.is_closing)
    };
    let runs = products.chunk_by(|&a, &b| factor(a) == factor(b));
    runs.filter(|run| run.len() > 1).map(<[NodeId]>::to_vec).collect()
}

/// For each node that runs side by side with others: the first of them. `tiles` has each node's, unless
/// it has left its stage.
pub fn hosts(
    graph: &Graph,
    tiles: &ByNode<Option<Range<u32>>>,
    target: &Target,
) -> ByNode<Option<NodeId>> {
    let are_neighbours = |a: NodeId, b: NodeId| {
        let Some((a, b)) = tiles[a].clone().zip(tiles[b].clone()) else { return false };
        (a.end <= b.start || b.end <= a.start) && target.ipus_of(a) == target.ipus_of(b)
    };
    let mut hosts = ByNode::from(vec![None; graph.nodes.len()]);
    for run in siblings(graph) {
        let mut start = 0;
        for (index, &node) in run.iter().enumerate().skip(1) {
            if run[start..index].iter().all(|&other| are_neighbours(other, node)) {
                hosts[run[start]] = Some(run[start]);
                hosts[node] = Some(run[start]);
            } else {
                start = index;
            }
        }
    }
    hosts
}
