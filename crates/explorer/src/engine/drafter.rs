//! The boxes of a graph that the compiler made, with loops and branches opened to show their subgraphs.

use super::folding::fold;
use super::layout::{Draft, lay_out, source};
use super::owner::scope;
use crate::answer::{BoxKind, NodeBox, Picture};
use std::collections::BTreeSet;
use tilescope_core::graph::model::Model;
use tilescope_core::graph::{Block, ControlKind, Graph, Node, ValueId};
use tilescope_core::tiles::NodeId;

/// In a graph of more nodes than this, loops and branches start closed.
const MOST_OPENED: usize = 80;

pub struct Drafter<'a> {
    /// With its subgraphs in line.
    pub graph: &'a Graph,
    /// The ops that the user has opened or closed.
    pub toggled: &'a BTreeSet<String>,
    /// A script's names have slashes that mean nothing to its author.
    pub is_foldable: bool,
    pub model: &'a Model,
    pub origin: &'a dyn Fn(&Node) -> String,
}

/// A name without that of the subgraph that it is in.
fn local<'a>(name: &'a str, subgraph: &str) -> &'a str {
    name.strip_prefix(subgraph)
        .and_then(|name| name.strip_prefix('/'))
        .filter(|_| !subgraph.is_empty())
        .unwrap_or(name)
}

impl Drafter<'_> {
    fn name(&self, id: ValueId) -> &String {
        &self.graph[id].name
    }

    /// A small constant is shown as its value.
    fn title(&self, id: ValueId) -> String {
        match self.graph[id].scalar() {
            Some(number) => number.brief(self.graph.ty(id).dtype),
            None => self.graph[id].local_name().into(),
        }
    }

    pub fn whole(&self) -> Picture {
        let outputs: Vec<_> = self.graph.outputs.iter().map(|&(_, id)| id).collect();
        self.level(
            None,
            NodeId::FIRST..self.graph.nodes.next_key(),
            &self.graph.inputs,
            &outputs,
            "",
        )
    }

    fn level(
        &self,
        parent: Option<NodeId>,
        nodes: std::ops::Range<NodeId>,
        inputs: &[ValueId],
        outputs: &[ValueId],
        subgraph: &str,
    ) -> Picture {
        let graph = self.graph;
        let nodes: Vec<_> =
            NodeId::each(nodes).filter(|&index| graph.nodes[index].parent == parent).collect();
        let mut known: BTreeSet<_> =
            nodes.iter().flat_map(|&index| &graph.nodes[index].outputs).collect();
        let read = nodes.iter().flat_map(|&index| self.shown_inputs(&graph.nodes[index]));
        let sources =
            inputs.iter().chain(read).chain(outputs).filter(|&id| known.insert(id)).map(|&id| {
                let kind = if inputs.contains(&id) { BoxKind::Input } else { BoxKind::Constant };
                let mut draft = source(kind, self.name(id), graph[id].fact.to_string());
                draft.drawn.title = self.title(id);
                draft.drawn.is_editable = false;
                draft
            });
        let drafts = sources.chain(nodes.iter().map(|&index| self.node(index, subgraph))).collect();
        let outputs = outputs.iter().map(|&id| self.name(id)).collect();
        if parent.is_none() && self.is_foldable {
            fold(drafts, outputs, self.toggled)
        } else {
            lay_out(drafts, outputs)
        }
    }

    /// A loop's or branch's constants are shown where they are used, and in its table.
    fn shown_inputs<'n>(&self, node: &'n Node) -> Vec<&'n ValueId> {
        node.inputs
            .iter()
            .filter(|&&id| {
                node.blocks.is_empty()
                    || self.graph[id].constant.as_ref().is_none_or(|values| values.len() > 1)
            })
            .collect()
    }

    pub fn node(&self, index: NodeId, subgraph: &str) -> Draft {
        let graph = self.graph;
        let node = &self.graph.nodes[index];
        let reads: Vec<_> =
            self.shown_inputs(node).into_iter().map(|&id| self.name(id).clone()).collect();
        let kind = node.op.as_control().map(|control| control.kind);
        let is_open =
            kind.map(|_| (graph.nodes.len() <= MOST_OPENED) != self.toggled.contains(&node.name));
        let drawn = NodeBox {
            name: node.name.clone(),
            caption: local(&node.name, subgraph).into(),
            origin: if node.parent.is_some() { node.name.clone() } else { (self.origin)(node) },
            title: node.label(),
            ports: vec![(String::new(), true); reads.len()],
            results: node
                .outputs
                .iter()
                .map(|&id| (self.name(id).clone(), graph[id].fact.to_string()))
                .collect(),
            is_open,
            wiring: self.wiring(node),
            ..NodeBox::default()
        };
        let titles = if kind == Some(ControlKind::If) {
            ["then", "else"]
        } else {
            ["condition, before each trip", "body; dashed wires feed the next trip"]
        };
        let blocks = node.blocks.iter().zip(titles).filter(|_| is_open == Some(true));
        let panels = blocks
            .enumerate()
            .map(|(side, (block, title))| (title.into(), self.panel(index, block, side == 1)))
            .collect();
        Draft {
            drawn,
            reads,
            panels,
            has_panels_abreast: kind == Some(ControlKind::If),
            is_constant: false,
            scope: scope(node, self.model),
        }
    }

    /// A body's parameters, each with the value that replaces it.
    fn updates<'b>(body: &'b Block) -> impl Iterator<Item = (usize, ValueId, ValueId)> + 'b {
        body.parameters.iter().map(|&(id, operand)| (operand, id, body.results[operand - 1]))
    }

    fn panel(&self, index: NodeId, block: &Block, is_second: bool) -> Picture {
        let is_idle = |id: ValueId| {
            is_second && Self::updates(block).any(|update| (update.1, update.2) == (id, id))
        };
        let inputs: Vec<_> = block.parameters.iter().map(|&(id, _)| id).collect();
        let outputs: Vec<_> = block.results.iter().copied().filter(|&id| !is_idle(id)).collect();
        let is_read = |id: &ValueId| {
            self.graph.nodes[block.nodes.clone()].iter().any(|node| node.inputs.contains(id))
        };
        let inputs: Vec<_> = inputs.into_iter().filter(|id| !is_idle(*id) || is_read(id)).collect();
        let mut panel =
            self.level(Some(index), block.nodes.clone(), &inputs, &outputs, &block.name);
        if is_second {
            let changed = Self::updates(block).filter(|&(_, own, next)| own != next);
            panel.add_returns(
                &changed
                    .map(|(_, own, next)| (self.name(next).as_str(), self.name(own).as_str()))
                    .collect::<Vec<_>>(),
            );
        }
        panel
    }

    /// Rows of tensors, each with its name and what to call it. See [`NodeBox::wiring`].
    fn wiring(&self, node: &Node) -> Vec<Vec<(String, String)>> {
        let cell = |id: ValueId| (self.name(id).clone(), self.title(id));
        let [first, second] = &node.blocks[..] else { return Vec::new() };
        if second.parameters.is_empty() {
            let row = |(index, &id): (usize, &ValueId)| {
                [first.results[index], second.results[index], id].map(cell).into()
            };
            return node.outputs.iter().enumerate().map(row).collect();
        }
        let row = |(operand, own, next): (usize, ValueId, ValueId)| {
            let result = operand.checked_sub(2).and_then(|result| node.outputs.get(result));
            [node.inputs[operand], own, next].iter().chain(result).copied().map(cell).collect()
        };
        Self::updates(second).map(row).collect()
    }
}
