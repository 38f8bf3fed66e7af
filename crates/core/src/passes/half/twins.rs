//! Gives each op its operands in the types that it wants, by casts and by float16 twins of constants.

use crate::graph::{Graph, Node, ValueId};
use crate::library::Function;
use crate::numeric::{DType, Weight};
use crate::ops::elementwise::Elementwise;
use crate::prelude::*;
use alloc::collections::BTreeMap;
use hashbrown::{HashMap, HashSet};

#[derive(Default)]
pub struct Twins {
    /// The floats that have become float16.
    halved: HashSet<ValueId>,
    cast: HashMap<ValueId, ValueId>,
    /// Constants and captured floats are not cast here. For each: the nodes and operands that want it in float16.
    deferred: BTreeMap<ValueId, Vec<(NodeId, usize)>>,
    read_as_float: HashSet<ValueId>,
}

impl Twins {
    /// Whether the model has it as a float.
    pub fn is_float(&self, graph: &Graph, id: ValueId) -> bool {
        graph[id].fact.dtype == Some(DType::F32) || self.is_halved(id)
    }

    pub fn is_halved(&self, id: ValueId) -> bool {
        self.halved.contains(&id)
    }

    pub fn halve(&mut self, graph: &mut Graph, id: ValueId) {
        graph[id].fact.dtype = Some(DType::F16);
        self.halved.insert(id);
    }

    /// Adds a node, each of whose float operands is to be float16 or not.
    pub fn add(&mut self, graph: &mut Graph, mut node: Node, in_half: &[bool]) {
        let mut waiting = Vec::new();
        for (operand, &wants_half) in in_half.iter().enumerate() {
            let id = node.inputs[operand];
            let is_outside = graph[id].constant.is_some() || graph[id].is_captured;
            if wants_half && is_outside && graph[id].fact.dtype == Some(DType::F32) {
                waiting.push((id, operand));
            } else if self.is_float(graph, id) {
                node.inputs[operand] = self.in_type(graph, id, wants_half, Some(&node));
            }
        }
        for (id, operand) in waiting {
            self.deferred.entry(id).or_default().push((graph.nodes.next_key(), operand));
        }
        graph.nodes.push(node);
    }

    fn in_type(
        &mut self,
        graph: &mut Graph,
        id: ValueId,
        wants_half: bool,
        reader: Option<&Node>,
    ) -> ValueId {
        if !self.is_halved(id) {
            self.read_as_float.insert(id);
        }
        if wants_half == self.is_halved(id) {
            return id;
        }
        *self.cast.entry(id).or_insert_with(|| {
            let twin = graph.add_form(id, "", graph[id].fact.clone());
            graph[twin].fact.dtype = Some(if wants_half { DType::F16 } else { DType::F32 });
            graph[if wants_half { twin } else { id }].name_as_half();
            let name = format!("{}/cast", graph[twin].name);
            let cast = Node::new(
                name,
                "Cast",
                Arc::new(Elementwise(Function::Cast)),
                vec![id],
                vec![twin],
            );
            graph.nodes.push(cast.stemming_from(reader));
            twin
        })
    }

    /// Makes the outputs float again, and converts what was deferred. Gives the captured values that
    /// now have a twin, each with that twin, which the graph around this one must supply.
    pub fn finish(mut self, graph: &mut Graph) -> Vec<(ValueId, ValueId)> {
        let producers = graph.producers();
        for output in 0..graph.outputs.len() {
            let id = graph.outputs[output].1;
            if self.is_float(graph, id) {
                let producer = producers[id.index()].map(|node| graph.nodes[node].clone());
                graph.outputs[output].1 = self.in_type(graph, id, false, producer.as_ref());
            }
        }
        let mut captured = Vec::new();
        for (id, readers) in self.deferred {
            let mut value = graph[id].clone();
            value.fact.dtype = Some(DType::F16);
            value.constant =
                value.constant.filter(|_| !value.is_captured).as_ref().map(Weight::halved);
            let mut own = id;
            if self.read_as_float.contains(&id) {
                own = graph.add_value("", Default::default());
                value.name_as_half();
                captured.extend(value.is_captured.then_some((id, own)));
            }
            graph[own] = value;
            readers.into_iter().for_each(|(node, operand)| graph.nodes[node].inputs[operand] = own);
        }
        captured
    }
}
