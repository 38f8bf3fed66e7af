//! Lets a product take in its bias, a residual and an activation, which then share the vertex that
//! adds up its partials.
//!
//! Only a product with a stored bias does so. A sketch of a few ops keeps every tensor to look at.

use crate::graph::{Graph, Node, ValueId};
use crate::library::Function::{self, *};
use crate::numeric::DType;
use crate::ops::elementwise::Elementwise;
use crate::ops::fused::FusedProduct;
use crate::prelude::*;

pub fn fuse_products(graph: &mut Graph) {
    let consumers = graph.consumers();
    let mut is_output = vec![false; graph.values.len()];
    graph.outputs.iter().for_each(|(_, id)| is_output[id.index()] = true);
    let mut nodes: ByNode<_> = core::mem::take(&mut graph.nodes).into_iter().map(Some).collect();
    let mut is_fused = ByNode::from(vec![false; nodes.len()]);
    for first in nodes.keys() {
        let Some(node) = nodes[first].as_ref().filter(|_| !is_fused[first]) else { continue };
        let Some(mut product) = FusedProduct::like(graph, node) else { continue };
        let mut node = node.clone();
        let mut last = first;
        while product.activation.is_none()
            && !is_output[node.outputs[0].index()]
            && let [(reader, _)] = consumers[node.outputs[0].index()][..]
            && let Some(next) = nodes[reader].take_if(|next| follows(graph, &node, next))
        {
            let result = node.outputs[0];
            match function_of(&next) {
                Some(Add) => node.inputs.extend(next.inputs.iter().filter(|&&id| id != result)),
                activation => product.activation = activation,
            }
            let reason = format!(
                "The vertex that finishes `{}` does this too, so `{}` is never stored.",
                node.name, graph[result].name
            );
            graph.note(&next, "fused", reason);
            node.outputs = next.outputs;
            nodes[last] = None;
            last = reader;
        }
        if last != first || has_stored_bias(graph, &node.inputs[2..]) {
            is_fused[last] = true;
            nodes[last] = Some(Node { op: Arc::new(product), ..node });
        }
    }
    graph.nodes = nodes.into_iter().flatten().collect();
}

fn function_of(node: &Node) -> Option<Function> {
    node.op_as::<Elementwise>().map(|op| op.0)
}

fn has_stored_bias(graph: &Graph, addends: &[ValueId]) -> bool {
    addends.iter().any(|&id| graph[id].constant.is_some() && graph.ty(id).elements() > 1)
}

/// Whether a product can take in the one op that reads it.
fn follows(graph: &Graph, product: &Node, next: &Node) -> bool {
    let is_biased = has_stored_bias(graph, &product.inputs[2..]);
    let suits = match function_of(next) {
        Some(Add) => is_biased || has_stored_bias(graph, &next.inputs),
        Some(Relu | Gelu | GeluTanh | Sigmoid | Tanh | Curve(_)) => is_biased,
        _ => false,
    };
    let is_float = |&id: &ValueId| matches!(graph.ty(id).dtype, DType::F16 | DType::F32);
    suits
        && next.inputs.iter().chain(&next.outputs).all(is_float)
        && graph.ty(next.outputs[0]).shape == graph.ty(product.outputs[0]).shape
        && (next.shard, next.rank, next.is_gradient)
            == (product.shard, product.rank, product.is_gradient)
        && next.hints.ipu.is_none_or(|ipu| Some(ipu) == product.hints.ipu)
}
