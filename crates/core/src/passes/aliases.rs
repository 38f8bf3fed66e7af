//! The alias model: which elements share storage, given which view ops are open.
//!
//! An open view op's output *is* its inputs' elements. Any other value is a root. The output of an
//! op that overwrites an operand counts as a new root, because all who read the old elements must
//! have run before it. So a write can be judged by looking only as far as the nearest roots.

use crate::graph::{Graph, ValueId};
use crate::ops::collective::{Collective, Kind};
use crate::prelude::*;
use crate::tiles::VariableId;
use crate::tiles::pattern::{Block, Pattern, Stride, footprint};
use hashbrown::HashMap;

/// Why an operand may not be overwritten.
pub enum Hazard {
    Repeats,
    Constant(ValueId),
    Output(ValueId),
    Captured(ValueId),
    State(ValueId),
    OtherOperand(ValueId),
    /// Following the views would take longer than a proposal is allowed.
    Tangled,
}

pub struct Aliases<'a> {
    graph: &'a Graph,
    producers: Vec<Option<NodeId>>,
    consumers: Vec<Vec<(NodeId, usize)>>,
    is_output: Vec<bool>,
    /// For each view op that has been opened: where its output's positions lie in each input.
    sources: HashMap<NodeId, Vec<Pattern>>,
    is_open: ByNode<bool>,
    /// How many more steps the current proposal may take.
    pub budget: usize,
}

/// A set of positions, as a pattern that takes each to itself.
fn positions(blocks: impl IntoIterator<Item = Block>) -> Pattern {
    let own = |block: Block| {
        let strides = block.strides.iter().map(|stride| Stride { to: stride.from, ..*stride });
        Block::new(VariableId(0), block.position, block.position, strides)
    };
    blocks.into_iter().map(own).collect()
}

impl<'a> Aliases<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut is_output = vec![false; graph.values.len()];
        graph.outputs.iter().for_each(|(_, id)| is_output[id.index()] = true);
        // A join only shows the host where the parts of an output lie.
        for node in graph.nodes.iter().filter(|node| {
            node.op_as::<Collective>().is_some_and(|own| matches!(own.kind, Kind::Join(_)))
        }) {
            node.inputs.iter().chain(&node.outputs).for_each(|id| is_output[id.index()] = true);
        }
        let (producers, consumers, is_open) =
            (graph.producers(), graph.consumers(), ByNode::from(vec![false; graph.nodes.len()]));
        Self { graph, producers, consumers, is_output, sources: HashMap::new(), is_open, budget: 0 }
    }

    pub fn set_open(&mut self, view_op: NodeId, is_open: bool) {
        self.is_open[view_op] = is_open;
    }

    pub fn makes_output(&self, node: NodeId) -> bool {
        self.graph.nodes[node].outputs.iter().any(|id| self.is_output[id.index()])
    }

    pub fn reader_count(&self, value: ValueId) -> usize {
        self.consumers[value.index()].len()
    }

    fn spend(&mut self) -> Result<(), Hazard> {
        self.budget = self.budget.checked_sub(1).ok_or(Hazard::Tangled)?;
        Ok(())
    }

    fn sources(&mut self, view_op: NodeId, input: usize) -> &Pattern {
        let (graph, node) = (self.graph, &self.graph.nodes[view_op]);
        let sources =
            || node.op.as_view().map(|view| view.sources(&graph.types(node))).unwrap_or_default();
        &self.sources.entry(view_op).or_insert_with(|| sources().by_variable(node.inputs.len()))
            [input]
    }

    /// The roots that a whole value lies in, each with the positions that it takes up there.
    fn roots(&mut self, value: ValueId) -> Result<Vec<(ValueId, Pattern)>, Hazard> {
        let mut pending =
            vec![(value, Pattern::run(VariableId(0), 0..self.graph.ty(value).elements()))];
        let mut roots = alloc::collections::BTreeMap::<ValueId, Vec<Block>>::new();
        while let Some((value, places)) = pending.pop() {
            let Some(view_op) =
                self.producers[value.index()].filter(|&producer| self.is_open[producer])
            else {
                roots
                    .entry(value)
                    .or_default()
                    .extend(places.with_variables(|_| VariableId(0)).blocks().iter().cloned());
                continue;
            };
            for (input, &source) in self.graph.nodes[view_op].inputs.iter().enumerate() {
                self.spend()?;
                let places = places.then(self.sources(view_op, input));
                pending.extend((!places.is_empty()).then_some((source, places)));
            }
        }
        let written = |(root, blocks): (ValueId, Vec<Block>)| {
            let places: Pattern = blocks.into_iter().collect();
            if places.repeats() {
                Err(Hazard::Repeats)
            } else {
                Ok((root, positions(footprint(places.blocks()))))
            }
        };
        roots.into_iter().map(written).collect()
    }

    /// The other nodes that read elements which `writer` would destroy by overwriting an operand.
    pub fn readers(&mut self, writer: NodeId, operand: usize) -> Result<Vec<NodeId>, Hazard> {
        let (nodes, mut readers) = (&self.graph.nodes, Vec::new());
        let mut pending = self.roots(nodes[writer].inputs[operand])?;
        while let Some((value, destroyed)) = pending.pop() {
            if self.graph[value].constant.is_some() {
                return Err(Hazard::Constant(value));
            }
            if self.graph[value].is_captured {
                return Err(Hazard::Captured(value));
            }
            if self.producers[value.index()].is_some_and(|node| nodes[node].op.keeps_state()) {
                return Err(Hazard::State(value));
            }
            if self.is_output[value.index()] {
                return Err(Hazard::Output(value));
            }
            for index in 0..self.consumers[value.index()].len() {
                self.spend()?;
                let (reader, input) = self.consumers[value.index()][index];
                if nodes[reader].op.as_view().is_some() {
                    let shown = self.sources(reader, input).then(&destroyed);
                    match (shown.is_empty(), self.is_open[reader]) {
                        (true, _) => {}
                        (false, true) => pending.push((
                            nodes[reader].outputs[0],
                            positions(shown.blocks().iter().cloned()),
                        )),
                        (false, false) => readers.push(reader),
                    }
                } else if reader != writer {
                    readers.push(reader);
                } else if input != operand {
                    return Err(Hazard::OtherOperand(value));
                }
            }
        }
        Ok(readers)
    }
}
