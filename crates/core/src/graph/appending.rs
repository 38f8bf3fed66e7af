//! Lets ops add to a graph: for gradients, definitions and shards.

use super::op::{Draft, Emitted};
use super::{Emitter, Forward, Graph, Node, ValueId};
use crate::numeric::{TensorType, Weight};
use crate::prelude::*;
use alloc::boxed::Box;

struct Appending<'a> {
    graph: &'a mut Graph,
    parent: Option<&'a Node>,
    prefix: String,
    count: &'a mut usize,
}

impl<'a> Emitter<'a> {
    /// New nodes take their place and shard from `parent`, and their names from `prefix` and `count`.
    pub(crate) fn new(
        graph: &'a mut Graph,
        parent: Option<&'a Node>,
        prefix: String,
        count: &'a mut usize,
    ) -> Self {
        Self { draft: Box::new(Appending { graph, parent, prefix, count }), rank: None }
    }
}

impl Draft for Appending<'_> {
    fn ty(&self, value: ValueId) -> TensorType {
        self.graph.ty(value)
    }

    fn fresh_name(&mut self) -> String {
        *self.count += 1;
        format!("{}{}", self.prefix, self.count)
    }

    fn add_constant(&mut self, name: String, values: Weight) -> ValueId {
        self.graph.add_constant(name, values)
    }

    fn add_value(&mut self, name: String, ty: &TensorType, of: Option<ValueId>) -> ValueId {
        let id = self.graph.add_value(name, ty.into());
        self.graph[id].stem = of.map(|whole| self.graph[whole].stem().into());
        id
    }

    fn add_node(&mut self, emitted: Emitted) {
        let rank = emitted.rank;
        let node = Node::from(emitted).stemming_from(self.parent);
        self.graph.nodes.push(Node { rank: rank.unwrap_or(node.rank), ..node });
    }

    fn is_constant(&self, value: ValueId) -> bool {
        self.graph[value].constant.is_some()
    }

    fn node_count(&self) -> usize {
        self.graph.nodes.len()
    }

    fn split_nodes_off(&mut self, kept: usize) -> Vec<Emitted> {
        let emitted = |Node { name, op_type, op, inputs, outputs, rank, .. }| Emitted {
            name,
            op_type,
            op,
            inputs,
            outputs,
            rank: Some(rank),
        };
        self.graph.nodes.raw.drain(kept..).map(emitted).collect()
    }
}

impl From<Emitted> for Node {
    fn from(Emitted { name, op_type, op, inputs, outputs, .. }: Emitted) -> Self {
        Self::new(name, &op_type, op, inputs, outputs)
    }
}

impl<'a> Forward<'a> {
    pub(crate) fn of(graph: &Graph, node: &'a Node) -> Self {
        let Node { name, op_type, inputs, outputs, rank, .. } = node;
        Self { name, op_type, inputs, outputs, types: graph.types(node), rank: *rank }
    }
}
