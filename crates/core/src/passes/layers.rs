//! Cuts a graph into consecutive layers, which are what is placed on IPUs.
//!
//! A layer holds at least one product or look-up, and ends where only one of the tensors that
//! follow from those is still needed. So a residual block stays whole.

use crate::graph::Graph;
use crate::prelude::*;

pub fn find_layers(graph: &mut Graph) {
    let consumers = graph.consumers();
    let mut is_activation = vec![false; graph.values.len()];
    // How many activations each node is the last to read.
    let mut dying = ByNode::from(vec![0; graph.nodes.len()]);
    let (mut live, mut has_weights, mut cut, mut starts) = (0, false, None, Vec::new());
    for (index, node) in graph.nodes.iter_enumerated() {
        if has_weights && live <= 1 {
            cut = Some(index);
        }
        let is_weighty = node.op.is_weighty();
        if is_weighty {
            starts.extend(cut.take());
            has_weights = true;
        }
        if is_weighty || node.inputs.iter().any(|id| is_activation[id.index()]) {
            for id in &node.outputs {
                is_activation[id.index()] = true;
                if let Some(&(last, _)) = consumers[id.index()].last() {
                    (live, dying[last]) = (live + 1, dying[last] + 1);
                }
            }
        }
        live -= dying[index];
    }
    for (index, node) in graph.nodes.iter_mut_enumerated() {
        node.layer = Some(starts.partition_point(|&start| start <= index));
    }
}
