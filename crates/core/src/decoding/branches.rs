//! A merged export holds both passes, as the two sides of an If on `use_cache_branch`.

use super::ports::BRANCH;
use crate::graph::model::{AttributeValue, Constant, Graph, Model, Node};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;

/// The model with one side in place of that If.
pub fn chosen(model: &Model, uses_cache: bool) -> Model {
    let mut model = model.clone();
    let graph = &mut model.graph;
    let Some(input) = graph.inputs.iter().position(|input| input.name == BRANCH) else {
        return model;
    };
    let fact = graph.inputs.remove(input).fact;
    let shape = vec![1; fact.shape.map_or(1, |shape| shape.len())];
    let ty = TensorType::new(fact.dtype.unwrap_or(DType::Bool), shape);
    let values = Array::from_numbers(ty, [i64::from(uses_cache)]).into();
    graph.constants.push(Constant { name: BRANCH.into(), values, span: None });

    for node in core::mem::take(&mut graph.nodes) {
        let Some(side) = side(&node, if uses_cache { "then_branch" } else { "else_branch" }) else {
            graph.nodes.push(node);
            continue;
        };
        graph.constants.retain(|outer| side.constants.iter().all(|own| own.name != outer.name));
        graph.constants.extend_from_slice(&side.constants);
        graph.nodes.extend_from_slice(&side.nodes);
        for (inner, outer) in side.outputs.iter().zip(&node.outputs) {
            graph.nodes.extend((inner.name != *outer).then(|| Node {
                op_type: "Identity".into(),
                inputs: vec![inner.name.clone()],
                outputs: vec![outer.clone()],
                span: node.span,
                ..Node::default()
            }));
        }
    }
    model
}

fn side<'a>(node: &'a Node, name: &str) -> Option<&'a Graph> {
    let is_merge = node.op_type == "If" && node.inputs == [BRANCH];
    match &node.attributes.iter().find(|attribute| is_merge && attribute.name == name)?.value {
        AttributeValue::Graph(graph) => Some(graph),
        _ => None,
    }
}
