//! Small rewrites that keep the later passes simple.

use crate::graph::{Arithmetic, Graph, Node, ValueId};
use crate::library::Function;
use crate::numeric::{DType, Overflow};
use crate::prelude::*;
use hashbrown::HashMap;

/// Runs a pass on each subgraph, however deep, and then on the graph.
pub fn in_every_graph(graph: &mut Graph, pass: &impl Fn(&mut Graph)) {
    for node in &mut graph.nodes {
        let Some(mut control) = node.op.as_control().cloned() else { continue };
        control.subgraphs.iter_mut().for_each(|subgraph| in_every_graph(&mut subgraph.graph, pass));
        node.op = Arc::new(control);
    }
    pass(graph);
}

/// Lets ops read past two kinds of Cast. Exporters leave one to the type that a value has already.
/// One that makes float16 of a number too large for it would give NaN, so that no comparison held.
pub fn bypass_casts(graph: &mut Graph) {
    let mut sources = HashMap::<ValueId, ValueId>::new();
    let mut bounds = HashMap::<ValueId, ValueId>::new();
    for mut node in core::mem::take(&mut graph.nodes) {
        let compares =
            matches!(node.op.arithmetic(), Arithmetic::Map(function) if function.is_predicate());
        for id in &mut node.inputs {
            *id = *sources.get(id).or(bounds.get(id).filter(|_| compares)).unwrap_or(id);
        }
        if let (Arithmetic::Map(Function::Cast), &[from], &[to]) =
            (node.op.arithmetic(), &node.inputs[..], &node.outputs[..])
        {
            if graph[from].fact == graph[to].fact {
                sources.insert(to, from);
                graph.note(
                    &node,
                    "rewritten",
                    "Its operand has that type already, so its readers take the operand itself.",
                );
            } else if graph[to].fact.dtype == Some(DType::F16)
                && let Some(number) = graph[from].known()
            {
                let bound = number.cast(DType::F16, Overflow::Infinity);
                bounds.insert(to, graph.add_constant(format!("{}/bound", graph[to].name), bound));
            }
        }
        graph.nodes.push(node);
    }
}

/// Removes the ops on which no output depends.
pub fn remove_dead_ops(graph: &mut Graph) {
    let mut needed = vec![false; graph.values.len()];
    graph.outputs.iter().for_each(|(_, id)| needed[id.index()] = true);
    for node in core::mem::take(&mut graph.nodes).into_iter().rev() {
        if node.op.has_effect() || node.outputs.iter().any(|id| needed[id.index()]) {
            node.inputs.iter().for_each(|id| needed[id.index()] = true);
            graph.nodes.push(node);
        } else {
            graph.note(
                &node,
                "removed",
                format!("No output depends on `{}`, so it is removed.", node.name),
            );
        }
    }
    graph.nodes.reverse();
}

/// Replaces an op such as Split by one op for each output, so that each can be a view or not.
pub fn split_outputs(graph: &mut Graph) {
    for node in core::mem::take(&mut graph.nodes) {
        let Some((op_type, ops)) = node.op.per_output(&graph.types(&node)) else {
            graph.nodes.push(node);
            continue;
        };
        graph.note(&node, "rewritten", format!("It becomes one {op_type} for each output."));
        for (op, &output) in ops.into_iter().zip(&node.outputs) {
            let piece = Node::new(
                graph[output].name.clone(),
                op_type,
                op,
                node.inputs.clone(),
                vec![output],
            );
            graph.nodes.push(piece.stemming_from(Some(&node)));
        }
    }
}
