//! Lists the nodes of subgraphs in line, so that every op and value has one number.

use super::{Block, Graph, Node, Note, ValueId};
use crate::prelude::*;

impl Graph {
    /// Passes cannot work on the result, whose nodes are no longer free to be reordered.
    pub(crate) fn flattened(mut self) -> Self {
        let nodes = core::mem::take(&mut self.nodes);
        nodes.into_iter().for_each(|node| self.append(node));
        self
    }

    fn append(&mut self, node: Node) {
        let (index, op, operands) = (self.nodes.next_key(), node.op.clone(), node.inputs.clone());
        self.nodes.push(node);
        let Some(control) = op.as_control() else { return };
        for subgraph in &control.subgraphs {
            let (inner, mut parameters) = (&subgraph.graph, Vec::new());
            let mut ids = vec![None; inner.values.len()];
            for (id, &operand) in inner.inputs.iter().zip(&subgraph.operands) {
                ids[id.index()] =
                    Some(operands[operand]).filter(|_| !control.carried().contains(&operand));
            }
            let mut renumber = |graph: &mut Self, id: ValueId| {
                *ids[id.index()].get_or_insert_with(|| {
                    let new = graph.add_value("", Default::default());
                    graph[new] = inner[id].clone();
                    new
                })
            };
            for (&id, &operand) in inner.inputs.iter().zip(&subgraph.operands) {
                if control.carried().contains(&operand) {
                    parameters.push((renumber(self, id), operand));
                }
            }
            // In the order written, which decides layouts and which in-placing does not change.
            inner.ids().filter(|&id| !inner[id].is_captured).for_each(|id| _ = renumber(self, id));
            let first = self.nodes.next_key();
            for node in &inner.nodes {
                let mut node = Node { parent: Some(index), ..node.clone() };
                node.inputs
                    .iter_mut()
                    .chain(&mut node.outputs)
                    .for_each(|id| *id = renumber(self, *id));
                self.append(node);
            }
            let results = inner.outputs.iter().map(|&(_, id)| renumber(self, id)).collect();
            self.notes.extend(inner.notes.iter().map(Note::clone));
            let block = Block {
                name: subgraph.name.clone(),
                parameters,
                nodes: first..self.nodes.next_key(),
                results,
            };
            self.nodes[index].blocks.push(block);
        }
    }
}
