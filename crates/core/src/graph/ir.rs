//! The graph that passes rewrite: checked ops, connected by index.

use super::{Fact, Hints, Op, Parallelism, Rank, Types, Value, ValueId};
use crate::diagnostic::Span;
use crate::numeric::{TensorType, Weight};
use crate::prelude::*;
use core::ops::{Index, IndexMut};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    pub name: String,
    /// The name of the node, as it was imported, that it is or was made for.
    pub stem: Arc<str>,
    pub op_type: String,
    pub op: Arc<dyn Op>,
    /// The user wants it left in float.
    pub(crate) keeps_float: bool,
    /// `half` made it work in float16.
    pub is_halved: bool,
    /// Differentiation made it.
    pub is_gradient: bool,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// The operand that it overwrites. For a view op, any value means that it makes no copy.
    pub in_place: Option<usize>,
    /// The model's node that it stems from.
    pub origin: Option<usize>,
    pub span: Option<Span>,
    /// A place in the program from which the model was made.
    pub source: Option<Arc<str>>,
    pub shard: Option<usize>,
    pub(crate) hints: Hints,
    pub(crate) rank: Rank,
    /// In a pipeline it runs once, after the last micro-batch.
    pub(crate) is_closing: bool,
    /// Consecutive ops that are kept on one IPU share a number.
    pub(crate) layer: Option<usize>,
    /// In a flattened graph: the While or If that it is in, and its own subgraphs.
    pub parent: Option<NodeId>,
    pub blocks: Vec<Block>,
}

impl Node {
    pub(crate) fn new(
        name: String,
        op_type: &str,
        op: Arc<dyn Op>,
        inputs: Vec<ValueId>,
        outputs: Vec<ValueId>,
    ) -> Self {
        let op_type = op_type.into();
        Self {
            stem: name.as_str().into(),
            name,
            op_type,
            op,
            keeps_float: false,
            is_halved: false,
            is_gradient: false,
            inputs,
            outputs,
            in_place: None,
            origin: None,
            span: None,
            source: None,
            shard: None,
            hints: Hints::default(),
            rank: Rank::default(),
            is_closing: false,
            layer: None,
            parent: None,
            blocks: Vec::new(),
        }
    }

    /// Takes the place, shard and layer of the node that it is made for.
    pub(crate) fn stemming_from(self, parent: Option<&Self>) -> Self {
        let Some(parent) = parent else { return self };
        let Self { origin, span, shard, rank, layer, is_halved, .. } = *parent;
        let stem = parent.stem.clone();
        let source = parent.source.clone();
        // A gradient's product has other axes.
        let hints = Hints { serial: None, ..parent.hints };
        Self { stem, origin, span, source, shard, hints, rank, layer, is_halved, ..self }
    }

    pub(crate) fn op_as<T: Op>(&self) -> Option<&T> {
        (&*self.op as &dyn core::any::Any).downcast_ref()
    }

    /// Its name in a table of choices. What was made for a node shares that node's, unless it is a gradient.
    pub fn choice_name(&self) -> &str {
        if self.is_gradient { &self.name } else { &self.stem }
    }

    /// Its type after rewrites, such as `ConcatInplace`.
    pub fn label(&self) -> String {
        format!("{}{}", self.op_type, if self.in_place.is_some() { "Inplace" } else { "" })
    }

    /// Places a fault at this op.
    pub fn blame(&self, fault: Diagnostic) -> Diagnostic {
        let source =
            self.source.as_ref().map_or(String::new(), |source| format!(" (from {source})"));
        fault
            .about(format!("{} `{}`{source}", self.op_type, self.name))
            .in_op(&self.name)
            .at(self.span)
    }
}

/// Where a subgraph went. Its nodes follow the node that holds it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    pub name: String,
    /// The values that stand for carried operands, each with the operand's number.
    pub parameters: Vec<(ValueId, usize)>,
    pub nodes: Range<NodeId>,
    pub results: Vec<ValueId>,
}

