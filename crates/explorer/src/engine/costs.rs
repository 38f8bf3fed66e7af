//! What each op costs in cycles, memory and exchange.

use super::folding::groups;
use super::owner::owner;
use crate::answer::CostRow;
use tilescope_core::graph::Graph;
use tilescope_core::graph::model::Model;
use tilescope_core::tiles::{ByNode, Timeline};

/// Of the ops that cost anything, in running order.
pub fn rows(graph: &Graph, model: &Model, timeline: &Timeline) -> Vec<CostRow> {
    let owners: ByNode<_> = graph.nodes.iter().map(|node| owner(node, model)).collect();
    let paths: Vec<_> =
        owners.iter().map(|owner| format!("{}{}", owner.scope, owner.name)).collect();
    let layers = groups(&paths, 0);
    let costly =
        timeline.by_op().into_iter().filter(|(_, cost)| cost.cycles + cost.weight_bytes > 0);
    costly
        .map(|(node, cost)| CostRow {
            owner: owners[node].clone(),
            op_type: graph.nodes[node].op_type.clone(),
            layer: layers[node.index()].map(String::from),
            tensor: graph.name_of_result(&graph.nodes[node]).into(),
            cycles: cost.cycles,
            weight_bytes: cost.weight_bytes,
            computed_bytes: cost.computed_bytes,
            fullest_bytes: cost.fullest_bytes,
            exchanged_bytes: cost.exchanged_bytes,
        })
        .collect()
}