/// Why a pass did, or did not do, something to an op.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    pub op: String,
    pub op_type: String,
    pub origin: Option<usize>,
    pub topic: &'static str,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Graph {
    pub values: Vec<Value>,
    /// In an order in which they can run.
    pub nodes: ByNode<Node>,
    pub inputs: Vec<ValueId>,
    /// How many of the last inputs seed gradients.
    pub seeds: usize,
    pub outputs: Vec<(String, ValueId)>,
    pub notes: Vec<Note>,
    pub parallelism: Parallelism,
}

impl Graph {
    pub fn add_value(&mut self, name: impl Into<String>, fact: Fact) -> ValueId {
        self.values.push(Value { name: name.into(), fact, ..Value::default() });
        ValueId(self.values.len() as u32 - 1)
    }

    /// Another form of a tensor, or a part of it.
    pub(crate) fn add_form(&mut self, of: ValueId, suffix: &str, fact: Fact) -> ValueId {
        let id = self.add_value(self[of].name.clone(), fact);
        self[id].stem = self[of].stem.clone();
        self[id].subgraph = self[of].subgraph.clone();
        self[id].extend_name(suffix);
        id
    }

    pub fn add_constant(&mut self, name: impl Into<String>, values: impl Into<Weight>) -> ValueId {
        let values = values.into();
        let id = self.add_value(name, values.ty().into());
        self[id].constant = Some(values);
        id
    }

    pub fn ids(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.values.len() as u32).map(ValueId)
    }

    pub fn find(&self, name: &str) -> Option<ValueId> {
        let output = self.outputs.iter().find(|(output, _)| output == name).map(|&(_, id)| id);
        output.or_else(|| self.ids().find(|&id| self[id].name == name))
    }

    /// The type of a value in a graph whose shapes are all known.
    pub fn ty(&self, id: ValueId) -> TensorType {
        self[id].fact.concrete().expect("a graph is planned only once its types are known")
    }

    /// That of its first output, or its own if it has none.
    pub fn name_of_result<'a>(&'a self, node: &'a Node) -> &'a str {
        node.outputs.first().map_or(&node.name, |&id| &self[id].name)
    }

    pub fn types(&self, node: &Node) -> Types {
        let types = |ids: &[ValueId]| ids.iter().map(|&id| self.ty(id)).collect();
        Types { inputs: types(&node.inputs), outputs: types(&node.outputs) }
    }

    /// For each value, the nodes that read it, in order, each with the operand's number.
    pub fn consumers(&self) -> Vec<Vec<(NodeId, usize)>> {
        let mut consumers = vec![Vec::new(); self.values.len()];
        for (index, node) in self.nodes.iter_enumerated() {
            for (operand, id) in node.inputs.iter().enumerate() {
                consumers[id.index()].push((index, operand));
            }
        }
        consumers
    }

    /// For each value, the node that writes it.
    pub fn producers(&self) -> Vec<Option<NodeId>> {
        let mut producers = vec![None; self.values.len()];
        for (index, node) in self.nodes.iter_enumerated() {
            node.outputs.iter().for_each(|id| producers[id.index()] = Some(index));
        }
        producers
    }

    /// For each value: whether it follows from some others, by nodes that `passes` lets through.
    pub(crate) fn following(
        &self,
        starts: impl IntoIterator<Item = ValueId>,
        passes: impl Fn(&Node) -> bool,
    ) -> Vec<bool> {
        let mut follows = vec![false; self.values.len()];
        starts.into_iter().for_each(|id| follows[id.index()] = true);
        for node in self.nodes.iter().filter(|node| passes(node)) {
            if node.inputs.iter().any(|id| follows[id.index()]) {
                node.outputs.iter().for_each(|id| follows[id.index()] = true);
            }
        }
        follows
    }

    pub(crate) fn note(&mut self, node: &Node, topic: &'static str, reason: impl Into<String>) {
        self.notes.push(Note {
            op: node.name.clone(),
            op_type: node.op_type.clone(),
            origin: node.origin,
            topic,
            reason: reason.into(),
        });
    }
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}

impl IndexMut<ValueId> for Graph {
    fn index_mut(&mut self, id: ValueId) -> &mut Value {
        &mut self.values[id.index()]
    }
}
